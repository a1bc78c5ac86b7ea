//! Frame offsets that arrive as text, so that no digit is lost before the key's type is known.

use arrow::compute::kernels::cast_utils::{parse_decimal, parse_interval_month_day_nano};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type};
use datafusion::common::{Result, ScalarValue, plan_err};

/// Reads a number, exactly unless the key is a float, or else an interval.
pub fn parse(text: &str, key: Option<&DataType>) -> Result<ScalarValue> {
    let text = text.trim();
    if let Ok(whole) = text.parse::<i64>() {
        return Ok(whole.into());
    }
    if let Ok(number) = text.parse::<f64>() {
        let exact = decimal(text).filter(|_| !key.is_some_and(DataType::is_floating));
        return Ok(exact.unwrap_or(number.into()));
    }
    match parse_interval_month_day_nano(text) {
        Ok(interval) => Ok(ScalarValue::IntervalMonthDayNano(Some(interval))),
        Err(_) => plan_err!("the frame offset '{text}' is neither a number nor an interval"),
    }
}

fn decimal(text: &str) -> Option<ScalarValue> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let fraction = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let scale = i8::try_from(fraction).ok()?.checked_sub(exponent.parse().ok()?)?.max(0);
    let precision = DECIMAL128_MAX_PRECISION;
    if scale as u8 > precision {
        return None;
    }
    let value = parse_decimal::<Decimal128Type>(text, precision, scale).ok()?;
    Some(ScalarValue::Decimal128(Some(value), precision, scale))
}
