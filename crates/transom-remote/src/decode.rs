//! Gathers the rows that a driver reads into Arrow batches.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::*;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, IntervalMonthDayNano, SchemaRef};
use tokio::sync::mpsc::Sender;

use crate::class::{Class, DAY_MICROS};
use crate::error::unfit;
use crate::{Error, Result};

const BATCH_ROWS: usize = 16_384;
const BATCH_BYTES: usize = 4 << 20;

/// Dates are days, and times are microseconds, since 1970 or midnight.
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    /// Microseconds, for a date or a timestamp.
    Moment(i64),
    /// Digits, and how many of them follow the point.
    Decimal(i128, i32),
    Float(f64),
    Bytes(&'a [u8]),
    Interval(IntervalMonthDayNano),
}

enum Values {
    Integers(Int64Builder),
    Decimals(Decimal128Builder, i8),
    Floats(Float64Builder),
    Bytes(BinaryBuilder),
    Intervals(IntervalMonthDayNanoBuilder),
}

pub(crate) struct Sink {
    schema: SchemaRef,
    columns: Vec<(Class, Values)>,
    rows: usize,
    bytes: usize,
    batches: Sender<datafusion::error::Result<RecordBatch>>,
    has_sent: Arc<AtomicBool>,
}

impl Sink {
    pub fn new(
        schema: SchemaRef,
        batches: Sender<datafusion::error::Result<RecordBatch>>,
        has_sent: Arc<AtomicBool>,
    ) -> Self {
        let column = |field: &Arc<arrow::datatypes::Field>| {
            let class = Class::of(field.data_type()).expect("only such columns are asked for");
            let values = match class {
                Class::Decimal(_, scale) => Values::Decimals(
                    Decimal128Builder::new().with_data_type(DataType::Decimal128(38, scale)),
                    scale,
                ),
                Class::Float => Values::Floats(Float64Builder::new()),
                Class::Text | Class::Binary => Values::Bytes(BinaryBuilder::new()),
                Class::Interval => Values::Intervals(IntervalMonthDayNanoBuilder::new()),
                _ => Values::Integers(Int64Builder::new()),
            };
            (class, values)
        };
        let columns = schema.fields().iter().map(column).collect();
        Self { schema, columns, rows: 0, bytes: 0, batches, has_sent }
    }

    /// Adds a row, given each column's cell. Returns whether it is time to [`flush`](Self::flush).
    #[inline]
    pub fn push<'a>(&mut self, mut cell: impl FnMut(usize) -> Result<Cell<'a>>) -> Result<bool> {
        for (index, (class, values)) in self.columns.iter_mut().enumerate() {
            let pushed = cell(index).and_then(|cell| values.push(*class, cell));
            self.bytes += pushed.map_err(|error| about(&self.schema, index, error))?;
        }
        self.rows += 1;
        Ok(self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES)
    }

    pub async fn flush(&mut self) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let finish = |(index, (class, values)): (usize, &mut (Class, Values))| {
            let array = values.finish(*class, self.schema.field(index).data_type());
            array.map_err(|error| about(&self.schema, index, error))
        };
        let arrays = self.columns.iter_mut().enumerate().map(finish).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?;
        (self.rows, self.bytes) = (0, 0);
        self.has_sent.store(true, Relaxed);
        self.batches
            .send(Ok(batch))
            .await
            .map_err(|_| Error::Server("the query was stopped".into()))
    }
}

#[cold]
fn about(schema: &SchemaRef, column: usize, error: Error) -> Error {
    error.about(&format!("column {:?}", schema.field(column).name()))
}

impl Values {
    /// Returns about how many bytes the cell takes.
    #[inline]
    fn push(&mut self, class: Class, cell: Cell) -> Result<usize> {
        match (self, cell) {
            (Self::Integers(values), Cell::Null) => values.append_null(),
            (Self::Decimals(values, _), Cell::Null) => values.append_null(),
            (Self::Floats(values), Cell::Null) => values.append_null(),
            (Self::Bytes(values), Cell::Null) => values.append_null(),
            (Self::Intervals(values), Cell::Null) => values.append_null(),
            (Self::Integers(values), Cell::Integer(value)) => match class {
                Class::Boolean if !matches!(value, 0 | 1) => unfit!("{value} is not a boolean"),
                Class::Time if !(0..DAY_MICROS).contains(&value) => {
                    unfit!("a time is not within a day")
                }
                _ => values.append_value(value),
            },
            (Self::Integers(values), Cell::Moment(micros)) => {
                values.append_value(if class == Class::Date {
                    micros / DAY_MICROS
                } else {
                    micros
                });
            }
            (Self::Floats(values), Cell::Float(value)) => values.append_value(value),
            (Self::Floats(values), Cell::Integer(value)) => values.append_value(value as f64),
            (Self::Intervals(values), Cell::Interval(value)) => values.append_value(value),
            (Self::Bytes(values), Cell::Bytes(bytes)) => {
                values.append_value(bytes);
                return Ok(bytes.len() + 4);
            }
            (Self::Integers(values), cell) => {
                let Ok(value) = cell.scaled(0)?.try_into() else { unfit!("bigint out of range") };
                values.append_value(value);
            }
            (Self::Decimals(values, scale), cell) => values.append_value(cell.scaled(*scale)?),
            _ => unfit!("a value is not of the column's type"),
        }
        Ok(8)
    }

    fn finish(&mut self, class: Class, target: &DataType) -> Result<ArrayRef> {
        let array: ArrayRef = match self {
            Self::Integers(values) => Arc::new(values.finish()),
            Self::Decimals(values, _) => Arc::new(values.finish()),
            Self::Floats(values) => Arc::new(values.finish()),
            Self::Bytes(values) => Arc::new(values.finish()),
            Self::Intervals(values) => Arc::new(values.finish()),
        };
        exactly(&exactly(&array, &class.data_type())?, target)
    }
}

impl Cell<'_> {
    /// An exact number, times ten to the power of `scale`.
    fn scaled(self, scale: i8) -> Result<i128> {
        let (digits, places) = match self {
            Self::Integer(value) => (value.into(), 0),
            Self::Decimal(digits, places) => (digits, places),
            Self::Bytes(text) => parse_decimal(text).unwrap_or((i128::MAX, -1)),
            _ => unfit!("a value is not of the column's type"),
        };
        let shift = i32::from(scale) - places;
        let scaled = 10_i128.checked_pow(shift.unsigned_abs()).and_then(|factor| match shift {
            0.. => digits.checked_mul(factor),
            _ => (digits % factor == 0).then(|| digits / factor),
        });
        scaled.ok_or_else(|| {
            Error::Unfit(format!("a value does not fit 38 digits with {scale} decimal places"))
        })
    }
}

fn parse_decimal(text: &[u8]) -> Option<(i128, i32)> {
    let text = str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = fraction.trim_end_matches('0');
    Some(([whole, fraction].concat().parse().ok()?, fraction.len() as i32))
}

/// A cast that fails, where Arrow's usual one would give null.
pub(crate) fn exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}
