//! The names of lengths of time, and of the fields of a timestamp.

use arrow::datatypes::IntervalMonthDayNano as Interval;

use super::{HOUR, MINUTE, SECOND};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Nanosecond,
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
}

impl Unit {
    /// Finds a unit by any of its spellings, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "nanosecond" | "nanoseconds" | "ns" => Self::Nanosecond,
            "microsecond" | "microseconds" | "usec" | "usecs" | "us" => Self::Microsecond,
            "millisecond" | "milliseconds" | "msec" | "msecs" | "ms" => Self::Millisecond,
            "second" | "seconds" | "sec" | "secs" | "s" => Self::Second,
            "minute" | "minutes" | "min" | "mins" | "m" => Self::Minute,
            "hour" | "hours" | "hr" | "hrs" | "h" => Self::Hour,
            "day" | "days" | "d" => Self::Day,
            "week" | "weeks" | "w" => Self::Week,
            "month" | "months" | "mon" | "mons" => Self::Month,
            "quarter" | "quarters" | "qtr" => Self::Quarter,
            "year" | "years" | "yr" | "yrs" | "y" => Self::Year,
            "decade" | "decades" => Self::Decade,
            "century" | "centuries" => Self::Century,
            "millennium" | "millennia" => Self::Millennium,
            _ => return None,
        })
    }

    /// One of this unit.
    pub fn interval(self) -> Interval {
        let (months, days, nanoseconds) = match self {
            Self::Nanosecond => (0, 0, 1),
            Self::Microsecond => (0, 0, 1_000),
            Self::Millisecond => (0, 0, 1_000_000),
            Self::Second => (0, 0, SECOND),
            Self::Minute => (0, 0, MINUTE),
            Self::Hour => (0, 0, HOUR),
            Self::Day => (0, 1, 0),
            Self::Week => (0, 7, 0),
            Self::Month => (1, 0, 0),
            Self::Quarter => (3, 0, 0),
            Self::Year => (12, 0, 0),
            Self::Decade => (120, 0, 0),
            Self::Century => (1_200, 0, 0),
            Self::Millennium => (12_000, 0, 0),
        };
        Interval::new(months, days, nanoseconds)
    }
}

/// What `extract` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Unit(Unit),
    Epoch,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Offset,
}

impl Field {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim_matches('\'').to_ascii_lowercase().as_str() {
            "epoch" => Self::Epoch,
            "dow" | "dayofweek" | "weekday" => Self::DayOfWeek,
            "isodow" => Self::IsoDayOfWeek,
            "doy" | "dayofyear" => Self::DayOfYear,
            "dayofmonth" => Self::Unit(Unit::Day),
            "weekofyear" => Self::Unit(Unit::Week),
            "isoyear" => Self::IsoYear,
            "timezone" => Self::Offset,
            unit => Self::Unit(Unit::named(unit)?),
        })
    }
}
