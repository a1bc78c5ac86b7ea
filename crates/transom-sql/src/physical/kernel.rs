//! What any operator does to hand all of its input to the core.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryReservation};
use datafusion::physical_plan::ExecutionPlan;
use futures::TryStreamExt;
use transom_core::{Context, Error, MemoryBudget};

use super::in_order::read_in_order;

/// Up to this many rows are evaluated in less time than it takes to wake another thread.
const INLINE_ROWS: usize = 4096;

/// Reads every batch of a plan in input order, and counts them in `held`.
pub async fn read_all(
    plan: Arc<dyn ExecutionPlan>,
    task: &Arc<TaskContext>,
    held: &MemoryReservation,
) -> Result<Vec<RecordBatch>> {
    let is_limited = !matches!(task.memory_pool().memory_limit(), MemoryLimit::Infinite);
    let mut counter = RecordBatchMemoryCounter::new();
    let mut input = read_in_order(&plan, task.clone(), None)?;
    let mut batches = Vec::new();
    while let Some(batch) = input.try_next().await? {
        if is_limited {
            held.try_grow(counter.count_batch(&batch))?;
        }
        batches.push(batch);
    }
    Ok(batches)
}

/// Runs a kernel over so many `rows`, with working memory from the pool of `held`. Dropping the
/// future cancels it.
pub async fn run_kernel<T: Send + 'static>(
    context: Context,
    held: &MemoryReservation,
    rows: usize,
    kernel: impl FnOnce(&Context) -> Result<T> + Send + 'static,
) -> Result<T> {
    let cancel = CancelOnDrop::default();
    let memory: Arc<dyn MemoryBudget> = Arc::new(PoolBudget(held.new_empty()));
    let context = Context { memory: Some(memory), cancelled: cancel.0.clone(), ..context };
    if rows <= INLINE_ROWS {
        return kernel(&context);
    }
    let outcome = SpawnedTask::spawn_blocking(move || kernel(&context)).join_unwind().await;
    outcome.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}

#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Debug)]
struct PoolBudget(MemoryReservation);

impl MemoryBudget for PoolBudget {
    fn reserve(&self, bytes: usize) -> transom_core::Result<()> {
        self.0.try_grow(bytes).map_err(|error| Error::TooLarge(error.message().into_owned()))
    }
}
