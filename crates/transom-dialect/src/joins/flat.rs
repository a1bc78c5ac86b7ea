//! A correlated subquery seen as one simple SELECT, so that its shape can be recognised.

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, FetchType, LogicalPlan, SkipType, SortExpr};

use super::conditions::replace;
use super::is_correlated;
use crate::plans::columns;

/// All the clauses, in terms of the columns of `base`.
pub struct Flat<'a> {
    pub base: &'a LogicalPlan,
    pub outputs: Vec<Expr>,
    pub conditions: Vec<Expr>,
    pub order: Vec<SortExpr>,
    pub limit: Option<usize>,
}

impl<'a> Flat<'a> {
    /// Goes down until `base` is uncorrelated, or is a node that a SELECT cannot absorb.
    pub fn of(plan: &'a LogicalPlan) -> Result<Self> {
        let whole = || Self {
            base: plan,
            outputs: columns(plan.schema()),
            conditions: Vec::new(),
            order: Vec::new(),
            limit: None,
        };
        let ([input], true) = (&plan.inputs()[..], is_correlated(plan)) else { return Ok(whole()) };
        let mut flat = Self::of(input)?;
        let inline = |expr: &Expr| inline(expr, input.schema(), &flat.outputs);
        match (plan, flat.limit) {
            (LogicalPlan::SubqueryAlias(_), _) => {}
            (LogicalPlan::Projection(node), _) => {
                flat.outputs = node.expr.iter().map(inline).collect::<Result<_>>()?
            }
            (LogicalPlan::Filter(node), None) => {
                flat.conditions.extend(split_conjunction_owned(inline(&node.predicate)?))
            }
            (LogicalPlan::Sort(node), None) => {
                let keys = node.expr.iter().map(|key| Ok(key.with_expr(inline(&key.expr)?)));
                flat.order = keys.collect::<Result<_>>()?;
            }
            (LogicalPlan::Limit(node), None)
                if let (SkipType::Literal(0), FetchType::Literal(limit @ Some(1..))) =
                    (node.get_skip_type()?, node.get_fetch_type()?) =>
            {
                flat.limit = limit
            }
            _ => return Ok(whole()),
        }
        Ok(flat)
    }
}

/// Replaces each column of `schema` by the value at its position.
pub fn inline(expr: &Expr, schema: &DFSchema, values: &[Expr]) -> Result<Expr> {
    let value =
        |part: &Expr| Some(values[schema.maybe_index_of_column(part.try_as_col()?)?].clone());
    replace(expr.clone().unalias(), value)
}
