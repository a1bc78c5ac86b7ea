//! Function calls whose arguments are not ordinary expressions in their usual places.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, Ident, OrderBySort, visit_expressions,
};

use super::build::{call, call_with, folded, joined, number, positional, text, unnamed};
use crate::time::Unit;

pub fn respell(name: &str, function: &mut Function) -> Result<()> {
    let FunctionArguments::List(list) = &mut function.args else { return Ok(()) };
    match name {
        "dateadd" | "date_add" | "timestampadd" | "datediff" | "date_diff" | "timestampdiff"
        | "timestamp_diff" => quote_unit(&mut list.args),
        "make_interval" => list.args = interval_parts(std::mem::take(&mut list.args))?,
        _ if function.over.is_none()
            && let Some(aggregate) = crate::aggregates::named(name) =>
        {
            name_subqueries(&list.args, &mut function.filter);
            let mut keys = std::mem::take(&mut function.within_group);
            for clause in std::mem::take(&mut list.clauses) {
                match clause {
                    FunctionArgumentClause::OrderBy(own) if keys.is_empty() => keys = own,
                    FunctionArgumentClause::Separator(text) => {
                        list.args.push(unnamed(Expr::Value(text)))
                    }
                    other => list.clauses.push(other),
                }
            }
            // `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`: the key is the first argument.
            let required = aggregate.parameters.iter().filter(|name| !name.ends_with('?')).count();
            if let ([key], true) = (&keys[..], list.args.len() + 1 == required) {
                list.args.insert(0, unnamed(key.expr.clone()));
                keys.retain(|key| !matches!(key.options.sort, None | Some(OrderBySort::Asc)));
            }
            if !keys.is_empty() {
                // DataFusion has a rule of its own for the ORDER BY of a function of this name.
                let name = if aggregate.name == "quantile_cont" {
                    crate::aggregates::ORDERED_QUANTILE
                } else {
                    aggregate.name
                };
                function.name = vec![Ident::with_quote('"', name)].into();
                list.clauses.push(FunctionArgumentClause::OrderBy(keys));
            } else {
                function.name = vec![Ident::with_quote('"', aggregate.name)].into();
            }
        }
        _ => {}
    }
    Ok(())
}

/// DataFusion's name for an aggregate omits its subqueries, and no two names may be the same. So
/// their text goes into a filter that is always true.
fn name_subqueries(arguments: &Vec<FunctionArg>, filter: &mut Option<Box<Expr>>) {
    let mut texts = String::new();
    let mut note = |expr: &Expr| {
        if let Expr::Subquery(query)
        | Expr::Exists { subquery: query, .. }
        | Expr::InSubquery { subquery: query, .. } = expr
        {
            texts += &query.to_string();
        }
        ControlFlow::<()>::Continue(())
    };
    let _ = (visit_expressions(arguments, &mut note), visit_expressions(&*filter, &mut note));
    if !texts.is_empty() {
        let always = Expr::IsNotNull(text(texts).into());
        let conditions = filter.take().map(|own| *own).into_iter().chain([always]);
        *filter = Some(joined(conditions.collect(), BinaryOperator::And).into());
    }
}

/// `datediff(day, start, end)`, and BigQuery's `date_diff(end, start, DAY)`.
fn quote_unit(arguments: &mut [FunctionArg]) {
    let unit = |argument: &mut FunctionArg| match positional(argument)? {
        Expr::Identifier(name) => Unit::named(&name.value).map(|_| unnamed(text(&name.value))),
        _ => None,
    };
    let [first, _, last] = arguments else { return };
    let is_quoted = matches!(positional(first), Some(Expr::Value(it))
        if it.value.clone().into_string().is_some_and(|it| Unit::named(&it).is_some()));
    if let Some(unit) = unit(first) {
        *first = unit;
    } else if let Some(unit) = unit(last).filter(|_| !is_quoted) {
        *last = std::mem::replace(first, unit);
    }
}

/// All seven arguments of `make_interval(days => 3)`, in their order.
fn interval_parts(given: Vec<FunctionArg>) -> Result<Vec<FunctionArg>> {
    const NAMES: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];
    let mut parts = vec![unnamed(number(0)); NAMES.len()];
    for (position, argument) in given.into_iter().enumerate() {
        let (index, value) = match argument {
            FunctionArg::Named { name, arg, .. }
            | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg, .. } => {
                (NAMES.iter().position(|known| *known == folded(&name)), arg)
            }
            FunctionArg::Unnamed(value) => (Some(position), value),
            FunctionArg::ExprNamed { .. } => (None, FunctionArgExpr::Wildcard),
        };
        match index.and_then(|index| parts.get_mut(index)) {
            Some(part) => *part = FunctionArg::Unnamed(value),
            None => return plan_err!("make_interval takes only {}", NAMES.join(", ")),
        }
    }
    Ok(parts)
}

/// For a function that returns a set, the one that returns the same values as a list.
pub fn list_function(name: &str) -> Option<&'static str> {
    match name {
        "generate_series" => Some("generate_series"),
        "regexp_matches" => Some("regexp_match_list"),
        "string_to_table" => Some("string_to_array"),
        "regexp_split_to_table" => Some("regexp_split_to_array"),
        _ => None,
    }
}

/// In a select list, a function that returns a set makes a row for each value.
pub fn unnest_sets(name: &str, function: &mut Function) -> Option<Expr> {
    let FunctionArguments::List(list) = &mut function.args else { return None };
    if let Some(as_list) = list_function(name) {
        // The quotes tell this call from one that the user wrote.
        let mut unnested = call("unnest", vec![call_with(as_list, std::mem::take(&mut list.args))]);
        if let Expr::Function(outer) = &mut unnested {
            outer.name = vec![Ident::with_quote('"', "unnest")].into();
        }
        return Some(unnested);
    }
    // DuckDB's `unnest(generate_series(..))` is unnested once.
    let [only] = &mut list.args[..] else { return None };
    let Expr::Function(inner) = positional(only).filter(|_| name == "unnest")? else { return None };
    (inner.name.to_string() == "\"unnest\"").then(|| Expr::Function(inner.clone()))
}
