//! The means of one run: memory, threads and the device.

mod choice;
mod options;

pub use options::{Processor, Resources, Sampling};

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::engine::gpu::GpuEngine;
use crate::engine::{Cpu, Engine};
use crate::error::{Error, Result};
use crate::gpu::{self, Gpu};
use crate::progress::Progress;
use crate::read::gpu::GpuParser;
use crate::round::{Cluster, Round};
use crate::trace::Store;
use choice::{VALUES_PER_THREAD, choose};

pub struct Job {
    pub store: Arc<Store>,
    pub progress: Progress,
    pub pace: Pace,
    /// Whether it only answers for some traces, and another process gives the result.
    pub is_task: bool,
    cluster: Option<Arc<dyn Cluster>>,
    resources: Resources,
    gpu: OnceLock<Result<Gpu>>,
}

/// What decides how much work goes into one round. A cluster's machines may differ, and all take one pace.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pace {
    pub threads: usize,
    /// In bytes.
    pub budget: u64,
}

impl Pace {
    pub fn of(resources: &Resources) -> Self {
        let budget = resources.memory.unwrap_or_else(default_memory);
        Self { threads: resources.threads.map_or_else(|| default_threads(budget), usize::from), budget }
    }
}

/// An engine, and the adapter that it runs on if it is the GPU's.
pub struct Chosen {
    pub engine: Box<dyn Engine>,
    pub adapter: Option<String>,
}

impl Job {
    /// Runs `work` on the threads that `resources` allows.
    pub fn run<T: Send>(
        resources: &Resources,
        progress: Progress,
        work: impl FnOnce(&Self) -> Result<T> + Send,
    ) -> Result<T> {
        Self::new(resources, progress).start(work)
    }

    /// The same, with the `cluster` doing each round.
    pub fn run_as_coordinator<T: Send>(
        resources: &Resources,
        progress: Progress,
        cluster: Arc<dyn Cluster>,
        pace: Pace,
        work: impl FnOnce(&Self) -> Result<T> + Send,
    ) -> Result<T> {
        Self { cluster: Some(cluster), pace, ..Self::new(resources, progress) }.start(work)
    }

    pub fn run_as_task<T: Send>(
        resources: &Resources,
        cluster: Arc<dyn Cluster>,
        pace: Pace,
        work: impl FnOnce(&Self) -> Result<T> + Send,
    ) -> Result<T> {
        Self { cluster: Some(cluster), pace, is_task: true, ..Self::new(resources, Progress::default()) }
            .start(work)
    }

    fn new(resources: &Resources, progress: Progress) -> Self {
        let pace = Pace::of(resources);
        Self {
            store: Arc::new(Store::new(pace.budget)),
            progress,
            pace,
            is_task: false,
            cluster: None,
            resources: resources.clone(),
            gpu: OnceLock::new(),
        }
    }

    fn start<T: Send>(self, work: impl FnOnce(&Self) -> Result<T> + Send) -> Result<T> {
        let budget = self.store.budget();
        let resources = &self.resources;
        // Formulas are walked recursively, up to their limit of depth.
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(resources.threads.map_or_else(|| default_threads(budget), usize::from))
            .stack_size(16 << 20)
            .build();
        let pool = pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?;
        tracing::info!(
            "{} threads, {} MiB of memory, {} vectors",
            pool.current_num_threads(),
            budget >> 20,
            crate::simd::chosen()?.0
        );
        // A missing adapter is reported before a long read, not after it.
        if self.asked_engine() == Processor::Gpu || resources.parser == Processor::Gpu {
            self.gpu()?;
        }
        pool.install(|| work(&self))
    }

    /// A round over the traces at these positions.
    pub fn round(&self, traces: impl IntoIterator<Item = usize>) -> Round<'_> {
        Round::new(traces, self.cluster.as_deref())
    }

    fn gpu(&self) -> Result<Gpu> {
        self.gpu.get_or_init(|| Gpu::open(self.resources.adapter.as_deref())).clone()
    }

    /// Naming an adapter asks for it.
    fn asked_engine(&self) -> Processor {
        match self.resources.engine {
            Processor::Auto if self.resources.adapter.is_some() => Processor::Gpu,
            asked => asked,
        }
    }

    /// The engine for a job that scans about this many values.
    pub fn engine(&self, values: u64) -> Result<Chosen> {
        let is_large = values / rayon::current_num_threads() as u64 >= VALUES_PER_THREAD;
        let has_hardware = || {
            gpu::adapters().iter().any(|adapter| adapter.is_hardware())
                && self.gpu().is_ok_and(|gpu| !gpu.is_software())
        };
        let (on_gpu, reason) = choose(self.asked_engine(), is_large, has_hardware);
        tracing::info!("the engine is the {}: {reason}", if on_gpu { "GPU" } else { "CPU" });
        if !on_gpu {
            return Ok(Chosen { engine: Box::new(Cpu), adapter: None });
        }
        let gpu = self.gpu()?;
        let adapter = Some(gpu.name().to_owned());
        Ok(Chosen { adapter, engine: Box::new(GpuEngine::new(gpu, self.store.budget())?) })
    }

    /// The GPU's parser, if it was asked for. `auto` never takes it, as it loses to the CPU's on a fast card too.
    pub fn parser(&self) -> Result<Option<GpuParser>> {
        if self.resources.parser != Processor::Gpu {
            return Ok(None);
        }
        let parser = GpuParser::new(&self.gpu()?);
        // Columns that the GPU engine may scan stay on the device, within its share of the budget.
        let room = if self.asked_engine() == Processor::Cpu { 0 } else { self.store.budget() / 4 };
        Ok(Some(if room > 0 { parser.keeping_columns(room) } else { parser }))
    }
}

/// One a core, but each works in a few MiB of its own, which a small budget cannot give to many.
fn default_threads(budget: u64) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores.min(6 + (budget >> 24).min(1024) as usize)
}

/// Half of what is free, on the machine or in its container.
fn default_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    (system.available_memory().min(limit) / 2).max(256 << 20)
}
