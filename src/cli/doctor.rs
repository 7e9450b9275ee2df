//! `mangrove doctor`.

use std::env::consts::{ARCH, OS};
use std::time::Instant;

use super::{Outcome, devices, output};
use crate::engine::gpu::{CHECKS, Check, Shapes};
use crate::error::Result;
use crate::gpu::Gpu;
use crate::{inert, read};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Part of the adapter's name, back end or kind [default: the best]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let gpu = Gpu::open(args.adapter.as_deref())?;
    output::print(|out| {
        writeln!(out, "mangrove {} on {OS} {ARCH}\n", env!("CARGO_PKG_VERSION"))?;
        devices::describe(out, gpu.adapter())?;
        let Shapes { boolean, numeric } = Shapes::current(gpu.adapter());
        writeln!(out, "Kernel shapes\n  booleans    {boolean}\n  numbers     {numeric}\n")
    })?;
    let tokenizer: Check = ("the tokenizer", read::gpu::self_test);
    let checks = [&CHECKS[..], &[tokenizer]].concat();
    let mut failed = 0;
    for (name, check) in &checks {
        let started = Instant::now();
        let outcome = check(&gpu);
        failed += usize::from(outcome.is_err());
        // A line at a time, so that a driver that hangs or crashes is seen where it did.
        output::print(|out| match outcome {
            Ok(()) => writeln!(out, "ok      {name} ({:.2} s)", started.elapsed().as_secs_f64()),
            Err(cause) => writeln!(out, "FAILED  {name}: {}", inert::line(&cause.to_string())),
        })?;
    }
    output::print(|out| match failed {
        0 => writeln!(out, "\nAll {} checks passed.", checks.len()),
        _ => {
            writeln!(out, "\n{failed} of {} checks failed. Use --engine cpu, and report this.", checks.len())
        }
    })?;
    Ok(if failed == 0 { Outcome::Done } else { Outcome::Violated })
}
