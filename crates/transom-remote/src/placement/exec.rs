//! Moves rows into a database, runs a query there, and streams its rows back.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, Statistics,
    StatisticsArgs,
};
use futures::StreamExt;
use tokio::sync::mpsc::Sender;
use transom_sql::execute_in_order;

use super::fetch::Fetch;
use super::hint::Hint;
use crate::decode::Sink;
use crate::sql::{Engine, Statement};
use crate::{Error, RemoteTable};

#[derive(Clone)]
pub(super) struct RemoteExec {
    fetch: Arc<Fetch>,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    state: Arc<SessionState>,
    properties: Arc<PlanProperties>,
}

impl RemoteExec {
    pub fn new(fetch: Fetch, inputs: Vec<Arc<dyn ExecutionPlan>>, state: SessionState) -> Self {
        let columns = EquivalenceProperties::new(fetch.schema.inner().clone());
        let one = Partitioning::UnknownPartitioning(1);
        let properties =
            PlanProperties::new(columns, one, EmissionType::Incremental, Boundedness::Bounded);
        Self { fetch: fetch.into(), inputs, state: state.into(), properties: properties.into() }
    }

    async fn run(
        &self,
        batches: Sender<Result<RecordBatch>>,
        context: Arc<TaskContext>,
    ) -> crate::Result<()> {
        let Fetch { database, uploads, unplaced, .. } = &*self.fetch;
        self.check_tables().await?;
        let mut connection = database.borrow(!uploads.is_empty()).await?;
        for (upload, rows) in uploads.iter().zip(&self.inputs) {
            let rows = execute_in_order(rows.clone(), context.clone())?;
            match upload.table.fill(&mut *connection, rows, self.fetch.in_bulk).await {
                // Such as a NaN in MySQL, or a server that only reads.
                Err(Error::Unfit(_) | Error::Server(_)) => {
                    drop(connection);
                    return Ok(self.retreat(Hint::NoMoves, batches, context).await?);
                }
                outcome => outcome?,
            };
        }
        let statement = Statement::with_values(&self.fetch.sql, connection.engine());
        let has_sent = Arc::new(AtomicBool::new(false));
        let sink = Sink::new(self.schema(), batches.clone(), has_sent.clone());
        match connection.read(statement, sink).await {
            Err(Error::Unfit(_))
                if !has_sent.load(Relaxed) && RemoteTable::of(unplaced).is_none() =>
            {
                drop(connection);
                return Ok(self.retreat(Hint::OnlyScans, batches, context).await?);
            }
            outcome => outcome?,
        }
        for upload in uploads {
            connection.run(&format!("DROP TABLE {}", upload.table.name)).await?;
        }
        database.give_back(connection, !uploads.is_empty());
        Ok(())
    }

    /// A plan can be older than the values from which SQLite's types were found.
    async fn check_tables(&self) -> crate::Result<()> {
        let mut scans = Vec::new();
        self.fetch.unplaced.apply(|node| {
            let table =
                RemoteTable::of(node).filter(|it| it.database.server().engine == Engine::Sqlite);
            scans.extend(table.map(|table| (table, node.schema().clone())));
            Ok(TreeNodeRecursion::Continue)
        })?;
        for (table, columns) in scans {
            table.check_current(&columns).await?;
        }
        Ok(())
    }

    /// Plans the same steps again, asking less of the databases.
    async fn retreat(
        &self,
        limit: Hint,
        batches: Sender<Result<RecordBatch>>,
        context: Arc<TaskContext>,
    ) -> Result<()> {
        let plan = limit.over((*self.fetch.unplaced).clone());
        let plan = self.state.query_planner().create_physical_plan(&plan, &*self.state).await?;
        let mut rows = execute_in_order(plan, context)?;
        while let Some(batch) = rows.next().await
            && batches.send(batch).await.is_ok()
        {}
        Ok(())
    }
}

impl fmt::Debug for RemoteExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for RemoteExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let facts = Vec::from_iter(
            self.fetch.facts().into_iter().map(|(key, value)| format!("{key}={value}")),
        );
        match format {
            DisplayFormatType::TreeRender => f.write_str(&facts.join("\n")),
            _ => write!(f, "RemoteExec: {}", facts.join(", ")),
        }
    }
}

impl ExecutionPlan for RemoteExec {
    fn name(&self) -> &str {
        "RemoteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { inputs, ..(*self).clone() }))
    }

    /// They decide which side of a join is held in memory.
    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Statistics::new_unknown(&self.schema())
            .with_num_rows(Precision::Inexact(self.fetch.rows as usize))
            .into())
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (mut stream, this) =
            (RecordBatchReceiverStream::builder(self.schema(), 4), self.clone());
        let batches = stream.tx();
        stream.spawn(
            async move { Ok(this.fetch.database.speaking(this.run(batches, context)).await?) },
        );
        Ok(stream.build())
    }
}
