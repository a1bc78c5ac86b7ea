//! The start of the unit or the bucket in which a timestamp lies.

use std::rc::Rc;

use arrow::datatypes::IntervalMonthDayNano as Interval;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::ScalarUDF;

use super::calendar::{day_of, midnight, month_number, month_start};
use super::values::{Date, Instant};
use super::{Function, function};
use crate::time::{Clock, Stamp, Unit, Zone, interval, out_of_range};

pub fn all() -> Vec<ScalarUDF> {
    [DATE_TRUNC, DATE_TRUNC.named("datetrunc"), DATE_BIN, TIME_BUCKET].map(ScalarUDF::from).into()
}

/// The ticks in an interval without months.
fn stride(interval: Interval, clock: Clock) -> Result<i64> {
    let days = clock.per_day().checked_mul(interval.days.into());
    match days.and_then(|days| days.checked_add(clock.ticks_in(interval.nanoseconds))) {
        _ if interval.months != 0 => exec_err!("this stride cannot contain months or years"),
        Some(ticks @ 1..) => Ok(ticks),
        _ => exec_err!("a stride must be greater than zero"),
    }
}

/// The greatest of `origin + n * step` that is at most `value`.
fn floor_to(value: i64, step: i64, origin: i64) -> Option<i64> {
    value.checked_sub(value.checked_sub(origin)?.rem_euclid(step))
}

static DATE_TRUNC: Function = function!(
    "date_trunc",
    |unit: Rc<Unit>, date: Date| -> Instant {
        Ok(Instant(truncate(*unit, midnight(date, Clock::UTC)?)?.ticks))
    },
    |unit: Rc<Unit>, stamp: Stamp| -> Stamp { truncate(*unit, stamp) },
    |unit: Rc<Unit>, stamp: Stamp, zone: Rc<Zone>| -> Instant {
        let clock = Clock { zone: Some(*zone), ..stamp.clock };
        Ok(Instant(truncate(*unit, clock.stamp(stamp.ticks))?.ticks))
    },
    |unit: Rc<Unit>, interval: Interval| -> Interval {
        let Interval { months, days, nanoseconds } = interval;
        Ok(match unit.interval() {
            Interval { days: 7, .. } => return exec_err!("an interval cannot be cut to weeks"),
            Interval { days: 1, .. } => Interval::new(months, days, 0),
            Interval { months: size @ 1.., .. } => Interval::new(months - months % size, 0, 0),
            one => Interval::new(months, days, nanoseconds - nanoseconds % one.nanoseconds),
        })
    },
);

fn truncate(unit: Unit, stamp: Stamp) -> Result<Stamp> {
    let (clock, one) = (stamp.clock, unit.interval());
    match unit {
        _ if !stamp.is_finite() => Ok(stamp),
        Unit::Day | Unit::Week => {
            let monday = 4 * clock.per_day();
            clock.at_wall(floor_to(stamp.wall()?, stride(one, clock)?, monday))
        }
        // The offset stays, so that an hour which the clocks repeat is two hours.
        _ if unit < Unit::Day => {
            let past = stamp.wall()?.rem_euclid(clock.ticks_in(one.nanoseconds).max(1));
            Ok(clock.stamp(stamp.ticks.saturating_sub(past)))
        }
        _ => {
            let first_year = if unit >= Unit::Century { 12 } else { 0 };
            let month = floor_to(month_number(stamp)?, one.months.into(), first_year);
            month_start(month.unwrap_or_default(), clock)
        }
    }
}

fn bin(width: Interval, stamp: Stamp, origin: i64) -> Result<Stamp> {
    let ticks = floor_to(stamp.ticks, stride(width, stamp.clock)?, origin);
    let ticks = if stamp.is_finite() { ticks } else { Some(stamp.ticks) };
    ticks.map(|ticks| stamp.clock.stamp(ticks)).ok_or_else(|| out_of_range("timestamp"))
}

static DATE_BIN: Function = function!(
    "date_bin",
    |width: Interval, stamp: Stamp| -> Stamp { bin(width, stamp, 0) },
    |width: Interval, stamp: Stamp, origin: Stamp| -> Stamp { bin(width, stamp, origin.ticks) },
);

/// Without an origin, buckets of months start in January 2000 and others on its first Monday.
fn bucket(width: Interval, stamp: Stamp, origin: Option<Stamp>) -> Result<Stamp> {
    if let Interval { months: months @ 1.., days: 0, nanoseconds: 0 } = width {
        let origin = origin.map_or(Ok(2000 * 12), month_number)?;
        let month = floor_to(month_number(stamp)?, months.into(), origin);
        return month_start(month.unwrap_or_default(), stamp.clock);
    }
    bin(width, stamp, origin.map_or(10_959 * stamp.clock.per_day(), |origin| origin.ticks))
}

static TIME_BUCKET: Function = function!(
    "time_bucket",
    |width: Interval, date: Date| -> Date {
        day_of(bucket(width, midnight(date, Clock::PLAIN)?, None)?)
    },
    |width: Interval, date: Date, origin: Date| -> Date {
        day_of(bucket(width, midnight(date, Clock::PLAIN)?, Some(midnight(origin, Clock::PLAIN)?))?)
    },
    |width: Interval, stamp: Stamp| -> Stamp { bucket(width, stamp, None) },
    |width: Interval, stamp: Stamp, origin: Stamp| -> Stamp { bucket(width, stamp, Some(origin)) },
    |width: Interval, stamp: Stamp, offset: Interval| -> Stamp {
        bucket(width, stamp.plus(interval::negate(offset)?)?, None)?.plus(offset)
    },
);
