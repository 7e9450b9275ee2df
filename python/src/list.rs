//! A list, and its lines as the fields of `mangrove.Invariant`.

use std::ffi::OsString;
use std::path::PathBuf;

use mangrove::{Invariant, Proof, Tier};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::job;
use crate::table::Trace;

#[pyclass(frozen, module = "mangrove._native")]
pub struct List(pub mangrove::List);

#[pymethods]
impl List {
    #[staticmethod]
    fn mine(traces: Vec<Trace>, flags: Vec<OsString>, tell: &Bound<'_, PyAny>) -> PyResult<Self> {
        job::run(flags, tell, |options| mangrove::List::mine(traces, options)).map(Self)
    }

    #[staticmethod]
    fn load(path: PathBuf, tell: &Bound<'_, PyAny>) -> PyResult<Self> {
        job::run(Vec::new(), tell, |_| mangrove::List::load(path)).map(Self)
    }

    #[staticmethod]
    fn parse(text: String, tell: &Bound<'_, PyAny>) -> PyResult<Self> {
        job::run(Vec::new(), tell, move |_| mangrove::List::parse(&text)).map(Self)
    }

    fn export(
        &self,
        path: PathBuf,
        traces: Vec<Trace>,
        flags: Vec<OsString>,
        tell: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let list = self.0.clone();
        job::run(flags, tell, move |options| list.export(path, traces, options))
    }

    /// The lines for which `kept` is true.
    fn select(&self, kept: Vec<bool>) -> Self {
        let mut list = self.0.clone();
        let mut kept = kept.into_iter();
        list.retain(|_| kept.next() == Some(true));
        Self(list)
    }

    fn __len__(&self) -> usize {
        self.0.invariants().len()
    }

    /// Those of the line at `position`, if there is one.
    fn fields<'py>(&self, py: Python<'py>, position: usize) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.0.invariants().get(position).map(|invariant| fields(py, invariant)).transpose()
    }
}

fn fields<'py>(py: Python<'py>, invariant: &Invariant) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("formula", &invariant.formula)?;
    fields.set_item("tier", Tier::name(invariant.tier))?;
    fields.set_item("template", &invariant.template)?;
    fields.set_item("variables", PyTuple::new(py, &invariant.variables)?)?;
    fields.set_item("scope", &invariant.scope)?;
    fields.set_item("support", (invariant.support > 0).then_some(invariant.support))?;
    fields.set_item("evidence", invariant.evidence)?;
    fields.set_item("risk", invariant.risk)?;
    fields.set_item("proof", invariant.proof.map(Proof::name))?;
    fields.set_item("label", &invariant.label)?;
    fields.set_item("clock", &invariant.clock)?;
    fields.set_item("point", &invariant.point)?;
    Ok(fields)
}
