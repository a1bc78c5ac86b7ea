//! `transom.Transform`.

use std::ffi::CString;
use std::path::PathBuf;

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyMapping};
use transom::Format;
use transom_bdt::{Focus, Inputs, Plan};

use crate::error::{call, error, take_interrupt};
use crate::input::source;
use crate::session::connect;
use crate::table::Table;

/// A Salesforce batch data transform or recipe, read from its JSON file.
///
/// `inputs` is a folder with a file for each object, or a dict from objects' names to whatever
/// `Session.register` takes.
#[pyclass(module = "transom", frozen)]
pub struct Transform(transom_bdt::Transform);

#[pymethods]
impl Transform {
    #[new]
    #[pyo3(signature = (path, *, definition=0))]
    fn new(path: PathBuf, definition: usize) -> PyResult<Self> {
        transom_bdt::Transform::open(path, definition).map(Self).map_err(error)
    }

    /// Each output's rows, by its name. With a folder as `output`, they are also saved there as
    /// CSV.
    #[pyo3(signature = (inputs, output=None))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyAny>,
        output: Option<PathBuf>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let py = inputs.py();
        let (tables, notes) = self.with_plan(py, Some(inputs), |plan| {
            let tables = plan.run()?;
            output.map(|folder| plan.save(&tables, &folder, Format::Csv)).transpose()?;
            Ok((tables, plan.notes(None)))
        })?;
        for note in notes {
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(note)?, 1)?;
        }
        tables.into_iter().map(|(name, table)| (name, Table(table))).into_py_dict(py)
    }

    /// The rows of one node.
    fn rows(&self, node: &str, inputs: &Bound<PyAny>) -> PyResult<Table> {
        self.with_plan(inputs.py(), Some(inputs), |plan| plan.rows(node)).map(Table)
    }

    /// What the transform, or one node, does: as "text", "json" or "html".
    #[pyo3(signature = (inputs=None, *, node=None, format="text"))]
    fn explain(
        &self,
        py: Python,
        inputs: Option<&Bound<PyAny>>,
        node: Option<String>,
        format: &str,
    ) -> PyResult<String> {
        let focus = node.map_or(Focus::Whole, Focus::Node);
        let explanation =
            self.with_plan(py, inputs, |plan| plan.without_record_ids().explain(&focus))?;
        match format {
            "text" => Ok(explanation.to_string()),
            "json" => serde_json::to_string(&explanation).map_err(error),
            "html" => Ok(explanation.to_html()),
            _ => Err(error(format!("format must be text, json or html, not {format:?}"))),
        }
    }

    /// Where a field of an output, or of `node`, comes from.
    #[pyo3(signature = (field, *, node=None))]
    fn trace(&self, py: Python, field: &str, node: Option<&str>) -> PyResult<String> {
        self.with_plan(py, None, |plan| {
            Ok(plan.without_record_ids().trace(field, node)?.to_string())
        })
    }

    /// The findings, each with its node, check, severity, message and fix.
    #[pyo3(signature = (inputs=None))]
    fn lint<'py>(
        &self,
        py: Python<'py>,
        inputs: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let report = self.with_plan(py, inputs, |plan| plan.lint())?;
        let findings = serde_json::to_string(&report.findings).map_err(error)?;
        py.import("json")?.call_method1("loads", (findings,))
    }

    /// The transform as a script, with a query for each output or for `node`.
    #[pyo3(signature = (inputs=None, *, node=None))]
    fn sql(
        &self,
        py: Python,
        inputs: Option<&Bound<PyAny>>,
        node: Option<&str>,
    ) -> PyResult<String> {
        self.with_plan(py, inputs, |plan| plan.sql(node))
    }
}

impl Transform {
    fn with_plan<T: Send>(
        &self,
        py: Python,
        inputs: Option<&Bound<PyAny>>,
        work: impl FnOnce(Plan) -> transom_bdt::Result<T> + Send,
    ) -> PyResult<T> {
        let inputs = inputs.map(bound).transpose()?;
        py.detach(|| work(inputs.map_or_else(|| self.0.plan(), |inputs| self.0.bind(&inputs))))
            .map_err(|cause| take_interrupt().unwrap_or_else(|| error(cause)))
    }
}

/// The inputs, in a session of their own.
fn bound(inputs: &Bound<PyAny>) -> PyResult<Inputs> {
    let session = connect(inputs.py(), None, None)?.0;
    let Ok(tables) = inputs.cast::<PyMapping>() else {
        return Ok(Inputs::folder(&session, inputs.extract::<PathBuf>()?));
    };
    for item in tables.items()? {
        let (name, data): (String, Bound<PyAny>) = item.extract()?;
        let source = source(&data, None)?;
        call(inputs.py(), || session.register(&name, source))?;
    }
    Ok(Inputs::registered(&session))
}
