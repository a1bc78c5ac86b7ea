//! The Rust types that a [`function!`](super::function) reads and returns.

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, ListArray, PrimitiveBuilder,
    StringViewArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{
    DataType, Decimal128Type, Float64Type, Int32Type, Int64Type, IntervalMonthDayNano as Interval,
    IntervalMonthDayNanoType,
};
use datafusion::common::{Result, exec_err};

use crate::time::{Clock, Elapsed, Stamp};
use crate::types::{
    self, INTERVAL, MAX_DIGITS, TEXT, TIME, TIMESTAMP, finest_unit, first_zone, is_date, is_span,
};

pub trait Parameter<'a>: Sized {
    /// The type to read an argument as, if it suits.
    fn accept(given: &DataType) -> Option<DataType>;

    /// Reads the rows of an array of the accepted type.
    fn rows(array: &'a ArrayRef) -> Result<impl Fn(usize) -> Option<Self>>;
}

/// Reads the rows of an argument. A constant, which has one, gives it every time.
pub fn reader<'a, P: Parameter<'a>>(array: &'a ArrayRef) -> Result<impl Fn(usize) -> Option<P>> {
    let (read, step) = (P::rows(array)?, usize::from(array.len() != 1));
    Ok(move |row| read(row * step))
}

pub trait Output: Sized {
    /// The result's type, given those of the parameters.
    fn data_type(parameters: &[DataType]) -> DataType;

    fn collect(rows: impl Iterator<Item = Result<Option<Self>>>, to: &DataType)
    -> Result<ArrayRef>;
}

/// Days since 1970.
#[derive(Clone, Copy)]
pub struct Date(pub i32);

/// Microseconds since midnight.
#[derive(Clone, Copy)]
pub struct Time(pub i64);

/// A timestamp that has a zone.
pub struct Zoned(pub Stamp);

/// A timestamp in the session's zone, in the unit of the function's arguments.
pub struct Instant(pub i64);

/// A timestamp without a zone, in the unit of the function's arguments.
pub struct Wall(pub i64);

/// Nanoseconds, to be returned as a decimal number of seconds.
pub struct Seconds(pub i128);

/// An argument that is text with a meaning, such as a pattern. A constant is read once.
pub trait FromText: Sized {
    fn from_text(text: &str) -> Result<Self>;
}

impl<T: FromText> Parameter<'_> for Rc<T> {
    fn accept(given: &DataType) -> Option<DataType> {
        <&str>::accept(given)
    }

    fn rows(array: &ArrayRef) -> Result<impl Fn(usize) -> Option<Self>> {
        let read =
            |text: Option<&str>| text.map(|text| T::from_text(text).map(Rc::new)).transpose();
        let values: Vec<_> = array.as_string_view().iter().map(read).collect::<Result<_>>()?;
        Ok(move |row: usize| values[row].clone())
    }
}

impl<'a> Parameter<'a> for &'a str {
    fn accept(given: &DataType) -> Option<DataType> {
        (given.is_string() || given.is_null()).then_some(TEXT)
    }

    fn rows(array: &'a ArrayRef) -> Result<impl Fn(usize) -> Option<Self>> {
        let texts = array.as_string_view();
        Ok(move |row| texts.is_valid(row).then(|| texts.value(row)))
    }
}

impl Parameter<'_> for Stamp {
    fn accept(given: &DataType) -> Option<DataType> {
        match given {
            DataType::Timestamp(..) => Some(given.clone()),
            _ => (is_date(given) || given.is_string() || given.is_null()).then_some(TIMESTAMP),
        }
    }

    fn rows(array: &ArrayRef) -> Result<impl Fn(usize) -> Option<Self>> {
        let (ticks, clock) = (types::ticks(array)?, Clock::of(array.data_type())?);
        Ok(move |row| ticks.is_valid(row).then(|| clock.stamp(ticks.value(row))))
    }
}

impl Parameter<'_> for Zoned {
    fn accept(given: &DataType) -> Option<DataType> {
        matches!(given, DataType::Timestamp(_, Some(_))).then(|| given.clone())
    }

    fn rows(array: &ArrayRef) -> Result<impl Fn(usize) -> Option<Self>> {
        let stamps = Stamp::rows(array)?;
        Ok(move |row| stamps(row).map(Zoned))
    }
}

impl Parameter<'_> for Elapsed {
    fn accept(given: &DataType) -> Option<DataType> {
        matches!(given, DataType::Duration(_)).then(|| given.clone())
    }

    fn rows(array: &ArrayRef) -> Result<impl Fn(usize) -> Option<Self>> {
        let ticks = types::ticks(array)?;
        Ok(move |row| ticks.is_valid(row).then(|| Elapsed(ticks.value(row))))
    }
}

/// `type: the Arrow type of its bits, how to make one, which arguments suit => what they become`.
macro_rules! primitive_parameters {
    ($($type:ty: $bits:ty, $make:expr, $suits:expr => $accepted:expr;)+) => {$(
        impl Parameter<'_> for $type {
            fn accept(given: &DataType) -> Option<DataType> {
                let suits: fn(&DataType) -> bool = $suits;
                (given.is_null() || suits(given)).then_some($accepted)
            }

            fn rows(array: &ArrayRef) -> Result<impl Fn(usize) -> Option<Self>> {
                let bits = types::retype(array, &<$bits>::DATA_TYPE)?.as_primitive::<$bits>().clone();
                Ok(move |row| bits.is_valid(row).then(|| bits.value(row)).map($make))
            }
        }
    )+};
}

