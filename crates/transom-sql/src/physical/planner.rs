//! The query planner: replaces `Window` nodes by our operator, then lets DataFusion plan the rest.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Limit, LogicalPlan, Projection, UserDefinedLogicalNode, Window};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use transom_core::Context;

use super::bind::Binder;
use super::in_order::InOrderExec;
use super::nodes::{Node, Operator, Windows};
use super::{WindowExec, rank_limit, sort_key};
use crate::Settings;
use crate::expr::{carried, unaliased};

pub struct WindowPlanner {
    planner: DefaultPhysicalPlanner,
    /// The planner that the session had before, for queries in which we change nothing.
    previous: Option<Arc<dyn QueryPlanner + Send + Sync>>,
    settings: Settings,
}

impl WindowPlanner {
    pub fn new(settings: Settings, previous: Option<Arc<dyn QueryPlanner + Send + Sync>>) -> Self {
        let mut planners = settings.extension_planners.clone();
        planners.push(Arc::new(NodePlanner(settings.context.clone())));
        let planner = DefaultPhysicalPlanner::with_extension_planners(planners);
        Self { planner, previous, settings }
    }

    /// Rewrites one node, whose inputs have been rewritten.
    fn lower(&self, plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let lowered = match &plan {
            LogicalPlan::Window(window) if is_ours(&plan) => Some(operator(window)?),
            LogicalPlan::Projection(projection) => absorb_projection(projection),
            LogicalPlan::Filter(filter) if self.settings.shortcuts => rank_limit::apply(filter),
            LogicalPlan::Sort(sort) => sort_key::normalize(sort)?,
            LogicalPlan::Limit(limit) if !is_sorted(&limit.input) => {
                let input = Arc::new(Node::in_order(limit.input.clone(), false));
                Some(LogicalPlan::Limit(Limit { input, ..limit.clone() }))
            }
            _ => None,
        };
        Ok(lowered.map_or(Transformed::no(plan), Transformed::yes))
    }
}

impl Debug for WindowPlanner {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.debug_struct("WindowPlanner").field("previous", &self.previous).finish_non_exhaustive()
    }
}

#[async_trait]
impl QueryPlanner for WindowPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if self.settings.order_every_query || has_windows(plan)? {
            let plan = plan.clone().transform_up_with_subqueries(|node| self.lower(node))?.data;
            let plan = mark_last(&plan).unwrap_or(plan);
            let orderly = without_round_robin(session);
            let session = orderly.as_ref().map_or(session, |state| state);
            return self.planner.create_physical_plan(&plan, session).await;
        }
        match &self.previous {
            Some(previous) => previous.create_physical_plan(plan, session).await,
            None => self.planner.create_physical_plan(plan, session).await,
        }
    }
}

/// A copy of the session that does not deal batches out to threads, which would lose their order.
/// `None` if it does not as it is.
fn without_round_robin(session: &dyn Session) -> Option<SessionState> {
    let deals = session.config_options().optimizer.enable_round_robin_repartition;
    let mut state = session.as_any().downcast_ref::<SessionState>().filter(|_| deals)?.clone();
    state.config_mut().options_mut().optimizer.enable_round_robin_repartition = false;
    Some(state)
}

fn is_ours(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Window(window) = plan else { return false };
    window.window_expr.iter().all(|call| carried(call).is_some())
}

fn has_windows(plan: &LogicalPlan) -> Result<bool> {
    let outcome = plan.apply_with_subqueries(|node| {
        Ok(if is_ours(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    Ok(outcome == TreeNodeRecursion::Stop)
}

fn operator(window: &Window) -> Result<LogicalPlan> {
    let mut input = window.input.clone();
    if is_sorted(&input) {
        input = Arc::new(keep_sort(Arc::unwrap_or_clone(input))?);
    }
    let windows = Windows {
        calls: window.window_expr.clone(),
        outputs: (0..window.schema.fields().len()).collect(),
        rank_limits: Vec::new(),
        is_last: false,
    };
    Ok(Node { input, schema: window.schema.clone(), operator: Operator::Windows(windows) }.plan())
}

/// Whether the rows come from an ORDER BY, through nodes that keep their order.
fn is_sorted(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Limit, Projection, Sort, SubqueryAlias, Unnest};
    match plan {
        Sort(_) => true,
        Filter(_) | Limit(_) | Projection(_) | SubqueryAlias(_) | Unnest(_) => {
            plan.inputs().into_iter().all(is_sorted)
        }
        _ => false,
    }
}

/// Shields that ORDER BY from the physical optimizer, which would take it for needless.
fn keep_sort(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Sort(_) => Ok(Node::in_order(Arc::new(plan), true)),
        _ => Ok(plan.map_children(|input| keep_sort(input).map(Transformed::yes))?.data),
    }
}

/// Lets the operator do a projection that only picks columns, so that it handles no others.
fn absorb_projection(projection: &Projection) -> Option<LogicalPlan> {
    let (node, windows) = Node::windows(&projection.input)?;
    let outputs = projection.expr.iter().map(|expr| {
        let index = node.schema.maybe_index_of_column(unaliased(expr).try_as_col()?)?;
        Some(windows.outputs[index])
    });
    let operator =
        Operator::Windows(Windows { outputs: outputs.collect::<Option<_>>()?, ..windows.clone() });
    Some(Node { input: node.input.clone(), schema: projection.schema.clone(), operator }.plan())
}

fn mark_last(plan: &LogicalPlan) -> Option<LogicalPlan> {
    let (node, windows) = Node::windows(plan)?;
    let operator = Operator::Windows(Windows { is_last: true, ..windows.clone() });
    Some(Node { operator, ..node.clone() }.plan())
}

struct NodePlanner(Context);

#[async_trait]
impl ExtensionPlanner for NodePlanner {
    async fn plan_extension(
        &self,
        planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        planning: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(node) = node.as_any().downcast_ref::<Node>() else { return Ok(None) };
        let input = inputs[0].clone();
        Ok(Some(match &node.operator {
            Operator::InOrder { sorted } => {
                let ordering = input.properties().output_ordering().filter(|_| *sorted).cloned();
                Arc::new(InOrderExec::new(input, ordering))
            }
            Operator::Windows(windows) => {
                let schema = node.input.schema();
                let compile =
                    |expr: &_| planner.create_physical_expr(expr, schema, session, planning);
                let (input, plan) = Binder::new(input, schema, &compile).bind(windows)?;
                Arc::new(WindowExec::new(input, plan, node, windows, self.0.clone())?)
            }
        }))
    }
}
