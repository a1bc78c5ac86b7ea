//! Results on their way back into Arrow.

use std::sync::Arc;

use arrow::array::{ArrayData, BooleanArray, NullArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};

use super::{Column, Lane, Reader};
use crate::parallel::{BLOCK, blocks, cut};
use crate::simd::{all, collect, count_true, pack_bits};
use crate::{Context, Error, Result};

/// A kernel's results for some consecutive rows.
pub(crate) struct Block<T> {
    pub values: Vec<T>,
    /// `None` if every result is present.
    pub present: Option<Vec<bool>>,
}

impl<T: Lane> Block<T> {
    pub(crate) fn new(values: Vec<T>, present: Vec<bool>) -> Self {
        Self { values, present: (count_true(&present) < present.len()).then_some(present) }
    }

    pub(crate) fn dense(values: Vec<T>) -> Self {
        Self { values, present: None }
    }

    /// Goes over `results` again and again, because simple loops vectorise where one would not.
    #[inline]
    pub(crate) fn collect(results: impl ExactSizeIterator<Item = Option<T>> + Clone) -> Self {
        let flags = results.clone().map(|result| result.is_some());
        let present = (!all(flags.clone())).then(|| collect(flags));
        Self { values: collect(results.map(Option::unwrap_or_default)), present }
    }

    pub(crate) fn of(results: &[Option<T>]) -> Self {
        Self::collect(results.iter().copied())
    }
}

/// A result for every row, in input order.
pub(crate) struct Output<T> {
    pub values: Vec<T>,
    pub nulls: Option<NullBuffer>,
}

/// Packs flags into a bitmap.
pub(crate) fn bitmap(flags: &Reader<bool>, rows: usize, context: &Context) -> Result<Vec<u64>> {
    context.fill(cut(0..rows, 8 * BLOCK).map(|b| (b.len().div_ceil(64), b)), |block, words| {
        pack_bits(&flags.read(block), words);
        Ok(())
    })
}

impl<T: Lane> Output<T> {
    pub(crate) fn new(
        values: Vec<T>,
        present: Option<Reader<bool>>,
        context: &Context,
    ) -> Result<Self> {
        let nulls = present.map(|present| bitmap(&present, values.len(), context)).transpose()?;
        let nulls = nulls.map(|words| BooleanBuffer::new(words.into(), 0, values.len()).into());
        Ok(Self { values, nulls })
    }

    pub(crate) fn map<U: Lane>(
        self,
        context: &Context,
        convert: impl Fn(T) -> U + Sync,
    ) -> Result<Output<U>> {
        let values = context.fill_blocks(self.values.len(), |block, converted: &mut [U]| {
            for (converted, &value) in converted.iter_mut().zip(&self.values[block]) {
                *converted = convert(value);
            }
        })?;
        Ok(Output { values, nulls: self.nulls })
    }

    /// Converts to a smaller type, and fails with `overflow` if a value that is not null is too big.
    pub(crate) fn shrink<U: Lane>(
        self,
        context: &Context,
        convert: impl Fn(T) -> Option<U> + Sync,
        overflow: impl Fn() -> Error + Sync,
    ) -> Result<Output<U>> {
        let parts = blocks(0..self.values.len()).map(|block| (block.len(), block));
        let values = context.fill(parts, |block, converted| {
            for (converted, row) in converted.iter_mut().zip(block) {
                match convert(self.values[row]) {
                    Some(value) => *converted = value,
                    None if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {}
                    None => return Err(overflow()),
                }
            }
            Ok(())
        })?;
        Ok(Output { values, nulls: self.nulls })
    }

    /// Gives the values a type of the same width.
    pub(crate) fn into_column(self, data_type: &DataType) -> Result<Column>
    where
        T: ArrowNativeType,
    {
        let data = ArrayData::builder(data_type.clone()).len(self.values.len()).nulls(self.nulls);
        Ok(Column::of(make_array(data.add_buffer(Buffer::from_vec(self.values)).build()?)))
    }
}

impl Output<i64> {
    /// The inverse of [`Column::integers`].
    pub(crate) fn into_integers(self, data_type: &DataType, context: &Context) -> Result<Column> {
        match (data_type, data_type.primitive_width()) {
            (DataType::Null, _) => Ok(Column::of(Arc::new(NullArray::new(self.values.len())))),
            (DataType::Boolean, _) => {
                let flags = BooleanBuffer::collect_bool(self.values.len(), |i| self.values[i] != 0);
                Ok(Column::of(Arc::new(BooleanArray::new(flags, self.nulls))))
            }
            (_, Some(1)) => self.map(context, |value| value as i8)?.into_column(data_type),
            (_, Some(2)) => self.map(context, |value| value as i16)?.into_column(data_type),
            (_, Some(4)) => self.map(context, |value| value as i32)?.into_column(data_type),
            (_, Some(16)) => self.map(context, i128::from)?.into_column(data_type),
            _ => self.into_column(data_type),
        }
    }
}

impl Output<f64> {
    /// The inverse of [`Column::floats`], for floating-point types.
    pub(crate) fn into_floats(self, data_type: &DataType, context: &Context) -> Result<Column> {
        match data_type {
            DataType::Float32 => self.map(context, |value| value as f32)?.into_column(data_type),
            _ => self.into_column(&DataType::Float64)?.cast(data_type, context),
        }
    }
}
