//! `mangrove export`.

use std::path::PathBuf;

use itertools::Itertools;

use super::lists::{Format, ListOutput};
use super::traces::{TraceOptions, announce};
use super::{Outcome, console, output};
use crate::check;
use crate::error::{Result, bail};
use crate::list::{List, ListFile};
use crate::report::sva;
use crate::trace::Names;
use crate::value::Kind;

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
    let format = args.output.format()?;
    output::probe(args.output.path(), &args.trace, args.options.files().chain([&*args.list]))?;
    args.options.run(|job| {
        let mut file = ListFile::read(&args.list)?;
        file.sampling = args.options.sampling.or(&file.sampling);
        let traces = (!args.trace.is_empty())
            .then(|| check::read(job, &args.trace, &args.options.sampling, &mut file))
            .transpose()?;
        traces.iter().for_each(announce);
        let list = args.output.chosen(file.resolve(traces.as_ref())?);
        if format == Format::Sva {
            require_widths(&file, &list)?;
            sva::check(&list.sections.iter().map(|section| &*section.schema).collect_vec(), scope)?;
        }
        console::clear_progress();
        args.output.write(&list, traces.as_ref(), scope, None)
    })?;
    Ok(Outcome::Done)
}

/// An assertion with a guessed width would compile, and mean something else.
fn require_widths(file: &ListFile, list: &List) -> Result<()> {
    for section in &list.sections {
        let signals = &section.schema.signals;
        let declared = &signals.raw[..signals.len() - section.undeclared.len()];
        // Where a list declares its signals, one that it does not is most often misspelt.
        let mut lacking = section.undeclared.iter().map(|&signal| &signals[signal]);
        let Some(signal) = lacking.find(|signal| signal.kind != Kind::Boolean || !declared.is_empty()) else {
            continue;
        };
        let cause = match Names::new(declared.iter().map(|signal| &*signal.name)).find(&signal.name) {
            Err(cause) if !declared.is_empty() => format!("in this list {cause}"),
            _ => format!("the list does not give the width of `{}`", signal.name),
        };
        bail!(
            "{}: {cause}\nassertions need each signal's width, which --trace FILE takes from a trace",
            file.origin
        );
    }
    Ok(())
}
