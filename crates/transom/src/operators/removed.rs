//! An operator's input, and the rows that it leaves out: dirty ones, then those with no order key.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Builder, RecordBatch, StringViewBuilder};
use arrow::datatypes::Int64Type;
use transom_files::{FileTable, Reject};

use super::quote;
use crate::catalog::Opened;
use crate::{Result, Session, Table, cells};

#[derive(Clone, Debug)]
pub(super) struct Input {
    session: Session,
    table: Opened,
    /// The order key, if rows without one may be among the table's. A file of text has dropped them.
    key: Option<String>,
    pub dirty: u64,
    pub null_keys: u64,
    pub kept: u64,
}

impl Input {
    /// Counts the rows, which reads at most the `key` column.
    pub fn new(session: &Session, table: Opened, key: Option<&str>) -> Result<Self> {
        let mut input =
            Self { session: session.clone(), table, key: None, dirty: 0, null_keys: 0, kept: 0 };
        if let Some(file) = input.file()
            && let Some(missing) = file.missing_count()
        {
            let (dirty, kept) = (file.reject_count() - missing, file.row_count());
            return Ok(Self { dirty, null_keys: missing, kept, ..input });
        }
        let counted = key.map_or_else(|| "*".to_owned(), quote);
        let query = format!("SELECT count(*) AS total, count({counted}) AS kept FROM input");
        let counts = input.query(&query)?.collect()?;
        let [total, kept] = [0, 1].map(|column| {
            let values = counts.iter().flat_map(|b| b.column(column).as_primitive::<Int64Type>());
            values.flatten().sum::<i64>() as u64
        });
        // A query may give other rows when it runs again.
        let may_be_null =
            kept < total || matches!(input.table, Opened::View(..) | Opened::Remote(_));
        input.key = key.filter(|_| may_be_null).map(str::to_owned);
        Ok(Self { null_keys: total - kept, kept, ..input })
    }

    fn file(&self) -> Option<&FileTable> {
        if let Opened::File(file) = &self.table { Some(file) } else { None }
    }

    /// What to select from. With no filter, Parquet columns can pass to the output undecoded.
    pub fn kept_rows(&self) -> String {
        match &self.key {
            Some(key) => format!("input WHERE {} IS NOT NULL", quote(key)),
            None => "input".to_owned(),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.table.files().iter().flat_map(|file| file.notes()).cloned().collect()
    }

    pub fn query(&self, sql: &str) -> Result<Table> {
        self.session.query_over(&[("input", self.table.clone())], sql)
    }

    /// Gathers the removed rows now, before any output can replace the file that they are in.
    pub fn removed_rows(&self) -> Result<Table> {
        let mut removed = Removed::default();
        for reject in self.file().into_iter().flat_map(FileTable::rejects) {
            let Reject { file, line, column, reason, text, .. } = reject?;
            removed.push(Some(&file), line, column.as_deref(), &reason, &text);
        }
        if let Some(key) = self.key.as_ref().filter(|_| self.null_keys > 0) {
            let query = format!(
                "SELECT *, row_number() OVER () AS \"transom: row\" FROM input QUALIFY {} IS NULL",
                quote(key)
            );
            for batch in self.query(&query)?.stream()? {
                let mut batch = batch?;
                let numbers = batch.remove_column(batch.num_columns() - 1);
                for (row, &number) in
                    cells(&batch)?.iter().zip(numbers.as_primitive::<Int64Type>().values())
                {
                    let index = number as u64 - 1;
                    let (file, within) = self.file().and_then(|file| file.place_of(index)).unzip();
                    let line = within.unwrap_or(index) + 1;
                    removed.push(file, line, Some(key), Reject::MISSING, &csv_line(row));
                }
            }
        }
        self.session.read(removed.finish()?)
    }
}

#[derive(Default)]
struct Removed {
    files: StringViewBuilder,
    lines: Int64Builder,
    reasons: StringViewBuilder,
    rows: StringViewBuilder,
}

impl Removed {
    fn push(
        &mut self,
        file: Option<&str>,
        line: u64,
        column: Option<&str>,
        reason: &str,
        row: &str,
    ) {
        let column = column.map(|name| format!("column {name:?}: "));
        self.files.append_option(file);
        self.lines.append_value(line as i64);
        self.reasons.append_value(column.unwrap_or_default() + reason);
        self.rows.append_value(row);
    }

    fn finish(mut self) -> Result<RecordBatch> {
        let columns: [(_, ArrayRef); 4] = [
            ("file", Arc::new(self.files.finish())),
            ("line", Arc::new(self.lines.finish())),
            ("reason", Arc::new(self.reasons.finish())),
            ("row", Arc::new(self.rows.finish())),
        ];
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

fn csv_line(values: &[Option<String>]) -> String {
    let field = |value: &Option<String>| match value.as_deref().unwrap_or_default() {
        text if text.contains([',', '"', '\r', '\n']) => quote(text),
        text => text.to_owned(),
    };
    values.iter().map(field).collect::<Vec<_>>().join(",")
}
