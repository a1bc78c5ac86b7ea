//! Arrow's types as PostgreSQL sees them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::Result;

pub const TEXT: DataType = DataType::Utf8View;
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
pub const TIME: DataType = DataType::Time64(TimeUnit::Microsecond);
pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
/// The most digits that a decimal holds.
pub const MAX_DIGITS: u8 = 38;
/// The session's time zone.
pub const UTC: &str = "UTC";

/// The type of the values, however they are encoded.
pub fn plain(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain(values),
        DataType::RunEndEncoded(_, values) => plain(values.data_type()),
        other => other,
    }
}

pub fn is_date(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Date64)
}

/// A date or a timestamp.
pub fn is_moment(data_type: &DataType) -> bool {
    is_date(data_type) || matches!(data_type, DataType::Timestamp(..))
}

/// An interval, or the duration that lies between two timestamps.
pub fn is_span(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

pub fn has_nanoseconds(data_type: &DataType) -> bool {
    use TimeUnit::Nanosecond;
    matches!(data_type, DataType::Timestamp(Nanosecond, _) | DataType::Duration(Nanosecond))
}

/// Microseconds, as in PostgreSQL, unless one of the types has nanoseconds to lose.
pub fn finest_unit(types: &[DataType]) -> TimeUnit {
    if types.iter().any(has_nanoseconds) { TimeUnit::Nanosecond } else { TimeUnit::Microsecond }
}

/// The first time zone among the types.
pub fn first_zone(types: &[DataType]) -> Option<Arc<str>> {
    types.iter().find_map(|data_type| match data_type {
        DataType::Timestamp(_, zone) => zone.clone(),
        _ => None,
    })
}

/// The precision and scale of the decimal that holds every value of an exact number type.
pub fn digits(data_type: &DataType) -> (u8, i8) {
    use DataType::*;
    match data_type {
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => {
            (*p.min(&MAX_DIGITS), *s)
        }
        Int64 | UInt64 => (20, 0),
        _ => (10, 0),
    }
}

/// The type's name in messages.
pub fn name(data_type: &DataType) -> String {
    use DataType::*;
    match plain(data_type) {
        Null => "unknown",
        Boolean => "boolean",
        Int16 => "smallint",
        Int32 => "integer",
        Int64 => "bigint",
        Float32 => "real",
        Float64 => "double precision",
        Utf8 | LargeUtf8 | Utf8View => "text",
        Date32 | Date64 => "date",
        Time32(_) | Time64(_) => "time",
        Timestamp(_, None) => "timestamp",
        Timestamp(_, Some(_)) => "timestamp with time zone",
        Interval(_) | Duration(_) => "interval",
        Decimal128(precision, scale) => return format!("numeric({precision},{scale})"),
        other => return other.to_string(),
    }
    .to_owned()
}

/// The integers behind dates, times, timestamps or durations.
pub fn ticks(array: &dyn Array) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive().clone())
}

/// The same bits as another type of the same width.
pub fn retype(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(to.clone()).build()?))
}
