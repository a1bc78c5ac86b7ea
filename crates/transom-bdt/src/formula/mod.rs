//! Translates formulas, which act like Spark SQL, into the engine's SQL.
//!
//! The result is written piece by piece from the syntax tree, so no text of a formula passes
//! through.

mod functions;
mod operators;
mod patterns;
mod windows;

use datafusion::sql::sqlparser::ast::{
    self, CeilFloorKind, DataType, DateTimeField, ExactNumberInfo, Expr, FunctionArg,
    FunctionArgExpr, FunctionArguments, TrimWhereField,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use transom::explain::Finding;

pub use self::patterns::parse_moment;
pub use self::windows::{Over, SortKey, sort_key};
use crate::actions::word;
use crate::error::{Checked, UNSUPPORTED, fault, invalid};
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;

/// Bounds the depth of the syntax tree, which is dropped by recursion.
const MOST_TOKENS: usize = 20_000;
/// The engine plans an expression by recursion.
const MOST_DEPTH: usize = 500;
/// Some functions name an argument twice, so nested calls of them could double without end.
const MOST_BYTES: usize = 1 << 20;

pub struct Formula<'s, 'p, 'a> {
    step: &'s mut Step<'p, 'a>,
    /// Whether the formula is DCSQL, which is like PostgreSQL.
    is_postgres: bool,
    /// The field that is being computed. A filter has none.
    field: Option<&'s str>,
    /// The node's window, if it has one.
    over: Option<&'s Over>,
    within_window: bool,
    depth: usize,
}

impl<'s, 'p, 'a> Formula<'s, 'p, 'a> {
    pub fn new(
        step: &'s mut Step<'p, 'a>,
        language: &str,
        field: Option<&'s str>,
        over: Option<&'s Over>,
    ) -> Checked<Self> {
        let is_postgres = match &*word(language) {
            "" | "sql" => false,
            "dcsql" => true,
            _ => Err(fault(
                UNSUPPORTED,
                format!("formulas in {language} cannot be run; only SQL and DCSQL can"),
            ))?,
        };
        Ok(Self { step, is_postgres, field, over, within_window: false, depth: 0 })
    }

    #[recursive::recursive]
    pub fn value(&mut self, expr: &Expr) -> Checked<Value> {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(too_large());
        }
        let value = match expr {
            Expr::Identifier(name) => self.step.field(&name.value),
            Expr::CompoundIdentifier(parts) => {
                self.step.field(&parts.iter().map(|it| &*it.value).collect::<Vec<_>>().join("."))
            }
            Expr::Nested(inner) => self.value(inner)?,
            Expr::Value(constant) => {
                constant_value(&constant.value).ok_or_else(|| unsupported(expr))?
            }
            Expr::TypedString(typed) => {
                cast(self.value(&Expr::Value(typed.value.clone()))?, &typed.data_type)?
            }
            Expr::Cast { expr, data_type, .. } => cast(self.value(expr)?, data_type)?,
            Expr::Interval(interval) => {
                self.interval(interval).ok_or_else(|| unsupported(expr))??
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())?
            }
            Expr::Function(call) => self.call(call)?,
            other => match keyword_call(other) {
                Some((name, arguments)) => self.scalar(&name, arguments)?,
                None => self.operation(other)?,
            },
        };
        self.depth -= 1;
        if value.sql.len() > MOST_BYTES { Err(too_large()) } else { Ok(value) }
    }

    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Checked<Vec<Value>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn call(&mut self, call: &ast::Function) -> Checked<Value> {
        let written = call.name.to_string();
        // The parser takes `user` and a few other names for functions.
        if call.args == FunctionArguments::None
            && let Some(column) = self
                .step
                .lookup(self.step.top(), &written)
                .filter(|_| !written.to_lowercase().starts_with("current_"))
        {
            return Ok(column.value);
        }
        let (name, arguments) = (written.to_lowercase(), arguments(call)?);
        match windows::function(&name, arguments.len()) {
            Some(function) => self.window(function, call, arguments),
            None if has_clauses(call) || call.over.is_some() => Err(unsupported(call)),
            None => self.scalar(&name, arguments),
        }
    }

    fn case(
        &mut self,
        subject: Option<&Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Checked<Value> {
        let tests =
            self.values(subject.into_iter().chain(branches.iter().map(|it| &it.condition)))?;
        let (subject, tests) = match subject {
            Some(_) => {
                self.note_test(&tests[0], "=", &tests[1]);
                let mut tests = Value::unify(tests, Type::comparing).0;
                (Some(tests.remove(0)), tests)
            }
            None => (None, tests.into_iter().map(|test| test.to(Type::Boolean)).collect()),
        };
        let results = self.values(branches.iter().map(|it| &it.result))?;
        let otherwise = otherwise.map_or(Ok(Value::null()), |it| self.value(it))?;
        Ok(Value::case(subject, tests.into_iter().zip(results).collect(), otherwise))
    }

    fn interval(&mut self, interval: &ast::Interval) -> Option<Checked<Value>> {
        if interval.last_field.is_some() {
            return None;
        }
        let amount = self.value(&interval.value);
        let unit = interval.leading_field.as_ref().map(|it| it.to_string().to_lowercase());
        let template = match unit.as_deref().map(|unit| unit.trim_end_matches('s')) {
            None => {
                return Some(amount.map(|it| it.within("CAST({0} AS INTERVAL)", Type::Interval)));
            }
            Some("quarter") => "({(0)} * INTERVAL '3 months')".to_owned(),
            Some(unit @ ("year" | "month" | "week" | "day" | "hour" | "minute" | "second")) => {
                format!("({{(0)}} * INTERVAL '1 {unit}')")
            }
            Some(_) => return None,
        };
        Some(amount.map(|it| it.to(Type::Number).within(&template, Type::Interval)))
    }
}

