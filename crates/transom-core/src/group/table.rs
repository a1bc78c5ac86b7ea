//! Numbers distinct words, on all threads, in one shared hash table.
//!
//! Open addressing with linear probing. A thread claims a slot by swapping its word in, and numbers
//! all the slots that it claimed in a block at once, so threads rarely touch the same counter.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicU32, AtomicU64};

use super::Groups;
use crate::column::Reader;
use crate::parallel::{BLOCK, blocks};
use crate::simd::collect;
use crate::{Context, Result};

/// All zeros is an empty slot. The word 0 therefore lives apart, in the last slot.
#[derive(Default)]
struct Slot {
    word: AtomicU64,
    /// The id plus one; 0 until the claimant has numbered the slot.
    number: AtomicU32,
}

struct Table {
    slots: Vec<Slot>,
    seed: u64,
    count: AtomicU32,
    /// How many more words may be promised a slot.
    room: AtomicIsize,
}

/// Gives each distinct word an id.
pub(super) fn number(words: &Reader<u64>, rows: usize, context: &Context) -> Result<Groups> {
    let table = Table::for_rows(rows, context)?;
    let mut is_done = vec![false; rows.div_ceil(BLOCK)];
    let tasks = blocks(0..rows).zip(&mut is_done).map(|task| (task.0.len(), task));
    let mut ids = context.fill(tasks, |(block, is_done), ids| {
        *is_done = table.has_room(ids.len()) && table.number(&words.read(block), ids);
        Ok(())
    })?;
    let count = table.finish(words, 0, &mut ids, is_done, context)?;
    Ok(Groups::of_ids(Reader::new(ids), count, rows))
}

/// Numbers the words from row `first` on, and returns how many are distinct.
pub(super) fn number_into(
    words: &Reader<u64>,
    first: usize,
    ids: &mut [u32],
    context: &Context,
) -> Result<usize> {
    let is_done = vec![false; ids.len().div_ceil(BLOCK)];
    Table::for_rows(ids.len(), context)?.finish(words, first, ids, is_done, context)
}

