//! Puts computed columns beside those of a file, which then need not pass through a query.
//!
//! The file's columns are read a second time, as the computed ones arrive. Where the output's
//! format allows, they are not decoded at all: Parquet chunks and CSV fields are copied.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::catalog::TableProvider;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};

use crate::batches::{Batches, count, row_indices};
use crate::error::refuse;
use crate::{Error, FileTable, Format, Result};

/// Below this size copying saves nothing, so CSV is rewritten and comes out in one spelling.
const COPY_TEXT_FROM_BYTES: u64 = 1 << 20;

/// Where a column of a result comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placed {
    /// This column of the table.
    Stored(usize),
    /// This column of the computed stream.
    Computed(usize),
}

/// A result whose rows are rows of a table, in the table's order.
#[derive(Clone, Debug)]
pub struct Beside {
    pub table: FileTable,
    /// The result's columns, with their names.
    pub columns: Vec<(String, Placed)>,
    /// Whether rows may be missing. If so, the computed stream ends with the column
    /// [`FileTable::ROW_INDEX`]; if not, it has one row for each of the table's.
    pub filtered: bool,
}

impl Beside {
    pub fn schema(&self, computed: &Schema) -> SchemaRef {
        let stored = self.table.schema();
        let field = |(name, placed): &(String, Placed)| match *placed {
            Placed::Stored(column) => stored.field(column).clone().with_name(name),
            Placed::Computed(column) => computed.field(column).clone().with_name(name),
        };
        Arc::new(Schema::new(self.columns.iter().map(field).collect::<Vec<_>>()))
    }

    /// Whether writing this format copies some column without decoding it.
    pub fn copies_to(&self, format: Format) -> bool {
        self.columns.iter().any(|column| self.can_copy(column, format))
    }

    /// The result, decoded.
    pub fn stream(&self, computed: SendableRecordBatchStream) -> Result<SendableRecordBatchStream> {
        let schema = self.schema(&computed.schema());
        let (join, context) =
            (Arc::new(Join::new(self.clone(), schema.clone())?), self.table.context().clone());
        let ahead = context.threads() + 1;
        let start = move |(part, computed): (usize, Vec<RecordBatch>)| {
            let join = join.clone();
            context.spawn(move || Ok(stream::iter(join.part(part, &computed)?).map(Ok::<_, Error>)))
        };
        let batches =
            self.share_out(Batches::new(computed)).map_ok(start).try_buffered(ahead).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches.err_into())))
    }

    /// The parts of the table that have rows in the result, each with its computed rows.
    pub(crate) fn share_out(
        &self,
        computed: Batches,
    ) -> impl Stream<Item = Result<(usize, Vec<RecordBatch>)>> + use<> {
        let (parts, progress) = (self.table.parts(), self.table.context().progress.clone());
        let bytes: Vec<_> = parts.iter().map(|part| part.bytes).collect();
        progress.plan(bytes.iter().sum());
        let shares =
            computed.share_out(parts.iter().map(|part| part.rows).collect(), self.filtered);
        shares.try_filter(move |(part, computed)| {
            progress.read(bytes[*part]);
            future::ready(count(computed) > 0)
        })
    }

    /// Which of a part's rows are in the result, or `None` if all are.
    pub(crate) fn kept(&self, part: usize, computed: &[RecordBatch]) -> Result<Option<Vec<bool>>> {
        if !self.filtered {
            return Ok(None);
        }
        let indices = || computed.iter().flat_map(row_indices);
        let (start, end) = (self.table.start_of(part), self.table.start_of(part + 1));
        if !indices().is_sorted_by(|a, b| a < b)
            || !indices().all(|index| (start..end).contains(index))
        {
            refuse!("the computed rows are not in the order of the file");
        }
        let mut kept = vec![false; (end - start) as usize];
        indices().for_each(|index| kept[(index - start) as usize] = true);
        Ok(Some(kept))
    }

    /// Splits the result in two. The first keeps as stored only the columns that can be copied to
    /// `format`, and takes all others as computed from the second.
    pub(crate) fn split_for(&self, format: Format, computed: &Schema) -> (Self, Self) {
        let empty =
            || Self { table: self.table.clone(), columns: Vec::new(), filtered: self.filtered };
        let (mut outer, mut inner) = (empty(), empty());
        for column in &self.columns {
            if self.can_copy(column, format) {
                outer.columns.push(column.clone());
            } else {
                outer.columns.push((column.0.clone(), Placed::Computed(inner.columns.len())));
                inner.columns.push(column.clone());
            }
        }
        if self.filtered {
            inner.columns.push((
                FileTable::ROW_INDEX.to_owned(),
                Placed::Computed(computed.fields().len() - 1),
            ));
        }
        (outer, inner)
    }

    /// Whether a column's stored bytes give the same values in a file of this format.
    pub fn can_copy(&self, (name, placed): &(String, Placed), format: Format) -> bool {
        let &Placed::Stored(column) = placed else { return false };
        match (self.table.text(), self.table.columnar(), format.separator()) {
            (Some(text), _, Some(separator)) => {
                text.copyable_field(column, separator).is_some()
                    && text.len() >= COPY_TEXT_FROM_BYTES
            }
            (_, Some(files), _)
                if format == Format::Parquet && !self.filtered && files.is_unchanged(column) =>
            {
                // A chunk's description includes its column's name.
                files
                    .parquet()
                    .is_some_and(|(_, footer)| footer.schema().field(column).name() == name)
            }
            _ => false,
        }
    }
}

/// Decodes the stored columns of a result, and puts the computed ones among them.
struct Join {
    beside: Beside,
    schema: SchemaRef,
    stored: Vec<usize>,
    stored_schema: SchemaRef,
}

impl Join {
    fn new(beside: Beside, schema: SchemaRef) -> Result<Self> {
        let stored = beside.columns.iter().filter_map(|(_, placed)| match *placed {
            Placed::Stored(column) => Some(column),
            Placed::Computed(_) => None,
        });
        let stored: Vec<_> = stored.collect();
        beside.table.check(&stored)?;
        let stored_schema =
            Arc::new(beside.table.schema().project(&stored).map_err(DataFusionError::from)?);
        Ok(Self { beside, schema, stored, stored_schema })
    }

    /// `computed` is not empty.
    fn part(&self, part: usize, computed: &[RecordBatch]) -> Result<Vec<RecordBatch>> {
        let kept = self.beside.kept(part, computed)?.map(BooleanArray::from);
        let stored =
            self.beside.table.read(part, &self.stored, &self.stored_schema, kept.as_ref())?;
        Ok(self.batches(stored, computed).map_err(DataFusionError::from)?)
    }

    fn batches(
        &self,
        stored: Vec<RecordBatch>,
        computed: &[RecordBatch],
    ) -> Result<Vec<RecordBatch>, ArrowError> {
        let computed = concat_batches(computed[0].schema_ref(), computed)?;
        let mut written = 0;
        let join = |stored: RecordBatch| {
            let (rows, mut own) = (stored.num_rows(), stored.columns().iter().cloned());
            let arrays = self.beside.columns.iter().filter_map(|(_, placed)| match *placed {
                Placed::Stored(_) => own.next(),
                Placed::Computed(column) => Some(computed.column(column).slice(written, rows)),
            });
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            let batch =
                RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect(), &options);
            written += rows;
            batch
        };
        stored.into_iter().map(join).collect()
    }
}
