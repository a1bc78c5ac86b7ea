//! A running query as an Arrow C stream.

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::error::ArrowError;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{call, take_interrupt, with_gil};

/// Waits for the first batch, by when a window has done its work. Until then a failure is raised as
/// itself; afterwards the C interface can carry only a message, which the reader raises.
pub fn export<'py>(py: Python<'py>, table: &transom::Table) -> PyResult<Bound<'py, PyCapsule>> {
    let (first, rest) = call(py, || {
        let mut batches = table.stream()?;
        Ok((batches.next().transpose()?, batches))
    })?;
    let schema = rest.schema();
    let batches = first.map(Ok).into_iter().chain(rest.map(for_reader));
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

fn for_reader(batch: transom::Result<RecordBatch>) -> Result<RecordBatch, ArrowError> {
    batch.map_err(|error| {
        if let Some(raised) = take_interrupt() {
            with_gil(|_| drop(raised));
            // SAFETY: this only marks SIGINT as pending, and may be called without the GIL. It has
            // Python raise KeyboardInterrupt again once the reader has returned.
            unsafe { pyo3::ffi::PyErr_SetInterrupt() };
        }
        // A C string cannot hold NUL, and Arrow would abort the process on one.
        ArrowError::ExternalError(error.to_string().replace('\0', "\\0").into())
    })
}
