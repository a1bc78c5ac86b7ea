//! The operator of an ASOF join. It holds both inputs, and keeps the order of the left one.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::projection::{
    EmbeddedProjection, ProjectionExec, try_embed_projection,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use futures::{TryFutureExt, stream};
use transom_core::{AsOfJoin, Context, ResultBatch};
use transom_sql::{from_core, read_all, run_kernel};

use super::asof::AsOf;

pub struct AsOfPlanner(pub Context);

#[async_trait]
impl ExtensionPlanner for AsOfPlanner {
    async fn plan_extension(
        &self,
        planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        planning: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(asof) = node.as_any().downcast_ref::<AsOf>() else { return Ok(None) };
        let side = |index: usize| -> Result<Side> {
            let (plan, operands) = asof.sides()[index];
            let compile =
                |expr| planner.create_physical_expr(expr, plan.schema(), session, planning);
            Ok(Side {
                input: Arc::clone(&inputs[index]),
                operands: operands.iter().map(compile).collect::<Result<_>>()?,
            })
        };
        let outputs = (0..node.schema().fields().len()).collect();
        let properties = properties(node.schema().as_arrow().clone());
        let (join, context) = (asof.join.clone(), self.0.clone());
        Ok(Some(Arc::new(AsOfExec {
            left: side(0)?,
            right: side(1)?,
            join,
            outputs,
            context,
            properties,
        })))
    }
}

fn properties(schema: Schema) -> Arc<PlanProperties> {
    let equivalences = EquivalenceProperties::new(Arc::new(schema));
    let one = Partitioning::UnknownPartitioning(1);
    Arc::new(PlanProperties::new(equivalences, one, EmissionType::Final, Boundedness::Bounded))
}

#[derive(Clone, Debug)]
struct Side {
    input: Arc<dyn ExecutionPlan>,
    operands: Vec<Arc<dyn PhysicalExpr>>,
}

impl Side {
    /// The operands of each batch.
    fn operands(&self, batches: &[RecordBatch]) -> Result<Vec<RecordBatch>> {
        let evaluate = |batch: &RecordBatch| {
            let column = |operand: &Arc<dyn PhysicalExpr>| {
                operand.evaluate(batch)?.into_array(batch.num_rows())
            };
            let columns = self.operands.iter().map(column).collect::<Result<Vec<_>>>()?;
            let fields = columns.iter().map(|it| Field::new("", it.data_type().clone(), true));
            Ok(RecordBatch::try_new(Arc::new(Schema::new(fields.collect::<Vec<_>>())), columns)?)
        };
        batches.iter().map(evaluate).collect()
    }
}

#[derive(Clone, Debug)]
struct AsOfExec {
    left: Side,
    right: Side,
    join: AsOfJoin,
    /// Positions among the left side's columns followed by the right side's.
    outputs: Vec<usize>,
    context: Context,
    properties: Arc<PlanProperties>,
}

impl AsOfExec {
    fn joined(
        &self,
        left: Vec<RecordBatch>,
        mut right: Vec<RecordBatch>,
        context: &Context,
    ) -> Result<Vec<RecordBatch>> {
        // The kernel learns the types from a batch.
        right.push(RecordBatch::new_empty(self.right.input.schema()));
        let width = self.left.input.schema().fields().len();
        let wanted: Vec<_> =
            self.outputs.iter().filter_map(|index| index.checked_sub(width)).collect();
        let values =
            right.iter().map(|batch| batch.project(&wanted)).collect::<Result<Vec<_>, _>>()?;
        let operands = (self.left.operands(&left)?, self.right.operands(&right)?);
        let results =
            self.join.evaluate(&operands.0, &operands.1, &values, context).map_err(from_core)?;

        let assemble = |(batch, result): (&RecordBatch, ResultBatch)| {
            let mut found = result.columns.into_iter();
            let columns = self.outputs.iter().filter_map(|&index| {
                match (batch.columns().get(index), &result.rows) {
                    (None, _) => found.next().map(Ok),
                    (Some(column), None) => Some(Ok(Arc::clone(column))),
                    (Some(column), Some(rows)) => Some(take(column, rows, None)),
                }
            });
            let columns = columns.collect::<Result<_, _>>()?;
            let rows = result.rows.as_ref().map_or(batch.num_rows(), |rows| rows.len());
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            Ok(RecordBatch::try_new_with_options(self.schema(), columns, &options)?)
        };
        left.iter().zip(results).map(assemble).collect()
    }
}

impl DisplayAs for AsOfExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.join)
    }
}

impl EmbeddedProjection for AsOfExec {
    fn with_projection(&self, projection: Option<Vec<usize>>) -> Result<Self> {
        let Some(projection) = projection else { return Ok(self.clone()) };
        let outputs = projection.iter().map(|index| self.outputs[*index]).collect();
        Ok(Self {
            outputs,
            properties: properties(self.schema().project(&projection)?),
            ..self.clone()
        })
    }
}

impl ExecutionPlan for AsOfExec {
    fn name(&self) -> &str {
        "TransomAsOfJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.left.input, &self.right.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; 2]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let mut operands = self.left.operands.iter().chain(&self.right.operands);
        operands.try_fold(TreeNodeRecursion::Continue, |next, operand| {
            next.visit_sibling(|| visit(operand))
        })
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut exec = Arc::unwrap_or_clone(self);
        (exec.left.input, exec.right.input) = (children.remove(0), children.remove(0));
        Ok(Arc::new(exec))
    }

    /// Saves fetching the right side's keys, which a query seldom selects.
    fn try_swapping_with_projection(
        &self,
        projection: &ProjectionExec,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        try_embed_projection(projection, self)
    }

    fn execute(&self, _: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let exec = self.clone();
        let batches = async move {
            let held = MemoryConsumer::new("ASOF join").register(task.memory_pool());
            let read = |side: &Side| read_all(Arc::clone(&side.input), &task, &held);
            let (left, right) = futures::try_join!(read(&exec.left), read(&exec.right))?;
            let rows = left.iter().chain(&right).map(RecordBatch::num_rows).sum();
            let context = exec.context.clone();
            let joined =
                run_kernel(context, &held, rows, move |context| exec.joined(left, right, context));
            Ok(stream::iter(joined.await?.into_iter().map(move |batch| {
                let _until_the_last_batch = &held;
                Ok(batch)
            })))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.try_flatten_stream())))
    }
}
