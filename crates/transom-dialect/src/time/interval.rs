//! Intervals: months, days and nanoseconds, which PostgreSQL keeps apart.

use arrow::datatypes::IntervalMonthDayNano as Interval;
use chrono::{Datelike, NaiveDateTime};
use datafusion::common::{Result, exec_datafusion_err};

use super::{Clock, DAY, SECOND, Unit, clock_text, out_of_range, parse};

/// Builds an interval from parts that may be too large.
pub fn new(months: i128, days: i128, nanoseconds: i128) -> Result<Interval> {
    match (months.try_into(), days.try_into(), nanoseconds.try_into()) {
        (Ok(months), Ok(days), Ok(nanoseconds)) => Ok(Interval::new(months, days, nanoseconds)),
        _ => Err(out_of_range("interval")),
    }
}

pub fn add(left: Interval, right: Interval) -> Result<Interval> {
    left.checked_add(right).ok_or_else(|| out_of_range("interval"))
}

pub fn negate(interval: Interval) -> Result<Interval> {
    interval.checked_neg().ok_or_else(|| out_of_range("interval"))
}

/// The nanoseconds by which intervals compare: a month counts as 30 days.
pub fn length(interval: Interval) -> i128 {
    let days = i128::from(interval.months) * 30 + i128::from(interval.days);
    days * i128::from(DAY) + i128::from(interval.nanoseconds)
}

/// Elapsed time as whole days and the rest.
pub fn from_ticks(ticks: i64, clock: Clock) -> Result<Interval> {
    let rest = ticks % clock.per_day() * (SECOND / clock.per_second);
    new(0, (ticks / clock.per_day()).into(), rest.into())
}

/// Multiplies each part. A fraction of a month spills into days, and one of a day into hours.
pub fn scale(interval: Interval, factor: f64) -> Result<Interval> {
    if factor.fract() == 0.0 && factor.abs() < 1e18 {
        let times = |part: i64| i128::from(part) * factor as i128;
        let (months, days) = (interval.months.into(), interval.days.into());
        return new(times(months), times(days), times(interval.nanoseconds));
    }
    if !factor.is_finite() {
        return Err(out_of_range("interval"));
    }
    let to_millionths = |value: f64| (value * 1e6).round_ties_even() / 1e6;
    let (months, days) = (f64::from(interval.months) * factor, f64::from(interval.days) * factor);
    let spilled_days = to_millionths(months.fract() * 30.0);
    let spilled_seconds = to_millionths((days.fract() + spilled_days.fract()) * 86_400.0);
    let whole_days = days.trunc() + spilled_days.trunc() + (spilled_seconds / 86_400.0).trunc();
    let micros = interval.nanoseconds as f64 / 1e3 * factor + spilled_seconds % 86_400.0 * 1e6;
    let nanoseconds = (micros.round_ties_even() as i128).saturating_mul(1_000);
    new(months as i128, whole_days as i128, nanoseconds)
}

/// Moves whole multiples of `size` from `small` into `large`, leaving both with one sign.
pub fn carry(large: i128, small: i128, size: i64) -> (i128, i128) {
    let total = large * i128::from(size) + small;
    (total / i128::from(size), total % i128::from(size))
}

/// The years, months, days and time from `start` to `end`, as a person would count them.
pub fn age(end: NaiveDateTime, start: NaiveDateTime) -> Result<Interval> {
    if end < start {
        return negate(age(start, end)?);
    }
    let mut months = (end.year() - start.year()) * 12 + end.month() as i32 - start.month() as i32;
    let mut days = end.day() as i32 - start.day() as i32;
    let mut time = (end.time() - start.time()).num_nanoseconds().unwrap_or_default();
    if time < 0 {
        (days, time) = (days - 1, time + DAY);
    }
    if days < 0 {
        (months, days) = (months - 1, days + i32::from(start.num_days_in_month()));
    }
    Ok(Interval::new(months, days, time))
}

/// `1 year 2 mons 3 days 04:05:06`.
pub fn to_text(interval: Interval) -> String {
    let parts =
        [(interval.months / 12, "year"), (interval.months % 12, "mon"), (interval.days, "day")];
    let mut words = Vec::new();
    let mut after_negative = false;
    for (count, unit) in parts.into_iter().filter(|(count, _)| *count != 0) {
        let sign = if after_negative && count > 0 { "+" } else { "" };
        words.push(format!("{sign}{count} {unit}{}", if count == 1 { "" } else { "s" }));
        after_negative = count < 0;
    }
    let time = interval.nanoseconds;
    if time != 0 || words.is_empty() {
        let plus = if after_negative { "+" } else { "" };
        let sign = if time < 0 { "-" } else { plus };
        words.push(format!("{sign}{}", clock_text(time.unsigned_abs())));
    }
    words.join(" ")
}

/// Reads `2 days 03:00`, `1.5 hours ago`, `1-6`, `90` (seconds) or ISO 8601's `P1DT2H`.
pub fn from_text(text: &str) -> Result<Interval> {
    read(&text.trim().to_ascii_lowercase())
        .ok_or_else(|| exec_datafusion_err!("invalid input syntax for type interval: \"{text}\""))
}

fn read(text: &str) -> Option<Interval> {
    if let Some(earlier) = text.strip_suffix(" ago") {
        return read(earlier)?.checked_neg();
    }
    if let Some(iso) = text.strip_prefix('p') {
        let (date, time) = iso.split_once('t').unwrap_or((iso, ""));
        return read(&format!("{}{time}", date.replace('m', "mon")));
    }
    let mut rest = text.trim_start_matches(['@', ' ']);
    let mut total = (!rest.is_empty()).then_some(Interval::ZERO)?;
    while !rest.is_empty() {
        let (sign, unsigned) = match rest.strip_prefix('-') {
            Some(unsigned) => (-1, unsigned),
            None => (1, rest.strip_prefix('+').unwrap_or(rest)),
        };
        let (number, after) = parse::take(unsigned, |c| c.is_ascii_digit() || ".:-".contains(c));
        let (word, after) = parse::take(after, |c| c.is_ascii_alphabetic());
        rest = after.trim_start_matches([' ', ',']);
        let part = if number.contains(':') && word.is_empty() {
            Interval::new(0, 0, parse::clock(number)?)
        } else if let Some((years, months)) = number.split_once('-') {
            let months =
                years.parse::<i32>().ok()?.checked_mul(12)?.checked_add(months.parse().ok()?);
            Interval::new(months.filter(|_| word.is_empty())?, 0, 0)
        } else {
            let unit = match word {
                "" if rest.is_empty() => Unit::Second,
                "" => Unit::Day,
                word => Unit::named(word)?,
            };
            count_of(unit, number)?
        };
        total = total.checked_add(part.checked_mul(Interval::new(sign, sign, sign.into()))?)?;
    }
    Some(total)
}

fn count_of(unit: Unit, number: &str) -> Option<Interval> {
    let (count, one): (f64, _) = (number.parse().ok()?, unit.interval());
    match one {
        Interval { months: 12.., .. } => {
            new((count * f64::from(one.months)).round_ties_even() as i128, 0, 0).ok()
        }
        // Nanoseconds that are written are kept.
        Interval { nanoseconds: 1..=SECOND, .. } => {
            let whole = (count.trunc() as i128).checked_mul(one.nanoseconds.into())?;
            new(0, 0, whole.checked_add((count.fract() * one.nanoseconds as f64).round() as i128)?)
                .ok()
        }
        _ => scale(one, count).ok(),
    }
}
