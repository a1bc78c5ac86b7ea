//! Numbers distinct words, on all threads, in one shared hash table.
//!
//! Open addressing with linear probing. A thread claims a slot by swapping its word in, and numbers
//! all the slots that it claimed in a block at once, so threads rarely touch the same counter.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicU32, AtomicU64};

use super::{Groups, hash};
use crate::column::Reader;
use crate::parallel::{BLOCK, blocks};
use crate::simd::vectorized;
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
    let mut table = Table::new(rows.min((context.threads() + 4) * BLOCK), context)?;
    let mut is_done = vec![false; rows.div_ceil(BLOCK)];
    let attempt = |table: &Table, block, ids: &mut [u32]| {
        table.has_room(ids.len()) && table.number(&words.read(block), ids)
    };
    let tasks = blocks(0..rows).zip(&mut is_done).map(|task| (task.0.len(), task));
    let mut ids = context.fill(tasks, |(block, is_done), ids| {
        *is_done = attempt(&table, block, ids);
        Ok(())
    })?;
    // The blocks that found no room are tried again, in a larger table.
    loop {
        let tasks = blocks(0..rows).zip(ids.chunks_mut(BLOCK)).zip(&mut is_done);
        let waiting: Vec<_> = tasks.filter(|(_, is_done)| !**is_done).collect();
        let Some(((middle, _), _)) = waiting.get(waiting.len() / 2) else { break };
        table = table.grown(&words.read(middle.clone()), waiting.len(), context)?;
        context.map(waiting, |((block, ids), is_done)| {
            *is_done = attempt(&table, block, ids);
            Ok(())
        })?;
    }
    Ok(Groups::of_ids(Reader::new(ids), table.count.into_inner() as usize, rows))
}

impl Table {
    /// A table that is at most two thirds full when it holds `room` words. A small one can afford
    /// to be emptier, so that nearly every word is at home.
    fn new(room: usize, context: &Context) -> Result<Self> {
        let slots = (room + room / 2).max((3 * room).min(1 << 18));
        Ok(Self {
            slots: context.fill_blocks(slots + 2, |_, _| {})?,
            seed: hash::random_seed(),
            count: AtomicU32::new(0),
            room: AtomicIsize::new(room as isize),
        })
    }

    fn has_room(&self, words: usize) -> bool {
        self.room.load(Relaxed) >= words as isize
    }

    /// Where the search for a word starts.
    fn home(&self, word: u64) -> usize {
        hash::home(hash::of_word(word, self.seed), self.slots.len() - 1) as usize
    }

    /// The slot of `word`, and whether this call claimed it.
    #[inline]
    fn find_or_claim(&self, word: u64) -> (&Slot, bool) {
        let (mut index, last) = (self.home(word), self.slots.len() - 1);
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
        let (mut claimed, mut unnumbered) = (Vec::new(), Vec::new());
        for ((words, ids), first) in words.chunks(64).zip(ids.chunks_mut(64)).zip((0..).step_by(64))
        {
            let mut away = self.at_home(words, ids);
            while away != 0 {
                let index = away.trailing_zeros() as usize;
                away &= away - 1;
                let (slot, is_new) = self.find_or_claim(words[index]);
                claimed.extend(is_new.then_some(slot));
                match slot.number.load(Relaxed) {
                    0 => unnumbered.push((first + index, slot)),
                    number => ids[index] = number - 1,
                }
            }
        }
        self.room.fetch_add(promised - claimed.len() as isize, Relaxed);
        let first_id = self.count.fetch_add(claimed.len() as u32, Relaxed);
        for (number, slot) in (first_id + 1..).zip(claimed) {
            slot.number.store(number, Release);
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

    /// Finds the ids of up to 64 words that are at home, as most are, and returns a bit for each of
    /// the others. One loop would take twice as long as these three, since fewer loads would overlap.
    fn at_home(&self, words: &[u64], ids: &mut [u32]) -> u64 {
        #[inline(always)]
        fn look_up(slots: &[Slot], seed: u64, words: &[u64], ids: &mut [u32]) -> u64 {
            for (id, &word) in ids.iter_mut().zip(words) {
                *id = hash::home(hash::of_word(word, seed), slots.len());
            }
            let mut found = [0; 64];
            for (id, found) in ids.iter_mut().zip(&mut found) {
                // A slot that has a number has its word, so it is not taken for that of the word 0.
                let slot = &slots[*id as usize];
                (*id, *found) = (slot.number.load(Acquire), slot.word.load(Relaxed));
            }
            let mut away = 0;
            for (index, (id, (word, found))) in
                ids.iter_mut().zip(words.iter().zip(&found)).enumerate()
            {
                away |= u64::from((word != found) | (*id == 0)) << index;
                *id = id.wrapping_sub(1);
            }
            away
        }
        vectorized!(look_up(&self.slots[..self.slots.len() - 1], self.seed, words, ids))
    }

    /// A table with the same ids, and room for the words that `waiting` blocks like `sample` hold.
    fn grown(self, sample: &[u64], waiting: usize, context: &Context) -> Result<Self> {
        let count = self.count.load(Relaxed) as usize;
        let known = sample.iter().filter(|&&word| {
            let probed = self.slots[self.home(word)..].iter().map(|slot| slot.word.load(Relaxed));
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
            for (index, old) in block.clone().zip(&self.slots[block]) {
                if let number @ 1.. = old.number.load(Relaxed) {
                    let word = if index == last { 0 } else { old.word.load(Relaxed) };
                    grown.find_or_claim(word).0.number.store(number, Relaxed);
                }
            }
            Ok(())
        })?;
        *grown.room.get_mut() -= count as isize;
        Ok(Self { count: self.count, ..grown })
    }
}
