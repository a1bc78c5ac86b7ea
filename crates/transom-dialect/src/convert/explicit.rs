//! The casts that a user writes.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::functions::unicode;
use datafusion::logical_expr::{Expr, lit};

use super::{Conversion, Misfit};
use crate::functions::{Rewrite, exactly};
use crate::numeric::Rounding;
use crate::types::{self, MAX_DIGITS, TEXT, digits, has_nanoseconds, plain};
use crate::typing::{Class, Scope};

#[derive(Debug)]
pub enum Target {
    Type(DataType),
    /// `NUMERIC` without a precision, which keeps whatever digits there are.
    Numeric,
    /// `VARCHAR(length)`.
    Text {
        length: i64,
    },
}

/// `CAST(operand AS target)`, or `TRY_CAST` if it is lenient.
pub fn explicit(operand: Expr, target: Target, lenient: bool) -> Result<Expr> {
    // Dates and intervals become constants at once, so that the planner sees them as such.
    if matches!((&operand, &target), (Expr::Literal(..), Target::Type(to)) if to.is_temporal()) {
        return bind(operand, &target, lenient, &Scope::empty());
    }
    let name = format!("{}cast as {target:?}", if lenient { "try " } else { "" });
    let rewrite = Rewrite::new(name, move |arguments, scope| {
        let [operand] = exactly("cast", arguments, scope)?;
        bind(operand, &target, lenient, scope)
    });
    Ok(rewrite.call(vec![operand]))
}

fn bind(operand: Expr, target: &Target, lenient: bool, scope: &Scope) -> Result<Expr> {
    let from = scope.type_of(&operand)?;
    let written = operand.as_literal().and_then(|value| value.try_as_str()?).map(str::trim);
    let to = match (target, plain(&from)) {
        (Target::Text { length }, _) => {
            let text = bind(operand, &Target::Type(TEXT), lenient, scope)?;
            return scope.bind(unicode::left().call(vec![text, lit(*length)]));
        }
        (Target::Numeric, exact) if exact.is_integer() || exact.is_decimal() => {
            let (precision, scale) = digits(exact);
            DataType::Decimal128(precision, scale)
        }
        (Target::Numeric, _) => match written.and_then(decimal) {
            Some(value) => return Ok(lit(value)),
            None => DataType::Float64,
        },
        // TIMESTAMP keeps the nanoseconds of a value that has them.
        (Target::Type(DataType::Timestamp(TimeUnit::Microsecond, zone)), from)
            if has_nanoseconds(from) || written.is_some_and(has_seventh_decimal) =>
        {
            DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
        }
        (Target::Type(DataType::Time64(_)), from)
            if *from == DataType::Time64(TimeUnit::Nanosecond)
                || written.is_some_and(has_seventh_decimal) =>
        {
            DataType::Time64(TimeUnit::Nanosecond)
        }
        (Target::Type(to), _) => to.clone(),
    };
    if plain(&from).is_numeric() && to.is_temporal()
        || plain(&from).is_temporal() && to.is_numeric()
    {
        let (from, to) = (types::name(&from), types::name(&to));
        return plan_err!(
            "cannot cast type {from} to {to}; use to_timestamp or extract(epoch FROM ..)"
        );
    }
    let is_float = plain(&from).is_floating() && scope.class_of(&operand) == Class::Float;
    let class =
        if matches!(target, Target::Numeric) { Class::Numeric } else { Class::of_type(&to) };
    let conversion = Conversion {
        rounding: if is_float && to.is_integer() { Rounding::HalfEven } else { Rounding::HalfAway },
        misfit: if lenient { Misfit::Null } else { Misfit::Error },
        class: Some(class),
        ..Conversion::new(&from, &to)
    };
    conversion.of(operand)
}

/// The decimal that plain digits spell, if one holds them.
fn decimal(text: &str) -> Option<ScalarValue> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let value: i128 = format!("{whole}{fraction}").parse().ok()?;
    let precision =
        fraction.len().max(value.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1);
    (precision <= MAX_DIGITS.into() && !fraction.starts_with(['+', '-']))
        .then_some(ScalarValue::Decimal128(Some(value), precision as u8, fraction.len() as i8))
}

fn has_seventh_decimal(text: &str) -> bool {
    let fraction = text.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0')
}
