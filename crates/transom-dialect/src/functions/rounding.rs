//! `round`, `trunc`, `floor` and `ceil`. A `numeric` gives a decimal, and a float a float.

use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, ScalarUDF, lit};

use super::{Function, Rewrite, SETTLE, function, unknown};
use crate::convert::Conversion;
use crate::numeric::{Rounding, shift};
use crate::types::{MAX_DIGITS, digits, plain};
use crate::typing::{Class, Scope};

pub fn all() -> Vec<ScalarUDF> {
    let functions = [
        ("round", Rounding::HalfAway, ROUND),
        ("trunc", Rounding::TowardZero, TRUNC),
        ("floor", Rounding::Floor, FLOOR),
        ("ceil", Rounding::Ceiling, CEIL),
        ("ceiling", Rounding::Ceiling, CEIL),
    ];
    let define = |(name, rounding, of_floats)| {
        Rewrite::new(name, move |arguments, scope| bind(arguments, rounding, of_floats, scope))
            .into()
    };
    functions.map(define).into()
}

fn bind(
    mut arguments: Vec<Expr>,
    rounding: Rounding,
    of_floats: Function,
    scope: &Scope,
) -> Result<Expr> {
    let types = scope.types_of(&arguments)?;
    scope
        .type_of(&of_floats.call(arguments.clone()))
        .or_else(|_| unknown(of_floats.name, &types))?;
    let places = match arguments
        .get(1)
        .map(|places| scope.constant(places)?.cast_to(&DataType::Int8).ok())
    {
        None => Some(0),
        Some(Some(ScalarValue::Int8(Some(places @ -20..=20)))) => Some(places),
        Some(_) => None,
    };
    match (scope.class_of(&arguments[0]), places) {
        (Class::Float, _) => Ok(of_floats.call(arguments)),
        // PostgreSQL has these functions for floats and numerics only, and prefers the float.
        (Class::Integer | Class::Bigint, _) if arguments.len() == 1 => {
            Ok(of_floats.call(arguments))
        }
        (_, Some(places)) => to_places(arguments.swap_remove(0), places, rounding, scope),
        (_, None) => {
            let places = arguments.pop().unwrap_or(lit(0));
            let scaled = SETTLE.call(vec![SHIFT.call(vec![arguments.remove(0), places.clone()])]);
            let back = scope.bind(-places)?;
            Ok(SHIFT.call(vec![of_floats.call(vec![scaled, lit(0)]), back]))
        }
    }
}

/// A decimal with so many places. Negative places round to tens, hundreds and so on.
pub fn to_places(value: Expr, places: i8, rounding: Rounding, scope: &Scope) -> Result<Expr> {
    let from = scope.type_of(&value)?;
    let (precision, scale) =
        if plain(&from).is_floating() { (MAX_DIGITS, 0) } else { digits(plain(&from)) };
    let whole = (i16::from(precision) - i16::from(scale)).max(0) + 1;
    let precision = (whole + i16::from(places.max(0))).min(MAX_DIGITS.into()) as u8;
    let (rounded, class) = (DataType::Decimal128(precision, places), Some(Class::Numeric));
    let value = Conversion { rounding, class, ..Conversion::new(&from, &rounded) }.of(value)?;
    scope.convert(value, &DataType::Decimal128(precision, places.max(0)))
}

static ROUND: Function = function!(
    "round",
    |x: f64| -> f64 { Ok(x.round_ties_even()) },
    // PostgreSQL has no such function, so this is DuckDB's.
    |x: f64, places: i64| -> f64 { Ok(at_places(x, places, f64::round)) },
);

static TRUNC: Function =
    function!("trunc", |x: f64| -> f64 { Ok(x.trunc()) }, |x: f64, places: i64| -> f64 {
        Ok(at_places(x, places, f64::trunc))
    },);

static FLOOR: Function = function!("floor", |x: f64| -> f64 { Ok(x.floor()) });

static CEIL: Function = function!("ceil", |x: f64| -> f64 { Ok(x.ceil()) });

static SHIFT: Function = function!("shift", |x: f64, places: i64| -> f64 {
    Ok(shift(x, places.clamp(-100, 100) as i32))
});

fn at_places(x: f64, places: i64, round: fn(f64) -> f64) -> f64 {
    let places = places.clamp(-400, 400) as i32;
    let rounded = shift(round(shift(x, places)), -places);
    if rounded.is_finite() { rounded } else { x }
}
