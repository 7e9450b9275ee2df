//! The engine of `auto` on a GPU. Nobody asked for the GPU, so a fault of its driver must not cost the job.

use super::gpu::GpuEngine;
use super::{Cpu, Engine, Scan};
use crate::binding::Batch;
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::{ColumnId, Summary, Table};

pub struct Fallback {
    /// `None` once it has failed.
    gpu: Option<GpuEngine>,
    /// Gets the warning.
    progress: Progress,
}

impl Fallback {
    pub fn new(gpu: GpuEngine, progress: Progress) -> Self {
        Self { gpu: Some(gpu), progress }
    }

    fn run<T>(&mut self, work: impl Fn(&mut dyn Engine) -> Result<T>) -> Result<T> {
        let Some(gpu) = &mut self.gpu else { return work(&mut Cpu) };
        work(gpu).or_else(|fault| {
            self.gpu = None;
            // What fails on the CPU too was not the driver's fault.
            let result = work(&mut Cpu)?;
            self.progress.warn(&format!("the job goes on without the GPU: {fault}"));
            Ok(result)
        })
    }
}

impl Engine for Fallback {
    fn summarize(&mut self, table: &Table, columns: &[ColumnId]) -> Result<Vec<Summary>> {
        self.run(|engine| engine.summarize(table, columns))
    }

    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan> {
        self.run(|engine| engine.scan(table, batches, progress))
    }
}
