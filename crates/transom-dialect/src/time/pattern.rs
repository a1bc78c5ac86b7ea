//! The templates of `to_char`, `to_date` and `to_timestamp`, such as `YYYY-MM-DD HH24:MI`.

use arrow::datatypes::IntervalMonthDayNano as Interval;
use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, Timelike, Weekday};
use datafusion::common::{Result, exec_datafusion_err, exec_err};

use super::parse::take;
use super::{HOUR, MINUTE, SECOND, Stamp, Zone};

/// Each keyword and the width that it is padded to. One that starts another comes after it.
#[rustfmt::skip]
const KEYWORDS: [(&str, usize); 32] = [
    ("YYYY", 4), ("YYY", 3), ("YY", 2), ("Y", 1), ("IYYY", 4), ("IW", 2), ("ID", 1),
    ("MONTH", 9), ("MON", 3), ("MM", 2), ("MI", 2), ("MS", 3), ("DAY", 9), ("DY", 3), ("DDD", 3),
    ("DD", 2), ("D", 1), ("HH24", 2), ("HH12", 2), ("HH", 2), ("SSSS", 1), ("SS", 2), ("US", 6),
    ("AM", 2), ("PM", 2), ("Q", 1), ("WW", 2), ("W", 1), ("CC", 2), ("J", 1), ("TZ", 0), ("OF", 0),
];
/// PostgreSQL's other keywords, which must not pass for text.
const REFUSED: [&str; 17] = [
    "Y,YYY", "IDDD", "IYY", "IY", "I", "SSSSS", "FF", "TZH", "TZM", "RM", "TM", "AD", "BC", "A.D.",
    "B.C.", "A.M.", "P.M.",
];

enum Piece {
    Text(char),
    Field(Keyword),
}

struct Keyword {
    name: &'static str,
    /// As it was written, which sets the letter case of a word.
    written: String,
    /// Zero after `FM`.
    width: usize,
    /// The `TH` or `th` that follows.
    ordinal: Option<bool>,
}

pub struct Pattern(Vec<Piece>);

impl Pattern {
    pub fn new(template: &str) -> Result<Self> {
        let (mut pieces, mut rest, mut padded) = (Vec::new(), template, true);
        while let Some(first) = rest.chars().next() {
            let starts = |name: &str| {
                let capitalised = ["Month", "Mon", "Day", "Dy"];
                rest.get(..name.len()).is_some_and(|start| {
                    start.eq_ignore_ascii_case(name)
                        && (start == name
                            || start == name.to_ascii_lowercase()
                            || capitalised.contains(&start))
                })
            };
            let keyword = KEYWORDS.iter().find(|(name, _)| starts(name));
            let matched = keyword.map_or(0, |(name, _)| name.len());
            if let Some(name) = REFUSED.iter().find(|name| name.len() > matched && starts(name)) {
                return exec_err!("the pattern {name} in \"{template}\" is not supported");
            } else if starts("FM") || starts("FX") {
                (padded, rest) = (starts("FX"), &rest[2..]);
            } else if let Some(&(name, width)) = keyword {
                let (written, after) = rest.split_at(matched);
                let ordinal = ["th", "TH"].iter().position(|th| after.starts_with(th));
                rest = &after[ordinal.map_or(0, |_| 2)..];
                let fraction = matches!(name, "MS" | "US");
                let width = if padded || fraction { width } else { 0 };
                let (written, ordinal) = (written.to_owned(), ordinal.map(|case| case == 1));
                pieces.push(Piece::Field(Keyword { name, written, width, ordinal }));
                padded = true;
            } else if first == '"' {
                let (quoted, after) = rest[1..].split_once('"').unwrap_or((&rest[1..], ""));
                pieces.extend(quoted.chars().map(Piece::Text));
                rest = after;
            } else {
                pieces.push(Piece::Text(first));
                rest = &rest[first.len_utf8()..];
            }
        }
        Ok(Self(pieces))
    }

    pub fn format(&self, stamp: Stamp) -> Result<String> {
        let local = stamp.local()?;
        let time = i64::from(local.num_seconds_from_midnight()) * SECOND;
        self.write(|keyword| {
            let word = |spelling| Ok(keyword.word(&local.format(spelling).to_string()));
            let year = i64::from(local.year());
            Ok(keyword.number(match keyword.name {
                "MONTH" => return word("%B"),
                "MON" => return word("%b"),
                "DAY" => return word("%A"),
                "DY" => return word("%a"),
                "AM" | "PM" => return word("%p"),
                "OF" => return Ok(stamp.offset_text()),
                "TZ" => match stamp.clock.zone {
                    None => return Ok(String::new()),
                    Some(Zone::Fixed(0)) => return Ok(keyword.word("UTC")),
                    Some(_) => return exec_err!("the pattern TZ is supported only in UTC; use OF"),
                },
                "YYYY" => year,
                "YYY" | "YY" | "Y" => year % 10_i64.pow(keyword.name.len() as u32),
                "CC" => (year + 99) / 100,
                "IYYY" => local.iso_week().year().into(),
                "IW" => local.iso_week().week().into(),
                "ID" => local.weekday().number_from_monday().into(),
                "Q" => local.quarter().into(),
                "MM" => local.month().into(),
                "WW" => (local.ordinal0() / 7 + 1).into(),
                "W" => (local.day0() / 7 + 1).into(),
                "DDD" => local.ordinal().into(),
                "DD" => local.day().into(),
                "D" => local.weekday().number_from_sunday().into(),
                "J" => i64::from(local.num_days_from_ce()) + 1_721_425,
                _ => keyword.time_field(time + i64::from(local.nanosecond()))?,
            }))
        })
    }

