//! A column whose values can be replaced in place.

use arrow::array::{Array, ArrayRef, UInt32Array, make_array, new_empty_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;

use super::Key;
use crate::column::{Column, Output, Payload, plain_type};
use crate::{Context, Result};

/// Floats that differ by less than this share were only added up in another order.
const ROUNDING: f64 = 1e-13;

/// Values as words if they fit, and otherwise in Arrow's row format. The other vector is empty.
#[derive(Default)]
pub(super) struct Values {
    present: Vec<bool>,
    words: Vec<i64>,
    bytes: Vec<Key>,
}

pub(super) struct Cells {
    pub data_type: DataType,
    /// `None` if the values are words.
    converter: Option<RowConverter>,
    values: Values,
    ever_null: bool,
}

impl Cells {
    pub(super) fn new(data_type: &DataType) -> Result<Self> {
        let converter = (!Payload::fits_a_word(data_type))
            .then(|| RowConverter::new(vec![SortField::new(plain_type(data_type).clone())]))
            .transpose()?;
        let values = Values::default();
        Ok(Self { data_type: data_type.clone(), converter, values, ever_null: false })
    }

    /// Readies an array for [`swap`](Self::swap) into any of so many `slots`.
    pub(super) fn encode(&mut self, array: &ArrayRef, slots: usize) -> Result<Values> {
        let (column, rows) = (Column::of(array.clone()), 0..array.len());
        let mut fresh = Values { present: vec![true; rows.len()], ..Values::default() };
        if let Some(present) = column.present() {
            (fresh.present, self.ever_null) = (present.read(rows.clone()).into_owned(), true);
        }
        self.values.present.resize(slots, false);
        if let Some(converter) = &self.converter {
            let encoded =
                converter.convert_columns(&[cast(array, plain_type(&self.data_type))?])?;
            fresh.bytes.extend(encoded.iter().map(|row| Key::from(row.data())));
            self.values.bytes.resize(slots, Key::new());
        } else {
            fresh.words = column.integers().or(column.present(), 0).read(rows).into_owned();
            self.values.words.resize(slots, 0);
        }
        Ok(fresh)
    }

    pub(super) fn is_same(&self, slot: u32, other: &Values, row: usize) -> bool {
        let (own, slot) = (&self.values, slot as usize);
        own.present[slot] == other.present[row]
            && own.words.get(slot) == other.words.get(row)
            && own.bytes.get(slot) == other.bytes.get(row)
    }

    /// For a column of doubles.
    pub(super) fn is_near(&self, slot: u32, other: &Values, row: usize) -> bool {
        let (own, slot) = (&self.values, slot as usize);
        let [a, b] = [own.words[slot], other.words[row]].map(|word| f64::from_bits(word as u64));
        own.present[slot] == other.present[row]
            && ((a - b).abs() < ROUNDING * a.abs() || a.is_nan() && b.is_nan())
    }

    #[inline]
    pub(super) fn swap(&mut self, slot: u32, other: &mut Values, row: usize) {
        let (own, slot) = (&mut self.values, slot as usize);
        std::mem::swap(&mut own.present[slot], &mut other.present[row]);
        match self.converter {
            Some(_) => std::mem::swap(&mut own.bytes[slot], &mut other.bytes[row]),
            None => std::mem::swap(&mut own.words[slot], &mut other.words[row]),
        }
    }

    pub(super) fn is_present(&self, slot: u32) -> bool {
        self.values.present[slot as usize]
    }

    pub(super) fn take(&self, slots: &[u32], context: &Context) -> Result<ArrayRef> {
        if slots.is_empty() {
            return Ok(new_empty_array(&self.data_type));
        }
        let Values { present, words, bytes } = &self.values;
        let Some(converter) = &self.converter else {
            let values = slots.iter().map(|&slot| words[slot as usize]).collect();
            let nulls = || NullBuffer::from_iter(slots.iter().map(|&slot| present[slot as usize]));
            let words = Output { values, nulls: self.ever_null.then(nulls) };
            return words.into_integers(&self.data_type, context)?.slice(0..slots.len());
        };
        let parser = converter.parser();
        let decode = |slots: &[u32], to: &DataType| {
            let rows = slots.iter().map(|&slot| parser.parse(&bytes[slot as usize]));
            cast(&converter.convert_rows(rows)?[0], to)
        };
        let DataType::Dictionary(key_type, value_type) = &self.data_type else {
            return Ok(decode(slots, &self.data_type)?);
        };
        // Arrow's cast makes a dictionary of only some types.
        let (mut known, mut examples) = (HashMap::default(), Vec::new());
        let key = |&slot: &u32| {
            let new = || {
                examples.push(slot);
                examples.len() as u32 - 1
            };
            self.is_present(slot).then(|| *known.entry(&bytes[slot as usize]).or_insert_with(new))
        };
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let keys =
            cast_with_options(&UInt32Array::from_iter(slots.iter().map(key)), key_type, &strictly)?;
        let data = keys.to_data().into_builder().data_type(self.data_type.clone());
        Ok(make_array(data.child_data(vec![decode(&examples, value_type)?.to_data()]).build()?))
    }
}
