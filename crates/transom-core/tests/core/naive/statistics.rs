//! Aggregates of doubles, by their textbook formulas.
//!
//! Each answer allows for rounding in proportion to its own frame's values and no others, so a
//! huge value that left a trace after leaving the frame would show.

use arrow::datatypes::DataType;
use transom_core::Argument;

use super::{Answer, Current, NULL};
use crate::value::{compare_floats, tick};

/// `rows` is not empty, and has no null argument.
pub(super) fn answer(row: &Current, rows: &[usize]) -> Answer {
    let floats = |index| rows.iter().map(|&at| row.float(index, at)).collect::<Vec<_>>();
    let (values, n) = (floats(0), rows.len() as f64);
    let mean = |values: &[f64]| Answer::float(sum(values) / n, magnitude(values) / n);
    match row.name() {
        "sum" => Answer::float(sum(&values), magnitude(&values)),
        "avg" | "regr_avgy" => mean(&values),
        "regr_avgx" => mean(&floats(1)),
        "product" => {
            let sign: f64 = values.iter().map(|value| value.signum()).product();
            let product = sign * values.iter().map(|value| value.abs().ln()).sum::<f64>().exp();
            Answer::float(product, 100.0 * product)
        }
        "int_product" => {
            let mut factors =
                rows.iter().map(|&at| row.read(&row.call.arguments[0], at).exact().as_i128());
            let product = factors
                .clone()
                .find(|&zero| zero == 0)
                .or_else(|| factors.try_fold(1, i128::checked_mul));
            product
                .and_then(|product| i64::try_from(product).ok())
                .map_or(Answer::Overflow, Answer::integer)
        }
        "weighted_avg" => quotient(&products(&values, &floats(1)), &floats(1)),
        "mad" => {
            let middle = median(values.clone());
            let deviation = median(values.iter().map(|value| (value - middle).abs()).collect());
            Answer::float(deviation, deviation + middle.abs())
        }
        "ema" | "ems" | "emstd" | "emmin" | "emmax" => decayed(row, rows),
        name if row.call.arguments.len() == 1 => moment(name, &Sample::new(&values)),
        name => regression(name, &Sample::new(&values), &Sample::new(&floats(1))),
    }
}

fn sum(values: &[f64]) -> f64 {
    values.iter().sum()
}

fn magnitude(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum()
}

