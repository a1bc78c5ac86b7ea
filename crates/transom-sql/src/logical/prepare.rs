//! The first rule that a plan meets. Afterwards a `Window` node holds either only our calls, whose
//! operands are plain expressions, or only calls of a user's own `WindowUDF`.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Projection, Window};
use datafusion::optimizer::AnalyzerRule;

use super::{columns, native};
use crate::WindowCall;
use crate::expr::{any_part, carried, hidden_call, is_subquery};

#[derive(Debug)]
pub struct PrepareWindows;

impl AnalyzerRule for PrepareWindows {
    fn name(&self) -> &str {
        "prepare_windows"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_down_with_subqueries(|node| match node {
            LogicalPlan::Window(window) if needs_work(&window) => {
                rebuild(window).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        })
        .data()
    }
}

fn is_ours(expr: &Expr) -> bool {
    carried(expr).is_some()
}

fn is_theirs(expr: &Expr) -> bool {
    !is_ours(expr) && native::adopt(expr).is_none()
}

fn needs_work(window: &Window) -> bool {
    let is_plain = |call| !any_part(call, |part| is_subquery(part) || hidden_call(part).is_some());
    let calls = &window.window_expr;
    let is_ready =
        calls.iter().all(|call| is_ours(call) && !matches!(call, Expr::Alias(_)) && is_plain(call));
    !calls.iter().all(is_theirs) && (!is_ready || independent(calls, &window.input).is_some())
}

/// The input, if it is a `Window` node whose results these calls do not use.
fn independent<'a>(calls: &[Expr], input: &'a LogicalPlan) -> Option<&'a Window> {
    let LogicalPlan::Window(lower) = input else { return None };
    let results = &lower.schema.fields()[lower.input.schema().fields().len()..];
    let results: HashSet<_> = results.iter().map(|field| field.name()).collect();
    let used = calls.iter().flat_map(Expr::column_refs).any(|used| results.contains(&used.name));
    (!used && !lower.window_expr.iter().all(is_theirs)).then_some(lower)
}

/// Merges the nodes stacked under this one, so that their calls share work, and ends with a
/// projection that gives back the names and types that the plan above was built on.
fn rebuild(Window { mut input, window_expr: mut calls, schema }: Window) -> Result<LogicalPlan> {
    while let Some(lower) = independent(&calls, &input).cloned() {
        calls.splice(0..0, lower.window_expr);
        input = lower.input;
    }
    let mut outputs = columns(input.schema());
    let results = schema.iter().skip(outputs.len());
    let (mut ours, mut theirs, mut promised) = (Vec::new(), Vec::new(), Vec::new());
    for (call, (qualifier, field)) in calls.into_iter().zip(results) {
        let adopted = native::adopt(&call);
        promised.push((qualifier, field, adopted.is_some()));
        let adopted = adopted.and_then(|call| WindowCall::from_expr(&call.into_expr()));
        match adopted.or_else(|| WindowCall::from_expr(&call)) {
            Some(call) => ours.push(call.carry(field.name().clone())),
            None => theirs.push(call.unalias().alias(field.name())),
        }
    }

    // DataFusion plans subqueries only in projections and filters.
    let subqueries = hoist(&mut ours, "subquery", |part, name| {
        is_subquery(part).then(|| part.clone().alias(name))
    })?;
    if !subqueries.is_empty() {
        let exprs = [outputs.clone(), subqueries].concat();
        input = Arc::new(LogicalPlan::Projection(Projection::try_new(exprs, input)?));
    }
    let inner_calls =
        hoist(&mut ours, "inner call", |part, name| Some(hidden_call(part)?.carry(name.into())))?;
    for calls in [inner_calls, ours, theirs] {
        if !calls.is_empty() {
            input = Arc::new(LogicalPlan::Window(Window::try_new(calls, input)?));
        }
    }

    for (qualifier, field, adopted) in promised {
        let mut output = Expr::Column(Column::from_name(field.name()));
        if adopted {
            output = output.cast_to(field.data_type(), input.schema())?;
        }
        outputs.push(output.alias_qualified(qualifier.cloned(), field.name()));
    }
    Projection::try_new(outputs, input).map(LogicalPlan::Projection)
}

/// Replaces by a new column each part for which `select` gives an expression of that column's name,
/// and returns those expressions.
fn hoist(
    calls: &mut [Expr],
    label: &str,
    select: impl Fn(&Expr, &str) -> Option<Expr>,
) -> Result<Vec<Expr>> {
    let mut hoisted = Vec::new();
    for call in calls {
        let replace = |part| {
            let name = format!("{label} {}", hoisted.len() + 1);
            let Some(selected) = select(&part, &name) else { return Ok(Transformed::no(part)) };
            hoisted.push(selected);
            let column = Expr::Column(Column::from_name(name));
            Ok(Transformed::new(column, true, TreeNodeRecursion::Jump))
        };
        *call = std::mem::take(call).transform_down(replace)?.data;
    }
    Ok(hoisted)
}
