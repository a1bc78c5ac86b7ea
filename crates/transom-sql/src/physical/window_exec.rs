//! The window operator.
//!
//! It reads all of its input and keeps the batches as they are, or writes them to disk if they do
//! not fit. The core reads their keys and arguments and returns result columns; a second step puts
//! those beside the other columns.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, resources_datafusion_err};

use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput, Time,
};
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use transom_core::{Answer, Context, Error, Plan, ResultBatch};

use super::fan_out::{Batches, FanOut};
use super::intake::{Input, Intake, memory_limit};
use super::kernel::run_kernel;
use super::nodes::{Node, Windows};
use crate::from_core;

/// Evaluates window calls. Its output partitions, one after another, have the rows in input order.
#[derive(Clone, Debug)]
pub struct WindowExec {
    input: Arc<dyn ExecutionPlan>,
    plan: Arc<Plan>,
    outputs: Arc<[Source]>,
    context: Context,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    /// Whether the reader gains from small batches, which stay in the cache and can be shared out.
    slices: bool,
    running: Arc<FanOut>,
}

/// Where an output column comes from.
#[derive(Clone, Copy, Debug)]
enum Source {
    Input(usize),
    Call(usize),
}

impl WindowExec {
    pub(super) fn new(
        input: Arc<dyn ExecutionPlan>,
        plan: Plan,
        node: &Node,
        windows: &Windows,
        context: Context,
    ) -> Result<Self> {
        let width = node.input.schema().fields().len();
        let source = |&at: &usize| at.checked_sub(width).map_or(Source::Input(at), Source::Call);
        let outputs: Arc<[Source]> = windows.outputs.iter().map(source).collect();
        let input_schema = input.schema();
        let fields = outputs.iter().zip(node.schema.fields()).map(|(source, promised)| {
            let field = match *source {
                Source::Input(index) => input_schema.field(index).clone(),
                Source::Call(index) => Field::new("", plan.result_types()[index].clone(), true),
            };
            field.with_name(promised.name()).with_metadata(promised.metadata().clone())
        });
        let metadata = node.schema.metadata().clone();
        let schema = Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata);
        let rows = StatisticsContext::new().compute(&*input, &StatisticsArgs::new())?.num_rows;
        let is_small = rows.get_value().is_some_and(|&rows| rows <= Answer::CHUNK);
        let partitions = if windows.is_last || is_small { 1 } else { context.threads() };
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(Arc::new(schema)),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Final,
            input.boundedness(),
        ));
        let slices = !windows.is_last;
        let (metrics, running) = Default::default();
        Ok(Self {
            input,
            plan: Arc::new(plan),
            outputs,
            context,
            properties,
            metrics,
            slices,
            running,
        })
    }

    /// The calls, on the columns of the operator's input.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Picks the operator's output from what stands for its input's columns and its calls' results.
    pub fn outputs<T: Copy>(&self, input: &[T], results: &[T]) -> Vec<T> {
        let pick = |source: &Source| match *source {
            Source::Input(index) => input[index],
            Source::Call(index) => results[index],
        };
        self.outputs.iter().map(pick).collect()
    }

    /// Reads the input and evaluates the calls. Returns the batches of each output partition.
    async fn evaluate(self, task: Arc<TaskContext>, timer: Time) -> Result<Vec<Batches>> {
        let intake = Intake::new(self.plan.clone(), &task);
        let pages = match intake.read(&*self.input, task.clone()).await? {
            Input::Spilled(pages) => pages,
            Input::Held(batches) => match self.in_memory(batches, &intake, timer.clone()).await? {
                (Ok(answer), batches) => return Ok(self.beside(batches, answer, intake)),
                // The rows fit, but lists or text as results do not.
                (Err(Error::TooLarge(_)), batches) => intake.spill(batches).await?,
                (Err(error), _) => return Err(from_core(error)),
            },
        };
        let (plan, room, limit) = (self.plan.clone(), intake.room()?, memory_limit(&task));
        let run = move |context: &Context| {
            let _timer = timer.timer();
            plan.evaluate_pages(pages, room, context).map_err(|error| match (error, limit) {
                (Error::FrameTooLarge { function }, Some(limit)) => resources_datafusion_err!(
                    "one frame of {function} does not fit in {} MB",
                    limit as f64 / 1e6
                ),
                (error, _) => from_core(error),
            })
        };
        let pages = run_kernel(self.context.clone(), &intake.held, usize::MAX, run).await?;
        let (outputs, schema) = (self.outputs.clone(), self.schema());
        let width = self.input.schema().fields().len();
        Ok(self.share_out(pages, move |page| {
            let columns = outputs.iter().map(|source| match *source {
                Source::Input(index) => page.read(index),
                Source::Call(index) => page.read(width + index),
            });
            batch_of(columns.collect::<Result<_, _>>().map_err(from_core)?, page.rows(), &schema)
        }))
    }

    async fn in_memory(
        &self,
        batches: Vec<RecordBatch>,
        intake: &Intake,
        timer: Time,
    ) -> Result<(Result<Answer, Error>, Vec<RecordBatch>)> {
        let (plan, rows) = (self.plan.clone(), batches.iter().map(RecordBatch::num_rows).sum());
        let run = move |context: &Context| {
            let _timer = timer.timer();
            Ok((plan.answer(&batches, context), batches))
        };
        run_kernel(self.context.clone(), &intake.held, rows, run).await
    }

    /// The intake's reservation lasts until the last batch has been read.
    fn beside(
        &self,
        batches: Vec<RecordBatch>,
        answer: Answer,
        intake: Arc<Intake>,
    ) -> Vec<Batches> {
        let (outputs, schema) = (self.outputs.clone(), self.schema());
        let pieces = pieces(
            batches,
            if self.slices || answer.is_chunked() { Answer::CHUNK } else { usize::MAX },
        );
        self.share_out(pieces, move |(first, batch)| {
            let _held = &intake;
            let results = answer.slice(first..first + batch.num_rows()).map_err(from_core)?;
            assemble(&batch, &results, &outputs, &schema)
        })
    }

    /// Gives each output partition some consecutive pieces, which become batches as they are read.
    fn share_out<T: Send + 'static>(
        &self,
        pieces: Vec<T>,
        batch: impl Fn(T) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Vec<Batches> {
        let count = self.properties.partitioning.partition_count();
        let (share, mut pieces) = (pieces.len().div_ceil(count), pieces.into_iter());
        let batch = Arc::new(batch);
        let partition = |_| {
            let (own, batch) = (Vec::from_iter(pieces.by_ref().take(share)), batch.clone());
            stream::iter(own).map(move |piece| batch(piece)).boxed()
        };
        (0..count).map(partition).collect()
    }
}

