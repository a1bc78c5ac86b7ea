//! Values by row number, produced a block at a time.
//!
//! A reader hides where values live: in chunks, in another type, in another order. Conversions are
//! chained lazily, so each runs on a block that is already in the cache.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::parallel::cut;
use crate::simd::{collect, prefetch_far, vectorized};
use crate::{Context, Result};

/// A plain value that kernels compute on.
pub(crate) trait Lane: Copy + Default + Send + Sync + 'static {}

impl<T: Copy + Default + Send + Sync + 'static> Lane for T {}

pub(crate) trait Source<T: Lane>: Send + Sync {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [T]>;

    /// Every value, if they already lie in one run of memory.
    fn contiguous(&self) -> Option<&[T]> {
        None
    }

    /// The values of rows that lie far apart, if there is a better way than to read each.
    fn fetch(&self, _rows: &[u32]) -> Option<Vec<T>> {
        None
    }
}

impl<T: Lane> Source<T> for Vec<T> {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [T]> {
        Cow::Borrowed(&self[rows])
    }

    fn contiguous(&self) -> Option<&[T]> {
        Some(self)
    }
}

struct Mapped<T: Lane, F>(Reader<T>, F);

impl<T: Lane, U: Lane, F: Fn(T) -> U + Copy + Send + Sync> Source<U> for Mapped<T, F> {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [U]> {
        Cow::Owned(collect(self.0.read(rows).iter().copied().map(self.1)))
    }

    fn fetch(&self, rows: &[u32]) -> Option<Vec<U>> {
        Some(self.0.fetch(rows).into_iter().map(self.1).collect())
    }
}

/// Indices, and the table that they point into.
struct LookedUp<T: Lane>(Reader<u32>, Reader<T>);

impl<T: Lane> Source<T> for LookedUp<T> {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [T]> {
        Cow::Owned(self.1.fetch(&self.0.read(rows)))
    }

    fn fetch(&self, rows: &[u32]) -> Option<Vec<T>> {
        Some(self.1.fetch(&self.0.fetch(rows)))
    }
}

struct Computed<F>(F);

impl<T: Lane, F: Fn(Range<usize>) -> Vec<T> + Send + Sync> Source<T> for Computed<F> {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [T]> {
        Cow::Owned((self.0)(rows))
    }
}

struct Skipped<T: Lane>(Reader<T>, usize);

impl<T: Lane> Source<T> for Skipped<T> {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [T]> {
        self.0.read(rows.start + self.1..rows.end + self.1)
    }
}

#[derive(Clone)]
pub(crate) struct Reader<T: Lane>(Arc<dyn Source<T>>);

impl<T: Lane> Reader<T> {
    pub(crate) fn new(source: impl Source<T> + 'static) -> Self {
        Self(Arc::new(source))
    }

    pub(crate) fn computed(read: impl Fn(Range<usize>) -> Vec<T> + Send + Sync + 'static) -> Self {
        Self::new(Computed(read))
    }

    pub(crate) fn constant(value: T) -> Self {
        Self::computed(move |rows| vec![value; rows.len()])
    }

    pub(crate) fn read(&self, rows: Range<usize>) -> Cow<'_, [T]> {
        self.0.read(rows)
    }

    pub(crate) fn at(&self, row: usize) -> T {
        self.read(row..row + 1)[0]
    }

    pub(crate) fn contiguous(&self) -> Option<&[T]> {
        self.0.contiguous()
    }

    /// The values of scattered rows.
    pub(crate) fn fetch(&self, rows: &[u32]) -> Vec<T> {
        let extent = |(first, last): (u32, u32), &row: &u32| (first.min(row), last.max(row));
        let (first, last) = vectorized!(rows.iter().fold((u32::MAX, 0), extent));
        let Some(span) = last.checked_sub(first) else { return Vec::new() };
        let gap = span as usize / rows.len();
        if let Some(values) = self.contiguous() {
            // Rows that lie close together, but in no order, defeat the processor's own prefetching.
            if gap < 8 && first > 0 {
                let lines =
                    (first as usize..last as usize).step_by(64 / size_of::<T>().clamp(1, 64));
                lines.for_each(|row| prefetch_far(values.as_ptr(), row));
            }
            return rows.iter().map(|&row| values[row as usize]).collect();
        }
        if gap > 3
            && let Some(values) = self.0.fetch(rows)
        {
            return values;
        }
        if gap > 32 {
            return rows.iter().map(|&row| self.at(row as usize)).collect();
        }
        let values = self.read(first as usize..last as usize + 1);
        rows.iter().map(|&row| values[(row - first) as usize]).collect()
    }

    /// Some short runs of values, evenly spaced.
    pub(crate) fn sample(&self, rows: usize, runs: usize) -> Vec<T> {
        let mut sample = Vec::new();
        for stretch in cut(0..rows, rows.div_ceil(runs)) {
            sample.extend(&*self.read(stretch.start..stretch.end.min(stretch.start + 16)));
        }
        sample
    }

    pub(crate) fn map<U: Lane>(
        self,
        convert: impl Fn(T) -> U + Copy + Send + Sync + 'static,
    ) -> Reader<U> {
        Reader::new(Mapped(self, convert))
    }

    pub(crate) fn zip<U: Lane, V: Lane>(
        self,
        other: Reader<U>,
        combine: impl Fn(T, U) -> V + Copy + Send + Sync + 'static,
    ) -> Reader<V> {
        Reader::computed(move |rows| {
            let (left, right) = (self.read(rows.clone()), other.read(rows));
            collect(left.iter().zip(right.iter()).map(move |(&a, &b)| combine(a, b)))
        })
    }

    /// The values from row `first` on.
    pub(crate) fn skip(self, first: usize) -> Self {
        Self::new(Skipped(self, first))
    }

    /// Puts `filler` in the rows that are not `present`, where a null leaves arbitrary bits.
    pub(crate) fn or(self, present: Option<Reader<bool>>, filler: T) -> Self {
        match present {
            Some(present) => self.zip(present, move |value, is| if is { value } else { filler }),
            None => self,
        }
    }

    pub(crate) fn to_vec(&self, rows: usize, context: &Context) -> Result<Vec<T>> {
        context.fill_blocks(rows, |block, values| values.copy_from_slice(&self.read(block)))
    }

    /// The same values in one run of memory, so that any row is cheap to reach.
    pub(crate) fn stored(self, rows: usize, context: &Context) -> Result<Self> {
        match self.0.contiguous() {
            Some(_) => Ok(self),
            None => Ok(Self::new(self.to_vec(rows, context)?)),
        }
    }
}

impl Reader<u32> {
    pub(crate) fn row_numbers() -> Self {
        Self::computed(|rows| collect(rows.start as u32..rows.end as u32))
    }

    /// Uses each value as an index into `table`.
    pub(crate) fn look_up<U: Lane>(self, table: Reader<U>) -> Reader<U> {
        Reader::new(LookedUp(self, table))
    }
}

/// The rows that are present in both. `None` stands for all rows.
pub(crate) fn both(a: Option<Reader<bool>>, b: Option<Reader<bool>>) -> Option<Reader<bool>> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.zip(b, |a, b| a & b)),
        (a, b) => a.or(b),
    }
}
