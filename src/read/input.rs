//! Where a trace comes from.

use std::path::{Path, PathBuf};

use super::table::Frame;
use crate::error::Result;

#[derive(Clone, Debug)]
pub enum Input {
    /// A file, a pipe, or `-` for standard input.
    File(PathBuf),
    /// A table that the library was given in memory.
    Frame(Frame),
}

/// The command has only paths, and the library has tables too.
pub trait IntoInput: Clone + Into<Input> {}

impl<T: Clone + Into<Input>> IntoInput for T {}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        Self::File(path)
    }
}

impl Input {
    /// The files that the paths [stand for](super::expand), and then the tables.
    pub fn expand(inputs: &[impl IntoInput]) -> Result<Vec<Self>> {
        let mut paths = Vec::new();
        let mut tables = Vec::new();
        for input in inputs {
            match input.clone().into() {
                Self::File(path) => paths.push(path),
                table => tables.push(table),
            }
        }
        Ok(super::expand(&paths)?.into_iter().map(Self::File).chain(tables).collect())
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Frame(_) => None,
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Frame(frame) => Path::new(&frame.name),
        }
    }

    /// A file's bytes, or a table's cells. A pipe has no length.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::File(path) => path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len()),
            Self::Frame(frame) => Some(frame.columns.iter().map(|(_, series)| series.len() as u64).sum()),
        }
    }
}
