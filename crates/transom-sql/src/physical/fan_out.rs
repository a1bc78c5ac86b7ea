//! One evaluation that feeds all the output partitions of an operator.

use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt};

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// The streams that no reader has taken yet. The evaluation stops when all of them are dropped.
#[derive(Default)]
pub struct FanOut(Mutex<Vec<Option<Batches>>>);

impl FanOut {
    /// One of `count` partitions. `evaluate` gives the batches of each, and may leave out the last
    /// ones if they are empty. It runs again only if a partition is asked for again.
    pub fn partition<F>(&self, index: usize, count: usize, evaluate: impl FnOnce() -> F) -> Batches
    where
        F: Future<Output = Result<Vec<Batches>>> + Send + 'static,
    {
        let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(batches) = waiting.get_mut(index).and_then(Option::take) {
            return batches;
        }
        let evaluated = evaluate()
            .map_ok(|runs| Arc::new(Self(Mutex::new(runs.into_iter().map(Some).collect()))))
            .map_err(Arc::new)
            .boxed()
            .shared();
        let partition = |index| {
            let batches = evaluated.clone().map_ok(move |runs| runs.take(index));
            let unshared = |error| Arc::try_unwrap(error).unwrap_or_else(DataFusionError::Shared);
            batches.map_err(unshared).try_flatten_stream().boxed()
        };
        *waiting = (0..count).map(|other| (other != index).then(|| partition(other))).collect();
        partition(index)
    }

    fn take(&self, index: usize) -> Batches {
        let mut runs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        runs.get_mut(index).and_then(Option::take).unwrap_or_else(|| stream::empty().boxed())
    }
}

impl Debug for FanOut {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("FanOut")
    }
}
