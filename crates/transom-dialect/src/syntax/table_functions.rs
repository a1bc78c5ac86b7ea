//! Functions in FROM that return a set. Each becomes a subquery, which may use the row on its left:
//!
//! ```text
//! generate_series(t.a, t.b) AS n     LATERAL (SELECT unnest(generate_series(t.a, t.b)) AS n) AS n
//! ```

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, Query, SelectItem, SetExpr, TableAlias,
    TableFactor, TableFunctionArgs, UnaryOperator, Value, visit_expressions,
};

use super::build::{call, call_with, folded, number, positional, query};
use super::calls::list_function;

pub fn rewrite(table: &mut TableFactor) -> Result<()> {
    let (name, lists, numbered, alias) = match table {
        TableFactor::Table {
            name,
            args: Some(TableFunctionArgs { args, .. }),
            with_ordinality,
            alias,
            ..
        }
        | TableFactor::Function { name, args, with_ordinality, alias, .. } => {
            let name = last_name(name);
            let is_series = matches!(&*name, "generate_series" | "range");
            if is_series && !*with_ordinality && args.iter_mut().all(is_integer) {
                let (args, alias) = (std::mem::take(args), alias.take());
                return streamed_series(&name, args, alias).map(|series| *table = series);
            }
            let list = match (name.as_str(), list_function(&name), &mut args[..]) {
                ("unnest", _, [FunctionArg::Unnamed(FunctionArgExpr::Expr(list))]) => list.clone(),
                ("range", ..) => call_with("range", std::mem::take(args)),
                (_, Some(function), _) => call_with(function, std::mem::take(args)),
                _ => return Ok(()),
            };
            (name, vec![list], *with_ordinality, alias.take())
        }
        TableFactor::UNNEST { array_exprs, with_offset: false, with_ordinality, alias, .. } => {
            ("unnest".to_owned(), std::mem::take(array_exprs), *with_ordinality, alias.take())
        }
        _ => return Ok(()),
    };
    let is_column = |expr: &Expr| match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let lateral = visit_expressions(&lists, is_column).is_break();
    let positions = lists.first().filter(|_| numbered).map(|list| {
        call("generate_series", vec![number(1), call("cardinality", vec![list.clone()])])
    });
    let columns = lists.into_iter().chain(positions).map(|list| call("unnest", vec![list]));
    *table = subquery(query("SELECT 1")?, columns.collect(), &name, alias, numbered, lateral)?;
    Ok(())
}

fn last_name(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map(folded).unwrap_or_default()
}

fn is_integer(argument: &mut FunctionArg) -> bool {
    let digits = |expr: &Expr| matches!(expr, Expr::Value(it) if matches!(&it.value, Value::Number(it, _) if it.parse::<i64>().is_ok()));
    positional(argument).is_some_and(|expr| match expr {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => digits(expr),
        other => digits(other),
    })
}

/// DataFusion's own function makes any number of integers without holding them.
fn streamed_series(
    name: &str,
    arguments: Vec<FunctionArg>,
    alias: Option<TableAlias>,
) -> Result<TableFactor> {
    let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
    let query = query(&format!("SELECT 1 FROM {name}({})", arguments.join(", ")))?;
    subquery(query, vec![Expr::Identifier("value".into())], name, alias, false, false)
}

/// Names the columns as PostgreSQL does: a lone one takes the name of its table.
fn subquery(
    mut query: Box<Query>,
    columns: Vec<Expr>,
    function: &str,
    alias: Option<TableAlias>,
    numbered: bool,
    lateral: bool,
) -> Result<TableFactor> {
    let mut alias = alias.unwrap_or_else(|| super::build::alias(function));
    let count = columns.len();
    if alias.columns.len() > count {
        return plan_err!("{function} has {count} columns, but {} are named", alias.columns.len());
    }
    let mut given = std::mem::take(&mut alias.columns).into_iter().map(|column| column.name);
    let items = columns.into_iter().enumerate().map(|(index, expr)| {
        let alias = given.next().unwrap_or_else(|| match index {
            _ if numbered && index + 1 == count => "ordinality".into(),
            0 if function == "range" => function.into(),
            0 => alias.name.clone(),
            _ => Ident::new(format!("{function}_{index}")),
        });
        SelectItem::ExprWithAlias { expr, alias }
    });
    if let SetExpr::Select(select) = &mut *query.body {
        select.projection = items.collect();
    }
    Ok(TableFactor::Derived { lateral, subquery: query, alias: Some(alias), sample: None })
}
