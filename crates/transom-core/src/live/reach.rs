//! How far a call looks from a row. It may overstate that, which costs time and changes no result.

use std::iter::successors;
use std::ops::Range;

use arrow::datatypes::DataType;

use super::Store;
use super::index::{Index, Place, Run};
use super::sequence::Sequence;
use crate::column::{Column, NANOS_PER_DAY, nanos_per_unit, plain_type};
use crate::frame::FURTHEST;
use crate::{Argument, Bound, Call, Callee, Exclusion, FrameUnit, Kind};

/// One end of the rows that are read. Distances are negative towards the partition's start.
#[derive(Clone, Copy)]
enum Side {
    Unbounded,
    Rows(i64),
    /// Sets of peers.
    Sets(i64),
    /// Between the least and the greatest distance on the sort key.
    Range(f64, f64),
    /// So many rows with a value in a column.
    Values(i64, usize),
}

impl Side {
    /// From the row that is read to those that read it.
    fn mirrored(self) -> Self {
        match self {
            Self::Unbounded => self,
            Self::Rows(rows) => Self::Rows(-rows),
            Self::Sets(sets) => Self::Sets(-sets),
            Self::Range(least, most) => Self::Range(-most, -least),
            Self::Values(count, column) => Self::Values(-count, column),
        }
    }
}

pub(super) struct Reach {
    start: Side,
    end: Side,
    /// Whether the edges of the row's own set of peers matter too.
    reads_peers: bool,
    /// Whether every frame's ends lie in the [`zones`](Self::zones), so that the rows between those
    /// can be summarised.
    pub has_zones: bool,
}

impl Reach {
    const WHOLE: Self =
        Self { start: Side::Unbounded, end: Side::Unbounded, reads_peers: false, has_zones: false };

    /// The call's columns are those of the store.
    pub(super) fn of(call: &Call, store: &Store) -> Self {
        let kind = match call.function {
            Callee::BuiltIn(function) if call.order_by.is_empty() => function.kind,
            _ => Kind::Aggregate,
        };
        let between = |start, end| Self { start, end, reads_peers: false, has_zones: true };
        let counted = match call.arguments.first() {
            Some(&Argument::Column(column)) if call.ignore_nulls => Some(column),
            _ => None,
        };
        match (kind, call.function.name()) {
            (Kind::Ranking, "rank") => {
                Self { reads_peers: true, ..between(Side::Unbounded, Side::Rows(0)) }
            }
            (Kind::Ranking, "row_number" | "dense_rank")
            | (Kind::Series, "conditional_true_event" | "conditional_change_event") => {
                between(Side::Unbounded, Side::Rows(0))
            }
            (Kind::Ranking | Kind::Series, _) => Self::WHOLE,
            (Kind::Offset, name) => {
                let count = call.arguments.get(1).map_or(Some(1), Argument::constant_integer);
                let Some(count) = count else { return Self::WHOLE };
                let ahead = count.clamp(-FURTHEST, FURTHEST) * if name == "lag" { -1 } else { 1 };
                let (start, end) = match counted {
                    None => return between(Side::Rows(ahead), Side::Rows(ahead)),
                    Some(column) if ahead < 0 => (Side::Values(ahead, column), Side::Rows(0)),
                    Some(column) => (Side::Rows(0), Side::Values(ahead, column)),
                };
                Self { start, end, ..Self::WHOLE }
            }
            (_, name) => {
                let (frame, whole) = (&call.frame, Self::WHOLE);
                let framed = Self::of_frame(call, store).unwrap_or(whole);
                let fills_forward = (kind, name) == (Kind::Value, "last_value")
                    && (&frame.start, &frame.end) == (&Bound::Unbounded, &Bound::CurrentRow)
                    && frame.exclusion == Exclusion::NoOthers;
                match counted.filter(|_| fills_forward) {
                    Some(column) => {
                        Self { start: Side::Values(-1, column), has_zones: false, ..framed }
                    }
                    None => framed,
                }
            }
        }
    }

