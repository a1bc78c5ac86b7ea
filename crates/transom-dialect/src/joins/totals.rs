//! A lateral subquery that is one row of totals, over the rows that have the outer row's keys:
//!
//! ```text
//! LATERAL (SELECT count(*), max(at) FROM q WHERE q.symbol = t.symbol)
//! ```
//!
//! It is a join to `q` grouped by those keys. With `q.at <= t.at` too, a lone `max(at)` is the time
//! of the nearest row.

use datafusion::common::Result;
use datafusion::functions::core::coalesce;
use datafusion::logical_expr::{
    Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, ident, lit,
};

use super::conditions::{Comparison, as_local};
use super::flat::{Flat, inline};
use super::{Lateral, is_correlated, nearest};
use crate::plans::{columns, filter, named_as, project};

/// `None` if the subquery has another shape.
pub fn plan(lateral: &Lateral, above: &Flat) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Aggregate(node) = above.base else { return Ok(None) };
    let rows = Flat::of(&node.input)?;
    let always_one_row = node.group_expr.is_empty() && above.conditions.is_empty();
    let calls = node.aggr_expr.iter().map(|call| inline(call, node.input.schema(), &rows.outputs));
    let calls = calls.collect::<Result<Vec<_>>>()?;
    if !always_one_row
        || lateral.condition.is_some()
        || rows.limit.is_some()
        || is_correlated(rows.base)
        || calls.iter().any(Expr::contains_outer)
    {
        return Ok(None);
    }
    let (correlated, local): (Vec<_>, Vec<_>) =
        rows.conditions.iter().cloned().partition(Expr::contains_outer);
    let key = |it: &Expr| Comparison::across(it).filter(|it| it.operator == Operator::Eq);
    let Some(keys) = correlated.iter().map(key).collect::<Option<Vec<_>>>() else {
        return match &calls[..] {
            [Expr::AggregateFunction(call)]
                if matches!(call.func.name(), "min" | "max")
                    && call.params.filter.is_none()
                    && above.outputs == columns(&node.schema) =>
            {
                let outputs = vec![call.params.args[0].clone()];
                let order = vec![outputs[0].clone().sort(call.func.name() == "min", false)];
                let first = Flat { outputs, order, limit: Some(1), ..rows };
                nearest::plan(
                    &Lateral { keeps_unmatched: true, condition: None, ..*lateral },
                    first,
                )
            }
            _ => Ok(None),
        };
    };

    let width = lateral.left.schema().fields().len();
    let name = |kind: &str, index: usize| format!("{kind} {width}.{index}");
    let (mut groups, mut on) = (Vec::new(), vec![lit(true)]);
    for (index, key) in keys.into_iter().enumerate() {
        groups.push(key.right.alias(name("key", index)));
        on.push(as_local(key.left)?.eq(ident(name("key", index))));
    }
    let totals = calls.iter().enumerate().map(|(at, call)| or_zero(ident(name("total", at)), call));
    let totals: Vec<_> = totals.collect();
    let calls = calls.into_iter().enumerate().map(|(at, call)| call.alias(name("total", at)));
    let right =
        LogicalPlanBuilder::from(filter(rows.base.clone(), local)?).aggregate(groups, calls);
    let joined =
        LogicalPlanBuilder::from(lateral.left.clone()).join_on(right?.build()?, JoinType::Left, on);
    let output = |it: &Expr| as_local(inline(it, &node.schema, &totals)?);
    let outputs = above.outputs.iter().map(output).collect::<Result<Vec<_>>>()?;
    let all = [columns(lateral.left.schema()), named_as(outputs, lateral.names)].concat();
    project(joined?.build()?, all).map(Some)
}

/// The value of a call whose group may be missing.
pub fn or_zero(total: Expr, call: &Expr) -> Expr {
    match call.clone().unalias() {
        Expr::AggregateFunction(call) if call.func.name().contains("count") => {
            coalesce().call(vec![total, lit(0_i64)])
        }
        _ => total,
    }
}
