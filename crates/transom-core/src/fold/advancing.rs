//! Frames whose ends never move backwards, in O(1) a row: RANGE, GROUPS and EXCLUDE.
//!
//! The end of a row's frame is taken as a pivot. Every following frame that starts before the pivot
//! is a suffix up to it joined to a prefix from it; the first that does not sets the next pivot.
//! This is the two-stacks method (Tangwongsan, Hirzel and Schneider, 2017) a round at a time.
//!
//! ```text
//!          ◀── suffixes ──│── prefixes ──▶
//! row i       [───────────)
//! row i + 1      [────────┼───)
//! ```

use super::carry::Carry;
use super::{Aggregate, Rows};
use crate::order::{Bounds, Slice};

pub(super) fn fold<A: Aggregate>(
    rows: &Rows<A>,
    carry: &Carry<A>,
    slice: &Slice,
    bounds: &Bounds,
) -> Vec<A::State> {
    let (first, last) = (bounds.get(0), bounds.get(slice.len() - 1));
    let (states, skipped) = carry.lift(rows, slice, first.start..last.end, last.start..first.end);
    let start_of = |start: u32| start as usize - first.start;
    let end_of = |end: u32| end as usize - first.start - skipped;

    let aggregate = rows.aggregate;
    let mut suffixes = vec![aggregate.empty(); states.len() + 1];
    let mut prefixes = suffixes.clone();
    let mut results = Vec::with_capacity(slice.len());
    while results.len() < slice.len() {
        let (starts, ends) = (&bounds.starts[results.len()..], &bounds.ends[results.len()..]);
        let round = starts.iter().take_while(|&&start| start < ends[0]).count().max(1);
        let (before, after) =
            (start_of(starts[0])..end_of(ends[0]), end_of(ends[0])..end_of(ends[round - 1]));
        let mut total = aggregate.empty();
        for (suffix, &state) in suffixes[before.clone()].iter_mut().zip(&states[before]).rev() {
            total = aggregate.combine(state, total);
            *suffix = total;
        }
        total = aggregate.empty();
        prefixes[after.start] = total;
        for (prefix, &state) in prefixes[after.start + 1..].iter_mut().zip(&states[after]) {
            total = aggregate.combine(total, state);
            *prefix = total;
        }
        results.extend(starts[..round].iter().zip(ends).map(|(&start, &end)| {
            aggregate.combine(suffixes[start_of(start)], prefixes[end_of(end)])
        }));
    }
    results
}
