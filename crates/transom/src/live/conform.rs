//! Gives new values the type of the column that they join, if that changes none of them.

use arrow::array::{Array, ArrayRef};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field};

use crate::{Error, Result};

pub(super) fn column(values: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let (given, wanted) = (values.data_type(), field.data_type());
    let refused = |why: &dyn std::fmt::Display| {
        Error::data(format!("column {:?} is {wanted}, and cannot take {why}", field.name()))
    };
    if !field.is_nullable() && values.logical_null_count() > 0 {
        return Err(refused(&"a null"));
    }
    if given == wanted {
        return Ok(values.clone());
    }
    let zone = |of: &DataType| matches!(of, DataType::Timestamp(_, Some(_)));
    // Arrow would take a count for a time, and a time with no zone for a local one.
    let is_other_kind = given.is_numeric() && !wanted.is_numeric()
        || given.is_temporal() && (!wanted.is_temporal() || zone(given) != zone(wanted));
    if is_other_kind {
        return Err(refused(&given));
    }
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |values: &ArrayRef, to| cast_with_options(values, to, &strictly);
    let converted = cast(values, wanted).map_err(|cause| refused(&format!("{given}: {cause}")))?;
    let may_round = (given.is_numeric() || given.is_temporal()) && !wanted.is_floating();
    if may_round && distinct(&cast(&converted, given)?, values)?.true_count() > 0 {
        return Err(refused(&format!("these values of {given} without rounding")));
    }
    Ok(converted)
}
