//! Variance, skewness, kurtosis, covariance and regression.
//!
//! States hold sums of deviations from their own mean, and merge by the formulas of Chan, Golub and
//! LeVeque (1983) and Pébay (2008). No large sums cancel, and equal values give exactly zero.

use arrow::datatypes::DataType::Float64;

use super::Kind::Aggregate as AggregateKind;
use super::{Function, numbers_to_double};
use crate::Result;
use crate::column::Column;
use crate::fold::{Aggregate, Rows, fold};
use crate::job::Job;

const fn of_one(
    name: &'static str,
    description: &'static str,
    evaluate: fn(&Job) -> Result<Column>,
) -> Function {
    Function::new(AggregateKind, name, &["value"], description, numbers_to_double, evaluate)
}

const fn of_two(
    name: &'static str,
    description: &'static str,
    evaluate: fn(&Job) -> Result<Column>,
) -> Function {
    Function::new(AggregateKind, name, &["y", "x"], description, numbers_to_double, evaluate)
}

pub(super) static FUNCTIONS: &[Function] = &[
    of_one("var_samp", "The sample variance; null for fewer than two values", |job| {
        spread(job, 1.0, false)
    })
    .or(&["variance", "var", "variance_samp", "var_sample"]),
    of_one("var_pop", "The population variance", |job| spread(job, 0.0, false))
        .or(&["variance_pop", "var_population"]),
    of_one("stddev_samp", "The sample standard deviation; null for fewer than two values", |job| {
        spread(job, 1.0, true)
    })
    .or(&["stddev", "std", "stdev"]),
    of_one("stddev_pop", "The population standard deviation", |job| spread(job, 0.0, true)),
    of_one(
        "skewness",
        "The sample skewness; null for fewer than three values, or if all are equal",
        |job| shape(job, 3.0, |n, skewness, _| skewness * (n * (n - 1.0)).sqrt() / (n - 2.0)),
    )
    .or(&["skew"]),
    of_one(
        "kurtosis",
        "The sample excess kurtosis; null for fewer than four values, or if all are equal",
        |job| {
            shape(job, 4.0, |n, _, kurtosis| {
                ((n + 1.0) * kurtosis + 6.0) * (n - 1.0) / ((n - 2.0) * (n - 3.0))
            })
        },
    ),
    of_one("kurtosis_pop", "The population excess kurtosis; null if all values are equal", |job| {
        shape(job, 2.0, |_, _, kurtosis| kurtosis)
    }),
    of_two("covar_pop", "The population covariance", |job| {
        pairs(job, |p| Some(p.products / p.x.weight))
    }),
    of_two("covar_samp", "The sample covariance; null for fewer than two pairs", |job| {
        pairs(job, |p| (p.x.weight > 1.0).then_some(p.products / (p.x.weight - 1.0)))
    })
    .or(&["covar"]),
    of_two("corr", "Pearson's correlation; null if either side does not vary", |job| {
        pairs(job, |p| (p.x.squares != 0.0 && p.y.squares != 0.0).then(|| p.correlation()))
    }),
    of_two("regr_avgx", "The mean of x, where y is not null", |job| mean_of_side(job, 1)),
    of_two("regr_avgy", "The mean of y, where x is not null", |job| mean_of_side(job, 0)),
    of_two("regr_sxx", "The sum of squared deviations of x", |job| {
        pairs(job, |p| Some(p.x.squares))
    }),
    of_two("regr_syy", "The sum of squared deviations of y", |job| {
        pairs(job, |p| Some(p.y.squares))
    }),
    of_two("regr_sxy", "The sum of products of the deviations", |job| {
        pairs(job, |p| Some(p.products))
    }),
    of_two("regr_slope", "The slope of the least-squares line; null if x does not vary", |job| {
        pairs(job, Pairs::slope)
    }),
    of_two(
        "regr_intercept",
        "Where the least-squares line meets x = 0; null if x does not vary",
        |job| pairs(job, |p| Some(p.y.mean - p.slope()? * p.x.mean)),
    ),
    of_two(
        "regr_r2",
        "The square of the correlation; null if x does not vary, and else 1 if y does not",
        |job| {
            pairs(job, |p| {
                p.slope().map(|_| if p.y.squares == 0.0 { 1.0 } else { p.correlation().powi(2) })
            })
        },
    ),
];

/// The weight is the number of values, unless they decay.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread {
    pub weight: f64,
    pub mean: f64,
    /// The sum of squared deviations.
    pub squares: f64,
}

impl Spread {
    #[inline(always)]
    pub(super) fn of(value: f64, weight: f64) -> Self {
        // Zero, unless the value is infinite or NaN: then the deviation is NaN too.
        Self { weight, mean: value, squares: value.abs() * 0.0 }
    }

    /// The later state's share of the weight, and how far its mean lies above this one's.
    #[inline(always)]
    fn step(self, later: Self) -> (f64, f64) {
        (later.weight / (self.weight + later.weight).max(f64::MIN_POSITIVE), later.mean - self.mean)
    }

    #[inline(always)]
    pub(super) fn merge(self, later: Self) -> Self {
        let (share, gap) = self.step(later);
        Self {
            weight: self.weight + later.weight,
            mean: self.mean + gap * share,
            squares: self.squares + later.squares + (gap * share) * (gap * self.weight),
        }
    }
}

