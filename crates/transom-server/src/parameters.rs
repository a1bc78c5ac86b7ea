//! Parameters: how many a query has, their types, and their values in its syntax tree.
//!
//! A value becomes one constant of a tree that has been parsed already, so it cannot become SQL.
//! The query is planned anew for each set of values, since a frame's offset or a `rank <= $1` must
//! be known by then. A value without a type is a quoted constant, typed by its place.

use std::ops::ControlFlow::{self, Continue};

use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, LimitClause, Query, Select, Visit, VisitMut, Visitor, VisitorMut,
    WindowFrameBound, WindowFrameUnits, WindowType,
};

use crate::error::{Error, Result, code};
use crate::syntax::{self, Flow, bare, null, placeholder, template, text};
use crate::values::{Scalar, Type, Value, hex};

/// One for each parameter: the type that the syntax alone gives it, if any.
pub fn types_in(query: &mut Parsed) -> Vec<Option<Type>> {
    let mut hints = Hints::default();
    let _ = syntax::tree(query).map(|statement| Visit::visit(statement, &mut hints));
    hints.0
}

#[derive(Default)]
struct Hints(Vec<Option<Type>>);

impl Hints {
    fn note(&mut self, expr: &Expr, of: Option<Type>) {
        if let Some(index) = placeholder(expr) {
            self.0.resize(self.0.len().max(index + 1), None);
            self.0[index] = self.0[index].or(of);
        }
    }

    fn count(&mut self, expr: &Expr) {
        self.note(expr, Some(Scalar::Int8.alone()));
    }

    fn call(&mut self, call: &ast::Function) {
        match (syntax::function_name(call).as_str(), &syntax::arguments(call)[..]) {
            ("ntile", [count]) | ("lag" | "lead" | "nth_value", [_, count, ..]) => {
                self.count(count)
            }
            _ => {}
        }
        if let Some(WindowType::WindowSpec(window)) = &call.over
            && let Some(frame) = &window.window_frame
            && frame.units != WindowFrameUnits::Range
        {
            use WindowFrameBound::{Following, Preceding};
            for bound in [&frame.start_bound].into_iter().chain(&frame.end_bound) {
                if let Preceding(Some(offset)) | Following(Some(offset)) = bound {
                    self.count(offset);
                }
            }
        }
    }
}

impl Visitor for Hints {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if let Some(LimitClause::LimitOffset { limit, offset, .. }) = &query.limit_clause {
            limit.iter().chain(offset.iter().map(|it| &it.value)).for_each(|it| self.count(it));
        }
        query.fetch.iter().flat_map(|fetch| &fetch.quantity).for_each(|it| self.count(it));
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Cast { expr, data_type, .. } if placeholder(expr).is_some() => {
                self.note(expr, Type::named(&data_type.to_string()));
            }
            Expr::AnyOp { right, .. } | Expr::AllOp { right, .. } => {
                self.note(right, Some(Scalar::Text.array()));
            }
            Expr::Function(call) => self.call(call),
            other => self.note(other, None),
        }
        Continue(())
    }
}

/// Puts constants in place of the parameters. `None` leaves one as it is.
pub fn bind(query: &mut Parsed, constants: &[Option<Expr>]) -> Result<()> {
    let outcome = syntax::tree(query).map(|it| VisitMut::visit(it, &mut Binder(constants)));
    outcome.and_then(Flow::break_value).map_or(Ok(()), Err)
}

struct Binder<'a>(&'a [Option<Expr>]);

impl VisitorMut for Binder<'_> {
    type Break = Error;

    /// A column is not to be named for a value.
    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        syntax::keep_names(&mut select.projection, |expr| {
            !matches!(bare(expr), Expr::Function(_))
                && syntax::any_expression(expr, |part| placeholder(part).is_some())
        });
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        if let Expr::Value(it) = expr
            && let ast::Value::Placeholder(name) = &it.value
        {
            let Some(constant) = syntax::placeholder_index(name).and_then(|it| self.0.get(it))
            else {
                let message = format!("there is no parameter {name}");
                return Flow::Break(Error::new(code::NO_PARAMETER, message));
            };
            constant.iter().for_each(|constant| expr.clone_from(constant));
        }
        if let Some(test) = as_in_list(expr) {
            *expr = test;
        }
        Continue(())
    }
}

/// `= ANY` or `<> ALL` of a long array, which is quicker to plan as IN.
fn as_in_list(test: &Expr) -> Option<Expr> {
    let (value, items, negated) = match test {
        Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => (left, right, false),
        Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => (left, right, true),
        _ => return None,
    };
    let Expr::Array(items) = &**items else { return None };
    (items.elem.len() > 1).then(|| Expr::InList {
        expr: value.clone(),
        list: items.elem.clone(),
        negated,
    })
}

/// The expression for a value.
pub fn constant(value: Value, of: Type) -> Result<Expr> {
    let whole = || format!("CAST($1 AS {}[])", engine_type(of.scalar));
    Ok(match value {
        Value::Null if of.is_array => template(&whole(), &[null()]),
        Value::Null => scalar(None, of.scalar)?,
        Value::Scalar(value) => scalar(Some(value), of.scalar)?,
        Value::Array(items) => {
            let items = items.into_iter().map(|item| match item {
                // A cast for each item would take most of a long list's time to plan.
                Some(digits) if is_integer(of.scalar) && digits.parse::<i64>().is_ok() => {
                    Ok(syntax::number(digits))
                }
                item => scalar(item, of.scalar),
            });
            let items = items.collect::<Result<Vec<_>>>()?;
            match items.is_empty() && !of.scalar.is_text() {
                true => template(&whole(), &[syntax::array(items)]),
                false => syntax::array(items),
            }
        }
    })
}

fn scalar(value: Option<String>, of: Scalar) -> Result<Expr> {
    let to = match (of, &value) {
        _ if of.is_text() => return Ok(value.map_or_else(null, text)),
        (Scalar::Bytea, Some(value)) => {
            return Ok(Expr::value(ast::Value::HexStringLiteral(bytea_digits(value)?)));
        }
        // Without digits to go by, a plain `numeric` would be a double.
        (Scalar::Numeric, None) => "numeric(1,0)".into(),
        _ => engine_type(of),
    };
    Ok(template(&format!("CAST($1 AS {to})"), &[value.map_or_else(null, text)]))
}

fn is_integer(of: Scalar) -> bool {
    matches!(of, Scalar::Int2 | Scalar::Int4 | Scalar::Int8)
}

fn engine_type(of: Scalar) -> String {
    match of {
        Scalar::Oid => "bigint".into(),
        _ if of.is_text() => "text".into(),
        _ => of.alone().sql(),
    }
}

fn bytea_digits(value: &str) -> Result<String> {
    match value.strip_prefix("\\x") {
        Some(digits)
            if digits.len() % 2 == 0 && digits.bytes().all(|it| it.is_ascii_hexdigit()) =>
        {
            Ok(digits.into())
        }
        None if !value.contains('\\') => Ok(hex(value.as_bytes())),
        _ => Err(Error::new(code::BAD_TEXT, "write a bytea as \\x and pairs of hex digits")),
    }
}

/// A value to plan with where a null is refused, as it is for an offset or a unit of time.
pub fn sample(of: Type) -> Value {
    match of.scalar {
        _ if of.is_array => Value::Null,
        Scalar::Interval => Value::Scalar("1 day".into()),
        Scalar::Text | Scalar::Varchar => Value::Scalar("day".into()),
        _ if of.category() == 'N' => Value::Scalar("1".into()),
        _ => Value::Null,
    }
}
