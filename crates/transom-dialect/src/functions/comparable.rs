//! Floats as they must be before Arrow compares them, which it does by their bits.

use std::ops::Add;
use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::logical_expr::Expr;

use super::{Function, Overload, function, implementation};
use crate::numeric::settle;

/// For a `numeric` that is held in a double.
pub static SETTLE: Function = function!("settle", |value: f64| -> f64 { Ok(settle(value, value)) });

/// Takes the sign off zero and NaN.
pub static CANONICAL: Function = Function {
    name: "canonical",
    overloads: &[Overload {
        parameters: &[|given| Some(given.clone())],
        result: |given| given[0].clone(),
        kernel: |arrays, of| {
            Ok(match of {
                DataType::Float32 => unsigned::<Float32Type>(&arrays[0], f32::NAN),
                DataType::Float64 => unsigned::<Float64Type>(&arrays[0], f64::NAN),
                _ => Arc::clone(&arrays[0]),
            })
        },
    }],
};

fn unsigned<T: ArrowPrimitiveType<Native: Add<Output = T::Native>>>(
    array: &ArrayRef,
    nan: T::Native,
) -> ArrayRef {
    let tidy =
        |x: T::Native| if x.partial_cmp(&x).is_none() { nan } else { x + T::Native::default() };
    Arc::new(array.as_primitive::<T>().unary::<_, T>(tidy))
}

/// Whether this is one of those calls, which cannot fail and keep the order of values.
pub fn only_tidies(expr: &Expr) -> bool {
    implementation::<Function>(expr).is_some_and(|it| matches!(it.name, "settle" | "canonical"))
}
