//! ASOF joins: for each row on the left, the rows on the right that are nearest to it in time.
//!
//! Both sides' keys are grouped together, so that equal keys get one id, and their times become
//! words that compare across sides. Each side is then laid out as a window's partitions are, which
//! moves little if it is in time order already. One cursor walks a group's right rows while its
//! left rows advance, so the cost is that of the two layouts.

use std::fmt;
use std::ops::Range;

use arrow::array::{RecordBatch, UInt32Array};

use crate::column::{Block, Column, Reader, both};
use crate::error::refuse;
use crate::group::Groups;
use crate::keys::{order_words, sort_words};
use crate::order::{Layout, SLICE, Slice, Sortedness};
use crate::{Context, Error, Result, ResultBatch, SortKey};

/// Joins each left row to the nearest right rows that have its keys.
///
/// Each side's columns are its keys and then its time, with the same types on both sides. A row
/// with a null among them matches nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AsOfJoin {
    /// How many keys there are.
    pub keys: usize,
    /// Looks for earlier times, or else for later ones.
    pub looks_back: bool,
    /// Whether an equal time matches.
    pub takes_equal: bool,
    /// Further columns of the right side, whose order says which rows of one time come first. Rows
    /// that still tie count as later the later they come in the input.
    pub ties: Vec<SortKey>,
    /// The most matches for one left row.
    pub limit: usize,
    /// Gives a left row that matches nothing one row of nulls.
    pub keeps_unmatched: bool,
}

impl fmt::Display for AsOfJoin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let equal = if self.takes_equal { "at or " } else { "" };
        let side = if self.looks_back { "before" } else { "after" };
        let kind = if self.keeps_unmatched { "left" } else { "inner" };
        write!(f, "{kind}, the nearest {} {equal}{side}", self.limit)
    }
}

/// The positions of a left row's matches, in the right side's layout.
#[derive(Clone, Copy, Default)]
struct Matches {
    start: u32,
    count: u32,
}

/// One side, ordered by group and time.
struct Side {
    layout: Layout,
    /// By position.
    ids: Reader<u32>,
    times: Reader<u64>,
}

impl AsOfJoin {
    /// Gives one result for each batch of `left`: the rows that it keeps, each once for every match
    /// and nearest first, and the matches' columns of `values`. `values` has the same rows as
    /// `right`, and both need at least one batch.
    pub fn evaluate(
        &self,
        left: &[RecordBatch],
        right: &[RecordBatch],
        values: &[RecordBatch],
        context: &Context,
    ) -> Result<Vec<ResultBatch>> {
        let (Some(sample), Some(value_sample)) = (right.first(), values.first()) else {
            refuse!("the right side of an ASOF join needs a batch, even if an empty one");
        };
        let column = |batches: &[&[RecordBatch]], sample: &RecordBatch, index: usize| {
            let chunks = batches.iter().copied().flatten().map(|batch| batch.column(index).clone());
            Column::new(sample.column(index).data_type().clone(), chunks)
        };
        let rows =
            |batches: &[RecordBatch]| batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        let (split, all) = (rows(right), rows(right) + rows(left));
        if all >= u32::MAX as usize {
            return Err(Error::TooLarge(format!(
                "an ASOF join takes at most {} rows",
                u32::MAX - 1
            )));
        }
        context.reserve(all * 32)?;

        let (matches, right_rows) = if split == 0 || split == all {
            (vec![Matches::default(); all - split], Vec::new())
        } else {
            let shared: Vec<_> =
                (0..=self.keys).map(|index| column(&[right, left], sample, index)).collect();
            let ties = self.ties.iter().map(|key| (column(&[right], sample, key.column), *key));
            self.search(&shared, split, ties.collect(), context)?
        };
        let values: Vec<_> = (0..value_sample.num_columns())
            .map(|index| column(&[values], value_sample, index))
            .collect();
        let mut rest = &matches[..];
        let batches =
            left.iter().map(|batch| rest.split_off(..batch.num_rows()).unwrap_or_default());
        context.map(batches, |matches| self.fetch(matches, &right_rows, &values, context))
    }