    /// `None` if an offset varies by row or is infinite.
    fn of_frame(call: &Call, store: &Store) -> Option<Self> {
        let frame = &call.frame;
        let side = |bound: &Bound, outward: i64| {
            let sign = if matches!(bound, Bound::Preceding(_)) { -1 } else { 1 };
            let count = |offset: &Argument| Some(sign * offset.constant_integer()?.min(FURTHEST));
            Some(match (bound.offset(), frame.unit) {
                (None, _) if *bound == Bound::Unbounded => Side::Unbounded,
                (None, FrameUnit::Rows) => Side::Rows(0),
                (None, _) => Side::Sets(0),
                (Some(offset), FrameUnit::Rows) => Side::Rows(count(offset)?),
                (Some(offset), FrameUnit::Groups) => {
                    Side::Sets(if sign == outward { count(offset)? } else { 0 })
                }
                (Some(offset), FrameUnit::Range) => {
                    let key = &store.cells(call.window.order_by[0].column).data_type;
                    let (size, slack) = distance(offset, plain_type(key), store)?;
                    Side::Range(sign as f64 * size - slack, sign as f64 * size + slack)
                }
            })
        };
        let counts_sets = frame.unit == FrameUnit::Groups
            && (frame.start.offset().is_some() || frame.end.offset().is_some());
        Some(Self {
            start: side(&frame.start, -1)?,
            end: side(&frame.end, 1)?,
            reads_peers: matches!(frame.exclusion, Exclusion::Group | Exclusion::Ties),
            has_zones: !counts_sets,
        })
    }

    pub(super) fn is_measured(&self) -> bool {
        matches!(self.start, Side::Range(..)) || matches!(self.end, Side::Range(..))
    }

    /// The positions whose results may depend on a run's rows, or on a row that was in its gap.
    pub(super) fn affected(&self, run: &Run, index: &Index, store: &Store) -> Range<usize> {
        Search { run, index, store }.hull(self.end.mirrored(), self.start.mirrored())
    }

    /// The positions that a run's results depend on.
    pub(super) fn read(&self, run: &Run, index: &Index, store: &Store) -> Range<usize> {
        let search = Search { run, index, store };
        let framed = search.hull(self.start, self.end);
        let peers = if self.reads_peers {
            search.hull(Side::Sets(0), Side::Sets(0))
        } else {
            run.rows.clone()
        };
        framed.start.min(peers.start)..framed.end.max(peers.end)
    }

    /// The run's own rows, and the ranges in which their frames start and end.
    pub(super) fn zones(&self, run: &Run, index: &Index, store: &Store) -> Vec<Range<usize>> {
        let search = Search { run, index, store };
        let zone = |side, is_end| search.lowest(side, is_end)..search.highest(side, is_end);
        let mut zones = vec![run.rows.clone(), zone(self.start, false), zone(self.end, true)];
        if self.reads_peers {
            zones.extend([zone(Side::Sets(0), false), zone(Side::Sets(0), true)]);
        }
        zones
    }
}

/// An offset in the units of the key's measure, and by how much the calendar may alter it.
fn distance(offset: &Argument, key: &DataType, store: &Store) -> Option<(f64, f64)> {
    let Argument::Constant(offset) = offset else { return None };
    let offset = Column::of(offset.clone()).decoded(&store.context).ok()?;
    let unit = nanos_per_unit(key).unwrap_or(NANOS_PER_DAY) as f64;
    let day = NANOS_PER_DAY as f64 / unit;
    if !offset.data_type().is_temporal() {
        let size = offset.floats().at(0) * day;
        // A float offset on an exact key stands for its shortest decimal.
        return size.is_finite().then_some((size, size * f64::from(f32::EPSILON)));
    }
    let span = offset.spans().at(0);
    let days = match key {
        DataType::Time32(_) | DataType::Time64(_) => return Some((span.nanos as f64 / unit, 0.0)),
        DataType::Timestamp(_, Some(_)) if span.months != 0 || span.days != 0 => 2,
        _ => 0,
    };
    Some((span.total_nanos() as f64 / unit, (days + 3 * span.months.abs()) as f64 * day))
}

