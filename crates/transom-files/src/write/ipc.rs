//! Writes Arrow's file format.

use std::io::{BufWriter, Write};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{FieldRef, Schema};
use arrow::ipc::writer::FileWriter;
use futures::TryStreamExt;

use super::cells::{plain, plain_type};
use super::{Output, in_order};
use crate::{Context, Error, Result};

pub(super) async fn write(
    rows: Output,
    out: &mut (dyn Write + Send),
    context: &Context,
) -> Result<u64> {
    let mut writer = ArrowFileWriter::new(out, &rows.schema)?;
    let jobs = rows.batches.cut(usize::MAX).map_ok(|batch| move || Ok((batch.num_rows(), batch)));
    let count = in_order(jobs, context, |batch| writer.write(&batch)).await?;
    writer.finish().map(|()| count)
}

/// Writes dictionaries as their values, since the format allows a column only one dictionary.
pub(crate) struct ArrowFileWriter<W: Write>(FileWriter<BufWriter<W>>);

impl<W: Write> ArrowFileWriter<W> {
    pub fn new(out: W, schema: &Schema) -> Result<Self> {
        let plain = |field: &FieldRef| {
            Arc::new((**field).clone().with_data_type(plain_type(field.data_type()).clone()))
        };
        let schema = Schema::new(schema.fields().iter().map(plain).collect::<Vec<_>>());
        FileWriter::try_new_buffered(out, &schema).map(Self).map_err(Error::writing)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().map(plain).collect::<Result<_, _>>();
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        columns
            .and_then(|columns| {
                RecordBatch::try_new_with_options(self.0.schema().clone(), columns, &options)
            })
            .and_then(|batch| self.0.write(&batch))
            .map_err(Error::writing)
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.finish().map_err(Error::writing)
    }
}
