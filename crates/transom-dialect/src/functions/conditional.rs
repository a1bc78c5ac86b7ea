//! Functions that choose among their arguments, which therefore need a common type.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions::core;
use datafusion::functions_nested::make_array::make_array_udf;
use datafusion::logical_expr::{Expr, Operator, ScalarUDF, binary_expr, cast, lit, when};

use super::{CANONICAL, Rewrite, exactly};
use crate::arithmetic;
use crate::convert::Conversion;
use crate::typing::{Class, Purpose, Scope};

pub fn all() -> Vec<ScalarUDF> {
    let choose = |name: &'static str| {
        Rewrite::new(name, move |arguments, scope| {
            let [condition, then, otherwise] = exactly(name, arguments, scope)?;
            scope.bind(when(condition, then).otherwise(otherwise)?)
        })
    };
    let count = |name: &str, test: fn(Expr) -> Expr| {
        Rewrite::new(name, move |arguments, _| {
            let ones = arguments.into_iter().map(|it| cast(test(it), DataType::Int32));
            Ok(ones.fold(lit(0_i32), |count, one| count + one))
        })
    };
    let rewrites = [
        coalesce(),
        unified("ifnull", core::coalesce()),
        unified("nvl", core::coalesce()),
        Rewrite::new("nullif", nullif),
        unified("make_array", make_array_udf()),
        extreme("greatest", core::greatest(), Operator::GtEq),
        extreme("least", core::least(), Operator::LtEq),
        count("num_nulls", Expr::is_null),
        count("num_nonnulls", Expr::is_not_null),
        choose("if"),
        choose("iff"),
        Rewrite::new("safe_divide", safe_divide),
    ];
    rewrites.map(ScalarUDF::from).into()
}

pub fn coalesce() -> Rewrite {
    unified("coalesce", core::coalesce())
}

/// The values in their common type, with floats made fit to be compared.
fn comparable(values: Vec<Expr>, scope: &Scope) -> Result<Vec<Expr>> {
    let values = scope.unify(values, Purpose::Store)?;
    let floats = scope.types_of(&values)?.iter().all(DataType::is_floating);
    Ok(values.into_iter().map(|it| if floats { CANONICAL.call(vec![it]) } else { it }).collect())
}

fn nullif(arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
    scope.bind(core::nullif().call(comparable(arguments, scope)?))
}

fn unified(name: &str, function: Arc<ScalarUDF>) -> Rewrite {
    Rewrite::new(name, move |arguments, scope| {
        scope.bind(function.call(scope.unify(arguments, Purpose::Store)?))
    })
}

/// DataFusion's function, except that two intervals compare by their length.
fn extreme(name: &'static str, function: Arc<ScalarUDF>, beats: Operator) -> Rewrite {
    Rewrite::new(name, move |arguments, scope| {
        let arguments = comparable(arguments, scope)?;
        if !matches!(scope.types_of(&arguments)?.first(), Some(DataType::Interval(_))) {
            return scope.bind(function.call(arguments));
        }
        let [a, b] = exactly(name, arguments, scope)?;
        let wins = scope.bind(binary_expr(a.clone(), beats, b.clone()))?;
        when(wins.or(b.clone().is_null()), a).otherwise(b)
    })
}

/// A quotient with its fraction, or null for a divisor of zero.
fn safe_divide(arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
    let [dividend, divisor] = exactly("safe_divide", arguments, scope)?;
    let class = Some(scope.class_of(&dividend).max(Class::Numeric));
    let double = Conversion::new(&scope.type_of(&dividend)?, &DataType::Float64);
    let divisor = nullif(vec![divisor, lit(0)], scope)?;
    arithmetic::bind(Operator::Divide, Conversion { class, ..double }.of(dividend)?, divisor, scope)
}
