//! Expressions of one row.

use std::slice;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::{InList, Like};
use datafusion::logical_expr::{BinaryExpr, Case, Cast, Expr, ExprSchemable, Operator};
use transom_dialect::Operation;

use super::engine::as_collated;
use super::features::Feature;
use super::{Engine, Keeping, Server, Statement, Written, joined};
use crate::class::Class;
use crate::encode::{Value, hex, values};

/// Writes expressions over one input.
pub(super) struct Writer<'a> {
    pub server: &'a Server,
    pub schema: &'a DFSchema,
    /// The SQL of each column of the schema.
    pub columns: &'a [String],
    pub has_long_text: bool,
}

impl Writer<'_> {
    pub fn engine(&self) -> Engine {
        self.server.engine
    }

    pub fn type_of(&self, expr: &Expr) -> Written<DataType> {
        expr.get_type(self.schema).map_err(|error| error.to_string())
    }

    pub fn class(&self, data_type: &DataType) -> Written<Class> {
        self.engine().class_of(data_type, Keeping::Temporary).map_err(|error| error.to_string())
    }

    pub fn class_of(&self, expr: &Expr) -> Written<Class> {
        self.class(&self.type_of(expr)?)
    }

    pub fn expr(&self, expr: &Expr) -> Written {
        let after = |operand: &Expr, words: &str| Ok(format!("({} {words})", self.expr(operand)?));
        match expr {
            Expr::Alias(alias) => self.expr(&alias.expr),
            Expr::Column(column) => match self.schema.maybe_index_of_column(column) {
                Some(index) => Ok(self.columns[index].clone()),
                None => self.server.lacks(column),
            },
            Expr::Literal(value, _) => self.literal(value),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let exact = self.binary(left, *op, right)?;
                Ok(if *op == Operator::Eq {
                    self.indexed(exact, left, slice::from_ref(right))
                } else {
                    exact
                })
            }
            Expr::Not(operand) => Ok(format!("(NOT {})", self.expr(operand)?)),
            Expr::IsNull(operand) | Expr::IsUnknown(operand) => after(operand, "IS NULL"),
            Expr::IsNotNull(operand) | Expr::IsNotUnknown(operand) => after(operand, "IS NOT NULL"),
            Expr::IsTrue(operand) => after(operand, "IS TRUE"),
            Expr::IsNotTrue(operand) => after(operand, "IS NOT TRUE"),
            Expr::IsFalse(operand) => after(operand, "IS FALSE"),
            Expr::IsNotFalse(operand) => after(operand, "IS NOT FALSE"),
            Expr::InList(InList { expr, list, negated }) if !list.is_empty() => {
                let items = joined(list.iter().map(|item| self.expr(item)))?;
                match negated {
                    true => after(expr, &format!("NOT IN ({items})")),
                    false => Ok(self.indexed(after(expr, &format!("IN ({items})"))?, expr, list)),
                }
            }
            Expr::Case(case) => self.case(case),
            Expr::Like(like) => self.like(like),
            Expr::Cast(Cast { expr, field }) => self.widened(expr, field.data_type()),
            Expr::ScalarFunction(call) => match (Operation::of(expr), &call.args[..]) {
                (Some(Operation::Arithmetic(operator)), [left, right]) => {
                    self.arithmetic(left, operator, right, &self.type_of(expr)?)
                }
                (Some(Operation::Conversion), [operand]) => {
                    self.widened(operand, &self.type_of(expr)?)
                }
                (_, arguments) => self.function(call.name(), arguments, &self.type_of(expr)?),
            },
            _ => self.server.lacks(format_args!("Transom's {expr}")),
        }
    }

    /// Adds to a test of MySQL's text as bytes a looser one that an index can serve. Only ASCII
    /// can be compared in every character set.
    fn indexed(&self, exact: String, column: &Expr, values: &[Expr]) -> String {
        let hole = |value: &Expr| {
            value.as_literal()?.try_as_str()?.filter(|it| it.is_ascii()).map(Statement::hole)
        };
        let sql = column.try_as_col().and_then(|_| self.expr(column).ok()).unwrap_or_default();
        match as_collated(&sql).zip(values.iter().map(hole).collect::<Option<Vec<_>>>()) {
            Some((collated, holes)) => {
                format!("({collated} IN ({}) AND {exact})", holes.join(", "))
            }
            None => exact,
        }
    }

    /// An operand of `<`, `min` and the like.
    pub fn ordered(&self, expr: &Expr) -> Written {
        self.server.ordered(&self.expr(expr)?, self.class_of(expr)?)
    }

    /// Fails unless the server can sort or group by `key`.
    pub fn check_key(&self, key: &Expr) -> Written<()> {
        match self.class_of(key)? {
            Class::Text | Class::Binary if self.has_long_text => {
                self.server.lacks("sorting on all of a long text")
            }
            // A number would be taken for a column's position.
            _ if !key.any_column_refs() => self.server.lacks("constant keys"),
            _ => Ok(()),
        }
    }

    pub fn cast(&self, sql: &str, to: &DataType) -> Written {
        Ok(match (self.engine(), self.class(to)?) {
            // A scale would round values that the column gained since its own was found.
            (Engine::Postgres, Class::Decimal(..)) => format!("CAST({sql} AS numeric)"),
            (engine, class) => format!("CAST({sql} AS {})", engine.type_name(class, to)),
        })
    }

    pub fn literal(&self, value: &ScalarValue) -> Written {
        let (data_type, engine) = (value.data_type(), self.engine());
        let class = self.class(&data_type)?;
        let array = value.to_array().map_err(|error| error.to_string())?;
        let value = values(&array, engine, Keeping::Temporary)
            .map_err(|error| error.to_string())?
            .remove(0);
        let is_strict = engine == Engine::Postgres;
        match value {
            Value::Null if is_strict => self.cast("NULL", &data_type),
            Value::Null => Ok("NULL".to_owned()),
            Value::Integer(value) if class == Class::Boolean => Ok((value == 1).to_string()),
            Value::Integer(value) if value < 0 => Ok(format!("({value})")),
            Value::Integer(value) => Ok(value.to_string()),
            Value::Float(value) if is_strict => self.cast(&format!("'{value:e}'"), &data_type),
            Value::Float(value) => Ok(format!("({value:e})")),
            Value::Bytes(bytes) if is_strict => Ok(format!("decode('{}', 'hex')", hex(&bytes))),
            Value::Bytes(bytes) => Ok(format!("X'{}'", hex(&bytes))),
            Value::Text(text) if class == Class::Text => {
                self.cast(&Statement::hole(&text), &data_type)
            }
            // A view is also read in other time zones.
            Value::Text(ours) if is_strict && class == (Class::Timestamp { zoned: true }) => {
                self.cast(&format!("'{ours}+00'"), &data_type)
            }
            Value::Text(ours) => self.cast(&format!("'{ours}'"), &data_type),
        }
    }

    /// A conversion in which no value can change or fail, but for the rounding to a double.
    pub fn widened(&self, expr: &Expr, to: &DataType) -> Written {
        let from = self.type_of(expr)?;
        if let Some(value) = expr.as_literal().filter(|value| value.is_null()) {
            return self.literal(&value.cast_to(to).map_err(|error| error.to_string())?);
        }
        let bits = |it: &DataType| {
            it.primitive_width().map(|bytes| 8 * bytes - usize::from(it.is_signed_integer()))
        };
        let is_wider = match (self.class(&from)?, self.class(to)?) {
            _ if from == *to => return self.expr(expr),
            (Class::Text, Class::Text) | (Class::Binary, Class::Binary) => return self.expr(expr),
            (Class::Integer, Class::Integer) => {
                bits(&from) <= bits(to) && (to.is_signed_integer() || from.is_unsigned_integer())
            }
            (Class::Integer | Class::Decimal(..) | Class::Float, Class::Float) => {
                *to == DataType::Float64
            }
            (Class::Integer, Class::Decimal(digits, scale)) => {
                to.is_decimal()
                    && bits(&from).is_some_and(|bits| bits * 3 / 10 < (digits - scale as u8).into())
            }
            (Class::Decimal(narrow, few), Class::Decimal(wide, more)) => {
                to.is_decimal() && few <= more && narrow - few as u8 <= wide - more as u8
            }
            (Class::Date, Class::Timestamp { zoned: false }) => self.engine() != Engine::Sqlite,
            _ => false,
        };
        match (is_wider, self.class(to)?) {
            (false, _) => self.server.lacks(format_args!("Transom's cast from {from} to {to}")),
            // A sum is a decimal there, which this cast would clamp.
            (true, Class::Integer) if self.engine().is_mysql() => self.expr(expr),
            (true, _) => self.cast(&self.expr(expr)?, to),
        }
    }

    pub fn binary(&self, left: &Expr, operator: Operator, right: &Expr) -> Written {
        use Operator::*;
        let sides = match operator {
            Lt | LtEq | Gt | GtEq => [self.ordered(left)?, self.expr(right)?],
            _ => [self.expr(left)?, self.expr(right)?],
        };
        self.server.compared(sides, operator)
    }

    fn arithmetic(
        &self,
        left: &Expr,
        operator: Operator,
        right: &Expr,
        result: &DataType,
    ) -> Written {
        let class = self.class(result)?;
        if matches!(operator, Operator::Divide | Operator::Modulo) {
            // A server may divide before it filters, and some make null of a division by zero.
            let divisor =
                right.as_literal().and_then(|value| value.cast_to(&DataType::Float64).ok());
            if !matches!(divisor, Some(ScalarValue::Float64(Some(value))) if value > 0.0) {
                return self.server.lacks("Transom's division, unless by a positive constant");
            }
        } else if *result != DataType::Int32 {
            self.server.needs(Feature::CHECKED_OVERFLOW)?;
        }
        let symbol = match (operator, class) {
            (Operator::Modulo, Class::Float) => {
                return self.server.lacks("the remainder of floats");
            }
            (_, Class::Float) if *result != DataType::Float64 => {
                return self.server.lacks("Transom's sums of reals");
            }
            (Operator::Divide, Class::Integer) if self.engine().is_mysql() => "DIV".to_owned(),
            _ => operator.to_string(),
        };
        let operand = |expr: &Expr| match class {
            Class::Float => self.widened(expr, result),
            Class::Integer if self.class_of(expr)? != class => {
                self.server.lacks("Transom's unsigned arithmetic")
            }
            Class::Integer if self.engine() != Engine::Postgres => self.expr(expr),
            Class::Integer => self.cast(&self.expr(expr)?, result),
            _ if self.type_of(expr)?.is_decimal() => self.expr(expr),
            _ => self.cast(&self.expr(expr)?, &DataType::Decimal128(20, 0)),
        };
        Ok(format!("({} {symbol} {})", operand(left)?, operand(right)?))
    }

    fn function(&self, name: &str, arguments: &[Expr], result: &DataType) -> Written {
        let list = || joined(arguments.iter().map(|argument| self.expr(argument)));
        let is_postgres = self.engine() == Engine::Postgres;
        let unit = arguments.first().and_then(|it| it.as_literal()?.try_as_str()?);
        let unit = unit.map(str::to_lowercase).filter(|unit| UNITS.contains(&unit.as_str()));
        match (name, arguments, unit) {
            // No server tells -0 from 0, or one NaN from another.
            ("canonical", [operand], _) => self.expr(operand),
            ("coalesce" | "nullif", [_, _, ..], _) | ("abs", [_], _) => {
                Ok(format!("{name}({})", list()?))
            }
            ("greatest" | "least", ..) if is_postgres => {
                Ok(format!("{name}({})", joined(arguments.iter().map(|it| self.ordered(it)))?))
            }
            ("character_length", [_], _) if is_postgres && self.server.is_utf8 => {
                Ok(format!("length({})", list()?))
            }
            ("date_trunc", [_, moment], Some(unit))
                if is_postgres && is_in_utc(&self.type_of(moment)?) =>
            {
                let sql = match self.class_of(moment)? {
                    Class::Timestamp { zoned: true } => format!(
                        "date_trunc('{unit}', {} AT TIME ZONE 'UTC') AT TIME ZONE 'UTC'",
                        self.expr(moment)?
                    ),
                    _ => format!("date_trunc('{unit}', {}::timestamp)", self.expr(moment)?),
                };
                self.cast(&sql, result)
            }
            _ => self.server.lacks(format_args!("Transom's {name}")),
        }
    }

    fn case(&self, case: &Case) -> Written {
        let mut sql = "CASE".to_owned();
        if let Some(operand) = &case.expr {
            sql += &format!(" {}", self.expr(operand)?);
        }
        for (when, then) in &case.when_then_expr {
            sql += &format!(" WHEN {} THEN {}", self.expr(when)?, self.expr(then)?);
        }
        if let Some(otherwise) = &case.else_expr {
            sql += &format!(" ELSE {}", self.expr(otherwise)?);
        }
        Ok(sql + " END")
    }

    fn like(&self, like: &Like) -> Written {
        let pattern = like.pattern.as_literal().and_then(|it| it.try_as_str()?);
        let is_plain = |pattern: &&str| match self.engine() {
            _ if like.case_insensitive
                || like.escape_char.is_some()
                || pattern.contains(['\\', '\0']) =>
            {
                false
            }
            Engine::Postgres | Engine::Sqlite => self.server.is_utf8,
            // There it stands for one byte.
            _ => !pattern.contains('_'),
        };
        let Some(pattern) = pattern.filter(is_plain) else { return self.server.lacks("this LIKE") };
        let glob = |c| match c {
            '%' => "*".to_owned(),
            '_' => "?".to_owned(),
            '*' | '?' | '[' => format!("[{c}]"),
            _ => c.to_string(),
        };
        let (word, pattern) = match self.engine() {
            Engine::Sqlite => ("GLOB", pattern.chars().map(glob).collect()),
            _ => ("LIKE", pattern.to_owned()),
        };
        let not = if like.negated { "NOT " } else { "" };
        Ok(format!("({} {not}{word} {})", self.expr(&like.expr)?, self.literal(&pattern.into())?))
    }
}

