//! Casts between numbers, which round where Arrow's truncate.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

use super::Conversion;
use crate::numeric::{self, Rounding};
use crate::types::{self, MAX_DIGITS};

pub fn convert(array: &ArrayRef, conversion: &Conversion) -> Result<ArrayRef> {
    let (from, to, rounding) = (array.data_type(), &conversion.to, conversion.rounding);
    if !from.is_floating() {
        let scale = types::digits(from).1;
        let decimals =
            Conversion { to: DataType::Decimal128(MAX_DIGITS, scale), ..conversion.clone() };
        let decimals = match from {
            DataType::Decimal128(..) => array.clone(),
            _ => decimals.by_arrow(array)?,
        };
        let decimals = decimals.as_primitive::<Decimal128Type>();
        return if to.is_floating() {
            let doubles =
                decimals.unary::<_, Float64Type>(|value| numeric::to_double(value, scale));
            conversion.by_arrow(&doubles)
        } else {
            exact(conversion, decimals, |value, to| {
                rounding.shift(value, i32::from(to) - i32::from(scale))
            })
        };
    }
    let doubles = match from {
        // PostgreSQL keeps six digits of a real.
        DataType::Float32 if to.is_decimal() || conversion.makes_numeric() => {
            let six_digits = |real: f32| format!("{real:.5e}").parse().unwrap_or(f64::NAN);
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(six_digits))
        }
        _ => cast(array, &DataType::Float64)?,
    };
    let doubles = doubles.as_primitive::<Float64Type>();
    match to {
        DataType::Float32 => conversion.each::<_, Float32Type>(doubles, |value| {
            let kept =
                (value as f32).is_normal() || !value.is_normal() || (value as f32).is_subnormal();
            kept.then_some(value as f32).ok_or_else(|| out_of_range(to))
        }),
        _ if conversion.makes_numeric() => {
            conversion.by_arrow(&doubles.unary::<_, Float64Type>(|x| numeric::settle(x, x)))
        }
        _ if to.is_floating() => conversion.by_arrow(doubles),
        _ if to.is_integer() && rounding == Rounding::HalfEven => {
            conversion.by_arrow(&doubles.unary::<_, Float64Type>(f64::round_ties_even))
        }
        _ => exact(conversion, doubles, |value, scale| numeric::to_scale(value, scale, rounding)),
    }
}

/// Makes integers or decimals, given each value as a whole number at the target's scale.
fn exact<Value>(
    conversion: &Conversion,
    values: impl IntoIterator<Item = Option<Value>>,
    at_scale: impl Fn(Value, i8) -> Option<i128>,
) -> Result<ArrayRef> {
    let (to, misfit) = (&conversion.to, || out_of_range(&conversion.to));
    let via = |to| Conversion { to, ..conversion.clone() };
    if matches!(to, DataType::Int32 | DataType::Int64) {
        let fit = |value| at_scale(value, 0).and_then(|whole| whole.try_into().ok());
        let integers = via(DataType::Int64)
            .each::<_, Int64Type>(values, |value| fit(value).ok_or_else(misfit));
        return conversion.by_arrow(&integers?);
    }
    let (precision, scale) = types::digits(to);
    let limit = 10_u128.pow(precision.into());
    let fit = |value| at_scale(value, scale).filter(|whole| whole.unsigned_abs() < limit);
    let decimals = via(DataType::Decimal128(precision, scale));
    conversion.by_arrow(
        &decimals.each::<_, Decimal128Type>(values, |value| fit(value).ok_or_else(misfit))?,
    )
}

fn out_of_range(to: &DataType) -> DataFusionError {
    exec_datafusion_err!("value out of range for type {}", types::name(to))
}
