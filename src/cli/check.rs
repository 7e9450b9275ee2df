//! `mangrove check`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use itertools::Itertools;

use super::traces::TraceOptions;
use super::{Outcome, console};
use crate::check::CheckOptions;
use crate::cluster::{ClusterOptions, Invocation};
use crate::error::Result;
use crate::list::ListFile;
use crate::output::{self, ReportFormat};
use crate::report::violations;

/// How many violations a terminal shows. One bug breaks many invariants, and the earliest would scroll away.
const SHOWN: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Traces to check, or - for standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// What `mine` saved as JSON or text, or formulas of your own; options saved in it apply unless given here (repeats)
    #[arg(short, long, value_name = "FILE", required = true)]
    invariants: Vec<PathBuf>,
    /// Write the result here, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    format: Option<ReportFormat>,
    #[command(flatten)]
    checking: CheckOptions,
    #[command(flatten)]
    options: TraceOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: &Args, arguments: &[OsString]) -> Result<Outcome> {
    let path = args.output.as_deref();
    let format = output::format(args.format, path)?.unwrap_or(ReportFormat::Text);
    let lists = args.invariants.iter().chain(&args.checking.waive).map(PathBuf::as_path);
    let files = lists.chain(args.options.files()).collect_vec();
    output::probe(path, &args.traces, files.iter().copied())?;
    let invocation = Invocation { arguments, traces: &args.traces, files: &files };
    args.options.run_on(&args.cluster, invocation, |job| {
        let lists = args.invariants.iter().map(|path| ListFile::read(path));
        args.checking.run(job, &args.traces, &args.options.sampling, lists, |checked, lists| {
            if job.is_task {
                return Ok(Outcome::Done);
            }
            console::clear_progress();

            let shown = if path.is_none() && std::io::stdout().is_terminal() { SHOWN } else { usize::MAX };
            let written = output::write_report(path, format, checked, lists, shown);
            // A reader that stops early must not turn a violation into a pass.
            written.or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
            if output::file(path).is_some() {
                console::note(violations::summary(checked));
            }
            violations::warn_of(checked);
            Ok(if checked.passes() { Outcome::Done } else { Outcome::Violated })
        })
    })
}
