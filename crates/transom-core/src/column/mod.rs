//! Chunked Arrow columns, and the ways into and out of the plain values that kernels use.

mod chunks;
mod numbers;
mod output;
mod payload;
mod reader;
mod results;
mod texts;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_empty_array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::{CastOptions, cast_with_options, concat, interleave, take};
use arrow::datatypes::{ArrowNativeType, DataType};

pub(crate) use numbers::{
    NANOS_PER_DAY, Span, decimal_scale, is_narrow, nanos_per_unit, wide_to_float,
};
pub(crate) use output::{Block, Output, bitmap};
pub(crate) use payload::Payload;
pub(crate) use reader::{Lane, Reader, Source, both};
pub(crate) use results::Results;
pub(crate) use texts::{Texts, canonical_floats, first_bytes, row_format};

use self::chunks::{Bits, Chunks, Edges};
use crate::parallel::{BLOCK, blocks};
use arrow::util::display::FormatOptions;

use crate::{Context, Result};

#[derive(Clone)]
pub(crate) struct Column {
    data_type: DataType,
    chunks: Arc<[ArrayRef]>,
    edges: Edges,
}

/// The type without its dictionary or run-end encoding.
pub(crate) fn plain_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::RunEndEncoded(_, values) => plain_type(values.data_type()),
        plain => plain,
    }
}

impl Column {
    pub(crate) fn new(data_type: DataType, chunks: impl IntoIterator<Item = ArrayRef>) -> Self {
        let chunks: Arc<[_]> = chunks.into_iter().filter(|chunk| !chunk.is_empty()).collect();
        let ends = chunks.iter().scan(0, |rows, chunk| {
            *rows += chunk.len();
            Some(*rows)
        });
        Self { data_type, edges: Edges([0].into_iter().chain(ends).collect()), chunks }
    }

    pub(crate) fn of(array: ArrayRef) -> Self {
        Self::new(array.data_type().clone(), [array])
    }

    /// One value, `rows` times over.
    pub(crate) fn repeat(value: &ArrayRef, rows: usize) -> Result<Self> {
        let block = take(value, &UInt32Array::from_value(0, rows.min(BLOCK)), None)?;
        Ok(Self::new(value.data_type().clone(), blocks(0..rows).map(|b| block.slice(0, b.len()))))
    }

    pub(crate) fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub(crate) fn chunks(&self) -> &[ArrayRef] {
        &self.chunks
    }

    pub(crate) fn len(&self) -> usize {
        self.edges.0[self.chunks.len()]
    }

    /// Converts the column a piece at a time, on all threads.
    pub(crate) fn map_arrays(
        &self,
        data_type: DataType,
        context: &Context,
        convert: impl Fn(ArrayRef) -> Result<ArrayRef> + Sync,
    ) -> Result<Self> {
        let pieces = self.chunks.iter().flat_map(|chunk| {
            let pieces = crate::parallel::cut(0..chunk.len(), 16 * BLOCK);
            pieces.map(|rows| chunk.slice(rows.start, rows.len()))
        });
        Ok(Self::new(data_type, context.map(pieces, convert)?))
    }

    pub(crate) fn cast(&self, data_type: &DataType, context: &Context) -> Result<Self> {
        if *data_type == self.data_type {
            return Ok(self.clone());
        }
        let format_options = FormatOptions::new()
            .with_timestamp_format(Some("%F %T%.f"))
            .with_timestamp_tz_format(Some("%F %T%.f%:z"));
        let strict = CastOptions { safe: false, format_options };
        self.map_arrays(data_type.clone(), context, |array| {
            Ok(cast_with_options(&array, data_type, &strict)?)
        })
    }

    pub(crate) fn decoded(&self, context: &Context) -> Result<Self> {
        self.cast(plain_type(&self.data_type), context)
    }

