//! `mangrove tune`.

use std::io::{self, Write};

use super::{Outcome, console, output};
use crate::engine::gpu::{Shapes, Tuned, tune, tuning_file, tuning_workload};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::inert;
use crate::value::Kind;
use crate::wgsl::Shape;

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
    console::clear_progress();

    let shapes = Shapes { boolean: boolean.best, numeric: numeric.best };
    let path = tuning_file().ok_or_else(|| Error::new("there is no cache directory; set MANGROVE_CACHE"));
    let stored = path.and_then(|path| shapes.store(gpu.adapter(), &path).map(|()| path));
    output::print(|out| {
        writeln!(out, "{} ({})\n", inert::line(gpu.name()), gpu.adapter().kind)?;
        table(out, "Booleans", &boolean)?;
        table(out, "Numbers", &numeric)?;
        writeln!(out, "All shapes agree with the CPU.")?;
        stored.iter().try_for_each(|path| writeln!(out, "The best are stored in {}.", path.display()))
    })?;
    if let Err(cause) = stored {
        console::warning(format!("the shapes are not stored: {cause}"));
    }
    Ok(Outcome::Done)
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
