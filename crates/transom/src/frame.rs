//! A data frame as a table: the caller's batches, in their order and never copied.
//!
//! DataFusion's `MemTable` sorts batches by size when it splits them, and its scans cut them into
//! small pieces. A window wants neither, so a frame is scanned as it stands, and is cut into
//! consecutive slices only below an operator that gains from it.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{ColumnStatistics, Result, Statistics, project_schema};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::memory::MemoryStream;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use transom_core::Answer;

use crate::Error;

#[derive(Debug)]
pub(crate) struct Frame {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Frame {
    /// Drops the schema's own metadata, which describes this table and not a query's result.
    pub fn new(schema: &Schema, batches: Vec<RecordBatch>) -> crate::Result<Self> {
        let schema = Arc::new(Schema::new(schema.fields().clone()));
        let conform = |batch: RecordBatch| {
            let (_, columns, rows) = batch.into_parts();
            let options = arrow::array::RecordBatchOptions::new().with_row_count(Some(rows));
            RecordBatch::try_new_with_options(schema.clone(), columns, &options)
                .map_err(|error| Error::data(format!("the rows do not fit the table: {error}")))
        };
        let batches = batches.into_iter().map(conform).collect::<crate::Result<_>>()?;
        Ok(Self { schema, batches })
    }

    /// Whether the categories of a dictionary column are listed in the order of their text.
    pub fn categories_ascend(&self, column: &str) -> bool {
        let dictionaries = self
            .batches
            .iter()
            .filter_map(|batch| batch.column_by_name(column)?.as_any_dictionary_opt());
        let mut texts = dictionaries.map(|dictionary| cast(dictionary.values(), &DataType::Utf8));
        texts.all(|texts| texts.is_ok_and(|texts| texts.as_string::<i32>().iter().is_sorted()))
    }

    pub fn stream(&self) -> Result<SendableRecordBatchStream> {
        Ok(Box::pin(MemoryStream::try_new(self.batches.clone(), self.schema(), None)?))
    }

    /// A frame of these rows followed by `more`.
    pub fn extended(&self, more: Vec<RecordBatch>) -> crate::Result<Self> {
        Self::new(&self.schema, [self.batches.clone(), more].concat())
    }
}

#[async_trait]
impl TableProvider for Frame {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = self.batches.iter().map(RecordBatch::num_rows).sum();
        Some(Statistics::new_unknown(&self.schema).with_num_rows(Precision::Exact(rows)))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&[usize]>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let batches = match projection {
            Some(columns) => {
                self.batches.iter().map(|batch| batch.project(columns)).collect::<Result<_, _>>()?
            }
            None => self.batches.clone(),
        };
        Ok(Arc::new(FrameExec::new(project_schema(&self.schema, projection)?, vec![batches])))
    }
}

#[derive(Debug)]
struct FrameExec {
    /// Consecutive runs of rows.
    partitions: Vec<Vec<RecordBatch>>,
    properties: Arc<PlanProperties>,
}

impl FrameExec {
    fn new(schema: SchemaRef, partitions: Vec<Vec<RecordBatch>>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let properties = Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative));
        Self { partitions, properties }
    }

    /// The same rows in slices of at most `rows`, shared among at most `threads` partitions.
    fn sliced(&self, rows: usize, threads: usize) -> Option<Self> {
        let batches = || self.partitions.iter().flatten();
        if batches().map(RecordBatch::num_rows).sum::<usize>() <= rows {
            return None;
        }
        let slices: Vec<_> = batches()
            .flat_map(|batch| {
                let starts = (0..batch.num_rows()).step_by(rows);
                starts.map(|start| batch.slice(start, rows.min(batch.num_rows() - start)))
            })
            .collect();
        let partitions = slices.chunks(slices.len().div_ceil(threads)).map(<[_]>::to_vec).collect();
        Some(Self::new(self.schema(), partitions))
    }
}

impl DisplayAs for FrameExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let title = if format == DisplayFormatType::TreeRender { "" } else { "FrameExec: " };
        write!(f, "{title}partitions={}", self.partitions.len())
    }
}

impl ExecutionPlan for FrameExec {
    fn name(&self) -> &str {
        "FrameExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = self.partitions[partition].clone();
        Ok(Box::pin(cooperative(MemoryStream::try_new(batches, self.schema(), None)?)))
    }

    fn statistics_from_inputs(
        &self,
        _inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let chosen = args.partition().map_or(&self.partitions[..], |i| &self.partitions[i..=i]);
        let total = |count: &dyn Fn(&RecordBatch) -> usize| {
            Precision::Exact(chosen.iter().flatten().map(count).sum())
        };
        let column = |index| ColumnStatistics {
            null_count: total(&|batch| batch.column(index).logical_null_count()),
            ..ColumnStatistics::new_unknown()
        };
        Ok(Arc::new(Statistics {
            num_rows: total(&RecordBatch::num_rows),
            total_byte_size: Precision::Absent,
            column_statistics: (0..self.schema().fields().len()).map(column).collect(),
        }))
    }
}

/// Slices the frames that expressions, joins and groupings read, so that those run in cache and on all
/// threads. It must run before DataFusion decides how to distribute rows.
#[derive(Debug)]
pub(crate) struct SliceFrames;

impl PhysicalOptimizerRule for SliceFrames {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        slice_frames(plan, None, config).data()
    }

    fn name(&self) -> &str {
        "slice_frames"
    }

    fn schema_check(&self) -> bool {
        false
    }
}

/// `rows` is the size of batch that the plan's reader would like, if it gains from slices.
fn slice_frames(
    plan: Arc<dyn ExecutionPlan>,
    rows: Option<usize>,
    config: &ConfigOptions,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    if let Some(rows) = rows
        && let Some(frame) = plan.downcast_ref::<FrameExec>()
        && let Some(sliced) = frame.sliced(rows, config.execution.target_partitions)
    {
        return Ok(Transformed::yes(Arc::new(sliced)));
    }
    // A projection passes its batches on as they are, and each costs the caller some microseconds.
    let is_projection = plan.is::<ProjectionExec>();
    let mut sizes =
        plan.benefits_from_input_partitioning().into_iter().map(|gains| match is_projection {
            true => rows.or(gains.then_some(Answer::CHUNK)),
            false => gains.then(|| config.execution.batch_size.get()),
        });
    plan.map_children(|child| slice_frames(child, sizes.next().flatten(), config))
}
