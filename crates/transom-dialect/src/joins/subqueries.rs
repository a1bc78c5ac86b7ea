//! Subqueries in expressions.
//!
//! DataFusion is left those that it gets right: a value that is the same for all rows, and a plain
//! EXISTS or IN that a row must pass. Any other test becomes counts of rows, and any correlated
//! value a lateral join.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue, exec_err, plan_err};
use datafusion::functions_aggregate::count::count_all;
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::functions_aggregate::min_max::{max, min};
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, binary_expr, ident, lit,
    scalar_subquery, when,
};

use super::conditions::as_outer;
use super::{Lateral, is_correlated, uses_only};
use crate::functions::{Function, function};
use crate::plans::{any_expression, columns, filter, map_named, project};

pub fn to_joins(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        _ if !any_expression(&plan, needs_join) => Ok(plan),
        LogicalPlan::Join(join) => in_join(join),
        LogicalPlan::Filter(node) => {
            // The other conditions come first, so that the subqueries meet fewer rows.
            let (own, others): (Vec<_>, Vec<_>) = split_conjunction_owned(node.predicate)
                .into_iter()
                .partition(|it| needs_join(it) && !is_semi_join(it, node.input.schema()));
            let rows = filter(Arc::unwrap_or_clone(node.input), others)?;
            if own.is_empty() { Ok(rows) } else { lifted(filter(rows, own)?) }
        }
        LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Sort(_) => {
            lifted(plan)
        }
        other => Ok(other),
    }
}

fn needs_join(expr: &Expr) -> bool {
    let test = |part: &Expr| match part {
        Expr::ScalarSubquery(it) => is_correlated(&it.subquery),
        _ => matches!(part, Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_)),
    };
    expr.exists(|part| Ok(test(part))).unwrap_or(false)
}

/// Whether a condition is an EXISTS or IN that uses the row only in its own WHERE.
fn is_semi_join(condition: &Expr, row: &DFSchema) -> bool {
    fn is_plain(plan: &LogicalPlan) -> bool {
        match plan {
            _ if !is_correlated(plan) => true,
            LogicalPlan::Projection(node) => {
                !plan.contains_outer_reference() && is_plain(&node.input)
            }
            LogicalPlan::Filter(node) => {
                let conditions = split_conjunction(&node.predicate);
                !is_correlated(&node.input)
                    && !conditions.into_iter().any(|it| it.contains_outer() && needs_join(it))
            }
            _ => false,
        }
    }
    let rows = match condition {
        Expr::Exists(test) => &test.subquery.subquery,
        Expr::InSubquery(test) if test.expr.any_column_refs() && !needs_join(&test.expr) => {
            return !is_correlated(&test.subquery.subquery);
        }
        _ => return false,
    };
    is_plain(rows) && uses_only(rows, row)
}

fn in_join(mut join: Join) -> Result<LogicalPlan> {
    let conditions = join.filter.iter().flat_map(split_conjunction).cloned();
    match join.join_type {
        JoinType::Inner => {
            let (own, others): (Vec<_>, Vec<_>) = conditions.partition(needs_join);
            join.filter = conjunction(others);
            to_joins(filter(LogicalPlan::Join(join), own)?)
        }
        JoinType::Left => {
            let conditions = conditions.map(|it| as_outer(it, join.left.schema()));
            let matches = filter((*join.right).clone(), conditions.collect::<Result<Vec<_>>>()?)?;
            Lateral::left_join(&join.left, &to_joins(matches)?).plan()
        }
        other => plan_err!("the condition of a {other} join cannot hold this subquery"),
    }
}

/// Joins the value of each subquery to the node's input.
fn lifted(plan: LogicalPlan) -> Result<LogicalPlan> {
    let source = plan.inputs()[0];
    let mut joined = source.clone();
    let mut to_column = |expr: Expr| {
        let (Expr::ScalarSubquery(it), true) = (&expr, needs_join(&expr)) else {
            return Ok(Transformed::no(expr));
        };
        let name = format!("subquery value {}", joined.schema().fields().len());
        let (subquery, value) = one_row(&it.subquery, &name)?;
        joined = Lateral { source, ..Lateral::left_join(&joined, &subquery) }.plan()?;
        Ok(Transformed::yes(value))
    };
    let rewritten = map_named(plan.clone(), |expr| {
        let counted = expr.transform_up(|it| as_counts(it, source.schema()).map(Transformed::yes));
        Ok(counted?.data.transform_up(&mut to_column)?.data)
    })?;
    let rewritten = rewritten.map_children(|_| Ok(Transformed::yes(joined.clone())))?.data;
    match rewritten.recompute_schema()? {
        wider @ (LogicalPlan::Filter(_) | LogicalPlan::Sort(_)) => {
            project(wider, columns(plan.schema()))
        }
        other => Ok(other),
    }
}

