//! Reads a plan's partitions one after another, while all of them run.
//!
//! The partitions of a scan, taken in index order, are the rows in input order. DataFusion merges
//! them in the order in which their batches happen to arrive.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{
    Distribution, EquivalenceProperties, LexOrdering, OrderingRequirements, PhysicalExpr,
};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties,
};
use futures::{StreamExt, stream};
use tokio::sync::Semaphore;
use transom_core::own_bytes;

use super::intake::memory_limit;

/// How many bytes may wait in the partitions whose turn has not come.
const READ_AHEAD: usize = 256 << 20;

/// Runs all partitions of a plan at once, and streams their batches in index order. The later ones
/// pause when they are 256 MB ahead in all, or an eighth of the memory limit. Dropping the stream stops them.
///
/// # Panics
/// Outside a Tokio runtime, if the plan has several partitions.
pub fn execute_in_order(
    plan: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let read_ahead = memory_limit(&task).map_or(READ_AHEAD, |limit| READ_AHEAD.min(limit / 8));
    read_in_order(&plan, task, Some(read_ahead))
}

pub(super) fn read_in_order(
    plan: &Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
    read_ahead: Option<usize>,
) -> Result<SendableRecordBatchStream> {
    let count = plan.output_partitioning().partition_count();
    if count == 1 {
        return plan.execute(0, task);
    }
    let partitions = (0..count).map(|index| {
        let partition = plan.execute(index, task.clone())?;
        Ok(run_ahead(partition, read_ahead.map(|bytes| (bytes / count) as u32)))
    });
    let batches = stream::iter(partitions.collect::<Result<Vec<_>>>()?).flatten();
    Ok(Box::pin(RecordBatchStreamAdapter::new(plan.schema(), batches)))
}

/// Polls the input on a task of its own, as long as fewer than `limit` bytes wait to be read.
fn run_ahead(
    mut input: SendableRecordBatchStream,
    limit: Option<u32>,
) -> impl stream::Stream<Item = Result<RecordBatch>> {
    let cost = move |batch: &Result<RecordBatch>| match (batch, limit) {
        (Ok(batch), Some(limit)) => {
            batch.columns().iter().map(own_bytes).sum::<usize>().min(limit as usize)
        }
        _ => 0,
    };
    let room = Arc::new(Semaphore::new(limit.unwrap_or(0) as usize));
    let freed = room.clone();
    let mut builder = RecordBatchReceiverStream::builder(input.schema(), Semaphore::MAX_PERMITS);
    let sender = builder.tx();
    builder.spawn(async move {
        while let Some(batch) = input.next().await {
            let Ok(permit) = room.acquire_many(cost(&batch) as u32).await else { break };
            permit.forget();
            let failed = batch.is_err();
            if sender.send(batch).await.is_err() || failed {
                break;
            }
        }
        Ok(())
    });
    builder.build().inspect(move |batch| freed.add_permits(cost(batch)))
}

/// Yields its input's partitions as one, in index order.
#[derive(Debug)]
pub(super) struct InOrderExec {
    input: Arc<dyn ExecutionPlan>,
    /// The sort that the optimizer must leave in place.
    ordering: Option<LexOrdering>,
    properties: Arc<PlanProperties>,
}

impl InOrderExec {
    pub fn new(input: Arc<dyn ExecutionPlan>, ordering: Option<LexOrdering>) -> Self {
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(1),
            input.pipeline_behavior(),
            input.boundedness(),
        ));
        Self { input, ordering, properties }
    }
}

impl DisplayAs for InOrderExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        f.write_str(if format == DisplayFormatType::TreeRender { "" } else { self.name() })
    }
}

impl ExecutionPlan for InOrderExec {
    fn name(&self) -> &str {
        "InOrderExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match self.ordering {
            Some(_) => Distribution::SinglePartition,
            None => Distribution::UnspecifiedDistribution,
        }])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![self.ordering.clone().map(OrderingRequirements::from)]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(children.swap_remove(0), self.ordering.clone())))
    }

    fn execute(&self, _: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        execute_in_order(self.input.clone(), task)
    }
}
