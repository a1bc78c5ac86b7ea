//! How many rows fit in memory at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Page;
use crate::{Answer, Context, Error, MemoryBudget, Result};

/// Sorting, frames, and one call's states and results.
const BYTES_PER_ROW: usize = 112;

/// So many pages fit at least, which lets a frame's far ends be loaded beside the current rows.
const PAGES: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Room<'a> {
    pub bytes: usize,
    /// How many results each row has.
    pub calls: usize,
    pub context: &'a Context,
}

impl Room<'_> {
    /// The memory that it takes to work on rows: values are loaded, rearranged, and may be results.
    pub(super) fn cost(&self, rows: usize, bytes: usize) -> usize {
        3 * bytes + rows * (BYTES_PER_ROW + 16 * self.calls)
    }

    pub(super) fn cost_of<'p>(&self, pages: impl IntoIterator<Item = &'p Page>) -> usize {
        pages.into_iter().map(|page| self.cost(page.rows, page.bytes())).sum()
    }

    /// Cuts pages into runs that each take at most a `share`-th of the room, or are one page.
    pub(super) fn runs<'p>(&self, mut pages: &'p [Page], share: usize) -> Vec<&'p [Page]> {
        let mut runs = Vec::new();
        while !pages.is_empty() {
            let mut cost = 0;
            let fitting = pages.iter().take_while(|&page| {
                cost += self.cost_of([page]);
                cost <= self.usable() / share
            });
            runs.extend(pages.split_off(..fitting.count().max(1)));
        }
        runs
    }

    pub(super) fn holds<'p>(&self, pages: impl IntoIterator<Item = &'p Page>) -> bool {
        self.cost_of(pages) <= self.usable()
    }

    /// Row numbers within one evaluation are 31 bits wide, however much memory there is.
    pub(super) fn usable(&self) -> usize {
        self.bytes.min(BYTES_PER_ROW.saturating_mul(1 << 30))
    }

    /// The most rows for a page, if `rows` of them take `bytes`.
    pub(super) fn page_rows(&self, rows: usize, bytes: usize) -> usize {
        let row = self.cost(rows, bytes).div_ceil(rows.max(1)).max(1);
        (self.bytes / PAGES / row).clamp(1, Answer::CHUNK)
    }

    /// The context for one evaluation. What has no fixed size, such as lists, may take half the room.
    pub(super) fn fresh_context(&self) -> Context {
        let memory = Allowance(AtomicUsize::new(self.bytes / 2));
        Context { memory: Some(Arc::new(memory)), ..self.context.clone() }
    }
}

#[derive(Debug)]
struct Allowance(AtomicUsize);

impl MemoryBudget for Allowance {
    fn reserve(&self, bytes: usize) -> Result<()> {
        match self.0.try_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::TooLarge("the results outgrow the memory limit".into())),
        }
    }
}
