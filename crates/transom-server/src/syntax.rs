//! Small tools for syntax trees.

use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::{
    Array, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName,
    SelectItem, Statement, Value, Visit, visit_expressions, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use crate::error::{Error, Result};

/// PostgreSQL's name for a column that has none.
pub const NAMELESS: &str = "?column?";

pub type Flow = ControlFlow<Error>;

pub fn flow(result: Result<()>) -> Flow {
    result.map_or_else(Break, Continue)
}

/// The statement itself, under any EXPLAIN. There is none in what is sure to be refused.
pub fn tree(parsed: &mut Parsed) -> Option<&mut Statement> {
    match parsed {
        Parsed::Statement(statement) => Some(statement),
        Parsed::Explain(explain) => tree(&mut explain.statement),
        _ => None,
    }
}

/// Parses our own SQL, and puts `arguments` in place of `$1`, `$2` and so on.
pub fn template(sql: &str, arguments: &[Expr]) -> Expr {
    let parsed = Parser::new(&GenericDialect).try_with_sql(sql).and_then(|mut it| it.parse_expr());
    let mut expr = parsed.expect("templates are valid SQL");
    let _ = visit_expressions_mut(&mut expr, |part| {
        if let Some(index) = placeholder(part) {
            *part = arguments.get(index).cloned().unwrap_or_else(null);
        }
        Continue::<()>(())
    });
    expr
}

/// 0 for `$1`.
pub fn placeholder(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Value(it) if let Value::Placeholder(name) = &it.value => placeholder_index(name),
        _ => None,
    }
}

pub fn placeholder_index(name: &str) -> Option<usize> {
    usize::from(name.strip_prefix('$')?.parse::<u16>().ok()?).checked_sub(1)
}

pub fn null() -> Expr {
    Expr::value(Value::Null)
}

pub fn text(value: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(value.into()))
}

pub fn number(value: impl ToString) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

pub fn array(items: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Array(Array { elem: items.into_iter().collect(), named: true })
}

/// The text of a quoted constant or a number.
pub fn constant(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(it)
            if let Value::SingleQuotedString(text)
            | Value::EscapedStringLiteral(text)
            | Value::Number(text, _) = &it.value =>
        {
            Some(text)
        }
        _ => None,
    }
}

pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => bare(inner),
        _ => expr,
    }
}

/// The parts of a name, in lower case.
pub fn parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase())).collect()
}

/// The name of a function without its schema.
pub fn function_name(call: &Function) -> String {
    parts(&call.name).pop().unwrap_or_default()
}

pub fn arguments(call: &Function) -> Vec<&Expr> {
    let FunctionArguments::List(list) = &call.args else { return Vec::new() };
    let plain = list.args.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    plain.collect()
}

pub fn any_expression(node: &impl Visit, test: impl Fn(&Expr) -> bool) -> bool {
    visit_expressions(node, |expr| if test(expr) { Break(()) } else { Continue(()) }).is_break()
}

/// What PostgreSQL would call a select item that has no alias.
pub fn column_name(expr: &Expr) -> String {
    match bare(expr) {
        Expr::Identifier(name) => name.value.clone(),
        Expr::CompoundIdentifier(parts) if let Some(name) = parts.last() => name.value.clone(),
        Expr::Function(call) => function_name(call),
        _ => NAMELESS.into(),
    }
}

/// Fixes the names of the items that are about to be rewritten.
pub fn keep_names(items: &mut [SelectItem], is_rewritten: impl Fn(&Expr) -> bool) {
    for item in items {
        if let SelectItem::UnnamedExpr(expr) = item
            && is_rewritten(expr)
        {
            let alias = Ident::with_quote('"', column_name(expr));
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
        }
    }
}
