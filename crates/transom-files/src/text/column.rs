//! Converts a column's cells to an Arrow array, once its type and spelling are settled.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, NullBufferBuilder, PrimitiveArray, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float64Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow::error::ArrowError;

use super::moment::{Moment, NANOS_PER_SECOND, Order};
use super::number::Number;
use super::pattern::Pattern;
use super::split::Cell;
use super::tally::{Nulls, read_boolean};
use crate::error::quoted;
use crate::{ColumnType, DecimalMark};

/// How to read one column.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub kind: ColumnType,
    pub mark: DecimalMark,
    pub order: Order,
    /// If there are any, a date must fit one of them.
    pub patterns: Vec<Pattern>,
    pub nulls: Nulls,
    /// Whether `""` is a string of no length, as in JSON, and not a null.
    pub empty_strings: bool,
}

impl Reading {
    pub fn new(kind: ColumnType, nulls: Nulls) -> Self {
        let (mark, order) = (DecimalMark::Point, Order::default());
        Self { kind, mark, order, patterns: Vec::new(), nulls, empty_strings: false }
    }

    /// A cell that does not fit the type becomes null, and its index is added to `misfits`.
    pub fn decode<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = Cell<'a>>,
        misfits: &mut Vec<usize>,
    ) -> Result<ArrayRef, ArrowError> {
        Ok(match self.kind {
            ColumnType::Text => self.text(cells)?,
            ColumnType::Boolean => {
                Arc::new(BooleanArray::from_iter(self.values(cells, misfits, read_boolean)))
            }
            ColumnType::Integer => self.primitive::<Int64Type>(cells, misfits, |text| {
                let plain = lexical_core::parse(text).ok();
                plain.or_else(|| Number::read(text, self.mark)?.to_integer())
            }),
            ColumnType::Double => self.primitive::<Float64Type>(cells, misfits, |text| {
                let plain =
                    (self.mark == DecimalMark::Point).then(|| lexical_core::parse(text).ok());
                // The general reader drops the sign of a NaN, which would change how it sorts.
                let plain = plain.flatten().filter(|value: &f64| !value.is_nan());
                plain.or_else(|| Number::read(text, self.mark)?.to_double())
            }),
            ColumnType::Decimal { precision, scale } => {
                let limit = 10_i128.pow(precision.into());
                self.primitive::<Decimal128Type>(cells, misfits, |text| {
                    Number::read(text, self.mark)?.scaled(scale).filter(|value| value.abs() < limit)
                })
            }
            ColumnType::Date => self.primitive::<Date32Type>(cells, misfits, |text| {
                let moment = self.moment(text).filter(|moment| moment.clock.unwrap_or(0) == 0)?;
                Some(moment.dates[self.order as usize]?.to_epoch_days())
            }),
            ColumnType::Time => self.primitive::<Time64MicrosecondType>(cells, misfits, |text| {
                Some(self.moment(text).filter(|moment| !moment.has_date())?.clock? / 1000)
            }),
            ColumnType::Timestamp { zoned, nanos } => {
                let moment =
                    |text: &[u8]| self.moment(text).filter(|m| zoned || m.offset.is_none());
                if nanos {
                    self.primitive::<TimestampNanosecondType>(cells, misfits, |text| {
                        moment(text)?.since_epoch(self.order, NANOS_PER_SECOND)
                    })
                } else {
                    self.primitive::<TimestampMicrosecondType>(cells, misfits, |text| {
                        moment(text)?.since_epoch(self.order, 1_000_000)
                    })
                }
            }
        })
    }

    /// Why `value` is a misfit.
    pub fn reason(&self, value: &str) -> String {
        let expected = match self.kind {
            _ if !self.patterns.is_empty() => {
                let patterns: Vec<_> = self.patterns.iter().map(|p| p.text.as_str()).collect();
                &format!("a date in the format {}", patterns.join(" or "))
            }
            ColumnType::Text => "text",
            ColumnType::Boolean => "true or false",
            ColumnType::Integer => "an integer",
            ColumnType::Double => "a number",
            ColumnType::Decimal { precision, scale } => &format!("a decimal({precision},{scale})"),
            ColumnType::Date => "a date",
            ColumnType::Time => "a time of day",
            ColumnType::Timestamp { zoned: true, .. } => "a timestamp",
            ColumnType::Timestamp { zoned: false, .. } => "a timestamp without a time zone",
        };
        format!("{} is not {expected}", quoted(value))
    }

    #[inline]
    fn moment(&self, text: &[u8]) -> Option<Moment> {
        if self.patterns.is_empty() {
            return Moment::read(text);
        }
        self.patterns.iter().find_map(|pattern| pattern.read(text))
    }

    fn values<'a, T>(
        &self,
        cells: impl Iterator<Item = Cell<'a>>,
        misfits: &mut Vec<usize>,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> impl Iterator<Item = Option<T>> {
        cells.enumerate().map(move |(index, cell)| {
            let text = cell.text.trim_ascii();
            if text.is_empty() || self.nulls.in_any_column(text) {
                return None;
            }
            let value = read(text);
            if value.is_none() && !self.nulls.among_typed_values(text) {
                misfits.push(index);
            }
            value
        })
    }

    fn primitive<'a, T: ArrowPrimitiveType>(
        &self,
        cells: impl ExactSizeIterator<Item = Cell<'a>>,
        misfits: &mut Vec<usize>,
        read: impl Fn(&[u8]) -> Option<T::Native>,
    ) -> ArrayRef {
        let mut nulls = NullBufferBuilder::new(cells.len());
        let values = self.values(cells, misfits, read).map(|value| {
            nulls.append(value.is_some());
            value.unwrap_or_default()
        });
        let array = PrimitiveArray::<T>::new(values.collect::<Vec<_>>().into(), nulls.finish());
        Arc::new(array.with_data_type(self.kind.data_type()))
    }

    fn text<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = Cell<'a>>,
    ) -> Result<ArrayRef, ArrowError> {
        let mut nulls = NullBufferBuilder::new(cells.len());
        let mut offsets = Vec::with_capacity(cells.len() + 1);
        let mut bytes = Vec::with_capacity(cells.len() * 8);
        offsets.push(0);
        for cell in cells {
            let empty = cell.text.is_empty() && !(cell.quoted && self.empty_strings);
            let valid = !empty && !self.nulls.in_any_column(cell.text.trim_ascii());
            nulls.append(valid);
            if valid {
                bytes.extend_from_slice(&cell.text);
            }
            // The limit on a row's size keeps a piece far below 2 GB.
            offsets.push(bytes.len() as i32);
        }
        let offsets = OffsetBuffer::new(offsets.into());
        Ok(Arc::new(StringArray::try_new(offsets, bytes.into(), nulls.finish())?))
    }
}
