//! Refuses window calls in clauses that are evaluated before windows are. This is done on the plan,
//! where a call that is referred to by its alias or position has been written out.

use datafusion::common::tree_node::TreeNodeRecursion::Continue;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::expr::any_part;

pub fn check(plan: &LogicalPlan) -> Result<()> {
    plan.apply_with_subqueries(|node| {
        let clause = match node {
            LogicalPlan::Window(window) => {
                let unnests = |call| any_part(call, |part| matches!(part, Expr::Unnest(_)));
                if window.window_expr.iter().any(unnests) {
                    return plan_err!("a window call cannot contain unnest or another function that returns a set; move that to FROM");
                }
                return Ok(Continue);
            }
            LogicalPlan::Filter(filter) if matches!(*filter.input, LogicalPlan::Aggregate(_)) => {
                "HAVING"
            }
            LogicalPlan::Filter(_) => "WHERE",
            LogicalPlan::Aggregate(_) => "GROUP BY",
            LogicalPlan::Join(_) => "JOIN conditions",
            LogicalPlan::Limit(_) => "LIMIT or OFFSET",
            LogicalPlan::Values(_) => "VALUES",
            LogicalPlan::Sort(_) => "the ORDER BY of a set operation",
            _ => "this clause",
        };
        node.apply_expressions(|expr| {
            if any_part(expr, |part| matches!(part, Expr::WindowFunction(_))) {
                return plan_err!(
                    "window functions are not allowed in {clause}; use QUALIFY or a subquery"
                );
            }
            Ok(Continue)
        })
    })?;
    Ok(())
}
