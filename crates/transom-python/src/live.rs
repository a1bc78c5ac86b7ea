//! `transom.Live` and `transom.Change`.

use std::sync::{Mutex, PoisonError};

use arrow::array::RecordBatch;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{call, error};
use crate::input::{batches, is_arrow};
use crate::table::Table;

/// The result of a window query, kept up to date as its table's rows change.
#[pyclass(module = "transom", frozen)]
pub struct Live(pub Mutex<transom::Live>);

/// What a change did to a live result.
#[pyclass(module = "transom", frozen)]
pub struct Change(transom::Change, transom::Session);

type Edit = fn(&mut transom::Live, &[RecordBatch]) -> transom::Result<transom::Change>;

impl Live {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut transom::Live) -> transom::Result<T> + Send,
    ) -> PyResult<T> {
        call(py, || work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    fn change(&self, rows: &Bound<PyAny>, edit: Edit) -> PyResult<Change> {
        if !is_arrow(rows)? {
            return Err(error("give the rows as a pyarrow, pandas or Polars table"));
        }
        let (_, batches) = batches(rows)?;
        self.with(rows.py(), |live| Ok(Change(edit(live, &batches)?, live.session().clone())))
    }
}

#[pymethods]
impl Live {
    /// Adds rows after all others. Their keys must be new.
    fn append(&self, rows: &Bound<PyAny>) -> PyResult<Change> {
        self.change(rows, transom::Live::append)
    }

    /// Replaces the rows whose keys are known, in their places, and appends the others.
    fn upsert(&self, rows: &Bound<PyAny>) -> PyResult<Change> {
        self.change(rows, transom::Live::upsert)
    }

    /// Deletes the rows with these keys: a table that has the key columns, or one key's values.
    fn delete(&self, keys: &Bound<PyAny>) -> PyResult<Change> {
        let py = keys.py();
        if is_arrow(keys)? && !keys.hasattr("dtype")? && !keys.hasattr("type")? {
            return self.change(keys, transom::Live::delete);
        }
        let column = PyDict::new(py);
        column.set_item(self.with(py, |live| Ok(live.key().collect::<String>()))?, keys)?;
        self.change(&py.import("pyarrow")?.call_method1("table", (column,))?, transom::Live::delete)
    }

    /// A copy of the result as it stands.
    fn snapshot(&self, py: Python) -> PyResult<Table> {
        self.with(py, |live| live.snapshot()).map(Table)
    }
}

impl Change {
    fn table(&self, rows: &RecordBatch) -> PyResult<Table> {
        self.1.read(rows.clone()).map(Table).map_err(error)
    }
}

#[pymethods]
impl Change {
    /// The rows that are new in the result.
    #[getter]
    fn added(&self) -> PyResult<Table> {
        self.table(&self.0.added)
    }

    /// The rows that have a new value, as they are now.
    #[getter]
    fn modified(&self) -> PyResult<Table> {
        self.table(&self.0.modified)
    }

    /// The rows that have left the result, as they were.
    #[getter]
    fn removed(&self) -> PyResult<Table> {
        self.table(&self.0.removed)
    }

    fn __repr__(&self) -> String {
        let transom::Change { added, modified, removed } = &self.0;
        let [added, modified, removed] = [added, modified, removed].map(RecordBatch::num_rows);
        format!("transom.Change({added} added, {modified} modified, {removed} removed)")
    }
}
