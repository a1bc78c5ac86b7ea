//! The keys of GROUP BY and DISTINCT ON.

use std::mem::take;
use std::ops::ControlFlow::{Break, Continue};

use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, Function, GroupByExpr, Select, SelectItem, Value, visit_expressions,
};

use super::build::number;
use super::expressions::folded_name;

/// Writes out the positions, and the keys in parentheses, that DataFusion would take for values.
pub fn spell_out(select: &mut Select) {
    let items = &select.projection;
    let resolve = |key: &mut Expr| {
        if let Expr::Value(it) = key
            && let Value::Number(digits, _) = &it.value
            && let Some(leading) = digits.parse().ok().and_then(|position| items.get(..position))
            && let Some(expr) = leading.iter().map(expr_of).collect::<Option<Vec<_>>>()
            && let Some(&expr) = expr.last()
        {
            *key = expr.clone();
        }
    };
    if let Some(Distinct::On(keys)) = &mut select.distinct {
        keys.iter_mut().for_each(resolve);
    }
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return };
    let flat = |key| if let Expr::Tuple(keys) = key { keys } else { vec![key] };
    *keys = take(keys).into_iter().flat_map(flat).collect();
    for key in keys {
        if let Expr::Rollup(levels) = key
            && levels.iter().any(|level| level.len() > 1)
        {
            let sets = (0..=levels.len()).rev().map(|depth| levels[..depth].concat());
            *key = Expr::GroupingSets(sets.collect());
        }
        if let Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) = key {
            sets.iter_mut().flatten().for_each(resolve);
        }
    }
}

fn expr_of(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

/// DataFusion's GROUP BY ALL would also group by window calls.
pub fn group_by_all(select: &mut Select) {
    let calls = |item: &SelectItem, test: &dyn Fn(&Function) -> bool| {
        let found = visit_expressions(item, |expr| match expr {
            Expr::Function(call) if test(call) => Break(()),
            _ => Continue(()),
        });
        found.is_break()
    };
    let is_all = matches!(select.group_by, GroupByExpr::All(_));
    if is_all && select.projection.iter().any(|item| calls(item, &|call| call.over.is_some())) {
        let is_summary = |call: &Function| {
            call.over.is_some() || crate::aggregates::named(&folded_name(call)).is_some()
        };
        let keys = (1..).zip(&select.projection).filter(|(_, item)| !calls(item, &is_summary));
        let positions = keys.map(|(position, _)| number(position)).collect();
        select.group_by = GroupByExpr::Expressions(positions, Vec::new());
    }
}
