//! Work spread over a context's threads.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::column::Lane;
use crate::{Context, Result, stream};

/// The rows that a loop handles at a time: a few arrays of them fit in the second-level cache.
pub(crate) const BLOCK: usize = 4096;

/// Cuts `rows` into consecutive ranges of `size`, the last one shorter.
pub(crate) fn cut(
    rows: Range<usize>,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator + Clone {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}

pub(crate) fn blocks(
    rows: Range<usize>,
) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator + Clone {
    cut(rows, BLOCK)
}

/// Splits `items` into consecutive parts of the given lengths.
pub(crate) fn split_mut<T>(
    mut items: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |length| items.split_off_mut(..length).expect("the parts fit"))
}

impl Context {
    /// Runs `work` on each item, and returns the results in the items' order.
    pub(crate) fn map<I: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let tasks: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.run(tasks.len(), &|index| {
            let (item, result) = &mut *tasks[index].lock().expect("a task runs once");
            *result = item.take().map(&work).transpose()?;
            Ok(())
        })?;
        Ok(tasks.into_iter().filter_map(|task| task.into_inner().ok()?.1).collect())
    }

    /// Builds a vector in consecutive parts, each of a given length and filled by one task.
    pub(crate) fn fill<T: Default + Send, I: Send>(
        &self,
        parts: impl IntoIterator<Item = (usize, I)>,
        work: impl Fn(I, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let (lengths, items): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let total = lengths.iter().sum();
        let mut filled = Vec::with_capacity(total);
        let parts = split_mut(filled.spare_capacity_mut(), lengths.into_iter());
        let is_large = stream::pays::<T>(total);
        // Each task clears its own part just before use. Clearing the whole vector first would
        // cost a pass over memory on one thread.
        self.map(parts.zip(items), |(part, item)| {
            if is_large && part.len() <= 8 * BLOCK {
                let mut cached = Vec::new();
                cached.resize_with(part.len(), T::default);
                work(item, &mut cached)?;
                // SAFETY: the part is this task's, and the values move to it.
                unsafe {
                    stream::copy(&cached, part.as_mut_ptr().cast());
                    cached.set_len(0);
                }
                return Ok(());
            }
            part.fill_with(|| MaybeUninit::new(T::default()));
            // SAFETY: the line above initialised it.
            work(item, unsafe { part.assume_init_mut() })
        })?;
        // SAFETY: the parts cover `total` slots, and every task has run.
        unsafe { filled.set_len(total) };
        Ok(filled)
    }

    /// Builds a vector of `rows` values, a block at a time.
    pub(crate) fn fill_blocks<T: Default + Send>(
        &self,
        rows: usize,
        work: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        self.fill(blocks(0..rows).map(|block| (block.len(), block)), |block, part| {
            work(block, part);
            Ok(())
        })
    }

    /// Whether `test` holds for every block of `0..rows`. Stops at the first that fails.
    pub(crate) fn all_blocks(
        &self,
        rows: usize,
        test: impl Fn(Range<usize>) -> bool + Sync,
    ) -> Result<bool> {
        let failed = AtomicBool::new(false);
        self.map(blocks(0..rows), |block| {
            if !failed.load(Relaxed) && !test(block) {
                failed.store(true, Relaxed);
            }
            Ok(())
        })?;
        Ok(!failed.into_inner())
    }

    /// Runs tasks `0..count` on the calling thread and the pool's, until one fails.
    fn run(&self, count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        let run = |mut tasks: Range<usize>| {
            tasks.try_for_each(|index| self.check_cancelled().and_then(|()| task(index)))
        };
        let workers = if count < 2 { 1 } else { self.threads().min(count) };
        if workers == 1 {
            return run(0..count);
        }
        let queue = Mutex::new((0..count, Ok(())));
        let lock = || queue.lock().expect("no task runs under the lock");
        // Neighbouring tasks touch neighbouring memory, so a worker takes a run of them. Runs
        // shrink towards the end, so that all workers finish together.
        let next_run = || {
            let (left, outcome) = &mut *lock();
            let tasks = left.start..left.start + left.len().div_ceil(4 * workers);
            left.start = tasks.end;
            (outcome.is_ok() && !tasks.is_empty()).then_some(tasks)
        };
        let worker = || {
            if let Err(error) = std::iter::from_fn(next_run).try_for_each(run) {
                lock().1 = Err(error);
            }
        };
        let worker = &worker;
        match &self.pool {
            Some(pool) => pool.in_place_scope(|scope| share(scope, workers, worker)),
            None => rayon::in_place_scope(|scope| share(scope, workers, worker)),
        }
        queue.into_inner().expect("no task runs under the lock").1
    }
}

