//! Window order: partitions end to end, each sorted. A row's index in it is its *position*.
//!
//! ```text
//! input row ──places──▶ place in a bucket ◀──order── position
//! ```
//!
//! Both steps touch memory in a way that the cache can follow, where one random permutation would
//! miss on every row. Either is left out when the input has no need of it.

use std::ops::Range;

use super::buckets::Buckets;
use super::radix::counts_to_starts;
use super::slice::slices;
use super::{Marks, Peers, Slice, Sortedness, Sorter};
use crate::column::{Block, Lane, Output, Reader, Results};
use crate::group::{Bucket, Groups, Places};
use crate::parallel::{BLOCK, blocks, split_mut};
use crate::simd::{NEXT_BUCKET, collect, prefetch_far};
use crate::{Context, Result};

pub(crate) struct Layout {
    /// Where each partition starts, then the number of rows. None is empty.
    edges: Vec<u32>,
    places: Option<Places>,
    order: Option<Reader<u32>>,
    /// Marks the first of each set of peers, if the sort found them.
    firsts: Option<Marks>,
    sortedness: Sortedness,
}

impl Layout {
    pub(crate) fn new(
        groups: &Groups,
        words: &[Reader<u64>],
        sortedness: Sortedness,
        context: &Context,
    ) -> Result<Self> {
        let unmoved = |edges| Self { edges, places: None, order: None, firsts: None, sortedness };
        let words = if sortedness == Sortedness::Unsorted { words } else { &[] };
        if words.is_empty()
            && let Some(edges) = clusters(groups, context)?
        {
            return Ok(unmoved(edges));
        }
        let Buckets { places, buckets, ids } = Buckets::new(groups, words.first(), context)?;
        let words = words.iter().map(|words| places.spread(words.clone(), context));
        let words = words.collect::<Result<Vec<_>>>()?;
        let mut layout = Self { places: Some(places), ..unmoved(Vec::new()) };
        // A bucket continues a partition only if it holds a later range of the same huge group.
        let mut starts: Vec<_> =
            buckets.iter().map(|bucket| vec![bucket.places.start as u32]).collect();
        for (starts, pair) in starts[1..].iter_mut().zip(buckets.windows(2)) {
            starts.retain(|_| pair[0].groups != pair[1].groups);
        }
        if !words.is_empty() || ids.is_some() {
            let mut firsts = vec![false; if words.is_empty() { 0 } else { groups.rows }];
            let sizes =
                buckets.iter().map(|bucket| if words.is_empty() { 0 } else { bucket.places.len() });
            let tasks = buckets.iter().zip(split_mut(&mut firsts, sizes).zip(&mut starts));
            let tasks = tasks.map(|task| (task.0.places.len(), task));
            layout.order =
                Some(Reader::new(context.fill(tasks, |(bucket, (firsts, starts)), order| {
                    starts.extend(sort_bucket(bucket, ids.as_ref(), &words, order, firsts));
                    Ok(())
                })?));
            if !words.is_empty() {
                layout.firsts = Some(Marks::new(&Reader::new(firsts), groups.rows, context)?);
            }
        }
        starts.push(vec![groups.rows as u32]);
        layout.edges = starts.concat();
        Ok(layout)
    }

    pub(crate) fn rows(&self) -> usize {
        self.edges[self.edges.len() - 1] as usize
    }

    /// The sets of peers, given the words that the layout was made with.
    pub(crate) fn peers(&self, words: &[Reader<u64>], context: &Context) -> Result<Peers> {
        if self.sortedness == Sortedness::Strict {
            return Ok(Peers::none(self.rows()));
        }
        if let Some(firsts) = &self.firsts {
            return Peers::new(firsts.clone(), context);
        }
        let mut firsts = vec![false; self.rows()];
        for words in words {
            let words = self.gather(words.clone(), context)?;
            context.map(
                blocks(1..self.rows()).zip(firsts[1..].chunks_mut(BLOCK)),
                |(block, firsts)| {
                    let words = words.read(block.start - 1..block.end);
                    for (first, (a, b)) in firsts.iter_mut().zip(words.iter().zip(&words[1..])) {
                        *first |= a != b;
                    }
                    Ok(())
                },
            )?;
        }
        self.edges[..self.edges.len() - 1].iter().for_each(|&start| firsts[start as usize] = true);
        Peers::new(Marks::new(&Reader::new(firsts), self.rows(), context)?, context)
    }

