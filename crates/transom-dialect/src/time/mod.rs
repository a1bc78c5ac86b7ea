//! PostgreSQL's calendar: timestamps, intervals, their units and their text.

pub mod interval;
pub mod parse;
pub mod pattern;
mod stamp;
mod unit;

pub use stamp::{Clock, Elapsed, Stamp, Zone};
pub use unit::{Field, Unit};

use chrono::NaiveDate;
use datafusion::common::{DataFusionError, exec_datafusion_err};

/// Lengths of time, in nanoseconds.
pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

pub fn out_of_range(what: &str) -> DataFusionError {
    exec_datafusion_err!("{what} out of range")
}

/// `YYYY-MM-DD`, without the sign that ISO 8601 puts before a year of five digits.
pub fn date_text(date: NaiveDate) -> String {
    date.to_string().replace('+', "")
}

/// `HH:MM:SS` with as much of a fraction as there is.
pub fn clock_text(nanoseconds: u64) -> String {
    let (seconds, fraction) = (nanoseconds / SECOND as u64, nanoseconds % SECOND as u64);
    let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match fraction {
        0 => whole,
        _ => format!("{whole}.{}", format!("{fraction:09}").trim_end_matches('0')),
    }
}