    pub fn format_interval(&self, interval: Interval) -> Result<String> {
        self.write(|keyword| {
            Ok(keyword.number(match keyword.name {
                "YYYY" => (interval.months / 12).into(),
                "MM" => (interval.months % 12).into(),
                "DD" => interval.days.into(),
                _ => keyword.time_field(interval.nanoseconds)?,
            }))
        })
    }

    fn write(&self, field: impl Fn(&Keyword) -> Result<String>) -> Result<String> {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(character) => text.push(*character),
                Piece::Field(keyword) => text += &field(keyword)?,
            }
        }
        Ok(text)
    }

    /// Reads text as loosely as PostgreSQL does: any separator stands for any other, and fields
    /// that the text leaves out have their least value.
    pub fn parse(&self, text: &str) -> Result<NaiveDateTime> {
        let invalid = || exec_datafusion_err!("\"{text}\" is no date or time of the given pattern");
        let (mut year, mut month, mut day, mut time) = (1, 1, 1, 0);
        let (mut day_of_year, mut iso_week, mut iso_day, mut afternoon) = (None, None, 1, None);
        let mut rest = text;
        for (index, piece) in self.0.iter().enumerate() {
            rest = rest.trim_start();
            let keyword = match piece {
                _ if rest.is_empty() => break,
                Piece::Field(keyword) => keyword,
                Piece::Text(expected) => {
                    let stands_in = |c: char| expected.is_alphanumeric() || !c.is_alphanumeric();
                    rest = rest.strip_prefix(stands_in).unwrap_or(rest);
                    continue;
                }
            };
            let (word, after_word) = take(rest, char::is_alphabetic);
            if let "MONTH" | "MON" | "DAY" | "DY" | "AM" | "PM" = keyword.name {
                match keyword.name {
                    "DAY" | "DY" => _ = word.parse::<Weekday>().map_err(|_| invalid())?,
                    "AM" | "PM" => afternoon = Some(word.eq_ignore_ascii_case("pm")),
                    _ => month = word.parse::<Month>().map_err(|_| invalid())?.number_from_month(),
                }
                rest = after_word;
                continue;
            }
            let mut digits = take(rest, |c| c.is_ascii_digit()).0;
            if matches!(self.0.get(index + 1), Some(Piece::Field(_))) && keyword.width > 0 {
                digits = &digits[..digits.len().min(keyword.width)];
            }
            let value: u32 = digits.parse().map_err(|_| invalid())?;
            rest = &rest[digits.len()..];
            if keyword.ordinal.is_some() {
                rest = take(rest, char::is_alphabetic).1;
            }
            let below =
                |limit, size| (value < limit).then(|| i64::from(value) * size).ok_or_else(invalid);
            match keyword.name {
                "YY" if value < 100 => year = value + if value < 70 { 2000 } else { 1900 },
                "YYYY" | "YY" | "IYYY" => year = value,
                "MM" => month = value,
                "DD" => day = value,
                "DDD" => day_of_year = Some(value),
                "IW" => iso_week = Some(value),
                "ID" => iso_day = value,
                "HH24" => time += below(24, HOUR)?,
                "HH12" | "HH" => time += below(13, HOUR)? % (12 * HOUR),
                "MI" => time += below(60, MINUTE)?,
                "SS" => time += below(60, SECOND)?,
                "MS" | "US" if digits.len() <= keyword.width => {
                    time += i64::from(value) * 10_i64.pow(9 - digits.len() as u32);
                }
                other => return exec_err!("cannot read \"{text}\" with the pattern {other}"),
            }
        }
        let year = i32::try_from(year).map_err(|_| invalid())?;
        let date = match (iso_week, day_of_year) {
            (Some(week), _) => Weekday::try_from(iso_day.wrapping_sub(1).min(7) as u8)
                .ok()
                .and_then(|weekday| NaiveDate::from_isoywd_opt(year, week, weekday)),
            (_, Some(day)) => NaiveDate::from_yo_opt(year, day),
            _ => NaiveDate::from_ymd_opt(year, month, day),
        };
        let time = time + if afternoon == Some(true) && time < 12 * HOUR { 12 * HOUR } else { 0 };
        let midnight = NaiveDateTime::from(date.ok_or_else(invalid)?);
        midnight.checked_add_signed(chrono::TimeDelta::nanoseconds(time)).ok_or_else(invalid)
    }
}

impl Keyword {
    fn time_field(&self, nanoseconds: i64) -> Result<i64> {
        Ok(match self.name {
            "HH24" => nanoseconds / HOUR,
            "HH12" | "HH" => (nanoseconds / HOUR + 11) % 12 + 1,
            "MI" => nanoseconds / MINUTE % 60,
            "SS" => nanoseconds / SECOND % 60,
            "SSSS" => nanoseconds / SECOND,
            "MS" => nanoseconds % SECOND / 1_000_000,
            "US" => nanoseconds % SECOND / 1_000,
            other => return exec_err!("the pattern {other} does not apply to an interval"),
        })
    }

    fn number(&self, value: i64) -> String {
        let mut text = format!(
            "{value:0width$}",
            width = self.width + usize::from(value < 0 && self.name != "DD")
        );
        if let Some(capitals) = self.ordinal {
            let suffix = match (value / 10 % 10, value % 10) {
                (1, _) | (_, 0 | 4..) => "th",
                (_, 1) => "st",
                (_, 2) => "nd",
                _ => "rd",
            };
            text += &if capitals { suffix.to_uppercase() } else { suffix.to_owned() };
        }
        text
    }

    fn word(&self, capitalised: &str) -> String {
        let word = if self.written == self.name {
            capitalised.to_uppercase()
        } else if self.written.starts_with(char::is_lowercase) {
            capitalised.to_lowercase()
        } else {
            capitalised.to_owned()
        };
        format!("{word:width$}", width = self.width)
    }
}
