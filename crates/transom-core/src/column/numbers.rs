//! Numbers, dates and times, widened to the few types that kernels are compiled for.

use arrow::datatypes::{
    DataType, Float16Type, IntervalDayTime, IntervalMonthDayNano, IntervalUnit, TimeUnit, i256,
};

use super::{Column, Lane, Reader};
use crate::{Context, Result};

type Half = <Float16Type as arrow::datatypes::ArrowPrimitiveType>::Native;

pub(crate) const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// Whether [`Column::integers`] holds any value of the type.
pub(crate) fn is_narrow(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        UInt64 | Interval(_) => false,
        Decimal128(precision, _) => *precision <= 18,
        Null | Boolean | Decimal32(..) | Decimal64(..) => true,
        other => other.is_integer() || other.is_temporal(),
    }
}

/// The digits after the point. Other types have none.
pub(crate) fn decimal_scale(data_type: &DataType) -> i8 {
    use DataType::*;
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale
        }
        _ => 0,
    }
}

/// What a step of one in [`Column::wide_integers`] is worth, for a type that measures time.
pub(crate) fn nanos_per_unit(data_type: &DataType) -> Option<i128> {
    use DataType::*;
    Some(match data_type {
        Date32 => NANOS_PER_DAY,
        Date64 => 1_000_000,
        Interval(_) => 1,
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        _ => return None,
    })
}

/// An interval or a duration, with room to add up any number of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub months: i64,
    pub days: i64,
    pub nanos: i128,
}

impl Span {
    /// The length by which PostgreSQL compares intervals: a month counts as 30 days.
    pub(crate) fn total_nanos(self) -> i128 {
        i128::from(self.months * 30 + self.days) * NANOS_PER_DAY + self.nanos
    }
}

impl Column {
    /// The stored integers, of a type or a column that is [narrow](Self::narrow).
    pub(crate) fn integers(&self) -> Reader<i64> {
        match self.data_type.primitive_width() {
            Some(8) => self.native(),
            _ => self.integers_as(|value| value),
        }
    }

    /// Widens and converts [`integers`](Self::integers) in one pass.
    pub(crate) fn integers_as<T: Lane>(
        &self,
        convert: impl Fn(i64) -> T + Copy + Send + Sync + 'static,
    ) -> Reader<T> {
        match (&self.data_type, self.data_type.primitive_width()) {
            (DataType::Boolean | DataType::Null, _) => {
                self.truths().map(move |v| convert(v.into()))
            }
            (DataType::UInt8, _) => self.native::<u8>().map(move |v| convert(v.into())),
            (DataType::UInt16, _) => self.native::<u16>().map(move |v| convert(v.into())),
            (DataType::UInt32, _) => self.native::<u32>().map(move |v| convert(v.into())),
            (_, Some(1)) => self.native::<i8>().map(move |v| convert(v.into())),
            (_, Some(2)) => self.native::<i16>().map(move |v| convert(v.into())),
            (_, Some(4)) => self.native::<i32>().map(move |v| convert(v.into())),
            (_, Some(16)) => self.native::<i128>().map(move |v| convert(v as i64)),
            _ => self.native::<i64>().map(convert),
        }
    }

    /// [`integers`](Self::integers), if every value of the column fits.
    pub(crate) fn narrow(&self, context: &Context) -> Result<Option<Reader<i64>>> {
        let fits = match self.data_type {
            _ if is_narrow(&self.data_type) => true,
            DataType::UInt64 | DataType::Decimal128(..) => {
                let fits = self.wide_integers().map(|value| i64::try_from(value).is_ok());
                let fits = fits.or(self.present(), true);
                context.all_blocks(self.len(), |block| !fits.read(block).contains(&false))?
            }
            _ => false,
        };
        Ok(fits.then(|| self.integers()))
    }

    /// The stored integers of any exact type up to 128 bits. Intervals count nanoseconds.
    pub(crate) fn wide_integers(&self) -> Reader<i128> {
        match self.data_type {
            DataType::UInt64 => self.native::<u64>().map(i128::from),
            DataType::Decimal128(..) => self.native::<i128>(),
            DataType::Interval(_) => self.spans().map(Span::total_nanos),
            _ => self.integers().map(i128::from),
        }
    }

    /// The stored integers of any exact type.
    pub(crate) fn widest_integers(&self) -> Reader<i256> {
        match self.data_type {
            DataType::Decimal256(..) => self.native(),
            _ => self.wide_integers().map(i256::from_i128),
        }
    }

    /// Any number as a double, and any date or time as its stored integer.
    pub(crate) fn floats(&self) -> Reader<f64> {
        let unscaled = match self.data_type {
            DataType::Float64 => return self.native::<f64>(),
            DataType::Float32 => return self.native::<f32>().map(f64::from),
            DataType::Float16 => return self.native::<Half>().map(f64::from),
            DataType::Decimal256(..) => self.native::<i256>().map(wide_to_float),
            _ if is_narrow(&self.data_type) => self.integers_as(|value| value as f64),
            _ => self.wide_integers().map(|value| value as f64),
        };
        match 10f64.powi(decimal_scale(&self.data_type).into()) {
            1.0 => unscaled,
            divisor => unscaled.map(move |value| value / divisor),
        }
    }

    /// The values of an interval or duration column.
    pub(crate) fn spans(&self) -> Reader<Span> {
        let span = |months: i32, days: i32, nanos: i128| Span {
            months: months.into(),
            days: days.into(),
            nanos,
        };
        match self.data_type {
            DataType::Interval(IntervalUnit::YearMonth) => {
                self.native::<i32>().map(move |months| span(months, 0, 0))
            }
            DataType::Interval(IntervalUnit::DayTime) => self
                .native::<IntervalDayTime>()
                .map(move |v| span(0, v.days, i128::from(v.milliseconds) * 1_000_000)),
            DataType::Interval(IntervalUnit::MonthDayNano) => self
                .native::<IntervalMonthDayNano>()
                .map(move |v| span(v.months, v.days, v.nanoseconds.into())),
            _ => {
                let unit = nanos_per_unit(&self.data_type).unwrap_or(1);
                self.integers().map(move |count| span(0, 0, i128::from(count) * unit))
            }
        }
    }
}

pub(crate) fn wide_to_float(value: i256) -> f64 {
    match (value.to_i128(), value.to_parts()) {
        (Some(value), _) => value as f64,
        (None, (low, high)) => high as f64 * 2f64.powi(128) + low as f64,
    }
}
