//! `mangrove export`.

use std::path::PathBuf;

use super::traces::TraceOptions;
use super::{Outcome, console};
use crate::check;
use crate::error::Result;
use crate::list::ListFile;
use crate::output::{self, ListOutput};
use crate::traces::Traces;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What `mine` saved as JSON or text, or formulas of your own; options saved in it apply unless given here
    list: PathBuf,
    #[command(flatten)]
    output: ListOutput,
    /// A trace to take the signals' widths from, and the waveforms of a page (repeats)
    #[arg(long, value_name = "TRACE")]
    trace: Vec<PathBuf>,
    /// Export a module that takes this scope's signals as ports, ready to bind
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let scope = args.scope.as_deref();
    // A format that cannot be written is reported before any trace is read.
    args.output.format()?;
    output::probe(args.output.path(), &args.trace, args.options.files().chain([&*args.list]))?;
    args.options.run(|job| {
        let mut file = ListFile::read(&args.list)?;
        file.sampling = args.options.sampling.or(&file.sampling);
        let traces = (!args.trace.is_empty())
            .then(|| check::read(job, &args.trace, &args.options.sampling, &mut file))
            .transpose()?;
        traces.iter().for_each(Traces::announce);
        let list = args.output.resolve(&file, traces.as_ref(), scope)?;
        console::clear_progress();
        args.output.write(&list, traces.as_ref(), scope, None, &job.progress)
    })?;
    Ok(Outcome::Done)
}
