//! `mangrove shader`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Outcome, console};
use crate::engine::gpu::Setting;
use crate::error::{Result, bail};
use crate::output;
use crate::template;
use crate::wgsl::{Shader, Shape, Target};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A pack's name, a file of templates, or one formula (repeatable)
    #[arg(short, long = "templates", value_name = "T", required = true, allow_hyphen_values = true)]
    templates: Vec<String>,
    /// The language to print
    #[arg(long, value_enum, default_value_t)]
    target: Target,
    /// For signed and unsigned integers of 64 bits, not unsigned ones of 32
    #[arg(long)]
    wide: bool,
    /// For a trace with unknown values
    #[arg(long)]
    unknowns: bool,
    /// For an adapter without subgroups
    #[arg(long)]
    no_subgroups: bool,
    /// Write to a file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    output::probe(args.output.as_deref(), &[], args.templates.iter().map(Path::new))?;
    let named = template::programs(&args.templates)?;
    let shape = Shape { subgroups: !args.no_subgroups, ..Shape::HARDWARE };
    let setting = Setting { shape, wide: args.wide, unknowns: args.unknowns };
    let kernels = setting.kernels(&named.iter().map(|(_, program)| program.clone()).collect_vec());
    if kernels.is_empty() {
        bail!("no template here becomes a kernel: the CPU tests those that are too large for one");
    }
    if args.target == Target::Spirv && args.output.is_none() && std::io::stdout().is_terminal() {
        bail!("SPIR-V is binary: write it to a file with -o");
    }
    let shaders: Vec<Shader> = kernels.iter().map(|kernel| kernel.shader(false)).try_collect()?;
    let bytes = Shader::merge(shaders)?.translate(args.target)?;
    output::write(args.output.as_deref(), |out| out.write_all(&bytes))?;

    // A template's name may hold a signal's, and those never reach a shader.
    let mut left = named.iter().collect_vec();
    for (number, kernel) in kernels.iter().enumerate() {
        for (index, formula) in kernel.formulas.iter().enumerate() {
            let named = left.extract_if(.., |(_, program)| *program == formula.program);
            let names = named.map(|(name, _)| name).unique().join(", ");
            tracing::info!("formula {index} of kernel {number} ({}) is {names}", kernel.name());
        }
    }
    if !left.is_empty() {
        let names = left.iter().map(|(name, _)| name).unique().join(", ");
        console::warning(format!("too large for a kernel, and left to the CPU: {names}"));
    }
    Ok(Outcome::Done)
}
