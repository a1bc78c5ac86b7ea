//! Adds intervals to instants as PostgreSQL does: months, then days, both on the local calendar,
//! then the time.
//!
//! The calendar is slow, but nearly always moves all the instants of a day alike. It does so if
//! the day's first and last second move equally far and meet the same offsets from UTC on the way,
//! since no zone changes its clocks and changes them back within a day.

use std::ops::Range;

use arrow::array::timezone::Tz;
use chrono::{
    DateTime, FixedOffset, LocalResult, Months, NaiveDateTime, Offset, TimeDelta, TimeZone,
};

use crate::column::{NANOS_PER_DAY, Span};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Moves instants, given as nanoseconds since 1970. It is fastest on those that come in order.
pub(super) struct Calendar {
    zone: Option<Tz>,
    /// The day of the latest instant, and the span that it was moved by.
    latest: (Range<i128>, Span),
    /// Once a second instant has come on that day, the route that all of them take, if there is one.
    shared: Option<Option<Route>>,
}

/// What months and days do to an instant.
#[derive(Clone, Copy, PartialEq)]
struct Route {
    seconds: i64,
    /// The offsets before and after adding the months, and then the days.
    offsets: [Option<[FixedOffset; 2]>; 2],
}

impl Calendar {
    pub(super) fn new(zone: Option<Tz>) -> Self {
        Self { zone, latest: (0..0, Span::default()), shared: None }
    }

    pub(super) fn shift(&mut self, nanos: i128, span: Span) -> i128 {
        let (zone, (day, latest_span)) = (self.zone, &self.latest);
        let route = |nanos| route(nanos, span, zone);
        let shared = if day.contains(&nanos) && span == *latest_span {
            let of_day = || route(day.start).filter(|&first| Some(first) == route(day.end - 1));
            *self.shared.get_or_insert_with(of_day)
        } else {
            let midnight = nanos - nanos.rem_euclid(NANOS_PER_DAY);
            (self.latest, self.shared) = ((midnight..midnight + NANOS_PER_DAY, span), None);
            None
        };
        match shared.or_else(|| route(nanos)) {
            Some(route) => nanos + i128::from(route.seconds) * NANOS_PER_SECOND + span.nanos,
            // The calendar ends 260,000 years from now. Beyond that a month is simply 30 days.
            None => nanos + span.total_nanos(),
        }
    }
}

fn route(nanos: i128, span: Span, zone: Option<Tz>) -> Option<Route> {
    let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok()?;
    let mut instant = DateTime::from_timestamp(seconds, 0)?.naive_utc();
    let mut offsets = [None; 2];
    if span.months != 0 {
        let months = Months::new(span.months.unsigned_abs().try_into().ok()?);
        (instant, offsets[0]) = locally(instant, zone, |time| match span.months < 0 {
            true => time.checked_sub_months(months),
            false => time.checked_add_months(months),
        })?;
    }
    if span.days != 0 {
        let days = TimeDelta::try_days(span.days)?;
        (instant, offsets[1]) = locally(instant, zone, |time| time.checked_add_signed(days))?;
    }
    Some(Route { seconds: instant.and_utc().timestamp() - seconds, offsets })
}

/// Changes the local time of an instant, and gives its offsets before and after. A time that a clock
/// change skips takes the offset from before the change, and one that it repeats the one from after.
fn locally(
    instant: NaiveDateTime,
    zone: Option<Tz>,
    change: impl Fn(NaiveDateTime) -> Option<NaiveDateTime>,
) -> Option<(NaiveDateTime, Option<[FixedOffset; 2]>)> {
    let Some(zone) = zone else { return Some((change(instant)?, None)) };
    let before = zone.offset_from_utc_datetime(&instant).fix();
    let local = change(instant.checked_add_offset(before)?)?;
    let after = match zone.offset_from_local_datetime(&local) {
        LocalResult::Single(offset) | LocalResult::Ambiguous(_, offset) => offset.fix(),
        LocalResult::None => {
            zone.offset_from_utc_datetime(&local.checked_sub_signed(TimeDelta::days(1))?).fix()
        }
    };
    Some((local.checked_sub_offset(after)?, Some([before, after])))
}
