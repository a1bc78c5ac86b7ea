//! Partition keys as small integer ids.
//!
//! Which id a group gets may vary from run to run, so no result may depend on it. How many ids
//! there are depends on the data alone.

mod hash;
mod places;
mod split;
mod table;
mod text;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

pub(crate) use places::{Places, Tally};
pub(crate) use split::{Bucket, Split};
pub(crate) use text::group_texts;

use crate::column::{Column, Lane, Reader, Texts, is_narrow};
use crate::keys::{number_words, split_dictionary, word_extent};
use crate::parallel::{BLOCK, cut};
use crate::simd::extent;
use crate::{Context, Result};

#[derive(Clone)]
pub(crate) struct Groups {
    /// Equal for rows of one group, and below `count`.
    pub ids: Reader<u32>,
    /// Some ids may have no rows.
    pub count: usize,
    pub rows: usize,
    /// The buckets that very many groups were found in.
    pub split: Option<Arc<Split>>,
}

impl Groups {
    pub(crate) fn single(rows: usize) -> Self {
        Self::of_ids(Reader::constant(0), 1, rows)
    }

    pub(crate) fn of_ids(ids: Reader<u32>, count: usize, rows: usize) -> Self {
        Self { ids, count, rows, split: None }
    }

    fn of_words(words: Reader<u64>, rows: usize, context: &Context) -> Result<Self> {
        match split::is_worthwhile(&words, rows) {
            true => split::number(words, rows, context),
            false => table::number(&words, rows, context),
        }
    }

    /// Groups the rows that are equal on every key. Nulls are equal to each other.
    pub(crate) fn new(keys: &[Column], rows: usize, context: &Context) -> Result<Self> {
        keys.iter().try_fold(Self::single(rows), |groups, key| {
            groups.subdivide(Self::of_key(key, context)?, context)
        })
    }

    fn of_key(key: &Column, context: &Context) -> Result<Self> {
        let (rows, present) = (key.len(), key.present());
        if let Some((codes, values)) = split_dictionary(key) {
            let Self { ids, count, .. } = Self::of_key(&values, context)?;
            let ids = codes.look_up(ids.stored(values.len(), context)?);
            return Ok(Self::of_ids(ids, count, rows).with_nulls(present));
        }
        let key = key.decoded(context)?;
        let Some(words) = number_words(&key, context)? else {
            let (groups, _) = group_texts(&Arc::new(Texts::new(&key, context)?), rows, context)?;
            return Ok(groups.with_nulls(present));
        };
        let is_dense = |(low, high): (u64, u64)| high - low < direct_limit(rows);
        // The first block usually shows that the range is too wide, and saves a pass.
        if present.is_none() && !is_dense(extent(&words.read(0..rows.min(BLOCK)))) {
            return Self::of_words(words, rows, context);
        }
        let (low, high) = word_extent(&words, &present, rows, context)?;
        if is_dense((low, high)) {
            // An integer and its word differ only in their highest bit.
            let ids = match is_narrow(key.data_type()) {
                true => key.integers_as(move |value| (value as u32).wrapping_sub(low as u32)),
                false => words.map(move |word| word.wrapping_sub(low) as u32),
            };
            return Ok(Self::of_ids(ids, (high - low) as usize + 1, rows).with_nulls(present));
        }
        match high.checked_add(1).or(low.checked_sub(1)) {
            Some(unused) => Self::of_words(words.or(present, unused), rows, context),
            None => {
                Ok(Self::of_words(words.or(present.clone(), 0), rows, context)?.with_nulls(present))
            }
        }
    }

    /// Takes the rows that are not `present` out of their groups, into one of their own.
    fn with_nulls(self, present: Option<Reader<bool>>) -> Self {
        match present {
            Some(_) => {
                Self::of_ids(self.ids.or(present, self.count as u32), self.count + 1, self.rows)
            }
            None => self,
        }
    }

    fn subdivide(self, inner: Self, context: &Context) -> Result<Self> {
        if self.count == 1 {
            return Ok(inner);
        }
        let (rows, width) = (self.rows, inner.count as u64);
        let words = self.ids.zip(inner.ids, move |a, b| u64::from(a) * width + u64::from(b));
        match self.count as u64 * width {
            count if count > direct_limit(rows) => Self::of_words(words, rows, context),
            count => {
                let ids = words.map(|word| word as u32).stored(rows, context)?;
                Ok(Self::of_ids(ids, count as usize, rows))
            }
        }
    }

    /// A row of each group, which must all have one.
    fn examples(&self, context: &Context) -> Result<Vec<u32>> {
        let examples: Vec<AtomicU32> = context.fill_blocks(self.count, |_, _| {})?;
        let (groups, rows) = self.by_bucket(Reader::row_numbers(), context)?;
        let found = AtomicUsize::new(0);
        // Few groups are all met in the first blocks.
        context.all_blocks(self.rows, |block| {
            let mut new = 0;
            for (&id, &row) in groups.ids.read(block.clone()).iter().zip(rows.read(block).iter()) {
                // Writing only once leaves the threads' caches in peace.
                let example = &examples[id as usize];
                new +=
                    usize::from(example.load(Relaxed) == 0 && example.swap(row + 1, Relaxed) == 0);
            }
            found.fetch_add(new, Relaxed) + new < self.count
        })?;
        Ok(examples.into_iter().map(|example| example.into_inner() - 1).collect())
    }

    /// The groups and a column with their rows in the order of the split, if there is one.
    pub(crate) fn by_bucket<T: Lane>(
        &self,
        values: Reader<T>,
        context: &Context,
    ) -> Result<(Self, Reader<T>)> {
        let Some(split) = &self.split else { return Ok((self.clone(), values)) };
        Ok((
            Self::of_ids(split.ids.clone(), self.count, self.rows),
            split.places.spread(values, context)?,
        ))
    }

    /// Cuts the rows into segments that each keep a state for every group: few enough that the
    /// states cost little beside the rows. The cuts do not depend on the number of threads.
    pub(crate) fn segments(&self) -> Vec<Range<usize>> {
        let affordable = (self.rows / (32 * self.count)).clamp(2, 64);
        let segments = affordable.min(self.rows / (4 * BLOCK)).max(1);
        cut(0..self.rows, self.rows.div_ceil(1 << segments.ilog2()).max(1)).collect()
    }

    /// Whether a table of `bytes` for each group outgrows the cache of one core.
    pub(crate) fn outgrows_cache(&self, bytes: usize) -> bool {
        self.count * bytes > 1 << 19
    }
}

/// Keys that span fewer values than this serve as ids as they are.
fn direct_limit(rows: usize) -> u64 {
    rows.max(256) as u64
}