fn share<'a>(scope: &rayon::Scope<'a>, workers: usize, worker: &'a (impl Fn() + Sync)) {
    for _ in 1..workers {
        scope.spawn(move |_| worker());
    }
    worker();
}

/// A vector whose slots several threads write in no particular order.
pub(crate) struct Scatter<T> {
    slots: Vec<T>,
    start: *mut T,
    length: usize,
}

// SAFETY: threads only write plain values through it, each to slots of its own.
unsafe impl<T: Lane> Sync for Scatter<T> {}

// SAFETY: it owns the values that it points to.
unsafe impl<T: Lane> Send for Scatter<T> {}

impl<T: Lane> Scatter<T> {
    pub(crate) fn new(length: usize) -> Self {
        Self::over(Vec::with_capacity(length), length)
    }

    /// One whose slots have all been written once.
    pub(crate) fn filled(value: T, length: usize) -> Self {
        Self::over(vec![value; length], length)
    }

    fn over(mut slots: Vec<T>, length: usize) -> Self {
        Self { start: slots.as_mut_ptr(), slots, length }
    }

    pub(crate) fn as_ptr(&self) -> *const T {
        self.start
    }

    /// # Safety
    /// No other thread may write these slots.
    #[inline]
    pub(crate) unsafe fn write_run(&self, first: usize, values: &[T]) {
        assert!(first + values.len() <= self.length);
        // SAFETY: in bounds by the assertion, and not shared by the caller's promise.
        unsafe {
            match stream::pays::<T>(self.length) {
                true => stream::copy(values, self.start.add(first)),
                false => {
                    self.start.add(first).copy_from_nonoverlapping(values.as_ptr(), values.len())
                }
            }
        }
    }

    /// Writes each value to its slot, and calls `after` with the slot.
    ///
    /// # Safety
    /// No other thread may write these slots.
    #[inline]
    pub(crate) unsafe fn write_each(
        &self,
        slots: &[u32],
        values: &[T],
        mut after: impl FnMut(usize),
    ) {
        assert_eq!(slots.len(), values.len());
        let (start, length) = (self.start, self.length);
        for (&slot, &value) in slots.iter().zip(values) {
            assert!((slot as usize) < length);
            // SAFETY: in bounds by the assertion, and not shared by the caller's promise.
            unsafe { start.add(slot as usize).write(value) };
            after(slot as usize);
        }
    }

    /// # Safety
    /// Every slot must have been written.
    pub(crate) unsafe fn finish(mut self) -> Vec<T> {
        // SAFETY: the caller's promise.
        unsafe { self.slots.set_len(self.length) };
        self.slots
    }
}

#[cfg(test)]
mod tests {
    use super::{Scatter, cut};
    use crate::Context;

    #[test]
    fn results_larger_than_the_cache_are_whole() {
        let rows = 2_100_003;
        let filled = Context::default().fill_blocks(rows, |block, values: &mut [usize]| {
            values.iter_mut().zip(block).for_each(|(value, row)| *value += row);
        });
        let (filled, scatter) = (filled.unwrap(), Scatter::new(rows));
        assert!(filled.iter().copied().eq(0..rows));
        // SAFETY: there is one thread, and the runs cover all slots.
        unsafe {
            cut(0..rows, 4099).for_each(|run| scatter.write_run(run.start, &filled[run]));
            assert!(scatter.finish() == filled);
        }
    }
}