primitive_parameters! {
    i64: Int64Type, i64::from, |it| it.is_integer() || matches!(it, DataType::Decimal128(_, 0)) => DataType::Int64;
    f64: Float64Type, f64::from, DataType::is_numeric => DataType::Float64;
    Date: Int32Type, Date, is_date => DataType::Date32;
    Time: Int64Type, Time, |it| matches!(it, DataType::Time32(_) | DataType::Time64(_)) => TIME;
    Interval: IntervalMonthDayNanoType, Interval::from, |it| is_span(it) || it.is_string() => INTERVAL;
}

fn primitives<Bits: ArrowPrimitiveType, Value>(
    rows: impl Iterator<Item = Result<Option<Value>>>,
    bits: impl Fn(Value) -> Bits::Native,
    to: &DataType,
) -> Result<ArrayRef> {
    let mut builder = PrimitiveBuilder::<Bits>::with_capacity(rows.size_hint().0);
    for row in rows {
        builder.append_option(row?.map(&bits));
    }
    types::retype(&builder.finish(), to)
}

/// `type: the Arrow type of its bits, how to get them, its SQL type from the parameters'`.
macro_rules! primitive_outputs {
    ($($type:ty: $bits:ty, $get:expr, |$parameters:pat_param| $data_type:expr;)+) => {$(
        impl Output for $type {
            fn data_type($parameters: &[DataType]) -> DataType {
                $data_type
            }

            fn collect(rows: impl Iterator<Item = Result<Option<Self>>>, to: &DataType) -> Result<ArrayRef> {
                primitives::<$bits, Self>(rows, $get, to)
            }
        }
    )+};
}

primitive_outputs! {
    i64: Int64Type, |it| it, |_| DataType::Int64;
    f64: Float64Type, |it| it, |_| DataType::Float64;
    Date: Int32Type, |it| it.0, |_| DataType::Date32;
    Time: Int64Type, |it| it.0, |_| TIME;
    Interval: IntervalMonthDayNanoType, |it| it, |_| INTERVAL;
    Elapsed: Int64Type, |it| it.0, |types| DataType::Duration(finest_unit(types));
    Wall: Int64Type, |it| it.0, |types| DataType::Timestamp(finest_unit(types), None);
    Instant: Int64Type, |it| it.0, |types| DataType::Timestamp(finest_unit(types), Some(types::UTC.into()));
    Stamp: Int64Type, |it| it.ticks, |types| DataType::Timestamp(finest_unit(types), first_zone(types));
}

impl Output for Seconds {
    fn data_type(parameters: &[DataType]) -> DataType {
        let scale = if parameters.iter().any(types::has_nanoseconds) { 9 } else { 6 };
        DataType::Decimal128(MAX_DIGITS - 10, scale)
    }

    fn collect(
        rows: impl Iterator<Item = Result<Option<Self>>>,
        to: &DataType,
    ) -> Result<ArrayRef> {
        let fine = types::digits(to).1 == 9;
        primitives::<Decimal128Type, Self>(rows, |it| if fine { it.0 } else { it.0 / 1_000 }, to)
    }
}

impl Output for String {
    fn data_type(_: &[DataType]) -> DataType {
        TEXT
    }

    fn collect(rows: impl Iterator<Item = Result<Option<Self>>>, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(rows.collect::<Result<StringViewArray>>()?))
    }
}

impl Output for bool {
    fn data_type(_: &[DataType]) -> DataType {
        DataType::Boolean
    }

    fn collect(rows: impl Iterator<Item = Result<Option<Self>>>, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(rows.collect::<Result<BooleanArray>>()?))
    }
}

impl<T: Output> Output for Option<T> {
    fn data_type(parameters: &[DataType]) -> DataType {
        T::data_type(parameters)
    }

    fn collect(
        rows: impl Iterator<Item = Result<Option<Self>>>,
        to: &DataType,
    ) -> Result<ArrayRef> {
        T::collect(rows.map(|row| Ok(row?.flatten())), to)
    }
}

/// The most items in the lists that one batch of rows makes.
pub const MAX_ITEMS: usize = 200_000_000;

impl<T: Output> Output for Vec<T> {
    fn data_type(parameters: &[DataType]) -> DataType {
        DataType::new_list(T::data_type(parameters), true)
    }

    fn collect(
        rows: impl Iterator<Item = Result<Option<Self>>>,
        to: &DataType,
    ) -> Result<ArrayRef> {
        let DataType::List(item) = to else { unreachable!("the type is from `data_type`") };
        let (mut items, mut lengths, mut valid) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            let row = row?;
            valid.push(row.is_some());
            lengths.push(row.as_ref().map_or(0, Vec::len));
            items.extend(row.into_iter().flatten());
            if items.len() > MAX_ITEMS {
                return exec_err!("a batch of lists may hold at most {MAX_ITEMS} items");
            }
        }
        let items = T::collect(items.into_iter().map(|it| Ok(Some(it))), item.data_type())?;
        let offsets = OffsetBuffer::from_lengths(lengths);
        Ok(Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, Some(valid.into()))?))
    }
}
