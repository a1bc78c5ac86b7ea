//! Functions that move dates and timestamps, along the calendar or between zones.

use std::rc::Rc;

use arrow::datatypes::DataType;
use chrono::{Datelike, NaiveDate};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::{Expr, Operator, ScalarUDF};

use super::values::{Date, FromText, Instant, Wall, Zoned};
use super::{Function, Rewrite, constant_text, exactly, function};
use crate::arithmetic;
use crate::time::{Clock, Stamp, Unit, Zone, interval};
use crate::types::{is_date, plain};
use crate::typing::Scope;

pub fn all() -> Vec<ScalarUDF> {
    let functions = [TIMEZONE, LAST_DAY, ISFINITE];
    let adding = |name: &'static str| {
        Rewrite::new(name, move |arguments, scope| add(name, arguments, scope))
    };
    let rewrites = [
        adding("dateadd"),
        adding("date_add"),
        adding("timestampadd"),
        adding("timestamp_add"),
        Rewrite::new("date", |arguments, scope| {
            let [value] = exactly("date", arguments, scope)?;
            scope.convert(value, &DataType::Date32)
        }),
    ];
    functions.map(ScalarUDF::from).into_iter().chain(rewrites.map(ScalarUDF::from)).collect()
}

impl FromText for Unit {
    fn from_text(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| exec_datafusion_err!("unit \"{name}\" not recognized"))
    }
}

/// `dateadd(unit, count, start)`, which keeps a date a date, or `date_add(start, amount)`.
fn add(name: &str, arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
    let [unit, count, start] = match <[Expr; 2]>::try_from(arguments) {
        Ok([start, amount]) => return arithmetic::bind(Operator::Plus, start, amount, scope),
        Err(arguments) => exactly(name, arguments, scope)?,
    };
    let whole_days =
        constant_text(&unit, scope).and_then(|unit| Unit::named(&unit)) >= Some(Unit::Day);
    let stays_date = whole_days && is_date(plain(&scope.type_of(&start)?));
    let moved = DATE_ADD.call(vec![unit, count, start]);
    if stays_date { scope.convert(moved, &DataType::Date32) } else { Ok(moved) }
}

static DATE_ADD: Function =
    function!("dateadd", |unit: Rc<Unit>, count: f64, start: Stamp| -> Stamp {
        start.plus(interval::scale(unit.interval(), count)?)
    });

pub fn midnight(date: Date, clock: Clock) -> Result<Stamp> {
    clock.at_wall(clock.per_day().checked_mul(date.0.into()))
}

pub fn day_of(stamp: Stamp) -> Result<Date> {
    Ok(Date(stamp.local()?.date().to_epoch_days()))
}

/// Months since the start of year 0.
pub fn month_number(stamp: Stamp) -> Result<i64> {
    let local = stamp.local()?;
    Ok(i64::from(local.year()) * 12 + i64::from(local.month0()))
}

pub fn month_start(number: i64, clock: Clock) -> Result<Stamp> {
    let year = number.div_euclid(12).try_into().unwrap_or(i32::MAX);
    clock.at_local(
        NaiveDate::from_ymd_opt(year, number.rem_euclid(12) as u32 + 1, 1).map(Into::into),
    )
}

impl FromText for Zone {
    /// PostgreSQL reads a bare offset as POSIX does, with west positive, which few people expect.
    fn from_text(name: &str) -> Result<Self> {
        match Self::written(name)? {
            Self::Fixed(offset) if name.starts_with(['+', '-']) => Ok(Self::Fixed(-offset)),
            named => Ok(named),
        }
    }
}

/// `AT TIME ZONE` takes the zone off a timestamp that has one, and gives one to any other.
static TIMEZONE: Function = function!(
    "timezone",
    |zone: Rc<Zone>, stamp: Zoned| -> Wall {
        let there = Clock { zone: Some(*zone), ..stamp.0.clock }.stamp(stamp.0.ticks);
        Ok(Wall(if there.is_finite() { there.wall()? } else { there.ticks }))
    },
    |zone: Rc<Zone>, date: Date| -> Wall {
        let clock = Clock { zone: Some(*zone), ..Clock::PLAIN };
        clock.stamp(midnight(date, Clock::PLAIN)?.ticks).wall().map(Wall)
    },
    |zone: Rc<Zone>, stamp: Stamp| -> Instant {
        let clock = Clock { zone: Some(*zone), ..stamp.clock };
        Ok(Instant(if stamp.is_finite() {
            clock.at_wall(Some(stamp.ticks))?.ticks
        } else {
            stamp.ticks
        }))
    },
);

static LAST_DAY: Function = function!("last_day", |stamp: Stamp| -> Date {
    Ok(Date(day_of(month_start(month_number(stamp)? + 1, Clock::PLAIN)?)?.0 - 1))
});

static ISFINITE: Function =
    function!("isfinite", |stamp: Stamp| -> bool { Ok(stamp.is_finite()) }, |x: f64| -> bool {
        Ok(x.is_finite())
    });