/// Finds where one side of a run's rows lies, as the start of their frames or as the end.
struct Search<'a> {
    run: &'a Run<'a>,
    index: &'a Index,
    store: &'a Store,
}

impl Search<'_> {
    fn slots(&self) -> &Sequence {
        &self.index.partitions[self.run.first.partition as usize].slots
    }

    fn place(&self, slot: u32) -> &Place {
        &self.index.places[slot as usize]
    }

    fn hull(&self, start: Side, end: Side) -> Range<usize> {
        let rows = &self.run.rows;
        self.lowest(start, false).min(rows.start)..self.highest(end, true).max(rows.end)
    }

    fn lowest(&self, side: Side, is_end: bool) -> usize {
        let (slots, Run { rows, first, .. }) = (self.slots(), self.run);
        match side {
            Side::Unbounded => {
                if is_end {
                    slots.len()
                } else {
                    0
                }
            }
            Side::Rows(count) => self.shifted(rows.start, count),
            Side::Sets(sets) => {
                let edge = self.peers_edge(rows.start, first, is_end);
                let before = |&edge: &usize| {
                    Some(self.peers_edge(edge, self.place(slots.get(edge.checked_sub(1)?)), false))
                };
                successors(Some(edge), before)
                    .take(1 + (-sets).max(0) as usize)
                    .last()
                    .unwrap_or(edge)
            }
            Side::Range(least, _) => {
                let low = moved(first.measure, least, -1.0);
                slots.partition_point(rows.start, |slot| self.place(slot).measure < low)
            }
            Side::Values(count @ ..0, column) => {
                self.nth_value((0..rows.start).rev(), -count, column).unwrap_or(0)
            }
            Side::Values(..) => rows.start,
        }
    }

    fn highest(&self, side: Side, is_end: bool) -> usize {
        let (slots, Run { rows, last, .. }) = (self.slots(), self.run);
        let size = slots.len();
        match side {
            Side::Unbounded => {
                if is_end {
                    size
                } else {
                    0
                }
            }
            Side::Rows(count) => self.shifted(rows.end, count),
            // A rank is the position of the first peer, which must therefore be seen.
            Side::Sets(_) if !is_end => (self.peers_edge(rows.end, last, false) + 1).min(size),
            Side::Sets(sets) => {
                let edge = self.peers_edge(rows.end, last, true);
                let after = |&edge: &usize| {
                    (edge < size).then(|| self.peers_edge(edge, self.place(slots.get(edge)), true))
                };
                successors(Some(edge), after).take(1 + sets.max(0) as usize).last().unwrap_or(edge)
            }
            Side::Range(_, most) => {
                let high = moved(last.measure, most, 1.0);
                slots.partition_point(rows.end, |slot| self.place(slot).measure <= high)
            }
            Side::Values(count @ 1.., column) => {
                self.nth_value(rows.end..size, count, column).map_or(size, |at| at + 1)
            }
            Side::Values(..) => rows.end,
        }
    }

    fn shifted(&self, position: usize, rows: i64) -> usize {
        (position as i64 + rows).clamp(0, self.slots().len() as i64) as usize
    }

    fn peers_edge(&self, near: usize, of: &Place, is_end: bool) -> usize {
        let is_before = |slot| {
            if is_end { self.place(slot).key <= of.key } else { self.place(slot).key < of.key }
        };
        self.slots().partition_point(near, is_before)
    }

    fn nth_value(
        &self,
        positions: impl Iterator<Item = usize>,
        n: i64,
        column: usize,
    ) -> Option<usize> {
        let has_value =
            |&position: &usize| self.store.cells(column).is_present(self.slots().get(position));
        positions.filter(has_value).nth(n as usize - 1)
    }
}

/// Goes a little further `outward`, to allow for rounding.
fn moved(measure: f64, by: f64, outward: f64) -> f64 {
    let slack = 4.0 * f64::EPSILON * measure.abs().max(by.abs());
    if measure.is_finite() { measure + by + outward * slack } else { measure }
}
