//! `mangrove devices`.

use std::io::{self, Write};

use indicatif::BinaryBytes;
use serde_json::json;

use super::{Outcome, TextOrJson};
use crate::engine::gpu::Tuning;
use crate::error::Result;
use crate::gpu::{self, Adapter, INSTALL_ADVICE};
use crate::inert;
use crate::output;
use crate::report::grouped;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How to write the list
    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let adapters = gpu::adapters();
    let crossover = adapters.first().and_then(|best| Tuning::read().crossover(best));
    let least = crossover.and_then(|crossover| crossover.engine);
    let reason = match (adapters.first(), least) {
        (None, _) => "there is no adapter".to_owned(),
        (Some(best), Some(least)) => {
            format!("{} from {} values to scan; smaller jobs run on the CPU", best.name, grouped(least))
        }
        (Some(best), None) if !best.is_hardware() => {
            "it is faster than a software adapter, which --engine gpu still uses".to_owned()
        }
        (Some(best), None) if crossover.is_some() => {
            format!("`mangrove tune` found it faster than {}", best.name)
        }
        (Some(best), None) => format!("`mangrove tune` has not yet measured where {} is faster", best.name),
    };
    let chosen = least.and(adapters.first());
    let engine = if chosen.is_some() { "gpu" } else { "cpu" };
    output::print(|out| match args.format {
        TextOrJson::Json => {
            let report = json!({
                "format": "mangrove-devices",
                "version": 1,
                "adapters": adapters,
                "auto": {"engine": engine, "adapter": chosen.map(|adapter| &adapter.name), "reason": reason},
            });
            writeln!(out, "{report:#}")
        }
        TextOrJson::Text => {
            if adapters.is_empty() {
                writeln!(out, "No GPU adapter was found: {INSTALL_ADVICE}.\n")?;
            }
            adapters.iter().try_for_each(|adapter| describe(out, adapter))?;
            writeln!(out, "--engine auto picks {engine}: {}.", inert::line(&reason))
        }
    })?;
    Ok(Outcome::Done)
}

/// A paragraph on an adapter.
pub(super) fn describe(out: &mut dyn Write, adapter: &Adapter) -> io::Result<()> {
    let Adapter { name, kind, backend, driver, subgroups, limits } = adapter;
    writeln!(out, "{}", inert::line(name))?;
    writeln!(out, "  kind        {kind}, through {backend}")?;
    writeln!(out, "  driver      {}", inert::line(driver))?;
    match subgroups {
        Some((least, most)) if least == most => writeln!(out, "  subgroups   {least} threads")?,
        Some((least, most)) => writeln!(out, "  subgroups   {least} to {most} threads")?,
        None => writeln!(out, "  subgroups   none")?,
    }
    let shared = BinaryBytes(limits.workgroup_bytes.into());
    writeln!(
        out,
        "  workgroups  {} threads and {shared} each, {} a dimension",
        limits.threads, limits.workgroups
    )?;
    writeln!(out, "  buffers     {} each\n", BinaryBytes(limits.buffer_bytes))
}
