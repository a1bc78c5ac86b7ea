//! `+ - * /` on dates, times, timestamps and intervals.

use arrow::datatypes::IntervalMonthDayNano as Interval;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::Operator;

use super::values::{Date, Time};
use super::{Function, function};
use crate::time::interval::{add, negate, scale};
use crate::time::{Clock, DAY, Elapsed, Stamp, out_of_range};

pub fn temporal_operator(operator: Operator) -> Function {
    match operator {
        Operator::Plus => PLUS,
        Operator::Minus => MINUS,
        Operator::Multiply => TIMES,
        Operator::Divide => DIVIDED,
        _ => Function { name: "%", overloads: &[] },
    }
}

static PLUS: Function = function!(
    "+",
    |date: Date, days: i64| -> Date { later(date, days) },
    |days: i64, date: Date| -> Date { later(date, days) },
    |a: Elapsed, b: Elapsed| -> Elapsed { elapsed(a.0.checked_add(b.0)) },
    |a: Interval, b: Interval| -> Interval { add(a, b) },
    |stamp: Stamp, interval: Interval| -> Stamp { stamp.plus(interval) },
    |interval: Interval, stamp: Stamp| -> Stamp { stamp.plus(interval) },
    |time: Time, interval: Interval| -> Time { Ok(around_the_clock(time, interval)) },
    |interval: Interval, time: Time| -> Time { Ok(around_the_clock(time, interval)) },
    |date: Stamp, time: Time| -> Stamp { date.plus(Interval::new(0, 0, time.0 * 1_000)) },
    |time: Time, date: Stamp| -> Stamp { date.plus(Interval::new(0, 0, time.0 * 1_000)) },
);

static MINUS: Function = function!(
    "-",
    |end: Date, start: Date| -> i64 { Ok(finite(end)? - finite(start)?) },
    |date: Date, days: i64| -> Date { later(date, days.saturating_neg()) },
    |a: Elapsed, b: Elapsed| -> Elapsed { elapsed(a.0.checked_sub(b.0)) },
    |a: Interval, b: Interval| -> Interval { add(a, negate(b)?) },
    |end: Stamp, start: Stamp| -> Elapsed {
        if !end.is_finite() || !start.is_finite() {
            return exec_err!("cannot subtract infinite timestamps");
        }
        elapsed(end.ticks.checked_sub(start.ticks))
    },
    |stamp: Stamp, interval: Interval| -> Stamp { stamp.plus(negate(interval)?) },
    |end: Time, start: Time| -> Elapsed { Ok(Elapsed(end.0 - start.0)) },
    |time: Time, interval: Interval| -> Time { Ok(around_the_clock(time, negate(interval)?)) },
);

static TIMES: Function = function!(
    "*",
    |time: Elapsed, factor: f64| -> Elapsed { stretched(time.0 as f64 * factor) },
    |factor: f64, time: Elapsed| -> Elapsed { stretched(time.0 as f64 * factor) },
    |interval: Interval, factor: f64| -> Interval { scale(interval, factor) },
    |factor: f64, interval: Interval| -> Interval { scale(interval, factor) },
);

static DIVIDED: Function = function!(
    "/",
    |time: Elapsed, divisor: f64| -> Elapsed { stretched(time.0 as f64 / nonzero(divisor)?) },
    |interval: Interval, divisor: f64| -> Interval { scale(interval, 1.0 / nonzero(divisor)?) },
);

fn finite(date: Date) -> Result<i64> {
    match date.0 {
        i32::MAX | i32::MIN => exec_err!("cannot subtract infinite dates"),
        days => Ok(days.into()),
    }
}

fn later(date: Date, days: i64) -> Result<Date> {
    let Ok(start) = finite(date) else { return Ok(date) };
    let day = i32::try_from(start.saturating_add(days)).ok();
    day.filter(|day| chrono::NaiveDate::from_epoch_days(*day).is_some())
        .map(Date)
        .ok_or_else(|| out_of_range("date"))
}

fn elapsed(ticks: Option<i64>) -> Result<Elapsed> {
    ticks.map(Elapsed).ok_or_else(|| out_of_range("interval"))
}

fn stretched(ticks: f64) -> Result<Elapsed> {
    elapsed((ticks.abs() < i64::MAX as f64).then_some(ticks.round_ties_even() as i64))
}

fn around_the_clock(time: Time, interval: Interval) -> Time {
    let clock = Clock::PLAIN;
    Time((time.0 + clock.ticks_in(interval.nanoseconds % DAY)).rem_euclid(clock.per_day()))
}

fn nonzero(divisor: f64) -> Result<f64> {
    if divisor == 0.0 { exec_err!("division by zero") } else { Ok(divisor) }
}
