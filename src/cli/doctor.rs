//! `mangrove doctor`.

use std::env::consts::{ARCH, OS};
use std::io::{self, Write};
use std::time::Instant;

use serde::Serialize;

use super::{Outcome, TextOrJson, devices};
use crate::engine::gpu::{CHECKS, Check, Shapes, Tuning};
use crate::error::Result;
use crate::gpu::{Adapter, Gpu};
use crate::output;
use crate::report::json;
use crate::speed::{HARDWARE_SCALE, SOFTWARE_SCALE, Timing, Workload};
use crate::{inert, prove, read, simd};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Part of the adapter's name, back end or kind [default: the best]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// Also time generated jobs on the CPU and on the adapter
    #[arg(long)]
    speed: bool,
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,
}

#[derive(Serialize)]
struct Report<'a> {
    format: &'static str,
    version: u32,
    release: &'static str,
    system: String,
    threads: usize,
    vectors: &'static str,
    adapter: &'a Adapter,
    checks: usize,
    /// Each check that failed, with its cause.
    failed: Vec<String>,
    timings: Vec<Timing>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let gpu = Gpu::open(args.adapter.as_deref())?;
    let mut report = Report {
        format: "mangrove-doctor",
        version: 1,
        release: env!("CARGO_PKG_VERSION"),
        system: format!("{OS} {ARCH}"),
        threads: std::thread::available_parallelism().map_or(1, usize::from),
        vectors: simd::chosen()?.0,
        adapter: gpu.adapter(),
        checks: 0,
        failed: Vec::new(),
        timings: Vec::new(),
    };
    args.say(|out| {
        writeln!(out, "mangrove {} on {}\n", report.release, report.system)?;
        devices::describe(out, gpu.adapter())?;
        let Shapes { boolean, numeric } = Tuning::read().shapes(gpu.adapter());
        writeln!(out, "Kernel shapes\n  booleans    {boolean}\n  numbers     {numeric}\n")
    })?;
    args.check_kernels(&gpu, &mut report)?;
    if args.speed {
        args.time_jobs(&gpu, &mut report)?;
    }

    args.say(|out| match report.failed.len() {
        0 => writeln!(out, "\nAll {} checks passed.", report.checks),
        failed => {
            writeln!(out, "\n{failed} of {} checks failed. Use --engine cpu, and report this.", report.checks)
        }
    })?;
    output::print(|out| match args.format {
        TextOrJson::Json => json::document(out, &report),
        TextOrJson::Text if args.speed => {
            writeln!(out, "\nThe same, to send with a report:\n{}", json::text(&report)?)
        }
        TextOrJson::Text => Ok(()),
    })?;
    Ok(if report.failed.is_empty() { Outcome::Done } else { Outcome::Violated })
}

impl Args {
    /// Text comes a line at a time, so that a driver that hangs or crashes is seen where it did.
    fn say(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.format == TextOrJson::Text { output::print(write) } else { Ok(()) }
    }

    fn fail(&self, report: &mut Report<'_>, name: &str, cause: &dyn std::fmt::Display) -> Result<()> {
        let failure = format!("{name}: {cause}");
        self.say(|out| writeln!(out, "FAILED  {}", inert::line(&failure)))?;
        report.failed.push(failure);
        Ok(())
    }

    fn check_kernels(&self, gpu: &Gpu, report: &mut Report<'_>) -> Result<()> {
        let tokenizer: Check = ("the tokenizer", read::gpu::self_test);
        let simulation: Check = ("random tests of a circuit", prove::self_test);
        for (name, check) in CHECKS.iter().chain([&tokenizer, &simulation]) {
            report.checks += 1;
            let started = Instant::now();
            match check(gpu) {
                Ok(()) => self
                    .say(|out| writeln!(out, "ok      {name} ({:.2} s)", started.elapsed().as_secs_f64()))?,
                Err(cause) => self.fail(report, name, &cause)?,
            }
        }
        Ok(())
    }

    fn time_jobs(&self, gpu: &Gpu, report: &mut Report<'_>) -> Result<()> {
        self.say(|out| {
            writeln!(out, "\nWhole jobs, against {} threads with {}", report.threads, report.vectors)?;
            writeln!(out, "        {:20} {:>6} {:>7} {:>7}  GPU's speed", "", "MB", "CPU s", "GPU s")
        })?;
        let scale = if gpu.is_software() { SOFTWARE_SCALE } else { HARDWARE_SCALE };
        for workload in Workload::ALL {
            report.checks += 1;
            match workload.time(self.adapter.as_deref(), scale) {
                Ok(timing @ Timing { workload, bytes, cpu_seconds, gpu_seconds, agree: true }) => {
                    let megabytes = bytes as f64 / 1e6;
                    let speed = cpu_seconds / gpu_seconds;
                    self.say(|out| {
                        writeln!(out, "ok      {workload:20} {megabytes:6.0} {cpu_seconds:7.2} {gpu_seconds:7.2}  {speed:.2}x")
                    })?;
                    report.timings.push(timing);
                }
                Ok(_) => self.fail(report, workload.name(), &"the GPU gave another list than the CPU")?,
                Err(cause) => self.fail(report, workload.name(), &cause)?,
            }
        }
        Ok(())
    }
}
