//! Small pieces of syntax trees.

use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, Query, SetExpr, TableAlias, TableFactor, UnaryOperator, Value,
    visit_expressions_mut,
};
use datafusion::sql::sqlparser::parser::Parser;

use super::Grammar;

pub fn number(value: impl ToString) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

pub fn text(value: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(value.into()))
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

/// Carries two expressions to [`Planner`](crate::planner::Planner), which knows the mark.
pub fn marked(left: Expr, mark: &str, right: Expr) -> Expr {
    binary(left, BinaryOperator::Custom(mark.to_owned()), right)
}

pub fn unnamed(argument: Expr) -> FunctionArg {
    FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))
}

pub fn call(name: &str, arguments: Vec<Expr>) -> Expr {
    call_with(name, arguments.into_iter().map(unnamed).collect())
}

pub fn call_with(name: &str, args: Vec<FunctionArg>) -> Expr {
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(Function {
        name: vec![Ident::new(name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// Moves an expression out of the tree.
pub fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}

/// A name as PostgreSQL reads it: in lower case unless it is quoted.
pub fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

/// The expression of an argument without a name.
pub fn positional(argument: &mut FunctionArg) -> Option<&mut Expr> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    }
}

pub fn not(condition: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(condition) }
}

/// AND or OR of all the conditions, as a balanced tree, since there may be many.
pub fn joined(mut conditions: Vec<Expr>, op: BinaryOperator) -> Expr {
    if conditions.len() < 2 {
        return conditions.pop().unwrap_or(Expr::value(Value::Boolean(op == BinaryOperator::And)));
    }
    let second_half = conditions.split_off(conditions.len() / 2);
    binary(joined(conditions, op.clone()), op.clone(), joined(second_half, op))
}

pub fn alias(name: &str) -> TableAlias {
    TableAlias { explicit: true, name: Ident::new(name), columns: Vec::new(), at: None }
}

/// The expression that `template` spells, with the operands for `$1`, `$2` and so on.
pub fn fill(template: &str, operands: &[Expr]) -> Result<Expr> {
    let mut expr = Parser::new(&Grammar).try_with_sql(template)?.parse_expr()?;
    let _ = visit_expressions_mut(&mut expr, |part| {
        if let Expr::Value(it) = part
            && let Value::Placeholder(name) = &it.value
            && let Ok(number) = name[1..].parse::<usize>()
        {
            *part = operands[number - 1].clone();
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(expr)
}

pub fn query(text: &str) -> Result<Box<Query>> {
    Ok(Parser::new(&Grammar).try_with_sql(text)?.parse_query()?)
}

/// The query that `template` spells, with `inner` for the subquery in its FROM.
pub fn around(template: &str, inner: Query) -> Result<Box<Query>> {
    let mut outer = query(template)?;
    if let SetExpr::Select(select) = &mut *outer.body
        && let TableFactor::Derived { subquery, .. } = &mut select.from[0].relation
    {
        **subquery = inner;
    }
    Ok(outer)
}
