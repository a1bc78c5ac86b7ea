//! Any column as byte strings that compare as its values do.

use std::ops::Range;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BinaryViewArray, make_array};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{ArrowNativeType, DataType, Float64Type};
use arrow::row::{RowConverter, SortField};

use super::{Column, Edges};
use crate::keys::canonical;
use crate::simd::{extend, vectorized};
use crate::{Context, Result};

pub(crate) struct Texts {
    chunks: Vec<Chunk>,
    edges: Edges,
}

enum Chunk {
    Small(ScalarBuffer<i32>, Buffer),
    Large(ScalarBuffer<i64>, Buffer),
    Views(BinaryViewArray),
}

impl Texts {
    pub(crate) fn new(column: &Column, context: &Context) -> Result<Self> {
        use DataType::*;
        let column = match column.data_type() {
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => column.clone(),
            _ => encode(column, context)?,
        };
        let chunk = |array: &ArrayRef| {
            let data = array.to_data();
            let (first, rows) = (data.offset(), data.len() + 1);
            let buffer = |index: usize| data.buffers()[index].clone();
            match array.data_type() {
                Utf8 | Binary => Chunk::Small(ScalarBuffer::new(buffer(0), first, rows), buffer(1)),
                Utf8View => Chunk::Views(array.as_string_view().clone().to_binary_view()),
                BinaryView => Chunk::Views(array.as_binary_view().clone()),
                _ => Chunk::Large(ScalarBuffer::new(buffer(0), first, rows), buffer(1)),
            }
        };
        Ok(Self { chunks: column.chunks().iter().map(chunk).collect(), edges: column.edges })
    }

    pub(crate) fn get(&self, row: usize) -> &[u8] {
        let (chunk, row) = self.edges.locate(row);
        match &self.chunks[chunk] {
            Chunk::Small(ends, bytes) => &bytes[ends[row] as usize..ends[row + 1] as usize],
            Chunk::Large(ends, bytes) => &bytes[ends[row] as usize..ends[row + 1] as usize],
            Chunk::Views(views) => views.value(row),
        }
    }

    /// Calls `visit` with each text of `rows`, and its index among them.
    #[inline(always)]
    pub(crate) fn each(&self, rows: Range<usize>, mut visit: impl FnMut(usize, &[u8])) {
        let mut first = 0;
        for (chunk, rows) in self.edges.pieces(rows) {
            let (indices, ends) = (first..first + rows.len(), rows.start..=rows.end);
            first = indices.end;
            match &self.chunks[chunk] {
                Chunk::Small(all, bytes) => each_between(&all[ends], bytes, indices, &mut visit),
                Chunk::Large(all, bytes) => each_between(&all[ends], bytes, indices, &mut visit),
                Chunk::Views(views) => {
                    for (index, row) in indices.zip(rows) {
                        visit(index, views.value(row));
                    }
                }
            }
        }
    }

    /// Each text of up to 7 bytes as a word that compares as it does: the bytes, then the length.
    /// A longer text gives a word that [`is_long`](Self::is_long).
    pub(crate) fn short_words(&self, rows: Range<usize>) -> Vec<u64> {
        let mut words = Vec::with_capacity(rows.len());
        for (chunk, rows) in self.edges.pieces(rows) {
            let ends = rows.start..=rows.end;
            match &self.chunks[chunk] {
                Chunk::Small(all, bytes) => pack_between(&all[ends], bytes, &mut words),
                Chunk::Large(all, bytes) => pack_between(&all[ends], bytes, &mut words),
                Chunk::Views(views) => {
                    let pack = |&view: &u128| pack((view >> 32) as u64, view as u32 as usize);
                    extend(&mut words, views.views()[rows].iter().map(pack));
                }
            }
        }
        words
    }

    #[inline(always)]
    pub(crate) fn is_long(word: u64) -> bool {
        word & 0xFF > 7
    }
}

#[inline(always)]
fn each_between<O: ArrowNativeType>(
    ends: &[O],
    bytes: &[u8],
    indices: Range<usize>,
    visit: &mut impl FnMut(usize, &[u8]),
) {
    for (index, (start, end)) in indices.zip(ends.iter().zip(&ends[1..])) {
        visit(index, &bytes[start.as_usize()..end.as_usize()]);
    }
}

/// `head` holds the text's first bytes in memory order, and whatever follows them.
#[inline(always)]
fn pack(head: u64, length: usize) -> u64 {
    let word = head.swap_bytes() & !(u64::MAX >> (8 * length.min(7)));
    word | length.min(8) as u64
}

fn pack_between<O: ArrowNativeType>(ends: &[O], bytes: &[u8], words: &mut Vec<u64>) {
    // One 8-byte load serves every text but those at the very end of the buffer.
    let starts = &ends[..ends.len() - 1];
    let is_inside = |start: &O| start.as_usize() + 8 <= bytes.len();
    let inside = if starts.last().is_some_and(is_inside) {
        starts.len()
    } else {
        starts.partition_point(is_inside)
    };
    let (most, last) = starts.split_at(inside);
    let (loads, first) = (bytes.array_windows::<8>(), words.len());
    words.extend(most.iter().map(|start| {
        loads.clone().nth(start.as_usize()).map_or(0, |head| u64::from_le_bytes(*head))
    }));
    words.extend(last.iter().map(|start| first_bytes(&bytes[start.as_usize()..]).swap_bytes()));
    vectorized!(for (word, (start, end)) in
        words[first..].iter_mut().zip(starts.iter().zip(&ends[1..]))
    {
        *word = pack(*word, end.as_usize() - start.as_usize());
    });
}

/// The first 8 bytes, padded with zeros, as a word that compares as they do.
#[inline]
pub(crate) fn first_bytes(text: &[u8]) -> u64 {
    u64::from_be_bytes(match text.first_chunk() {
        Some(bytes) => *bytes,
        None => std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)),
    })
}

/// Puts values of any other type in Arrow's row format.
fn encode(column: &Column, context: &Context) -> Result<Column> {
    column.map_arrays(DataType::Binary, context, |array| row_format(&array))
}

/// Bytes that compare as the values do. Nulls inside a value come last, whatever the key says.
pub(crate) fn row_format(array: &ArrayRef) -> Result<ArrayRef> {
    let array = make_array(canonical_floats(array.to_data())?);
    let nulls_last = SortOptions { descending: false, nulls_first: false };
    let field = SortField::new_with_options(array.data_type().clone(), nulls_last);
    let rows = RowConverter::new(vec![field])?.convert_columns(&[array])?;
    Ok(std::sync::Arc::new(rows.try_into_binary()?))
}

/// The row format tells -0.0 from 0.0, and one NaN from another.
pub(crate) fn canonical_floats(data: ArrayData) -> Result<ArrayData> {
    if data.data_type().is_floating() {
        let doubles = cast(&make_array(data.clone()), &DataType::Float64)?;
        let doubles = doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical);
        return Ok(cast(&doubles, data.data_type())?.to_data());
    }
    let children =
        data.child_data().iter().cloned().map(canonical_floats).collect::<Result<_>>()?;
    Ok(data.into_builder().child_data(children).build()?)
}
