//! Runs every sqllogictest file under `tests/sql`, each in a session of its own.
//!
//! `SQL_FILES=windows/edges` runs only the files whose path contains that text. A null is written
//! `NULL`, empty text `(empty)`, and a float with at most ten digits.

use std::path::{Path, PathBuf};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::array_value_to_string;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};
use transom::Session;

#[test]
fn sql_files_pass() {
    let wanted = std::env::var("SQL_FILES").unwrap_or_default();
    let mut files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql"));
    files.retain(|path| path.to_string_lossy().contains(&wanted));
    assert!(!files.is_empty(), "no file matches {wanted:?}");

    let mut failures = Vec::new();
    for path in files {
        let mut runner = Runner::new(|| async { Session::new().map(Database) });
        for record in sqllogictest::parse_file(path).unwrap() {
            failures.extend(runner.run(record).err().map(|error| error.display(false).to_string()));
        }
    }
    assert!(failures.is_empty(), "{}\n{} records failed", failures.join("\n"), failures.len());
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return Vec::from_iter(path.extension().filter(|&end| end == "slt").map(|_| path.into()));
    }
    path.read_dir().unwrap().flat_map(|entry| files_under(&entry.unwrap().path())).collect()
}

struct Database(Session);

impl DB for Database {
    type Error = transom::Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, transom::Error> {
        let table = self.0.sql(sql)?;
        let batches = table.collect()?;
        Ok(match table.schema()?.fields().len() {
            0 => DBOutput::StatementComplete(0),
            width => {
                DBOutput::Rows { types: vec![DefaultColumnType::Any; width], rows: rows(&batches) }
            }
        })
    }
}

/// The cells of each row, as the files write them.
pub fn rows(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let row = |batch: &RecordBatch, row| batch.columns().iter().map(|c| cell(c, row)).collect();
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |at| row(batch, at))).collect()
}

fn cell(column: &dyn Array, row: usize) -> String {
    let value = column.slice(row, 1);
    match value.data_type() {
        _ if value.logical_null_count() > 0 => "NULL".into(),
        DataType::List(_) => {
            let items = value.as_list::<i32>().value(0);
            let cells: Vec<_> = (0..items.len()).map(|at| cell(&items, at)).collect();
            format!("[{}]", cells.join(", "))
        }
        number if number.is_floating() => {
            float(cast(&value, &DataType::Float64).unwrap().as_primitive::<Float64Type>().value(0))
        }
        _ => match array_value_to_string(&value, 0).unwrap() {
            text if text.is_empty() => "(empty)".into(),
            text => text,
        },
    }
}

fn float(value: f64) -> String {
    let rounded = format!("{value:.9e}").parse::<f64>().unwrap() + 0.0;
    if rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}").replace("inf", "Infinity")
    }
}
