//! Builds a table from Python's columns.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyString};

use crate::Error;

#[derive(FromPyObject)]
pub enum Trace {
    Table(Table),
    Path(PathBuf),
}

impl From<Trace> for mangrove::Trace {
    fn from(trace: Trace) -> Self {
        match trace {
            Trace::Table(table) => table.columns.into(),
            Trace::Path(path) => path.into(),
        }
    }
}

#[pyclass(from_py_object, module = "mangrove._native")]
#[derive(Clone)]
pub struct Table {
    name: String,
    columns: mangrove::Table,
}

/// One value of a column that is given as a list.
enum Cell {
    Unknown,
    Integer(i128),
    Real(f64),
    Other,
}

#[pymethods]
impl Table {
    #[new]
    fn new(name: String) -> Self {
        Self { columns: mangrove::Table::new(&name), name }
    }

    /// Adds a column of 64-bit numbers, whose `kind` is NumPy's letter. `missing` has a byte for each, or is empty.
    fn add_array(&mut self, py: Python<'_>, name: &str, kind: char, bytes: &[u8], missing: &[u8]) {
        let words = bytes.as_chunks().0.iter().enumerate();
        let words = words.map(|(row, &word)| missing.get(row).is_none_or(|&byte| byte == 0).then_some(word));
        py.detach(|| {
            self.extend(|table| match kind {
                'f' => table.reals(name, words.map(|word| word.map_or(f64::NAN, f64::from_ne_bytes))),
                'u' => table.integers(name, words.map(|word| word.map(u64::from_ne_bytes))),
                _ => table.integers(name, words.map(|word| word.map(i64::from_ne_bytes))),
            });
        });
    }

    /// Adds a column of any objects: as numbers if all are, and as text if none is.
    fn add_values(&mut self, name: &str, values: &Bound<'_, PyList>) -> PyResult<()> {
        let cells = values.iter().map(|value| Cell::of(&value)).collect::<PyResult<Vec<_>>>()?;
        let Some(row) = cells.iter().position(|cell| matches!(cell, Cell::Other)) else {
            return self.add_numbers(name, &cells);
        };
        // As in a CSV, a stray word among numbers is a mistake, which must not drop the column.
        let numbers = cells.iter().filter(|cell| matches!(cell, Cell::Integer(_) | Cell::Real(_))).count();
        if numbers >= cells.iter().filter(|cell| matches!(cell, Cell::Other)).count() {
            return Err(self.fault(name, row, &format!("{} is not a number", values.get_item(row)?.repr()?)));
        }
        let text = |(value, cell): (Bound<'_, PyAny>, &Cell)| match cell {
            Cell::Unknown => Ok(String::new()),
            _ => Ok(value.str()?.to_string_lossy().into_owned()),
        };
        let texts = values.iter().zip(&cells).map(text).collect::<PyResult<Vec<_>>>()?;
        self.extend(|table| table.texts(name, texts));
        Ok(())
    }
}

impl Table {
    fn add_numbers(&mut self, name: &str, cells: &[Cell]) -> PyResult<()> {
        if !cells.iter().any(|cell| matches!(cell, Cell::Real(_))) {
            let integer = |cell: &Cell| if let Cell::Integer(integer) = cell { Some(*integer) } else { None };
            self.extend(|table| table.integers(name, cells.iter().map(integer)));
            return Ok(());
        }
        let real = |(row, cell): (usize, &Cell)| match *cell {
            Cell::Real(real) => Ok(real),
            Cell::Integer(integer) if integer != i128::MAX && integer as f64 as i128 == integer => {
                Ok(integer as f64)
            }
            Cell::Integer(_) => {
                Err(self.fault(name, row, "it is real, and no real holds this integer exactly"))
            }
            Cell::Unknown | Cell::Other => Ok(f64::NAN),
        };
        let reals = cells.iter().enumerate().map(real).collect::<PyResult<Vec<_>>>()?;
        self.extend(|table| table.reals(name, reals));
        Ok(())
    }

    fn extend(&mut self, add: impl FnOnce(mangrove::Table) -> mangrove::Table) {
        self.columns = add(std::mem::replace(&mut self.columns, mangrove::Table::new("")));
    }

    fn fault(&self, column: &str, row: usize, cause: &str) -> PyErr {
        Error::new_err(format!("{}:{row}: column `{column}`: {cause}", self.name))
    }
}

impl Cell {
    fn of(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        if value.is_none() {
            return Ok(Self::Unknown);
        }
        if let Ok(real) = value.cast::<PyFloat>() {
            return Ok(Self::real(real.value()));
        }
        if value.is_instance_of::<PyString>() {
            return Ok(Self::Other);
        }
        if value.is_instance_of::<PyInt>() {
            // All that matters of an integer that does not fit is that it is too wide to mine.
            return Ok(Self::Integer(value.extract().unwrap_or(i128::MAX)));
        }
        Self::of_foreign(value)
    }

    /// NumPy's booleans, integers and short reals are not Python's, and nor is a `Decimal`.
    fn of_foreign(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(flag) = value.extract::<bool>() {
            return Ok(Self::Integer(flag.into()));
        }
        // Python 3.9 would round any other number to an integer, with a warning.
        if value.hasattr("__index__")?
            && let Ok(integer) = value.extract()
        {
            return Ok(Self::Integer(integer));
        }
        // A complex number of NumPy's would give its real part.
        let is_real = value.hasattr("as_integer_ratio")?;
        Ok(is_real.then(|| value.extract().ok()).flatten().map_or(Self::Other, Self::real))
    }

    /// NaN often stands for a gap among integers, and must not make them reals.
    fn real(real: f64) -> Self {
        if real.is_nan() { Self::Unknown } else { Self::Real(real) }
    }
}
