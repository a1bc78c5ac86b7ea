//! ROWS frames of a constant width w, in three combines a row and with no branch on the data.
//!
//! The frames of up to w consecutive rows share a middle. Each is a suffix of the rows that leave,
//! that middle, and a prefix of the rows that enter (van Herk, 1992; Gil and Werman, 1993).
//!
//! ```text
//!           leaving │ middle │ entering
//! top row   [────────────────]
//!               [────────────────]
//! bottom row        [─────────────────]
//! ```
//!
//! In a frame wider than a slice, a running one too, the middle is a carried state.

use std::ops::Range;

use super::carry::Carry;
use super::{Aggregate, Finish, Operator, Rows, reduce};
use crate::column::{Lane, Output, Reader};
use crate::frame::Frames;
use crate::order::{Piece, SLICE, Slice};
use crate::parallel::cut;
use crate::simd::vectorized;
use crate::{Context, Result};

/// Up to this width it is faster to combine every row of each frame, since that vectorises.
const NARROW: usize = 12;

/// The offsets of a frame's first and last row from the current one.
#[derive(Clone, Copy)]
pub(super) struct Window {
    first: i64,
    last: i64,
}

impl Window {
    pub(super) fn new((first, last): (i64, i64)) -> Option<Self> {
        (first <= last).then_some(Self { first, last })
    }

    fn width(self) -> usize {
        (self.last - self.first + 1) as usize
    }

    pub(super) fn evaluate<A: Aggregate, T: Lane>(
        self,
        rows: &Rows<A>,
        frames: &Frames,
        finish: Finish<A::State, T>,
        context: &Context,
    ) -> Result<Output<T>> {
        // Whole blocks, and enough of them that the overlap with the next slice is small.
        let size = match self.width() {
            width @ ..=SLICE => SLICE.max(3 * width).next_multiple_of(width),
            _ => SLICE,
        };
        let (carry, sizes) = (
            Carry::new(rows, frames, context)?,
            self.counter(rows.present.clone(), frames, context)?,
        );
        frames.layout.evaluate(size, context, &|slice| {
            Ok(finish(&self.fold(rows, &carry, slice), &sizes(slice)))
        })
    }

    /// Counts the rows that are present in each frame.
    fn counter(
        self,
        present: Option<Reader<bool>>,
        frames: &Frames,
        context: &Context,
    ) -> Result<impl Fn(&Slice) -> Vec<u32> + use<>> {
        let aggregate = Operator { identity: 0, apply: u32::wrapping_add };
        let ones =
            present.map(|present| Rows { aggregate, input: present.map(u32::from), present: None });
        let carry = ones.as_ref().map(|ones| Carry::new(ones, frames, context)).transpose()?;
        Ok(move |slice: &Slice| match (&ones, &carry) {
            (Some(ones), Some(carry)) => self.fold(ones, carry, slice),
            _ => self.sizes(slice),
        })
    }

    /// The number of rows in each frame.
    fn sizes(self, slice: &Slice) -> Vec<u32> {
        let mut sizes = vec![self.width() as u32; slice.len()];
        vectorized!(for Piece { rows, partition } in slice.pieces() {
            let (low, high) = (partition.start as i64, partition.end as i64);
            let clipped = |row: usize| {
                let edge = |offset: i64| (row as i64 + offset).max(low).min(high);
                (edge(self.last + 1) - edge(self.first)) as u32
            };
            let edge = |row: i64| row.clamp(rows.start as i64, rows.end as i64) as usize;
            for ends in [rows.start..edge(low - self.first), edge(high - self.last)..rows.end] {
                for (size, row) in sizes[slice.indices(&ends)].iter_mut().zip(ends) {
                    *size = clipped(row);
                }
            }
        });
        sizes
    }

    /// The positions that the frames of a piece cover.
    fn span(self, Piece { rows, partition }: &Piece) -> Range<usize> {
        clip(rows.start as i64 + self.first, partition)
            ..clip(rows.end as i64 + self.last, partition)
    }

    /// Divides the frames of `rows`, which are at most as many as the width.
    #[inline(always)]
    fn parts(self, rows: &Range<usize>, partition: &Range<usize>) -> Parts {
        let (top, bottom) = (rows.start as i64, rows.end as i64 - 1);
        let edges =
            [top + self.first, bottom + self.first, top + self.last + 1, bottom + self.last + 1];
        let [a, b, c, d] = edges.map(|edge| clip(edge, partition));
        let delay =
            |real: usize, wanted: i64| (real as i64 - wanted).clamp(0, bottom - top) as usize;
        Parts {
            leaving: a..b,
            middle: b..c,
            entering: c..d,
            delays: [delay(a, edges[0]), delay(c, edges[2])],
        }
    }

