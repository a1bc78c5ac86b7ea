//! A timestamp together with what its Arrow type says about it.

use std::fmt;

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, IntervalMonthDayNano as Interval, TimeUnit};
use chrono::{DateTime, Months, NaiveDateTime, Offset, TimeZone, Timelike};
use datafusion::common::{Result, exec_datafusion_err, exec_err};

use super::{DAY, SECOND, clock_text, date_text, out_of_range};

#[derive(Clone, Copy, Debug)]
pub enum Zone {
    /// Seconds east of Greenwich.
    Fixed(i32),
    Named(Tz),
}

impl Zone {
    /// Reads an offset such as `-05:00`, or a name such as `Europe/Paris`.
    pub fn parse(text: &str) -> Result<Self> {
        if ["utc", "z", "gmt"].iter().any(|name| text.eq_ignore_ascii_case(name)) {
            return Ok(Self::Fixed(0));
        }
        let unknown = || exec_datafusion_err!("time zone \"{text}\" not recognized");
        let Some(digits) = text.strip_prefix(['+', '-']) else {
            return text.parse().map(Self::Named).map_err(|_| unknown());
        };
        let (hours, minutes) = match digits.split_once(':') {
            Some(parts) => parts,
            None if digits.len() == 4 => digits.split_at_checked(2).ok_or_else(unknown)?,
            None => (digits, "0"),
        };
        let (Ok(hours @ 0..=15), Ok(minutes @ 0..=59)) =
            (hours.parse::<i32>(), minutes.parse::<i32>())
        else {
            return Err(unknown());
        };
        let seconds = (hours * 60 + minutes) * 60;
        Ok(Self::Fixed(if text.starts_with('-') { -seconds } else { seconds }))
    }

    /// A zone as a user writes it. An abbreviation stands for one offset, all the year round.
    pub fn written(text: &str) -> Result<Self> {
        let hours = match text.to_ascii_uppercase().as_str() {
            "PST" => -8,
            "PDT" | "MST" => -7,
            "MDT" | "CST" => -6,
            "CDT" | "EST" => -5,
            "EDT" => -4,
            "WET" => 0,
            "BST" | "CET" | "MET" => 1,
            "CEST" | "EET" => 2,
            "EEST" => 3,
            "JST" => 9,
            _ => return Self::parse(text),
        };
        Ok(Self::Fixed(hours * 3_600))
    }

    /// The offset in force at an instant, both in seconds.
    fn offset_at(self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => offset.into(),
            Self::Named(zone) => DateTime::from_timestamp(instant, 0).map_or(0, |utc| {
                zone.offset_from_utc_datetime(&utc.naive_utc()).fix().local_minus_utc().into()
            }),
        }
    }

    /// The offset of a wall-clock time. PostgreSQL gives a repeated time the offset after the
    /// change of clocks, and a skipped time the offset before it.
    fn offset_of_wall(self, wall: i64) -> i64 {
        let day = DAY / SECOND;
        let after = self.offset_at(wall.saturating_add(day));
        if self.offset_at(wall.saturating_sub(after)) == after {
            after
        } else {
            self.offset_at(wall.saturating_sub(day))
        }
    }
}

/// The unit and zone of a timestamp or duration type.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub per_second: i64,
    pub zone: Option<Zone>,
}

impl Clock {
    pub const PLAIN: Self = Self { per_second: 1_000_000, zone: None };
    pub const UTC: Self = Self { per_second: 1_000_000, zone: Some(Zone::Fixed(0)) };

