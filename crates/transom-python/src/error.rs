//! Errors and Ctrl-C, between the library and Python.

use std::cell::Cell;

use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use transom::{Interrupt, ReadOptions};

create_exception!(transom, Error, PyException, "A query, an option or the data is at fault.");

thread_local! {
    /// What a signal handler raised while this thread waited for a query.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs Python's signal handlers while a query is awaited, and cancels it if one raises.
pub fn interrupt() -> Interrupt {
    Interrupt::when(|| {
        let raised = with_gil(|py| py.check_signals().err()).flatten();
        raised.map(|error| RAISED.set(Some(error))).is_some()
    })
}

/// [`Python::try_attach`], for code that a stream's reader calls. PyO3 takes the GIL to be held
/// while one of our methods is on the stack, though pyarrow may have released it since.
pub fn with_gil<T>(work: impl FnOnce(Python) -> T) -> Option<T> {
    // SAFETY: the interpreter is running, and the two calls pair up on this thread.
    unsafe {
        let state = (pyo3::ffi::Py_IsInitialized() != 0).then(|| pyo3::ffi::PyGILState_Ensure())?;
        let result = Python::try_attach(work);
        pyo3::ffi::PyGILState_Release(state);
        result
    }
}

pub fn take_interrupt() -> Option<PyErr> {
    RAISED.take()
}

pub fn error(cause: impl ToString) -> PyErr {
    let mut message = cause.to_string();
    if ReadOptions::HELP.iter().any(|option| message.contains(&format!(" --{}", option.name))) {
        message += "\nIn Python, `--some-option X` is `some_option=X` in register() or read().";
    }
    Error::new_err(message)
}

/// Calls the library with the GIL released.
pub fn call<T: Send>(py: Python, work: impl FnOnce() -> transom::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(|cause| take_interrupt().unwrap_or_else(|| error(cause)))
}
