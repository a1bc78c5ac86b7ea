//! Rolling, cumulative and exponential operations in table order, after Deephaven's `updateBy`.
//!
//! ```
//! use transom::update_by::{Span, cum_sum, rolling_min};
//!
//! let db = transom::Session::new()?;
//! let trades = db.sql("FROM (VALUES ('a', 5), ('a', 3), ('b', 9), ('a', 4)) AS t(sym, x)")?;
//! let operations = [rolling_min(Span::ticks(2, 0), ["low = x"]), cum_sum(["x"])];
//! let mut csv = Vec::new();
//! trades.update_by(operations, ["sym"])?.write_to(&mut csv, transom::Format::Csv)?;
//! assert_eq!(csv, b"sym,x,low\na,5,5\na,8,3\nb,9,9\na,12,3\n");
//! # Ok::<(), transom::Error>(())
//! ```

mod formula;
mod operations;
mod span;
mod writer;

pub use operations::*;
pub use span::{Decay, Length, Span};

use self::writer::Writer;
use crate::{Error, Result, Table};

impl Table {
    /// Keeps every row, in order, and adds or replaces columns. Rows with the same values in `by`
    /// form a group. Every operation reads the table as it is, and not another's result.
    pub fn update_by(
        &self,
        operations: impl IntoIterator<Item = Operation>,
        by: impl IntoIterator<Item: Into<String>>,
    ) -> Result<Self> {
        let (operations, schema) = (Vec::from_iter(operations), self.schema()?);
        if operations.is_empty() {
            return Err(Error::query("update_by needs at least one operation"));
        }
        let by: Vec<_> = by.into_iter().map(Into::into).collect();
        let mut writer = Writer::new(&schema, &by, &operations)?;
        let mut columns = Vec::new();
        for operation in &operations {
            columns.extend(
                writer.columns(operation)?.into_iter().map(|(name, sql)| (Some(name), sql)),
            );
        }
        self.with_columns(columns, &writer.source())
    }
}
