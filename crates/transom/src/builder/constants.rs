//! Rust's values as expressions.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};

use super::{Expr, sql};
use crate::sql_text::{interval, text};

macro_rules! written_as {
    ($($type:ty),+ => |$value:ident| $sql:expr) => {
        $(impl From<$type> for Expr {
            fn from($value: $type) -> Self {
                sql($sql)
            }
        })+
    };
}

written_as!(bool, i8, i16, i32, i64, i128, u8, u16, u32, u64, usize => |value| value.to_string());
written_as!(&str => |value| text(value));
written_as!(String => |value| text(&value));
written_as!(Duration => |value| interval(value.as_nanos() as i128));
written_as!(TimeDelta => |value| {
    interval(i128::from(value.num_seconds()) * 1_000_000_000 + i128::from(value.subsec_nanos()))
});
written_as!(NaiveDate => |value| format!("DATE '{value}'"));
written_as!(NaiveDateTime => |value| format!("TIMESTAMP '{value}'"));

// A short number is written as a person would write it, so that 0.1 equals a decimal 0.1.
written_as!(f32, f64 => |value| match format!("{value:?}") {
    digits if digits.len() <= 15 && !digits.contains(char::is_alphabetic) => digits,
    digits => format!("CAST('{digits}' AS DOUBLE)"),
});

impl<Zone: TimeZone> From<DateTime<Zone>> for Expr {
    fn from(value: DateTime<Zone>) -> Self {
        sql(format!("TIMESTAMPTZ '{}+00'", value.naive_utc()))
    }
}

impl<T: Into<Self>> From<Option<T>> for Expr {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(|| sql("NULL"), Into::into)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Expr {
    fn from(values: Vec<T>) -> Self {
        super::call("make_array", values)
    }
}

impl From<&Self> for Expr {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}
