//! `ORDER BY` on the core's radix sort.
//!
//! DataFusion sorts each batch by comparison, and merges them all on one thread. But a row's place
//! in the result is its `row_number() OVER (ORDER BY ..)`. So the core numbers the rows from their
//! keys alone, and all threads then gather them. Ties keep input order.
//!
//! Rows that turn out not to fit in memory are handed to DataFusion's sort after all, which spills.

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::interleave;
use arrow::datatypes::{Field, Int64Type, Schema, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{DataFusionError, Result};
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{LexOrdering, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use transom_core::{Call, Context, Function, Plan, SortKey, Window};
use transom_sql::{execute_in_order, run_kernel};

/// What numbering a row takes, beside the row itself.
const WORKING_BYTES: usize = 64;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Replaces the sorts that have no limit. It runs last, when every ordering has been settled.
#[derive(Debug)]
pub(crate) struct SortOnCore(pub Context);

impl PhysicalOptimizerRule for SortOnCore {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.replace(plan, false).data()
    }

    fn name(&self) -> &str {
        "sort_on_core"
    }

    fn schema_check(&self) -> bool {
        false
    }
}

impl SortOnCore {
    /// `merged` says that the plan's partitions are merged into one, so that it may as well give one.
    fn replace(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        merged: bool,
    ) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
        let merges =
            plan.is::<SortPreservingMergeExec>() || (merged && plan.is::<ProjectionExec>());
        plan.map_children(|input| self.replace(input, merges))?.transform_data(|plan| {
            let whole = merged || plan.output_partitioning().partition_count() == 1;
            let sort =
                plan.downcast_ref::<SortExec>().filter(|sort| whole && sort.fetch().is_none());
            Ok(match sort.and_then(|sort| RadixSortExec::like(sort, &self.0)) {
                Some(ours) => Transformed::yes(Arc::new(ours) as _),
                None => Transformed::no(plan),
            })
        })
    }
}

#[derive(Clone, Debug)]
struct RadixSortExec {
    input: Arc<dyn ExecutionPlan>,
    ordering: LexOrdering,
    keys: SchemaRef,
    numbering: Arc<Plan>,
    context: Context,
    properties: Arc<PlanProperties>,
}

impl RadixSortExec {
    /// There is none if the core cannot order the keys.
    fn like(sort: &SortExec, context: &Context) -> Option<Self> {
        let (input, ordering) = (sort.input().clone(), sort.expr().clone());
        let (mut fields, mut window) = (Vec::new(), Window::default());
        for (column, key) in ordering.iter().enumerate() {
            let (descending, nulls_first) = (key.options.descending, key.options.nulls_first);
            fields.push(Field::new("", key.expr.data_type(&input.schema()).ok()?, true));
            window.order_by.push(SortKey { column, descending, nulls_first });
        }
        let keys = Arc::new(Schema::new(fields));
        let call = Call::new(Function::named("row_number")?, Vec::new(), window);
        let numbering = Arc::new(Plan::new(keys.clone(), vec![call]).ok()?);
        let properties = PlanProperties::clone(sort.properties());
        let properties =
            Arc::new(properties.with_partitioning(Partitioning::UnknownPartitioning(1)));
        Some(Self { input, ordering, keys, numbering, context: context.clone(), properties })
    }

    /// For each row of the result, the batch and the row in it.
    fn order(&self, batches: &[RecordBatch], context: &Context) -> Result<Vec<(u32, u32)>> {
        let keys_of = |batch: &RecordBatch| -> Result<_> {
            let keys = self
                .ordering
                .iter()
                .map(|key| key.expr.evaluate(batch)?.into_array(batch.num_rows()));
            Ok(RecordBatch::try_new(self.keys.clone(), keys.collect::<Result<_>>()?)?)
        };
        let keys = batches.iter().map(keys_of).collect::<Result<Vec<_>>>()?;
        let numbers = self.numbering.evaluate(&keys, &Context { memory: None, ..context.clone() });
        let numbers = numbers.map_err(|error| DataFusionError::External(error.into()))?;
        let mut order = vec![(0, 0); batches.iter().map(RecordBatch::num_rows).sum()];
        for (numbers, batch) in numbers.iter().zip(0..) {
            for (&number, row) in
                numbers.columns[0].as_primitive::<Int64Type>().values().iter().zip(0..)
            {
                order[number as usize - 1] = (batch, row);
            }
        }
        Ok(order)
    }

