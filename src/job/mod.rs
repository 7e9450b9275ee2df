//! The means of one run: memory, threads, the device, and the traces read with them.

mod choice;
mod options;

pub use options::{Processor, Resources, Sampling};

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

use foldhash::HashMap;
use itertools::Itertools;

use crate::engine::gpu::GpuEngine;
use crate::engine::{Cpu, Engine};
use crate::error::{Error, Result, bail};
use crate::gpu::{self, Gpu};
use crate::progress::Progress;
use crate::read::gpu::GpuParser;
use crate::read::{BodyParser, Reader, Reset};
use crate::template::syntax::Functions;
use crate::template::{Definition, Scope};
use crate::trace::Store;
use crate::value::Kind;
use crate::view::{Conditions, Recording, SignalScope};
use choice::{ENGINE_THRESHOLD, PARSER_THRESHOLD, choose};

pub struct Job {
    pub store: Store,
    pub progress: Progress,
    resources: Resources,
    gpu: OnceLock<Result<Gpu>>,
}

/// Which signals a command needs, besides those that `--reset` and `--when` name.
#[derive(Default)]
pub struct Wanted {
    pub named: Vec<String>,
    pub only_named: bool,
    /// The least kind of each of these signals.
    pub kinds: HashMap<String, Kind>,
}

/// The traces of a run.
pub struct Input {
    /// One, or one for each program point.
    pub recordings: Vec<Recording>,
    pub sampling: Sampling,
    pub warnings: Vec<String>,
    pub parsed_on_gpu: bool,
    pub seconds: f64,
    reset: Option<Definition>,
    when: Option<Definition>,
}

impl Input {
    /// Whether a formula that belongs to no program point is meant for `recording`, whose `scope` is given.
    /// It goes to each point that has its signals, or to all if none has, so that the error shows.
    pub fn is_place_for(&self, formula: &Definition, recording: &Recording, scope: &SignalScope<'_>) -> bool {
        let has_all = |scope: &SignalScope<'_>| formula.plain_names().all(|name| scope.knows(&name));
        recording.point.is_none()
            || has_all(scope)
            || !self.recordings.iter().any(|other| has_all(&other.scope()))
    }

    /// A file of the wrong kind reads as a table of text, which must not pass for one with nothing to find.
    pub fn require_signals(&self) -> Result<()> {
        match self.recordings.first() {
            Some(first) if self.recordings.iter().all(|recording| recording.signals.is_empty()) => {
                bail!("{}: no boolean or numeric signal is selected", first.parts[0].path)
            }
            _ => Ok(()),
        }
    }

    /// At a program point that lacks a signal of `--reset` or `--when`, it is unknown, which leaves no instant.
    fn drop_points_without_conditions(&mut self) {
        let has_conditions = |recording: &Recording| {
            let mut formulas = self.reset.iter().chain(&self.when);
            formulas.all(|formula| self.is_place_for(formula, recording, &recording.scope()))
        };
        let kept = self.recordings.iter().map(has_conditions).collect_vec();
        // With no point for both, all stay, so that the error shows.
        if kept.contains(&true) {
            let mut kept = kept.into_iter();
            self.recordings.retain(|_| kept.next() == Some(true));
        }
    }

