//! Small pieces of logical plans.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, TableReference};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Projection, SortExpr, Window};
use transom_sql::WindowCall;

pub fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.iter().map(Expr::from).collect()
}

/// Gives each expression the name of the column at its position.
pub fn named_as(exprs: impl IntoIterator<Item = Expr>, names: &DFSchema) -> Vec<Expr> {
    let rename = |(expr, (qualifier, field)): (Expr, (Option<&TableReference>, &FieldRef))| {
        expr.unalias().alias_qualified(qualifier.cloned(), field.name())
    };
    exprs.into_iter().zip(names.iter()).map(rename).collect()
}

pub fn project(input: impl Into<Arc<LogicalPlan>>, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new(exprs, input.into()).map(LogicalPlan::Projection)
}

pub fn filter(
    input: LogicalPlan,
    conditions: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    match conditions.into_iter().reduce(Expr::and) {
        Some(predicate) => Filter::try_new(predicate, Arc::new(input)).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}

/// Adds the column `name`, which holds `row_number()`.
pub fn numbered(
    input: impl Into<Arc<LogicalPlan>>,
    partition_by: Vec<Expr>,
    order_by: Vec<SortExpr>,
    name: &str,
) -> Result<LogicalPlan> {
    let call = WindowCall::named("row_number", Vec::new())?;
    let call = call.partition_by(partition_by).order_by(order_by).into_expr();
    Window::try_new(vec![call.alias(name)], input.into()).map(LogicalPlan::Window)
}

/// Rewrites the expressions of a node, whose columns keep their names.
pub fn map_named(
    plan: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Expr>,
) -> Result<LogicalPlan> {
    let names = NamePreserver::new(&plan);
    let mut named = |expr: Expr| {
        // Naming is the dearer part of a wide projection.
        if let Some(column) = expr.try_as_col().cloned() {
            return Ok(Transformed::yes(match rewrite(expr)? {
                same @ Expr::Column(_) => same,
                other => names.save(&column.into()).restore(other),
            }));
        }
        let name = names.save(&expr);
        Ok(Transformed::yes(name.restore(rewrite(expr)?)))
    };
    // DataFusion would derive the schema at once, though the input may be about to change.
    if let LogicalPlan::Projection(mut node) = plan {
        node.expr =
            node.expr.into_iter().map(|expr| Ok(named(expr)?.data)).collect::<Result<_>>()?;
        return Ok(LogicalPlan::Projection(node));
    }
    let mapped = plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut named),
        _ => named(expr),
    });
    Ok(mapped?.data)
}

/// Whether one of the node's own expressions passes the test.
pub fn any_expression(plan: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> bool {
    use TreeNodeRecursion::{Continue, Stop};
    let walk = plan.apply_expressions(|expr| Ok(if test(expr) { Stop } else { Continue }));
    matches!(walk, Ok(Stop))
}
