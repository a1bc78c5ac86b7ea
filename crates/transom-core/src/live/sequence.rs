//! A list of slots in pages, so that one can be put in or taken out anywhere without moving the rest.

use std::ops::Range;

const PAGE: usize = 2048;

/// No page is empty.
#[derive(Default)]
pub(super) struct Sequence {
    pages: Vec<Vec<u32>>,
    /// The position after each page.
    ends: Vec<u32>,
}

impl Sequence {
    pub(super) fn len(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    /// The page of a position, and the index in it.
    fn locate(&self, position: usize) -> (usize, usize) {
        let page = self.ends.partition_point(|&end| end as usize <= position);
        (page, position + self.pages[page].len() - self.ends[page] as usize)
    }

    pub(super) fn get(&self, position: usize) -> u32 {
        let (page, index) = self.locate(position);
        self.pages[page][index]
    }

    /// How many leading slots pass a test that no later one passes. It is quickest if that is `near`.
    pub(super) fn partition_point(&self, near: usize, passes: impl Fn(u32) -> bool) -> usize {
        let (mut low, mut high, mut step) = (0, self.len(), 1);
        let mut probe = near.min(high).saturating_sub(1);
        while low < high {
            let at = if (low..high).contains(&probe) { probe } else { low.midpoint(high) };
            match passes(self.get(at)) {
                true => (low, probe) = (at + 1, at.saturating_add(step)),
                false => (high, probe) = (at, at.wrapping_sub(step)),
            }
            step = step.saturating_mul(8);
        }
        low
    }

    pub(super) fn copy_to(&self, mut positions: Range<usize>, slots: &mut Vec<u32>) {
        while !positions.is_empty() {
            let (page, index) = self.locate(positions.start);
            let count = positions.len().min(self.pages[page].len() - index);
            slots.extend_from_slice(&self.pages[page][index..index + count]);
            positions.start += count;
        }
    }

    pub(super) fn insert(&mut self, position: usize, slot: u32) {
        if position == self.len() {
            if self.pages.last().is_none_or(|page| page.len() >= PAGE) {
                self.pages.push(Vec::new());
                self.ends.push(position as u32);
            }
            let last = self.pages.len() - 1;
            self.pages[last].push(slot);
            self.ends[last] += 1;
            return;
        }
        let (page, index) = self.locate(position);
        self.pages[page].insert(index, slot);
        self.ends[page..].iter_mut().for_each(|end| *end += 1);
        if self.pages[page].len() == 2 * PAGE {
            let later = self.pages[page].split_off(PAGE);
            self.pages.insert(page + 1, later);
            self.ends.insert(page, self.ends[page] - PAGE as u32);
        }
    }

    pub(super) fn remove(&mut self, mut positions: Range<usize>) {
        while !positions.is_empty() {
            let (page, index) = self.locate(positions.start);
            let count = positions.len().min(self.pages[page].len() - index);
            self.pages[page].drain(index..index + count);
            self.ends[page..].iter_mut().for_each(|end| *end -= count as u32);
            if self.pages[page].is_empty() {
                self.pages.remove(page);
                self.ends.remove(page);
            }
            positions.end -= count;
        }
    }
}