/// The batches in pieces of at most `most` rows, each with the number of its first row.
fn pieces(batches: Vec<RecordBatch>, most: usize) -> Vec<(usize, RecordBatch)> {
    let (mut pieces, mut first) = (Vec::new(), 0);
    for batch in batches {
        let rows = batch.num_rows();
        let piece = |start| (first + start, batch.slice(start, most.min(rows - start)));
        pieces.extend((0..rows).step_by(most).map(piece));
        first += rows;
    }
    pieces
}

/// Puts one batch's results beside the columns that pass through.
fn assemble(
    batch: &RecordBatch,
    results: &ResultBatch,
    outputs: &[Source],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let columns = outputs.iter().map(|source| match (*source, &results.rows) {
        (Source::Call(index), _) => Ok(results.columns[index].clone()),
        (Source::Input(index), None) => Ok(batch.column(index).clone()),
        (Source::Input(index), Some(rows)) => take(batch.column(index), rows, None),
    });
    let columns = columns.collect::<Result<_, _>>()?;
    let rows = results.rows.as_ref().map_or(batch.num_rows(), |rows| rows.len());
    batch_of(columns, rows, schema)
}

fn batch_of(columns: Vec<ArrayRef>, rows: usize, schema: &SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

impl DisplayAs for WindowExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        let lines = self.plan.explain();
        match format {
            DisplayFormatType::TreeRender => f.write_str(&lines.join("\n")),
            _ => write!(f, "{}:\n      {}", self.name(), lines.join("\n      ")),
        }
    }
}

impl ExecutionPlan for WindowExec {
    fn name(&self) -> &str {
        "TransomWindowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    // `maintains_input_order` stays false. If it were true, the optimizer would move an outer ORDER
    // BY under the operator, and so change the order of ties.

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
        let (metrics, running) = Default::default();
        Ok(Arc::new(Self {
            input: children.swap_remove(0),
            metrics,
            running,
            ..Self::clone(&self)
        }))
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let timer = metrics.elapsed_compute().clone();
        // The copy must not keep alive the evaluation that holds it.
        let evaluate = || Self { running: Arc::default(), ..self.clone() }.evaluate(task, timer);
        let count = self.properties.partitioning.partition_count();
        let batches = self.running.partition(partition, count, evaluate);
        let batches = batches.map_ok(move |batch| batch.record_output(&metrics));
        Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(self.schema(), batches))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn child_stats_requests(&self, _: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(None)]
    }

    /// The number of rows helps to plan joins. A rank limit makes it an estimate.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let shares = args.partition().map_or(1, |_| self.properties.partitioning.partition_count());
        let rows = inputs[0].num_rows.to_inexact().map(|rows| rows / shares);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }
}
