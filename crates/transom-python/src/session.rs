//! `transom.connect` and `transom.Session`.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use transom::{Attach, Cache, Options};

use crate::error::{call, error, interrupt};
use crate::input::source;
use crate::table::Table;

/// Starts a session.
///
/// Past `memory` its queries spill to disk: a number of bytes, or a size such as "2GB".
/// `threads` is one for each core by default.
#[pyfunction]
#[pyo3(signature = (*, memory=None, threads=None))]
pub fn connect(
    py: Python,
    memory: Option<Bound<PyAny>>,
    threads: Option<i64>,
) -> PyResult<Session> {
    reuse_large_blocks();
    let memory = memory.map(|size| transom::parse_size(&size.to_string()));
    let options = Options {
        memory: memory.transpose().map_err(error)?,
        threads: threads.map(|threads| threads.try_into().unwrap_or(0)),
        interrupt: Some(interrupt()),
        ..Options::default()
    };
    call(py, || transom::Session::with_options(options)).map(Session)
}

/// The allocator would return a large block to the system at once, and the next query then spend
/// a fifth of its time getting it back. This leaves it the few seconds that a small block has.
fn reuse_large_blocks() {
    let kibibytes = 1 << 30;
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, kibibytes);
}

/// Named tables, and the threads and memory that queries over them share.
#[pyclass(module = "transom", frozen)]
pub struct Session(pub transom::Session);

#[pymethods]
impl Session {
    /// Names a table, in place of any earlier one of that name.
    ///
    /// `data` is a pyarrow, pandas or Polars table, anything else with `__arrow_c_stream__`, or a
    /// path or glob. `options` say how to read a file, such as `type={"zip": "text"}`.
    #[pyo3(signature = (name, data, **options))]
    fn register(
        &self,
        name: &str,
        data: &Bound<PyAny>,
        options: Option<&Bound<PyDict>>,
    ) -> PyResult<()> {
        let source = source(data, options)?;
        call(data.py(), || self.0.register(name, source))
    }

    /// Connects to a database, whose tables SQL can then read as `name.table`.
    ///
    /// `url` starts with postgres://, mysql:// or sqlite://. With `allow_movement`, a query that
    /// reads it may move other rows there. With `cache=True` any query may ask to, and with
    /// `cache="automatic"` rows also go there when that costs least.
    #[pyo3(signature = (name, url, *, allow_movement=false, cache=None))]
    fn attach(
        &self,
        py: Python,
        name: &str,
        url: &str,
        allow_movement: bool,
        cache: Option<Bound<PyAny>>,
    ) -> PyResult<()> {
        let cache = match cache.map(|given| given.to_string()).as_deref() {
            None | Some("False") => None,
            Some("True") => Some(Cache::OnRequest),
            Some("automatic") => Some(Cache::Automatic),
            Some(_) => return Err(error("cache must be True, False or \"automatic\"")),
        };
        call(py, || self.0.attach_with(name, url, Attach { allow_movement, cache }))
    }

    /// Adds the databases, files and views that a transom.toml lists.
    fn configure(&self, py: Python, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.configure(path))
    }

    /// A table of `data`, which is given no name. It takes what `register` takes.
    #[pyo3(signature = (data, **options))]
    fn read(&self, data: &Bound<PyAny>, options: Option<&Bound<PyDict>>) -> PyResult<Table> {
        let source = source(data, options)?;
        call(data.py(), || self.0.read(source)).map(Table)
    }

    /// The table that was registered as `name`, or one of a database, such as "pg.orders".
    fn table(&self, py: Python, name: &str) -> PyResult<Table> {
        call(py, || self.0.table(name)).map(Table)
    }

    /// Says what a query's windows do, and checks them. With `row`, from 1, it also shows why that
    /// row of the result got its values.
    #[pyo3(signature = (query, *, row=None))]
    fn explain(&self, py: Python, query: &str, row: Option<u64>) -> PyResult<String> {
        let request = transom::explain::Request { row, ..Default::default() };
        call(py, || self.0.explain(query, &request)).map(|explanation| explanation.to_string())
    }

    /// Checks and plans a query, which runs when its rows are asked for.
    fn sql(&self, py: Python, query: &str) -> PyResult<Table> {
        call(py, || self.0.sql(query)).map(Table)
    }
}