/// A hash of 32 bits.
#[inline(always)]
pub(super) fn mix(word: u64, seed: u64) -> u64 {
    let hash = (word ^ seed ^ word >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (hash ^ hash >> 29).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32
}

impl Table {
    /// A table that is two thirds full when it holds `room` words.
    fn new(room: usize, context: &Context) -> Result<Self> {
        Ok(Self {
            slots: context.fill_blocks(room + room / 2 + 2, |_, _| {})?,
            seed: RandomState::new().hash_one(0),
            count: AtomicU32::new(0),
            room: AtomicIsize::new(room as isize),
        })
    }

    fn for_rows(rows: usize, context: &Context) -> Result<Self> {
        Self::new(rows.min((context.threads() + 4) * BLOCK), context)
    }

    /// Numbers the blocks that are not done yet, growing as it must. Returns the number of ids.
    fn finish(
        mut self,
        words: &Reader<u64>,
        first: usize,
        ids: &mut [u32],
        mut is_done: Vec<bool>,
        context: &Context,
    ) -> Result<usize> {
        let rows = first..first + ids.len();
        loop {
            let tasks = blocks(rows.clone()).zip(ids.chunks_mut(BLOCK)).zip(&mut is_done);
            let waiting = context.map(
                tasks.filter(|(_, is_done)| !**is_done),
                |((block, ids), is_done)| {
                    *is_done =
                        self.has_room(ids.len()) && self.number(&words.read(block.clone()), ids);
                    Ok((!*is_done).then_some(block))
                },
            )?;
            let waiting: Vec<_> = waiting.into_iter().flatten().collect();
            let Some(middle) = waiting.get(waiting.len() / 2) else {
                return Ok(self.count.into_inner() as usize);
            };
            self = self.grown(&words.read(middle.clone()), waiting.len(), context)?;
        }
    }

    fn has_room(&self, words: usize) -> bool {
        self.room.load(Relaxed) >= words as isize
    }

    /// Where the search for each word starts.
    fn homes(&self, words: &[u64]) -> Vec<u32> {
        let (seed, last) = (self.seed, self.slots.len() as u64 - 1);
        let home = move |word| if word == 0 { last } else { (mix(word, seed) * last) >> 32 };
        collect(words.iter().map(move |&word| home(word) as u32))
    }

    /// The slot of `word`, and whether this call claimed it.
    #[inline]
    fn find_or_claim(&self, word: u64, home: u32) -> (&Slot, bool) {
        let (mut index, last) = (home as usize, self.slots.len() - 1);
        if word == 0 {
            let slot = &self.slots[last];
            return (slot, slot.word.load(Relaxed) == 0 && slot.word.swap(1, Relaxed) == 0);
        }
        loop {
            let slot = &self.slots[index];
            let mut found = slot.word.load(Relaxed);
            if found == 0 {
                match slot.word.compare_exchange(0, word, Relaxed, Relaxed) {
                    Ok(_) => return (slot, true),
                    Err(other) => found = other,
                }
            }
            if found == word {
                return (slot, false);
            }
            index = if index + 1 == last { 0 } else { index + 1 };
        }
    }

    /// Finds the ids of a block of rows, unless the table might fill up.
    fn number(&self, words: &[u64], ids: &mut [u32]) -> bool {
        let promised = ids.len() as isize;
        let promise = |room| (room >= promised).then(|| room - promised);
        if self.room.try_update(Relaxed, Relaxed, promise).is_err() {
            return false;
        }
        let (homes, slots) = (self.homes(words), self.slots.as_slice());
        // Most words are at home. The others are set aside without a branch, so that the loads of
        // many rows overlap.
        let (mut others, mut count) = (vec![0u16; words.len() + 1], 0);
        for (index, (id, (&word, &home))) in
            ids.iter_mut().zip(words.iter().zip(&homes)).enumerate()
        {
            let slot = &slots[home as usize];
            let (found, number) = (slot.word.load(Relaxed), slot.number.load(Relaxed));
            *id = number.wrapping_sub(1);
            others[count] = index as u16;
            count += usize::from((found != word) | (number == 0) | (word == 0));
        }
        let (mut claimed, mut unnumbered) = (Vec::new(), Vec::new());
        for index in others[..count].iter().map(|&index| usize::from(index)) {
            let (slot, is_new) = self.find_or_claim(words[index], homes[index]);
            claimed.extend(is_new.then_some(slot));
            unnumbered.push((index, slot));
        }
        self.room.fetch_add(promised - claimed.len() as isize, Relaxed);
        let first_id = self.count.fetch_add(claimed.len() as u32, Relaxed);
        for (number, slot) in (first_id + 1..).zip(claimed) {
            slot.number.store(number, Relaxed);
        }
        // Every thread numbers its own slots before it waits for another's.
        for (index, slot) in unnumbered {
            while slot.number.load(Relaxed) == 0 {
                std::thread::yield_now();
            }
            ids[index] = slot.number.load(Relaxed) - 1;
        }
        true
    }

    /// A table with the same ids, and room for the words that `waiting` blocks like `sample` hold.
    fn grown(self, sample: &[u64], waiting: usize, context: &Context) -> Result<Self> {
        let count = self.count.load(Relaxed) as usize;
        let known = sample.iter().zip(self.homes(sample)).filter(|&(&word, home)| {
            let probed = self.slots[home as usize..].iter().map(|slot| slot.word.load(Relaxed));
            probed.take_while(|&found| found != 0).any(|found| found == word)
        });
        let known = known.count();
        // If a tenth of the sample is known, so is about a tenth of all words. Rows that come in
        // runs are all unknown, but then the length of the runs tells.
        let runs = sample.chunk_by(|a, b| a == b).count();
        let by_runs = count + waiting * runs;
        let expected = (count * sample.len() / known.max(1)).min(by_runs);
        let most = count + waiting * BLOCK;
        let room = (expected + expected / 2).max(3 * count) + context.threads() * BLOCK;
        let mut grown = Self { seed: self.seed, ..Self::new(room.min(most), context)? };
        let last = self.slots.len() - 1;
        context.map(blocks(0..self.slots.len()), |block| {
            let used = block.filter(|&index| self.slots[index].number.load(Relaxed) != 0);
            let word =
                |index: usize| if index == last { 0 } else { self.slots[index].word.load(Relaxed) };
            let (old, words): (Vec<&Slot>, Vec<u64>) =
                used.map(|i| (&self.slots[i], word(i))).unzip();
            for ((old, &word), home) in old.iter().zip(&words).zip(grown.homes(&words)) {
                let (slot, _) = grown.find_or_claim(word, home);
                slot.number.store(old.number.load(Relaxed), Relaxed);
            }
            Ok(())
        })?;
        *grown.room.get_mut() -= count as isize;
        Ok(Self { count: self.count, ..grown })
    }
}
