//! The engine of `auto` on a GPU. Nobody asked for the GPU, so a fault of its driver must not cost the job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::bulk::{Bulk, Ranker, Rows, Sifting, Stretch, Worksheet};
use super::gpu::GpuEngine;
use super::{Cpu, Engine, Scan};
use crate::binding::Batch;
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::{ColumnId, Summary, Table};

pub struct Fallback {
    gpu: GpuEngine,
    shared: Arc<Shared>,
}

/// The part that many threads use.
struct Shared {
    bulk: Arc<dyn Bulk>,
    has_failed: AtomicBool,
    /// Gets the warning.
    progress: Progress,
}

impl Fallback {
    pub fn new(gpu: GpuEngine, progress: Progress) -> Self {
        let shared = Arc::new(Shared { bulk: gpu.bulk(), has_failed: false.into(), progress });
        Self { gpu, shared }
    }

    fn run<T>(&mut self, work: impl Fn(&mut dyn Engine) -> Result<T>) -> Result<T> {
        self.shared.attempt(|on_gpu| if on_gpu { work(&mut self.gpu) } else { work(&mut Cpu) })
    }
}

impl Shared {
    /// `work` is told whether to use the GPU.
    fn attempt<T>(&self, mut work: impl FnMut(bool) -> Result<T>) -> Result<T> {
        if self.has_failed.load(Relaxed) {
            return work(false);
        }
        work(true).or_else(|fault| {
            let is_first = !self.has_failed.swap(true, Relaxed);
            // What fails on the CPU too was not the driver's fault.
            let result = work(false)?;
            if is_first {
                self.progress.warn(&format!("the job goes on without the GPU: {fault}"));
            }
            Ok(result)
        })
    }

    fn run<T>(&self, mut work: impl FnMut(&dyn Bulk) -> Result<T>) -> Result<T> {
        self.attempt(|on_gpu| work(if on_gpu { &*self.bulk } else { &Cpu }))
    }

    fn current(&self) -> &dyn Bulk {
        if self.has_failed.load(Relaxed) { &Cpu } else { &*self.bulk }
    }
}

impl Engine for Fallback {
    fn summarize(&mut self, table: &Table, columns: &[ColumnId]) -> Result<Vec<Summary>> {
        self.run(|engine| engine.summarize(table, columns))
    }

    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan> {
        self.run(|engine| engine.scan(table, batches, progress))
    }

    fn bulk(&self) -> Arc<dyn Bulk> {
        self.shared.clone()
    }
}

impl Bulk for Shared {
    fn worksheet_size(&self) -> usize {
        self.current().worksheet_size()
    }

    fn count(&self, stretch: Stretch<'_>, worksheets: &[Worksheet]) -> Result<Vec<Vec<u32>>> {
        self.run(|bulk| bulk.count(stretch, worksheets))
    }

    fn with_ranker(&self, rows: &Rows, work: &mut (dyn FnMut(&dyn Ranker) + Send)) -> Result<()> {
        self.run(|bulk| bulk.with_ranker(rows, work))
    }

    fn sifts(&self, bindings: f64) -> bool {
        self.current().sifts(bindings)
    }

    fn sift(&self, sifting: &Sifting<'_>) -> Result<Option<Vec<u32>>> {
        self.run(|bulk| bulk.sift(sifting))
    }
}
