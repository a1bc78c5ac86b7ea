//! The extension module behind the Python package. `python/transom/_native.pyi` has its types.

mod builder;
mod error;
mod input;
mod live;
mod operators;
mod session;
mod stream;
mod table;
mod transform;
mod update_by;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::builder::{Order, Over, Term};
    #[pymodule_export]
    use crate::error::Error;
    #[pymodule_export]
    use crate::live::{Change, Live};
    #[pymodule_export]
    use crate::operators::Outcome;
    #[pymodule_export]
    use crate::session::{Session, connect};
    #[pymodule_export]
    use crate::table::Table;
    #[pymodule_export]
    use crate::transform::Transform;
    #[pymodule_export]
    use crate::update_by::UpdateByOperation;

    /// Runs the `transom` command, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| transom_cli::run(arguments))
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        transom_cli::silence_panics();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
