//! Aggregates that are defined outside this crate.

use std::fmt::Debug;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use crate::Result;

/// An aggregate that can only be fed rows. It works over any frame, at a cost of the frame's width
/// for each row unless the frame merely grows.
///
/// FILTER, DISTINCT, IGNORE NULLS and the call's own ORDER BY are applied before it sees a row.
pub trait ForeignAggregate: Debug + Send + Sync {
    fn name(&self) -> &str;

    fn result_type(&self) -> DataType;

    /// A state that has seen no rows.
    fn accumulator(&self) -> Result<Box<dyn Accumulator>>;
}

pub trait Accumulator {
    /// Adds rows: one array for each argument.
    fn update(&mut self, arguments: &[ArrayRef]) -> Result<()>;

    /// The result so far, as an array of one value. More rows may follow.
    fn evaluate(&mut self) -> Result<ArrayRef>;
}
