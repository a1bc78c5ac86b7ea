//! Arrays of random values of any type.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::*;
use arrow::datatypes::{Field, IntervalDayTime, IntervalMonthDayNano, IntervalUnit, i256};
use fastrand::Rng;

use super::{one_in, pick};
use crate::value::{DAY, limits, tick};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    /// Close together: small numbers, short text, the hours around a clock change.
    Close,
    /// Far apart, but not so far that a sum could overflow.
    Wide,
    /// At the limits of the type, NaN and the infinities included.
    Limits,
}

pub fn types() -> Vec<DataType> {
    let zoned = |unit, zone: &str| Timestamp(unit, Some(zone.into()));
    let pair = vec![Field::new("a", Int8, true), Field::new("b", Float32, true)];
    vec![
        Null,
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Decimal32(9, 2),
        Decimal64(18, 0),
        Decimal128(12, 3),
        Decimal128(20, -2),
        Decimal128(38, 4),
        Decimal256(76, 10),
        Date32,
        Date64,
        Time32(Second),
        Time32(Millisecond),
        Time64(Nanosecond),
        Timestamp(Second, None),
        Timestamp(Nanosecond, None),
        zoned(Microsecond, "America/New_York"),
        zoned(Nanosecond, "America/New_York"),
        zoned(Millisecond, "+05:30"),
        zoned(Second, "UTC"),
        Duration(Millisecond),
        Duration(Nanosecond),
        Interval(IntervalUnit::YearMonth),
        Interval(IntervalUnit::DayTime),
        Interval(IntervalUnit::MonthDayNano),
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        FixedSizeBinary(3),
        DataType::new_list(Float64, true),
        DataType::new_large_list(Utf8, true),
        DataType::new_fixed_size_list(Int16, 2, true),
        Struct(pair.into()),
    ]
}

/// Favours the types that are commonest in real data.
pub fn any_type(rng: &mut Rng) -> DataType {
    if one_in(rng, 4) { pick(rng, &[Int32, Int64, Float64, Utf8]) } else { pick(rng, &types()) }
}

/// `count` values, none of them null, and most of them distinct if the type has room.
pub fn values(rng: &mut Rng, data_type: &DataType, count: usize, spread: Spread) -> ArrayRef {
    let each = 0..count;
    match data_type {
        Null => new_null_array(&Null, count),
        Boolean => Arc::new(BooleanArray::from_iter(each.map(|_| Some(rng.bool())))),
        Float16 | Float32 | Float64 => {
            let floats = Float64Array::from_iter_values(each.map(|_| float(rng, count, spread)));
            cast(&floats, data_type).unwrap()
        }
        Interval(unit) => intervals(rng, *unit, count, spread),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            let texts = StringArray::from_iter_values(each.map(|_| text(rng, count, spread)));
            cast(&texts, data_type).unwrap()
        }
        FixedSizeBinary(width) => {
            let bytes = (0..count * *width as usize).map(|_| pick(rng, &[0, 1, 128, 255]));
            Arc::new(FixedSizeBinaryArray::new(
                *width,
                Buffer::from_iter::<Vec<u8>>(bytes.collect()),
                None,
            ))
        }
        List(item) | LargeList(item) => {
            let offsets = OffsetBuffer::from_lengths(each.map(|_| rng.usize(..4)));
            let items = items(rng, item, offsets[count] as usize, spread);
            cast(&ListArray::new(item.clone(), offsets, items, None), data_type).unwrap()
        }
        FixedSizeList(item, size) => {
            let items = items(rng, item, count * *size as usize, spread);
            Arc::new(FixedSizeListArray::new(item.clone(), *size, items, None))
        }
        Struct(fields) => {
            let columns = fields.iter().map(|field| items(rng, field, count, spread)).collect();
            Arc::new(StructArray::new(fields.clone(), columns, None))
        }
        _ => {
            let (low, high) = limits(data_type);
            let exact =
                each.map(|_| exact(rng, data_type, (low, high), count, spread).clamp(low, high));
            exact_array(data_type, exact)
        }
    }
}

/// An array of an exact type, from its stored integers.
pub fn exact_array(data_type: &DataType, values: impl Iterator<Item = i256>) -> ArrayRef {
    let width = data_type.primitive_width().unwrap();
    let mut bytes = Vec::new();
    values.for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()[..width]));
    let data = ArrayData::builder(data_type.clone()).len(bytes.len() / width);
    make_array(data.add_buffer(Buffer::from_slice_ref(bytes)).build().unwrap())
}

