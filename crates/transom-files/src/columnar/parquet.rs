//! Reads Parquet.

use std::collections::HashSet;
use std::io::{BufReader, Chain, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use bytes::Bytes;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::basic::{ColumnOrder, Type};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion::parquet::file::reader::{ChunkReader, Length};
use datafusion::parquet::schema::types::TypePtr;

use super::{File, Slice};
use crate::error::refuse;
use crate::input::{Input, InputReader};
use crate::{Context, Result};

/// A row group is cut into slices of at most this size, so that threads can share it.
const SLICE_ROWS: usize = 1 << 19;
const SLICE_BYTES: usize = 64 << 20;
const BATCH_ROWS: usize = 1 << 16;
/// A chunk of up to this many bytes is read at once, and a larger one page by page.
const SMALL_CHUNK: u64 = 256 << 10;

impl File {
    pub fn parquet(input: Input, context: &Context) -> Result<Self> {
        let footer = read_footer(&input).map_err(|cause| input.failed(cause))?;
        let mut slices = Vec::new();
        for (index, group) in footer.metadata().row_groups().iter().enumerate() {
            let (rows, bytes) = (group.num_rows() as usize, group.compressed_size() as u64);
            if bytes > input.len || rows as u64 > input.len << 16 {
                refuse!("{} is damaged: its footer lists more than the file holds", input.name);
            }
            let decoded = (group.total_byte_size() as usize).max(8 * rows * group.num_columns());
            let count = rows
                .div_ceil(SLICE_ROWS)
                .max(group.total_byte_size() as usize / SLICE_BYTES)
                .max(decoded / context.job_bytes())
                .min(rows);
            if count <= 1 {
                Slice::push_whole(&mut slices, index, rows, bytes);
                continue;
            }
            for slice in 0..count {
                let rows = rows * slice / count..rows * (slice + 1) / count;
                let (before, bytes) = (Slice::rows_in(&slices), bytes / count as u64);
                slices.push(Slice { groups: index..index + 1, rows, before, bytes });
            }
        }
        Ok(Self { input, schema: footer.schema().clone(), footer: Some(footer), slices })
    }
}

/// Reads Spark's INT96 timestamps as microseconds. As nanoseconds, the year 9999 would wrap.
fn read_footer(input: &Input) -> Result<ArrowReaderMetadata, ParquetError> {
    let footer = ArrowReaderMetadata::load(input, ArrowReaderOptions::new())?;
    let stored = footer.parquet_schema().root_schema().get_fields();
    let is_int96 =
        |stored: &TypePtr| stored.is_primitive() && stored.get_physical_type() == Type::INT96;
    if !stored.iter().any(is_int96) {
        return Ok(footer);
    }
    let field = |(field, stored): (&FieldRef, _)| match field.data_type() {
        DataType::Timestamp(_, zone) if is_int96(stored) => (**field)
            .clone()
            .with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone())),
        _ => (**field).clone(),
    };
    let schema =
        Schema::new(footer.schema().fields().iter().zip(stored).map(field).collect::<Vec<_>>());
    ArrowReaderMetadata::try_new(
        footer.metadata().clone(),
        ArrowReaderOptions::new().with_schema(Arc::new(schema)),
    )
}

/// Whether every chunk starts where the footer says, which some early writers got wrong.
pub(super) fn has_sound_offsets(footer: &ArrowReaderMetadata) -> bool {
    let mut chunks = footer.metadata().row_groups().iter().flat_map(|group| group.columns());
    chunks.all(|chunk| {
        let data = chunk.data_page_offset();
        chunk.file_path().is_none_or(str::is_empty)
            && (4..=data).contains(&chunk.dictionary_page_offset().unwrap_or(data))
    })
}

