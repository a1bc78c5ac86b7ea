//! Aggregates, each computed afresh from the rows of its frame.

use arrow::datatypes::{DataType, TimeUnit, i256};
use transom_core::Argument;

use super::{Answer, Current, NULL, statistics};
use crate::digest::Digest;
use crate::value::{Value, scale, tick};

/// The rows that an aggregate is fed, in order.
fn fed_rows(row: &Current) -> Vec<usize> {
    let call = row.call;
    let mut rows = row.frame();
    rows.retain(|&at| call.filter.is_none_or(|filter| row.column(filter, at).is_true()));
    rows.retain(|&at| !(call.ignore_nulls && row.argument(0, at).is_null()));
    if call.distinct || row.name() == "collect_set" {
        let arguments = |&at: &usize| -> Vec<_> {
            call.arguments.iter().map(|argument| row.read(argument, at)).collect()
        };
        rows.sort_by_cached_key(arguments);
        rows.dedup_by_key(|at| arguments(at));
    }
    if !call.order_by.is_empty() {
        rows.sort_by(|&a, &b| row.own_order(a, b));
    }
    rows
}

pub(super) fn answer(row: &Current) -> Answer {
    let (name, mut rows) = (row.name(), fed_rows(row));
    let arguments = row.call.arguments.len();
    let needed = match name {
        "array_agg" | "digest" => 0,
        "string_agg" | "quantile_cont" | "quantile_disc" => 1,
        _ => arguments,
    };
    rows.retain(|&at| (0..needed).all(|index| !row.argument(index, at).is_null()));
    let value = |at: usize| row.argument(0, at).into_owned();
    let values = || rows.iter().map(|&at| value(at));
    let kept = if row.call.distinct { Answer::Equal } else { Answer::Identical };
    let bits = |apply: fn(i256, i256) -> i256| {
        Answer::Identical(Value::Exact(values().map(|value| value.exact()).reduce(apply).unwrap()))
    };
    let by_key = |&&at: &&usize| row.argument(1, at);
    match name {
        "count" | "regr_count" => Answer::integer(rows.len()),
        "count_if" => Answer::integer(values().filter(Value::is_true).count()),
        "collect_list" => kept(Value::List(values().collect())),
        "collect_set" => Answer::Equal(Value::List(values().collect())),
        "digest" => {
            let mut digest = Digest::default();
            for &at in &rows {
                (0..arguments).for_each(|index| digest.add(&row.argument(index, at)));
            }
            Answer::integer(digest.0)
        }
        _ if rows.is_empty() => NULL,
        "array_agg" => kept(Value::List(values().collect())),
        "string_agg" => string_agg(row, &rows),
        "any_value" => kept(value(rows[0])),
        "min" | "bool_and" => Answer::Equal(values().min().unwrap()),
        "max" | "bool_or" => Answer::Equal(values().max().unwrap()),
        "boolxor_agg" => Answer::integer(values().filter(Value::is_true).count() == 1),
        "bit_and" => bits(|a, b| a & b),
        "bit_or" => bits(|a, b| a | b),
        "bit_xor" => bits(|a, b| a ^ b),
        // Of equal keys, `min_by_key` keeps the first and `max_by_key` the last.
        "arg_min" => kept(value(*rows.iter().min_by_key(by_key).unwrap())),
        "arg_max" => kept(value(*rows.iter().rev().max_by_key(by_key).unwrap())),
        "sum" if !row.argument_type(0).is_floating() => exact_sum(row, values(), kept),
        "avg" if !row.argument_type(0).is_floating() => exact_mean(row, values().collect()),
        "median" | "quantile_cont" | "quantile_disc" | "mode" => {
            ordered_set(row, values().collect())
        }
        _ => statistics::answer(row, &rows),
    }
}

fn string_agg(row: &Current, rows: &[usize]) -> Answer {
    let text = |index: usize, at: usize| match row.argument(index, at).into_owned() {
        Value::Null => Vec::new(),
        Value::Bytes(text) => text,
        integer => integer.exact().to_string().into(),
    };
    let separator = |at| if row.call.arguments.len() == 2 { text(1, at) } else { ",".into() };
    let later = rows[1..].iter().flat_map(|&at| [separator(at), text(0, at)].concat());
    Answer::Identical(Value::Bytes(text(0, rows[0]).into_iter().chain(later).collect()))
}

