//! The plan node that reads a [`FileTable`].
//!
//! Each partition is a run of parts in file order, and decodes ahead on all threads. So all cores
//! work whether the partitions are read at once or one after another.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use crate::FileTable;

/// Every partition holds a part for each thread, so their number is kept small.
const MAX_PARTITIONS: usize = 8;

#[derive(Debug)]
pub(crate) struct FileScanExec {
    table: FileTable,
    columns: Arc<[usize]>,
    partitions: Vec<Vec<usize>>,
    properties: Arc<PlanProperties>,
}

impl FileScanExec {
    pub fn new(
        table: FileTable,
        columns: Vec<usize>,
        parts: Vec<usize>,
        partitions: usize,
    ) -> Result<Self> {
        let count = partitions.min(parts.len()).clamp(1, MAX_PARTITIONS);
        let share =
            |index| parts[parts.len() * index / count..parts.len() * (index + 1) / count].to_vec();
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(Arc::new(table.schema().project(&columns)?)),
            Partitioning::UnknownPartitioning(count),
            EmissionType::Incremental,
            Boundedness::Bounded,
        ));
        Ok(Self {
            table,
            columns: columns.into(),
            partitions: (0..count).map(share).collect(),
            properties,
        })
    }
}

impl DisplayAs for FileScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let schema = self.schema();
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        let read: usize = self.partitions.iter().map(Vec::len).sum();
        let (path, all) = (self.table.path().display(), self.table.parts().len());
        write!(f, "FileScanExec: {path}, parts={read} of {all}, columns=[{}]", names.join(", "))
    }
}

impl ExecutionPlan for FileScanExec {
    fn name(&self) -> &str {
        "FileScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let partitions =
            args.partition().map_or(&self.partitions[..], |index| &self.partitions[index..=index]);
        let rows = partitions.iter().flatten().map(|&part| self.table.parts()[part].rows).sum();
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Exact(rows))))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let parts = self.partitions[partition].clone();
        let batches = read_in_order(self.table.clone(), parts, self.columns.clone(), self.schema());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.err_into())))
    }
}

/// The rows of `parts`. `schema` describes `columns`.
fn read_in_order(
    table: FileTable,
    parts: Vec<usize>,
    columns: Arc<[usize]>,
    schema: SchemaRef,
) -> impl Stream<Item = crate::Result<RecordBatch>> {
    let context = table.context().clone();
    context.progress.plan(parts.iter().map(|&part| table.parts()[part].bytes).sum());
    let ahead = context.threads() + 1;
    let read = move |part| {
        let (table, columns, schema) = (table.clone(), columns.clone(), schema.clone());
        context.spawn(move || {
            let batches = table.read(part, &columns, &schema, None)?;
            table.context().progress.read(table.parts()[part].bytes);
            Ok(stream::iter(batches).map(Ok))
        })
    };
    stream::iter(parts).map(read).buffered(ahead).try_flatten()
}
