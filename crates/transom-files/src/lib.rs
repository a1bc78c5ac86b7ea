//! Reads files as people save them, and writes results.
//!
//! [`FileTable::open`] makes a DataFusion table of a path, a glob or standard input: CSV, JSON
//! Lines, Parquet, Arrow or a workbook, compressed or not. [`write()`] and [`write_file`] save a
//! stream of batches, or computed columns [`Beside`] those of a file, which are then copied
//! without being decoded.

mod batches;
mod beside;
mod columnar;
mod context;
mod error;
mod feed;
mod format;
mod input;
mod mixed;
mod names;
mod options;
mod output;
mod scan;
mod source;
mod table;
mod text;
mod write;

pub use beside::{Beside, Placed};
pub use context::{Context, Progress};
pub use error::{Error, Reject, Result};
pub use feed::Feed;
pub use format::Format;
pub use mixed::Mixed;
pub use options::{BadRows, ColumnType, DecimalMark, OptionHelp, ReadOptions};
pub use output::OutputFile;
pub use table::FileTable;
pub use write::{Rows, write, write_file};

/// The most columns that a file of text or a sheet may have.
pub const MAX_COLUMNS: usize = 100_000;

/// The longest row, and so the longest field, that a file of text may have.
pub const MAX_ROW_BYTES: usize = 64 << 20;