    /// Turns values by input row into values by position.
    pub(crate) fn gather<T: Lane>(
        &self,
        values: Reader<T>,
        context: &Context,
    ) -> Result<Reader<T>> {
        let Some(places) = self.places.as_ref().filter(|_| size_of::<T>() > 0) else {
            return Ok(values);
        };
        let spread = places.spread(values, context)?;
        let Some(order) = self.order.clone() else { return Ok(spread) };
        Ok(Reader::computed(move |positions| {
            let values = spread.contiguous().expect("spread values lie together");
            let places = order.read(positions.clone());
            let value = |(position, &place): (usize, &u32)| {
                prefetch_far(values.as_ptr(), position + NEXT_BUCKET);
                values[place as usize]
            };
            collect(positions.zip(places.iter()).map(value))
        }))
    }

    /// Cuts the positions into slices of at most `size`.
    pub(crate) fn slices(&self, size: usize) -> Vec<Slice<'_>> {
        slices(&self.edges, size)
    }

    /// All positions as one slice.
    pub(crate) fn whole(&self) -> Slice<'_> {
        Slice::whole(&self.edges)
    }

    /// Runs a kernel on slices of at most `size`, and puts its results in input order.
    pub(crate) fn evaluate<T: Lane>(
        &self,
        size: usize,
        context: &Context,
        kernel: &(dyn Fn(&Slice) -> Result<Block<T>> + Sync),
    ) -> Result<Output<T>> {
        let results = Results::new(self.rows());
        context.map(self.slices(size), |slice| {
            let order = self.order.as_ref().map(|order| order.read(slice.rows.clone()));
            // SAFETY: slices do not overlap, and no two positions have the same place.
            unsafe { results.write(slice.rows.clone(), order.as_deref(), kernel(&slice)?) };
            Ok(())
        })?;
        // SAFETY: the slices cover all positions.
        let results = unsafe { results.finish(context) }?;
        match &self.places {
            Some(places) => places.restore(results, context),
            None => Ok(results),
        }
    }
}

/// The second step: orders a bucket's places by group, then each group's by `words`. Returns where
/// each partition after the first starts.
fn sort_bucket(
    bucket: &Bucket,
    ids: Option<&Reader<u32>>,
    words: &[Reader<u64>],
    order: &mut [u32],
    firsts: &mut [bool],
) -> Vec<u32> {
    let start = bucket.places.start as u32;
    let mut edges = vec![0; bucket.groups.len() + 1];
    match ids.filter(|_| bucket.groups.len() > 1) {
        Some(ids) => {
            let (ids, first) = (ids.read(bucket.places.clone()), bucket.groups.start);
            let next = &mut edges[1..];
            ids.iter().for_each(|&id| next[id as usize - first] += 1);
            counts_to_starts(next);
            for (index, &id) in (0..).zip(ids.iter()) {
                let next = &mut next[id as usize - first];
                order[*next as usize] = index;
                *next += 1;
            }
        }
        None => {
            order.iter_mut().zip(0..).for_each(|(slot, index)| *slot = index);
            edges[1] = order.len() as u32;
        }
    }
    edges.dedup();
    if !words.is_empty() {
        let words: Vec<_> = words.iter().map(|words| words.read(bucket.places.clone())).collect();
        let words: Vec<_> = words.iter().map(AsRef::as_ref).collect();
        let runs = edges.windows(2).map(|edges| edges[0] as usize..edges[1] as usize);
        Sorter::default().sort(&words, runs, order, firsts);
    }
    order.iter_mut().for_each(|index| *index += start);
    edges[1..edges.len() - 1].iter().map(|edge| edge + start).collect()
}

/// The edges of the groups, if each one's rows already lie together.
fn clusters(groups: &Groups, context: &Context) -> Result<Option<Vec<u32>>> {
    let runs_in = |block: Range<usize>| {
        let first = block.start.saturating_sub(1);
        let ids = groups.ids.read(first..block.end);
        let changes = (first as u32 + 1..).zip(ids.windows(2)).filter(|(_, ids)| ids[0] != ids[1]);
        let opening = (block.start == 0).then(|| (0, ids[0]));
        opening.into_iter().chain(changes.map(|(row, ids)| (row, ids[1]))).collect::<Vec<_>>()
    };
    let all_distinct = |runs: &[(u32, u32)]| {
        let mut seen = vec![false; groups.count];
        runs.iter().all(|&(_, id)| !std::mem::replace(&mut seen[id as usize], true))
    };
    let runs = match groups.count {
        1 => vec![(0, 0)],
        _ if !all_distinct(&runs_in(0..groups.rows.min(4 * BLOCK))) => return Ok(None),
        _ => context.map(blocks(0..groups.rows), |block| Ok(runs_in(block)))?.concat(),
    };
    let edges = runs.iter().map(|&(row, _)| row).chain([groups.rows as u32]);
    Ok(all_distinct(&runs).then(|| edges.collect()))
}
