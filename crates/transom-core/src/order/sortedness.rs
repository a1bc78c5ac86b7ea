//! Finds out whether each partition's rows already come in order, as a time series does.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::column::Reader;
use crate::group::Groups;
use crate::parallel::{blocks, cut};
use crate::simd::{collect, count_true, vectorized};
use crate::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sortedness {
    Unsorted,
    /// In order, and some rows may tie.
    Sorted,
    /// In order, and no row has a peer.
    Strict,
}

impl Sortedness {
    pub(crate) fn of(groups: &Groups, words: &[Reader<u64>], context: &Context) -> Result<Self> {
        if words.is_empty() {
            return Ok(Self::Sorted);
        }
        // A split leaves no id unused.
        if groups.split.is_some() && groups.count == groups.rows {
            return Ok(Self::Strict);
        }
        let any_tie = AtomicBool::new(false);
        let sorted = context.all_blocks(groups.rows, |block| {
            let order = Self::of_block(words, block.start.saturating_sub(1)..block.end);
            if order == Self::Sorted {
                any_tie.store(true, Relaxed);
            }
            order != Self::Unsorted
        })?;
        let overall = Self::given(!sorted, any_tie.into_inner());
        if overall == Self::Strict || groups.count == 1 {
            return Ok(overall);
        }
        // Ties on the first word leave the order to words that this check does not see.
        match Self::within_groups(groups, &words[0], context)? {
            Self::Sorted if words.len() > 1 => Ok(overall),
            within => Ok(within.max(overall)),
        }
    }

    fn given(any_descent: bool, any_tie: bool) -> Self {
        match (any_descent, any_tie) {
            (true, _) => Self::Unsorted,
            (false, true) => Self::Sorted,
            (false, false) => Self::Strict,
        }
    }

    fn of_block(words: &[Reader<u64>], rows: Range<usize>) -> Self {
        let first = words[0].read(rows.clone());
        let pairs = || first.iter().zip(&first[1..]);
        if vectorized!(pairs().map(|(a, b)| u64::from(a >= b)).sum::<u64>()) == 0 {
            return Self::Strict;
        }
        let mut tied = vec![true; rows.len() - 1];
        for words in words {
            let words = words.read(rows.clone());
            let pairs = || tied.iter().zip(words.iter().zip(&words[1..]));
            let any_descent =
                count_true(&collect(pairs().map(|(&tied, (a, b))| tied & (a > b)))) > 0;
            tied = collect(pairs().map(|(&tied, (a, b))| tied & (a == b)));
            if any_descent || count_true(&tied) == 0 {
                return Self::given(any_descent, false);
            }
        }
        Self::Sorted
    }

    fn within_groups(groups: &Groups, words: &Reader<u64>, context: &Context) -> Result<Self> {
        let unsorted = AtomicBool::new(false);
        // With nearly as many groups as rows, a second table would take too much memory.
        let segments = match groups.count > groups.rows / 2 {
            true => cut(0..groups.rows, groups.rows).collect(),
            false => groups.segments(),
        };
        // For each segment: whether it has a tie, and each group's first and last word.
        let segments = context.map(segments, |segment| {
            let (mut any_tie, mut seen) = (false, Vec::new());
            for block in blocks(segment).take_while(|_| !unsorted.load(Relaxed)) {
                seen.resize(groups.count, NONE_SEEN);
                let mut any_descent = false;
                for (&id, &word) in groups.ids.read(block.clone()).iter().zip(&*words.read(block)) {
                    let (first, last) = &mut seen[id as usize];
                    any_descent |= word < *last;
                    any_tie |= (word == *last) & (*first <= *last);
                    (*first, *last) = (word.min(*first), word);
                }
                unsorted.fetch_or(any_descent, Relaxed);
            }
            Ok((any_tie, seen))
        })?;
        if unsorted.into_inner() {
            return Ok(Self::Unsorted);
        }
        let mut order = Self::given(false, segments.iter().any(|(any_tie, _)| *any_tie));
        let mut tables = segments.into_iter().map(|(_, seen)| seen);
        let mut latest = tables.next().unwrap_or_default();
        for table in tables {
            for (earlier, seen) in
                latest.iter_mut().zip(table).filter(|(_, seen)| *seen != NONE_SEEN)
            {
                if *earlier != NONE_SEEN {
                    order = order.min(Self::given(seen.0 < earlier.1, seen.0 == earlier.1));
                }
                *earlier = seen;
            }
        }
        Ok(order)
    }
}

const NONE_SEEN: (u64, u64) = (u64::MAX, 0);
