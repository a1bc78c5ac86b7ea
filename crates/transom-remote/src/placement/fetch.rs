//! The step of a plan that stands for everything that one database runs.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchemaRef, Result, internal_datafusion_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};

use super::Remote;
use super::exec::RemoteExec;
use crate::Database;
use crate::load::Temporary;
use crate::sql::Statement;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fetch {
    pub database: Arc<Database>,
    pub sql: String,
    pub schema: DFSchemaRef,
    pub uploads: Vec<Upload>,
    /// The rows for each upload.
    inputs: Vec<LogicalPlan>,
    pub in_bulk: bool,
    /// The steps as they were planned, should the rows not fit.
    pub unplaced: Arc<LogicalPlan>,
    steps: Vec<&'static str>,
    pub rows: u64,
    reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Upload {
    pub table: Temporary,
    pub rows: u64,
}

impl Fetch {
    pub fn plan(
        remote: &Remote,
        plan: &LogicalPlan,
        rows: f64,
        reason: &str,
        in_bulk: bool,
    ) -> LogicalPlan {
        let (uploads, inputs) = remote.uploads.iter().cloned().unzip();
        Self {
            database: remote.database.clone(),
            sql: remote.select.sql(),
            schema: plan.schema().clone(),
            uploads,
            inputs,
            in_bulk,
            unplaced: Arc::new(plan.clone()),
            steps: remote.steps.clone(),
            rows: rows as u64,
            reason: reason.to_owned(),
        }
        .into()
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref()
    }

    /// The plan, which if it is a fetch now says why the database does no more.
    pub fn explained(plan: LogicalPlan, reason: &str) -> LogicalPlan {
        Self::of(&plan)
            .cloned()
            .map_or(plan, |fetch| Self { reason: reason.to_owned(), ..fetch }.into())
    }

    /// What `EXPLAIN` shows.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let moved = self.uploads.iter().map(|upload| {
            ("moves", format!("about {} rows into {}", upload.rows, upload.table.name))
        });
        let place = [
            ("place", self.database.name().to_owned()),
            ("runs", format!("[{}]", self.steps.join(", "))),
        ];
        let rest = [
            ("fetches", format!("about {} rows", self.rows)),
            ("reason", self.reason.clone()),
            ("sql", Statement::with_literals(&self.sql, self.database.server().engine)),
        ];
        place.into_iter().chain(moved).chain(rest).collect()
    }
}

impl From<Fetch> for LogicalPlan {
    fn from(fetch: Fetch) -> Self {
        Self::Extension(Extension { node: Arc::new(fetch) })
    }
}

impl PartialOrd for Fetch {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Fetch {
    fn name(&self) -> &str {
        "Fetch"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Fetch: {}", self.database.name())
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { inputs, ..self.clone() })
    }
}

/// Give it to the planner that a [`Placer`](super::Placer) wraps.
pub struct FetchPlanner;

#[async_trait]
impl ExtensionPlanner for FetchPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(fetch) = node.as_any().downcast_ref::<Fetch>() else { return Ok(None) };
        let state = session.as_any().downcast_ref::<SessionState>();
        let state = state.ok_or_else(|| internal_datafusion_err!("a session has no state"))?;
        Ok(Some(Arc::new(RemoteExec::new(fetch.clone(), inputs.to_vec(), state.clone()))))
    }
}
