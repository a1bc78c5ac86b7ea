//! A set of positions that can count its members in any range in constant time.

use std::array::from_fn;
use std::sync::{Arc, LazyLock};

use crate::column::{Reader, bitmap};
use crate::parallel::cut;
use crate::simd::vectorized;
use crate::{Context, Result};

#[derive(Clone)]
pub(crate) struct Marks {
    /// A bit for each position, and one spare word.
    words: Arc<Vec<u64>>,
    /// The marks before each word.
    before: Arc<Vec<u32>>,
    rows: usize,
}

impl Marks {
    pub(crate) fn new(flags: &Reader<bool>, rows: usize, context: &Context) -> Result<Self> {
        let mut words = bitmap(flags, rows, context)?;
        words.push(0);
        let mut total = 0;
        let before = crate::simd::collect(words.iter().map(|word| {
            total += word.count_ones();
            total - word.count_ones()
        }));
        Ok(Self { words: Arc::new(words), before: Arc::new(before), rows })
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn count(&self) -> usize {
        self.before(self.rows as u32) as usize
    }

    /// How many marks lie before `position`.
    #[inline(always)]
    pub(crate) fn before(&self, position: u32) -> u32 {
        let word = position as usize / 64;
        self.before[word] + (self.words[word] & ((1 << (position % 64)) - 1)).count_ones()
    }

    /// [`before`](Self::before) for `count` positions from `first` on, which may lie past either end.
    pub(crate) fn before_each(&self, first: i64, count: usize) -> Vec<u32> {
        static BELOW: LazyLock<[[u8; 8]; 256]> = LazyLock::new(|| {
            from_fn(|byte| from_fn(|bit| (byte & ((1 << bit) - 1)).count_ones() as u8))
        });
        let (below, start) = (&*BELOW, first.clamp(0, self.rows as i64) as usize);
        let mut counts = vec![0; count + 64];
        let (strides, _) = counts[(-first).clamp(0, count as i64) as usize..].as_chunks_mut::<64>();
        let word = |index: usize| u128::from(self.words.get(index).copied().unwrap_or(0));
        let mut total = self.before(start as u32);
        vectorized!(for (index, stride) in (start / 64..).zip(strides) {
            let bits = ((word(index + 1) << 64 | word(index)) >> (start % 64)) as u64;
            for (counts, byte) in stride.as_chunks_mut().0.iter_mut().zip(bits.to_le_bytes()) {
                *counts = below[usize::from(byte)].map(|below| total + u32::from(below));
                total += byte.count_ones();
            }
        });
        counts.truncate(count);
        counts
    }

    /// The marked positions in order, then the number of rows.
    pub(crate) fn positions(&self, context: &Context) -> Result<Vec<u32>> {
        let parts = cut(0..self.words.len() - 1, 256).map(|words| {
            ((self.before[words.end] - self.before[words.start]) as usize, Some(words))
        });
        context.fill(parts.chain([(1, None)]), |words, positions| {
            let Some(words) = words else {
                positions[0] = self.rows as u32;
                return Ok(());
            };
            let mut slots = positions.iter_mut();
            for index in words {
                let mut word = self.words[index];
                for slot in slots.by_ref().take(word.count_ones() as usize) {
                    *slot = index as u32 * 64 + word.trailing_zeros();
                    word &= word - 1;
                }
            }
            Ok(())
        })
    }
}
