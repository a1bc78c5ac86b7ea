//! Whole-partition and running aggregates that leave every row where it is, with one state a group.
//!
//! Each segment of the input is first reduced to a state for each group. Merged, these are the
//! whole partitions, or what a running aggregate carries into each segment.

use std::ops::Range;

use super::{Aggregate, Finish, Rows, reduce};
use crate::column::{Block, Lane, Output, Reader, Results};
use crate::group::{Bucket, Groups, Split};
use crate::job::Job;
use crate::order::Sortedness;
use crate::parallel::blocks;
use crate::simd::{LOOKAHEAD, prefetch, vectorized};
use crate::{Bound, Exclusion, FrameUnit, Result};

#[derive(Clone, Copy)]
pub(crate) enum Scan {
    Whole,
    /// From one end of the partition to the current row, or to the row before it.
    Running {
        backwards: bool,
        includes_current: bool,
    },
}

impl Scan {
    /// The scan that gives the job's frame, if the rows come in an order that allows one.
    pub(crate) fn of(job: &Job, commutative: bool) -> Result<Option<Self>> {
        let frame = job.frame;
        let is_sorted = || Ok::<_, crate::Error>(job.sortedness()? != Sortedness::Unsorted);
        if frame.is_whole() {
            return Ok((commutative || is_sorted()?).then_some(Self::Whole));
        }
        let (backwards, bound) = match (&frame.start, &frame.end) {
            _ if frame.exclusion != Exclusion::NoOthers || job.shared.groups.count == 1 => {
                return Ok(None);
            }
            (Bound::Unbounded, end) => (false, end),
            (start, Bound::Unbounded) => (true, start),
            _ => return Ok(None),
        };
        let includes_current = match frame.constant_rows(bound) {
            _ if *bound == Bound::CurrentRow => true,
            Some(offset) if offset == if backwards { 1 } else { -1 } => false,
            _ => return Ok(None),
        };
        let suits = match frame.unit {
            FrameUnit::Rows => is_sorted()?,
            _ => job.sortedness()? == Sortedness::Strict,
        };
        Ok(suits.then_some(Self::Running { backwards, includes_current }))
    }
}

/// Each group's state, and its number of rows.
type Table<A> = Vec<(<A as Aggregate>::State, u32)>;

struct Scanner<'a, A: Aggregate> {
    rows: &'a Rows<A>,
    groups: &'a Groups,
    /// Whether rows stand where they did in the input. In a bucket that depends on a hash, so no
    /// rounding may depend on it.
    is_in_place: bool,
}

pub(super) fn evaluate<A: Aggregate, T: Lane>(
    job: &Job,
    rows: Rows<A>,
    scan: Scan,
    finish: Finish<A::State, T>,
) -> Result<Output<T>> {
    let (groups, context) = (&job.shared.groups, job.context);
    if let Some(split) = &groups.split {
        return by_bucket(job, rows, split, scan, finish);
    }
    let scanner = Scanner { rows: &rows, groups, is_in_place: true };
    let mut segments = groups.segments();
    let Scan::Running { backwards, .. } = scan else {
        let tables = context.map(segments, |segment| Ok(scanner.reduce(segment)))?;
        let totals = context.map(blocks(0..groups.count), |ids| {
            let mut totals = tables[0][ids.clone()].to_vec();
            tables[1..]
                .iter()
                .for_each(|later| scanner.merge(&mut totals, &later[ids.clone()], false));
            Ok(finish_table::<A, T>(totals, finish))
        })?;
        drop(tables);
        return broadcast(job, totals);
    };
    if backwards {
        segments.reverse();
    }
    let earlier = segments[..segments.len() - 1].iter().cloned();
    let mut tables = vec![scanner.empty_table()];
    for mut table in context.map(earlier, |segment| Ok(scanner.reduce(segment)))? {
        scanner.merge(&mut table, &tables[tables.len() - 1], !backwards);
        tables.push(table);
    }
    let results = Results::new(groups.rows);
    context.map(segments.into_iter().zip(tables), |(segment, table)| {
        // SAFETY: segments do not overlap.
        scanner.run(segment, table, scan, finish, |rows, block| unsafe {
            results.write(rows, None, block)
        });
        Ok(())
    })?;
    // SAFETY: the segments cover all rows.
    unsafe { results.finish(context) }
}

/// With very many groups, each bucket of the split is scanned on its own, with a small table.
fn by_bucket<A: Aggregate, T: Lane>(
    job: &Job,
    rows: Rows<A>,
    split: &Split,
    scan: Scan,
    finish: Finish<A::State, T>,
) -> Result<Output<T>> {
    let context = job.context;
    let present = rows.present.map(|present| split.places.spread(present, context)).transpose()?;
    let rows = Rows { input: split.places.spread(rows.input, context)?, present, ..rows };
    let results = Results::new(job.rows());
    context.map(&split.buckets, |Bucket { places, groups }| {
        let first = groups.start as u32;
        let groups =
            &Groups::of_ids(split.ids.clone().map(move |id| id - first), groups.len(), job.rows());
        let scanner = Scanner { rows: &rows, groups, is_in_place: false };
        // SAFETY: buckets do not overlap.
        let write = |rows, block| unsafe { results.write(rows, None, block) };
        if let Scan::Running { .. } = scan {
            scanner.run(places.clone(), scanner.empty_table(), scan, finish, write);
            return Ok(());
        }
        let Block { values, present } =
            finish_table::<A, T>(scanner.reduce(places.clone()), finish);
        let (values, present) = (Reader::new(values), present.map(Reader::new));
        for block in blocks(places.clone()) {
            let ids = groups.ids.read(block.clone());
            write(
                block,
                Block {
                    values: values.fetch(&ids),
                    present: present.as_ref().map(|is| is.fetch(&ids)),
                },
            );
        }
        Ok(())
    })?;
    drop(rows);
    // SAFETY: the buckets cover all places.
    split.places.restore(unsafe { results.finish(context) }?, context)
}

