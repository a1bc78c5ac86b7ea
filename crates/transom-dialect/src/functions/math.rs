//! Functions of numbers. One outside its domain is an error, never NaN or infinity.

use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{Expr, Operator, ScalarUDF};

use super::{Function, Rewrite, exactly, function, rounding};
use crate::arithmetic;
use crate::numeric::{Rounding, settle};
use crate::typing::{Class, Scope};

pub fn all() -> Vec<ScalarUDF> {
    let functions = [
        POWER,
        POWER.named("pow"),
        EXP,
        LN,
        LOG,
        LOG.named("log10"),
        SQRT,
        SIGN,
        ASIN,
        ACOS,
        WIDTH_BUCKET,
    ];
    let rewrites = [
        Rewrite::new("mod", |arguments, scope| {
            let [dividend, divisor] = exactly("mod", arguments, scope)?;
            arithmetic::bind(Operator::Modulo, dividend, divisor, scope)
        }),
        Rewrite::new("div", |arguments, scope| {
            let quotient = divide("div", arguments, scope)?;
            rounding::to_places(quotient, 0, Rounding::TowardZero, scope)
        }),
    ];
    functions.map(ScalarUDF::from).into_iter().chain(rewrites.map(ScalarUDF::from)).collect()
}

fn divide(name: &str, arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
    let [dividend, divisor] = exactly(name, arguments, scope)?;
    arithmetic::bind(Operator::Divide, dividend, divisor, scope)
}

/// DuckDB's `//`: integers divide without a fraction, even the sums that `/` gives one.
pub fn integer_division() -> Rewrite {
    Rewrite::new("//", |arguments, scope| {
        let types = scope.types_of(&arguments)?;
        if !types.iter().all(DataType::is_integer) {
            return divide("//", arguments, scope);
        }
        let (operator, result, class) = (Operator::Divide, DataType::Int64, Class::Bigint);
        Ok(ScalarUDF::from(arithmetic::Arithmetic { operator, result, class }).call(arguments))
    })
}

static POWER: Function = function!("power", |base: f64, exponent: f64| -> f64 {
    if base == 0.0 && exponent < 0.0 {
        return exec_err!("zero raised to a negative power is undefined");
    }
    if base < 0.0 && exponent.fract().abs() > 0.0 {
        return exec_err!(
            "a negative number raised to a non-integer power yields a complex result"
        );
    }
    no_overflow(base.powf(exponent), base.is_finite() && exponent.is_finite())
});

static EXP: Function = function!("exp", |x: f64| -> f64 { no_overflow(x.exp(), x.is_finite()) });

static LN: Function = function!("ln", |x: f64| -> f64 { Ok(positive(x)?.ln()) });

static LOG: Function =
    function!("log", |x: f64| -> f64 { Ok(positive(x)?.log10()) }, |base: f64, x: f64| -> f64 {
        let logarithm = positive(x)?.log(positive(base)?);
        if base == 1.0 { exec_err!("division by zero") } else { Ok(settle(logarithm, logarithm)) }
    },);

static SQRT: Function = function!("sqrt", |x: f64| -> f64 {
    if x < 0.0 { exec_err!("cannot take square root of a negative number") } else { Ok(x.sqrt()) }
});

static SIGN: Function =
    function!("sign", |x: f64| -> f64 { Ok(f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))) });

static ASIN: Function = function!("asin", |x: f64| -> f64 { Ok(within_one(x)?.asin()) });

static ACOS: Function = function!("acos", |x: f64| -> f64 { Ok(within_one(x)?.acos()) });

static WIDTH_BUCKET: Function =
    function!("width_bucket", |value: f64, low: f64, high: f64, count: i64| -> i64 {
        if count <= 0 || low == high || value.is_nan() || !(high - low).is_finite() {
            return exec_err!(
                "width_bucket needs a number, two different finite bounds and a count above zero"
            );
        }
        let position = (value - low) / (high - low) * count as f64;
        let size = value.abs().max(low.abs()) / (high - low) * count as f64;
        Ok((settle(position, size).floor() as i64).clamp(-1, count).saturating_add(1))
    });

fn no_overflow(result: f64, finite_operands: bool) -> Result<f64> {
    match result.is_infinite() && finite_operands {
        true => exec_err!("value out of range: overflow"),
        false => Ok(result),
    }
}

fn positive(x: f64) -> Result<f64> {
    match x {
        0.0 => exec_err!("cannot take logarithm of zero"),
        ..0.0 => exec_err!("cannot take logarithm of a negative number"),
        _ => Ok(x),
    }
}

fn within_one(x: f64) -> Result<f64> {
    if x.abs() > 1.0 { exec_err!("input is out of range: {x} is not from -1 to 1") } else { Ok(x) }
}
