//! A lateral subquery that is an ASOF join in disguise:
//!
//! ```text
//! LATERAL (SELECT .. FROM q WHERE q.symbol = t.symbol AND q.at <= t.at ORDER BY q.at DESC LIMIT n)
//! ```
//!
//! Conditions on `q` alone are applied before the join. A bound on the far side, such as
//! `q.at > t.at - INTERVAL '1 hour'`, is applied after it, since it cuts off the last rows only.

use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, when};

use super::Lateral;
use super::asof::Search;
use super::conditions::{Comparison, as_local, is_inner, replace};
use super::flat::{Flat, inline};
use crate::convert::Conversion;
use crate::functions::{implementation, only_tidies};
use crate::plans::{columns, filter, named_as, project};
use crate::types::is_moment;

/// The expression under any conversions that keep the order of its values.
fn unconverted(expr: &Expr) -> &Expr {
    let keeps_order = |it: &Conversion| {
        is_moment(&it.from) && is_moment(&it.to) || it.from.is_numeric() && it.to.is_numeric()
    };
    match expr {
        Expr::ScalarFunction(call)
            if only_tidies(expr) || implementation(expr).is_some_and(keeps_order) =>
        {
            unconverted(&call.args[0])
        }
        other => other,
    }
}

/// `None` if the subquery has another shape.
pub fn plan(lateral: &Lateral, flat: Flat) -> Result<Option<LogicalPlan>> {
    let Flat { base, outputs, conditions, order, limit: Some(limit) } = flat else {
        return Ok(None);
    };
    let Some(first) = order.first().filter(|_| order.iter().all(|key| is_inner(&key.expr))) else {
        return Ok(None);
    };
    let (correlated, local): (Vec<_>, Vec<_>) =
        conditions.into_iter().partition(Expr::contains_outer);
    let (mut keys, mut times, mut far_bounds) = (Vec::new(), Vec::new(), Vec::new());
    for condition in correlated {
        match Comparison::across(&condition) {
            Some(key) if key.operator == Operator::Eq => keys.push(key),
            Some(bound) if unconverted(&bound.right) != unconverted(&first.expr) => {
                return Ok(None);
            }
            Some(time) if time.looks_back() != first.asc => times.push(time),
            Some(_) => far_bounds.push(condition),
            None => return Ok(None),
        }
    }
    let Ok([time]) = <[_; 1]>::try_from(times) else { return Ok(None) };
    let has_later_conditions = !far_bounds.is_empty() || lateral.condition.is_some();
    if lateral.keeps_unmatched && has_later_conditions && limit > 1 {
        return Ok(None);
    }

    // The right side's columns get names that cannot clash with the left side's.
    let width = lateral.left.schema().fields().len();
    let hidden = |index: usize| format!("nearest {}", width + index);
    let renamed =
        columns(base.schema()).into_iter().enumerate().map(|(index, it)| it.alias(hidden(index)));
    let right = project(filter(base.clone(), local)?, renamed.collect())?;
    let joined = |expr: Expr| {
        let index = |part: &Expr| base.schema().maybe_index_of_column(part.try_as_col()?);
        as_local(replace(expr, |part| Some(Column::from_name(hidden(index(part)?)).into()))?)
    };
    let pair =
        |it: Comparison| Ok(Comparison { left: joined(it.left)?, right: joined(it.right)?, ..it });
    // A conversion may merge times that the first key tells apart.
    let ties = order.iter().skip(usize::from(time.right == first.expr));
    let search = Search {
        keys: keys.into_iter().map(pair).collect::<Result<_>>()?,
        ties: ties
            .map(|key| Ok(key.with_expr(joined(key.expr.clone())?)))
            .collect::<Result<_>>()?,
        time: pair(time)?,
        limit,
        keeps_unmatched: lateral.keeps_unmatched,
    };
    let is_match = search.time.right.clone().is_not_null();
    let mut plan = search.between(lateral.left.clone(), right)?;

    let mut outputs = outputs.into_iter().map(joined).collect::<Result<Vec<_>>>()?;
    let mut later = far_bounds.into_iter().map(joined).collect::<Result<Vec<_>>>()?;
    let condition = lateral.condition.as_ref().map(|it| inline(it, lateral.names, &outputs));
    later.extend(condition.transpose()?);
    if lateral.keeps_unmatched {
        let is_match = later.into_iter().fold(is_match, Expr::and);
        let is_null_already = |it: &Expr| {
            !has_later_conditions
                && it.try_as_col().is_some_and(|it| !lateral.left.schema().has_column(it))
        };
        for output in outputs.iter_mut().filter(|it| !is_null_already(it)) {
            *output = when(is_match.clone(), output.clone()).end()?;
        }
    } else {
        plan = filter(plan, later)?;
    }
    project(plan, [columns(lateral.left.schema()), named_as(outputs, lateral.names)].concat())
        .map(Some)
}
