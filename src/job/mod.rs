//! The means of one run: memory, threads and the device.

mod options;

pub use options::{Processor, Resources, Sampling};

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::engine::gpu::{Crossover, GpuEngine, Tuning};
use crate::engine::{Cpu, Engine, Fallback};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::progress::Progress;
use crate::read::gpu::GpuParser;
use crate::round::{Cluster, Round};
use crate::trace::Store;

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
        progress: Progress,
        cluster: Arc<dyn Cluster>,
        pace: Pace,
        work: impl FnOnce(&Self) -> Result<T> + Send,
    ) -> Result<T> {
        Self { cluster: Some(cluster), pace, is_task: true, ..Self::new(resources, progress) }.start(work)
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
        pool.scope(|scope| {
            // The driver compiles while the traces are read.
            if self.asked_engine() == Processor::Gpu {
                let gpu = self.gpu()?;
                scope.spawn(move |_| GpuEngine::warm_up(&gpu));
            }
            work(&self)
        })
    }

    /// A round over the traces at these positions.
    pub fn round(&self, traces: impl IntoIterator<Item = usize>) -> Round<'_> {
        Round::new(traces, self.cluster.as_deref())
    }

    fn gpu(&self) -> Result<Gpu> {
        self.gpu.get_or_init(|| Gpu::open(self.resources.adapter.as_deref())).clone()
    }

    /// The GPU if it was asked for, for work of which `tune` measures nothing.
    pub fn asked_gpu(&self) -> Result<Option<Gpu>> {
        (self.asked_engine() == Processor::Gpu).then(|| self.gpu()).transpose()
    }

    /// Naming an adapter asks for it.
    fn asked_engine(&self) -> Processor {
        match self.resources.engine {
            Processor::Auto if self.resources.adapter.is_some() => Processor::Gpu,
            asked => asked,
        }
    }

    /// The GPU for `auto`, if `tune` has measured that it wins at this size. `least` picks the size from which it does.
    fn winning_gpu(&self, size: u64, least: fn(Crossover) -> Option<u64>) -> Option<Gpu> {
        let tuning = Tuning::read();
        let wins = |crossover: Crossover| least(crossover).is_some_and(|least| size >= least);
        if !tuning.crossovers().any(wins) {
            return None;
        }
        let gpu = self.gpu().inspect_err(|cause| tracing::info!("{cause}")).ok()?;
        tuning.crossover(gpu.adapter()).is_some_and(wins).then_some(gpu)
    }

    /// The engine for a job that scans about this many values.
    pub fn engine(&self, values: u64) -> Result<Chosen> {
        let asked = self.asked_engine();
        let gpu = match asked {
            Processor::Gpu => Some(self.gpu()?),
            Processor::Cpu => None,
            Processor::Auto => self.winning_gpu(values, |crossover| crossover.engine),
        };
        let (name, measured) = match gpu {
            Some(_) => ("GPU", "`tune` measured it to win at this size"),
            None => ("CPU", "`tune` has not measured a GPU to win at this size"),
        };
        tracing::info!(
            "the engine is the {name}: {}",
            if asked == Processor::Auto { measured } else { "it was asked for" }
        );

        let on_cpu = Chosen { engine: Box::new(Cpu), adapter: None };
        let Some(gpu) = gpu else { return Ok(on_cpu) };
        let adapter = Some(gpu.name().to_owned());
        match GpuEngine::new(gpu, self.store.budget()) {
            engine if asked == Processor::Gpu => Ok(Chosen { adapter, engine: Box::new(engine?) }),
            Ok(engine) => {
                Ok(Chosen { adapter, engine: Box::new(Fallback::new(engine, self.progress.clone())) })
            }
            Err(fault) => {
                self.progress.warn(&format!("the job goes on without the GPU: {fault}"));
                Ok(on_cpu)
            }
        }
    }

    /// Whether a fault of the GPU's parser is an error.
    pub fn insists_on_gpu_parser(&self) -> bool {
        self.resources.parser == Processor::Gpu
    }

    /// The GPU's parser, if it was asked for or wins on so many bytes.
    pub fn parser(&self, bytes: u64) -> Result<Option<GpuParser>> {
        let gpu = match self.resources.parser {
            Processor::Gpu => Some(self.gpu()?),
            Processor::Cpu => None,
            Processor::Auto => self.winning_gpu(bytes, |crossover| crossover.parser),
        };
        let Some(gpu) = gpu else { return Ok(None) };
        let parser = GpuParser::new(&gpu);
        // Columns that the GPU engine may scan stay on the device, within its share of the budget.
        let room =
            if self.asked_engine() == Processor::Cpu { 0 } else { gpu.budget(self.store.budget()) / 4 };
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
