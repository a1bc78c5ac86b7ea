//! How far an operation looks: in rows (*ticks*), or in time.

use std::sync::LazyLock;
use std::time::Duration;

use chrono::TimeDelta;
use regex::Regex;

use crate::sql_text::interval;
use crate::{Error, Result};

const WIDEST: i128 = 2_147_483_639;

/// The rows of its group that a row sees.
#[derive(Clone, Debug)]
pub struct Span {
    pub(super) clock: Option<String>,
    reverse: Length,
    forward: Length,
}

/// A length of time: nanoseconds, a duration, or ISO 8601 text such as `PT5S` or `-PT00:10:00`.
#[derive(Clone, Debug)]
pub enum Length {
    Nanos(i128),
    Text(String),
}

/// The rows, or the time, over which a weight falls by a factor of e.
#[derive(Clone, Debug)]
pub enum Decay {
    Ticks(f64),
    /// On the column of this name.
    Time(String, Length),
}

impl Span {
    /// The last `reverse` rows, the current one included, and the next `forward` ones. A negative
    /// number takes rows away: `(3, -1)` is the two rows before the current one.
    pub fn ticks(reverse: i64, forward: i64) -> Self {
        Self { clock: None, reverse: reverse.into(), forward: forward.into() }
    }

    /// The rows from `reverse` before the row's time to `forward` after it, both ends included.
    pub fn time(
        column: impl Into<String>,
        reverse: impl Into<Length>,
        forward: impl Into<Length>,
    ) -> Self {
        Self { clock: Some(column.into()), reverse: reverse.into(), forward: forward.into() }
    }

    /// The frame in SQL. Offsets are intervals if the clock is a timestamp.
    pub(super) fn frame(&self, is_timestamp: bool) -> Result<String> {
        let (reverse, forward) = (self.reverse.nanos()?, self.forward.nanos()?);
        let (unit, before) = match self.clock {
            _ if reverse + forward < 0 => {
                return Err(Error::query(
                    "a rolling window's size must be non-negative: add its two lengths",
                ));
            }
            None if reverse + forward > WIDEST => {
                return Err(Error::query(format!(
                    "a rolling window's size must be at most {WIDEST} ticks"
                )));
            }
            None => ("ROWS", reverse - 1),
            Some(_) => ("RANGE", reverse),
        };
        let bound = |size: i128, [outwards, inwards]: [&str; 2]| {
            let offset = if is_timestamp { interval(size.abs()) } else { size.abs().to_string() };
            format!("{offset} {}", if size < 0 { inwards } else { outwards })
        };
        let start = bound(before, ["PRECEDING", "FOLLOWING"]);
        let end = match forward {
            0 if before >= 0 => "CURRENT ROW".to_owned(),
            _ => bound(forward, ["FOLLOWING", "PRECEDING"]),
        };
        Ok(format!("{unit} BETWEEN {start} AND {end}"))
    }
}

impl Decay {
    pub fn ticks(rows: impl Into<f64>) -> Self {
        Self::Ticks(rows.into())
    }

    pub fn time(column: impl Into<String>, length: impl Into<Length>) -> Self {
        Self::Time(column.into(), length.into())
    }
}

impl Length {
    pub(super) fn nanos(&self) -> Result<i128> {
        match self {
            Self::Nanos(nanos) => Ok(*nanos),
            Self::Text(text) => parse(text).ok_or_else(|| {
                Error::query(format!(
                    "{text:?} is not a duration such as PT5S, -PT1M, P1D or PT00:10:00"
                ))
            }),
        }
    }
}

fn parse(text: &str) -> Option<i128> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let part = |unit: &str| format!(r"(?:([-+]?\d{{1,18}}){unit})?");
        let clock = r"(\d{1,9}):(\d\d?)(?::(\d\d?(?:\.\d{1,9})?))?";
        let seconds = r"(?:([-+]?\d{1,18}(?:[.,]\d{0,9})?)S)?";
        let time = format!("{}{}{seconds}|(-?){clock}", part("H"), part("M"));
        Regex::new(&format!("(?i)^([-+]?)P{}(?:T(?:{time}))?$", part("D"))).expect("it is valid")
    });
    let parts = FORM.captures(text.trim())?;
    let part = |group: usize| parts.get(group).map(|part| part.as_str());
    let nanos = |(group, seconds): (usize, i128)| {
        let (whole, fraction) = part(group)?.split_once(['.', ',']).unwrap_or((part(group)?, ""));
        Some(format!("{whole}{fraction:0<9}").parse::<i128>().ok()? * seconds)
    };
    let units = [(2, 86_400), (3, 3600), (4, 60), (5, 1), (7, 3600), (8, 60), (9, 1)];
    let total = units.into_iter().filter_map(nanos).reduce(|a, b| a + b)?;
    Some(if (part(1) == Some("-")) != (part(6) == Some("-")) { -total } else { total })
}

impl From<i64> for Length {
    fn from(nanos: i64) -> Self {
        Self::Nanos(nanos.into())
    }
}

impl From<Duration> for Length {
    fn from(duration: Duration) -> Self {
        Self::Nanos(duration.as_nanos() as i128)
    }
}

impl From<TimeDelta> for Length {
    fn from(delta: TimeDelta) -> Self {
        Self::Nanos(
            i128::from(delta.num_seconds()) * 1_000_000_000 + i128::from(delta.subsec_nanos()),
        )
    }
}

impl From<&str> for Length {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}
