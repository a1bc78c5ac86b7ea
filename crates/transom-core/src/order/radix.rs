//! A stable sort of runs of rows that fit in the cache.
//!
//! A run's words are narrowed to their range, and only enough leading bits to tell most rows apart
//! are radix-sorted, packed in one integer with the row. Rows that still tie form a shorter run,
//! which is sorted the same way, on its remaining bits or its next word.

use std::ops::Range;

use crate::simd::{extend, extent, vectorized};

/// Holds the buffers, so that many short sorts allocate nothing.
#[derive(Default)]
pub(crate) struct Sorter {
    items: Vec<u64>,
    spare: Vec<u64>,
    counts: Vec<u32>,
    /// Runs still to be sorted, each with the index of the word that decides next.
    pending: Vec<(Range<usize>, usize)>,
}

const MOST_DIGIT_BITS: u32 = 12;

impl Sorter {
    /// Sorts each of the `runs` of `order`, which holds indices into `words`. Sets `firsts`, which
    /// starts all false, at the first of each set of rows that tie.
    pub(crate) fn sort(
        &mut self,
        words: &[&[u64]],
        runs: impl Iterator<Item = Range<usize>>,
        order: &mut [u32],
        firsts: &mut [bool],
    ) {
        for run in runs.filter(|run| !run.is_empty()) {
            firsts[run.start] = true;
            if run.len() > 1 && !words.is_empty() {
                self.pending.push((run, 0));
            }
        }
        self.pending.reverse();
        vectorized!(while let Some((run, level)) = self.pending.pop() {
            let (order, firsts) = (&mut order[run.clone()], &mut firsts[run.clone()]);
            let used_up = match order.len() {
                ..=4 => by_counting::<4>(words[level], order, firsts),
                5..=16 => by_counting::<16>(words[level], order, firsts),
                17..=64 => by_counting::<64>(words[level], order, firsts),
                _ => self.by_digits(words[level], order, firsts),
            };
            let level = level + usize::from(used_up);
            if level < words.len() {
                self.queue_ties(firsts, run.start, level);
            }
        });
    }

    #[inline(always)]
    fn queue_ties(&mut self, firsts: &[bool], offset: usize, level: usize) {
        let mut index = 1;
        while index < firsts.len() {
            if firsts[index..].first_chunk() == Some(&[true; 8]) {
                index += 8;
                continue;
            }
            let start = index - 1;
            while index < firsts.len() && !firsts[index] {
                index += 1;
            }
            if index - start > 1 {
                self.pending.push((offset + start..offset + index, level));
            }
            index += 1;
        }
    }

    /// Returns whether every bit of the words was used.
    #[inline(always)]
    fn by_digits(&mut self, words: &[u64], order: &mut [u32], firsts: &mut [bool]) -> bool {
        let Self { items, spare, counts, .. } = self;
        items.clear();
        items.extend(order.iter().map(|&row| words[row as usize]));
        let descents = items.iter().zip(&items[1..]).filter(|(a, b)| a > b).count();
        if descents == items.len() - 1 {
            order.reverse();
            firsts.fill(true);
            return true;
        }
        if descents == 0 {
            mark_changes(items, 0, firsts);
            return true;
        }
        let (low, high) = extent(items);
        let span_bits = (high - low).ilog2() + 1;
        let row_bits = items.len().ilog2() + 1;
        let bits = span_bits.min(row_bits + 8).min(if row_bits <= 18 { 24 } else { 32 });
        let passes = bits.div_ceil(MOST_DIGIT_BITS.min(row_bits + 1));
        let (digit_bits, dropped) = (bits.div_ceil(passes), span_bits - bits);

        spare.clear();
        let pack =
            move |(&word, &row): (&u64, &u32)| (word - low) >> dropped << 32 | u64::from(row);
        extend(spare, items.iter().zip(order.iter()).map(pack));
        for pass in 0..passes {
            counts.clear();
            counts.resize(1 << digit_bits, 0);
            distribute(spare, items, counts, 32 + pass * digit_bits);
            std::mem::swap(items, spare);
        }
        for (row, &item) in order.iter_mut().zip(spare.iter()) {
            *row = item as u32;
        }
        mark_changes(spare, 32, firsts);
        dropped == 0
    }
}

/// One pass of a counting sort, on the digit at `shift`.
#[inline(always)]
fn distribute(from: &[u64], to: &mut [u64], counts: &mut [u32], shift: u32) {
    let Some(mask) = counts.len().checked_sub(1) else { return };
    for &item in from {
        counts[(item >> shift) as usize & mask] += 1;
    }
    counts_to_starts(counts);
    for &item in from {
        let next = &mut counts[(item >> shift) as usize & mask];
        to[*next as usize] = item;
        *next += 1;
    }
}

#[inline(always)]
pub(super) fn counts_to_starts(counts: &mut [u32]) {
    let mut total = 0;
    for count in counts {
        total += std::mem::replace(count, total);
    }
}

#[inline(always)]
fn mark_changes(items: &[u64], ignored_bits: u32, firsts: &mut [bool]) {
    for (first, (a, b)) in firsts[1..].iter_mut().zip(items.iter().zip(&items[1..])) {
        *first = (a ^ b) >> ignored_bits != 0;
    }
}

/// Places each row by counting the smaller ones: quadratic, but in vectors and without branches.
#[inline(always)]
fn by_counting<const MOST: usize>(words: &[u64], order: &mut [u32], firsts: &mut [bool]) -> bool {
    let (mut keys, mut rows) = ([0; MOST], [0; MOST]);
    for (index, &row) in order.iter().enumerate() {
        (keys[index], rows[index]) = (words[row as usize], row);
    }
    let mut smaller = [0u64; MOST];
    for &key in &keys[..order.len()] {
        for (smaller, &other) in smaller.iter_mut().zip(&keys) {
            *smaller += u64::from(key < other);
        }
    }
    let mut taken = [0u8; MOST];
    for (&place, &row) in smaller.iter().zip(&rows).take(order.len()) {
        let place = place as usize;
        order[place + usize::from(taken[place])] = row;
        taken[place] += 1;
        firsts[place] = true;
    }
    true
}
