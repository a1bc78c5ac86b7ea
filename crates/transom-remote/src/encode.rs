//! Arrow values in the form that a server takes, or the reason that it cannot hold them.

use std::io::Write;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::*;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::Result;
use crate::class::{Class, DAY_MICROS};
use crate::decode::exactly;
use crate::error::unfit;
use crate::sql::{Engine, Keeping};

/// The days from 1970 to the years 1 and 10,000.
const DAYS: std::ops::Range<i64> = -719_162..2_932_897;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Integer(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
}

pub(crate) fn values(array: &ArrayRef, engine: Engine, keeping: Keeping) -> Result<Vec<Value>> {
    let class = engine.class_of(array.data_type(), keeping)?;
    let plain = exactly(array, &class.data_type())?;
    let is_time = matches!(class, Class::Time | Class::Timestamp { .. });
    if is_time && &exactly(&plain, array.data_type())? != array {
        unfit!("{engine} keeps times only to the microsecond");
    }
    let integers = || {
        Ok::<_, crate::Error>(
            exactly(&plain, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
        )
    };
    match class {
        Class::Boolean | Class::Integer => each(&integers()?, |value| Ok(Value::Integer(value))),
        _ if engine.counts_time(class, keeping) => {
            each(&integers()?, |value| Ok(Value::Integer(value)))
        }
        Class::Float => each(plain.as_primitive::<Float64Type>(), |value| match engine {
            _ if value.is_finite() => Ok(Value::Float(value)),
            Engine::Postgres => Ok(Value::Float(value)),
            _ => unfit!("{engine} cannot hold {value}"),
        }),
        Class::Text => each(plain.as_string::<i32>(), |text| match engine {
            Engine::Postgres if text.contains('\0') => unfit!("{engine} cannot hold a NUL in text"),
            _ => short(text.as_bytes(), engine, keeping).map(|()| Value::Text(text.into())),
        }),
        Class::Binary => each(plain.as_binary::<i32>(), |bytes| {
            short(bytes, engine, keeping).map(|()| Value::Bytes(bytes.into()))
        }),
        Class::Interval => each(plain.as_primitive::<IntervalMonthDayNanoType>(), |span| {
            let IntervalMonthDayNano { months, days, nanoseconds } = span;
            if nanoseconds % 1000 != 0 {
                unfit!("{engine} keeps times only to the microsecond");
            }
            Ok(Value::Text(format!(
                "{months} months {days} days {} microseconds",
                nanoseconds / 1000
            )))
        }),
        Class::Date | Class::Timestamp { .. } => {
            let (ticks, day) = (integers()?, if class == Class::Date { 1 } else { DAY_MICROS });
            if ticks.iter().flatten().any(|tick| !DAYS.contains(&tick.div_euclid(day))) {
                unfit!("only the years 1 to 9999 can be sent to {engine}");
            }
            shown(&plain)
        }
        Class::Decimal(..) if engine == Engine::Sqlite => {
            let is_long =
                |value: i128| value.unsigned_abs().to_string().trim_end_matches('0').len() > 15;
            if plain.as_primitive::<Decimal128Type>().iter().flatten().any(is_long) {
                unfit!("{engine} keeps only 15 digits of a decimal");
            }
            shown(&plain)
        }
        Class::Decimal(..) | Class::Time => shown(&plain),
    }
}

fn each<T>(
    items: impl IntoIterator<Item = Option<T>>,
    value: impl Fn(T) -> Result<Value>,
) -> Result<Vec<Value>> {
    items.into_iter().map(|item| item.map_or(Ok(Value::Null), &value)).collect()
}

fn short(bytes: &[u8], engine: Engine, keeping: Keeping) -> Result<()> {
    if engine.is_mysql() && keeping == Keeping::Temporary && bytes.len() > u16::MAX.into() {
        unfit!("{engine} cannot sort text of over 64 KiB");
    }
    Ok(())
}

/// Every connection works in UTC, so a timestamp needs no offset.
fn shown(array: &ArrayRef) -> Result<Vec<Value>> {
    const MOMENT: Option<&str> = Some("%Y-%m-%d %H:%M:%S%.f");
    let options =
        FormatOptions::new().with_timestamp_format(MOMENT).with_timestamp_tz_format(MOMENT);
    let formatter = ArrayFormatter::try_new(array, &options)?;
    let rows = (0..array.len()).map(|row| array.is_valid(row).then_some(row));
    each(rows, |row| Ok(Value::Text(formatter.value(row).try_to_string()?)))
}

/// Rows as the tab-separated text that both `COPY` and `LOAD DATA` read.
pub(crate) fn as_lines(columns: &[Vec<Value>], engine: Engine) -> Vec<u8> {
    let mut text = Vec::new();
    for row in 0..columns[0].len() {
        for column in columns {
            let written = match &column[row] {
                Value::Null => text.write_all(b"\\N"),
                Value::Integer(value) => write!(text, "{value}"),
                Value::Float(value) => write!(text, "{value:e}"),
                Value::Bytes(bytes) if engine == Engine::Postgres => {
                    write!(text, "\\\\x{}", hex(bytes))
                }
                Value::Bytes(bytes) => escape(bytes, &mut text),
                Value::Text(value) => escape(value.as_bytes(), &mut text),
            };
            written.expect("a vector takes any bytes");
            text.push(b'\t');
        }
        text.pop();
        text.push(b'\n');
    }
    text
}

fn escape(bytes: &[u8], out: &mut Vec<u8>) -> std::io::Result<()> {
    bytes.iter().try_for_each(|byte| {
        out.write_all(match byte {
            b'\\' => b"\\\\",
            b'\t' => b"\\t",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            _ => std::slice::from_ref(byte),
        })
    })
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let digit = |value: u8| char::from_digit(value.into(), 16);
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).filter_map(digit).collect()
}
