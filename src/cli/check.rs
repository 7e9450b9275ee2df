//! `mangrove check`.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::traces::{TraceOptions, announce};
use super::{Outcome, console, output};
use crate::check;
use crate::error::Result;
use crate::list::ListFile;
use crate::report::{page, violations};

/// How many violations a terminal shows. One bug breaks many invariants, and the earliest would scroll away.
const SHOWN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "xml")]
    Junit,
    #[value(alias = "htm")]
    Html,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Traces to check, or - for standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// What `mine` saved as JSON or text, or formulas of your own; options saved in it apply unless given here
    #[arg(short, long, value_name = "FILE")]
    invariants: PathBuf,
    /// Write the result here, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    format: Option<Format>,
    /// List up to this many failing instants of each violation [default: up to 10000 for a table, else only the first]
    #[arg(long, value_name = "N")]
    list: Option<usize>,
    /// Fail at the first violation of a tentative invariant, as of a firm one
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let path = args.output.as_deref();
    let format = output::format(args.format, path)?.unwrap_or(Format::Text);
    output::probe(path, &args.traces, args.options.files().chain([&*args.invariants]))?;
    args.options.run(|job| {
        let mut list = ListFile::read(&args.invariants)?;
        check::require_formulas(&list)?;
        if args.strict {
            list.make_all_firm();
        }
        let traces = check::read(job, &args.traces, &args.options.sampling, &mut list)?;
        announce(&traces);
        let checked = check::check(&traces, &list.entries, args.list)?;
        console::clear_progress();
        let shown = if path.is_none() && std::io::stdout().is_terminal() { SHOWN } else { usize::MAX };
        let written = output::write(path, |out| match format {
            Format::Text => violations::text(out, &checked, shown),
            Format::Json => violations::json(out, &checked),
            Format::Junit => violations::junit(out, &checked),
            Format::Html => page::violations(out, &checked),
        });
        // A reader that stops early must not turn a violation into a pass.
        written.or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
        if output::file(path).is_some() {
            console::note(violations::summary(&checked));
        }
        if checked.untested() == list.entries.len() {
            console::warning(format!("no invariant of {} was tested", args.invariants.display()));
        }
        Ok(if checked.passes() { Outcome::Done } else { Outcome::Violated })
    })
}
