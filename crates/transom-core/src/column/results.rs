//! Gathers a kernel's blocks from all threads.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Block, Lane, Output, Reader};
use crate::parallel::Scatter;
use crate::simd::{NEXT_BUCKET, prefetch_far};
use crate::{Context, Result};

pub(crate) struct Results<T> {
    values: Scatter<T>,
    rows: usize,
    /// Made when the first null appears.
    present: OnceLock<Vec<AtomicBool>>,
}

impl<T: Lane> Results<T> {
    pub(crate) fn new(rows: usize) -> Self {
        Self { values: Scatter::new(rows), rows, present: OnceLock::new() }
    }

    /// Writes the block to `slots`, or else to `rows`.
    ///
    /// # Safety
    /// No other thread may write the same slots.
    pub(crate) unsafe fn write(&self, rows: Range<usize>, slots: Option<&[u32]>, block: Block<T>) {
        assert_eq!(block.values.len(), rows.len());
        let (start, mut ahead) = (self.values.as_ptr(), rows.start + NEXT_BUCKET);
        let prefetch = move |_| {
            prefetch_far(start, ahead);
            ahead += 1;
        };
        // SAFETY: the caller's promise.
        unsafe {
            match slots {
                Some(slots) => self.values.write_each(slots, &block.values, prefetch),
                None => self.values.write_run(rows.start, &block.values),
            }
        }
        let Some(present) = block.present else { return };
        let all = self
            .present
            .get_or_init(|| vec![true; self.rows].into_iter().map(Into::into).collect());
        for (chunk, flags) in
            present.chunks(16).enumerate().filter(|(_, flags)| *flags != [true; 16])
        {
            for (index, &is) in (16 * chunk..).zip(flags) {
                all[slots.map_or(rows.start + index, |slots| slots[index] as usize)]
                    .store(is, Relaxed);
            }
        }
    }

    /// # Safety
    /// Every slot must have been written.
    pub(crate) unsafe fn finish(self, context: &Context) -> Result<Output<T>> {
        let plain = |flags: Vec<AtomicBool>| -> Vec<bool> {
            flags.into_iter().map(AtomicBool::into_inner).collect()
        };
        let present = self.present.into_inner().map(|flags| Reader::new(plain(flags)));
        // SAFETY: the caller's promise.
        Output::new(unsafe { self.values.finish() }, present, context)
    }
}
