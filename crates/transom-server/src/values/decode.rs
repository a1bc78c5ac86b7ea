//! A parameter's bytes as text, which the engine's casts then read.

use arrow::datatypes::IntervalMonthDayNano;
use bytes::Buf;
use datafusion::common::ScalarValue;

use super::{EPOCH_DAYS, EPOCH_MICROS, Scalar, Type, cast_to_text, hex, numeric};
use crate::error::{Error, Result, code};

#[derive(Clone)]
pub enum Value {
    Null,
    Scalar(String),
    Array(Vec<Option<String>>),
}

pub fn decode(bytes: Option<&[u8]>, of: Type, in_binary: bool) -> Result<Value> {
    let Some(bytes) = bytes else { return Ok(Value::Null) };
    let invalid = |code, format| {
        Error::new(code, format!("a parameter is not a valid {} in {format} format", of.sql()))
    };
    let value = match (of.is_array, in_binary) {
        (false, false) if of.scalar == Scalar::Uuid => uuid(&utf8(bytes)?).map(Value::Scalar),
        (false, false) => Some(Value::Scalar(utf8(bytes)?)),
        (false, true) if of.scalar.is_text() && of.scalar != Scalar::Uuid => {
            Some(Value::Scalar(utf8(bytes)?))
        }
        (false, true) => scalar(bytes, of.scalar).map(Value::Scalar),
        (true, false) => array_items(&utf8(bytes)?).map(Value::Array),
        (true, true) => array(bytes, of.scalar).map(Value::Array),
    };
    value.ok_or_else(|| match in_binary {
        true => invalid(code::BAD_BINARY, "binary"),
        false => invalid(code::BAD_TEXT, "text"),
    })
}

fn utf8(bytes: &[u8]) -> Result<String> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let invalid = || Error::new(code::BAD_ENCODING, "invalid byte sequence for encoding \"UTF8\"");
    text.map(Into::into).ok_or_else(invalid)
}

fn scalar(bytes: &[u8], scalar: Scalar) -> Option<String> {
    let int4 = || bytes.try_into().ok().map(i32::from_be_bytes);
    let int8 = || bytes.try_into().ok().map(i64::from_be_bytes);
    let micros = || match int8()? {
        infinite @ (i64::MIN | i64::MAX) => Some(infinite),
        micros => micros.checked_add(EPOCH_MICROS),
    };
    let value = match scalar {
        Scalar::Bool => (<[u8; 1]>::try_from(bytes).ok()? != [0]).into(),
        Scalar::Int2 => i16::from_be_bytes(bytes.try_into().ok()?).into(),
        Scalar::Int4 => int4()?.into(),
        Scalar::Oid => int4()?.cast_unsigned().into(),
        Scalar::Int8 => int8()?.into(),
        Scalar::Float4 => f32::from_be_bytes(bytes.try_into().ok()?).into(),
        Scalar::Float8 => f64::from_be_bytes(bytes.try_into().ok()?).into(),
        Scalar::Date => ScalarValue::Date32(Some(match int4()? {
            infinite @ (i32::MIN | i32::MAX) => infinite,
            days => days.checked_add(EPOCH_DAYS)?,
        })),
        Scalar::Time => {
            ScalarValue::Time64Nanosecond(Some(int8()?.checked_mul(1000).filter(|it| *it >= 0)?))
        }
        Scalar::Timestamp => ScalarValue::TimestampMicrosecond(Some(micros()?), None),
        Scalar::Timestamptz => {
            ScalarValue::TimestampMicrosecond(Some(micros()?), Some("UTC".into()))
        }
        Scalar::Interval => {
            let mut rest = Some(bytes).filter(|bytes| bytes.len() == 16)?;
            let (nanos, days) = (rest.get_i64().checked_mul(1000)?, rest.get_i32());
            let span = IntervalMonthDayNano::new(rest.get_i32(), days, nanos);
            ScalarValue::IntervalMonthDayNano(Some(span))
        }
        Scalar::Numeric => return numeric::to_text(bytes),
        Scalar::Bytea => return Some(format!("\\x{}", hex(bytes))),
        Scalar::Uuid => return uuid(&hex(bytes)),
        _ => return utf8(bytes).ok(),
    };
    Some(cast_to_text(&value.to_array().ok()?).ok()?.value(0).to_owned())
}

/// The usual spelling, since the engine compares it as text.
fn uuid(text: &str) -> Option<String> {
    let digits = text.replace(['-', '{', '}'], "").to_lowercase();
    let is_valid = digits.len() == 32 && digits.bytes().all(|it| it.is_ascii_hexdigit());
    is_valid.then(|| [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-"))
}

fn array(mut bytes: &[u8], item: Scalar) -> Option<Vec<Option<String>>> {
    let mut word = || bytes.try_get_i32().ok();
    let (dimensions, _has_nulls, oid) = (word()?, word()?, word()?);
    let (count, _first_index) = match dimensions {
        0 => (0, 1),
        1 => (word()?, word()?),
        _ => return None,
    };
    let mut items = Vec::new();
    for _ in 0..count {
        items.push(match usize::try_from(bytes.try_get_i32().ok()?) {
            Ok(length) => Some(scalar(bytes.split_off(..length)?, item)?),
            Err(_) => None,
        });
    }
    (bytes.is_empty() && oid.cast_unsigned() == item.alone().oid()).then_some(items)
}

/// The items of `{1,NULL,"two words"}`.
pub fn array_items(text: &str) -> Option<Vec<Option<String>>> {
    let inside = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let mut characters = inside.chars();
    let (mut items, mut item) = (Vec::new(), String::new());
    // How much of the item was quoted or escaped, and so is not trimmed.
    let (mut kept, mut in_quotes) = (None, false);
    while !inside.is_empty() {
        match characters.next() {
            Some('\\') => {
                item.push(characters.next()?);
                kept = Some(item.len());
            }
            Some('"') => (kept, in_quotes) = (Some(item.len()), !in_quotes),
            character if in_quotes => item.push(character?),
            Some('{' | '}') => return None,
            end @ (Some(',') | None) => {
                item.truncate(item.trim_end().len().max(kept.unwrap_or(0)));
                let is_null = kept.take().is_none() && item.eq_ignore_ascii_case("null");
                items.push((!is_null).then_some(std::mem::take(&mut item)));
                if end.is_none() {
                    break;
                }
            }
            Some(space) if space.is_whitespace() && item.is_empty() => {}
            Some(character) => item.push(character),
        }
    }
    Some(items)
}
