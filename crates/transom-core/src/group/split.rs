//! Grouping when the groups are too many for a table that stays in the cache.
//!
//! Rows are first split into buckets by their hash, and each bucket is numbered on its own. Later
//! steps can reuse the buckets, and so keep their states for each group in the cache too.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Groups, Places, hash};
use crate::column::Reader;
use crate::parallel::{BLOCK, split_mut};
use crate::simd::collect;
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
    const SEED: u64 = 0xD6E8_FEB8_6659_FD93;
    let count = (rows / (4 * BLOCK)).min(1024);
    let bucket = move |word: u64| hash::home(hash::of_word(word, SEED), count) as u16;
    let hashed = words.clone().map(bucket).stored(rows, context)?.map(u32::from);
    let (places, edges) = Places::new(&Groups::of_ids(hashed, count, rows), context)?;
    let words = places.spread(words, context)?;

    let ranges = edges.windows(2).map(|edges| edges[0] as usize..edges[1] as usize);
    let mut counts = vec![0; count];
    let tasks = ranges.clone().zip(&mut counts).map(|task| (task.0.len(), task));
    let mut ids = context.fill(tasks, |(places, count), ids| {
        *count = number_bucket(&words.read(places), ids);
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

/// Gives each distinct word an id, and returns their number. One thread has the table to itself,
/// so it needs no atomics, and its slots hold only ids.
fn number_bucket(words: &[u64], ids: &mut [u32]) -> usize {
    const EMPTY: u32 = u32::MAX;
    let seed = hash::random_seed();
    let find = |slots: &[u32], known: &[u64], word: u64, hash: u32| {
        let mut index = hash::home(hash, slots.len()) as usize;
        while known.get(slots[index] as usize).is_some_and(|&other| other != word) {
            index = if index + 1 == slots.len() { 0 } else { index + 1 };
        }
        index
    };
    // A bucket is large only if a few words repeat very often, or if all buckets are.
    let (mut slots, mut known) = (vec![EMPTY; 3 * words.len().min(8 * BLOCK)], Vec::new());
    let hashes = collect(words.iter().map(move |&word| hash::of_word(word, seed)));
    for ((id, &word), hash) in ids.iter_mut().zip(words).zip(hashes) {
        let index = find(&slots, &known, word, hash);
        *id = slots[index];
        if *id == EMPTY {
            *id = known.len() as u32;
            slots[index] = *id;
            known.push(word);
            if 2 * known.len() > slots.len() {
                slots = vec![EMPTY; 2 * slots.len()];
                for (id, &word) in (0..).zip(&known) {
                    let index = find(&slots, &known, word, hash::of_word(word, seed));
                    slots[index] = id;
                }
            }
        }
    }
    known.len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bucket_outgrows_its_first_table() {
        let words: Vec<_> = (0..300_000).map(|row| row % 120_000 * 7919).collect();
        let mut ids = vec![0; words.len()];
        assert_eq!(super::number_bucket(&words, &mut ids), 120_000);
        assert!(ids.into_iter().eq((0..300_000).map(|row| row % 120_000)));
    }
}
