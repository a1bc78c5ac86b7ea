//! PostgreSQL's types, and values in its text and binary formats.

mod decode;
mod encode;
mod numeric;
mod types;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::datatypes::DataType;

pub use decode::{Value, array_items, decode};
pub use encode::encode;
pub use types::{Scalar, Type};

use crate::error::Result;

/// From 1970, where Arrow counts from, to 2000, where PostgreSQL does.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

pub fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

/// What a cast to `text` gives.
fn cast_to_text(array: &ArrayRef) -> Result<StringViewArray> {
    Ok(transom_dialect::convert(array, &DataType::Utf8View)?.as_string_view().clone())
}
