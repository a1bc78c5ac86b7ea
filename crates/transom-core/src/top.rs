//! `rank <= N` without a sort.
//!
//! One pass finds each group's N-th smallest word, turning most rows away with one comparison.
//! A second keeps the rows at or below it. Every row that ranks before a kept row is kept too, so
//! ranking the kept rows alone gives each its true rank.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

use crate::column::{Column, Reader, bitmap};
use crate::group::Groups;
use crate::order::Marks;
use crate::parallel::{blocks, cut};
use crate::simd::{LOOKAHEAD, prefetch};
use crate::{Context, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Top {
    pub limit: usize,
    /// Rows that tie count once, as for `dense_rank`.
    pub dense: bool,
}

/// The rows that may rank within the limit, ascending, with their groups and words.
pub(crate) struct Candidates {
    pub rows: Vec<u32>,
    pub groups: Groups,
    pub words: Vec<Reader<u64>>,
}

impl Top {
    /// `None` if the limit would turn away too few rows to pay.
    pub(crate) fn candidates(
        self,
        groups: &Groups,
        words: &[Reader<u64>],
        context: &Context,
    ) -> Result<Option<Candidates>> {
        let affordable = groups.rows / groups.count / self.limit.saturating_mul(2);
        let (Some(first), 1..) = (words.first(), affordable) else { return Ok(None) };
        let segments = affordable.min(context.threads()).min(groups.segments().len());
        let (bucketed, first) = groups.by_bucket(first.clone(), context)?;
        let mut parts = context
            .map(cut(0..groups.rows, groups.rows.div_ceil(segments)), |segment| {
                Ok(Best::of(self, &bucketed, &first, segment))
            })?;
        let mut best = parts.swap_remove(0);
        parts.into_iter().for_each(|other| best.merge(other));
        let thresholds = best.finish();
        let bounded = thresholds.iter().filter(|&&threshold| threshold < u64::MAX).count();
        let thresholds = bucketed.ids.look_up(Reader::new(thresholds));
        let mut is_kept = first.zip(thresholds, |word, threshold| word <= threshold);
        if let Some(split) = &groups.split {
            let by_place = bitmap(&is_kept, groups.rows, context)?;
            is_kept = split.places.follow(Column::flags(BooleanBuffer::new(
                by_place.into(),
                0,
                groups.rows,
            )));
        }
        let mut rows = Marks::new(&is_kept, groups.rows, context)?.positions(context)?;
        rows.pop();
        if rows.len() == bounded {
            // Each group has kept one row, so neither its id nor its words matter any more.
            let groups = Groups::of_ids(Reader::row_numbers(), bounded, bounded);
            let words = vec![Reader::row_numbers().map(u64::from)];
            return Ok(Some(Candidates { rows, groups, words }));
        }
        let (count, kept) = (rows.len(), Reader::new(rows.clone()));
        let ids = kept.clone().look_up(groups.ids.clone()).stored(count, context)?;
        let words =
            words.iter().map(|words| kept.clone().look_up(words.clone()).stored(count, context));
        Ok(Some(Candidates {
            rows,
            groups: Groups::of_ids(ids, groups.count, count),
            words: words.collect::<Result<_>>()?,
        }))
    }
}

/// The smallest words of each group so far.
struct Best {
    top: Top,
    /// No word at or above its group's threshold can lower it.
    thresholds: Vec<u64>,
    /// Room for twice the limit in each group, so that each pruning pays for many offers. With a
    /// limit of one the threshold is all there is to keep.
    words: Vec<u64>,
    sizes: Vec<u32>,
}

impl Best {
    fn of(top: Top, groups: &Groups, words: &Reader<u64>, segment: Range<usize>) -> Self {
        let buffers = if top.limit == 1 { 0 } else { groups.count };
        let (thresholds, sizes) = (vec![u64::MAX; groups.count], vec![0; buffers]);
        let mut best = Self { top, thresholds, words: vec![0; buffers * 2 * top.limit], sizes };
        // Going from worse words to better ones would accept every row.
        let backwards = words.at(segment.start) > words.at(segment.end - 1);
        let mut blocks: Vec<_> = blocks(segment).collect();
        if backwards {
            blocks.reverse();
        }
        for block in blocks {
            let (ids, words) = (groups.ids.read(block.clone()), words.read(block));
            let rows = ids.iter().zip(words.iter());
            if top.limit == 1 {
                for (index, (&id, &word)) in rows.enumerate() {
                    prefetch(
                        best.thresholds.as_ptr(),
                        *ids.get(index + LOOKAHEAD).unwrap_or(&0) as usize,
                    );
                    best.thresholds[id as usize] = word.min(best.thresholds[id as usize]);
                }
            } else {
                rows.for_each(|(&id, &word)| best.offer(id as usize, word));
            }
        }
        best
    }

    fn buffer(&self, group: usize) -> Range<usize> {
        let start = group * 2 * self.top.limit;
        start..start + self.sizes[group] as usize
    }

    #[inline(always)]
    fn offer(&mut self, group: usize, word: u64) {
        if word < self.thresholds[group] {
            let buffer = self.buffer(group);
            self.words[buffer.end] = word;
            self.sizes[group] += 1;
            if buffer.len() + 1 == 2 * self.top.limit {
                self.prune(group);
            }
        }
    }

    #[inline(never)]
    fn prune(&mut self, group: usize) {
        let (Top { limit, dense }, buffer) = (self.top, self.buffer(group));
        let words = &mut self.words[buffer];
        words.sort_unstable();
        let mut size = 0;
        for index in 0..words.len() {
            if size < limit && !(dense && size > 0 && words[size - 1] == words[index]) {
                words[size] = words[index];
                size += 1;
            }
        }
        if size == limit {
            self.thresholds[group] = words[limit - 1];
        }
        self.sizes[group] = size as u32;
    }

    fn merge(&mut self, other: Self) {
        for group in 0..other.sizes.len() {
            other.words[other.buffer(group)].iter().for_each(|&word| self.offer(group, word));
        }
        if other.sizes.is_empty() {
            self.thresholds.iter_mut().zip(other.thresholds).for_each(|(a, b)| *a = b.min(*a));
        }
    }

    fn finish(mut self) -> Vec<u64> {
        (0..self.sizes.len()).for_each(|group| self.prune(group));
        self.thresholds
    }
}
