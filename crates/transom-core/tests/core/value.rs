//! One SQL value, in PostgreSQL's order.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray, downcast_dictionary_array, downcast_primitive_array};
use arrow::datatypes::*;

pub const DAY: i128 = 86_400_000_000_000;

/// Equality is SQL's, under which -0.0 is 0.0 and a month is 30 days. Nulls are greatest.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    /// The stored integer of a boolean, an integer, a decimal, a date or a time.
    Exact(i256),
    Float(f64),
    Interval {
        months: i128,
        days: i128,
        nanos: i128,
    },
    Bytes(Vec<u8>),
    /// The items of a list, or the fields of a struct.
    List(Vec<Value>),
}

impl Value {
    pub fn integer(value: impl TryInto<i128>) -> Self {
        Self::Exact(i256::from_i128(value.try_into().ok().unwrap()))
    }

    pub fn all(array: &dyn Array) -> Vec<Self> {
        (0..array.len()).map(|row| Self::read(array, row)).collect()
    }

    pub fn read(array: &dyn Array, row: usize) -> Self {
        use DataType::*;
        let interval = |months: i32, days: i32, nanos| Self::Interval {
            months: months.into(),
            days: days.into(),
            nanos,
        };
        match array.data_type() {
            Null => Self::Null,
            _ if array.is_null(row) => Self::Null,
            Boolean => Self::integer(array.as_boolean().value(row)),
            UInt64 => Self::integer(array.as_primitive::<UInt64Type>().value(row)),
            Decimal128(..) => Self::integer(array.as_primitive::<Decimal128Type>().value(row)),
            Decimal256(..) => Self::Exact(array.as_primitive::<Decimal256Type>().value(row)),
            Float16 => Self::Float(array.as_primitive::<Float16Type>().value(row).into()),
            Float32 => Self::Float(array.as_primitive::<Float32Type>().value(row).into()),
            Float64 => Self::Float(array.as_primitive::<Float64Type>().value(row)),
            Interval(IntervalUnit::YearMonth) => {
                interval(array.as_primitive::<IntervalYearMonthType>().value(row), 0, 0)
            }
            Interval(IntervalUnit::DayTime) => {
                let value = array.as_primitive::<IntervalDayTimeType>().value(row);
                interval(0, value.days, i128::from(value.milliseconds) * 1_000_000)
            }
            Interval(IntervalUnit::MonthDayNano) => {
                let value = array.as_primitive::<IntervalMonthDayNanoType>().value(row);
                interval(value.months, value.days, value.nanoseconds.into())
            }
            Utf8 => Self::Bytes(array.as_string::<i32>().value(row).into()),
            LargeUtf8 => Self::Bytes(array.as_string::<i64>().value(row).into()),
            Utf8View => Self::Bytes(array.as_string_view().value(row).into()),
            Binary => Self::Bytes(array.as_binary::<i32>().value(row).into()),
            LargeBinary => Self::Bytes(array.as_binary::<i64>().value(row).into()),
            BinaryView => Self::Bytes(array.as_binary_view().value(row).into()),
            FixedSizeBinary(_) => Self::Bytes(array.as_fixed_size_binary().value(row).into()),
            List(_) => Self::List(Self::all(&array.as_list::<i32>().value(row))),
            LargeList(_) => Self::List(Self::all(&array.as_list::<i64>().value(row))),
            FixedSizeList(..) => Self::List(Self::all(&array.as_fixed_size_list().value(row))),
            Struct(_) => {
                Self::List(array.as_struct().columns().iter().map(|c| Self::read(c, row)).collect())
            }
            Dictionary(..) => downcast_dictionary_array! {
                array => Self::read(array.values(), array.key(row).unwrap()),
                _ => unreachable!()
            },
            RunEndEncoded(..) => {
                let runs = array.as_run::<Int32Type>();
                Self::read(runs.values(), runs.get_physical_index(row))
            }
            _ => downcast_primitive_array! {
                array => Self::integer(array.value(row).to_i64().unwrap()),
                other => panic!("cannot read {other}")
            },
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Exact(i256::ONE))
    }

    /// The stored integer, or the nanoseconds of an interval.
    pub fn exact(&self) -> i256 {
        match *self {
            Self::Exact(value) => value,
            Self::Interval { months, days, nanos } => {
                i256::from_i128((30 * months + days) * DAY + nanos)
            }
            _ => panic!("{self:?} is not exact"),
        }
    }

    /// As a double, of a value that has `scale` digits after its point.
    pub fn float(&self, scale: i8) -> f64 {
        if let Self::Float(value) = self {
            return *value;
        }
        let exact = self.exact();
        let digits =
            exact.to_i128().map_or_else(|| exact.to_string().parse().unwrap(), |v| v as f64);
        digits / 10f64.powi(scale.into())
    }

    /// Whether no query could tell the two apart.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) if !a.is_nan() => a.to_bits() == b.to_bits(),
            (Self::Interval { months: a, days: b, .. }, Self::Interval { months, days, .. }) => {
                self == other && (a, b) == (months, days)
            }
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_identical(b))
            }
            _ => self == other,
        }
    }
}

pub fn compare_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Null, _) | (_, Self::Null) => self.is_null().cmp(&other.is_null()),
            (Self::Exact(a), Self::Exact(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => compare_floats(*a, *b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => a.cmp(b),
            _ => self.exact().cmp(&other.exact()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

/// The digits after the point.
pub fn scale(data_type: &DataType) -> i8 {
    use DataType::*;
    match *data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            scale
        }
        _ => 0,
    }
}

/// The nanoseconds in one step of a time type.
pub fn tick(data_type: &DataType) -> i128 {
    use DataType::*;
    match data_type {
        Date32 => DAY,
        Date64 => 1_000_000,
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        _ => 1,
    }
}

pub fn power_of_ten(exponent: impl Into<i32>) -> i256 {
    i256::from(10).wrapping_pow(exponent.into().max(0) as u32)
}

/// The least and the greatest stored integer of an exact type.
pub fn limits(data_type: &DataType) -> (i256, i256) {
    use DataType::*;
    let bits = 8 * data_type.primitive_width().unwrap().min(16) as u8;
    let (low, end) = match *data_type {
        Decimal32(digits, _)
        | Decimal64(digits, _)
        | Decimal128(digits, _)
        | Decimal256(digits, _) => (i256::ONE - power_of_ten(digits), power_of_ten(digits)),
        Time32(_) | Time64(_) => (i256::ZERO, i256::from_i128(DAY / tick(data_type))),
        _ if data_type.is_unsigned_integer() => (i256::ZERO, i256::ONE << bits),
        _ => (-(i256::ONE << (bits - 1)), i256::ONE << (bits - 1)),
    };
    (low, end - i256::ONE)
}