    /// The rows, in the chunks that they lie in.
    pub(crate) fn pieces(&self, rows: Range<usize>) -> Vec<ArrayRef> {
        let pieces = self.edges.pieces(rows);
        pieces.map(|(chunk, rows)| self.chunks[chunk].slice(rows.start, rows.len())).collect()
    }

    /// The rows as one array: no copy is made if they lie in one chunk.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let mut pieces = self.pieces(rows);
        Ok(match pieces.len() {
            0 => new_empty_array(&self.data_type),
            1 => pieces.remove(0),
            _ => concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        })
    }

    /// The values of scattered rows, and a null wherever `nulls` has one.
    pub(crate) fn take(&self, rows: Vec<u32>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let rows = UInt32Array::new(rows.into(), nulls);
        // A union has no nulls of its own, and Arrow's `take` gives it none.
        if let [chunk] = &self.chunks[..]
            && !matches!(self.data_type, DataType::Union(..))
        {
            return Ok(take(chunk, &rows, None)?);
        }
        // Arrow's cost grows with the arrays that it is given, so it gets only those in use.
        let null = new_null_array(&self.data_type, 1);
        let mut used = vec![null.as_ref()];
        let mut places = vec![0; self.chunks.len()];
        let mut last = (0, 0..0);
        let mut place = |row: u32| {
            if !last.1.contains(&(row as usize)) {
                let (chunk, _) = self.edges.locate(row as usize);
                if places[chunk] == 0 {
                    places[chunk] = used.len();
                    used.push(self.chunks[chunk].as_ref());
                }
                last = (places[chunk], self.edges.0[chunk]..self.edges.0[chunk + 1]);
            }
            (last.0, row as usize - last.1.start)
        };
        let indices: Vec<_> = rows.iter().map(|row| row.map_or((0, 0), &mut place)).collect();
        Ok(interleave(&used, &indices)?)
    }

    /// Which rows are not null, or `None` if all are.
    pub(crate) fn present(&self) -> Option<Reader<bool>> {
        self.chunks.iter().any(|chunk| chunk.logical_null_count() > 0).then(|| {
            self.bits(|chunk| match chunk.logical_nulls() {
                Some(nulls) => nulls.into_inner(),
                None => BooleanBuffer::new_set(chunk.len()),
            })
        })
    }

    /// Which rows of a boolean column are true.
    pub(crate) fn truths(&self) -> Reader<bool> {
        self.bits(|chunk| match (chunk.as_boolean_opt(), chunk.nulls()) {
            (Some(flags), Some(nulls)) => flags.values() & nulls.inner(),
            (Some(flags), None) => flags.values().clone(),
            (None, _) => BooleanBuffer::new_unset(chunk.len()),
        })
    }

    fn bits(&self, of: impl Fn(&ArrayRef) -> BooleanBuffer) -> Reader<bool> {
        Reader::new(Bits(self.chunks.iter().map(of).collect(), self.edges.clone()))
    }

    pub(crate) fn flags(bits: BooleanBuffer) -> Reader<bool> {
        Self::of(Arc::new(BooleanArray::from(bits))).truths()
    }

    /// Gives every row the value that belongs to its chunk.
    pub(crate) fn per_chunk<T: Lane>(&self, values: Vec<T>) -> Reader<T> {
        let edges = self.edges.clone();
        Reader::computed(move |rows| {
            let mut repeated = Vec::with_capacity(rows.len());
            for (chunk, rows) in edges.pieces(rows) {
                repeated.resize(repeated.len() + rows.len(), values[chunk]);
            }
            repeated
        })
    }

    /// The values of a primitive column, which must be as wide as `T`.
    pub(crate) fn native<T: ArrowNativeType>(&self) -> Reader<T> {
        debug_assert_eq!(self.data_type.primitive_width(), Some(size_of::<T>()));
        let values = |chunk: &ArrayRef| {
            let data = chunk.to_data();
            ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
        };
        Reader::new(Chunks(self.chunks.iter().map(values).collect(), self.edges.clone()))
    }
}
