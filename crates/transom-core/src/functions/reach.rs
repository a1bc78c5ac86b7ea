//! Which rows of a partition a call must see, when it cannot be given them all.

use super::{Kind, values};
use crate::excerpt::Summary;
use crate::job::Job;
use crate::order::Bounds;
use crate::{Bound, Call, Callee, Frame, FrameUnit, Result};

pub(crate) fn summary(call: &Call) -> Summary {
    match call.function {
        Callee::BuiltIn(function) if call.order_by.is_empty() && !call.distinct => function.summary,
        _ => Summary::Whole,
    }
}

/// What the wanted rows of an excerpt read.
pub(crate) struct Reach {
    /// Ranges of the excerpt's rows, whose edges must be exact.
    pub parts: Vec<Bounds>,
    /// Whether the edges only move forwards.
    pub advances: bool,
    /// Whether it also reads on, as far as the data leads it.
    pub is_open: bool,
}

pub(crate) fn reach(job: &Job) -> Result<Reach> {
    let kind = match job.call.function {
        Callee::BuiltIn(function) if job.call.order_by.is_empty() => function.kind,
        _ => Kind::Aggregate,
    };
    let peers = Frame::new(FrameUnit::Range, Bound::CurrentRow, Bound::CurrentRow);
    let frame = match kind {
        Kind::Offset if !job.call.ignore_nulls => return values::shifted_rows(job),
        Kind::Offset | Kind::Series => {
            return Ok(Reach { parts: Vec::new(), advances: true, is_open: true });
        }
        Kind::Ranking => &peers,
        Kind::Value | Kind::Aggregate => job.frame,
    };
    let frames = Job { frame, ..*job }.frames()?;
    let wanted = job.excerpt().map_or(0..job.rows(), |excerpt| excerpt.wanted.clone());
    let parts = frames.parts(&frames.layout.whole().part(wanted));
    Ok(Reach { parts, advances: frames.advancing, is_open: false })
}
