//! Products.

use arrow::datatypes::DataType::{Float64, Int64};

use super::Kind::Aggregate;
use super::{Function, numbers_to_double};
use crate::Result;
use crate::column::Column;
use crate::fold::{Operator, Rows, fold};
use crate::job::Job;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        Aggregate,
        "product",
        &["value"],
        "The product, as a double",
        numbers_to_double,
        product,
    ),
    Function::new(
        Aggregate,
        "int_product",
        &["value"],
        "The exact product of integers",
        |types| {
            if types[0].is_integer() || types[0].is_null() { Ok(Int64) } else { Err("integers") }
        },
        int_product,
    ),
];

/// A double with an exponent of its own, so that no part of a product overflows unless the whole does.
#[derive(Clone, Copy, Default)]
struct Scaled {
    fraction: f64,
    /// In steps of [`Self::STEP`].
    steps: i64,
}

impl Scaled {
    /// 2^300: the product of two fractions is far from the limits of a double.
    const STEP: f64 = f64::from_bits((1023 + 300) << 52);

    #[inline(always)]
    fn new(mut fraction: f64, mut steps: i64) -> Self {
        while fraction.abs() > Self::STEP && fraction.is_finite() {
            (fraction, steps) = (fraction / Self::STEP, steps + 1);
        }
        while fraction.abs() < 1.0 / Self::STEP && fraction != 0.0 {
            (fraction, steps) = (fraction * Self::STEP, steps - 1);
        }
        Self { fraction, steps }
    }

    fn value(self) -> f64 {
        let step = if self.steps < 0 { 1.0 / Self::STEP } else { Self::STEP };
        (0..self.steps.abs().min(5)).fold(self.fraction, |value, _| value * step)
    }
}

fn product(job: &Job) -> Result<Column> {
    let column = job.argument(0)?;
    let apply = |a: Scaled, b: Scaled| Scaled::new(a.fraction * b.fraction, a.steps + b.steps);
    let aggregate = Operator { identity: Scaled::new(1.0, 0), apply };
    let rows = Rows {
        aggregate,
        input: column.floats().map(|value| Scaled::new(value, 0)),
        present: job.present(&[&column])?,
    };
    fold(job, rows, |product, count| (count > 0).then(|| product.value()))?.into_column(&Float64)
}

fn int_product(job: &Job) -> Result<Column> {
    let column = job.argument(0)?;
    // A product that has saturated stays too large, unless a zero comes.
    let aggregate = Operator { identity: 1, apply: i128::saturating_mul };
    let rows = Rows { aggregate, input: column.wide_integers(), present: job.present(&[&column])? };
    let products = fold(job, rows, |product, count| (count > 0).then_some(product))?;
    let fits = |product| i64::try_from(product).ok();
    products.shrink(job.context, fits, || super::sums::overflow(job))?.into_column(&Int64)
}