fn finish_table<A: Aggregate, T>(table: Table<A>, finish: Finish<A::State, T>) -> Block<T> {
    let (states, counts): (Vec<_>, Vec<_>) = table.into_iter().unzip();
    finish(&states, &counts)
}

/// Gives each row the result of its group.
fn broadcast<T: Lane>(job: &Job, totals: Vec<Block<T>>) -> Result<Output<T>> {
    let ids = &job.shared.groups.ids;
    let present = totals.iter().any(|block| block.present.is_some()).then(|| {
        let flags =
            |block: &Block<T>| block.present.clone().unwrap_or(vec![true; block.values.len()]);
        ids.clone().look_up(Reader::new(totals.iter().flat_map(flags).collect::<Vec<_>>()))
    });
    let totals = totals.into_iter().map(|block| block.values).collect::<Vec<_>>().concat();
    let values = job.context.fill_blocks(job.rows(), |block, values| {
        for (value, &id) in values.iter_mut().zip(ids.read(block).iter()) {
            *value = totals[id as usize];
        }
    })?;
    Output::new(values, present, job.context)
}

impl<A: Aggregate> Scanner<'_, A> {
    fn empty_table(&self) -> Table<A> {
        vec![(self.rows.aggregate.empty(), 0); self.groups.count]
    }

    fn merge(
        &self,
        table: &mut [(A::State, u32)],
        other: &[(A::State, u32)],
        other_is_earlier: bool,
    ) {
        for (entry, &other) in table.iter_mut().zip(other) {
            *entry = self.join(*entry, other, other_is_earlier);
        }
    }

    #[inline(always)]
    fn join(&self, a: (A::State, u32), b: (A::State, u32), b_is_earlier: bool) -> (A::State, u32) {
        let (earlier, later) = if b_is_earlier { (b.0, a.0) } else { (a.0, b.0) };
        (self.rows.aggregate.combine(earlier, later), a.1 + b.1)
    }

    fn reduce(&self, segment: Range<usize>) -> Table<A> {
        let mut table = self.empty_table();
        let is_large = self.groups.outgrows_cache(size_of_val(&table[0]));
        for block in blocks(segment) {
            let (states, weights) =
                (self.rows.lift(block.clone()), self.rows.weights(block.clone()));
            let total = |rows: Range<usize>| {
                let (states, weights) = (&states[rows.clone()], &weights[rows]);
                vectorized!((reduce(self.rows.aggregate, states), weights.iter().sum()))
            };
            if self.is_in_place
                && let [only] = &mut table[..]
            {
                *only = self.join(*only, total(0..block.len()), false);
                continue;
            }
            let ids = self.groups.ids.read(block);
            // In a run of one group, each row would wait for the one before to reach the table.
            if self.is_in_place && ids.iter().take(64).all(|&id| id == ids[0]) {
                let mut end = 0;
                for run in ids.chunk_by(|a, b| a == b) {
                    let entry = &mut table[run[0] as usize];
                    end += run.len();
                    *entry = self.join(*entry, total(end - run.len()..end), false);
                }
                continue;
            }
            for (index, (&id, row)) in
                ids.iter().zip(states.iter().copied().zip(weights)).enumerate()
            {
                if is_large && let Some(&ahead) = ids.get(index + LOOKAHEAD) {
                    prefetch(table.as_ptr(), ahead as usize);
                }
                let entry = &mut table[id as usize];
                *entry = self.join(*entry, row, false);
            }
        }
        table
    }

    /// Goes on from `table` through a segment, and hands each block's results to `write`.
    fn run<T>(
        &self,
        segment: Range<usize>,
        mut table: Table<A>,
        scan: Scan,
        finish: Finish<A::State, T>,
        write: impl Fn(Range<usize>, Block<T>),
    ) {
        let Scan::Running { backwards, includes_current } = scan else { return };
        let (table, mut blocks) = (table.as_mut_slice(), blocks(segment));
        while let Some(block) = if backwards { blocks.next_back() } else { blocks.next() } {
            let (mut states, mut counts) =
                (self.rows.lift(block.clone()).into_owned(), self.rows.weights(block.clone()));
            let ids = self.groups.ids.read(block.clone());
            let rows = ids.iter().zip(states.iter_mut().zip(&mut counts));
            let mut step = |(&id, (state, count)): (&u32, (&mut A::State, &mut u32)), backwards| {
                let entry = &mut table[id as usize];
                let (before, after) = (*entry, self.join(*entry, (*state, *count), backwards));
                *entry = after;
                (*state, *count) = if includes_current { after } else { before };
            };
            if backwards {
                rows.rev().for_each(|row| step(row, true));
            } else {
                rows.for_each(|row| step(row, false));
            }
            write(block, finish(&states, &counts));
        }
    }
}
