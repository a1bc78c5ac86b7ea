//! Turns Python's data into the library's.

use std::path::PathBuf;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::ffi_stream::RecordBatchStreamReader;

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyList, PyTuple};
use transom::{ReadOptions, Source};

use crate::error::{call, error};
use crate::table::Table;

pub fn source(data: &Bound<PyAny>, options: Option<&Bound<PyDict>>) -> PyResult<Source> {
    let source = if let Ok(table) = data.cast::<Table>() {
        Source::Table(table.get().0.clone())
    } else if is_arrow(data)? {
        batches(data)?.into()
    } else if let Ok(path) = data.extract::<PathBuf>() {
        return Ok(Source::file(path, read_options(options)?));
    } else {
        return Err(error(format!(
            "cannot make a table of a {}; give a path, or a pyarrow, pandas or Polars table",
            data.get_type().name()?
        )));
    };
    match options {
        Some(options) => Err(error(format!("only files take the options {}", options.keys()))),
        None => Ok(source),
    }
}

pub fn is_arrow(data: &Bound<PyAny>) -> PyResult<bool> {
    data.hasattr(intern!(data.py(), "__arrow_c_stream__"))
}

pub fn batches(data: &Bound<PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let py = data.py();
    let reader = import(data).map_err(|cause| {
        if !cause.is_instance_of::<PyException>(py) {
            return cause;
        }
        let error = error(format!("cannot read the data as an Arrow table: {cause}"));
        error.set_cause(py, Some(cause));
        error
    })?;
    call(py, || {
        let schema = reader.schema();
        // pandas exports an index that has no name under this one.
        let is_data = |&index: &usize| !schema.field(index).name().starts_with("__index_level_");
        let columns: Vec<_> = (0..schema.fields().len()).filter(is_data).collect();
        let batches = reader.map(|batch| batch?.project(&columns));
        let batches = batches.collect::<Result<Vec<RecordBatch>, _>>()?;
        Ok((schema.project(&columns)?.into(), batches))
    })
}

fn import(data: &Bound<PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = data.call_method0(intern!(data.py(), "__arrow_c_stream__"))?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of that name holds a stream, which its consumer may move out.
    unsafe { RecordBatchStreamReader::from_raw(stream.cast().as_ptr()) }.map_err(error)
}

/// A list sets an option several times, and a dict sets it for several columns.
fn read_options(given: Option<&Bound<PyDict>>) -> PyResult<ReadOptions> {
    let mut options = ReadOptions::default();
    for (name, value) in given.into_iter().flatten() {
        let values: Vec<String> = if let Ok(columns) = value.cast::<PyDict>() {
            columns.iter().map(|(column, value)| format!("{column}={value}")).collect()
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            value.try_iter()?.map(|value| Ok(value?.to_string())).collect::<PyResult<_>>()?
        } else {
            Vec::from_iter((!value.is_none()).then(|| value.to_string()))
        };
        for value in values {
            options.set(&name.to_string(), &value).map_err(error)?;
        }
    }
    Ok(options)
}
