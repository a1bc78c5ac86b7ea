//! Windows and queries that are built from expressions, in place of SQL text.
//!
//! ```
//! use transom::builder::{asc_nulls_last, col, window};
//!
//! let db = transom::Session::new()?;
//! let costs = db.sql("FROM (VALUES ('A', 4), ('A', 2), ('B', 5)) AS t(category, cost)")?;
//! let by_cost = window().all_rows().partition_by(["category"]).sort_by([asc_nulls_last("cost")]);
//! let cheapest = costs.add_columns([by_cost.rank().alias("costRank")])?.filter(col("costRank").eq(1))?;
//! assert_eq!(cheapest.collect()?[0].num_rows(), 2);
//! # Ok::<(), transom::Error>(())
//! ```
//!
//! Everything here becomes SQL, and so has SQL's meaning and speed.

mod constants;
mod expr;
mod pipeline;
mod window;

pub use expr::{
    Expr, Operand, Order, asc_nulls_first, asc_nulls_last, call, col, count_all, desc_nulls_first,
    desc_nulls_last, joined, lit, sql,
};
pub use window::{Bound, Closed, Window, current_row, following, preceding, unbounded, window};
