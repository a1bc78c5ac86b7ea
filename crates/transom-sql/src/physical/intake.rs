//! Takes in a window's input: into memory while it fits beside the work on it, and else onto disk.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{TryStreamExt, future};
use transom_core::{Answer, Page, Plan, SpillFile};

use crate::from_core;

/// The rest is for the operators around this one, and for what estimates miss.
fn share_of(limit: usize) -> usize {
    limit / 3 * 2
}

pub(super) fn memory_limit(task: &TaskContext) -> Option<usize> {
    match task.memory_pool().memory_limit() {
        MemoryLimit::Finite(bytes) => Some(bytes),
        MemoryLimit::Infinite | MemoryLimit::Unknown => None,
    }
}

pub enum Input {
    Held(Vec<RecordBatch>),
    Spilled(Vec<Page>),
}

pub struct Intake {
    plan: Arc<Plan>,
    limit: Option<usize>,
    pub held: MemoryReservation,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    buffers: RecordBatchMemoryCounter,
    rows: usize,
    /// Set once a batch has not fitted.
    file: Option<SpillFile>,
}

/// One partition of the input: its pages, and then its batches.
type Taken = (Vec<Page>, Vec<RecordBatch>);

impl Intake {
    pub fn new(plan: Arc<Plan>, task: &TaskContext) -> Arc<Self> {
        let held = MemoryConsumer::new("window functions")
            .with_can_spill(true)
            .register(task.memory_pool());
        Arc::new(Self { plan, limit: memory_limit(task), held, tally: Mutex::default() })
    }

    /// Reads all partitions at once, and gives their rows in input order.
    pub async fn read(
        self: &Arc<Self>,
        input: &dyn ExecutionPlan,
        task: Arc<TaskContext>,
    ) -> Result<Input> {
        let start = |index| Ok(self.clone().read_partition(input.execute(index, task.clone())?));
        let taken = match input.output_partitioning().partition_count() {
            1 => vec![start(0)?.await?],
            count => {
                let tasks = (0..count).map(|index| start(index).map(SpawnedTask::spawn));
                let join = async |task: SpawnedTask<_>| {
                    task.join_unwind()
                        .await
                        .map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
                };
                future::try_join_all(tasks.collect::<Result<Vec<_>>>()?.into_iter().map(join))
                    .await?
            }
        };
        if self.tally().file.is_none() {
            // The core asks for its working memory itself.
            self.held.resize(self.tally().buffers.memory_usage());
            return Ok(Input::Held(taken.into_iter().flat_map(|(_, batches)| batches).collect()));
        }
        let mut all = Vec::new();
        for (pages, batches) in taken {
            all.extend(pages);
            all.extend(self.spill(batches).await?);
        }
        Ok(Input::Spilled(all))
    }

    async fn read_partition(
        self: Arc<Self>,
        mut input: SendableRecordBatchStream,
    ) -> Result<Taken> {
        let (mut pages, mut batches) = Taken::default();
        while let Some(batch) = input.try_next().await? {
            let fits = self.admit(&batch);
            batches.push(batch);
            if !fits {
                pages.extend(self.spill(std::mem::take(&mut batches)).await?);
            }
        }
        Ok((pages, batches))
    }

    fn admit(&self, batch: &RecordBatch) -> bool {
        let mut tally = self.tally();
        tally.rows = tally.rows.saturating_add(batch.num_rows());
        if tally.file.is_some() || tally.rows > Plan::MOST_ROWS {
            return false;
        }
        let Some(limit) = self.limit else { return true };
        tally.buffers.count_batch(batch);
        // A result that is text is about as large as the column that it comes from.
        let copies =
            if self.plan.result_types().iter().all(DataType::is_primitive) { 1 } else { 2 };
        let bytes = copies * tally.buffers.memory_usage() + self.plan.working_bytes(tally.rows);
        bytes <= share_of(limit) && self.held.try_resize(bytes).is_ok()
    }

    pub async fn spill(&self, batches: Vec<RecordBatch>) -> Result<Vec<Page>> {
        let file = match &mut self.tally().file {
            Some(file) => file.clone(),
            none => none.insert(SpillFile::new().map_err(from_core)?).clone(),
        };
        let mut pages = Vec::new();
        for batch in batches {
            for start in (0..batch.num_rows()).step_by(Answer::CHUNK) {
                let rows = batch.slice(start, Answer::CHUNK.min(batch.num_rows() - start));
                pages.extend(self.plan.spill(&rows, &file, self.most_room()).map_err(from_core)?);
                // So that a query can be stopped while gigabytes are written.
                tokio::task::yield_now().await;
            }
        }
        Ok(pages)
    }

    /// Reserves memory for evaluating spilled input, as much as other operators have left.
    pub fn room(&self) -> Result<usize> {
        let mut bytes = self.most_room();
        while let Err(error) = self.held.try_resize(bytes) {
            bytes /= 2;
            if bytes <= self.most_room() / 32 {
                return Err(error);
            }
        }
        Ok(bytes)
    }

    /// Without a limit, only an input of billions of rows is spilled.
    fn most_room(&self) -> usize {
        self.limit.map_or(u32::MAX as usize, share_of)
    }

    fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
