//! Linear interpolation of missing values.

use arrow::datatypes::{DataType, Schema};

use super::Kind::Series;
use super::{Function, Method, is_number};
use crate::column::{
    Block, Column, Lane, NANOS_PER_DAY, Output, Reader, both, nanos_per_unit, plain_type,
};
use crate::error::refuse;
use crate::excerpt::Summary;
use crate::job::Job;
use crate::order::Marks;
use crate::{Argument, Call, Error, Result};

pub(super) static FUNCTIONS: &[Function] = &[Function::new(
    Series,
    "fill",
    &["value"],
    "The value, or for a null the point on the line through the two nearest values, by the ORDER BY key",
    |types| if is_linear(&types[0]) { Ok(types[0].clone()) } else { Err("a number, a date or a time") },
    fill,
)
.checked(check)
.by(Method::Position)
.summarised(Summary::Rows(witnesses))];

fn is_linear(data_type: &DataType) -> bool {
    let is_unusual = matches!(data_type, DataType::Interval(_) | DataType::Decimal256(..));
    (is_number(data_type) || data_type.is_temporal()) && !is_unusual
}

fn check(call: &Call, schema: &Schema) -> Result<()> {
    match &call.window.order_by[..] {
        [key] if is_linear(plain_type(schema.field(key.column).data_type())) => Ok(()),
        _ => refuse!("fill needs exactly one ORDER BY key, which is a number, a date or a time"),
    }
}

fn fill(job: &Job) -> Result<Column> {
    let (column, context) = (job.argument(0)?, job.context);
    let Some(present) = column.present().filter(|_| !column.data_type().is_null()) else {
        return Ok(column);
    };
    if column.data_type().is_floating() {
        let on_line = |a: f64, b: f64, share: f64| if a == b { a } else { a + share * (b - a) };
        return interpolate(job, column.floats(), present, on_line)?
            .into_floats(job.result_type, context);
    }
    let on_line = |a: i128, b: i128, share: f64| {
        let rise = (difference(a, b) * share).round();
        match rise < 0.0 {
            true => a.saturating_sub_unsigned(-rise as u128),
            false => a.saturating_add_unsigned(rise as u128),
        }
    };
    let filled = interpolate(job, column.wide_integers(), present, on_line)?;
    let bits = 8 * job.result_type.primitive_width().unwrap_or(8) as u32;
    let limits = match *job.result_type {
        DataType::Decimal32(digits, _)
        | DataType::Decimal64(digits, _)
        | DataType::Decimal128(digits, _) => {
            1 - 10i128.pow(digits.into())..10i128.pow(digits.into())
        }
        DataType::Time32(_) | DataType::Time64(_) => {
            0..NANOS_PER_DAY / nanos_per_unit(job.result_type).unwrap_or(1)
        }
        ref unsigned if unsigned.is_unsigned_integer() => 0..1 << bits,
        _ => -(1 << (bits - 1))..1 << (bits - 1),
    };
    let overflow = || {
        Error::Overflow(format!(
            "overflow in fill: a value is out of range for {}",
            job.result_type
        ))
    };
    let filled =
        filled.shrink(context, |value| limits.contains(&value).then_some(value), overflow)?;
    match bits {
        128 => filled.into_column(job.result_type),
        _ => filled.map(context, |value| value as i64)?.into_integers(job.result_type, context),
    }
}

/// A key as an exact part and a float part, one of which is zero: timestamps do not fit a double.
type Key = (i128, f64);

fn distance(from: Key, to: Key) -> f64 {
    difference(from.0, to.0) + (to.1 - from.1)
}

/// Two decimals of 38 digits may lie further apart than their type can hold.
fn difference(from: i128, to: i128) -> f64 {
    let size = to.abs_diff(from) as f64;
    if to < from { -size } else { size }
}

fn key(job: &Job) -> Result<Column> {
    job.column(&Argument::Column(job.call.window.order_by[0].column))
}

/// A row whose key is null or not finite lies on no line: it is neither filled nor used.
fn on_a_line(key: &Column) -> Option<Reader<bool>> {
    both(key.present(), key.data_type().is_floating().then(|| key.floats().map(f64::is_finite)))
}

fn witnesses(job: &Job) -> Result<Option<Vec<u32>>> {
    Ok(Some(job.end_rows(both(job.argument(0)?.present(), on_a_line(&key(job)?)), 2)))
}

fn interpolate<T: Lane>(
    job: &Job,
    values: Reader<T>,
    present: Reader<bool>,
    on_line: impl Fn(T, T, f64) -> T + Sync,
) -> Result<Output<T>> {
    let key = key(job)?;
    let keys: Reader<Key> = match key.data_type().is_floating() {
        true => job.gather(key.floats())?.map(|key| (0, key)),
        false => job.gather(key.wide_integers())?.map(|key| (key, 0.0)),
    };
    let has_key = job.gather_present(on_a_line(&key))?;
    let (values, present) = (job.gather(values)?, job.gather(present)?);
    let usable = both(Some(present.clone()), has_key.clone()).unwrap_or(present.clone());
    let marks = Marks::new(&usable, job.rows(), job.context)?;
    let known = marks.positions(job.context)?;
    job.evaluate(|slice| {
        let rows = slice.rows.clone();
        let (mut filled, mut are_values) =
            (values.read(rows.clone()).into_owned(), present.read(rows.clone()).into_owned());
        let has_key = has_key.as_ref().map(|has_key| has_key.read(rows.clone()));
        let (mut gaps, mut lows, mut highs) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (position, (start, end))) in
            slice.positions().zip(slice.partitions().iter()).enumerate()
        {
            if are_values[index] || has_key.as_ref().is_some_and(|has_key| !has_key[index]) {
                continue;
            }
            let (first, end) = (marks.before(start), marks.before(end));
            if first < end {
                // The pair around the row, or else the first or the last pair, or else the only value.
                let high = marks.before(position).max(first + 1).min(end - 1);
                gaps.push(position);
                lows.push(known[high.saturating_sub(1).max(first) as usize]);
                highs.push(known[high as usize]);
            }
        }
        let points =
            |positions: &[u32]| keys.fetch(positions).into_iter().zip(values.fetch(positions));
        let lines = points(&lows).zip(points(&highs));
        for ((&position, key), (low, high)) in gaps.iter().zip(keys.fetch(&gaps)).zip(lines) {
            let length = distance(low.0, high.0);
            let index = position as usize - rows.start;
            filled[index] = if length == 0.0 {
                low.1
            } else {
                on_line(low.1, high.1, distance(low.0, key) / length)
            };
            are_values[index] = true;
        }
        Ok(Block::new(filled, are_values))
    })
}
