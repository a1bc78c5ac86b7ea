//! Reading the conditions of a join.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

/// `left operator right`, where each operand belongs to the side that it is named for.
#[derive(Clone)]
pub struct Comparison {
    pub left: Expr,
    pub operator: Operator,
    pub right: Expr,
}

impl Comparison {
    /// Reads `=`, `<`, `<=`, `>` or `>=`, written either way round.
    pub fn of(
        condition: &Expr,
        is_left: impl Fn(&Expr) -> bool,
        is_right: impl Fn(&Expr) -> bool,
    ) -> Option<Self> {
        use Operator::*;
        let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Eq | Lt | LtEq | Gt | GtEq), right }) =
            condition
        else {
            return None;
        };
        let ways = [(left, *op, right), (right, op.swap()?, left)];
        let (left, operator, right) =
            ways.into_iter().find(|(a, _, b)| is_left(a) && is_right(b))?;
        (!condition.is_volatile()).then(|| Self {
            left: *left.clone(),
            operator,
            right: *right.clone(),
        })
    }

    /// Reads a comparison of the outer query's columns, on the left, with a subquery's own.
    pub fn across(condition: &Expr) -> Option<Self> {
        Self::of(condition, |it| it.contains_outer() && !it.any_column_refs(), is_inner)
    }

    /// Whether the right side's value comes before the left side's.
    pub fn looks_back(&self) -> bool {
        matches!(self.operator, Operator::Gt | Operator::GtEq)
    }
}

/// Replaces the parts of an expression that `replacement` gives another for.
pub fn replace(expr: Expr, replacement: impl Fn(&Expr) -> Option<Expr>) -> Result<Expr> {
    let replaced = expr.transform_up(|part| {
        Ok(replacement(&part).map_or(Transformed::no(part), Transformed::yes))
    });
    Ok(replaced?.data)
}

pub fn is_inner(expr: &Expr) -> bool {
    !expr.contains_outer() && expr.any_column_refs()
}

/// The expression as a subquery would write it, for which `row` is the outer query's.
pub fn as_outer(expr: Expr, row: &DFSchema) -> Result<Expr> {
    replace(expr, |part| {
        let (qualifier, field) = row.qualified_field_from_column(part.try_as_col()?).ok()?;
        Some(Expr::OuterReferenceColumn(Arc::clone(field), (qualifier, field).into()))
    })
}

/// The reverse of [`as_outer`].
pub fn as_local(expr: Expr) -> Result<Expr> {
    replace(expr, |part| match part {
        Expr::OuterReferenceColumn(_, column) => Some(column.clone().into()),
        _ => None,
    })
}
