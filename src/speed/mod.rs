//! Times whole jobs on the CPU and on an adapter, for `doctor --speed` and `tune`.
//!
//! Each run opens the device anew, as a user's does, so the figures include starting it.

mod traces;

use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use crate::engine::gpu::Crossover;
use crate::error::{Error, Result, bail};
use crate::job::{Job, Processor, Resources, Sampling};
use crate::list::Keep;
use crate::mine::{MineOptions, Miner};
use crate::progress::Progress;
use crate::report;

/// The fastest of this many runs counts. The first also fills the driver's cache of kernels.
const RUNS: usize = 2;
/// The sizes of the traces for a software adapter and for hardware. One unit is about a megabyte of numbers.
pub const SOFTWARE_SCALE: usize = 32;
pub const HARDWARE_SCALE: usize = 512;
/// Timings waver, so the GPU must save this share of the CPU's time on each byte to count as faster.
const LEAST_SAVING: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    ParseBooleans,
    ParseNumbers,
    MineBooleans,
    MineNumbers,
    DefaultJob,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Timing {
    pub workload: &'static str,
    pub bytes: u64,
    pub cpu_seconds: f64,
    pub gpu_seconds: f64,
    /// Whether both gave one list, byte for byte.
    pub agree: bool,
}

impl Workload {
    pub const ALL: [Self; 5] =
        [Self::ParseBooleans, Self::ParseNumbers, Self::MineBooleans, Self::MineNumbers, Self::DefaultJob];

    pub fn name(self) -> &'static str {
        match self {
            Self::ParseBooleans => "parsing booleans",
            Self::ParseNumbers => "parsing numbers",
            Self::MineBooleans => "paper, on booleans",
            Self::MineNumbers => "paper, on numbers",
            Self::DefaultJob => "the default job",
        }
    }

    pub fn time(self, adapter: Option<&str>, scale: usize) -> Result<Timing> {
        let failed = |cause| Error::io("write", &std::env::temp_dir(), &cause);
        let file = tempfile::NamedTempFile::new().map_err(failed)?;
        let mut out = BufWriter::new(file.as_file());
        let written = match self {
            Self::ParseBooleans | Self::MineBooleans => traces::table(&mut out, traces::gates, 2 * scale),
            Self::ParseNumbers | Self::MineNumbers => traces::table(&mut out, traces::datapath, scale),
            Self::DefaultJob => traces::design(&mut out, 400 * scale),
        };
        written.and_then(|()| out.flush()).map_err(failed)?;

        let on_cpu = Resources { engine: Processor::Cpu, parser: Processor::Cpu, ..Resources::default() };
        let mut on_gpu = Resources { adapter: adapter.map(String::from), ..on_cpu };
        match self {
            Self::ParseBooleans | Self::ParseNumbers => on_gpu.parser = Processor::Gpu,
            _ => on_gpu.engine = Processor::Gpu,
        }
        let mut seconds = [f64::INFINITY; 2];
        let mut lists = Vec::new();
        for _ in 0..RUNS {
            for (resources, fastest) in [&on_cpu, &on_gpu].into_iter().zip(&mut seconds) {
                let started = Instant::now();
                lists.push(self.mine(file.path(), resources)?);
                *fastest = fastest.min(started.elapsed().as_secs_f64());
            }
        }
        Ok(Timing {
            workload: self.name(),
            bytes: file.as_file().metadata().map_err(failed)?.len(),
            cpu_seconds: seconds[0],
            gpu_seconds: seconds[1],
            agree: lists.iter().all(|list| *list == lists[0]),
        })
    }

    /// The list, as text.
    fn mine(self, trace: &Path, resources: &Resources) -> Result<Vec<u8>> {
        let mut options = MineOptions::default();
        let mut sampling = Sampling::default();
        match self {
            // The ranges of the columns decide these, and show a value that was misread.
            Self::ParseBooleans | Self::ParseNumbers => {
                options.templates = ["bVar0 == bVar1", "nVar0 <= const0"].map(String::from).into();
            }
            Self::MineBooleans | Self::MineNumbers => options.templates.push("paper".into()),
            Self::DefaultJob => sampling.read.clocks.push("clk".into()),
        }
        Job::run(resources, Progress::default(), |job| {
            let mut miner = Miner::new(job, &options)?;
            let traces = miner.read(&[trace.to_owned()], &sampling, [])?;
            let (list, _) =
                miner.mine(&traces, if self == Self::DefaultJob { Keep::Likely } else { Keep::All })?;
            let mut text = Vec::new();
            report::text::invariants(&mut text, &list).map_err(|cause| Error::new(cause.to_string()))?;
            Ok(text)
        })
    }
}

/// Times a small and a large job of each kind, and works out from what size the adapter wins.
pub fn crossover(adapter: Option<&str>, progress: &Progress) -> Result<Crossover> {
    progress.begin("timing jobs", Some(5));
    let time = |workload: Workload, scale: usize| {
        let timing = workload.time(adapter, scale)?;
        if !timing.agree {
            bail!("the GPU gave another list than the CPU in {}; run `mangrove doctor`", workload.name());
        }
        progress.advance(1);
        Ok(timing)
    };
    // The default job has many more kernels to start than the paper's templates have.
    let default_job = time(Workload::DefaultJob, 4)?;
    let start = default_job.gpu_seconds - default_job.cpu_seconds;
    let [parsing, mining] = [Workload::ParseNumbers, Workload::MineNumbers];
    let large = time(mining, HARDWARE_SCALE)?;
    // As the miner counts them: four candidates for each column.
    let values_per_byte = (4 * traces::COLUMNS * traces::PERIOD * HARDWARE_SCALE) as f64 / large.bytes as f64;
    Ok(Crossover {
        engine: break_even(time(mining, 1)?, large, start).map(|bytes| (bytes * values_per_byte) as u64),
        parser: break_even(time(parsing, 1)?, time(parsing, HARDWARE_SCALE)?, 0.0).map(|bytes| bytes as u64),
    })
}

/// The bytes on which the GPU saves twice what it costs to start, which is `least_start` seconds or more.
fn break_even(small: Timing, large: Timing, least_start: f64) -> Option<f64> {
    let on_cpu = large.cpu_seconds - small.cpu_seconds;
    let saved = on_cpu - (large.gpu_seconds - small.gpu_seconds);
    let start = least_start.max(small.gpu_seconds - small.cpu_seconds);
    (on_cpu > 0.0 && saved >= LEAST_SAVING * on_cpu)
        .then(|| 2.0 * start / saved * (large.bytes - small.bytes) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gpu_wins_only_where_it_repays_its_start() {
        let timing = |bytes, cpu_seconds, gpu_seconds| Timing {
            workload: "",
            bytes,
            cpu_seconds,
            gpu_seconds,
            agree: true,
        };
        let small = timing(0, 0.0, 0.5);
        assert_eq!(break_even(small, timing(1000, 2.0, 1.5), 0.0), Some(1000.0));
        assert_eq!(break_even(small, timing(1000, 2.0, 1.5), 3.0), Some(6000.0));
        assert_eq!(break_even(small, timing(1000, 2.0, 2.25), 0.0), None);
    }

    #[test]
    fn the_gpu_agrees_on_every_workload() {
        for workload in Workload::ALL {
            assert!(workload.time(None, 1).unwrap().agree, "{workload:?}");
        }
    }
}
