//! Window functions over files and data frames.
//!
//! A [`Session`] names tables and turns SQL into a lazy [`Table`], which streams, collects or
//! writes its rows.
//!
//! ```
//! let db = transom::Session::new()?;
//! let ranked = db.sql("SELECT x, rank() OVER (ORDER BY x) FROM (VALUES (30), (10)) AS t(x)")?;
//! let mut csv = Vec::new();
//! ranked.write_to(&mut csv, transom::Format::Csv)?;
//! assert!(csv.ends_with(b"30,2\n10,1\n"));
//! # Ok::<(), transom::Error>(())
//! ```

pub mod builder;
mod catalog;
mod cells;
mod config;
mod databases;
mod driver;
mod error;
pub mod explain;
mod folding;
mod frame;
#[doc(hidden)]
pub mod guest;
#[doc(hidden)]
pub mod html;
mod live;
mod memory;
mod names;
pub mod operators;
mod options;
mod passage;
mod repeats;
mod script;
mod session;
mod sort;
mod source;
#[doc(hidden)]
pub mod spelling;
#[doc(hidden)]
pub mod sql_text;
mod statement;
mod table;
mod text_order;
pub mod update_by;

pub use arrow;
pub use cells::cells;
pub use chrono;
pub use databases::{Attach, Cache, Store};
pub use driver::Interrupt;
pub use error::{Error, ErrorKind, Result, without_passwords};
pub use live::{Change, Follow, Followed, Live};
pub use options::{Options, parse_size};
pub use script::is_complete;
pub use session::Session;
pub use source::Source;
pub use table::{Batches, Table};
pub use transom_files::{
    BadRows, ColumnType, DecimalMark, Format, Mixed, OutputFile, Progress, ReadOptions,
};

/// Makes the manual's examples tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