    async fn sorted(self, task: Arc<TaskContext>) -> Result<Batches> {
        let held =
            MemoryConsumer::new("ORDER BY").with_can_spill(true).register(task.memory_pool());
        let is_limited = !matches!(task.memory_pool().memory_limit(), MemoryLimit::Infinite);
        let mut input = execute_in_order(self.input.clone(), task.clone())?;
        let (mut batches, mut rows, mut counter) = (Vec::new(), 0, RecordBatchMemoryCounter::new());
        while let Some(batch) = input.try_next().await? {
            let mut bytes = || counter.count_batch(&batch) + batch.num_rows() * WORKING_BYTES;
            rows += batch.num_rows();
            let fits = rows <= Plan::MOST_ROWS && (!is_limited || held.try_grow(bytes()).is_ok());
            batches.push(batch);
            if !fits {
                return self.spilling(stream::iter(batches).map(Ok).chain(input).boxed(), task);
            }
        }
        self.in_memory(batches, held, &task).await
    }

    fn spilling(self, rows: Batches, task: Arc<TaskContext>) -> Result<Batches> {
        let rows = Arc::new(Begun(self.schema(), Mutex::new(Some(rows))));
        let input = StreamingTableExec::try_new(self.schema(), vec![rows], None, [], false, None)?;
        Ok(SortExec::new(self.ordering, Arc::new(input)).execute(0, task)?.boxed())
    }

    async fn in_memory(
        self,
        batches: Vec<RecordBatch>,
        held: MemoryReservation,
        task: &TaskContext,
    ) -> Result<Batches> {
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        // Gathering has a cost for each input batch, which enough rows must share.
        let size = task.session_config().batch_size().max(16 * batches.len());
        let (context, ahead) = (self.context.clone(), 2 * self.context.threads());
        let run = move |context: &Context| Ok(Arc::new((self.order(&batches, context)?, batches)));
        let sorted = run_kernel(context, &held, rows, run).await?;
        let start = move |start: usize| {
            let (sorted, _until_the_last_batch) = (sorted.clone(), &held);
            let work = async move { gather(&sorted.1, &sorted.0[start..rows.min(start + size)]) };
            async move {
                if rows <= size {
                    return work.await;
                }
                let done = SpawnedTask::spawn(work).join_unwind().await;
                done.map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
            }
        };
        Ok(stream::iter((0..rows).step_by(size)).map(start).buffered(ahead).boxed())
    }
}

/// An input that is already running, as a plan's source.
struct Begun(SchemaRef, Mutex<Option<Batches>>);

impl fmt::Debug for Begun {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Begun")
    }
}

impl PartitionStream for Begun {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let rows = self.1.lock().ok().and_then(|mut rows| rows.take()).expect("it is run once");
        Box::pin(RecordBatchStreamAdapter::new(self.0.clone(), rows))
    }
}

fn gather(batches: &[RecordBatch], rows: &[(u32, u32)]) -> Result<RecordBatch> {
    let rows: Vec<_> = rows.iter().map(|&(batch, row)| (batch as usize, row as usize)).collect();
    let column = |column| {
        let arrays: Vec<&dyn Array> = batches.iter().map(|batch| &**batch.column(column)).collect();
        interleave(&arrays, &rows)
    };
    let columns = (0..batches[0].num_columns()).map(column).collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(batches[0].schema(), columns, &options)?)
}

impl DisplayAs for RadixSortExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let title = if format == DisplayFormatType::TreeRender { "" } else { "RadixSortExec: " };
        write!(f, "{title}{}", self.ordering)
    }
}

impl ExecutionPlan for RadixSortExec {
    fn name(&self) -> &str {
        "RadixSortExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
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
        Ok(Arc::new(Self { input: children.swap_remove(0), ..Self::clone(&self) }))
    }

    fn execute(&self, _: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = self.clone().sorted(task).try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
