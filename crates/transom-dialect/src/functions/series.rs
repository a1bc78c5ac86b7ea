//! `generate_series` as a list for each row, which the syntax pass unnests, and Spark's `sequence`,
//! which stays a list.

use arrow::datatypes::IntervalMonthDayNano as Interval;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::ScalarUDF;

use super::values::{Date, Instant, MAX_ITEMS};
use super::{Function, function};
use crate::numeric::settle;
use crate::time::{Clock, Stamp, interval};

pub fn all() -> Vec<ScalarUDF> {
    vec![SERIES.into(), SEQUENCE.into()]
}

static SERIES: Function = function!(
    "generate_series",
    |start: i64, stop: i64| -> Vec<i64> { integers(start, stop, 1) },
    |start: i64, stop: i64, step: i64| -> Vec<i64> { integers(start, stop, step) },
    |start: f64, stop: f64| -> Vec<f64> { numbers(start, stop, 1.0) },
    |start: f64, stop: f64, step: f64| -> Vec<f64> { numbers(start, stop, step) },
    |start: Date, stop: Date, step: Interval| -> Vec<Instant> {
        Ok(stamps(midnight(start), midnight(stop), step)?
            .iter()
            .map(|it| Instant(it.ticks))
            .collect())
    },
    |start: Stamp, stop: Stamp, step: Interval| -> Vec<Stamp> { stamps(start, stop, step) },
);

static SEQUENCE: Function = function!(
    "sequence",
    |start: i64, stop: i64| -> Vec<i64> {
        integers(start, stop, if stop < start { -1 } else { 1 })
    },
    |start: i64, stop: i64, step: i64| -> Vec<i64> { integers(start, stop, step) },
    |start: Date, stop: Date| -> Vec<Date> { dates(start, stop, None) },
    |start: Date, stop: Date, step: Interval| -> Vec<Date> { dates(start, stop, Some(step)) },
    |start: Stamp, stop: Stamp| -> Vec<Stamp> { multiples(start, stop, None) },
    |start: Stamp, stop: Stamp, step: Interval| -> Vec<Stamp> {
        multiples(start, stop, Some(step))
    },
);

fn midnight(date: Date) -> Stamp {
    Clock::UTC.stamp(Clock::UTC.per_day().saturating_mul(date.0.into()))
}

fn dates(start: Date, stop: Date, step: Option<Interval>) -> Result<Vec<Date>> {
    let date = |stamp: Stamp| Date(stamp.ticks.div_euclid(Clock::UTC.per_day()) as i32);
    Ok(multiples(midnight(start), midnight(stop), step)?.into_iter().map(date).collect())
}

/// Each value is the start plus some steps, so a sequence from 31 January keeps to months' ends.
fn multiples(start: Stamp, stop: Stamp, step: Option<Interval>) -> Result<Vec<Stamp>> {
    let step = step.unwrap_or(Interval::new(0, if stop.ticks < start.ticks { -1 } else { 1 }, 0));
    let rises = checked_length(start, stop, step)? > 0.0;
    let mut values = Vec::new();
    loop {
        let value = start.plus(interval::scale(step, values.len() as f64)?)?;
        if value.ticks != stop.ticks && (value.ticks > stop.ticks) == rises {
            return Ok(values);
        }
        values.push(value);
    }
}

/// The ticks in a step that suits these bounds.
fn checked_length(start: Stamp, stop: Stamp, step: Interval) -> Result<f64> {
    let length = interval::length(step) as f64 / 1e9 * start.clock.per_second as f64;
    check(stop.wall()? as f64 - start.wall()? as f64, length.trunc()).map(|()| length)
}

/// Checks the step and the length of a series that spans `distance`.
fn check(distance: f64, step: f64) -> Result<()> {
    if step == 0.0 {
        exec_err!("the step of generate_series cannot be zero")
    } else if distance / step < MAX_ITEMS as f64 {
        Ok(())
    } else {
        exec_err!("generate_series may make at most {MAX_ITEMS} values from one row")
    }
}

fn integers(start: i64, stop: i64, step: i64) -> Result<Vec<i64>> {
    check(stop as f64 - start as f64, step as f64)?;
    let values = std::iter::successors(Some(start), |value| value.checked_add(step));
    Ok(values.take_while(|value| if step > 0 { *value <= stop } else { *value >= stop }).collect())
}

fn numbers(start: f64, stop: f64, step: f64) -> Result<Vec<f64>> {
    check(stop - start, step)?;
    let values = (0..=MAX_ITEMS).map(|count| count as f64 * step);
    let values = values.map(|offset| settle(start + offset, start.abs().max(offset.abs())));
    Ok(values.take_while(|value| (stop - value) * step.signum() >= 0.0).collect())
}

/// Each value is the one before plus the step, so a series from 31 January stays on the 29th.
fn stamps(start: Stamp, stop: Stamp, step: Interval) -> Result<Vec<Stamp>> {
    let length = checked_length(start, stop, step)?;
    let onwards = |from: Stamp, to: Stamp| {
        if length > 0.0 { from.ticks < to.ticks } else { from.ticks > to.ticks }
    };
    let (mut values, mut value) = (Vec::new(), start);
    while !onwards(stop, value) {
        values.push(value);
        let next = value.plus(step)?;
        if !onwards(value, next) {
            return exec_err!("the step of generate_series does not move on from {value}");
        }
        value = next;
    }
    Ok(values)
}
