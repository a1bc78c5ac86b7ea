//! The distance between two dates or timestamps, in a unit or as an interval.

use std::rc::Rc;

use arrow::datatypes::IntervalMonthDayNano as Interval;
use datafusion::common::Result;
use datafusion::functions::datetime::current_date;
use datafusion::logical_expr::{Expr, Operator, ScalarUDF};

use super::calendar::month_number;
use super::{Function, Rewrite, function};
use crate::arithmetic;
use crate::time::{SECOND, Stamp, Unit, interval, out_of_range};

pub fn all() -> Vec<ScalarUDF> {
    let boundaries = ["date_diff", "datediff"].map(|name| DATE_DIFF.named(name));
    let wholes = ["timestampdiff", "timestamp_diff", "datesub"].map(|name| WHOLE_UNITS.named(name));
    let rewrites = [
        Rewrite::new("date_sub", |arguments, scope| match <[Expr; 2]>::try_from(arguments) {
            Ok([start, amount]) => arithmetic::bind(Operator::Minus, start, amount, scope),
            Err(arguments) => Ok(WHOLE_UNITS.call(arguments)),
        }),
        Rewrite::new("age", |mut arguments, _| {
            if arguments.len() == 1 {
                arguments.insert(0, current_date().call(Vec::new()));
            }
            Ok(AGE.call(arguments))
        }),
    ];
    let functions = boundaries.into_iter().chain(wholes).map(ScalarUDF::from);
    functions.chain(rewrites.map(ScalarUDF::from)).collect()
}

static AGE: Function = function!("age", |end: Stamp, start: Stamp| -> Interval {
    interval::age(end.local()?, start.local()?)
});

static DATE_DIFF: Function = function!(
    "date_diff",
    |unit: Rc<Unit>, start: Stamp, end: Stamp| -> i64 { boundaries(*unit, start, end) },
    |end: Stamp, start: Stamp| -> i64 { boundaries(Unit::Day, start, end) },
);

/// How often the unit changes on the way from `start` to `end`. Weeks are seven days each.
fn boundaries(unit: Unit, start: Stamp, end: Stamp) -> Result<i64> {
    let one = unit.interval();
    let number = |stamp: Stamp| match unit {
        Unit::Day | Unit::Week => Ok(i128::from(stamp.wall()?.div_euclid(stamp.clock.per_day()))),
        _ if unit > Unit::Week => Ok(month_number(stamp)?.div_euclid(one.months.into()).into()),
        _ => stamp.wall().map(|_| nanoseconds(stamp).div_euclid(one.nanoseconds.into())),
    };
    let count = (number(end)? - number(start)?) / i128::from(one.days.max(1));
    count.try_into().map_err(|_| out_of_range("bigint"))
}

fn nanoseconds(stamp: Stamp) -> i128 {
    i128::from(stamp.ticks) * i128::from(SECOND / stamp.clock.per_second)
}

static WHOLE_UNITS: Function =
    function!("date_sub", |unit: Rc<Unit>, start: Stamp, end: Stamp| -> i64 {
        let (one, age) = (unit.interval(), interval::age(end.local()?, start.local()?)?);
        let count = match one.months {
            0 => (nanoseconds(end) - nanoseconds(start)) / interval::length(one),
            months => (age.months / months).into(),
        };
        count.try_into().map_err(|_| out_of_range("bigint"))
    });