fn items(rng: &mut Rng, field: &Field, count: usize, spread: Spread) -> ArrayRef {
    let nulls = BooleanArray::from_iter((0..count).map(|_| Some(one_in(rng, 6))));
    nullif(&values(rng, field.data_type(), count, spread), &nulls).unwrap()
}

fn float(rng: &mut Rng, count: usize, spread: Spread) -> f64 {
    const SPECIAL: [f64; 9] =
        [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e20, -1e20, 1e-20];
    match spread {
        Spread::Limits if rng.usize(..count.max(12)) < 9 => pick(rng, &SPECIAL),
        Spread::Wide => (rng.f64() - 0.3) * 1000.0,
        _ => rng.i64(-(count as i64)..=3 * count as i64) as f64 / 4.0,
    }
}

fn exact(
    rng: &mut Rng,
    data_type: &DataType,
    (low, high): (i256, i256),
    count: usize,
    spread: Spread,
) -> i256 {
    let count = count as i128;
    let small = i256::from(rng.i32(0..3));
    let value = match (data_type, spread) {
        (_, Spread::Limits) => {
            let anywhere = i256::from_parts(rng.u128(..), rng.i128(..)) % high;
            return pick(rng, &[low + small, high - small, small - i256::ONE, anywhere]);
        }
        (Timestamp(..) | Date32 | Date64, _) => instant(rng, count, spread) / tick(data_type),
        (Time32(_) | Time64(_) | Duration(_), _) => {
            instant(rng, count, spread) % DAY / tick(data_type)
        }
        (_, Spread::Close) if data_type.is_unsigned_integer() => rng.i128(0..=2 * count),
        (_, Spread::Close) => rng.i128(-count..=count),
        (_, Spread::Wide) => {
            let far = i256::from(1i64 << 40);
            rng.i128(low.max(-far).as_i128()..=high.min(far).as_i128())
        }
    };
    i256::from_i128(value)
}

/// Nanoseconds since 1970, near the ends of months and New York's clock changes.
fn instant(rng: &mut Rng, count: i128, spread: Spread) -> i128 {
    // 2020-01-29, 2020-02-28, 2020-03-29, 2021-02-13, 2021-03-13, 2021-10-06 and 2021-11-06.
    let first_day = pick(rng, &[18290, 18320, 18350, 18671, 18699, 18699, 18906, 18937, 18937]);
    let day = (first_day + rng.i128(0..3 + count / 32)) * DAY;
    match spread {
        Spread::Close => day + rng.i128(10..17) * DAY / 48 + pick(rng, &[0, 0, 0, 1, 1000]),
        _ => day + rng.i128(0..DAY),
    }
}

fn intervals(rng: &mut Rng, unit: IntervalUnit, count: usize, spread: Spread) -> ArrayRef {
    // The longest do not fit 64 bits as nanoseconds.
    let most_months = if spread == Spread::Limits { 10_000 } else { 2 };
    let parts = (0..count).map(|_| {
        let millis = rng.i32(-1..=count.min(500) as i32 / 4) * 1_800_000;
        (rng.i32(-most_months..=most_months), pick(rng, &[0, 0, 1, 30, -30]), millis)
    });
    match unit {
        IntervalUnit::YearMonth => {
            Arc::new(IntervalYearMonthArray::from_iter_values(parts.map(|p| p.0)))
        }
        IntervalUnit::DayTime => Arc::new(IntervalDayTimeArray::from_iter_values(
            parts.map(|(_, days, millis)| IntervalDayTime::new(days, millis)),
        )),
        IntervalUnit::MonthDayNano => Arc::new(IntervalMonthDayNanoArray::from_iter_values(
            parts.map(|(months, days, millis)| {
                IntervalMonthDayNano::new(months, days, i64::from(millis) * 1_000_000)
            }),
        )),
    }
}

/// Text of up to 7 bytes, text that shares a long prefix, or text around each length that matters.
fn text(rng: &mut Rng, count: usize, spread: Spread) -> String {
    if spread == Spread::Limits {
        let prefix = "a".repeat(pick(rng, &[0, 0, 5, 7, 11, 15, 30]));
        let length = rng.usize(..count.ilog2() as usize + 2);
        return prefix
            .chars()
            .chain((0..length).map(|_| pick(rng, &['\0', 'a', 'b', 'é'])))
            .collect();
    }
    let number = rng.usize(..8 * count);
    match spread {
        Spread::Close => format!("{number:x}"),
        _ => format!("customer/{:0>width$}/{number}", number % 3, width = 1 + number % 2 * 20),
    }
}
