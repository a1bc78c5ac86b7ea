//! The system tables' names and columns, which `system.txt` lists.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::without_database;

/// The text of a row's leading values.
pub type Row = Vec<Option<String>>;

pub struct System {
    /// With its schema.
    pub name: &'static str,
    /// Whether it never has rows.
    pub is_void: bool,
    columns: Vec<&'static str>,
}

static TABLES: LazyLock<Vec<System>> = LazyLock::new(|| {
    let table = |paragraph: &'static str| {
        let mut words = paragraph.trim_start_matches("void ").split_whitespace();
        let is_void = paragraph.starts_with("void ");
        Some(System { name: words.next()?, is_void, columns: words.collect() })
    };
    include_str!("system.txt").split("\n\n").skip(1).filter_map(table).collect()
});

impl System {
    /// As in PostgreSQL, `pg_catalog` is searched before any other schema.
    pub fn named(parts: &[String]) -> Option<&'static Self> {
        let name = match without_database(parts) {
            [name] => format!("pg_catalog.{name}"),
            [schema, name] => format!("{schema}.{name}"),
            _ => return None,
        };
        TABLES.iter().find(|table| table.name.eq_ignore_ascii_case(&name))
    }

    pub fn batch(&self, rows: Vec<Row>) -> Result<RecordBatch, ArrowError> {
        let column = |(index, spec): (usize, &&'static str)| {
            let (spec, default) = spec.split_once('=').map_or((*spec, None), |(a, b)| (a, Some(b)));
            let (name, kind) = spec.split_once(':').unwrap_or((spec, "text"));
            let cells = rows.iter().map(|row| row.get(index).map_or(default, Option::as_deref));
            let texts: ArrayRef = Arc::new(cells.collect::<StringArray>());
            let array = match kind {
                "int" => cast(&texts, &DataType::Int64)?,
                "bool" => cast(&texts, &DataType::Boolean)?,
                "list" => new_null_array(&DataType::new_list(DataType::Utf8, true), rows.len()),
                _ => texts,
            };
            Ok((name, array, true))
        };
        let columns = self.columns.iter().enumerate().map(column);
        RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>, ArrowError>>()?)
    }
}
