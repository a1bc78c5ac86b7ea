//! Totals of integers, decimals and times.
//!
//! They are added in a type wide enough for any frame of the column, so an overflow is reported
//! only if a frame's true total does not fit.

use std::ops::Add;

use arrow::datatypes::i256;

use super::sums::{Sum, small_sum};
use crate::Result;
use crate::column::{Column, Lane, Output, Reader, is_narrow, wide_to_float};
use crate::fold::{Rows, fold};
use crate::job::Job;
use crate::simd::vectorized;

/// A total that no 2^63 values of any exact type overflow: `high * 2^128 + low`.
#[derive(Clone, Copy, Default)]
pub(super) struct Huge {
    high: i256,
    low: i256,
}

impl Add for Huge {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { high: self.high.wrapping_add(other.high), low: self.low.wrapping_add(other.low) }
    }
}

impl Huge {
    fn new(value: i256) -> Self {
        let (low, high) = value.to_parts();
        Self { high: i256::from_i128(high), low: i256::from_parts(low, 0) }
    }

    /// The same total, with all of `low` that lies above 128 bits moved to `high`.
    fn parts(self) -> (u128, i256) {
        let (low, carried) = self.low.to_parts();
        (low, self.high.wrapping_add(i256::from_i128(carried)))
    }

    /// Saturates, at a value that no decimal can hold.
    pub(super) fn total(self) -> i256 {
        let (low, high) = self.parts();
        let limit = if high.is_negative() { i256::MIN } else { i256::MAX };
        high.to_i128().map_or(limit, |high| i256::from_parts(low, high))
    }

    /// A mean may fit where its total does not.
    pub(super) fn to_float(self) -> f64 {
        match self.parts() {
            (_, high) if high.to_i128().is_none() => wide_to_float(high) * 2f64.powi(128),
            _ => wide_to_float(self.total()),
        }
    }
}

/// The values of an exact column, in the narrowest type that holds any sum of them.
pub(super) enum Exact {
    Small(Rows<Sum<i64>>),
    Large(Rows<Sum<i128>>),
    Huge(Rows<Sum<Huge>>),
}

impl Exact {
    pub(super) fn new(job: &Job, column: &Column) -> Result<Self> {
        let present = job.present(&[column])?;
        // A carried state must have one type, whatever values each job meets.
        let narrow = column.narrow(job.context)?;
        let Some(input) = narrow.filter(|_| !job.carries_states() || is_narrow(column.data_type()))
        else {
            return Ok(Self::Huge(Rows {
                aggregate: Sum(Huge::default()),
                input: column.widest_integers().map(Huge::new),
                present,
            }));
        };
        if job.carries_states() || !sums_fit(job, column, &input)? {
            return Ok(Self::Large(Rows {
                aggregate: Sum(0),
                input: input.map(i128::from),
                present,
            }));
        }
        Ok(Self::Small(small_sum(input, present)))
    }

    /// Finishes each frame's total and count, whatever the width of the total.
    pub(super) fn fold<T: Lane>(
        self,
        job: &Job,
        narrow: impl Fn(i128, i64) -> T + Copy + Sync,
        wide: impl Fn(Huge, i64) -> T + Copy + Sync,
    ) -> Result<Output<T>> {
        match self {
            Self::Small(rows) => fold(job, rows, move |total, count| {
                (count > 0).then(|| narrow(total.into(), count))
            }),
            Self::Large(rows) => {
                fold(job, rows, move |total, count| (count > 0).then(|| narrow(total, count)))
            }
            Self::Huge(rows) => {
                fold(job, rows, move |total, count| (count > 0).then(|| wide(total, count)))
            }
        }
    }
}

fn sums_fit(job: &Job, column: &Column, values: &Reader<i64>) -> Result<bool> {
    if column.data_type().primitive_width() <= Some(4) {
        return Ok(true);
    }
    let limit = i64::MAX / job.rows().max(1) as i64;
    let are_small = |values: &[i64]| {
        vectorized!(values.iter().fold(0, |bits, value| bits | (value ^ value >> 63))) < limit
    };
    // What lies under a null is mostly small too, and so need not be masked.
    let masked = values.clone().or(column.present(), 0);
    job.context.all_blocks(job.rows(), |block| {
        are_small(&values.read(block.clone())) || are_small(&masked.read(block))
    })
}