/// `columns` ascend.
pub(super) fn read(
    input: &Input,
    footer: &ArrowReaderMetadata,
    slice: &Slice,
    columns: &[usize],
) -> Result<Vec<RecordBatch>> {
    let mask = ProjectionMask::roots(footer.parquet_schema(), columns.iter().copied());
    let groups = &footer.metadata().row_groups()[slice.groups.clone()];
    let chunks = groups.iter().flat_map(|group| group.columns().iter().enumerate());
    let chunks =
        chunks.filter(|(leaf, _)| mask.leaf_included(*leaf)).map(|(_, chunk)| chunk.byte_range());
    let small =
        chunks.filter(|&(_, len)| len <= SMALL_CHUNK).map(|(start, len)| start..start + len);
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
        Fetched::new(input, small)?,
        footer.clone(),
    )
    .with_projection(mask)
    .with_row_groups(slice.groups.clone().collect())
    .with_offset(slice.rows.start)
    .with_limit(slice.rows.len())
    .with_batch_size(BATCH_ROWS)
    .build()
    .map_err(|cause| input.failed(cause))?;
    reader.collect::<Result<_, _>>().map_err(|cause| input.failed(cause))
}

impl Length for Input {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Input {
    type T = BufReader<InputReader>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1024, self.reader(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let mut bytes = Vec::new();
        self.read_into(start, length, &mut bytes)?;
        if bytes.len() < length {
            return Err(ParquetError::EOF("the file is cut short".to_owned()));
        }
        Ok(bytes.into())
    }
}

/// A file of which some stretches have been read ahead, so that small pages need no read each.
struct Fetched {
    input: Input,
    /// Each with its offset, ascending.
    stretches: Vec<(u64, Bytes)>,
}

impl Fetched {
    fn new(input: &Input, ranges: impl Iterator<Item = Range<u64>>) -> Result<Self> {
        /// Reading this much that is not needed costs less than another read.
        const GAP: u64 = 16 << 10;
        let mut ranges: Vec<_> = ranges.collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let near = next.start <= last.end + GAP;
            last.end = if near { last.end.max(next.end) } else { last.end };
            near
        });
        let read =
            |Range { start, end }| Ok((start, input.bytes(start, (end - start) as usize)?.into()));
        Ok(Self {
            input: input.clone(),
            stretches: ranges.into_iter().map(read).collect::<Result<_>>()?,
        })
    }

    /// As much as is held from `start` on.
    fn held(&self, start: u64) -> Bytes {
        let before =
            &self.stretches[..self.stretches.partition_point(|(offset, _)| *offset <= start)];
        let rest = |(offset, bytes): &(u64, Bytes)| {
            bytes.slice(bytes.len().min((start - offset) as usize)..)
        };
        before.last().map(rest).unwrap_or_default()
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.input.len
    }
}

impl ChunkReader for Fetched {
    type T = Chain<Cursor<Bytes>, BufReader<InputReader>>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let held = self.held(start);
        let rest = self.input.get_read(start + held.len() as u64)?;
        Ok(Cursor::new(held).chain(rest))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match self.held(start) {
            held if held.len() >= length => Ok(held.slice(..length)),
            _ => self.input.get_bytes(start, length),
        }
    }
}

/// The statistics of a file's row groups, for the columns that are `usable`.
pub(super) struct RowGroups<'a> {
    pub footer: &'a ArrowReaderMetadata,
    pub usable: &'a dyn Fn(&str) -> bool,
}

impl RowGroups<'_> {
    fn groups(&self) -> &[RowGroupMetaData] {
        self.footer.metadata().row_groups()
    }

    fn converter(&self, column: &Column) -> Option<StatisticsConverter<'_>> {
        (self.usable)(&column.name).then_some(())?;
        let converter = StatisticsConverter::try_new(
            &column.name,
            self.footer.schema(),
            self.footer.parquet_schema(),
        );
        let converter = converter.ok()?.with_missing_null_counts_as_zero(false);
        // Early writers compared text, decimals and unsigned numbers as signed bytes.
        let leaf = converter.parquet_column_index()?;
        let order = self.footer.metadata().file_metadata().column_order(leaf);
        (order != ColumnOrder::UNDEFINED).then_some(converter)
    }
}

impl PruningStatistics for RowGroups<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.converter(column)?.row_group_mins(self.groups()).ok()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.converter(column)?.row_group_maxes(self.groups()).ok()
    }

    fn num_containers(&self) -> usize {
        self.groups().len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.converter(column)?.row_group_null_counts(self.groups()).ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let counts = self.groups().iter().map(|group| group.num_rows() as u64);
        Some(Arc::new(UInt64Array::from_iter_values(counts)))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
