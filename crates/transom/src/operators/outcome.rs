//! What an operator gives: its table, and an account of every row.

use std::fmt;
use std::io::Write;
use std::path::Path;

use transom_files::OutputFile;

use super::removed::Input;
use super::{Common, NewColumn, Window, listed, report};
use crate::{Result, Table};

/// The result of an operator.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The rows that were kept, in input order, with the new columns. It is lazy.
    pub table: Table,
    pub summary: Summary,
    /// The rows that were removed, as `file`, `line`, `reason` and `row`. Where there is no file,
    /// `line` counts rows from 1.
    pub removed: Table,
    pub(super) input: Input,
    pub(super) window: Window,
    pub(super) results: Vec<NewColumn>,
}

impl Outcome {
    /// Computes a self-contained HTML page, with the output, a chart and the summary.
    pub fn report(&self) -> Result<String> {
        report::page(self)
    }

    /// Saves the [`report`](Self::report), whole or not at all.
    pub fn write_report(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = OutputFile::create(path)?;
        file.write_all(self.report()?.as_bytes())?;
        Ok(file.commit()?)
    }
}

/// An operator's settings and row counts. It displays as the counts, on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub operator: &'static str,
    /// Each parameter and its setting. A caller may add its own, such as where the output went.
    pub parameters: Vec<(&'static str, String)>,
    pub notes: String,
    /// What a user should know of how the input was read, such as a title that was skipped.
    pub reading_notes: Vec<String>,
    /// Rows that were ragged, or had a value that broke its column's type.
    pub dirty_rows: u64,
    /// Rows that had no value to order by.
    pub null_rows: u64,
    pub rows_written: u64,
}

impl Summary {
    pub(super) fn new(
        operator: &'static str,
        common: &Common,
        own_parameters: Vec<(&'static str, String)>,
        input: &Input,
    ) -> Self {
        let mut parameters = vec![
            ("Partition By", listed(&common.partition_by)),
            ("Order By", listed(&common.order_by)),
            ("Order", if common.descending { "Descending" } else { "Ascending" }.to_owned()),
        ];
        parameters.extend(own_parameters);
        parameters.push(("Columns to Keep", common.keep.as_ref().map_or("All".into(), listed)));
        Self {
            operator,
            parameters,
            notes: common.notes.clone(),
            reading_notes: input.notes(),
            dirty_rows: input.dirty,
            null_rows: input.null_keys,
            rows_written: input.kept,
        }
    }

    pub fn rows_removed(&self) -> u64 {
        self.dirty_rows + self.null_rows
    }

    pub fn rows_read(&self) -> u64 {
        self.rows_removed() + self.rows_written
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { operator, dirty_rows, null_rows, rows_written, .. } = self;
        write!(
            f,
            "{operator}: {} rows read, {dirty_rows} removed as dirty, {null_rows} removed for a \
             null order key, {rows_written} written",
            self.rows_read()
        )
    }
}
