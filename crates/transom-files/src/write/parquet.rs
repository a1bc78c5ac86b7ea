//! Writes Parquet, a row group to a thread.
//!
//! Where columns are copied, the output has the input's row groups, and their encoded chunks go
//! across untouched with the computed ones between them.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::TimeUnit::{Millisecond, Second};
use arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, Schema};
use bytes::Bytes;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use datafusion::parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use datafusion::parquet::file::reader::{ChunkReader, Length};
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use futures::{StreamExt, TryStreamExt};
use rayon::prelude::*;

use super::{Output, in_order};
use crate::batches::count;
use crate::input::{Input, InputReader};
use crate::{Context, Error, Placed, Result};

const GROUP_ROWS: usize = 1 << 17;
const GROUP_BYTES: usize = 32 << 20;

pub(super) async fn write(
    rows: Output,
    out: &mut (dyn Write + Send),
    context: &Context,
) -> Result<u64> {
    let Output { schema, copying, batches } = rows;
    let columns: Vec<_> = match &copying {
        Some(beside) => beside.columns.iter().map(|(_, placed)| *placed).collect(),
        None => (0..schema.fields().len()).map(Placed::Computed).collect(),
    };
    let schema =
        Schema::new(schema.fields().iter().zip(&columns).map(storable).collect::<Vec<_>>());
    let source =
        copying.as_ref().and_then(|beside| beside.table.columnar()?.parquet()).map(Source::new);
    let encoder = Arc::new(Encoder::new(&schema, &columns).map_err(Error::writing)?);
    let mut computed_types = encoder.root.get_fields().iter().cloned();
    let types = columns.iter().filter_map(|placed| match *placed {
        Placed::Stored(column) => Some(
            source.as_ref()?.footer.parquet_schema().root_schema().get_fields()[column].clone(),
        ),
        Placed::Computed(_) => computed_types.next(),
    });
    let root = Type::group_type_builder("schema")
        .with_fields(types.collect())
        .build()
        .map_err(Error::writing)?;
    let mut properties = WriterProperties::default();
    add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
    let out = BufWriter::with_capacity(256 << 10, out);
    let mut writer = SerializedFileWriter::new(out, Arc::new(root), Arc::new(properties))
        .map_err(Error::writing)?;

    let groups = match &source {
        Some(source) => {
            let groups = source.footer.metadata().row_groups();
            batches
                .share_out(groups.iter().map(|group| group.num_rows() as usize).collect(), false)
                .boxed()
        }
        None => batches
            .gather(GROUP_ROWS, GROUP_BYTES.min(context.job_bytes()))
            .map_ok(|batches| (0, batches))
            .boxed(),
    };
    let jobs = groups.map_ok(|(group, batches)| {
        let encoder = encoder.clone();
        move || Ok((count(&batches), (group, encoder.encode(&batches).map_err(Error::writing)?)))
    });
    let mut append = |(index, chunks): (usize, Vec<Vec<ArrowColumnChunk>>)| {
        let (mut group, mut chunks) = (writer.next_row_group()?, chunks.into_iter());
        for placed in &columns {
            if let (&Placed::Stored(column), Some(source)) = (placed, &source) {
                source
                    .chunks(index, column)
                    .try_for_each(|chunk| group.append_column(source, chunk))?;
            } else {
                chunks
                    .next()
                    .into_iter()
                    .flatten()
                    .try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            }
        }
        group.close().map(drop)
    };
    let written = in_order(jobs, context, |group| append(group).map_err(Error::writing)).await?;
    writer.into_inner().map_err(Error::writing)?.flush().map_err(Error::writing)?;
    Ok(written)
}

/// Parquet has no type for seconds, which other programs would see as plain integers, and none
/// for SQL's intervals.
fn storable((field, placed): (&FieldRef, &Placed)) -> Field {
    let data_type = match (placed, field.data_type()) {
        (Placed::Stored(_), same) => same.clone(),
        (_, DataType::Timestamp(Second, zone)) => DataType::Timestamp(Millisecond, zone.clone()),
        (_, DataType::Time32(Second)) => DataType::Time32(Millisecond),
        (_, DataType::Interval(IntervalUnit::MonthDayNano)) => DataType::Utf8,
        (_, same) => same.clone(),
    };
    (**field).clone().with_data_type(data_type)
}

/// Encodes the computed columns.
struct Encoder {
    schema: Arc<Schema>,
    root: TypePtr,
    /// The stream's column, and the number of Parquet columns, for each field.
    columns: Vec<(usize, usize)>,
    factory: ArrowRowGroupWriterFactory,
}