impl Aggregate for Spread {
    type Input = f64;
    type State = Self;

    fn empty(self) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn lift(self, value: f64) -> Self {
        Self::of(value, 1.0)
    }

    #[inline(always)]
    fn combine(self, earlier: Self, later: Self) -> Self {
        earlier.merge(later)
    }
}

fn spread(job: &Job, correction: f64, is_root: bool) -> Result<Column> {
    let column = job.argument(0)?;
    let rows = Rows {
        aggregate: Spread::default(),
        input: column.floats(),
        present: job.present(&[&column])?,
    };
    let results = fold(job, rows, move |Spread { weight, squares, .. }, _| {
        let variance = squares / (weight - correction);
        (weight > correction).then_some(if is_root { variance.sqrt() } else { variance })
    });
    results?.into_column(&Float64)
}

#[derive(Clone, Copy, Default)]
struct Shape {
    spread: Spread,
    cubes: f64,
    fourths: f64,
}

impl Aggregate for Shape {
    type Input = f64;
    type State = Self;

    fn empty(self) -> Self {
        Self::default()
    }

    fn lift(self, value: f64) -> Self {
        Self { spread: Spread::of(value, 1.0), cubes: 0.0, fourths: 0.0 }
    }

    /// Moves each side's sums to the common mean by the binomial theorem, and adds them.
    #[inline(always)]
    fn combine(self, earlier: Self, later: Self) -> Self {
        let (share, gap) = earlier.spread.step(later.spread);
        let moved = |Self { spread: Spread { weight, squares, .. }, cubes, fourths }, by: f64| {
            let square = weight * by * by;
            (
                cubes + by * (3.0 * squares + square),
                fourths + by * (4.0 * cubes + by * (6.0 * squares + square)),
            )
        };
        let (a, b) = (moved(earlier, -gap * share), moved(later, gap * (1.0 - share)));
        Self { spread: earlier.spread.merge(later.spread), cubes: a.0 + b.0, fourths: a.1 + b.1 }
    }
}

/// `finish` is given the count, and the population's skewness and excess kurtosis.
fn shape(
    job: &Job,
    fewest: f64,
    finish: impl Fn(f64, f64, f64) -> f64 + Copy + Sync,
) -> Result<Column> {
    let column = job.argument(0)?;
    let rows = Rows {
        aggregate: Shape::default(),
        input: column.floats(),
        present: job.present(&[&column])?,
    };
    let results = fold(
        job,
        rows,
        move |Shape { spread: Spread { weight, squares, .. }, cubes, fourths }, _| {
            let (skewness, kurtosis) = (
                cubes / squares / (squares / weight).sqrt(),
                weight * fourths / squares / squares - 3.0,
            );
            (weight >= fewest && squares != 0.0).then_some(finish(weight, skewness, kurtosis))
        },
    );
    results?.into_column(&Float64)
}

#[derive(Clone, Copy, Default)]
struct Pairs {
    y: Spread,
    x: Spread,
    /// The sum of the products of the deviations.
    products: f64,
}

impl Pairs {
    fn slope(self) -> Option<f64> {
        (self.x.squares != 0.0).then_some(self.products / self.x.squares)
    }

    fn correlation(self) -> f64 {
        let both = self.x.squares * self.y.squares;
        let scale = if both.is_normal() {
            both.sqrt()
        } else {
            self.x.squares.sqrt() * self.y.squares.sqrt()
        };
        (self.products / scale).clamp(-1.0, 1.0)
    }
}

impl Aggregate for Pairs {
    type Input = (f64, f64);
    type State = Self;

    fn empty(self) -> Self {
        Self::default()
    }

    fn lift(self, (y, x): (f64, f64)) -> Self {
        let (y, x) = (Spread::of(y, 1.0), Spread::of(x, 1.0));
        Self { y, x, products: y.squares + x.squares }
    }

    #[inline(always)]
    fn combine(self, earlier: Self, later: Self) -> Self {
        let (share, x_gap) = earlier.x.step(later.x);
        let between = (x_gap * share) * ((later.y.mean - earlier.y.mean) * earlier.x.weight);
        Self {
            y: earlier.y.merge(later.y),
            x: earlier.x.merge(later.x),
            products: earlier.products + later.products + between,
        }
    }
}

/// Aggregates the rows that have both values. `finish` is given at least one pair.
fn pairs(job: &Job, finish: impl Fn(Pairs) -> Option<f64> + Copy + Sync) -> Result<Column> {
    let (y, x) = (job.argument(0)?, job.argument(1)?);
    let input = y.floats().zip(x.floats(), |y, x| (y, x));
    let rows = Rows { aggregate: Pairs::default(), input, present: job.present(&[&y, &x])? };
    fold(job, rows, move |pairs, count| finish(pairs).filter(|_| count > 0))?.into_column(&Float64)
}

/// From a plain sum, because a running mean would turn an infinity into NaN.
fn mean_of_side(job: &Job, side: usize) -> Result<Column> {
    let sides = [job.argument(0)?, job.argument(1)?];
    let rows = super::sums::float_sum(sides[side].floats(), job.present(&[&sides[0], &sides[1]])?);
    fold(job, rows, |total, count| (count > 0).then_some(total / count as f64))?
        .into_column(&Float64)
}
