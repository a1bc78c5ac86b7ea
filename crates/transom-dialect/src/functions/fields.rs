//! `extract` and `date_part`: the fields of a timestamp, a time or an interval.

use std::rc::Rc;

use arrow::datatypes::{DataType, IntervalMonthDayNano as Interval};
use chrono::Datelike;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::logical_expr::{Expr, ScalarUDF, lit};

use super::values::{FromText, Seconds, Time};
use super::{Function, Rewrite, constant_text, exactly, function};
use crate::convert::Conversion;
use crate::time::{DAY, Field, HOUR, MINUTE, SECOND, Stamp, Unit};
use crate::typing::{Class, Scope};

pub fn all() -> Vec<ScalarUDF> {
    let date_part = |name: &'static str| {
        Rewrite::new(name, move |arguments, scope| {
            as_type(bind(name, arguments, scope)?, DataType::Float64, scope)
        })
    };
    // DuckDB's functions of one field each, which return integers.
    let shorthand = |name: &'static str| {
        Rewrite::new(name, move |arguments, scope| {
            let [value] = exactly(name, arguments, scope)?;
            match name {
                "epoch" => as_type(SECONDS.call(vec![lit(name), value]), DataType::Float64, scope),
                _ => as_type(WHOLE.call(vec![lit(name), value]), DataType::Int64, scope),
            }
        })
    };
    let shorthands = [
        "year",
        "quarter",
        "month",
        "week",
        "day",
        "dayofweek",
        "isodow",
        "dayofyear",
        "dayofmonth",
        "weekday",
        "weekofyear",
        "isoyear",
        "hour",
        "minute",
        "second",
        "epoch",
    ];
    let rewrites =
        ["date_part", "datepart"].map(date_part).into_iter().chain(shorthands.map(shorthand));
    rewrites.map(ScalarUDF::from).collect()
}

/// A `numeric`, so that `extract(month FROM d) / 3` has a fraction.
pub fn extract() -> Rewrite {
    Rewrite::new("extract", |arguments, scope| bind("extract", arguments, scope))
}

fn bind(name: &str, arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
    let [field, value] = exactly(name, arguments, scope)?;
    let known = constant_text(&field, scope).map(|field| Field::from_text(&field)).transpose()?;
    let whole = known.is_some_and(|field| match field {
        Field::Unit(unit) => !matches!(unit, Unit::Second | Unit::Millisecond),
        other => other != Field::Epoch,
    });
    Ok(if whole { WHOLE } else { SECONDS }.call(vec![field, value]))
}

fn as_type(value: Expr, to: DataType, scope: &Scope) -> Result<Expr> {
    let class = Some(Class::of_type(&to));
    Conversion { class, ..Conversion::new(&scope.type_of(&value)?, &to) }.of(value)
}

impl FromText for Field {
    fn from_text(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| exec_datafusion_err!("unit \"{name}\" not recognized"))
    }
}

static WHOLE: Function = function!(
    "extract",
    |field: Rc<Field>, stamp: Stamp| -> i64 { of_stamp(*field, stamp) },
    |field: Rc<Field>, interval: Interval| -> i64 { of_interval(*field, interval) },
    |field: Rc<Field>, time: Time| -> i64 { of_clock(*field, time.0 * 1_000) },
);

static SECONDS: Function = function!(
    "extract",
    |field: Rc<Field>, stamp: Stamp| -> Seconds {
        let epoch = i128::from(stamp.ticks) * i128::from(SECOND / stamp.clock.per_second);
        stamp.wall()?;
        with_fraction(*field, epoch, |field| of_stamp(field, stamp))
    },
    |field: Rc<Field>, interval: Interval| -> Seconds {
        // Here, unlike anywhere else, a year has 365.25 days.
        let (years, months) = (i128::from(interval.months / 12), i128::from(interval.months % 12));
        let quarter_days = years * 1_461 + (months * 30 + i128::from(interval.days)) * 4;
        let epoch = quarter_days * i128::from(DAY / 4) + i128::from(interval.nanoseconds);
        with_fraction(*field, epoch, |field| of_interval(field, interval))
    },
    |field: Rc<Field>, time: Time| -> Seconds {
        with_fraction(*field, i128::from(time.0) * 1_000, |field| of_clock(field, time.0 * 1_000))
    },
);

/// A field in billionths.
fn with_fraction(
    field: Field,
    epoch: i128,
    whole: impl Fn(Field) -> Result<i64>,
) -> Result<Seconds> {
    let nanoseconds = || whole(Field::Unit(Unit::Nanosecond)).map(i128::from);
    Ok(Seconds(match field {
        Field::Epoch => epoch,
        Field::Unit(Unit::Second) => nanoseconds()?,
        Field::Unit(Unit::Millisecond) => nanoseconds()? * 1_000,
        _ => i128::from(whole(field)?) * i128::from(SECOND),
    }))
}

fn of_stamp(field: Field, stamp: Stamp) -> Result<i64> {
    let date = || stamp.local().map(|local| local.date());
    let year = || date().map(|date| i64::from(date.year()));
    Ok(match field {
        Field::Unit(Unit::Millennium) => (year()? + 999).div_euclid(1_000),
        Field::Unit(Unit::Century) => (year()? + 99).div_euclid(100),
        Field::Unit(Unit::Decade) => year()?.div_euclid(10),
        Field::Unit(Unit::Year) => year()?,
        Field::Unit(Unit::Quarter) => date()?.quarter().into(),
        Field::Unit(Unit::Month) => date()?.month().into(),
        Field::Unit(Unit::Week) => date()?.iso_week().week().into(),
        Field::Unit(Unit::Day) => date()?.day().into(),
        Field::IsoYear => date()?.iso_week().year().into(),
        Field::DayOfYear => date()?.ordinal().into(),
        Field::DayOfWeek => date()?.weekday().num_days_from_sunday().into(),
        Field::IsoDayOfWeek => date()?.weekday().number_from_monday().into(),
        Field::Offset if stamp.clock.zone.is_some() => stamp.offset(),
        _ => {
            let ticks = stamp.wall()?.rem_euclid(stamp.clock.per_day());
            of_clock(field, ticks * (SECOND / stamp.clock.per_second))?
        }
    })
}

fn of_interval(field: Field, interval: Interval) -> Result<i64> {
    let months = i64::from(interval.months);
    Ok(match field {
        Field::Unit(Unit::Day) => interval.days.into(),
        Field::Unit(Unit::Month) => months % 12,
        Field::Unit(Unit::Quarter) => months % 12 / 3 + 1,
        Field::Unit(unit) if unit >= Unit::Year => months / i64::from(unit.interval().months),
        _ => of_clock(field, interval.nanoseconds)?,
    })
}

/// The seconds are part of every smaller field.
fn of_clock(field: Field, nanoseconds: i64) -> Result<i64> {
    Ok(match field {
        Field::Unit(Unit::Hour) => nanoseconds / HOUR,
        Field::Unit(Unit::Minute) => nanoseconds % HOUR / MINUTE,
        Field::Unit(unit) if unit <= Unit::Second => {
            nanoseconds % MINUTE / unit.interval().nanoseconds
        }
        _ => return exec_err!("the field {field:?} is not supported for this type"),
    })
}
