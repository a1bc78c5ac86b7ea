//! Sums and averages.

use std::borrow::Cow;
use std::ops::Add;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, Decimal128Type, Decimal256Type,
    DecimalType, IntervalMonthDayNano, IntervalUnit, i256,
};

use super::Kind::{Aggregate as AggregateKind, Series};
use super::exact::{Exact, Huge};
use super::{Function, Typed, as_points, between_times, is_number, numbers_to_double};
use crate::column::{Column, Lane, NANOS_PER_DAY, Output, Reader, Span, decimal_scale};
use crate::fold::{Aggregate, Operator, Rows, fold};
use crate::job::Job;
use crate::{Error, Frame, Result};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        AggregateKind,
        "sum",
        &["value"],
        "The sum: exact for integers, decimals and intervals",
        sum_type,
        sum,
    ),
    Function::new(
        AggregateKind,
        "avg",
        &["value"],
        "The mean: a double for numbers, or a time or an interval",
        average_type,
        average,
    )
    .or(&["mean"]),
    Function::new(
        AggregateKind,
        "weighted_avg",
        &["value", "weight"],
        "The sum of value times weight over the sum of the weights; null if that is 0",
        numbers_to_double,
        weighted_average,
    )
    .or(&["wavg"]),
    Function::new(
        Series,
        "ratio_to_report",
        &["value"],
        "The value's share of its partition's sum; null if that is 0",
        numbers_to_double,
        ratio_to_report,
    ),
];

const INTERVAL: DataType = Interval(IntervalUnit::MonthDayNano);

fn sum_type(types: &[DataType]) -> Typed {
    Ok(match &types[0] {
        float if float.is_floating() => Float64,
        Decimal256(_, scale) => Decimal256(DECIMAL256_MAX_PRECISION, *scale),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
            Decimal128(DECIMAL128_MAX_PRECISION, *scale)
        }
        Duration(unit) => Duration(*unit),
        Interval(_) => INTERVAL,
        integer if is_number(integer) || *integer == Boolean => Int64,
        _ => return Err("numbers or intervals"),
    })
}

