//! A plan's results.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};

use crate::Result;
use crate::column::Column;

/// The results for a whole input.
pub struct Answer {
    pub(crate) columns: Vec<Column>,
    /// The rows that the columns describe, if a rank limit has left out others.
    pub(crate) kept: Option<UInt32Array>,
}

/// The results for some consecutive rows.
#[derive(Clone, Debug)]
pub struct ResultBatch {
    /// Those of the rows that `columns` describe, ascending. `None` means all of them.
    pub rows: Option<UInt32Array>,
    /// One array for each call.
    pub columns: Vec<ArrayRef>,
}

impl Answer {
    /// Text and lists are built in arrays of this many rows.
    pub const CHUNK: usize = 1 << 16;

    /// Whether a result is in several arrays, so that a slice across two of them is a copy.
    pub fn is_chunked(&self) -> bool {
        self.columns.iter().any(|column| column.chunks().len() > 1)
    }

    /// The results for these rows of the input.
    pub fn slice(&self, rows: Range<usize>) -> Result<ResultBatch> {
        let (mut range, mut kept_rows) = (rows.clone(), None);
        if let Some(kept) = &self.kept {
            let index = |row| kept.values().partition_point(|&kept| (kept as usize) < row);
            range = index(rows.start)..index(rows.end);
            kept_rows =
                Some(kept.slice(range.start, range.len()).unary(|row| row - rows.start as u32));
        }
        let columns = self.columns.iter().map(|column| column.slice(range.clone()));
        Ok(ResultBatch { rows: kept_rows, columns: columns.collect::<Result<_>>()? })
    }
}
