//! What a frame offset may be, and its exact size in the units of the key.

use std::fmt::LowerExp;

use arrow::datatypes::{DataType, i256};

use crate::column::{
    Column, NANOS_PER_DAY, Reader, Span, decimal_scale, is_narrow, nanos_per_unit, plain_type,
};
use crate::error::{refuse, type_name};
use crate::{Argument, Context, Result};

fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || data_type.is_null()
}

pub(super) fn is_span(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

pub(super) fn check_count_type(offset: &DataType) -> Result<()> {
    if !is_number(plain_type(offset)) {
        refuse!("a ROWS or GROUPS offset must be a whole number, not {}", type_name(offset));
    }
    Ok(())
}

pub(super) fn check_range_types(key: &DataType, offset: &DataType) -> Result<()> {
    let (key, offset) = (plain_type(key), plain_type(offset));
    let (fits, wanted) = match key {
        DataType::Null => (is_span(offset) || is_number(offset), "an interval or a number"),
        DataType::Decimal256(..) => {
            refuse!("RANGE with an offset takes decimals of up to 38 digits")
        }
        DataType::Date32 | DataType::Date64 => {
            (is_span(offset) || is_number(offset), "an interval or a number of days")
        }
        time if time.is_temporal() => (is_span(offset) || offset.is_null(), "an interval"),
        number if number.is_numeric() => (is_number(offset), "a number"),
        _ => refuse!(
            "RANGE with an offset needs an ORDER BY key that is a number or a time, not {}",
            type_name(key)
        ),
    };
    if !fits {
        let (key, offset) = (type_name(key), type_name(offset));
        refuse!("a RANGE offset on an ORDER BY key of type {key} must be {wanted}, not {offset}");
    }
    Ok(())
}

/// The nanoseconds by which each span moves a key. A time of day has no use for months and days,
/// as in PostgreSQL.
fn lengths(spans: &Column, key: &DataType) -> Reader<i128> {
    match plain_type(key) {
        DataType::Time32(_) | DataType::Time64(_) => spans.spans().map(|span| span.nanos),
        _ => spans.spans().map(Span::total_nanos),
    }
}

/// `key` is the type of the first ORDER BY key.
pub(super) fn check_values(offsets: &Column, key: &DataType, context: &Context) -> Result<()> {
    if offsets.present().is_some() {
        refuse!("a frame offset must not be null");
    }
    let allowed = match is_span(offsets.data_type()) {
        true => lengths(offsets, key).map(|nanos| nanos >= 0),
        false => offsets.floats().map(|offset| offset >= 0.0),
    };
    if !context.all_blocks(offsets.len(), |block| !allowed.read(block).contains(&false))? {
        refuse!("a frame offset must not be negative or NaN");
    }
    Ok(())
}

/// Counts of any numeric type. One that is too large for 64 bits is as good as the largest.
pub(crate) fn whole_numbers(column: &Column, what: &str, context: &Context) -> Result<Reader<i64>> {
    if is_narrow(column.data_type()) && decimal_scale(column.data_type()) == 0 {
        return Ok(column.integers());
    }
    let is_whole = match column.data_type().is_floating() {
        true => column.floats().map(|number| number.trunc() == number),
        false => {
            let one = i256::from(10).wrapping_pow(decimal_scale(column.data_type()).max(0) as u32);
            column.widest_integers().map(move |digits| digits % one == i256::ZERO)
        }
    };
    let is_whole = is_whole.or(column.present(), true);
    if !context.all_blocks(column.len(), |block| !is_whole.read(block).contains(&false))? {
        refuse!("{what} must be a whole number");
    }
    Ok(column.floats().map(|number| number.round() as i64))
}

impl Argument {
    /// The value, if it is a constant whole number.
    pub(crate) fn constant_integer(&self) -> Option<i64> {
        let Self::Constant(value) = self else { return None };
        let value = Column::of(value.clone());
        let is_integer = value.data_type().is_numeric() && value.present().is_none();
        is_integer.then(|| Some(whole_numbers(&value, "", &Context::default()).ok()?.at(0)))?
    }
}

/// Offsets as whole numbers of the key's smallest unit, rounded up or down. Rounding towards the
/// inside of the frame leaves it the same rows.
pub(super) fn in_key_units(offsets: &Column, key: &DataType, round_up: bool) -> Reader<u128> {
    let unit = nanos_per_unit(key).unwrap_or(1);
    let exponent = -i32::from(decimal_scale(offsets.data_type()));
    let numbers = match offsets.data_type() {
        span if is_span(span) => {
            return lengths(offsets, key).map(move |nanos| divide(nanos, unit, round_up) as u128);
        }
        DataType::Float32 => offsets.native::<f32>().map(Number::as_written),
        float if float.is_floating() => offsets.floats().map(Number::as_written),
        _ => offsets.widest_integers().map(move |digits| Number { digits, exponent }),
    };
    let per_day = i256::from_i128(if key.is_temporal() { NANOS_PER_DAY / unit } else { 1 });
    let key_scale = i32::from(decimal_scale(key));
    numbers.map(move |Number { digits, exponent }| {
        let digits = digits.checked_mul(per_day).unwrap_or(i256::MAX);
        Number { digits, exponent: exponent + key_scale }.rounded(round_up)
    })
}

/// `digits * 10^exponent`, which is not negative.
#[derive(Clone, Copy, Default)]
struct Number {
    digits: i256,
    exponent: i32,
}

impl Number {
    /// A float with a fraction stands for its shortest decimal, so that 0.3 is three tenths.
    fn as_written(float: impl LowerExp + Into<f64> + Copy) -> Self {
        let value: f64 = float.into();
        if value.trunc() == value && value < 1e38 {
            return Self { digits: i256::from_i128(value as i128), exponent: 0 };
        }
        let text = format!("{float:e}");
        let parsed = text.split_once('e').and_then(|(digits, exponent)| {
            let digits = digits.replace('.', "");
            let exponent = exponent.parse::<i32>().ok()? + 1 - digits.len() as i32;
            Some(Self { digits: i256::from_string(&digits)?, exponent })
        });
        let infinity = Self { digits: i256::MAX, exponent: f64::MAX_10_EXP };
        parsed.unwrap_or(infinity)
    }

    /// Saturates, at a distance that no two keys are apart.
    fn rounded(self, round_up: bool) -> u128 {
        let Self { digits, exponent } = self;
        let power = || i256::from(10).checked_pow(exponent.unsigned_abs()).unwrap_or(i256::MAX);
        let whole = match exponent {
            0 => digits,
            1.. => digits.checked_mul(power()).unwrap_or(i256::MAX),
            _ => digits / power() + i256::from(i8::from(round_up && digits % power() > i256::ZERO)),
        };
        match whole.to_parts() {
            (low, 0) => low,
            _ => u128::MAX,
        }
    }
}

pub(super) fn divide(amount: i128, divisor: i128, round_up: bool) -> i128 {
    match divisor {
        1 => amount,
        _ => amount.div_euclid(divisor) + i128::from(round_up && amount % divisor != 0),
    }
}
