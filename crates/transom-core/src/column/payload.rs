//! Values of any type that a kernel moves without looking at them, as `lag` does.
//!
//! Each becomes a 64-bit handle: its own bits if they fit, and otherwise its row number. So such
//! kernels are written and compiled once.

use arrow::datatypes::DataType;

use super::{Column, Output, Reader, is_narrow};
use crate::parallel::cut;
use crate::{Answer, Context, Result};

pub(crate) enum Payload {
    Bits(DataType),
    /// Handles are rows of this column.
    Rows(Column),
}

impl Payload {
    pub(crate) fn fits_a_word(data_type: &DataType) -> bool {
        is_narrow(data_type) || matches!(data_type.primitive_width(), Some(..=8))
    }

    /// Handles for the rows of `column`.
    pub(crate) fn new(column: &Column) -> (Self, Reader<i64>) {
        let mut payload = match column.data_type() {
            bits if Self::fits_a_word(bits) => Self::Bits(bits.clone()),
            other => Self::Rows(Column::new(other.clone(), [])),
        };
        let handles = payload.add(column);
        (payload, handles)
    }

    /// Handles for the rows of one more column of the same type.
    pub(crate) fn add(&mut self, column: &Column) -> Reader<i64> {
        let Self::Rows(known) = self else { return column.integers() };
        let first = known.len() as i64;
        let chunks = known.chunks().iter().chain(column.chunks()).cloned();
        *known = Column::new(known.data_type().clone(), chunks);
        Reader::row_numbers().map(move |row| first + i64::from(row))
    }

    pub(crate) fn resolve(&self, handles: Output<i64>, context: &Context) -> Result<Column> {
        let column = match self {
            Self::Bits(data_type) => return handles.into_integers(data_type, context),
            Self::Rows(column) => column,
        };
        let chunks = context.map(cut(0..handles.values.len(), Answer::CHUNK), |block| {
            let nulls = handles.nulls.as_ref().map(|nulls| nulls.slice(block.start, block.len()));
            column.take(handles.values[block].iter().map(|&row| row as u32).collect(), nulls)
        })?;
        Ok(Column::new(column.data_type().clone(), chunks))
    }
}