    pub fn of(data_type: &DataType) -> Result<Self> {
        let (unit, zone) = match data_type {
            DataType::Timestamp(unit, zone) => (unit, zone.as_deref()),
            DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => {
                (unit, None)
            }
            _ => return Ok(Self::PLAIN),
        };
        let per_second = match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => SECOND,
        };
        Ok(Self { per_second, zone: zone.map(Zone::parse).transpose()? })
    }

    pub fn per_day(self) -> i64 {
        self.per_second * (DAY / SECOND)
    }

    /// The nearest whole number of ticks.
    pub fn ticks_in(self, nanoseconds: i64) -> i64 {
        let nearest = |tick: i64| nanoseconds / tick + nanoseconds % tick * 2 / tick;
        match self.per_second {
            SECOND => nanoseconds,
            // The usual unit is spelled out, so that the compiler need not divide.
            1_000_000 => nearest(1_000),
            per_second => nearest(SECOND / per_second),
        }
    }

    pub fn stamp(self, ticks: i64) -> Stamp {
        Stamp { ticks, clock: self }
    }

    /// The timestamp at which a wall clock in this zone shows so many ticks.
    pub fn at_wall(self, wall: Option<i64>) -> Result<Stamp> {
        let ticks = wall.and_then(|wall| match self.zone {
            None | Some(Zone::Fixed(0)) => Some(wall),
            Some(zone) => {
                let offset = zone.offset_of_wall(wall.div_euclid(self.per_second));
                wall.checked_sub(offset * self.per_second)
            }
        });
        ticks.map(|ticks| self.stamp(ticks)).ok_or_else(|| out_of_range("timestamp"))
    }

    pub fn at_local(self, local: Option<NaiveDateTime>) -> Result<Stamp> {
        self.at_wall(local.and_then(|local| {
            let whole = local.and_utc().timestamp().checked_mul(self.per_second)?;
            whole.checked_add(self.ticks_in(local.nanosecond().into()))
        }))
    }
}

/// Ticks since 1970. The greatest and least are PostgreSQL's `infinity` and `-infinity`.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub ticks: i64,
    pub clock: Clock,
}

impl Stamp {
    pub fn is_finite(self) -> bool {
        self.ticks != i64::MAX && self.ticks != i64::MIN
    }

    /// Seconds east of Greenwich.
    pub fn offset(self) -> i64 {
        match self.clock.zone {
            None => 0,
            Some(Zone::Fixed(offset)) => offset.into(),
            Some(zone) => zone.offset_at(self.ticks.div_euclid(self.clock.per_second)),
        }
    }

    /// The ticks that a wall clock in the zone shows.
    pub fn wall(self) -> Result<i64> {
        if !self.is_finite() {
            return exec_err!("cannot compute with an infinite date or timestamp");
        }
        let offset = self.offset() * self.clock.per_second;
        self.ticks.checked_add(offset).ok_or_else(|| out_of_range("timestamp"))
    }

    pub fn local(self) -> Result<NaiveDateTime> {
        let (wall, per_second) = (self.wall()?, self.clock.per_second);
        let nanoseconds = wall.rem_euclid(per_second) * (SECOND / per_second);
        DateTime::from_timestamp(wall.div_euclid(per_second), nanoseconds as u32)
            .map(|moment| moment.naive_utc())
            .ok_or_else(|| out_of_range("timestamp"))
    }

    /// Adds months and then days on the calendar, and last the elapsed time.
    pub fn plus(mut self, interval: Interval) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let clock = self.clock;
        if interval.months != 0 {
            let (local, months) = (self.local()?, Months::new(interval.months.unsigned_abs()));
            self = clock.at_local(match interval.months > 0 {
                true => local.checked_add_months(months),
                false => local.checked_sub_months(months),
            })?;
        }
        if interval.days != 0 {
            let (wall, days) = (self.wall()?, clock.per_day().checked_mul(interval.days.into()));
            self = clock.at_wall(days.and_then(|days| wall.checked_add(days)))?;
        }
        let ticks = self.ticks.checked_add(clock.ticks_in(interval.nanoseconds));
        ticks.map(|ticks| clock.stamp(ticks)).ok_or_else(|| out_of_range("timestamp"))
    }

    /// The zone's offset as PostgreSQL writes it: `+00`, `+05:30`.
    pub fn offset_text(self) -> String {
        let (sign, minutes) = (if self.offset() < 0 { '-' } else { '+' }, self.offset().abs() / 60);
        match minutes % 60 {
            0 => format!("{sign}{:02}", minutes / 60),
            rest => format!("{sign}{:02}:{rest:02}", minutes / 60),
        }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Ok(local) = self.local() else {
            return f.write_str(if self.ticks > 0 { "infinity" } else { "-infinity" });
        };
        let time = u64::from(local.num_seconds_from_midnight()) * SECOND as u64;
        write!(
            f,
            "{} {}",
            date_text(local.date()),
            clock_text(time + u64::from(local.nanosecond()))
        )?;
        self.clock.zone.map_or(Ok(()), |_| f.write_str(&self.offset_text()))
    }
}

/// The time between two timestamps, in their ticks. Unlike an interval it has one order, so it
/// sorts, groups and averages as a number does.
#[derive(Clone, Copy, Debug)]
pub struct Elapsed(pub i64);
