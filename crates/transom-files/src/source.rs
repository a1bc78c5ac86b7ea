//! What a table needs of its files, whatever their format.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::FieldRef;

use crate::Result;

/// Rows of one file that one thread reads at a time.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub file: Arc<str>,
    pub rows: usize,
    pub bytes: u64,
}

pub(crate) trait Source: Debug + Send + Sync {
    fn fields(&self) -> Vec<FieldRef>;

    /// In file order.
    fn parts(&self) -> Vec<Part>;

    /// Fails if the column cannot be read at all.
    fn check(&self, _column: usize) -> Result<()> {
        Ok(())
    }

    /// A part's rows, or those that are `kept`, in one or more batches. Each has an array for each
    /// of `columns`, of which there is at least one.
    fn read(
        &self,
        part: usize,
        columns: &[usize],
        kept: Option<&BooleanArray>,
    ) -> Result<Vec<Vec<ArrayRef>>>;
}
