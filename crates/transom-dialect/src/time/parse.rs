//! Dates, times and timestamps from text, in the spellings that PostgreSQL reads by default.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::{DAY, HOUR, MINUTE, SECOND, Zone};

/// Splits off the leading characters that pass the test, ignoring blanks before them.
pub fn take(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}

/// The nanoseconds in `H:MM`, `H:MM:SS` or `H:MM:SS.fraction`, with any number of hours.
pub fn clock(text: &str) -> Option<i64> {
    let mut parts = text.splitn(3, ':');
    let hours: u32 = parts.next()?.parse().ok()?;
    let minutes: u8 = parts.next()?.parse().ok().filter(|minutes| *minutes < 60)?;
    let seconds: f64 = parts.next().unwrap_or("0").parse().ok()?;
    let within_hour =
        i64::from(minutes) * MINUTE + (seconds.min(61.0) * SECOND as f64).round() as i64;
    i64::from(hours).checked_mul(HOUR)?.checked_add(within_hour).filter(|_| seconds < 61.0)
}

/// The nanoseconds since midnight, and the zone if one follows.
pub fn time(text: &str) -> Option<(i64, Option<Zone>)> {
    let (digits, rest) = take(text, |c| c.is_ascii_digit() || c == ':' || c == '.');
    let mut time = clock(digits).filter(|time| *time <= DAY)?;
    let mut rest = rest.trim();
    let (word, after) = take(rest, |c| c.is_ascii_alphabetic());
    if let Some(half) = ["am", "pm"].iter().position(|half| word.eq_ignore_ascii_case(half)) {
        time = (time < 13 * HOUR).then_some(time % (12 * HOUR) + half as i64 * 12 * HOUR)?;
        rest = after.trim();
    }
    Some((time, if rest.is_empty() { None } else { Some(Zone::written(rest).ok()?) }))
}

/// The wall-clock time, and the zone if one follows.
pub fn timestamp(text: &str) -> Option<(NaiveDateTime, Option<Zone>)> {
    let text = text.trim();
    let Some(colon) = text.find(':') else {
        return Some((date(text)?.into(), None));
    };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let (time, zone) = time(&text[day.len()..])?;
    let midnight = date(day.strip_suffix([' ', 'T'])?.trim_end())?.and_time(NaiveTime::MIN);
    Some((midnight.checked_add_signed(TimeDelta::nanoseconds(time))?, zone))
}

fn date(text: &str) -> Option<NaiveDate> {
    const SPELLINGS: [&str; 11] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%m/%d/%Y",
        "%m-%d-%Y",
        "%Y%m%d",
        "%B %d, %Y",
        "%B %d %Y",
        "%d %B %Y",
        "%d-%B-%Y",
        "%Y-%B-%d",
    ];
    // A year needs its four digits: `01/02/03` could mean anything.
    let whole_year =
        |date: &NaiveDate| date.year() > 999 || text.contains(&format!("{:04}", date.year()));
    let iso = text.parse().ok().into_iter();
    iso.chain(
        SPELLINGS.iter().filter_map(|spelling| NaiveDate::parse_from_str(text, spelling).ok()),
    )
    .find(whole_year)
}
