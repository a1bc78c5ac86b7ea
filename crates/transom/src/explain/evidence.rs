//! Counts the rows that a doubtful window would affect.

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::Int64Type;
use datafusion::functions_aggregate::expr_fn::{count, count_distinct};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, ident, lit, when};
use serde::Serialize;

use super::sites::Site;
use super::{Bound, Frame, FrameUnit, WindowCall};
use crate::Result;

/// What the rows of one partitioning and order show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Evidence {
    /// Rows that have a peer.
    pub tied_rows: i64,
    pub tied_partitions: i64,
    /// Rows whose default frame ends before their partition does.
    pub rows_before_end: i64,
}

/// A row's number in the window's input. SQL cannot spell this name, so it clashes with none.
pub(super) const ID: &str = "\0id";

impl Evidence {
    pub(super) fn gather(site: &Site) -> Result<Self> {
        let rows = |start, end| -> Result<WindowCall> {
            Ok(site.beside("count", vec![])?.frame(Frame::new(FrameUnit::Range, start, end)))
        };
        let calls = [
            ("\0peers", rows(Bound::CurrentRow, Bound::CurrentRow)?),
            ("\0rest", rows(Bound::CurrentRow, Bound::Unbounded)?),
            ("\0partition", site.beside("first_value", vec![ident(ID)])?),
        ];
        let only = |condition: Expr, value| when(condition, value).end();
        let is_tied = ident("\0peers").gt(lit(1_i64));
        let totals = [
            count(only(is_tied.clone(), ident(ID))?),
            count_distinct(only(is_tied, ident("\0partition"))?),
            count(only(ident("\0rest").gt(ident("\0peers")), ident(ID))?),
        ];
        let totals =
            with_calls(site.numbered_input()?, calls)?.aggregate([] as [Expr; 0], totals)?;
        let totals = site.rows(totals)?;
        let total = |column| totals.column(column).as_primitive::<Int64Type>().value(0);
        Ok(Self { tied_rows: total(0), tied_partitions: total(1), rows_before_end: total(2) })
    }
}

impl Site<'_> {
    /// Another call over the same partitions and order.
    pub(super) fn beside(&self, function: &str, arguments: Vec<Expr>) -> Result<WindowCall> {
        let (partition_by, order_by) = (self.call.partition_by.clone(), self.call.order_by.clone());
        Ok(WindowCall { partition_by, order_by, ..WindowCall::named(function, arguments)? })
    }

    pub(super) fn numbered_input(&self) -> Result<LogicalPlanBuilder> {
        with_calls(self.input.clone().into(), [(ID, WindowCall::named("row_number", vec![])?)])
    }

    pub(super) fn rows(&self, plan: LogicalPlanBuilder) -> Result<RecordBatch> {
        let table = self.table(plan.build()?)?;
        Ok(concat_batches(&table.schema()?, &table.collect()?)?)
    }
}

pub(super) fn with_calls<'a>(
    input: LogicalPlanBuilder,
    calls: impl IntoIterator<Item = (&'a str, WindowCall)>,
) -> Result<LogicalPlanBuilder> {
    Ok(input.window(calls.into_iter().map(|(name, call)| call.into_expr().alias(name)))?)
}
