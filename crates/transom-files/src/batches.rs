//! Takes a stream's rows in other amounts than it gives them.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use datafusion::execution::SendableRecordBatchStream;
use futures::{Stream, TryStreamExt, stream};

use crate::Result;
use crate::error::refuse;

pub(crate) struct Batches {
    stream: SendableRecordBatchStream,
    rest: Option<RecordBatch>,
}

impl Batches {
    pub fn new(stream: SendableRecordBatchStream) -> Self {
        Self { stream, rest: None }
    }

    /// The next batch, cut to at most `rows`.
    async fn next(&mut self, rows: usize) -> Result<Option<RecordBatch>> {
        while self.rest.as_ref().is_none_or(|rest| rest.num_rows() == 0) {
            let Some(batch) = self.stream.try_next().await? else { return Ok(None) };
            self.rest = Some(batch);
        }
        Ok(self.rest.as_mut().map(|rest| {
            let taken = rest.slice(0, rows.min(rest.num_rows()));
            *rest = rest.slice(taken.num_rows(), rest.num_rows() - taken.num_rows());
            taken
        }))
    }

    /// Batches of at most `rows`, as they arrive.
    pub fn cut(self, rows: usize) -> impl Stream<Item = Result<RecordBatch>> {
        stream::try_unfold(self, move |mut batches| async move {
            Ok(batches.next(rows).await?.map(|batch| (batch, batches)))
        })
    }

    /// Runs of `rows` rows, or of fewer once they take up `bytes`.
    pub fn gather(self, rows: usize, bytes: usize) -> impl Stream<Item = Result<Vec<RecordBatch>>> {
        stream::try_unfold(self, move |mut batches| async move {
            let run = batches.take(rows, bytes).await?;
            Ok((!run.is_empty()).then_some((run, batches)))
        })
    }

    /// For each of a table's parts, which have these sizes, its index and the rows that belong to
    /// it: as many as it has or, if `indexed`, those whose last column points into it.
    pub fn share_out(
        self,
        sizes: Vec<usize>,
        indexed: bool,
    ) -> impl Stream<Item = Result<(usize, Vec<RecordBatch>)>> {
        let start = (self, sizes.into_iter().enumerate(), 0);
        stream::try_unfold(start, move |(mut batches, mut sizes, mut end)| async move {
            let next = sizes.next();
            let size = next.map_or(0, |(_, size)| size);
            end += size as u64;
            let (run, expected) = match next {
                Some(_) if indexed => (batches.take_below(end).await?, None),
                Some(_) => (batches.take(size, usize::MAX).await?, Some(size)),
                None => (batches.take(1, usize::MAX).await?, Some(0)),
            };
            if expected.is_some_and(|expected| count(&run) != expected) {
                refuse!("the computed columns do not have one row for each row of the file");
            }
            Ok(next.map(|(part, _)| ((part, run), (batches, sizes, end))))
        })
    }

    async fn take_below(&mut self, end: u64) -> Result<Vec<RecordBatch>> {
        let mut run = Vec::new();
        while let Some(batch) = self.next(usize::MAX).await? {
            let below = row_indices(&batch).partition_point(|&index| index < end);
            run.push(batch.slice(0, below));
            if below < batch.num_rows() {
                self.rest = Some(batch.slice(below, batch.num_rows() - below));
                break;
            }
        }
        Ok(run)
    }

    async fn take(&mut self, mut rows: usize, mut bytes: usize) -> Result<Vec<RecordBatch>> {
        let mut run = Vec::new();
        while rows > 0
            && bytes > 0
            && let Some(batch) = self.next(rows).await?
        {
            rows -= batch.num_rows();
            let sizes = batch
                .columns()
                .iter()
                .map(|array| array.to_data().get_slice_memory_size().unwrap_or(0));
            bytes = bytes.saturating_sub(sizes.sum());
            run.push(batch);
        }
        Ok(run)
    }
}

pub(crate) fn count(batches: &[RecordBatch]) -> usize {
    batches.iter().map(RecordBatch::num_rows).sum()
}

/// The last column, which has each row's index in a table.
pub(crate) fn row_indices(batch: &RecordBatch) -> &[u64] {
    batch.columns()[batch.num_columns() - 1].as_primitive::<UInt64Type>().values()
}
