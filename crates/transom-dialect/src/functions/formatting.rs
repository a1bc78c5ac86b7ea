//! Dates and numbers to and from text, by a pattern.

use std::fmt::Write;
use std::rc::Rc;

use arrow::datatypes::IntervalMonthDayNano as Interval;
use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{FixedOffset, NaiveTime};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::ScalarUDF;

use super::number_pattern::NumberPattern;
use super::values::{Date, FromText, Instant, Time, Wall};
use super::{Function, function};
use crate::time::pattern::Pattern;
use crate::time::{Clock, Stamp, out_of_range};

pub fn all() -> Vec<ScalarUDF> {
    [
        TO_CHAR,
        TO_DATE,
        TO_TIMESTAMP,
        TO_NUMBER,
        STRFTIME,
        STRPTIME,
        TRY_STRPTIME,
        DAYNAME,
        MONTHNAME,
    ]
    .map(ScalarUDF::from)
    .into()
}

impl FromText for Pattern {
    fn from_text(template: &str) -> Result<Self> {
        Self::new(template)
    }
}

static TO_CHAR: Function = function!(
    "to_char",
    |stamp: Stamp, pattern: Rc<Pattern>| -> String { pattern.format(stamp) },
    |interval: Interval, pattern: Rc<Pattern>| -> String { pattern.format_interval(interval) },
    |time: Time, pattern: Rc<Pattern>| -> String { pattern.format(Clock::PLAIN.stamp(time.0)) },
    |number: f64, pattern: Rc<NumberPattern>| -> String { pattern.format(number) },
);

static TO_DATE: Function = function!(
    "to_date",
    |text: &str, pattern: Rc<Pattern>| -> Date {
        Ok(Date(pattern.parse(text)?.date().to_epoch_days()))
    },
    |stamp: Stamp| -> Date { Ok(Date(stamp.local()?.date().to_epoch_days())) },
);

static TO_TIMESTAMP: Function = function!(
    "to_timestamp",
    |seconds: f64| -> Instant {
        let micros = (seconds * 1e6).round_ties_even();
        (micros.abs() < 8e18)
            .then_some(Instant(micros as i64))
            .ok_or_else(|| out_of_range("timestamp"))
    },
    |text: &str, pattern: Rc<Pattern>| -> Instant {
        Ok(Instant(Clock::UTC.at_local(Some(pattern.parse(text)?))?.ticks))
    },
);

static TO_NUMBER: Function =
    function!("to_number", |text: &str, pattern: Rc<NumberPattern>| -> f64 { pattern.parse(text) });

/// A pattern such as `%Y-%m-%d`, as DuckDB reads it.
struct Percent(Vec<Item<'static>>);

impl FromText for Percent {
    fn from_text(pattern: &str) -> Result<Self> {
        let fractions =
            |it: &str| it.replace("%f", "%6f").replace("%g", "%3f").replace("%n", "%9f");
        let respelled = pattern.split("%%").map(fractions).collect::<Vec<_>>().join("%%");
        let items = StrftimeItems::new(&respelled).parse_to_owned();
        items.map(Self).map_err(|_| exec_datafusion_err!("\"{pattern}\" is no strftime pattern"))
    }
}

fn strftime(stamp: Stamp, pattern: &Percent) -> Result<String> {
    let (local, mut text) = (stamp.local()?, String::new());
    let zoned = FixedOffset::east_opt(stamp.offset() as i32)
        .and_then(|it| local.and_local_timezone(it).single());
    zoned
        .and_then(|zoned| write!(text, "{}", zoned.format_with_items(pattern.0.iter())).ok())
        .ok_or_else(|| exec_datafusion_err!("strftime cannot write {stamp} by this pattern"))?;
    Ok(text)
}

static STRFTIME: Function = function!(
    "strftime",
    |stamp: Stamp, pattern: Rc<Percent>| -> String { strftime(stamp, &pattern) },
    |pattern: Rc<Percent>, stamp: Stamp| -> String { strftime(stamp, &pattern) },
);

static DAYNAME: Function =
    function!("dayname", |stamp: Stamp| -> String { Ok(stamp.local()?.format("%A").to_string()) });

static MONTHNAME: Function = function!("monthname", |stamp: Stamp| -> String {
    Ok(stamp.local()?.format("%B").to_string())
});

static STRPTIME: Function =
    function!("strptime", |text: &str, pattern: Rc<Percent>| -> Wall { strptime(text, &pattern) });

static TRY_STRPTIME: Function =
    function!("try_strptime", |text: &str, pattern: Rc<Percent>| -> Option<Wall> {
        Ok(strptime(text, &pattern).ok())
    });

fn strptime(text: &str, pattern: &Percent) -> Result<Wall> {
    let read = || {
        let mut fields = Parsed::new();
        chrono::format::parse(&mut fields, text, pattern.0.iter())?;
        // Each of these fails, harmlessly, where the text gave the field.
        if fields.ordinal().is_none() {
            _ = (fields.set_month(1), fields.set_day(1), fields.set_minute(0));
        }
        let time =
            if fields.hour_mod_12().is_some() { fields.to_naive_time()? } else { NaiveTime::MIN };
        let offset = chrono::TimeDelta::seconds(fields.offset().unwrap_or(0).into());
        Ok::<_, chrono::ParseError>(
            fields.to_naive_date()?.and_time(time).checked_sub_signed(offset),
        )
    };
    let local =
        read().map_err(|error| exec_datafusion_err!("strptime cannot read \"{text}\": {error}"))?;
    Ok(Wall(Clock::PLAIN.at_local(local)?.ticks))
}
