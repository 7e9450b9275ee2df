//! The command line: a file per command, and the only code that prints.

mod audit;
mod check;
mod console;
mod convert;
mod devices;
mod diff;
mod doctor;
mod explain;
mod export;
mod info;
mod manual;
mod mine;
mod prove;
mod shader;
mod templates;
mod traces;
mod tune;
mod update;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;
use crate::{drafts, launcher};

/// Mines invariants from simulation traces, and checks later runs against them
#[derive(Debug, Parser)]
#[command(name = "mangrove", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log what is done and why (twice for more)
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Find the relations that hold throughout traces
    Mine(mine::Args),
    /// Test saved invariants on other traces
    Check(check::Args),
    /// Loosen or drop the invariants that good runs break
    Update(update::Args),
    /// Prove invariants on the design, or find runs that break them
    Prove(prove::Args),
    /// Say why a formula is, or is not, among the results
    Explain(explain::Args),
    /// Write a list of invariants in another format
    Export(export::Args),
    /// Compare two lists of invariants by what they mean
    Diff(diff::Args),
    /// List the packs and their templates
    Templates(templates::Args),
    /// Show a trace's signals, types, ranges and likely clocks
    Info(info::Args),
    /// Write the sampled trace as .csv or .mangrove
    Convert(convert::Args),
    /// List the GPU adapters, and which engine `auto` picks
    Devices(devices::Args),
    /// Run the kernels on the adapter against known answers
    Doctor(doctor::Args),
    /// Find and store the fastest kernel shapes for the adapter
    Tune(tune::Args),
    /// Print the kernels that templates become
    Shader(shader::Args),
    /// Report kernels' synchronisation faults and memory behaviour
    Audit(audit::Args),
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man,
}

/// How a command that met no error ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Done,
    /// Something that was checked does not hold.
    Violated,
}

/// The formats of a command whose result is a plain report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum TextOrJson {
    #[default]
    Text,
    Json,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if let Ok(program) = std::env::current_exe() {
        launcher::set_launcher(vec![program.into()]);
    }
    run_arguments(std::env::args_os().skip(1).collect()).into()
}

/// Runs the command that `arguments` name, and gives its exit status. It takes over the process, with its
/// signals, its log and its environment, so it must be all that the process does.
pub fn run_arguments(arguments: Vec<OsString>) -> u8 {
    // SAFETY: no other thread has started.
    unsafe { crate::gpu::silence_loader() };
    crate::read::serve_if_asked(&arguments);
    crate::gpu::silence_caught_panics();
    drafts::take_over_signals();
    let cli = Cli::parse_from(["mangrove".into()].iter().chain(&arguments));
    console::start_log(cli.verbose);
    match run(&cli.command, &arguments) {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Violated) => 1,
        Err(error) if error.is_closed_pipe() => 0,
        Err(error) => {
            console::error(error);
            2
        }
    }
}

/// A cluster's tasks are given the same `arguments`.
fn run(command: &Command, arguments: &[OsString]) -> Result<Outcome> {
    crate::simd::chosen()?;
    match command {
        Command::Mine(args) => mine::run(args, arguments),
        Command::Check(args) => check::run(args, arguments),
        Command::Update(args) => update::run(args, arguments),
        Command::Prove(args) => prove::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Export(args) => export::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Templates(args) => templates::run(args),
        Command::Completions(args) => manual::completions(args),
        Command::Man => manual::man(),
        Command::Info(args) => info::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Shader(args) => shader::run(args),
        Command::Audit(args) => audit::run(args),
    }
}