    pub fn conditions(&self, scope: &SignalScope<'_>) -> Result<Conditions> {
        let resolve = |formula: &Option<Definition>| {
            formula.as_ref().map(|formula| formula.resolve(scope, self.sampling.tolerance())).transpose()
        };
        Ok(Conditions { reset: resolve(&self.reset)?, when: resolve(&self.when)? })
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
        let budget = resources.memory.unwrap_or_else(default_memory);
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
        let job =
            Self { store: Store::new(budget), progress, resources: resources.clone(), gpu: OnceLock::new() };
        // A missing adapter is reported before a long read, not after it.
        if job.asked_engine() == Processor::Gpu || resources.parser == Processor::Gpu {
            job.gpu()?;
        }
        pool.install(|| work(&job))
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

    /// Beside the CPU engine the GPU parser gains least, and merely loading a driver takes tens of MiB.
    fn asked_parser(&self) -> Processor {
        match self.resources.parser {
            Processor::Auto if self.resources.engine == Processor::Cpu => Processor::Cpu,
            asked => asked,
        }
    }

    /// The device, if the GPU should do `part` of the job.
    fn device_for(&self, part: &str, asked: Processor, is_large: bool) -> Result<Option<Gpu>> {
        let has_hardware = || {
            gpu::adapters().iter().any(|adapter| adapter.is_hardware())
                && self.gpu().is_ok_and(|gpu| !gpu.is_software())
        };
        let (on_gpu, reason) = choose(asked, is_large, has_hardware);
        tracing::info!("the {part} is the {}: {reason}", if on_gpu { "GPU" } else { "CPU" });
        on_gpu.then(|| self.gpu()).transpose()
    }

    /// The engine for a job that scans about this many values.
    pub fn engine(&self, values: u64) -> Result<Chosen> {
        Ok(match self.device_for("engine", self.asked_engine(), values >= ENGINE_THRESHOLD)? {
            Some(gpu) => Chosen {
                adapter: Some(gpu.name().to_owned()),
                engine: Box::new(GpuEngine::new(gpu, self.store.budget())?),
            },
            None => Chosen { engine: Box::new(Cpu), adapter: None },
        })
    }

    /// `functions` are those that `--reset` and `--when` may call.
    pub fn read(
        &self,
        paths: &[PathBuf],
        sampling: Sampling,
        wanted: Wanted,
        functions: &mut Functions,
    ) -> Result<Input> {
        let paths = &crate::read::expand(paths)?;
        if paths.is_empty() {
            bail!("there is no trace to read");
        }
        let started = Instant::now();
        let mut condition = |flag: &str, text: &Option<String>| -> Result<Option<Definition>> {
            let formula =
                text.as_ref().map(|text| Definition::parse_one(flag, text, functions)).transpose()?;
            formula.iter().try_for_each(Definition::require_concrete).map(|()| formula)
        };
        let (reset, when) = (condition("--reset", &sampling.reset)?, condition("--when", &sampling.when)?);
        let named = wanted
            .named
            .into_iter()
            .chain(reset.iter().chain(&when).flat_map(Definition::signal_names))
            .unique()
            .collect_vec();
        let reader = Reader {
            options: &sampling.read,
            named: &named,
            only_named: wanted.only_named,
            reset: reset.as_ref().map(|formula| Reset { formula, tolerance: sampling.tolerance() }),
            store: &self.store,
            progress: &self.progress,
        };

        let bytes: u64 = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        let device = self.device_for("parser", self.asked_parser(), bytes >= PARSER_THRESHOLD)?;
        let parser = device.map(|gpu| GpuParser::new(&gpu, self.resources.parser == Processor::Gpu));
        // Columns that the GPU engine may scan stay on the device, within its share of the budget.
        let room = if self.asked_engine() == Processor::Cpu { 0 } else { self.store.budget() / 4 };
        let parser = parser.map(|parser| if room > 0 { parser.keeping_columns(room) } else { parser });
        let (mut traces, mut warnings, mut parsed_on_gpu) = (Vec::new(), Vec::new(), false);
        for path in paths {
            let reading = reader.read_with(path, parser.as_ref().map(|parser| parser as &dyn BodyParser))?;
            traces.extend(reading.traces);
            warnings.extend(reading.warnings);
            parsed_on_gpu |= reading.parsed_on_gpu;
        }
        if !traces.iter().map(|trace| trace.point.is_some()).all_equal() {
            bail!("Daikon traces cannot be read together with traces of another kind");
        }
        crate::trace::align_top_scopes(&mut traces);
        let recordings = Recording::group(traces, &wanted.kinds, &self.store)?;
        for (recording, part) in
            recordings.iter().flat_map(|recording| recording.parts.iter().map(move |part| (recording, part)))
        {
            if let (Some(&first), false) = (part.missing.first(), wanted.only_named) {
                let (count, name) = (part.missing.len(), &recording.signals[first].name);
                warnings.push(format!("{}: it lacks {count} of the other traces' signals, such as `{name}`; they count as unknown there", part.path));
            }
        }
        let seconds = started.elapsed().as_secs_f64();
        tracing::info!("read {bytes} bytes in {seconds:.3} s");
        let mut input = Input { recordings, sampling, warnings, parsed_on_gpu, seconds, reset, when };
        input.drop_points_without_conditions();
        Ok(input)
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
