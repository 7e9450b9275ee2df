//! `mangrove tune`.

use std::io::{self, Write};

use super::{Outcome, console};
use crate::engine::gpu::{Crossover, Shapes, Tuned, Tuning, tune, tuning_workload};
use crate::error::Result;
use crate::gpu::Gpu;
use crate::output;
use crate::report::grouped;
use crate::value::Kind;
use crate::wgsl::Shape;
use crate::{inert, speed};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Part of the adapter's name, back end or kind [default: the best]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (gpu, progress) = (Gpu::open(args.adapter.as_deref())?, console::progress());
    let tuned = |kind| tune(&gpu, &tuning_workload(&gpu, kind)?, &progress);
    let (boolean, numeric) = (tuned(Kind::Boolean)?, tuned(Kind::Integer)?);
    let shapes = Shapes { boolean: boolean.best, numeric: numeric.best };
    // The jobs are timed with the shapes that they will run with. Native code always beats a software adapter.
    let stored = Tuning::store(gpu.adapter(), shapes, None);
    let crossover = if gpu.is_software() {
        Crossover::default()
    } else {
        speed::crossover(args.adapter.as_deref(), &progress)?
    };
    let stored = stored.and_then(|_| Tuning::store(gpu.adapter(), shapes, Some(crossover)));
    console::clear_progress();

    output::print(|out| {
        writeln!(out, "{} ({})\n", inert::line(gpu.name()), gpu.adapter().kind)?;
        table(out, "Booleans", &boolean)?;
        table(out, "Numbers", &numeric)?;
        writeln!(out, "All shapes agree with the CPU.")?;
        writeln!(out, "--engine auto takes this adapter {}.", from(crossover.engine, "values to scan"))?;
        writeln!(out, "--parser auto takes it {}.", from(crossover.parser, "bytes of a table"))?;
        stored.iter().try_for_each(|path| writeln!(out, "The best are stored in {}.", path.display()))
    })?;
    if let Err(cause) = stored {
        console::warning(format!("the shapes are not stored: {cause}"));
    }
    Ok(Outcome::Done)
}

fn from(least: Option<u64>, unit: &str) -> String {
    least.map_or_else(
        || "never, as the CPU is faster".to_owned(),
        |least| format!("from {} {unit}", grouped(least)),
    )
}

fn table(out: &mut dyn Write, title: &str, tuned: &Tuned) -> io::Result<()> {
    writeln!(out, "{title}\n  threads  loads  columns  kept in    subgroups        ms  speed")?;
    for (index, &(shape, time)) in tuned.timings.iter().enumerate() {
        let Shape { threads, loads, slots, keep, subgroups } = shape;
        let subgroups = if subgroups { "yes" } else { "no" };
        let (ms, speed) = (time.as_secs_f64() * 1e3, tuned.timings[0].1.div_duration_f64(time));
        write!(out, "  {threads:7}  {loads:5}  {slots:7}  {keep:9}  {subgroups:9}  {ms:8.2}  {speed:4.2}x")?;
        let default = if index == 0 { "  default" } else { "" };
        writeln!(out, "{default}{}", if shape == tuned.best { "  best" } else { "" })?;
    }
    writeln!(out)
}
