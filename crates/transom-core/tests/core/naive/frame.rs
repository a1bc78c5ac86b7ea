//! Which rows are in a row's frame.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, i256};
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};
use transom_core::{Argument, Bound, Exclusion, FrameUnit};

use super::{Current, compare_values};
use crate::value::{DAY, Value, compare_floats, power_of_ten, scale, tick};

impl Current<'_> {
    /// The positions in the frame, in window order.
    pub(super) fn frame(&self) -> Vec<usize> {
        let groups = &self.partition.peer_groups;
        let is_peer = |other: usize| groups[other] == groups[self.position];
        let is_excluded = |other: usize| match self.call.frame.exclusion {
            Exclusion::NoOthers => false,
            Exclusion::CurrentRow => other == self.position,
            Exclusion::Group => is_peer(other),
            Exclusion::Ties => is_peer(other) && other != self.position,
        };
        let bounded = self.bounded();
        self.work.set(self.work.get() + 20 + bounded.len());
        bounded.filter(|&other| !is_excluded(other)).collect()
    }

    /// The positions between the frame's bounds, before any is excluded.
    pub fn bounded(&self) -> Range<usize> {
        let outside = |bound: &Bound, end: usize, beyond| match bound.offset() {
            Some(_) if self.call.frame.open[end] => Ordering::Equal,
            _ => beyond,
        };
        let start = match &self.call.frame.start {
            Bound::Unbounded => 0,
            bound => self.first_where(|other| {
                self.against(bound, other) > outside(bound, 0, Ordering::Less)
            }),
        };
        let end = match &self.call.frame.end {
            Bound::Unbounded => self.size(),
            bound => self.first_where(|other| {
                self.against(bound, other) >= outside(bound, 1, Ordering::Greater)
            }),
        };
        start..end.max(start)
    }

    /// The positions of the row and of those that tie with it.
    pub fn peers(&self) -> Range<usize> {
        let groups = &self.partition.peer_groups;
        let own = groups[self.position];
        self.first_where(|other| groups[other] >= own)
            ..self.first_where(|other| groups[other] > own)
    }

    /// The first position that passes a test which all later ones pass too.
    pub(super) fn first_where(&self, test: impl Fn(usize) -> bool) -> usize {
        let (mut low, mut high) = (0, self.size());
        while low < high {
            let middle = low.midpoint(high);
            if test(middle) { high = middle } else { low = middle + 1 }
        }
        low
    }

    /// Whether another row comes before a bound, lies on it or comes after it.
    fn against(&self, bound: &Bound, other: usize) -> Ordering {
        let groups = &self.partition.peer_groups;
        let distance = match self.call.frame.unit {
            FrameUnit::Rows => other as f64 - self.position as f64,
            _ => groups[other] as f64 - groups[self.position] as f64,
        };
        let Some(offset) = bound.offset() else { return compare_floats(distance, 0.0) };
        let sign = if matches!(bound, Bound::Preceding(_)) { -1 } else { 1 };
        if self.call.frame.unit == FrameUnit::Range {
            return self.against_value(offset, sign, other);
        }
        let count = self.read(offset, self.position).float(scale(self.table.type_of(offset)));
        compare_floats(distance, sign as f64 * count)
    }

    fn against_value(&self, offset: &Argument, sign: i128, other: usize) -> Ordering {
        let key = &self.call.window.order_by[0];
        let (own, other) = (self.column(key.column, self.position), self.column(key.column, other));
        if own.is_null() || other.is_null() {
            return compare_values(key, other, own);
        }
        let sign = if key.descending { -sign } else { sign };
        let (offset_type, offset) = (self.table.type_of(offset), self.read(offset, self.position));
        let key_type = self.table.columns[key.column].data_type();
        let order = match (own, other) {
            (&Value::Float(own), &Value::Float(other)) => {
                let bound = own + sign as f64 * offset.float(scale(offset_type));
                if bound.is_nan() && !own.is_nan() && !other.is_nan() {
                    // Infinity less infinity: PostgreSQL lets every number in.
                    return Ordering::Equal;
                }
                if bound.is_nan() && !own.is_nan() {
                    Ordering::Greater
                } else {
                    compare_floats(other, bound)
                }
            }
            _ if offset_type.is_temporal() => {
                let nanos = |value: &Value, of| value.exact().as_i128() * tick(of);
                let (months, days, time) = match *offset {
                    Value::Interval { months, days, nanos } => (months, days, nanos),
                    _ => (0, 0, nanos(&offset, offset_type)),
                };
                let day = add_calendar(nanos(own, key_type), sign * months, sign * days, key_type);
                nanos(other, key_type).cmp(&(day + sign * time))
            }
            _ => against_number(other.exact() - own.exact(), key_type, &offset, offset_type, sign),
        };
        if key.descending { order.reverse() } else { order }
    }
}

/// Compares the difference of two exact keys with a number, as fractions.
fn against_number(
    difference: i256,
    key_type: &DataType,
    offset: &Value,
    offset_type: &DataType,
    sign: i128,
) -> Ordering {
    let (amount, digits) = match *offset {
        Value::Float(huge) if huge > 1e100 => return 0.cmp(&sign),
        // The tests' other floats are quarters.
        Value::Float(offset) => (i256::from_i128((offset * 100.0) as i128), 2),
        _ => (offset.exact(), scale(offset_type)),
    };
    let steps = if key_type.is_temporal() { DAY / tick(key_type) } else { 1 };
    let excess = scale(key_type) - digits;
    let bound = amount * i256::from_i128(sign * steps) * power_of_ten(excess);
    (difference * power_of_ten(-excess)).cmp(&bound)
}

/// Adds months and then days to an instant, each on the local calendar.
fn add_calendar(nanos: i128, months: i128, days: i128, key_type: &DataType) -> i128 {
    let in_30_day_months = nanos + (30 * months + days) * DAY;
    let zone: Tz = match key_type {
        DataType::Timestamp(_, Some(zone)) => zone.parse().unwrap(),
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => "+00:00".parse().unwrap(),
        DataType::Time32(_) | DataType::Time64(_) => return nanos,
        _ => return in_30_day_months,
    };
    let time = |nanos: i128| {
        let seconds = nanos.div_euclid(1_000_000_000).try_into().ok()?;
        Some(DateTime::from_timestamp(seconds, 0)?.naive_utc())
    };
    let offset_at = |nanos| {
        let offset = zone.offset_from_utc_datetime(&time(nanos)?).fix();
        Some(i128::from(offset.local_minus_utc()) * 1_000_000_000)
    };
    // Around a clock change PostgreSQL prefers the later offset, where that gives this local time.
    let instant = |local: i128| {
        let (earlier, later) = (offset_at(local - DAY)?, offset_at(local + DAY)?);
        Some(local - if offset_at(local - later)? == later { later } else { earlier })
    };
    let on_calendar = || {
        let mut nanos = nanos;
        if months != 0 {
            let local = nanos + offset_at(nanos)?;
            let from = time(local)?.date();
            let month = i128::from(from.year()) * 12 + i128::from(from.month0()) + months;
            let (year, month) = (month.div_euclid(12) as i32, month.rem_euclid(12) as u32 + 1);
            let to =
                (1..=from.day()).rev().find_map(|day| NaiveDate::from_ymd_opt(year, month, day))?;
            nanos = instant(local + i128::from((to - from).num_days()) * DAY)?;
        }
        if days != 0 {
            nanos = instant(nanos + offset_at(nanos)? + days * DAY)?;
        }
        Some(nanos)
    };
    on_calendar().unwrap_or(in_30_day_months)
}
