//! Keys as bytes that are equal, and compare, as the keys do in a window.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array, make_array};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use smallvec::SmallVec;

use crate::column::{Column, canonical_floats, row_format};
use crate::{Context, Result};

/// A number or a short text takes no allocation.
pub type Key = SmallVec<u8, 16>;

/// Encodes the same key columns again and again.
pub struct KeyEncoder(RowConverter);

impl KeyEncoder {
    pub fn new<'a>(keys: impl IntoIterator<Item = (&'a DataType, SortOptions)>) -> Result<Self> {
        let field = |(data_type, options)| {
            let example = comparable(&arrow::array::new_empty_array(data_type))?;
            Ok(SortField::new_with_options(example.data_type().clone(), options))
        };
        Ok(Self(RowConverter::new(keys.into_iter().map(field).collect::<Result<_>>()?)?))
    }

    /// A key for each of so many rows.
    pub fn encode(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<Key>> {
        if columns.is_empty() {
            return Ok(vec![Key::new(); rows]);
        }
        let columns = columns.iter().map(comparable).collect::<Result<Vec<_>>>()?;
        let encoded = self.0.convert_columns(&columns)?;
        Ok(encoded.iter().map(|row| Key::from(row.data())).collect())
    }
}

fn comparable(array: &ArrayRef) -> Result<ArrayRef> {
    let column = Column::of(array.clone()).decoded(&Context::default())?;
    let array = column.slice(0..column.len())?;
    Ok(match array.data_type() {
        DataType::Interval(_) => {
            let lengths = column.wide_integers().to_vec(column.len(), &Context::default())?;
            Arc::new(Decimal128Array::new(lengths.into(), array.logical_nulls()))
        }
        other if other.is_floating() => make_array(canonical_floats(array.to_data())?),
        other if other.is_nested() => {
            let bytes = row_format(&array)?.into_data().into_builder();
            make_array(bytes.nulls(array.logical_nulls()).build()?)
        }
        _ => array,
    })
}
