//! Values as text, and text as values.

use std::fmt::{Display, LowerExp};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::Parser;
use arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, Int64Type, IntervalMonthDayNano as Interval,
    IntervalMonthDayNanoType, TimeUnit,
};
use chrono::{NaiveDate, Timelike};
use datafusion::common::{Result, exec_datafusion_err, exec_err};

use super::{Conversion, convert, temporal};
use crate::time::{Clock, SECOND, clock_text, date_text, interval, parse};
use crate::types::{self, INTERVAL, TEXT, is_date, is_moment, is_span};

pub fn write(array: &ArrayRef) -> Result<ArrayRef> {
    fn each<Value>(
        values: impl IntoIterator<Item = Option<Value>>,
        write: impl Fn(Value) -> String,
    ) -> ArrayRef {
        Arc::new(values.into_iter().map(|value| value.map(&write)).collect::<StringViewArray>())
    }
    Ok(match array.data_type() {
        DataType::Float32 => each(array.as_primitive::<Float32Type>(), |value| float(value, 6)),
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), |value| float(value, 15)),
        DataType::Date32 => each(array.as_primitive::<Date32Type>(), |days| {
            let beyond = if days > 0 { "infinity" } else { "-infinity" };
            NaiveDate::from_epoch_days(days).map_or(beyond.into(), date_text)
        }),
        from @ DataType::Timestamp(..) => {
            let clock = Clock::of(from)?;
            each(&types::ticks(array)?, |ticks| clock.stamp(ticks).to_string())
        }
        DataType::Time32(_) | DataType::Time64(_) => {
            let times = types::ticks(&cast(array, &DataType::Time64(TimeUnit::Nanosecond))?)?;
            each(&times, |time| clock_text(time.unsigned_abs()))
        }
        from if is_span(from) => {
            let intervals = convert(array, &INTERVAL)?;
            each(intervals.as_primitive::<IntervalMonthDayNanoType>(), interval::to_text)
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>().iter().map(|items| items.map(list).transpose());
            Arc::new(lists.collect::<Result<StringViewArray>>()?)
        }
        DataType::Date64 => write(&cast(array, &DataType::Date32)?)?,
        from if from.is_nested() => return exec_err!("cannot cast type {from} to text"),
        _ => cast(array, &TEXT)?,
    })
}

/// The shortest digits that read back, with an exponent from `digits` places on.
fn float(value: impl Display + LowerExp, digits: i32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').map(|(start, end)| (start, end.parse().unwrap_or(0))) {
        Some((start, exponent)) if !(-4..digits).contains(&exponent) => {
            format!("{start}e{exponent:+03}")
        }
        _ => value.to_string().replace("inf", "Infinity"),
    }
}

/// `{1,NULL,"two words"}`.
fn list(items: ArrayRef) -> Result<String> {
    let nested = items.data_type().is_nested();
    let special = |c: char| c.is_whitespace() || "{},\"\\".contains(c);
    let quote = |item: Option<&str>| match item {
        None => "NULL".to_owned(),
        Some(item @ ("true" | "false")) if *items.data_type() == DataType::Boolean => {
            item[..1].to_owned()
        }
        Some(item)
            if !nested
                && (item.is_empty()
                    || item.contains(special)
                    || item.eq_ignore_ascii_case("null")) =>
        {
            format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\""))
        }
        Some(item) => item.to_owned(),
    };
    let items: Vec<_> = convert(&items, &TEXT)?.as_string_view().iter().map(quote).collect();
    Ok(format!("{{{}}}", items.join(",")))
}

pub fn read(array: &ArrayRef, conversion: &Conversion) -> Result<ArrayRef> {
    let to = &conversion.to;
    let texts = array.as_string_view().iter().map(|text| text.map(str::trim));
    let invalid = |text: &str| {
        exec_datafusion_err!("invalid input syntax for type {}: \"{text}\"", types::name(to))
    };
    let via = |to| Conversion { to, ..conversion.clone() };
    match to {
        DataType::Int16 | DataType::Int32 | DataType::Int64 => {
            let read = |text: &str| Int64Type::parse(text).ok_or_else(|| invalid(text));
            conversion.by_arrow(&via(DataType::Int64).each::<_, Int64Type>(texts, read)?)
        }
        DataType::Float32 => conversion.each::<_, Float32Type>(texts, |text| {
            text.parse().ok().filter(|x: &f32| fits(text, (*x).into())).ok_or_else(|| invalid(text))
        }),
        DataType::Float64 => conversion.each::<_, Float64Type>(texts, |text| {
            let value =
                text.parse().ok().filter(|x| fits(text, *x)).ok_or_else(|| invalid(text))?;
            if conversion.makes_numeric()
                && f64::abs(value) > 9e15
                && !text.contains(char::is_alphabetic)
            {
                return exec_err!(
                    "{text} has too many digits for NUMERIC; give a precision, as in NUMERIC(38, 2)"
                );
            }
            Ok(value)
        }),
        _ if is_moment(to) => {
            let target = Clock::of(to)?;
            temporal::moments(conversion, texts, |text| {
                let (local, zone) = match text {
                    "infinity" => return Ok(target.stamp(i64::MAX)),
                    "-infinity" => return Ok(target.stamp(i64::MIN)),
                    "epoch" => return Ok(target.stamp(0)),
                    _ => parse::timestamp(text).ok_or_else(|| invalid(text))?,
                };
                let fine = local.nanosecond() % 1_000 != 0 && !is_date(to);
                let per_second = if fine { SECOND } else { Clock::PLAIN.per_second };
                // A type without a zone ignores one in the text.
                Clock { per_second, zone: target.zone.and(zone) }.at_local(Some(local))
            })
        }
        _ if is_span(to) => temporal::spans(conversion, texts, interval::from_text),
        _ if to.is_temporal() => temporal::spans(conversion, texts, |text| {
            Ok(Interval::new(0, 0, parse::time(text).ok_or_else(|| invalid(text))?.0))
        }),
        _ => conversion.by_arrow(&texts.collect::<StringViewArray>()),
    }
}

/// Whether a float is infinite only because the text says so.
fn fits(text: &str, value: f64) -> bool {
    !value.is_infinite() || text.contains(['i', 'I'])
}
