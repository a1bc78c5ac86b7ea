//! Spells rows as JSON Lines.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type, Schema};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};

use super::cells::Cells;

/// `schema` names the batch's columns.
pub(super) fn encode(batch: &RecordBatch, schema: &Schema) -> Result<Vec<u8>, ArrowError> {
    let options = EncoderOptions::default()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Spellings));
    let mut columns = Vec::new();
    for (field, array) in schema.fields().iter().zip(batch.columns()) {
        let comma = if columns.is_empty() { "" } else { "," };
        let key = format!("{comma}{}:", serde_json::Value::from(field.name().as_str()));
        columns.push((key, make_encoder(field, array, &options)?));
    }
    let row_size: usize = columns.iter().map(|(key, _)| key.len() + 14).sum();
    let mut out = Vec::with_capacity(batch.num_rows() * row_size);
    for row in 0..batch.num_rows() {
        out.push(b'{');
        for (key, encoder) in &mut columns {
            out.extend_from_slice(key.as_bytes());
            if encoder.is_null(row) {
                out.extend_from_slice(b"null");
            } else {
                encoder.encode(row, &mut out);
            }
        }
        out.extend_from_slice(b"}\n");
    }
    Ok(out)
}

/// Where Arrow's spelling is slow, or loses a value.
#[derive(Debug)]
struct Spellings;

impl EncoderFactory for Spellings {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match array.data_type() {
            DataType::Date32 | DataType::Timestamp(..) => {
                Box::new(Moments(Cells::new(array, b',')?))
            }
            kind if kind.is_floating() => {
                let doubles =
                    cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
                // A shorter float would gain digits.
                if *kind != DataType::Float64 && doubles.values().iter().all(|x| x.is_finite()) {
                    return Ok(None);
                }
                Box::new(Doubles(doubles))
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

/// As in CSV, but with ISO 8601's `T` before the time.
struct Moments<'a>(Cells<'a>);

impl Encoder for Moments<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'"');
        let start = out.len();
        if self.0.push(row, out).is_err() {
            out.extend_from_slice(b"out-of-range");
        }
        if let Some(space) = out[start..].iter_mut().find(|byte| **byte == b' ') {
            *space = b'T';
        }
        out.push(b'"');
    }
}

/// JSON has no NaN or infinity. Arrow would write null; these are strings, as in PostgreSQL.
struct Doubles(Float64Array);

impl Encoder for Doubles {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let mut buffer = zmij::Buffer::new();
        let text = match self.0.value(row) {
            f64::INFINITY => "\"Infinity\"",
            f64::NEG_INFINITY => "\"-Infinity\"",
            value if value.is_nan() => "\"NaN\"",
            value => buffer.format_finite(value),
        };
        out.extend_from_slice(text.as_bytes());
    }
}