    fn fold<A: Aggregate>(self, rows: &Rows<A>, carry: &Carry<A>, slice: &Slice) -> Vec<A::State> {
        let (aggregate, width) = (rows.aggregate, self.width());
        let mut results = vec![aggregate.empty(); slice.len()];
        let mut scratch = vec![aggregate.empty(); width.min(slice.len())];
        let part = slice.part_of().and(slice.pieces().next());
        if let Some(piece) = part.as_ref().filter(|_| width > SLICE) {
            let Parts { leaving, middle, entering, delays } =
                self.parts(&piece.rows, &piece.partition);
            let (ends, middle) =
                ([leaving, entering].map(|end| rows.lift(end)), carry.fold(rows, slice, middle));
            vectorized!(by_ends(
                aggregate,
                [&ends[0], &ends[1]],
                middle,
                delays,
                &mut results,
                &mut scratch
            ));
            return results;
        }
        let read = part.map_or(slice.rows.clone(), |piece| self.span(&piece));
        let states = rows.lift(read.clone());
        let states = |span: Range<usize>| &states[span.start - read.start..span.end - read.start];
        vectorized!(for Piece { rows, partition } in slice.pieces() {
            if width <= NARROW {
                for offset in self.first..=self.last {
                    let shifted = |row: usize| clip(row as i64 + offset, &partition);
                    let from = shifted(rows.start)..shifted(rows.end);
                    let to = clip(from.start as i64 - offset, &rows)..rows.end;
                    for (result, &state) in results[slice.indices(&to)].iter_mut().zip(states(from))
                    {
                        *result = aggregate.combine(*result, state);
                    }
                }
                continue;
            }
            for block in cut(rows, width) {
                let Parts { leaving, middle, entering, delays } = self.parts(&block, &partition);
                let middle = reduce(aggregate, states(middle));
                let (ends, results) =
                    ([states(leaving), states(entering)], &mut results[slice.indices(&block)]);
                by_ends(aggregate, ends, middle, delays, results, &mut scratch);
            }
        });
        results
    }
}

#[inline(always)]
fn clip(position: i64, range: &Range<usize>) -> usize {
    position.max(range.start as i64).min(range.end as i64) as usize
}

struct Parts {
    leaving: Range<usize>,
    middle: Range<usize>,
    entering: Range<usize>,
    /// The steps before the first row leaves, and enters. Those lie before the partition's start.
    delays: [usize; 2],
}

#[inline(always)]
fn by_ends<A: Aggregate>(
    aggregate: A,
    [leaving, entering]: [&[A::State]; 2],
    middle: A::State,
    [leaves_at, enters_at]: [usize; 2],
    results: &mut [A::State],
    scratch: &mut [A::State],
) {
    let onwards = |mut total, states: &[A::State], totals: &mut [A::State]| {
        let (scanned, rest) = totals.split_at_mut(states.len());
        for (slot, &state) in scanned.iter_mut().zip(states) {
            total = aggregate.combine(total, state);
            *slot = total;
        }
        rest.fill(total);
    };
    if leaving.is_empty() {
        results[..=enters_at].fill(middle);
        return onwards(middle, entering, &mut results[enters_at + 1..]);
    }
    let (mut suffix, mut prefix) = (middle, aggregate.empty());
    let prefixes = &mut scratch[..results.len() - enters_at - 1];
    let (suffixes, rest) = results[leaves_at..].split_at_mut(leaving.len());
    rest.fill(middle);
    // Each scan waits on its own last step, so one loop runs both in the time of one.
    let paired = leaving.len().min(entering.len());
    let alone = leaving.len() - paired;
    let backwards = suffixes[alone..].iter_mut().zip(&leaving[alone..]).rev();
    for ((back, &earlier), (ahead, &later)) in backwards.zip(prefixes.iter_mut().zip(entering)) {
        (suffix, prefix) = (aggregate.combine(earlier, suffix), aggregate.combine(prefix, later));
        (*back, *ahead) = (suffix, prefix);
    }
    for (back, &earlier) in suffixes[..alone].iter_mut().zip(leaving).rev() {
        suffix = aggregate.combine(earlier, suffix);
        *back = suffix;
    }
    onwards(prefix, &entering[paired..], &mut prefixes[paired..]);
    results[..leaves_at].fill(suffix);
    for (result, &prefix) in results[enters_at + 1..].iter_mut().zip(&*prefixes) {
        *result = aggregate.combine(*result, prefix);
    }
}