fn total(rows: LogicalPlan, calls: Vec<Expr>) -> Result<LogicalPlan> {
    LogicalPlanBuilder::from(rows).aggregate(Vec::<Expr>::new(), calls)?.build()
}

fn value_of(rows: LogicalPlan, call: Expr) -> Result<Expr> {
    Ok(scalar_subquery(Arc::new(total(rows, vec![call.unalias().alias("total")])?)))
}

fn exists(rows: &LogicalPlan, condition: Option<Expr>) -> Result<Expr> {
    Ok(value_of(filter(rows.clone(), condition)?, count_all())?.gt(lit(0_i64)))
}

/// EXISTS, IN, ANY or ALL, over the columns of `row`.
fn as_counts(test: Expr, row: &DFSchema) -> Result<Expr> {
    let (found, negated) = match test {
        Expr::Exists(test) => (exists(&test.subquery.subquery, None)?, test.negated),
        Expr::InSubquery(test) => {
            (any(*test.expr, Operator::Eq, &test.subquery.subquery, row)?, test.negated)
        }
        Expr::SetComparison(test) => {
            let all = test.quantifier == SetQuantifier::All;
            let operator = test.op.negate().filter(|_| all).unwrap_or(test.op);
            (any(*test.expr, operator, &test.subquery.subquery, row)?, all)
        }
        other => (other, false),
    };
    Ok(if negated { !found } else { found })
}

/// `value operator ANY (rows)`, which is null if nothing passes but a null might have.
fn any(value: Expr, operator: Operator, rows: &LogicalPlan, row: &DFSchema) -> Result<Expr> {
    let (rows, item) = (
        project(rows.clone(), vec![only_column(rows)?.alias("item of any")])?,
        ident("item of any"),
    );
    let beats = |extreme: fn(Expr) -> Expr| -> Result<Expr> {
        let extreme = value_of(rows.clone(), extreme(item.clone()))?;
        Ok(binary_expr(value.clone(), operator, extreme).is_true())
    };
    let passes = match operator {
        Operator::Eq => exists(&rows, Some(item.clone().eq(as_outer(value.clone(), row)?)))?,
        Operator::NotEq => beats(min)?.or(beats(max)?),
        Operator::Gt | Operator::GtEq => beats(min)?,
        Operator::Lt | Operator::LtEq => beats(max)?,
        _ => return plan_err!("ANY and ALL of a subquery do not support the operator {operator}"),
    };
    let has_null =
        exists(&rows, Some(item.is_null()))?.or(value.is_null().and(exists(&rows, None)?));
    Ok(passes.or(has_null.and(lit(ScalarValue::Boolean(None)))))
}

fn only_column(subquery: &LogicalPlan) -> Result<Expr> {
    match <[Expr; 1]>::try_from(columns(subquery.schema())) {
        Ok([column]) => Ok(column),
        Err(_) => plan_err!("a subquery that is used as a value must have one column"),
    }
}

/// A subquery of at most one row whose columns are named after `name`, and its value.
fn one_row(subquery: &LogicalPlan, name: &str) -> Result<(LogicalPlan, Expr)> {
    let (column, value) = (only_column(subquery)?, ident(name));
    if subquery.max_rows().is_some_and(|rows| rows <= 1) {
        return Ok((project(subquery.clone(), vec![column.alias(name)])?, value));
    }
    let count = format!("{name} count");
    let calls =
        vec![first_value(column, Vec::new()).alias(name), count_all().unalias().alias(&count)];
    Ok((total(subquery.clone(), calls)?, when(AT_MOST_ONE.call(vec![ident(count)]), value).end()?))
}

static AT_MOST_ONE: Function = function!("at_most_one", |rows: i64| -> bool {
    match rows {
        ..=1 => Ok(true),
        _ => exec_err!("more than one row returned by a subquery used as an expression"),
    }
});
