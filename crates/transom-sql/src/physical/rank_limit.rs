//! Tells the operator that the filter above it wants only `rank <= N`. The filter stays.

use std::sync::Arc;

use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, LogicalPlan, Operator as Op};
use transom_core::Kind;

use super::nodes::{Node, Operator, Windows};
use crate::expr::carried;

pub fn apply(filter: &Filter) -> Option<LogicalPlan> {
    let (node, windows) = Node::windows(&filter.input)?;
    let limit = |column: &Column| {
        let output = windows.outputs[node.schema.maybe_index_of_column(column)?];
        let call = output.checked_sub(node.input.schema().fields().len())?;
        let is_rank = carried(&windows.calls[call])?.0.function.kind() == Kind::Ranking;
        let bound = upper_bound(&filter.predicate, column).filter(|_| is_rank)?;
        Some((call, u64::try_from(bound).unwrap_or(0)))
    };
    let mut rank_limits: Vec<_> =
        filter.predicate.column_refs().into_iter().filter_map(limit).collect();
    if rank_limits.is_empty() {
        return None;
    }
    rank_limits.sort_unstable();
    let operator = Operator::Windows(Windows { rank_limits, ..windows.clone() });
    let mut filter = filter.clone();
    filter.input = Arc::new(Node { operator, ..node.clone() }.plan());
    Some(LogicalPlan::Filter(filter))
}

/// A number that the column does not exceed on any row that meets the condition.
fn upper_bound(condition: &Expr, column: &Column) -> Option<i64> {
    let is_column = |expr: &Expr| expr.try_as_col() == Some(column);
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let sides = || [left, right].map(|side| upper_bound(side, column));
            match op {
                Op::And => sides().into_iter().flatten().min(),
                Op::Or => sides().into_iter().reduce(|a, b| Some(a?.max(b?)))?,
                _ if is_column(left) => compared(*op, right),
                _ if is_column(right) => compared(op.swap()?, left),
                _ => None,
            }
        }
        Expr::InList(list) if !list.negated && is_column(&list.expr) => {
            list.list.iter().map(integer).reduce(|a, b| Some(a?.max(b?)))?
        }
        _ => None,
    }
}

fn compared(operator: Op, bound: &Expr) -> Option<i64> {
    match operator {
        Op::Eq | Op::LtEq => integer(bound),
        Op::Lt => Some(integer(bound)?.saturating_sub(1)),
        _ => None,
    }
}

fn integer(expr: &Expr) -> Option<i64> {
    match expr.as_literal()? {
        ScalarValue::Int64(value) => *value,
        _ => None,
    }
}
