//! The command line: a file per command, and the only code that prints.

mod audit;
mod console;
mod devices;
mod doctor;
mod output;
mod shader;
mod tune;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;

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
    /// List the GPU adapters, and which engine `auto` picks
    Devices(devices::Args),
    /// Run every kernel on the adapter against known answers
    Doctor(doctor::Args),
    /// Find and store the fastest kernel shapes for the adapter
    Tune(tune::Args),
    /// Print the kernels that templates become
    Shader(shader::Args),
    /// Report kernels' synchronisation faults and memory behaviour
    Audit(audit::Args),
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
    let cli = Cli::parse();
    console::start_log(cli.verbose);
    match run(&cli.command) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::Violated) => ExitCode::from(1),
        Err(error) if error.is_closed_pipe() => ExitCode::SUCCESS,
        Err(error) => {
            console::error(error);
            ExitCode::from(2)
        }
    }
}

fn run(command: &Command) -> Result<Outcome> {
    crate::simd::chosen()?;
    match command {
        Command::Devices(args) => devices::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Shader(args) => shader::run(args),
        Command::Audit(args) => audit::run(args),
    }
}
