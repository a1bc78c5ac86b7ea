//! The pass that gives every expression PostgreSQL's types and operators.
//!
//! It takes the place of DataFusion's type coercion, to which it hands each node that it has no
//! rule for, so a plan is still walked only once. Types are settled from the leaves up.

mod class;
mod common;
mod order;
mod scope;
mod sets;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{NullEquality, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Distinct, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

pub use class::Class;
pub use common::Purpose;
pub use scope::Scope;

use crate::plans::map_named;
use crate::{aggregates, joins};

#[derive(Debug)]
pub struct Typing;

impl AnalyzerRule for Typing {
    fn name(&self) -> &str {
        "postgresql_types"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        retype(plan, None)
    }
}

/// Types a plan. `outer` holds the columns of the queries around it.
fn retype(plan: LogicalPlan, outer: Option<&Scope>) -> Result<LogicalPlan> {
    // The walk stops at nodes that type their inputs themselves, and resumes above them.
    let own_walk = |plan| {
        let plan = match joins::using::unmark(plan) {
            LogicalPlan::Distinct(Distinct::On(node)) => {
                return order::distinct_on(node).map(Transformed::yes);
            }
            LogicalPlan::Aggregate(node) if node.aggr_expr.iter().any(order::lists_as_met) => {
                return order::in_input_order(node).map(Transformed::yes);
            }
            LogicalPlan::RecursiveQuery(query) => sets::recursive(query, outer)?,
            LogicalPlan::Join(mut join) if joins::is_lateral(&join.right) => {
                let left = retype(Arc::unwrap_or_clone(join.left), outer)?;
                let beside = Scope::new(left.schema(), vec![&left], outer);
                join.right = Arc::new(retype(Arc::unwrap_or_clone(join.right), Some(&beside))?);
                join.left = Arc::new(left);
                LogicalPlan::Join(join)
            }
            LogicalPlan::Subquery(subquery) => {
                LogicalPlan::Subquery(outer.unwrap_or(&Scope::empty()).subquery(subquery)?)
            }
            other => return Ok(Transformed::no(other)),
        };
        Ok(Transformed::new(plan, true, TreeNodeRecursion::Jump))
    };
    Ok(plan.transform_down_up(own_walk, |plan| node(plan, outer).map(Transformed::yes))?.data)
}

/// Types a node whose inputs are typed.
fn node(plan: LogicalPlan, outer: Option<&Scope>) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::TableScan(_) | LogicalPlan::Subquery(_) => Ok(plan),
        LogicalPlan::Values(values) => sets::values(values, outer),
        LogicalPlan::Union(union) => expressions(sets::union(union)?, outer),
        LogicalPlan::Unnest(node) => expressions(order::forget_keys(node)?, outer),
        LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull => {
            sets::intersect_or_except(join)
        }
        other => joins::decorrelate(aggregates::split_exact_means(expressions(other, outer)?)?),
    }
}

fn expressions(plan: LogicalPlan, outer: Option<&Scope>) -> Result<LogicalPlan> {
    let inputs = plan.inputs();
    let schema = match inputs[..] {
        [input] => Arc::clone(input.schema()),
        _ => Arc::new(merge_schema(&inputs)),
    };
    let scope = Scope::new(&schema, inputs, outer);
    let typed = map_named(plan.clone(), |expr| match (&plan, scope.retype(expr)?) {
        (LogicalPlan::Filter(_), predicate) => scope.convert(predicate, &DataType::Boolean),
        (LogicalPlan::Sort(_), key) => scope.sort_key(key),
        (_, other) => Ok(other),
    })?;
    TypeCoercionRewriter::new(&schema).coerce_plan(typed)?.recompute_schema()
}