const UNITS: [&str; 8] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];

/// Whether it is a date or a timestamp whose days are those of a connection.
pub(super) fn is_in_utc(data_type: &DataType) -> bool {
    match data_type {
        DataType::Timestamp(_, zone) => matches!(zone.as_deref(), None | Some("UTC" | "+00:00")),
        other => *other == DataType::Date32,
    }
}

impl Server {
    /// Makes text compare by its bytes. Other engines' text does from the scan on.
    pub(super) fn ordered(&self, sql: &str, class: Class) -> Written {
        match class {
            Class::Text if !self.is_utf8 => self.lacks("the order of UTF-8 in this database"),
            Class::Text if self.engine == Engine::Postgres => Ok(format!("({sql} COLLATE \"C\")")),
            _ => Ok(sql.to_owned()),
        }
    }

    pub(super) fn compared(&self, [left, right]: [String; 2], operator: Operator) -> Written {
        use Operator::*;
        Ok(match operator {
            IsNotDistinctFrom if self.engine.is_mysql() => format!("({left} <=> {right})"),
            IsDistinctFrom if self.engine.is_mysql() => format!("(NOT ({left} <=> {right}))"),
            Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or | IsDistinctFrom | IsNotDistinctFrom => {
                format!("({left} {operator} {right})")
            }
            _ => return self.lacks(format_args!("Transom's {operator}")),
        })
    }
}
