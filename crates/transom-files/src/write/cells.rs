//! Spells values as fields of delimited text.

use arrow::array::downcast_integer;
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Float32Type, Float64Type, TimeUnit,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType,
};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{Datelike, NaiveDate};

/// How the types without a quicker way here are spelled.
pub(super) const FORMAT: FormatOptions<'static> = FormatOptions::new()
    .with_datetime_format(Some("%Y-%m-%d %H:%M:%S%.f"))
    .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
    .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"));

/// Appends a row's value, and says false if it has to be left to Arrow.
type Quick<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> bool + 'a>;

/// The fields of one column.
pub(super) struct Cells<'a> {
    nulls: Option<NullBuffer>,
    quick: Quick<'a>,
    general: ArrayFormatter<'a>,
    separator: u8,
}

impl<'a> Cells<'a> {
    pub fn new(array: &'a dyn Array, separator: u8) -> Result<Self, ArrowError> {
        let general = ArrayFormatter::try_new(array, &FORMAT)?;
        Ok(Self {
            nulls: array.logical_nulls(),
            quick: quick(array, separator),
            general,
            separator,
        })
    }

    /// A null is an empty field.
    #[inline]
    pub fn push(&self, row: usize, out: &mut Vec<u8>) -> Result<(), ArrowError> {
        if self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) && !(self.quick)(row, out) {
            push_text(self.general.value(row).try_to_string()?.as_bytes(), self.separator, out);
        }
        Ok(())
    }
}

fn quick(array: &dyn Array, separator: u8) -> Quick<'_> {
    fn each<'a, T: ArrowPrimitiveType>(
        array: &'a dyn Array,
        push: impl Fn(T::Native, &mut Vec<u8>) -> bool + 'a,
    ) -> Quick<'a> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row, out| push(values[row], out))
    }
    fn text<'a>(separator: u8, value: impl Fn(usize) -> &'a str + 'a) -> Quick<'a> {
        Box::new(move |row, out| {
            push_text(value(row).as_bytes(), separator, out);
            true
        })
    }
    macro_rules! integers {
        ($type:ty) => {
            each::<$type>(array, |value, out| push(itoa::Buffer::new().format(value), out))
        };
    }
    macro_rules! timestamps {
        ($type:ty, $per_second:literal, $zone:ident) => {{
            let suffix = if $zone.is_some() { "+00:00" } else { "" };
            each::<$type>(array, move |value, out| {
                push_timestamp::<$per_second>(value, out) && push(suffix, out)
            })
        }};
    }
    downcast_integer! {
        array.data_type() => (integers),
        DataType::Float32 => each::<Float32Type>(array, |value, out| push(zmij::Buffer::new().format(value), out)),
        DataType::Float64 => each::<Float64Type>(array, |value, out| push(zmij::Buffer::new().format(value), out)),
        DataType::Date32 => each::<Date32Type>(array, |days, out| push_date(days.into(), out)),
        DataType::Timestamp(unit, zone) if matches!(zone.as_deref(), None | Some("UTC" | "+00:00")) => match unit {
            TimeUnit::Second => timestamps!(TimestampSecondType, 1, zone),
            TimeUnit::Millisecond => timestamps!(TimestampMillisecondType, 1000, zone),
            TimeUnit::Microsecond => timestamps!(TimestampMicrosecondType, 1_000_000, zone),
            TimeUnit::Nanosecond => timestamps!(TimestampNanosecondType, 1_000_000_000, zone),
        },
        DataType::Utf8 => { let array = array.as_string::<i32>(); text(separator, |row| array.value(row)) }
        DataType::LargeUtf8 => { let array = array.as_string::<i64>(); text(separator, |row| array.value(row)) }
        DataType::Utf8View => { let array = array.as_string_view(); text(separator, |row| array.value(row)) }
        _ => Box::new(|_, _| false),
    }
}

#[inline]
fn push(text: &str, out: &mut Vec<u8>) -> bool {
    out.extend_from_slice(text.as_bytes());
    true
}

/// Quotes the text if a reader would otherwise split it, trim it or take it for a null.
#[inline]
pub(super) fn push_text(text: &[u8], separator: u8, out: &mut Vec<u8>) {
    let special =
        |found, &byte: &u8| found | (byte == separator) | matches!(byte, b'"' | b'\n' | b'\r');
    if text.is_empty() || text.trim_ascii().len() < text.len() || text.iter().fold(false, special) {
        push_quoted(text, out);
    } else {
        out.extend_from_slice(text);
    }
}

pub(crate) fn push_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut start = 0;
    for quote in memchr::memchr_iter(b'"', text) {
        out.extend_from_slice(&text[start..=quote]);
        start = quote;
    }
    out.extend_from_slice(&text[start..]);
    out.push(b'"');
}

#[inline]
fn digits<const N: usize>(mut value: u32) -> [u8; N] {
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
    digits
}

#[inline]
fn push_date(days: i64, out: &mut Vec<u8>) -> bool {
    let date = days.try_into().ok().and_then(NaiveDate::from_epoch_days);
    let Some(date) = date.filter(|date| (0..10_000).contains(&date.year())) else { return false };
    let ([a, b, c, d], [m, n], [e, f]) =
        (digits(date.year() as u32), digits(date.month()), digits(date.day()));
    out.extend_from_slice(&[a, b, c, d, b'-', m, n, b'-', e, f]);
    true
}

/// A fraction of a second has three, six or nine digits, or none.
#[inline]
fn push_timestamp<const PER_SECOND: i64>(value: i64, out: &mut Vec<u8>) -> bool {
    let seconds = value.div_euclid(PER_SECOND);
    if !push_date(seconds.div_euclid(86_400), out) {
        return false;
    }
    let clock = seconds.rem_euclid(86_400) as u32;
    let ([h, i], [m, n], [s, t]) =
        (digits(clock / 3600), digits(clock / 60 % 60), digits(clock % 60));
    out.extend_from_slice(&[b' ', h, i, b':', m, n, b':', s, t]);
    let nanos = (value.rem_euclid(PER_SECOND) * (1_000_000_000 / PER_SECOND)) as u32;
    if nanos > 0 {
        out.push(b'.');
        match nanos {
            _ if !nanos.is_multiple_of(1000) => out.extend_from_slice(&digits::<9>(nanos)),
            _ if !nanos.is_multiple_of(1_000_000) => {
                out.extend_from_slice(&digits::<6>(nanos / 1000))
            }
            _ => out.extend_from_slice(&digits::<3>(nanos / 1_000_000)),
        }
    }
    true
}

/// The values of a dictionary in its place, and any other array as it is.
pub(super) fn plain(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    cast(array, plain_type(array.data_type()))
}

pub(super) fn plain_type(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}