pub fn parse(text: &str) -> Checked<Expr> {
    let read = || -> Result<Expr, ParserError> {
        check_length(text)?;
        let mut parser =
            Parser::new(&GenericDialect).with_recursion_limit(200).try_with_sql(text)?;
        let expr = parser.parse_expr()?;
        parser.expect_token(&Token::EOF).map(|_| expr)
    };
    read().map_err(|error| {
        let start: String = text.chars().take(80).collect();
        let cause = error.to_string().replace("sql parser error: ", "");
        fault("syntax", format!("cannot read {start:?}: {cause}"))
    })
}

pub fn check_length(text: &str) -> Result<(), ParserError> {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize()?;
    match tokens.iter().filter(|it| !matches!(it, Token::Whitespace(_))).count() > MOST_TOKENS {
        true => Err(ParserError::ParserError("it is too long".into())),
        false => Ok(()),
    }
}

/// The list, if `expr` is a call of `explode`.
pub fn exploded(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Nested(inner) => exploded(inner),
        Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("explode") => {
            <[_; 1]>::try_from(arguments(call).ok()?).ok().map(|[list]| list)
        }
        _ => None,
    }
}

/// The arguments of a call. `count(*)` has none.
fn arguments(call: &ast::Function) -> Checked<Vec<&Expr>> {
    let given = match &call.args {
        FunctionArguments::List(list) => &list.args[..],
        FunctionArguments::None => &[],
        FunctionArguments::Subquery(_) => return Err(unsupported(call)),
    };
    let plain = given.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(Ok(expr)),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => None,
        other => Some(Err(unsupported(other))),
    });
    plain.collect()
}

fn has_clauses(call: &ast::Function) -> bool {
    let inside = |list: &ast::FunctionArgumentList| {
        list.duplicate_treatment.is_some() || !list.clauses.is_empty()
    };
    matches!(&call.args, FunctionArguments::List(list) if inside(list))
        || call.filter.is_some()
        || call.null_treatment.is_some()
        || !call.within_group.is_empty()
}

/// The functions that SQL's grammar spells in a way of their own, as plain calls.
fn keyword_call(expr: &Expr) -> Option<(String, Vec<&Expr>)> {
    let plain = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
    let (name, arguments) = match expr {
        Expr::Extract { field, expr, .. } => {
            return Some((field.to_string().to_lowercase(), vec![expr]));
        }
        Expr::Ceil { expr, field } if *field == plain => ("ceil", vec![&**expr]),
        Expr::Floor { expr, field } if *field == plain => ("floor", vec![&**expr]),
        Expr::Position { expr, r#in } => ("instr", vec![&**r#in, expr]),
        Expr::Substring { expr, substring_from: Some(start), substring_for, .. } => {
            ("substr", [&**expr, start].into_iter().chain(substring_for.as_deref()).collect())
        }
        Expr::Trim { expr, trim_where, trim_what, trim_characters } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                _ => "trim",
            };
            let characters =
                trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
            (name, [&**expr].into_iter().chain(characters).collect())
        }
        _ => return None,
    };
    Some((name.to_owned(), arguments))
}

fn constant_value(constant: &ast::Value) -> Option<Value> {
    Some(match constant {
        ast::Value::Number(digits, _) => number(digits)?,
        ast::Value::SingleQuotedString(text) => Value::text(text),
        ast::Value::Boolean(truth) => Value::new(truth.to_string(), Type::Boolean),
        ast::Value::Null => Value::null(),
        _ => return None,
    })
}

/// The constant that `text` spells, if it is a number.
pub fn number(text: &str) -> Option<Value> {
    let text = text.trim();
    text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let kind = if text.parse::<i64>().is_ok() { Type::Integer } else { Type::Number };
    let constant = Value::new(text, kind);
    Some(if text.starts_with(['-', '+']) { constant.operation() } else { constant })
}

fn cast(value: Value, to: &DataType) -> Checked<Value> {
    if let DataType::Decimal(digits) | DataType::Numeric(digits) | DataType::Dec(digits) = to {
        return match *digits {
            ExactNumberInfo::None if matches!(to, DataType::Numeric(_)) => {
                Ok(value.to(Type::Number))
            }
            ExactNumberInfo::None => Ok(value.decimal(10, 0)),
            ExactNumberInfo::Precision(all @ 1..=38) => Ok(value.decimal(all as u8, 0)),
            ExactNumberInfo::PrecisionAndScale(all @ 1..=38, scale)
                if (0..=all as i64).contains(&scale) =>
            {
                Ok(value.decimal(all as u8, scale as u8))
            }
            _ => Err(invalid(format!("there is no type {to}; a decimal has up to 38 digits"))),
        };
    }
    let name = to.to_string().to_lowercase();
    Ok(value.to(match name.split(['(', ' ']).next().unwrap_or_default() {
        "string" | "text" | "varchar" | "char" | "character" => Type::Text,
        "int" | "integer" | "bigint" | "long" | "smallint" | "short" | "tinyint" => Type::Integer,
        "double" | "float" | "real" | "number" => Type::Number,
        "boolean" | "bool" => Type::Boolean,
        "date" => Type::Date,
        "timestamp" | "timestamptz" | "datetime" => Type::Timestamp,
        _ => Err(unsupported(format!("a cast to {to}")))?,
    }))
}

fn too_large() -> Finding {
    fault(UNSUPPORTED, "the formula is too large; split it into several fields")
}

fn unsupported(what: impl std::fmt::Display) -> Finding {
    fault(UNSUPPORTED, format!("a formula cannot hold {what}"))
}
