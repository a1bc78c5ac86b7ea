//! A set of positions that can count its members in any range in constant time.

use std::sync::Arc;

use crate::column::{Reader, bitmap};
use crate::parallel::cut;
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
