//! The operators' parameters and results, as Python sees them.

use std::ffi::CString;
use std::path::PathBuf;

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use transom::operators::{self, Common};

use crate::error::{call, error};
use crate::table::Table;

/// A parameter that takes one value or a list of them.
#[derive(FromPyObject)]
pub enum Several<T> {
    One(T),
    Many(Vec<T>),
}

pub fn list<T>(values: Several<T>) -> Vec<T> {
    match values {
        Several::One(value) => vec![value],
        Several::Many(values) => values,
    }
}

/// Reads the keywords that every operator takes.
pub fn common(keywords: Option<&Bound<PyDict>>) -> PyResult<Common> {
    let mut common = Common::default();
    for (name, value) in keywords.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
        let wrong = |expected: &str| error(format!("{name} must be {expected}, not {value:?}"));
        let names =
            || value.extract().map(list).map_err(|_| wrong("a column or a list of columns"));
        match name.extract()? {
            "partition_by" => common.partition_by = names()?,
            "keep" => common.keep = Some(names()?),
            "order_by" => common.order_by = value.extract().map_err(|_| wrong("one column"))?,
            "descending" => {
                common.descending = value.extract().map_err(|_| wrong("True or False"))?
            }
            "notes" => common.notes = value.to_string(),
            _ => return Err(error(format!("the operator has no parameter named {name:?}"))),
        }
    }
    Ok(common)
}

/// The table that an operator gives, with an account of every row.
#[pyclass(module = "transom", frozen, extends = Table)]
pub struct Outcome(operators::Outcome);

impl Outcome {
    /// Runs an operator, and warns if it removed rows.
    pub fn of<'py>(
        input: &Bound<'py, Table>,
        apply: impl FnOnce(&transom::Table) -> transom::Result<operators::Outcome> + Send,
    ) -> PyResult<Bound<'py, Self>> {
        let (py, input) = (input.py(), &input.get().0);
        let outcome = call(py, || apply(input))?;
        if outcome.summary.rows_removed() > 0 {
            let message = CString::new(format!("{}; see the result's .removed", outcome.summary))?;
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &message, 1)?;
        }
        let table = PyClassInitializer::from(Table(outcome.table.clone()));
        Bound::new(py, table.add_subclass(Self(outcome)))
    }
}

#[pymethods]
impl Outcome {
    /// The row counts: rows_read, dirty_rows, null_rows and rows_written.
    #[getter]
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let summary = &self.0.summary;
        let counts = [
            ("rows_read", summary.rows_read()),
            ("dirty_rows", summary.dirty_rows),
            ("null_rows", summary.null_rows),
            ("rows_written", summary.rows_written),
        ];
        counts.into_py_dict(py)
    }

    /// The rows that were removed, as file, line, reason and row.
    #[getter]
    fn removed(&self) -> Table {
        Table(self.0.removed.clone())
    }

    /// Saves a self-contained HTML page, with the output, a chart and the summary.
    fn write_report(&self, py: Python, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.write_report(path))
    }
}
