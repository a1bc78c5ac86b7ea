//! Rules for the logical plan, in which windows are DataFusion's ordinary `Window` nodes.

mod correlation;
mod filters;
mod native;
mod prepare;

pub(crate) use correlation::PartitionByCorrelation;
pub(crate) use filters::GuardedPushDown;
pub(crate) use prepare::PrepareWindows;

use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;

/// An expression for each column.
fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.iter().map(Expr::from).collect()
}
