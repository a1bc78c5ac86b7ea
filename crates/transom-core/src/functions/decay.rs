//! Exponentially weighted mean, sum, extremes and deviation.
//!
//! From one value to the next, what came before is multiplied by `a = exp(-1 / decay)` for a decay
//! in rows, or by `a = exp(-elapsed / decay)` for one in time. The first value starts the state, and
//! each later `x` gives the mean `a·s + (1 - a)·x` and the sum `a·s + x`. Kept as weights, these
//! steps are associative, so they work over any frame and on all threads.

use std::marker::PhantomData;

use arrow::datatypes::DataType::{self, Float64};
use arrow::datatypes::Schema;

use super::Kind::Aggregate as AggregateKind;
use super::moments::Spread;
use super::{Function, Typed, is_number};
use crate::column::{Column, Lane, Reader, is_narrow, nanos_per_unit, plain_type};
use crate::error::refuse;
use crate::fold::{Aggregate, Rows, fold};
use crate::job::Job;
use crate::keys::float_word;
use crate::{Argument, Call, Result};

const fn function(
    name: &'static str,
    description: &'static str,
    evaluate: fn(&Job) -> Result<Column>,
) -> Function {
    Function::new(
        AggregateKind,
        name,
        &["value", "decay", "time?"],
        description,
        signature,
        evaluate,
    )
    .checked(check)
}

pub(super) static FUNCTIONS: &[Function] = &[
    function("ema", "The exponentially weighted mean. Weights fall by a factor of e over `decay`: rows, or an interval", |job| {
        evaluate(job, true, |mean: f64, _| Some(mean))
    })
    .or(&["ewma", "ewm_mean"]),
    function("ems", "The exponentially weighted sum", |job| evaluate(job, false, |sum: f64, _| Some(sum))).or(&["ewm_sum"]),
    function("emstd", "The exponentially weighted standard deviation; null for fewer than two values", |job| {
        evaluate(job, true, |deviation: Deviation, count| (count > 1).then(|| deviation.value()))
    })
    .or(&["ewm_std"]),
    function("emmin", "The least value, of values that decay towards zero", |job| {
        evaluate(job, false, |least: Extreme<false>, _| Some(least.0))
    }),
    function("emmax", "The greatest value, of values that decay towards zero", |job| {
        evaluate(job, false, |greatest: Extreme<true>, _| Some(greatest.0))
    }),
];

fn is_span(data_type: &DataType) -> bool {
    matches!(plain_type(data_type), DataType::Interval(_) | DataType::Duration(_))
}

fn is_time(data_type: &DataType) -> bool {
    plain_type(data_type).is_temporal() && !matches!(plain_type(data_type), DataType::Interval(_))
}

fn signature(types: &[DataType]) -> Typed {
    let suits = match (&types[1], types.get(2)) {
        (decay, None) => is_number(decay) || is_span(decay),
        (decay, Some(time)) if is_time(time) => is_span(decay),
        (decay, Some(count)) => is_number(decay) && count.is_integer() && is_narrow(count),
    };
    match is_number(&types[0]) && suits {
        true => Ok(Float64),
        false => Err(
            "a number; a decay in rows or as an interval; and a time or an integer to measure it on",
        ),
    }
}

fn check(call: &Call, schema: &Schema) -> Result<()> {
    let name = call.function.name();
    if call.distinct {
        refuse!("DISTINCT does not apply to {name}, which weighs each row by its place");
    }

    let keys = if call.order_by.is_empty() { &call.window.order_by } else { &call.order_by };
    if is_span(call.arguments[1].data_type(schema)?)
        && call.arguments.len() == 2
        && !keys.first().is_some_and(|key| is_time(schema.field(key.column).data_type()))
    {
        refuse!("{name} with a decay in time needs an ORDER BY that starts with a date or a time");
    }
    Ok(())
}

/// What is kept of values that have weights.
trait Weighted: Lane {
    fn of(value: f64, weight: f64) -> Self;

    fn scaled(self, factor: f64) -> Self;

    fn plus(self, later: Self) -> Self;
}

impl Weighted for f64 {
    #[inline(always)]
    fn of(value: f64, weight: f64) -> Self {
        // An infinity stays one, however little it has come to weigh.
        if value.is_finite() {
            return value * weight;
        }
        std::hint::cold_path();
        value
    }

    fn scaled(self, factor: f64) -> Self {
        Self::of(self, factor)
    }

    fn plus(self, other: Self) -> Self {
        self + other
    }
}

/// NaN is above every number, as it is in `min` and `max`.
#[derive(Clone, Copy)]
struct Extreme<const GREATEST: bool>(f64);

impl<const GREATEST: bool> Default for Extreme<GREATEST> {
    fn default() -> Self {
        Self(if GREATEST { f64::NEG_INFINITY } else { f64::NAN })
    }
}

impl<const GREATEST: bool> Weighted for Extreme<GREATEST> {
    fn of(value: f64, weight: f64) -> Self {
        Self(f64::of(value, weight))
    }

    fn scaled(self, factor: f64) -> Self {
        Self::of(self.0, factor)
    }

    fn plus(self, other: Self) -> Self {
        if (float_word(other.0) > float_word(self.0)) == GREATEST { other } else { self }
    }
}

