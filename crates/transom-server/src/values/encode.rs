//! A column as the bytes that a client is sent for each value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, ListArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Field, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    IntervalMonthDayNanoType, IntervalUnit, Time64MicrosecondType, TimeUnit::Microsecond,
    TimestampMicrosecondType,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use bytes::BufMut;
use transom_dialect::convert;

use super::{EPOCH_DAYS, EPOCH_MICROS, Scalar, Type, cast_to_text, hex, numeric};
use crate::error::Result;
use crate::wire::put_cell;

pub fn encode(array: &ArrayRef, in_binary: bool) -> Result<BinaryViewArray> {
    let Type { scalar, is_array } = Type::of(array.data_type());
    Ok(match (is_array, in_binary) {
        (false, false) => text(array, scalar)?.to_binary_view(),
        (false, true) => binary(array, scalar)?,
        (true, false) => text_lists(&lists(array)?, scalar)?.to_binary_view(),
        (true, true) => binary_lists(&lists(array)?, scalar)?,
    })
}

/// The same values in the one Arrow type that is laid out as `scalar` is.
fn canonical(array: &ArrayRef, scalar: Scalar) -> Result<ArrayRef> {
    let to = match scalar {
        Scalar::Bool => DataType::Boolean,
        Scalar::Bytea => DataType::BinaryView,
        Scalar::Int2 => DataType::Int16,
        Scalar::Int4 => DataType::Int32,
        Scalar::Int8 => DataType::Int64,
        Scalar::Float4 => DataType::Float32,
        Scalar::Float8 => DataType::Float64,
        Scalar::Date => DataType::Date32,
        Scalar::Time => DataType::Time64(Microsecond),
        Scalar::Timestamp => DataType::Timestamp(Microsecond, None),
        Scalar::Timestamptz => DataType::Timestamp(Microsecond, Some("UTC".into())),
        Scalar::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        _ => return Ok(array.clone()),
    };
    Ok(convert(array, &to)?)
}

fn text(array: &ArrayRef, scalar: Scalar) -> Result<StringViewArray> {
    let array = canonical(array, scalar)?;
    Ok(match scalar {
        Scalar::Bool => {
            array.as_boolean().iter().map(|it| Some(if it? { "t" } else { "f" })).collect()
        }
        Scalar::Bytea => {
            array.as_binary_view().iter().map(|it| Some(format!("\\x{}", hex(it?)))).collect()
        }
        _ if array.data_type().is_nested() => {
            let options = FormatOptions::new().with_null("NULL");
            let formatter = ArrayFormatter::try_new(&array, &options)?;
            let cell = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string());
            (0..array.len()).map(|row| cell(row).transpose()).collect::<Result<_, _>>()?
        }
        _ => cast_to_text(&array)?,
    })
}

fn binary(array: &ArrayRef, scalar: Scalar) -> Result<BinaryViewArray> {
    fn each<Value, Bytes: AsRef<[u8]>>(
        values: impl IntoIterator<Item = Option<Value>>,
        write: impl Fn(Value) -> Bytes,
    ) -> BinaryViewArray {
        values.into_iter().map(|value| value.map(&write)).collect()
    }
    let array = canonical(array, scalar)?;
    Ok(match scalar {
        Scalar::Bool => each(array.as_boolean(), |value| [u8::from(value)]),
        Scalar::Bytea => array.as_binary_view().clone(),
        Scalar::Int2 => each(array.as_primitive::<Int16Type>(), i16::to_be_bytes),
        Scalar::Int4 => each(array.as_primitive::<Int32Type>(), i32::to_be_bytes),
        Scalar::Int8 => each(array.as_primitive::<Int64Type>(), i64::to_be_bytes),
        Scalar::Float4 => each(array.as_primitive::<Float32Type>(), f32::to_be_bytes),
        Scalar::Float8 => each(array.as_primitive::<Float64Type>(), f64::to_be_bytes),
        Scalar::Numeric => each(&cast_to_text(&array)?, numeric::to_binary),
        Scalar::Time => each(array.as_primitive::<Time64MicrosecondType>(), i64::to_be_bytes),
        // The greatest and least values are the infinities, on both sides.
        Scalar::Date => each(array.as_primitive::<Date32Type>(), |days| {
            if days == i32::MAX { days } else { days.saturating_sub(EPOCH_DAYS) }.to_be_bytes()
        }),
        Scalar::Timestamp | Scalar::Timestamptz => {
            each(array.as_primitive::<TimestampMicrosecondType>(), |time| {
                if time == i64::MAX { time } else { time.saturating_sub(EPOCH_MICROS) }
                    .to_be_bytes()
            })
        }
        Scalar::Interval => each(array.as_primitive::<IntervalMonthDayNanoType>(), |span| {
            let micros = (span.nanoseconds / 1000).to_be_bytes();
            [&micros[..], &span.days.to_be_bytes(), &span.months.to_be_bytes()].concat()
        }),
        _ => text(&array, scalar)?.to_binary_view(),
    })
}

/// Any kind of list as the plain kind, with only the items of its own rows.
fn lists(array: &ArrayRef) -> Result<ListArray> {
    use DataType::*;
    let item = match array.data_type() {
        Dictionary(_, values) => return lists(&cast(array, values)?),
        RunEndEncoded(_, values) => return lists(&cast(array, values.data_type())?),
        List(item)
        | LargeList(item)
        | FixedSizeList(item, _)
        | ListView(item)
        | LargeListView(item) => item,
        other => unreachable!("{other} is not sent as an array"),
    };
    let lists = cast(array, &List(item.clone()))?;
    let rows = arrow::array::UInt32Array::from_iter_values(0..lists.len() as u32);
    Ok(arrow::compute::take(&lists, &rows, None)?.as_list().clone())
}

fn text_lists(lists: &ListArray, scalar: Scalar) -> Result<StringViewArray> {
    let items = Arc::new(text(lists.values(), scalar)?);
    let field = Arc::new(Field::new_list_field(DataType::Utf8View, true));
    let texts = ListArray::try_new(field, lists.offsets().clone(), items, lists.nulls().cloned())?;
    cast_to_text(&(Arc::new(texts) as ArrayRef))
}

fn binary_lists(lists: &ListArray, scalar: Scalar) -> Result<BinaryViewArray> {
    let items = binary(lists.values(), scalar)?;
    let list = |row: usize| {
        let count = lists.value_length(row);
        let items = items.slice(lists.value_offsets()[row] as usize, count as usize);
        // Dimensions, whether there are nulls, the items' type, and each dimension's extent.
        let mut bytes = Vec::new();
        bytes.put_i32(count.min(1));
        bytes.put_i32((items.null_count() > 0).into());
        bytes.put_u32(scalar.alone().oid());
        if count > 0 {
            bytes.put_i32(count);
            bytes.put_i32(1);
        }
        items.iter().for_each(|item| put_cell(&mut bytes, item));
        bytes
    };
    Ok((0..lists.len()).map(|row| lists.is_valid(row).then(|| list(row))).collect())
}
