//! Lets one condition protect another: `WHERE b <> 0 AND a / b > 1` must not divide by zero.
//!
//! DataFusion evaluates both sides of `AND` and `OR` on every row. It also merges a subquery's
//! filter with the outer one, and turns a boolean `CASE` into `AND` and `OR`. So, after it has
//! optimised, a condition that can fail is put behind a `CASE` on the others.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, LogicalPlan, Operator, binary_expr, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::arithmetic::Arithmetic;
use crate::convert::Conversion;
use crate::functions::{Function, implementation, only_tidies};
use crate::plans::{any_expression, map_named};
use crate::types::plain;

#[derive(Debug)]
pub struct GuardConditions;

impl OptimizerRule for GuardConditions {
    fn name(&self) -> &str {
        "guard_conditions"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let is_exposed = |expr: &Expr| find(expr, |it| decisive_value(it).is_some());
        if matches!(plan, LogicalPlan::TableScan(_)) || !any_expression(&plan, is_exposed) {
            return Ok(Transformed::no(plan));
        }
        let filters = matches!(plan, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
        let guarded = map_named(plan, |expr| match is_exposed(&expr) {
            false => Ok(expr),
            true if filters => guard_filter(expr),
            true => guard(expr),
        });
        guarded.map(Transformed::yes)
    }
}

/// Keeps the conditions that cannot fail as they are, since files are pruned by them.
fn guard_filter(predicate: Expr) -> Result<Expr> {
    let conditions = split_conjunction_owned(predicate).into_iter();
    let (risky, mut safe): (Vec<_>, Vec<_>) = conditions.partition(|it| find(it, can_fail));
    let risky = conjunction(risky).map(guard).transpose()?;
    safe.extend(match conjunction(safe.clone()) {
        Some(passed) => risky.map(|risky| switch(passed, [(true, risky)], lit(false))),
        None => risky,
    });
    Ok(conjunction(safe).unwrap_or(lit(true)))
}

fn guard(expr: Expr) -> Result<Expr> {
    let guarded = expr.transform_down(|expr| {
        let next = step(&expr);
        let (Some(value), Expr::BinaryExpr(both)) = (decisive_value(&expr), &expr) else {
            return Ok(Transformed::new(expr, false, next));
        };
        let (left, right) = (guard((*both.left).clone())?, guard((*both.right).clone())?);
        // Where the left side does not settle it, it is the other value or null.
        let branches = [(value, lit(value)), (!value, right.clone())];
        let unknown = binary_expr(lit(ScalarValue::Boolean(None)), both.op, right);
        Ok(Transformed::new(switch(left, branches, unknown), true, TreeNodeRecursion::Jump))
    });
    Ok(guarded?.data)
}

/// `CASE test WHEN value THEN .. ELSE .. END`, a form that the simplifier leaves alone.
fn switch<const N: usize>(test: Expr, branches: [(bool, Expr); N], otherwise: Expr) -> Expr {
    let branches = branches.map(|(value, then)| (Box::new(lit(value)), Box::new(then)));
    Expr::Case(Case::new(Some(Box::new(test)), branches.into(), Some(Box::new(otherwise))))
}

/// For an `AND` or `OR` whose right side can fail, the value on the left that settles it.
fn decisive_value(expr: &Expr) -> Option<bool> {
    let Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), right, .. }) = expr
    else {
        return None;
    };
    find(right, can_fail).then_some(*op == Operator::Or)
}

/// Whether some values of a column, which a user might filter out, make this node fail.
fn can_fail(expr: &Expr) -> bool {
    let Expr::ScalarFunction(call) = expr else { return false };
    let divides = |it: &Arithmetic| {
        matches!(it.operator, Operator::Divide | Operator::Modulo)
            && call.args[1].as_literal().is_none()
    };
    implementation::<Arithmetic>(expr).is_some_and(divides)
        || implementation::<Conversion>(expr).is_some_and(|it| plain(&it.from).is_string())
        || implementation::<Function>(expr)
            .is_some_and(|it| it.name.starts_with(char::is_alphabetic) && !only_tidies(expr))
}

/// Walks past what is guarded already.
fn step(expr: &Expr) -> TreeNodeRecursion {
    let is_boolean = |when: &Expr| *when == lit(true) || *when == lit(false);
    match expr {
        Expr::Case(case) if case.expr.is_some() && is_boolean(&case.when_then_expr[0].0) => {
            TreeNodeRecursion::Jump
        }
        _ => TreeNodeRecursion::Continue,
    }
}

fn find(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    let walk = expr.apply(|it| Ok(if test(it) { TreeNodeRecursion::Stop } else { step(it) }));
    matches!(walk, Ok(TreeNodeRecursion::Stop))
}