fn products(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// One sum over another, and null if that is zero.
pub(super) fn quotient(above: &[f64], below: &[f64]) -> Answer {
    let divisor = sum(below);
    let adds_exactly = below.iter().all(|term| term.abs() < 1e9 && (4.0 * term).fract() == 0.0);
    let cancellation = magnitude(below) / divisor.abs();
    match sum(above) / divisor {
        _ if !adds_exactly && cancellation > 1e9 => Answer::IllConditioned,
        _ if divisor == 0.0 => NULL,
        quotient => Answer::float(quotient, magnitude(above) / divisor * cancellation.max(1.0)),
    }
}

/// The value at a fraction of the way through sorted values, and the magnitude of its terms.
pub(super) fn interpolate(sorted: &[f64], fraction: f64) -> (f64, f64) {
    let place = fraction * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    let value = match place.fract() {
        0.0 => low,
        share => (1.0 - share) * low + share * high,
    };
    (value, low.abs() + high.abs())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(|a, b| compare_floats(*a, *b));
    interpolate(&values, 0.5).0
}

struct Sample {
    n: f64,
    mean: f64,
    deviations: Vec<f64>,
    /// The sum of the squared deviations.
    squares: f64,
    /// How much rounding is magnified because the values lie close together, far from zero.
    condition: f64,
}

impl Sample {
    fn new(values: &[f64]) -> Self {
        // Measured from the first value, so that equal values deviate by exactly zero.
        let shifted: Vec<_> = values.iter().map(|value| value - values[0]).collect();
        let (n, shift) = (values.len() as f64, sum(&shifted) / values.len() as f64);
        let deviations: Vec<_> = shifted.iter().map(|value| value - shift).collect();
        let (mean, squares) = (values[0] + shift, sum(&products(&deviations, &deviations)));
        let remoteness = if squares > 0.0 { mean.abs() / (squares / n).sqrt() } else { 0.0 };
        Self { n, mean, deviations, squares, condition: 1.0 + remoteness / 1000.0 }
    }

    /// The sum of a power of the deviations, in units of the standard deviation `unit`.
    fn standardised(&self, power: i32, unit: f64) -> f64 {
        self.deviations.iter().map(|deviation| (deviation / unit).powi(power)).sum()
    }
}

fn moment(name: &str, sample: &Sample) -> Answer {
    let Sample { n, squares, condition, .. } = *sample;
    let spread = |value: f64| Answer::float(value, value * condition);
    let shape = |value: f64| Answer::float(value, (10.0 + value.abs()) * condition);
    let deviation = (squares / (n - 1.0)).sqrt();
    match name {
        "var_pop" => spread(squares / n),
        "stddev_pop" => spread((squares / n).sqrt()),
        "var_samp" | "stddev_samp" | "kurtosis_pop" if n < 2.0 => NULL,
        "var_samp" => spread(squares / (n - 1.0)),
        "stddev_samp" => spread(deviation),
        "skewness" if n < 3.0 || squares == 0.0 => NULL,
        "skewness" => shape(n / ((n - 1.0) * (n - 2.0)) * sample.standardised(3, deviation)),
        "kurtosis" if n < 4.0 || squares == 0.0 => NULL,
        "kurtosis" => {
            let fourths = n * (n + 1.0) / (n - 1.0) * sample.standardised(4, deviation);
            shape((fourths - 3.0 * (n - 1.0).powi(2)) / ((n - 2.0) * (n - 3.0)))
        }
        "kurtosis_pop" if squares == 0.0 => NULL,
        "kurtosis_pop" => shape(sample.standardised(4, (squares / n).sqrt()) / n - 3.0),
        _ => panic!("{name} has no naive counterpart"),
    }
}

fn regression(name: &str, y: &Sample, x: &Sample) -> Answer {
    let (n, sxx, syy) = (x.n, x.squares, y.squares);
    let sxy = sum(&products(&x.deviations, &y.deviations));
    let (greatest, condition) = (sxx.sqrt() * syy.sqrt(), x.condition + y.condition);
    let sxy_over = |divisor: f64| Answer::float(sxy / divisor, greatest / divisor * condition);
    match name {
        "regr_sxx" => Answer::float(sxx, sxx * condition),
        "regr_syy" => Answer::float(syy, syy * condition),
        "regr_sxy" => sxy_over(1.0),
        "covar_pop" => sxy_over(n),
        "covar_samp" if n < 2.0 => NULL,
        "covar_samp" => sxy_over(n - 1.0),
        "corr" | "regr_slope" | "regr_intercept" | "regr_r2" if sxx == 0.0 => NULL,
        "corr" if syy == 0.0 => NULL,
        "corr" => sxy_over(greatest),
        "regr_slope" => sxy_over(sxx),
        "regr_intercept" => {
            let terms = y.mean.abs() + syy.sqrt() + greatest / sxx * x.mean.abs();
            Answer::float(y.mean - sxy / sxx * x.mean, terms * condition)
        }
        "regr_r2" if syy == 0.0 => Answer::float(1.0, 0.0),
        "regr_r2" => Answer::float((sxy / greatest).powi(2), condition),
        _ => panic!("{name} has no naive counterpart"),
    }
}

/// Exponential weights, by the recurrence that defines them.
fn decayed(row: &Current, rows: &[usize]) -> Answer {
    let mut rows = rows.to_vec();
    let mut keys = row.call.order_by.iter().chain(&row.call.window.order_by).map(|key| key.column);
    let key = keys.next().filter(|_| row.argument_type(1).is_temporal()).map(Argument::Column);
    let clock = row.call.arguments.get(2).or(key.as_ref());
    let unit = |of: &DataType| if of.is_temporal() { tick(of) } else { 1 };
    rows.retain(|&at| clock.is_none_or(|clock| !row.read(clock, at).is_null()));
    let factor = |from: usize, to: usize| {
        let Some(clock) = clock else { return (-1.0 / row.float(1, 0)).exp() };
        let ticks = (row.read(clock, to).exact() - row.read(clock, from).exact()).as_i128();
        let elapsed = ticks.abs() * unit(row.table.type_of(clock));
        let decay = row.float(1, 0) * unit(row.argument_type(1)) as f64;
        if elapsed == 0 { 1.0 } else { (-elapsed as f64 / decay).exp() }
    };
    let values: Vec<_> = rows.iter().map(|&at| row.float(0, at)).collect();
    let Some(&first) = values.first() else { return NULL };
    let (mut mean, mut total, mut variance) = (first, first, 0.0);
    let mut extreme = first;
    for (pair, value) in rows.windows(2).zip(&values[1..]) {
        let kept = factor(pair[0], pair[1]);
        variance = kept * (variance + (1.0 - kept) * (value - mean).powi(2));
        (mean, total) = (kept * mean + (1.0 - kept) * value, kept * total + value);
        let decayed = if extreme.is_finite() { kept * extreme } else { extreme };
        let is_new = compare_floats(*value, decayed).is_gt() == (row.name() == "emmax");
        extreme = if is_new { *value } else { decayed };
    }
    // No weight is small enough to make an infinity finite.
    let beyond: f64 = values.iter().filter(|value| !value.is_finite()).sum();
    match row.name() {
        "emmin" | "emmax" => Answer::float(
            extreme,
            extreme
                + 1e-290
                    * values.iter().filter(|it| it.is_finite()).map(|it| it.abs()).sum::<f64>(),
        ),
        "emstd" if values.len() < 2 => NULL,
        // A weight of 0 or 1 also makes NaN of an infinity.
        "emstd" if beyond != 0.0 && variance.is_nan() => Answer::IllConditioned,
        "emstd" if beyond != 0.0 => Answer::float(f64::INFINITY, 0.0),
        "emstd" => Answer::float(variance.sqrt(), 10.0 * magnitude(&values)),
        _ if beyond != 0.0 => Answer::float(beyond, 0.0),
        "ema" => Answer::float(mean, magnitude(&values)),
        _ => Answer::float(total, magnitude(&values)),
    }
}
