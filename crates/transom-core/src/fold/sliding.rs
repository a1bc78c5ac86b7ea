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

use std::borrow::Cow;
use std::ops::Range;

use super::carry::Carry;
use super::{Aggregate, Rows, reduce_by};
use crate::order::{Marks, Piece, SLICE, Slice};
use crate::parallel::cut;
use crate::simd::{append, vectorized};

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

    /// Whole blocks, and enough of them that the overlap with the next slice is small.
    pub(super) fn slice_size(self) -> usize {
        match self.width() {
            width @ ..=SLICE => SLICE.max(3 * width).next_multiple_of(width),
            _ => SLICE,
        }
    }

    /// Counts the rows that are present in each frame.
    pub(super) fn count(self, slice: &Slice, present: Option<&Marks>) -> Vec<u32> {
        let Some(marks) = present else { return self.sizes(slice) };
        let before = |offset| marks.before_each(slice.rows.start as i64 + offset, slice.len());
        let (starts, mut counts) = (before(self.first), before(self.last + 1));
        vectorized!(for Piece { rows, partition } in slice.pieces() {
            let (low, high) =
                (marks.before(partition.start as u32), marks.before(partition.end as u32));
            let indices = slice.indices(&rows);
            for (count, &start) in counts[indices.clone()].iter_mut().zip(&starts[indices]) {
                *count = (*count).max(low).min(high) - start.max(low).min(high);
            }
        });
        counts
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
            steps: Steps {
                rows: rows.len(),
                leaves_at: delay(a, edges[0]),
                enters_at: delay(c, edges[2]),
            },
        }
    }

    pub(super) fn fold<A: Aggregate>(
        self,
        rows: &Rows<A>,
        carry: &Carry<A>,
        slice: &Slice,
    ) -> Vec<A::State> {
        let aggregate = rows.aggregate;
        if const { Rows::<A>::LIFTS_LATE } && rows.present.is_none() {
            let read = |span| rows.input.read(span);
            return self.fold_items(rows, carry, slice, read, move |input| aggregate.lift(input));
        }
        self.fold_items(rows, carry, slice, |span| rows.lift(span), |state| state)
    }

    fn fold_items<'a, A: Aggregate, I: Copy + 'a>(
        self,
        rows: &Rows<A>,
        carry: &Carry<A>,
        slice: &Slice,
        read: impl Fn(Range<usize>) -> Cow<'a, [I]>,
        lift: impl Fn(I) -> A::State + Copy,
    ) -> Vec<A::State> {
        let (aggregate, width) = (rows.aggregate, self.width());
        let (mut results, mut scratch) = (Vec::with_capacity(slice.len()), Vec::new());
        let part = slice.part_of().and(slice.pieces().next());
        if let Some(piece) = part.as_ref().filter(|_| width > SLICE) {
            let Parts { leaving, middle, entering, steps } =
                self.parts(&piece.rows, &piece.partition);
            let (ends, middle) = ([leaving, entering].map(read), carry.fold(rows, slice, middle));
            let ends = [&*ends[0], &*ends[1]];
            vectorized!(by_ends(aggregate, ends, lift, middle, steps, &mut results, &mut scratch));
            return results;
        }
        let span = part.map_or(slice.rows.clone(), |piece| self.span(&piece));
        let items = read(span.clone());
        let items = |part: Range<usize>| &items[part.start - span.start..part.end - span.start];
        if width <= NARROW {
            results.resize(slice.len(), aggregate.empty());
            vectorized!(for Piece { rows, partition } in slice.pieces() {
                for offset in self.first..=self.last {
                    let shifted = |row: usize| clip(row as i64 + offset, &partition);
                    let from = shifted(rows.start)..shifted(rows.end);
                    let to = clip(from.start as i64 - offset, &rows)..rows.end;
                    for (result, &item) in results[slice.indices(&to)].iter_mut().zip(items(from)) {
                        *result = aggregate.combine(*result, lift(item));
                    }
                }
            });
            return results;
        }
        vectorized!(for Piece { rows, partition } in slice.pieces() {
            for block in cut(rows, width) {
                let Parts { leaving, middle, entering, steps } = self.parts(&block, &partition);
                let middle = reduce_by(aggregate, items(middle), lift);
                let ends = [items(leaving), items(entering)];
                by_ends(aggregate, ends, lift, middle, steps, &mut results, &mut scratch);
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
    steps: Steps,
}

struct Steps {
    rows: usize,
    /// The steps before the first row leaves, and enters. Those lie before the partition's start.
    leaves_at: usize,
    enters_at: usize,
}

/// Appends the state of each frame of a block to `results`.
#[inline(always)]
fn by_ends<A: Aggregate, I: Copy>(
    aggregate: A,
    [leaving, entering]: [&[I]; 2],
    lift: impl Fn(I) -> A::State + Copy,
    middle: A::State,
    Steps { rows, leaves_at, enters_at }: Steps,
    results: &mut Vec<A::State>,
    scratch: &mut Vec<A::State>,
) {
    let first = results.len();
    if leaving.is_empty() {
        results.resize(first + enters_at + 1, middle);
        let mut total = middle;
        append(
            results,
            entering.iter().map(
                #[inline(always)]
                move |&item| {
                    total = aggregate.combine(total, lift(item));
                    total
                },
            ),
        );
        return results.resize(first + rows, results[results.len() - 1]);
    }
    let (mut suffix, mut prefix) = (middle, aggregate.empty());
    scratch.resize(scratch.len().max(2 * rows), prefix);
    let (suffixes, prefixes) = scratch[..2 * rows].split_at_mut(rows);
    let (backs, aheads) = (&mut suffixes[leaves_at..], &mut prefixes[enters_at + 1..]);
    let (backs, rest) = backs.split_at_mut(leaving.len());
    rest.fill(middle);
    // Each scan waits on its own last step, so one loop runs both in the time of one.
    let paired = leaving.len().min(entering.len());
    let alone = leaving.len() - paired;
    let backwards = backs[alone..].iter_mut().zip(&leaving[alone..]).rev();
    for ((back, &earlier), (ahead, &later)) in backwards.zip(aheads.iter_mut().zip(entering)) {
        suffix = aggregate.combine(lift(earlier), suffix);
        prefix = aggregate.combine(prefix, lift(later));
        (*back, *ahead) = (suffix, prefix);
    }
    for (back, &earlier) in backs[..alone].iter_mut().zip(leaving).rev() {
        suffix = aggregate.combine(lift(earlier), suffix);
        *back = suffix;
    }
    for (ahead, &later) in aheads.iter_mut().zip(entering).skip(paired) {
        prefix = aggregate.combine(prefix, lift(later));
        *ahead = prefix;
    }
    aheads[entering.len()..].fill(prefix);
    suffixes[..leaves_at].fill(suffix);
    results.extend_from_slice(&suffixes[..=enters_at]);
    let joined = suffixes[enters_at + 1..].iter().zip(&*aheads);
    append(
        results,
        joined.map(
            #[inline(always)]
            |(&suffix, &prefix)| aggregate.combine(suffix, prefix),
        ),
    );
}