/// A spread, and what its recurrence makes of infinities: one gives an infinite deviation, until it
/// meets its like or a mean that has become NaN.
#[derive(Clone, Copy, Default)]
struct Deviation {
    spread: Spread,
    /// How many values are infinite: upwards, and downwards.
    infinities: [u8; 2],
    ends_finite: bool,
}

impl Deviation {
    fn value(self) -> f64 {
        match (self.infinities, self.ends_finite) {
            ([0, 0], _) => self.spread.squares.sqrt(),
            ([1, 0] | [0, 1], _) | ([1, 1], false) => f64::INFINITY,
            _ => f64::NAN,
        }
    }
}

impl Weighted for Deviation {
    fn of(value: f64, weight: f64) -> Self {
        let is = |infinity: f64| u8::from(value == infinity) + 2 * u8::from(value.is_nan());
        let infinities = [is(f64::INFINITY), is(f64::NEG_INFINITY)];
        Self { spread: Spread::of(value, weight), infinities, ends_finite: value.is_finite() }
    }

    fn scaled(self, factor: f64) -> Self {
        let Spread { weight, mean, squares } = self.spread;
        Self { spread: Spread { weight: weight * factor, mean, squares: squares * factor }, ..self }
    }

    fn plus(self, later: Self) -> Self {
        Self {
            spread: self.spread.merge(later.spread),
            infinities: [0, 1].map(|at| self.infinities[at].saturating_add(later.infinities[at])),
            ends_finite: later.ends_finite || self.ends_finite && later.infinities == [0, 0],
        }
    }
}

/// A run of rows. Its first value stands apart, because its weight depends on the row before.
#[derive(Clone, Copy, Default)]
struct Run<W> {
    first: f64,
    rest: W,
    /// The product of the factors from the first row to the last.
    factor: f64,
    times: (i64, i64),
    has_rows: bool,
}

#[derive(Clone, Copy)]
struct Decay<W> {
    /// The factor for each row, or else the exponent for each unit of time.
    rate: f64,
    is_timed: bool,
    is_mean: bool,
    state: PhantomData<W>,
}

impl<W: Weighted> Aggregate for Decay<W> {
    type Input = (f64, i64);
    type State = Run<W>;
    const COMMUTATIVE: bool = false;

    fn empty(self) -> Run<W> {
        Run::default()
    }

    #[inline(always)]
    fn lift(self, (first, time): (f64, i64)) -> Run<W> {
        Run { first, rest: W::default(), factor: 1.0, times: (time, time), has_rows: true }
    }

    #[inline(always)]
    fn combine(self, earlier: Run<W>, later: Run<W>) -> Run<W> {
        if !(earlier.has_rows && later.has_rows) {
            return if later.has_rows { later } else { earlier };
        }
        let step = match later.times.0.abs_diff(earlier.times.1) {
            _ if !self.is_timed => self.rate,
            0 => 1.0,
            elapsed => (elapsed as f64 * self.rate).exp(),
        };
        let joint = W::of(later.first, if self.is_mean { 1.0 - step } else { 1.0 });
        let rest = earlier.rest.scaled(step).plus(joint).scaled(later.factor).plus(later.rest);
        let factor = earlier.factor * step * later.factor;
        // Rounding would hold a subnormal factor above zero for ever, and those are slow.
        let factor = if factor < f64::MIN_POSITIVE { 0.0 } else { factor };
        Run { rest, factor, times: (earlier.times.0, later.times.1), ..earlier }
    }
}

fn evaluate<W: Weighted>(
    job: &Job,
    is_mean: bool,
    finish: impl Fn(W, i64) -> Option<f64> + Copy + Sync,
) -> Result<Column> {
    job.constant(1, "decay")?;
    let (values, decay) = (job.argument(0)?, job.distinct_values(&job.call.arguments[1])?);
    let key = job.call.order_by.iter().chain(&job.call.window.order_by).next();
    let key = key.filter(|_| is_span(decay.data_type())).map(|key| Argument::Column(key.column));
    let clock =
        job.call.arguments.get(2).or(key.as_ref()).map(|time| job.column(time)).transpose()?;
    let length = match &clock {
        Some(times) if is_span(decay.data_type()) => {
            let span = decay.spans().at(0);
            if span.months != 0 {
                refuse!(
                    "the decay of {} cannot be in months or years, whose length varies",
                    job.name()
                );
            }
            span.total_nanos() as f64 / nanos_per_unit(times.data_type()).unwrap_or(1) as f64
        }
        _ => decay.floats().at(0),
    };
    let (is_timed, times) =
        (clock.is_some(), clock.as_ref().map_or(Reader::constant(0), Column::integers));
    let present = job.present(&Vec::from_iter(clock.iter().chain([&values])))?;
    if decay.present().is_some() || length.is_nan() || length < 0.0 {
        refuse!("the decay of {} must not be null, negative or NaN", job.name());
    }
    let exponent = -1.0 / length.abs();
    let aggregate = Decay {
        rate: if is_timed { exponent } else { exponent.exp() },
        is_timed,
        is_mean,
        state: PhantomData::<W>,
    };
    let rows =
        Rows { aggregate, input: values.floats().zip(times, |value, time| (value, time)), present };
    let results = fold(job, rows, move |run, count| {
        finish(W::of(run.first, run.factor).plus(run.rest), count).filter(|_| count > 0)
    });
    results?.into_column(&Float64)
}
