//! The kinds of value that travel between Transom and a database.

use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};

pub(crate) const DAY_MICROS: i64 = 86_400_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Boolean,
    Integer,
    Decimal(u8, i8),
    Float,
    Text,
    Binary,
    Date,
    Time,
    Timestamp { zoned: bool },
    Interval,
}

impl Class {
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match *data_type {
            Boolean => Self::Boolean,
            UInt64 => Self::Decimal(20, 0),
            Decimal32(digits, scale @ 0..)
            | Decimal64(digits, scale @ 0..)
            | Decimal128(digits, scale @ 0..) => Self::Decimal(digits, scale),
            Float32 | Float64 => Self::Float,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView => Self::Binary,
            Date32 => Self::Date,
            Time32(_) | Time64(_) => Self::Time,
            Timestamp(_, ref zone) => Self::Timestamp { zoned: zone.is_some() },
            Interval(IntervalUnit::MonthDayNano) => Self::Interval,
            Dictionary(_, ref values) => return Self::of(values),
            _ if data_type.is_integer() => Self::Integer,
            _ => return None,
        })
    }

    /// The Arrow type in which such values travel.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Decimal(digits, scale) => DataType::Decimal128(digits, scale),
            Self::Float => DataType::Float64,
            Self::Text => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp { zoned } => {
                DataType::Timestamp(TimeUnit::Microsecond, zoned.then(|| "UTC".into()))
            }
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        }
    }

    pub fn is_exact_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal(..))
    }
}