    /// Each left row's matches, and the right row at each position. The right side's rows come
    /// first in `shared`, up to `split`.
    fn search(
        &self,
        shared: &[Column],
        split: usize,
        mut ties: Vec<(Column, SortKey)>,
        context: &Context,
    ) -> Result<(Vec<Matches>, Vec<u32>)> {
        let rows = shared[0].len();
        let Groups { ids, count, .. } = Groups::new(&shared[..self.keys], rows, context)?;
        // Rows with a null form one more group, which is never searched.
        let ids = ids.or(shared.iter().map(Column::present).fold(None, both), count as u32);
        let times = order_words(&shared[self.keys], context)?;
        let side = |rows: Range<usize>, ties: Vec<Reader<u64>>| -> Result<Side> {
            let groups = Groups::of_ids(ids.clone().skip(rows.start), count + 1, rows.len());
            let words = [vec![times.clone().skip(rows.start)], ties].concat();
            let layout =
                Layout::new(&groups, &words, Sortedness::of(&groups, &words, context)?, context)?;
            let times = layout.gather(words[0].clone(), context)?;
            Ok(Side { ids: layout.gather(groups.ids, context)?, times, layout })
        };
        for (_, key) in &mut ties {
            // Looking back, the preferred row must come last.
            key.descending ^= self.looks_back;
            key.nulls_first ^= self.looks_back;
        }
        let (right, left) =
            (side(0..split, sort_words(&ties, context)?)?, side(split..rows, Vec::new())?);

        let mut groups = vec![0..0; count + 1];
        for slice in right.layout.slices(usize::MAX / 2) {
            let ids = slice.pieces().map(|piece| (right.ids.at(piece.rows.start), piece.partition));
            ids.filter(|(id, _)| *id as usize != count)
                .for_each(|(id, rows)| groups[id as usize] = rows);
        }
        let right_times = right.times.stored(split, context)?;
        let right_times = right_times.read(0..split);
        let walk = |slice: &Slice| {
            let (times, mut matches) =
                (left.times.read(slice.rows.clone()), Vec::with_capacity(slice.len()));
            for piece in slice.pieces() {
                let group = groups[left.ids.at(piece.rows.start) as usize].clone();
                self.walk(
                    &times[slice.indices(&piece.rows)],
                    &right_times[group.clone()],
                    group.start,
                    &mut matches,
                );
            }
            Ok(Block::dense(matches))
        };
        let matches = left.layout.evaluate(SLICE, context, &walk)?.values;
        let right_rows = right.layout.gather(Reader::row_numbers(), context)?;
        Ok((matches, right_rows.to_vec(split, context)?))
    }

    /// Matches ascending times to one group's, which start at position `offset`.
    fn walk(&self, times: &[u64], candidates: &[u64], offset: usize, matches: &mut Vec<Matches>) {
        let passes_equal = self.looks_back == self.takes_equal;
        let mut passed = 0;
        matches.extend(times.iter().map(|&time| {
            let is_passed =
                |candidate: &u64| *candidate < time || passes_equal & (*candidate == time);
            // The next few are counted without a branch. Only a long step needs a search.
            let near = &candidates[passed..candidates.len().min(passed + 4)];
            let step = near.iter().filter(|candidate| is_passed(candidate)).count();
            passed += step;
            if step == 4 {
                passed += gallop(&candidates[passed..], is_passed);
            }
            let count =
                self.limit.min(if self.looks_back { passed } else { candidates.len() - passed });
            let start = offset + passed - if self.looks_back { count } else { 0 };
            Matches { start: start as u32, count: count as u32 }
        }));
    }

    fn fetch(
        &self,
        matches: &[Matches],
        right_rows: &[u32],
        values: &[Column],
        context: &Context,
    ) -> Result<ResultBatch> {
        let least = u32::from(self.keeps_unmatched);
        let one_each = matches.iter().all(|found| found.count.max(least) == 1);
        let (mut kept, mut rows) = (Vec::new(), Vec::with_capacity(matches.len()));
        if one_each {
            rows.extend(matches.iter().map(|found| {
                if found.count == 0 { NONE } else { right_rows[found.start as usize] }
            }));
        } else {
            let total: usize = matches.iter().map(|found| found.count.max(least) as usize).sum();
            context.reserve(total * 8 * (1 + values.len()))?;
            for (row, found) in (0..).zip(matches) {
                let (found, first) =
                    (&right_rows[found.start as usize..][..found.count as usize], rows.len());
                rows.extend(if found.is_empty() { &[NONE][..least as usize] } else { found });
                if self.looks_back {
                    rows[first..].reverse();
                }
                kept.resize(rows.len(), row);
            }
        }
        let nulls = rows.contains(&NONE).then(|| rows.iter().map(|row| *row != NONE).collect());
        let columns = values.iter().map(|column| column.take(rows.clone(), Option::clone(&nulls)));
        Ok(ResultBatch {
            rows: (!one_each).then(|| UInt32Array::from(kept)),
            columns: columns.collect::<Result<_>>()?,
        })
    }
}

/// Stands for the missing match of a left row that is kept.
const NONE: u32 = u32::MAX;

/// How many leading values pass the test, in time that grows with the answer's logarithm.
fn gallop(values: &[u64], passes: impl Fn(&u64) -> bool) -> usize {
    let mut reach = 1;
    while values.get(reach).is_some_and(&passes) {
        reach *= 2;
    }
    values[..values.len().min(reach)].partition_point(passes)
}
