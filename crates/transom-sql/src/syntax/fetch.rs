//! FETCH FIRST, which DataFusion does not plan.
//!
//! It becomes LIMIT. WITH TIES is a rank in disguise: it travels as `LIMIT 'n WITH TIES'` until the
//! keys of its ORDER BY have been resolved, and is then replaced by `rank() <= n` under the sort.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Limit, LogicalPlan, LogicalPlanBuilder, Sort, col, lit};
use datafusion::sql::sqlparser::ast::{Expr, LimitClause, Query, Value};

use crate::WindowCall;

const WITH_TIES: &str = " WITH TIES";

/// Rewrites FETCH to LIMIT, and says whether the plan will need [`keep_ties`].
pub fn to_limit(query: &mut Query) -> Result<bool> {
    let Some(fetch) = query.fetch.take() else { return Ok(false) };
    if fetch.percent {
        return plan_err!("FETCH .. PERCENT is not supported");
    }
    let offset = match query.limit_clause.take() {
        None => None,
        Some(LimitClause::LimitOffset { limit: None, offset, limit_by }) if limit_by.is_empty() => {
            offset
        }
        Some(_) => return plan_err!("a query cannot have both LIMIT and FETCH"),
    };
    let mut rows = fetch.quantity.unwrap_or_else(|| Expr::value(Value::Number("1".into(), false)));
    if fetch.with_ties {
        rows = Expr::value(Value::SingleQuotedString(format!("{rows}{WITH_TIES}")));
    }
    let limit = LimitClause::LimitOffset { limit: Some(rows), offset, limit_by: Vec::new() };
    query.limit_clause = Some(limit);
    Ok(fetch.with_ties)
}

pub fn keep_ties(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Limit(limit) = &node else { return Ok(Transformed::no(node)) };
        let text = limit.fetch.as_ref().and_then(|fetch| fetch.as_literal()?.try_as_str()?);
        let Some(rows) = text.and_then(|text| text.strip_suffix(WITH_TIES)) else {
            return Ok(Transformed::no(node));
        };
        let Ok(rows @ 0..) = rows.parse::<i64>() else {
            return plan_err!("FETCH .. WITH TIES takes a whole number of rows, not {rows}");
        };
        let last = match &limit.skip {
            Some(skip) if rows > 0 => lit(rows) + skip.as_ref().clone(),
            _ => lit(rows),
        };
        let input = Arc::new(cut_off(limit.input.as_ref().clone(), &last)?);
        let skip = limit.skip.clone();
        Ok(Transformed::yes(LogicalPlan::Limit(Limit { skip, fetch: None, input })))
    })
    .data()
}

/// Gives the sort only the rows whose rank in its order is at most `last`.
fn cut_off(plan: LogicalPlan, last: &datafusion::logical_expr::Expr) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Projection(_) => {
            plan.map_children(|input| cut_off(input, last).map(Transformed::yes)).data()
        }
        LogicalPlan::Sort(sort) => {
            let columns = sort.input.schema().columns();
            let rank = WindowCall::named("rank", Vec::new())?.order_by(sort.expr.clone());
            let input = LogicalPlanBuilder::from(sort.input)
                .window([rank.into_expr().alias("rank in order")])?
                .filter(col("\"rank in order\"").lt_eq(last.clone()))?
                .project(columns)?;
            Ok(LogicalPlan::Sort(Sort { input: Arc::new(input.build()?), ..sort }))
        }
        _ => plan_err!("FETCH .. WITH TIES needs an ORDER BY, and cannot follow DISTINCT ON"),
    }
}
