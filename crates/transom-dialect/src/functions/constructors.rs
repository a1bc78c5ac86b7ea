//! Dates, times and intervals from their parts.

use arrow::datatypes::IntervalMonthDayNano as Interval;
use chrono::NaiveDate;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Operator, ScalarUDF, lit};

use super::calendar::midnight;
use super::values::{Date, Time, Wall};
use super::{Function, Rewrite, exactly, function};
use crate::arithmetic;
use crate::time::interval::{self, carry};
use crate::time::{Clock, DAY, SECOND, Stamp, Unit, out_of_range};

pub fn all() -> Vec<ScalarUDF> {
    let functions = [
        MAKE_DATE,
        MAKE_TIME,
        MAKE_TIMESTAMP,
        MAKE_INTERVAL,
        JUSTIFY_HOURS,
        JUSTIFY_DAYS,
        JUSTIFY_INTERVAL,
        EPOCH_MS,
        EPOCH_US,
    ];
    // DuckDB's `to_days(n)` and its like.
    let units = ["years", "months", "weeks", "days", "hours", "minutes", "seconds"];
    let counts = units.into_iter().filter_map(|plural| {
        let one = ScalarValue::IntervalMonthDayNano(Some(Unit::named(plural)?.interval()));
        let name = format!("to_{plural}");
        Some(Rewrite::new(name.clone(), move |arguments, scope| {
            let [count] = exactly(&name, arguments, scope)?;
            arithmetic::bind(Operator::Multiply, count, lit(one.clone()), scope)
        }))
    });
    functions.map(ScalarUDF::from).into_iter().chain(counts.map(ScalarUDF::from)).collect()
}

fn since_epoch(stamp: Stamp, per_second: i128) -> Result<i64> {
    stamp.wall()?;
    let count = (i128::from(stamp.ticks) * per_second).div_euclid(stamp.clock.per_second.into());
    count.try_into().map_err(|_| out_of_range("bigint"))
}

static EPOCH_MS: Function = function!(
    "epoch_ms",
    |count: i64| -> Wall {
        count.checked_mul(1_000).map(Wall).ok_or_else(|| out_of_range("timestamp"))
    },
    |stamp: Stamp| -> i64 { since_epoch(stamp, 1_000) },
);

static EPOCH_US: Function =
    function!("epoch_us", |stamp: Stamp| -> i64 { since_epoch(stamp, 1_000_000) });

fn make_date(year: i64, month: i64, day: i64) -> Result<Date> {
    let date = || {
        NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?)
    };
    let date = date().filter(|_| year > 0).map(|date| Date(date.to_epoch_days()));
    date.ok_or_else(|| out_of_range(&format!("date field value {year}-{month:02}-{day:02}")))
}

fn make_time(hour: i64, minute: i64, second: f64) -> Result<Time> {
    if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0.0..=60.0).contains(&second) {
        return Err(out_of_range(&format!("time field value {hour}:{minute:02}:{second:02}")));
    }
    Ok(Time((hour * 60 + minute) * 60_000_000 + (second * 1e6).round() as i64))
}

static MAKE_DATE: Function = function!("make_date", |year: i64, month: i64, day: i64| -> Date {
    make_date(year, month, day)
});

static MAKE_TIME: Function = function!("make_time", |hour: i64,
                                                     minute: i64,
                                                     second: f64|
 -> Time { make_time(hour, minute, second) });

static MAKE_TIMESTAMP: Function = function!("make_timestamp", |year: i64,
                                                               month: i64,
                                                               day: i64,
                                                               hour: i64,
                                                               minute: i64,
                                                               second: f64|
 -> Wall {
    Ok(Wall(
        midnight(make_date(year, month, day)?, Clock::PLAIN)?.ticks
            + make_time(hour, minute, second)?.0,
    ))
});

static MAKE_INTERVAL: Function = function!("make_interval", |years: i64,
                                                             months: i64,
                                                             weeks: i64,
                                                             days: i64,
                                                             hours: i64,
                                                             minutes: i64,
                                                             seconds: f64|
 -> Interval {
    let both = |large: i64, size: i128, small: i64| i128::from(large) * size + i128::from(small);
    let seconds = interval::scale(Unit::Second.interval(), seconds)?.nanoseconds;
    let time = both(hours, 60, minutes) * 60 * i128::from(SECOND) + i128::from(seconds);
    interval::new(both(years, 12, months), both(weeks, 7, days), time)
});

static JUSTIFY_HOURS: Function = function!("justify_hours", |interval: Interval| -> Interval {
    let (days, time) = carry(interval.days.into(), interval.nanoseconds.into(), DAY);
    interval::new(interval.months.into(), days, time)
});

static JUSTIFY_DAYS: Function = function!("justify_days", |interval: Interval| -> Interval {
    let (months, days) = carry(interval.months.into(), interval.days.into(), 30);
    interval::new(months, days, interval.nanoseconds.into())
});

static JUSTIFY_INTERVAL: Function =
    function!("justify_interval", |interval: Interval| -> Interval {
        let (days, time) = carry(0, interval::length(interval), DAY);
        interval::new(days / 30, days % 30, time)
    });