fn exact_sum(
    row: &Current,
    values: impl Iterator<Item = Value>,
    kept: fn(Value) -> Answer,
) -> Answer {
    use DataType::*;
    let result_type = match row.argument_type(0) {
        Interval(_) => {
            let total = values.reduce(|a, b| match (a, b) {
                (
                    Value::Interval { months: a, days: b, nanos: c },
                    Value::Interval { months, days, nanos },
                ) => Value::Interval { months: a + months, days: b + days, nanos: c + nanos },
                _ => unreachable!(),
            });
            return kept(total.unwrap());
        }
        Decimal256(..) => Decimal256(76, 0),
        Decimal32(..) | Decimal64(..) | Decimal128(..) => Decimal128(38, 0),
        _ => Int64,
    };
    let total = total(&values.collect::<Vec<_>>()).unwrap_or(i256::MAX);
    Answer::Identical(Value::Exact(total)).unless_overflow(total, &result_type)
}

/// `None` if it needs more than 256 bits.
fn total(values: &[Value]) -> Option<i256> {
    let total = values.iter().fold(i256::ZERO, |total, value| total.wrapping_add(value.exact()));
    let roughly: f64 = values.iter().map(|value| value.float(0)).sum();
    (roughly.abs() < 5e76).then_some(total)
}

/// A time in the type of a point between two of them, where a date becomes a timestamp.
fn as_point(value: &Value, data_type: &DataType) -> i256 {
    let micros = i256::from_i128(tick(&DataType::Duration(TimeUnit::Microsecond)));
    match data_type {
        DataType::Date32 | DataType::Date64 => {
            value.exact() * i256::from_i128(tick(data_type)) / micros
        }
        _ => value.exact(),
    }
}

fn exact_mean(row: &Current, values: Vec<Value>) -> Answer {
    let (data_type, count) = (row.argument_type(0), values.len());
    if data_type.is_temporal() {
        let total =
            values.iter().fold(i256::ZERO, |total, value| total + as_point(value, data_type));
        let count = i256::from(count as i64);
        let rounding = if total % count == i256::ZERO { 0.0 } else { 1.0 };
        return Answer::Near(Value::Exact(total / count), rounding);
    }
    let digits = scale(data_type);
    let total = match total(&values) {
        Some(total) => Value::Exact(total).float(digits),
        None => values.iter().map(|value| value.float(digits)).sum(),
    };
    Answer::float(total / count as f64, total / count as f64)
}

/// The aggregates that PostgreSQL writes with WITHIN GROUP, where DESC reverses the values.
fn ordered_set(row: &Current, mut values: Vec<Value>) -> Answer {
    let (call, data_type) = (row.call, row.argument_type(0));
    values.sort();
    row.work.set(row.work.get() + 8 * values.len());
    let key = call.order_by.first();
    if key.is_some_and(|key| key.descending && call.arguments[0] == Argument::Column(key.column)) {
        values.reverse();
    }
    let discrete = |fraction: f64| {
        let rank = (1..).find(|&rank| rank as f64 >= fraction * values.len() as f64);
        Answer::Equal(values[rank.unwrap_or(1usize) - 1].clone())
    };
    let quantile = |fraction: f64| match row.name() {
        "quantile_disc" => discrete(fraction),
        _ if data_type.is_temporal() => time_between(&values, fraction, data_type),
        _ if data_type.is_numeric() => {
            let values: Vec<_> = values.iter().map(|value| value.float(scale(data_type))).collect();
            let (value, magnitude) = statistics::interpolate(&values, fraction);
            Answer::float(value, magnitude)
        }
        _ => discrete(fraction),
    };
    match row.name() {
        "mode" => {
            let commonest = values.chunk_by(Value::eq).rev().max_by_key(|equal| equal.len());
            Answer::Equal(commonest.unwrap()[0].clone())
        }
        "median" => quantile(0.5),
        _ => match &*row.argument(1, 0) {
            Value::Null => NULL,
            Value::List(each) => Answer::List(each.iter().map(|f| quantile(f.float(0))).collect()),
            _ => quantile(row.float(1, 0)),
        },
    }
}

fn time_between(times: &[Value], fraction: f64, data_type: &DataType) -> Answer {
    let place = fraction * (times.len() - 1) as f64;
    let [low, high] = [place.floor(), place.ceil()].map(|index| match data_type {
        DataType::Interval(_) => times[index as usize].exact() / i256::from(1000),
        _ => as_point(&times[index as usize], data_type),
    });
    let rise = Value::Exact(high - low).float(0) * place.fract();
    Answer::Near(
        Value::Exact(low + i256::from_i128(rise as i128)),
        rise.abs().min(1.0).ceil() + rise.abs() * 1e-14,
    )
}
