//! Compiles a scan's kernels side by side, while the scan's own thread lays out candidates and pages.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::gpu::{Gpu, Pipeline, Sabotage};
use crate::wgsl::ScanKernel;

pub type Compiled = (Arc<ScanKernel>, Pipeline);

pub struct Compiler<'a> {
    gpu: &'a Gpu,
    /// By earlier scans.
    compiled: &'a [Compiled],
    queue: Vec<(Arc<ScanKernel>, OnceLock<Result<Pipeline>>)>,
    /// The first of `queue` that no thread has taken.
    next: AtomicUsize,
}

impl<'a> Compiler<'a> {
    pub fn new(gpu: &'a Gpu, compiled: &'a [Compiled], new: &[Arc<ScanKernel>]) -> Self {
        let queue = new.iter().map(|kernel| (kernel.clone(), OnceLock::new())).collect();
        Self { gpu, compiled, queue, next: AtomicUsize::new(0) }
    }

    /// Runs `scan`, with the pool's other threads compiling meanwhile.
    pub fn beside<T>(&self, scan: impl FnOnce() -> T) -> T {
        rayon::in_place_scope(|scope| {
            for _ in 0..self.queue.len().min(rayon::current_num_threads()) {
                scope.spawn(|_| self.drain());
            }
            scan()
        })
    }

    /// A thread that needs a kernel compiles others before it waits for that one.
    pub fn pipeline(&self, kernel: &Arc<ScanKernel>) -> Result<Pipeline> {
        if let Some((_, pipeline)) = self.compiled.iter().find(|(each, _)| Arc::ptr_eq(each, kernel)) {
            return Ok(pipeline.clone());
        }
        self.drain();
        let queued = self.queue.iter().find(|(each, _)| Arc::ptr_eq(each, kernel));
        let (_, pipeline) =
            queued.ok_or_else(|| Error::new(format!("kernel {} is not planned", kernel.name())))?;
        pipeline.get_or_init(|| self.compile(kernel)).clone()
    }

    fn drain(&self) {
        while let Some((kernel, pipeline)) = self.queue.get(self.next.fetch_add(1, Relaxed)) {
            pipeline.get_or_init(|| self.compile(kernel));
        }
    }

    fn compile(&self, kernel: &ScanKernel) -> Result<Pipeline> {
        tracing::debug!("compiling {} for {} formulas", kernel.name(), kernel.formulas.len());
        let shader = kernel.shader(self.gpu.sabotage() == Some(Sabotage::WrongKernel))?;
        self.gpu.pipeline(&shader, "main")
    }
}
