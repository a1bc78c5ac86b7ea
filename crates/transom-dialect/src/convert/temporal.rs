//! Casts among dates and timestamps, and among intervals, durations and times.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Int32Type, Int64Type, IntervalMonthDayNano as Interval, IntervalMonthDayNanoType,
    TimeUnit,
};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::interval_arithmetic::Interval as Range;

use super::{Conversion, Misfit};
use crate::time::{Clock, DAY, SECOND, Stamp, Zone, interval, out_of_range};
use crate::types::{self, INTERVAL, is_date, is_moment};

pub fn convert(array: &ArrayRef, conversion: &Conversion) -> Result<ArrayRef> {
    let (from, to) = (array.data_type(), &conversion.to);
    let (source, target) = (Clock::of(from)?, Clock::of(to)?);
    match from {
        _ if is_date(from) => {
            let days = types::ticks(&cast(array, &DataType::Date32)?)?;
            let seconds = Clock { per_second: 1, zone: None };
            let stamp = |days: i64| match days as i32 {
                i32::MAX => Ok(seconds.stamp(i64::MAX)),
                i32::MIN => Ok(seconds.stamp(i64::MIN)),
                _ => Ok(seconds.stamp(days * seconds.per_day())),
            };
            moments(conversion, &days, stamp)
        }
        DataType::Timestamp(..) => {
            moments(conversion, &types::ticks(array)?, |ticks| Ok(source.stamp(ticks)))
        }
        DataType::Interval(_) => {
            let intervals = cast(array, &INTERVAL)?;
            spans(conversion, intervals.as_primitive::<IntervalMonthDayNanoType>(), Ok)
        }
        _ if matches!(to, DataType::Duration(_)) => {
            let rescale = |ticks| fit(conversion, rescale(ticks, source, target), ticks);
            conversion.each::<_, Int64Type>(&types::ticks(array)?, rescale)
        }
        _ => spans(conversion, &types::ticks(array)?, |ticks| interval::from_ticks(ticks, source)),
    }
}

/// Makes dates or timestamps of values that can be read as timestamps.
pub fn moments<Value>(
    conversion: &Conversion,
    values: impl IntoIterator<Item = Option<Value>>,
    read: impl Fn(Value) -> Result<Stamp>,
) -> Result<ArrayRef> {
    if is_date(&conversion.to) {
        let days = |stamp: Stamp| match stamp.ticks {
            i64::MAX => Ok(i32::MAX),
            i64::MIN => Ok(i32::MIN),
            _ => (stamp.wall()?.div_euclid(stamp.clock.per_day()).try_into())
                .map_err(|_| out_of_range("date")),
        };
        let dates = Conversion { to: DataType::Date32, ..conversion.clone() };
        return conversion
            .by_arrow(&dates.each::<_, Int32Type>(values, |value| days(read(value)?))?);
    }
    let target = Clock::of(&conversion.to)?;
    conversion.each::<_, Int64Type>(values, |value| {
        let stamp = read(value)?;
        let ticks = match (stamp.clock.zone, target.zone) {
            _ if !stamp.is_finite() => Some(stamp.ticks),
            (Some(_), Some(_)) => rescale(stamp.ticks, stamp.clock, target),
            _ => rescale(stamp.wall()?, stamp.clock, target)
                .and_then(|wall| target.at_wall(Some(wall)).ok())
                .map(|stamp| stamp.ticks),
        };
        fit(conversion, ticks, stamp.ticks)
    })
}

/// Makes intervals, durations or times of values that can be read as intervals.
pub fn spans<Value>(
    conversion: &Conversion,
    values: impl IntoIterator<Item = Option<Value>>,
    read: impl Fn(Value) -> Result<Interval>,
) -> Result<ArrayRef> {
    let via = |to| Conversion { to, ..conversion.clone() };
    match conversion.to {
        DataType::Interval(_) => {
            conversion.by_arrow(&via(INTERVAL).each::<_, IntervalMonthDayNanoType>(values, read)?)
        }
        DataType::Duration(_) => {
            let tick = i128::from(SECOND / Clock::of(&conversion.to)?.per_second);
            conversion.each::<_, Int64Type>(values, |value| {
                let ticks = interval::length(read(value)?) / tick;
                fit(conversion, ticks.try_into().ok(), ticks.signum() as i64)
            })
        }
        _ => {
            let times = via(DataType::Time64(TimeUnit::Nanosecond));
            let time = |value| Ok(read(value)?.nanoseconds.rem_euclid(DAY));
            conversion.by_arrow(&times.each::<_, Int64Type>(values, time)?)
        }
    }
}

/// The nearest count of the target's ticks.
fn rescale(ticks: i64, source: Clock, target: Clock) -> Option<i64> {
    if target.per_second >= source.per_second {
        return ticks.checked_mul(target.per_second / source.per_second);
    }
    let ratio = source.per_second / target.per_second;
    // PostgreSQL rounds a half away from the start of 2000.
    let half = ratio / 2 - i64::from(ticks / source.per_second < 946_684_800);
    Some(ticks.checked_add(half)?.div_euclid(ratio))
}

fn fit(conversion: &Conversion, ticks: Option<i64>, sign: i64) -> Result<i64> {
    let clamped = if sign > 0 { i64::MAX } else { i64::MIN };
    let ticks = ticks.or((conversion.misfit == Misfit::Clamp).then_some(clamped));
    ticks.ok_or_else(|| out_of_range(&types::name(&conversion.to)))
}

/// The half-open range of operands that convert to `value`. A filter on the conversion then becomes
/// one on the column itself, which a file's statistics can answer.
pub fn preimage(conversion: &Conversion, value: &ScalarValue) -> Option<Range> {
    let tick = |data_type: &DataType| match Clock::of(data_type).ok()? {
        _ if *data_type == DataType::Date32 => Some(i128::from(DAY)),
        _ if !is_moment(data_type) || is_date(data_type) => None,
        Clock { per_second, zone: None | Some(Zone::Fixed(0)) } => {
            Some((SECOND / per_second).into())
        }
        _ => None,
    };
    let (from, to) = (&conversion.from, &conversion.to);
    let (source, target) = (tick(from)?, tick(to)?);
    let ticks = types::ticks(&value.to_array().ok()?).ok()?.iter().next()??;
    let start = i128::from(ticks) * target;
    // A date holds all the instants of its day. A coarser timestamp would round them.
    let width = if is_date(to) { target } else { (source >= target).then_some(1)? };
    let bound = |nanoseconds: i128| {
        let ticks = i64::try_from(-(-nanoseconds).div_euclid(source)).ok()?;
        ScalarValue::Int64(Some(ticks)).cast_to(from).ok()
    };
    let finite = ticks != i64::MAX && ticks != i64::MIN;
    Range::try_new(bound(start)?, bound(start + width)?).ok().filter(|_| finite)
}
