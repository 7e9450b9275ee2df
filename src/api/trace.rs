//! Traces as a caller gives them: files, and tables in memory.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use crate::bits;
use crate::read::Input;
use crate::read::table::{Frame, Series};
use crate::trace::Column;

/// A path or a [`Table`]. A path may be a folder, a glob or `@FILE`, as on the command line.
#[derive(Clone, Debug)]
pub struct Trace(Input);

impl<P: AsRef<Path>> From<P> for Trace {
    fn from(path: P) -> Self {
        Self(Input::File(path.as_ref().to_owned()))
    }
}

impl From<Table> for Trace {
    fn from(table: Table) -> Self {
        Self(Input::Frame(table.0))
    }
}

pub(super) fn inputs(traces: impl IntoIterator<Item = impl Into<Trace>>) -> Vec<Input> {
    traces.into_iter().map(|trace| trace.into().0).collect()
}

/// A trace in memory, with a column for each signal and a row for each instant.
///
/// It is read as a CSV of the same cells is. So a column of only 0 and 1 is boolean, and a column's name may
/// declare a type, as in `logic [7:0] data`. Clones share their values.
#[derive(Clone, Debug)]
#[must_use]
pub struct Table(Frame);

impl Table {
    /// A table of no columns. Messages and violations call it `name`.
    pub fn new(name: &str) -> Self {
        Self(Frame { name: name.to_owned(), columns: Vec::new() })
    }

    /// Adds a column of integers or booleans, in which `None` is unknown. One that no 64-bit type holds is not mined.
    pub fn integers(self, name: &str, values: impl IntoIterator<Item = Option<impl Into<i128>>>) -> Self {
        let (known, integers): (Vec<bool>, Vec<i128>) =
            values.into_iter().map(|value| (value.is_some(), value.map_or(0, Into::into))).unzip();
        let known = bits::collect(known);
        self.with(name, Series::Integers(Column::from_integers(&integers, Some(known))))
    }

    /// Adds a column of reals, in which NaN is unknown.
    pub fn reals(self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(name, Series::Reals(Column::from_reals(&values.into_iter().collect_vec(), None)))
    }

    /// Adds a column of text. It is not mined, but `--time` can make it the instants' labels.
    pub fn texts(self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(name, Series::Texts(values.into_iter().map(Into::into).collect()))
    }

    fn with(mut self, name: &str, series: Series) -> Self {
        self.0.columns.push((name.to_owned(), Arc::new(series)));
        self
    }
}
