//! Writes CSV, TSV and JSON Lines, a chunk of rows to a thread.
//!
//! Compressed chunks are gzip members or zstd frames of their own, which join into a valid file.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::error::ArrowError;
use futures::TryStreamExt;

use super::cells::{Cells, plain, push_text};
use super::{Output, in_order, json};
use crate::batches::count;
use crate::format::Compression;

use crate::{Beside, Context, Error, Format, Placed, Result};

const CHUNK_CELLS: usize = 1 << 18;

pub(super) async fn write(
    rows: Output,
    format: Format,
    compression: Option<Compression>,
    out: &mut (dyn Write + Send),
    context: &Context,
) -> Result<u64> {
    let Output { schema, copying, batches } = rows;
    let mut header = Vec::new();
    if let Some(separator) = format.separator() {
        for field in schema.fields() {
            push_text(field.name().as_bytes(), separator, &mut header);
            header.push(separator);
        }
        header.pop();
        header.push(b'\n');
    }
    // The header waits for the first rows, so that a query that fails early prints nothing.
    let mut header = Some(compress(header, compression)?);
    let mut emit = |bytes: Vec<u8>| {
        let mut chunks = header.take().into_iter().chain([bytes]);
        chunks.try_for_each(|chunk| out.write_all(&chunk)).map_err(Error::writing)
    };
    let separator = format.separator().unwrap_or_default();
    let written = if let Some(beside) = copying {
        let shares = beside.share_out(batches);
        let splicer = Arc::new(Splicer::new(beside, separator));
        let jobs = shares.map_ok(|(block, computed)| {
            let splicer = splicer.clone();
            move || Ok((count(&computed), compress(splicer.block(block, &computed)?, compression)?))
        });
        in_order(jobs, context, &mut emit).await?
    } else {
        let jobs =
            batches.cut((CHUNK_CELLS / schema.fields().len().max(1)).max(256)).map_ok(|batch| {
                let schema = schema.clone();
                move || {
                    let text = if format == Format::JsonLines {
                        json::encode(&batch, &schema)
                    } else {
                        encode(&batch, separator)
                    };
                    Ok((batch.num_rows(), compress(text.map_err(Error::writing)?, compression)?))
                }
            });
        in_order(jobs, context, &mut emit).await?
    };
    emit(Vec::new())?;
    Ok(written)
}

fn compress(text: Vec<u8>, compression: Option<Compression>) -> Result<Vec<u8>> {
    let compressed: io::Result<_> = match compression {
        None => Ok(text),
        Some(Compression::Zstd) => zstd::bulk::compress(&text, 0),
        Some(Compression::Gzip) => {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
            encoder.write_all(&text).and_then(|()| encoder.finish())
        }
    };
    compressed.map_err(Error::writing)
}

fn plain_columns(batch: &RecordBatch) -> Result<Vec<ArrayRef>, ArrowError> {
    batch.columns().iter().map(plain).collect()
}

fn cells(arrays: &[ArrayRef], separator: u8) -> Result<Vec<Cells<'_>>, ArrowError> {
    arrays.iter().map(|array| Cells::new(array, separator)).collect()
}

/// Ends the row that began at `start`, in which a separator follows each of `fields`.
#[inline]
fn end_row(start: usize, fields: usize, out: &mut Vec<u8>) {
    if out.len() - start == fields {
        // A row of nothing but nulls would be taken for an empty line, and passed over.
        out.splice(start..start, *b"\"\"");
    }
    out.truncate(out.len() - fields.min(1));
    out.push(b'\n');
}

fn encode(batch: &RecordBatch, separator: u8) -> Result<Vec<u8>, ArrowError> {
    let arrays = plain_columns(batch)?;
    let columns = cells(&arrays, separator)?;
    let mut out = Vec::with_capacity(batch.num_rows() * columns.len() * 14);
    for row in 0..batch.num_rows() {
        let start = out.len();
        for column in &columns {
            column.push(row, &mut out)?;
            out.push(separator);
        }
        end_row(start, columns.len(), &mut out);
    }
    Ok(out)
}

/// A stretch of an output row.
enum Run {
    /// Neighbouring fields of the input, which are copied in one piece.
    Fields(Range<usize>),
    Computed(usize),
}

/// Joins a file's own text to the rows that were computed for it.
struct Splicer {
    beside: Beside,
    runs: Vec<Run>,
    separator: u8,
}

impl Splicer {
    fn new(beside: Beside, separator: u8) -> Self {
        let mut runs = Vec::new();
        for (_, placed) in &beside.columns {
            match *placed {
                Placed::Computed(column) => runs.push(Run::Computed(column)),
                Placed::Stored(column) => {
                    let field =
                        beside.table.text().and_then(|text| text.copyable_field(column, separator));
                    let field = field.expect("only copyable columns are left stored");
                    match runs.last_mut() {
                        Some(Run::Fields(fields)) if fields.end == field => fields.end += 1,
                        _ => runs.push(Run::Fields(field..field + 1)),
                    }
                }
            }
        }
        Self { beside, runs, separator }
    }

    fn block(&self, block: usize, computed: &[RecordBatch]) -> Result<Vec<u8>> {
        let arrays = computed
            .iter()
            .map(plain_columns)
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::writing)?;
        let columns = arrays.iter().map(|arrays| cells(arrays, self.separator));
        let columns = columns.collect::<Result<Vec<_>, _>>().map_err(Error::writing)?;
        let batches = columns.iter().zip(computed);
        let mut partners = batches
            .flat_map(|(columns, batch)| (0..batch.num_rows()).map(move |row| (columns, row)));
        let mut kept = self.beside.kept(block, computed)?.into_iter().flatten();
        let (table, added) = (&self.beside.table, count(computed) * computed[0].num_columns());
        let mut out = Vec::with_capacity(table.parts()[block].bytes as usize + added * 20);
        for piece in table.text().into_iter().flat_map(|text| text.kept_rows(block)) {
            let piece = piece?;
            let rows = piece.rows.iter().filter(|_| kept.next().unwrap_or(true));
            for (&row, (columns, index)) in rows.zip(&mut partners) {
                let start = out.len();
                for run in &self.runs {
                    match run {
                        Run::Fields(fields) => {
                            out.extend_from_slice(&piece.bytes[piece.span(row, fields.clone())])
                        }
                        Run::Computed(column) => {
                            columns[*column].push(index, &mut out).map_err(Error::writing)?
                        }
                    }
                    out.push(self.separator);
                }
                end_row(start, self.beside.columns.len(), &mut out);
            }
        }
        Ok(out)
    }
}
