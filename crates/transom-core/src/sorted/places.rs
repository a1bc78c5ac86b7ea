//! A set of places that finds its k-th member, and counts the members before a place.
//!
//! One bit a place, under two levels of counts. A cursor stays at the word where the last search
//! ended: a quantile moves little from one frame to the next, so most searches take no step.

use super::{Members, Span};
use crate::simd::BitFinder;

/// A count of level `i` covers `1 << LEVELS[i]` words.
const LEVELS: [u32; 2] = [5, 10];

/// Searches that lie far apart each use a cursor of their own.
pub(crate) struct PlaceSet<const CURSORS: usize = 1> {
    words: Vec<u64>,
    /// A level is empty if its one count would cover everything.
    counts: [Vec<u32>; 2],
    cursors: [Cursor; CURSORS],
    finder: BitFinder,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    word: usize,
    /// The members in the words before it.
    passed: usize,
}

impl Default for PlaceSet {
    fn default() -> Self {
        Self::new()
    }
}

impl<const CURSORS: usize> Members for PlaceSet<CURSORS> {
    fn reset(&mut self, span: &Span) {
        let words = span.rows.len() / 64 + 1;
        self.words.clear();
        self.words.resize(words, 0);
        for (counts, level) in self.counts.iter_mut().zip(LEVELS) {
            counts.clear();
            counts.resize(if words >> level > 0 { (words >> level) + 1 } else { 0 }, 0);
        }
        self.cursors.fill(Cursor::default());
    }

    #[inline(always)]
    fn add(&mut self, place: usize, _: &Span) {
        self.toggle(place, 1);
    }

    #[inline(always)]
    fn remove(&mut self, place: usize, _: &Span) {
        self.toggle(place, -1);
    }
}

impl<const CURSORS: usize> PlaceSet<CURSORS> {
    pub(crate) fn new() -> Self {
        Self {
            words: Vec::new(),
            counts: Default::default(),
            cursors: [Cursor::default(); CURSORS],
            finder: BitFinder::new(),
        }
    }

    #[inline(always)]
    fn toggle(&mut self, place: usize, change: i32) {
        let word = place / 64;
        self.words[word] ^= 1 << (place % 64);
        for (counts, level) in self.counts.iter_mut().zip(LEVELS) {
            if let Some(count) = counts.get_mut(word >> level) {
                *count = count.wrapping_add_signed(change);
            }
        }
        for cursor in &mut self.cursors {
            cursor.passed = cursor
                .passed
                .wrapping_add_signed(change as isize * isize::from(word < cursor.word));
        }
    }

    pub(crate) fn contains(&self, place: usize) -> bool {
        self.words[place / 64] >> (place % 64) & 1 == 1
    }

    #[inline(always)]
    pub(crate) fn count_before(&self, place: usize) -> usize {
        let word = place / 64;
        let (near, far) = (word >> LEVELS[0], word >> LEVELS[1]);
        let distant: u32 = self.counts[1][..far].iter().sum();
        let between: u32 = self.counts[0][far << (LEVELS[1] - LEVELS[0])..near].iter().sum();
        let close: u32 = self.words[near << LEVELS[0]..word].iter().map(|w| w.count_ones()).sum();
        let within = (self.words[word] & ((1 << (place % 64)) - 1)).count_ones();
        (distant + between + close + within) as usize
    }

    /// The member with `before` others before it, which must exist.
    #[inline(always)]
    pub(crate) fn nth(&mut self, before: usize) -> usize {
        self.nth_near(0, before)
    }

    #[inline(always)]
    pub(crate) fn nth_near(&mut self, cursor: usize, before: usize) -> usize {
        let mut at = self.cursors[cursor];
        if before.wrapping_sub(at.passed) >= self.words[at.word].count_ones() as usize {
            at = self.seek(at, before);
            self.cursors[cursor] = at;
        }
        64 * at.word + self.finder.nth(self.words[at.word], (before - at.passed) as u32)
    }

    /// The member after `place`, if it is in the same word.
    #[inline(always)]
    pub(crate) fn neighbour(&self, place: usize) -> Option<usize> {
        let later = self.words[place / 64] >> (place % 64) >> 1;
        (later != 0).then(|| place + 1 + later.trailing_zeros() as usize)
    }

    /// Moves to the word of that member, in the longest steps that do not pass it.
    #[inline(always)]
    fn seek(&self, Cursor { mut word, mut passed }: Cursor, before: usize) -> Cursor {
        let size = |word: usize| self.words[word].count_ones() as usize;
        // The words and the members of each block that starts at `word`, or ends there.
        let blocks = |word: usize, back: usize| {
            let levels = (0..LEVELS.len())
                .rev()
                .filter(move |&i| word.trailing_zeros() >= LEVELS[i] && !self.counts[i].is_empty());
            levels
                .map(move |i| (1 << LEVELS[i], self.counts[i][(word >> LEVELS[i]) - back] as usize))
        };
        while before < passed {
            let block = blocks(word, 1).find(|&(_, count)| before < passed - count);
            let (words, count) = block.unwrap_or((1, size(word - 1)));
            (word, passed) = (word - words, passed - count);
        }
        while before >= passed + size(word) {
            let block = blocks(word, 0).find(|&(_, count)| before >= passed + count);
            let (words, count) = block.unwrap_or((1, size(word)));
            (word, passed) = (word + words, passed + count);
        }
        Cursor { word, passed }
    }

    /// The first `size` members, in order.
    pub(crate) fn iter(&mut self, size: usize) -> impl Iterator<Item = usize> {
        (0..size).map(|before| self.nth(before))
    }
}
