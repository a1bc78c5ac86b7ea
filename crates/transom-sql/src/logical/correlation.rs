//! Windows inside correlated subqueries.
//!
//! DataFusion turns such a subquery into a join by lifting the correlation out of it, past any
//! window, which would then see the rows of all outer rows at once. So we lift it past the window
//! first, and partition by what it compares:
//!
//! ```text
//! Window: rank() OVER (ORDER BY x)           Filter: key = outer.k
//!   Filter: t.k = outer.k              =>      Window: rank() OVER (PARTITION BY key ORDER BY x)
//!                                                Projection: *, t.k AS key
//! ```
//!
//! Any other correlation under a window is refused.

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, plan_err};
use datafusion::logical_expr::expr_rewriter::normalize_cols;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, Expr, Filter, LogicalPlan, Operator, Projection, Window,
    binary_expr,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::columns;
use super::filters::filtered;
use crate::WindowCall;

#[derive(Debug)]
pub struct PartitionByCorrelation;

impl OptimizerRule for PartitionByCorrelation {
    fn name(&self) -> &str {
        "partition_by_correlation"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let names = config.alias_generator();
        let mut lifter = Lifter { names, keys: Vec::new(), conditions: Vec::new() };
        let lifted = match &plan {
            LogicalPlan::Window(window) if is_correlated(&plan) => lifter.lift_window(window)?,
            // DataFusion loses a lifted column at the name of a subquery, so we go on past it.
            LogicalPlan::SubqueryAlias(_) if is_correlated(&plan) && has_window(&plan) => {
                match lifter.lift(&Arc::new(plan.clone())) {
                    Ok(lifted) => lifted,
                    Err(_) => return Ok(Transformed::no(plan)),
                }
            }
            _ => return Ok(Transformed::no(plan)),
        };
        let conditions = normalize_cols(lifter.conditions, &lifted)?;
        let lifted = filtered(conditions.iter().collect(), lifted)?;
        let projection = Projection::try_new(columns(plan.schema()), lifted)?;
        Ok(Transformed::yes(LogicalPlan::Projection(projection)))
    }
}

fn has_window(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Window(_)) || plan.inputs().into_iter().any(has_window)
}

/// The outer columns in the subquery of a lateral join belong to that join.
fn is_correlated(plan: &LogicalPlan) -> bool {
    !matches!(plan, LogicalPlan::Subquery(_))
        && (plan.contains_outer_reference() || plan.inputs().into_iter().any(is_correlated))
}

fn partitioned(call: &Expr, keys: &[Expr], name: &str) -> Expr {
    if let Some(mut call) = WindowCall::from_expr(call) {
        call.partition_by.extend_from_slice(keys);
        return call.carry(name.into());
    }
    let mut call = call.clone().unalias();
    if let Expr::WindowFunction(call) = &mut call {
        call.params.partition_by.extend_from_slice(keys);
    }
    call.alias(name)
}

struct Lifter<'a> {
    names: &'a AliasGenerator,
    /// The new columns, which hold the inner side of each comparison.
    keys: Vec<Expr>,
    /// The conditions that were taken out, in terms of those columns.
    conditions: Vec<Expr>,
}

impl Lifter<'_> {
    /// The plan without its correlation, and with the keys as further columns.
    fn lift(&mut self, plan: &Arc<LogicalPlan>) -> Result<Arc<LogicalPlan>> {
        if !is_correlated(plan) {
            return Ok(plan.clone());
        }
        let known = self.keys.len();
        let lifted = match plan.as_ref() {
            LogicalPlan::Filter(filter) => return self.lift_filter(filter),
            _ if plan.contains_outer_reference() => return unsupported(),
            LogicalPlan::Projection(projection) => {
                let input = self.lift(&projection.input)?;
                let keys = normalize_cols(self.keys[known..].to_vec(), &input)?;
                let exprs = [projection.expr.clone(), keys].concat();
                LogicalPlan::Projection(Projection::try_new(exprs, input)?)
            }
            // Without GROUP BY, an outer row that matches nothing would still have to get a row.
            LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, .. })
                if !matches!(group_expr[..], [] | [Expr::GroupingSet(_), ..]) =>
            {
                let input = self.lift(input)?;
                let keys = normalize_cols(self.keys[known..].to_vec(), &input)?;
                let groups = [group_expr.clone(), keys].concat();
                LogicalPlan::Aggregate(Aggregate::try_new(input, groups, aggr_expr.clone())?)
            }
            LogicalPlan::Sort(sort) if sort.fetch.is_some() => return unsupported(),
            LogicalPlan::Sort(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Join(_)
            | LogicalPlan::Distinct(Distinct::All(_)) => {
                let lifted = plan.as_ref().clone().map_children(|input| {
                    Ok(Transformed::yes(Arc::unwrap_or_clone(self.lift(&Arc::new(input))?)))
                });
                lifted?.data.recompute_schema()?
            }
            _ => return unsupported(),
        };
        Ok(Arc::new(lifted))
    }

    fn lift_window(&mut self, window: &Window) -> Result<Arc<LogicalPlan>> {
        if window.window_expr.iter().any(Expr::contains_outer) {
            return plan_err!("a window call in a subquery cannot use columns of the outer query");
        }
        let input = self.lift(&window.input)?;
        let keys = normalize_cols(self.keys.clone(), &input)?;
        let results = &window.schema.fields()[window.input.schema().fields().len()..];
        let calls = window.window_expr.iter().zip(results);
        let calls = calls.map(|(call, field)| partitioned(call, &keys, field.name()));
        Ok(Arc::new(LogicalPlan::Window(Window::try_new(calls.collect(), input)?)))
    }

    fn lift_filter(&mut self, filter: &Filter) -> Result<Arc<LogicalPlan>> {
        let input = self.lift(&filter.input)?;
        let mut outputs = columns(input.schema());
        let (correlated, local): (Vec<_>, Vec<_>) =
            split_conjunction(&filter.predicate).into_iter().partition(|c| c.contains_outer());
        for condition in correlated {
            if !condition.any_column_refs() && !condition.is_volatile() {
                self.conditions.push(condition.clone());
                continue;
            }
            let Some((inner, operator, outer)) = equality(condition) else { return unsupported() };
            let name = self.names.next("correlation");
            let key = Expr::Column(Column::from_name(&name));
            outputs.push(inner.clone().alias(name));
            self.conditions.push(binary_expr(key.clone(), operator, outer.clone()));
            self.keys.push(key);
        }
        let projection = Projection::try_new(outputs, filtered(local, input)?)?;
        Ok(Arc::new(LogicalPlan::Projection(projection)))
    }
}

/// Splits `inner = outer`, written either way round.
fn equality(condition: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let (inner, outer) = if left.contains_outer() { (right, left) } else { (left, right) };
    let is_equality = matches!(op, Operator::Eq | Operator::IsNotDistinctFrom);
    let is_split = !inner.contains_outer() && !outer.any_column_refs();
    (is_equality && is_split && !condition.is_volatile()).then_some((inner, *op, outer))
}

fn unsupported<T>() -> Result<T> {
    plan_err!(
        "a correlated subquery with a window function may refer to the outer query only by \
         equality in WHERE, such as inner.key = outer.key, with no LIMIT or UNION under the window"
    )
}
