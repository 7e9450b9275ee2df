//! `mangrove._native`: the Rust library as Python sees it. The package's own modules give it its public shape.

mod job;
mod list;
mod table;

use std::ffi::OsString;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::list::List;
use crate::table::{Table, Trace};

pyo3::create_exception!(
    mangrove,
    Error,
    PyException,
    "Why a job could not be done: the place and the cause."
);

fn to_python(error: mangrove::Error) -> PyErr {
    Error::new_err(error.to_string())
}

/// Gives the report as text and as JSON.
#[pyfunction]
fn check(
    traces: Vec<Trace>,
    lists: Vec<PyRef<'_, List>>,
    flags: Vec<OsString>,
    tell: &Bound<'_, PyAny>,
) -> PyResult<(String, String)> {
    let lists: Vec<_> = lists.iter().map(|list| list.0.clone()).collect();
    let report = job::run(flags, tell, move |options| mangrove::Report::check(traces, &lists, options))?;
    Ok((report.to_string(), report.json().to_owned()))
}

#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| mangrove::embedded::run_arguments(arguments))
}

#[pyfunction]
fn set_launcher(words: Vec<OsString>) {
    mangrove::embedded::set_launcher(words);
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<List>()?;
    module.add_class::<Table>()?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(set_launcher, module)?)
}