fn average_type(types: &[DataType]) -> Typed {
    match &types[0] {
        number if is_number(number) || *number == Boolean => Ok(Float64),
        Interval(_) => Ok(INTERVAL),
        time => between_times(time).ok_or("numbers, times or intervals"),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sum<T>(pub T);

impl<T: Lane + Add<Output = T>> Aggregate for Sum<T> {
    type Input = T;
    type State = T;

    #[inline(always)]
    fn empty(self) -> T {
        self.0
    }

    #[inline(always)]
    fn lift(self, value: T) -> T {
        value
    }

    #[inline(always)]
    fn combine(self, earlier: T, later: T) -> T {
        earlier + later
    }

    fn lift_all(self, values: Cow<'_, [T]>) -> Cow<'_, [T]> {
        values
    }
}

/// Integers that cannot overflow, however many are added.
pub(super) fn small_sum(input: Reader<i64>, present: Option<Reader<bool>>) -> Rows<Sum<i64>> {
    Rows { aggregate: Sum(0), input, present }
}

pub(super) fn overflow(job: &Job) -> Error {
    Error::Overflow(format!(
        "overflow in {}: a frame's result is out of range for {}",
        job.name(),
        job.result_type
    ))
}

pub(super) fn float_sum(input: Reader<f64>, present: Option<Reader<bool>>) -> Rows<Sum<f64>> {
    // -0.0 is the identity of addition: with 0.0, the sum of -0.0 alone would lose its sign.
    Rows { aggregate: Sum(-0.0), input, present }
}

fn sum(job: &Job) -> Result<Column> {
    let (column, result_type, context) = (job.argument(0)?, job.result_type, job.context);
    let exact = match result_type {
        Float64 => return quotients(job, &column, |_| 1.0)?.into_column(&Float64),
        Interval(_) => return intervals(job, &column, |total, _| total),
        _ => Exact::new(job, &column)?,
    };
    let saturated = |total: Huge, _| total.total().to_i128().unwrap_or(i128::MAX);
    match (exact, result_type) {
        (exact, Decimal256(precision, _)) => {
            let fits = |total| {
                Decimal256Type::is_valid_decimal_precision(total, *precision).then_some(total)
            };
            let totals =
                exact.fold(job, |total, _| i256::from_i128(total), |total, _| total.total())?;
            totals.shrink(context, fits, || overflow(job))?.into_column(result_type)
        }
        (exact @ Exact::Huge(_), Decimal128(precision, _)) => {
            let fits = |total| {
                Decimal128Type::is_valid_decimal_precision(total, *precision).then_some(total)
            };
            let totals = exact.fold(job, |total, _| total, saturated)?;
            totals.shrink(context, fits, || overflow(job))?.into_column(result_type)
        }
        (exact, Decimal128(..)) => {
            exact.fold(job, |total, _| total, saturated)?.into_column(result_type)
        }
        (Exact::Small(rows), _) => {
            fold(job, rows, |total, count| (count > 0).then_some(total))?.into_column(result_type)
        }
        (exact, _) => {
            let totals = exact.fold(job, |total, _| total, saturated)?;
            totals
                .shrink(context, |total| i64::try_from(total).ok(), || overflow(job))?
                .into_column(result_type)
        }
    }
}

/// Each frame's total as a double, divided by `divisor` of its count.
fn quotients(
    job: &Job,
    column: &Column,
    divisor: impl Fn(i64) -> f64 + Copy + Sync,
) -> Result<Output<f64>> {
    if column.data_type().is_floating() {
        let rows = float_sum(column.floats(), job.present(&[column])?);
        return fold(job, rows, move |total, count| (count > 0).then_some(total / divisor(count)));
    }
    let unit = 10f64.powi(decimal_scale(column.data_type()).into());
    let quotient = move |total: f64, count| total / (unit * divisor(count));
    let narrow = move |total: i128, count| {
        quotient(i64::try_from(total).map_or_else(|_| total as f64, |t| t as f64), count)
    };
    Exact::new(job, column)?
        .fold(job, narrow, move |total, count| quotient(total.to_float(), count))
}

fn average(job: &Job) -> Result<Column> {
    let column = job.argument(0)?;
    match job.result_type {
        Float64 => quotients(job, &column, |count| count as f64)?.into_column(&Float64),
        Interval(_) => intervals(job, &column, |Span { months, days, nanos }, count| {
            // What is left of the months becomes days, and what is left of those becomes time.
            let days = days + months % count * 30;
            let nanos = nanos + i128::from(days % count) * NANOS_PER_DAY;
            Span { months: months / count, days: days / count, nanos: nanos / i128::from(count) }
        }),
        time => {
            let nearest = |total: i128, count| {
                (2 * total + i128::from(count)).div_euclid(2 * i128::from(count)) as i64
            };
            let exact = Exact::new(job, &as_points(job, &column)?)?;
            exact
                .fold(job, nearest, move |total, count| nearest(total.total().as_i128(), count))?
                .into_integers(time, job.context)
        }
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            months: self.months + other.months,
            days: self.days + other.days,
            nanos: self.nanos + other.nanos,
        }
    }
}

fn intervals(job: &Job, column: &Column, finish: fn(Span, i64) -> Span) -> Result<Column> {
    let rows = Rows {
        aggregate: Sum(Span::default()),
        input: column.spans(),
        present: job.present(&[column])?,
    };
    let spans = fold(job, rows, move |total, count| (count > 0).then(|| finish(total, count)))?;
    let interval = |Span { months, days, nanos }| {
        Some(IntervalMonthDayNano::new(
            months.try_into().ok()?,
            days.try_into().ok()?,
            nanos.try_into().ok()?,
        ))
    };
    spans.shrink(job.context, interval, || overflow(job))?.into_column(&INTERVAL)
}

fn weighted_average(job: &Job) -> Result<Column> {
    let (values, weights) = (job.argument(0)?, job.argument(1)?);
    let aggregate = Operator {
        identity: (0.0, 0.0),
        apply: |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, a.1 + b.1),
    };
    let input = values.floats().zip(weights.floats(), |value, weight| (value * weight, weight));
    let rows = Rows { aggregate, input, present: job.present(&[&values, &weights])? };
    fold(job, rows, |(total, weight), _| (weight != 0.0).then_some(total / weight))?
        .into_column(&Float64)
}

fn ratio_to_report(job: &Job) -> Result<Column> {
    let column = job.argument(0)?;
    let totals = quotients(&Job { frame: &Frame::whole(), ..*job }, &column, |_| 1.0)?
        .into_column(&Float64)?;
    let shares = column.floats().zip(totals.floats(), |value, total| value / total);
    let present =
        crate::column::both(column.present(), Some(totals.floats().map(|total| total != 0.0)));
    Output::new(shares.to_vec(job.rows(), job.context)?, present, job.context)?
        .into_column(&Float64)
}