impl Encoder {
    fn new(schema: &Schema, columns: &[Placed]) -> Result<Self, ParquetError> {
        let computed =
            schema.fields().iter().zip(columns).filter_map(|(field, placed)| match *placed {
                Placed::Computed(column) => Some((field.clone(), column)),
                Placed::Stored(_) => None,
            });
        let (fields, columns): (Vec<_>, Vec<_>) = computed.unzip();
        let schema = Arc::new(Schema::new(fields));
        let descriptor = ArrowSchemaConverter::new().convert(&schema)?;
        // Copied chunks come without a page index, and a file has one for all chunks or none.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        // For numbers a dictionary takes longer than the rest of the writing, and seldom pays.
        for field in schema.fields() {
            let encoding = match field.data_type() {
                DataType::Int64 | DataType::Timestamp(..) => Encoding::DELTA_BINARY_PACKED,
                DataType::Float32 | DataType::Float64 => Encoding::PLAIN,
                _ => continue,
            };
            properties = properties
                .set_column_dictionary_enabled(field.name().as_str().into(), false)
                .set_column_encoding(field.name().as_str().into(), encoding);
        }
        let root = descriptor.root_schema_ptr();
        let model =
            SerializedFileWriter::new(io::sink(), root.clone(), Arc::new(properties.build()))?;
        let factory = ArrowRowGroupWriterFactory::try_new(&model, schema.clone())?;
        let columns = columns.into_iter().zip(leaves(&descriptor).iter().map(Vec::len)).collect();
        Ok(Self { schema, root, columns, factory })
    }

    /// The chunks of each field.
    fn encode(&self, batches: &[RecordBatch]) -> Result<Vec<Vec<ArrowColumnChunk>>, ParquetError> {
        let mut writers = self.factory.create_column_writers(0)?.into_iter();
        let shares = self
            .columns
            .iter()
            .map(|&(column, leaves)| (column, writers.by_ref().take(leaves).collect()));
        let shares: Vec<(usize, Vec<ArrowColumnWriter>)> = shares.collect();
        let encode =
            |((column, mut writers), field): ((usize, Vec<ArrowColumnWriter>), &FieldRef)| {
                for batch in batches {
                    let strictly = CastOptions { safe: false, ..CastOptions::default() };
                    let array =
                        cast_with_options(batch.column(column), field.data_type(), &strictly)?;
                    let leaves = compute_leaves(field, &array)?;
                    writers
                        .iter_mut()
                        .zip(&leaves)
                        .try_for_each(|(writer, leaf)| writer.write(leaf))?;
                }
                writers.into_iter().map(ArrowColumnWriter::close).collect()
            };
        shares.into_par_iter().zip(&self.schema.fields()[..]).map(encode).collect()
    }
}

/// The Parquet columns that make up each field.
fn leaves(schema: &SchemaDescriptor) -> Vec<Vec<usize>> {
    let mut leaves = vec![Vec::new(); schema.root_schema().get_fields().len()];
    for leaf in 0..schema.num_columns() {
        leaves[schema.get_column_root_idx(leaf)].push(leaf);
    }
    leaves
}

/// The file that chunks are copied from. They mostly follow each other, so one buffer serves all.
struct Source<'a> {
    footer: &'a ArrowReaderMetadata,
    leaves: Vec<Vec<usize>>,
    input: &'a Input,
    reader: Shared,
}

impl<'a> Source<'a> {
    fn new((input, footer): (&'a Input, &'a ArrowReaderMetadata)) -> Self {
        Self {
            footer,
            leaves: leaves(footer.parquet_schema()),
            input,
            reader: Shared(Arc::new(Mutex::new(input.buffered()))),
        }
    }

    fn chunks(&self, group: usize, column: usize) -> impl Iterator<Item = ColumnCloseResult> {
        let group = self.footer.metadata().row_group(group);
        self.leaves[column].iter().map(|&leaf| ColumnCloseResult {
            bytes_written: group.column(leaf).compressed_size() as u64,
            rows_written: group.num_rows() as u64,
            metadata: group.column(leaf).clone(),
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        })
    }
}

impl Length for Source<'_> {
    fn len(&self) -> u64 {
        self.input.len
    }
}

impl ChunkReader for Source<'_> {
    type T = Shared;

    fn get_read(&self, start: u64) -> Result<Shared, ParquetError> {
        let mut reader = self.reader.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = reader.stream_position()?;
        reader.seek_relative(start.wrapping_sub(position) as i64)?;
        Ok(self.reader.clone())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.input.get_bytes(start, length)
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<BufReader<InputReader>>>);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).read(buffer)
    }
}
