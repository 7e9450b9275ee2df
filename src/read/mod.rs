//! Turns files into traces.

mod options;

pub use options::{ReadOptions, Unknown};

use std::path::Path;

use crate::error::Result;
use crate::progress::Progress;
use crate::trace::{Store, Trace};

/// Everything that reading needs besides the file.
pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    /// Names that formulas use. Each signal that is one of them, or ends in one after a dot, is
    /// read even if it is not selected. A name that matches nothing is no error here.
    pub named: &'a [String],
    /// Select nothing, so that only `named` signals are read.
    pub only_named: bool,
    pub store: &'a Store,
    pub progress: &'a Progress,
}

/// What a file held.
#[derive(Debug)]
pub struct Reading {
    /// One trace, or one per program point.
    pub traces: Vec<Trace>,
    pub warnings: Vec<String>,
    /// Whether kernels parsed the text.
    pub parsed_on_gpu: bool,
}

impl Reader<'_> {
    /// Reads a file of any format, or standard input for `-`.
    pub fn read(&self, path: &Path) -> Result<Reading> {
        crate::error::bail!("{}: no reader knows this format", path.display())
    }
}
