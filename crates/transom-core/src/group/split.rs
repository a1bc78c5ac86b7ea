//! Grouping when the groups are too many for a table that stays in the cache.
//!
//! Rows are first split into buckets by their hash, and each bucket is numbered on its own. Later
//! steps can reuse the buckets, and so keep their states for each group in the cache too.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Groups, Places, table};
use crate::column::Reader;
use crate::parallel::{BLOCK, split_mut};
use crate::{Context, Result};

pub(crate) struct Split {
    pub places: Places,
    /// The group of each place.
    pub ids: Reader<u32>,
    pub buckets: Vec<Bucket>,
}

/// Some consecutive places, which hold all the rows of some consecutive groups.
#[derive(Clone)]
pub(crate) struct Bucket {
    pub places: Range<usize>,
    pub groups: Range<usize>,
}

/// Whether a sample shows about 100,000 distinct words or more, in no useful order.
pub(super) fn is_worthwhile(words: &Reader<u64>, rows: usize) -> bool {
    if rows < 1 << 19 {
        return false;
    }
    let sample = words.sample(rows, 1024);
    let is_varied =
        |sample: &[u64]| 14 * sample.iter().collect::<HashSet<_>>().len() > 13 * sample.len();
    is_varied(&sample[..sample.len() / 16]) && is_varied(&sample)
}

pub(super) fn number(words: Reader<u64>, rows: usize, context: &Context) -> Result<Groups> {
    let count = (rows / (4 * BLOCK)).min(1024);
    let bucket = move |word: u64| ((table::mix(word, 0) * count as u64) >> 32) as u16;
    let hashed = words.clone().map(bucket).stored(rows, context)?.map(u32::from);
    let (places, edges) = Places::new(&Groups::of_ids(hashed, count, rows), context)?;
    let words = places.spread(words, context)?;

    let serial = Context { serial: true, ..context.clone() };
    let ranges = edges.windows(2).map(|edges| edges[0] as usize..edges[1] as usize);
    let mut counts = vec![0; count];
    let tasks = ranges.clone().zip(&mut counts).map(|task| (task.0.len(), task));
    let mut ids = context.fill(tasks, |(places, count), ids| {
        *count = table::number_into(&words, places.start, ids, &serial)?;
        Ok(())
    })?;
    let mut count = 0;
    let buckets =
        ranges.zip(counts).filter(|(places, _)| !places.is_empty()).map(|(places, size)| {
            count += size;
            Bucket { places, groups: count - size..count }
        });
    let buckets: Vec<_> = buckets.collect();
    let parts = split_mut(&mut ids, buckets.iter().map(|bucket| bucket.places.len()));
    context.map(parts.zip(&buckets), |(ids, bucket)| {
        let first = bucket.groups.start as u32;
        ids.iter_mut().for_each(|id| *id += first);
        Ok(())
    })?;
    let ids = Reader::new(ids);
    let groups = Groups::of_ids(places.follow(ids.clone()), count, rows);
    Ok(Groups { split: Some(Arc::new(Split { places, ids, buckets })), ..groups })
}
