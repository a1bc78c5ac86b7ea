//! Aggregates, under GROUP BY and over a window alike.

use arrow::datatypes::DataType::{self, Float64};
use datafusion::logical_expr::Expr;

use super::features::Feature;
use super::scalar::Writer;
use super::{Engine, Written};
use crate::class::Class;

pub(super) struct Aggregate<'a> {
    pub name: &'a str,
    pub arguments: &'a [Expr],
    pub filter: Option<&'a Expr>,
    pub distinct: bool,
    pub result: &'a DataType,
    /// Empty, or from ` OVER` on.
    pub over: &'a str,
    /// Whether rows leave the frame.
    pub moves: bool,
}

impl Writer<'_> {
    pub fn grouped(&self, call: &Expr) -> Written {
        let Expr::AggregateFunction(plain) = call.clone().unalias_nested().data else {
            return self.server.lacks(call);
        };
        self.aggregate(&Aggregate {
            name: plain.func.name(),
            arguments: &plain.params.args,
            filter: plain.params.filter.as_deref(),
            distinct: plain.params.distinct,
            result: &self.type_of(call)?,
            over: "",
            moves: false,
        })
    }

    pub fn aggregate(&self, call: &Aggregate) -> Written {
        let &Aggregate { name, result, over, .. } = call;
        let is_postgres = self.engine() == Engine::Postgres;
        let condition = call.filter.map(|it| self.expr(it)).transpose()?;
        // Every function here skips nulls, so this does for FILTER, which MySQL lacks.
        let filtered = |value: String| match &condition {
            Some(condition) => format!("CASE WHEN {condition} THEN {value} END"),
            None => value,
        };
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let of = |name: &str, value: String| format!("{name}({distinct}{}){over}", filtered(value));
        let value = match call.arguments {
            [] if name == "count" => return Ok(of(name, "1".to_owned())),
            [y, x] if matches!(name, "corr" | "covar_samp" | "covar_pop") && !call.distinct => {
                self.server.needs(Feature::COVARIANCE)?;
                let [y, x] = [self.widened(y, &Float64)?, self.widened(x, &Float64)?];
                return Ok(format!("{name}({}, {x}){over}", filtered(y)));
            }
            [value] => value,
            _ => return self.server.lacks(name),
        };
        if call.distinct {
            self.check_key(value)?;
        }
        match (name, self.class_of(value)?) {
            ("count", _) => Ok(of(name, self.expr(value)?)),
            ("min" | "bool_and", Class::Boolean) => {
                Ok(of(if is_postgres { "bool_and" } else { "min" }, self.expr(value)?))
            }
            ("max" | "bool_or", Class::Boolean) => {
                Ok(of(if is_postgres { "bool_or" } else { "max" }, self.expr(value)?))
            }
            ("min" | "max", class) if !(is_postgres && class == Class::Binary) => {
                Ok(of(name, self.ordered(value)?))
            }
            ("sum" | "avg", Class::Float) => {
                if call.moves {
                    self.server.needs(Feature::MOVING_FLOAT_SUM)?;
                }
                Ok(of(name, self.widened(value, &Float64)?))
            }
            // Its own sum fails if any total on the way overflows, so each half is added apart.
            ("sum" | "avg", Class::Integer) if self.engine() == Engine::Sqlite => {
                let value = self.expr(value)?;
                let [high, low] =
                    [">> 32", "& 0xffffffff"].map(|half| of("sum", format!("({value} {half})")));
                let sum =
                    format!("(({high} + ({low} >> 32)) * 0x100000000 + ({low} & 0xffffffff))");
                match name {
                    _ if call.distinct => self.server.lacks("this DISTINCT"),
                    "sum" => Ok(sum),
                    _ => Ok(format!("(CAST({sum} AS real) / {})", of("count", value))),
                }
            }
            ("sum", class) if class.is_exact_number() => match is_postgres {
                true => self.cast(&of(name, self.expr(value)?), result),
                false => Ok(of(name, self.expr(value)?)),
            },
            // MySQL's own has only four decimal places.
            ("avg", class) if class.is_exact_number() && *result == Float64 => {
                let [sum, count] = [of("sum", self.expr(value)?), of("count", self.expr(value)?)];
                Ok(format!("({} / {count})", self.cast(&sum, result)?))
            }
            ("var" | "var_samp" | "var_pop" | "stddev" | "stddev_samp" | "stddev_pop", _) => {
                self.server.needs(Feature::VARIANCE)?;
                let name =
                    if name.contains('_') { name.to_owned() } else { format!("{name}_samp") };
                self.cast(&of(&name, self.widened(value, &Float64)?), &Float64)
            }
            _ => self.server.lacks(format_args!("Transom's {name}")),
        }
    }
}
