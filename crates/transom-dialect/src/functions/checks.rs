//! Functions that test data, whatever its type.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::ScalarUDF;

use super::{Function, Overload, row_count};
use crate::types::TEXT;

pub fn all() -> Vec<ScalarUDF> {
    [IS_NAN, FAIL_IF].map(ScalarUDF::from).into()
}

/// False for a null, and for what is no float.
static IS_NAN: Function = Function {
    name: "is_nan",
    overloads: &[Overload {
        parameters: &[|given| Some(given.clone())],
        result: |_| DataType::Boolean,
        kernel: |arrays, _| is_nan(&arrays[0]),
    }],
};

fn is_nan(values: &ArrayRef) -> Result<ArrayRef> {
    if !values.data_type().is_floating() {
        return Ok(Arc::new(BooleanArray::from(vec![false; values.len()])));
    }
    let doubles = cast(values, &DataType::Float64)?;
    let (flags, nulls) =
        BooleanArray::from_unary(doubles.as_primitive::<Float64Type>(), f64::is_nan).into_parts();
    Ok(Arc::new(BooleanArray::from(nulls.map_or(flags.clone(), |nulls| &flags & nulls.inner()))))
}

/// `fail_if(value, condition, message)` is the value, unless the condition is true on some row.
static FAIL_IF: Function = Function {
    name: "fail_if",
    overloads: &[Overload {
        parameters: &[
            |given| Some(given.clone()),
            |given| {
                matches!(given, DataType::Boolean | DataType::Null).then_some(DataType::Boolean)
            },
            |given| given.is_string().then_some(TEXT),
        ],
        result: |given| given[0].clone(),
        kernel: |arrays, _| fail_if(arrays),
    }],
};

fn fail_if(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let (values, condition, messages) =
        (&arrays[0], arrays[1].as_boolean(), arrays[2].as_string_view());
    if condition.has_true() {
        let row = condition.iter().position(|is| is == Some(true)).unwrap_or(0);
        return exec_err!("{}", messages.value(row.min(arrays[2].len() - 1)));
    }
    match row_count(arrays) {
        rows if rows == values.len() => Ok(values.clone()),
        rows => {
            Ok(arrow::compute::take(values, &arrow::array::UInt32Array::from_value(0, rows), None)?)
        }
    }
}
