//! Engines test candidates against a table. They know no template by name, and all agree.

pub mod bulk;
pub mod cpu;
mod fallback;
pub mod gpu;
#[cfg(any(test, feature = "unstable"))]
mod reference;

pub use cpu::Cpu;
pub use fallback::Fallback;
#[cfg(any(test, feature = "unstable"))]
pub use reference::Reference;

use std::sync::Arc;

use self::bulk::Bulk;
use crate::binding::{Batch, Verdict};
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::{ColumnId, Summary, Table};

/// The outcome of [`Engine::scan`].
#[derive(Debug)]
pub struct Scan {
    /// For each batch, the verdict on each candidate.
    pub verdicts: Vec<Vec<Verdict>>,
    /// How many of the verdicts came from a kernel.
    pub on_gpu: u64,
}

pub trait Engine {
    /// Counts and ranges of `columns` over the whole table.
    fn summarize(&mut self, table: &Table, columns: &[ColumnId]) -> Result<Vec<Summary>> {
        Ok(columns.iter().map(|&column| table.summary(column)).collect())
    }

    /// Takes the table a block at a time, testing on each the candidates that are still live.
    /// It advances `progress` by the instants that it has passed.
    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan>;

    /// What does the engine's other wide work.
    fn bulk(&self) -> Arc<dyn Bulk> {
        Arc::new(Cpu)
    }
}
