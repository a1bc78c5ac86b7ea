//! Gathers a kernel's blocks from all threads.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Block, Lane, Output, Reader};
use crate::parallel::Scatter;
use crate::simd::{NEXT_BUCKET, prefetch_far};
use crate::{Context, Result};

pub(crate) struct Results<T> {
    values: Scatter<T>,
    rows: usize,
    /// Made when the first null appears.
    present: OnceLock<Scatter<bool>>,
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
        let all = self.present.get_or_init(|| Scatter::filled(true, self.rows));
        let Some(slots) = slots else {
            // SAFETY: the caller's promise.
            return unsafe { all.write_run(rows.start, &present) };
        };
        for (slots, flags) in slots.chunks(16).zip(present.chunks(16)) {
            if flags != [true; 16] {
                // SAFETY: the caller's promise.
                unsafe { all.write_each(slots, flags, drop) };
            }
        }
    }

    /// # Safety
    /// Every slot must have been written.
    pub(crate) unsafe fn finish(self, context: &Context) -> Result<Output<T>> {
        // SAFETY: the caller's promise, and the flags were filled at the start.
        let (values, present) =
            unsafe { (self.values.finish(), self.present.into_inner().map(|all| all.finish())) };
        Output::new(values, present.map(Reader::new), context)
    }
}
