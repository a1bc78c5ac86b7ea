//! Reads the buffers of a chunked column as if they were one.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use arrow::util::bit_util::get_bit;

use super::Source;
use crate::simd::unpack_bits;

/// The row at which each chunk starts, then the number of rows.
#[derive(Clone)]
pub(super) struct Edges(pub Arc<[usize]>);

impl Edges {
    /// The chunk that holds `row`, and the row's place in it.
    pub(super) fn locate(&self, row: usize) -> (usize, usize) {
        // Chunks are mostly of one size, which a division finds faster than a search.
        let guess = row / self.0.get(1).unwrap_or(&1);
        let chunk = match self.0.get(guess..guess + 2) {
            Some(&[start, end]) if (start..end).contains(&row) => guess,
            _ => self.0.partition_point(|&edge| edge <= row) - 1,
        };
        (chunk, row - self.0[chunk])
    }

    /// The chunks that `rows` overlap, each with the overlap.
    pub(super) fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let (first, _) = self.locate(rows.start);
        let chunks = (first..).zip(self.0[first..].windows(2));
        chunks.take_while(move |(_, edges)| edges[0] < rows.end).map(move |(chunk, edges)| {
            (chunk, rows.start.saturating_sub(edges[0])..rows.end.min(edges[1]) - edges[0])
        })
    }
}

pub(super) struct Chunks<T: ArrowNativeType>(pub Vec<ScalarBuffer<T>>, pub Edges);

impl<T: ArrowNativeType> Source<T> for Chunks<T> {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [T]> {
        let mut joined = Vec::new();
        for (chunk, piece) in self.1.pieces(rows.clone()) {
            if piece.len() == rows.len() {
                return Cow::Borrowed(&self.0[chunk][piece]);
            }
            joined.reserve(rows.len() - joined.len());
            joined.extend_from_slice(&self.0[chunk][piece]);
        }
        Cow::Owned(joined)
    }

    fn contiguous(&self) -> Option<&[T]> {
        if let [chunk] = &self.0[..] { Some(chunk) } else { None }
    }

    fn fetch(&self, rows: &[u32]) -> Option<Vec<T>> {
        let places = rows.iter().map(|&row| self.1.locate(row as usize));
        Some(places.map(|(chunk, row)| self.0[chunk][row]).collect())
    }
}

pub(super) struct Bits(pub Vec<BooleanBuffer>, pub Edges);

impl Source<bool> for Bits {
    fn read(&self, rows: Range<usize>) -> Cow<'_, [bool]> {
        let mut flags = Vec::with_capacity(rows.len() + 128);
        for (chunk, rows) in self.1.pieces(rows) {
            unpack_bits(&self.0[chunk].slice(rows.start, rows.len()), &mut flags);
        }
        Cow::Owned(flags)
    }

    fn fetch(&self, rows: &[u32]) -> Option<Vec<bool>> {
        if let [bits] = &self.0[..] {
            let (bytes, first) = (bits.values(), bits.offset());
            return Some(rows.iter().map(|&row| get_bit(bytes, first + row as usize)).collect());
        }
        let places = rows.iter().map(|&row| self.1.locate(row as usize));
        Some(places.map(|(chunk, row)| self.0[chunk].value(row)).collect())
    }
}
