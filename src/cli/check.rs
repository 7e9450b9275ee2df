//! `mangrove check`.

use std::io::IsTerminal;
use std::path::PathBuf;

use itertools::Itertools;

use super::cluster::ClusterOptions;
use super::traces::{TraceOptions, announce};
use super::{Outcome, console, output};
use crate::check::{self, Missing, Settings, Waivers};
use crate::error::{Result, bail};
use crate::list::{Entry, ListFile, Mapping};
use crate::report::{grouped, page, violations};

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
    /// What `mine` saved as JSON or text, or formulas of your own; options saved in it apply unless given here (repeats)
    #[arg(short, long, value_name = "FILE", required = true)]
    invariants: Vec<PathBuf>,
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
    /// A list of formulas or labels whose violations are known, and do not fail the run (repeats)
    #[arg(long, value_name = "LIST")]
    waive: Vec<PathBuf>,
    /// Read the lists' names under the scope OLD as under NEW (repeats)
    #[arg(long, value_name = "OLD=NEW")]
    map: Vec<Mapping>,
    /// What becomes of a formula that names a signal which a trace lacks
    #[arg(long, value_enum, default_value_t)]
    missing: Missing,
    #[command(flatten)]
    options: TraceOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let path = args.output.as_deref();
    let format = output::format(args.format, path)?.unwrap_or(Format::Text);
    let lists = args.invariants.iter().chain(&args.waive).map(PathBuf::as_path);
    let files = lists.chain(args.options.files()).collect_vec();
    output::probe(path, &args.traces, files.iter().copied())?;
    args.cluster.run(&args.options, &args.traces, &files, |job| {
        let mut list = args.lists()?;
        let waived = args.waived()?;
        let waivers = Waivers::new(&waived);
        let traces = check::read(job, &args.traces, &args.options.sampling, &mut list)?;
        announce(&traces);
        let settings = Settings {
            listed: args.list,
            missing: args.missing,
            waivers: (!waived.is_empty()).then_some(&waivers),
        };
        let checked = check::check(&traces, &list.entries, settings)?;
        if job.is_task {
            return Ok(Outcome::Done);
        }
        console::clear_progress();

        let shown = if path.is_none() && std::io::stdout().is_terminal() { SHOWN } else { usize::MAX };
        let written = output::write(path, |out| match format {
            Format::Text => violations::text(out, &checked, shown),
            Format::Json => violations::json(out, &checked),
            Format::Junit => violations::junit(out, &checked),
            Format::Html => page::violations(out, &checked, &list, &waived),
        });
        // A reader that stops early must not turn a violation into a pass.
        written.or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
        if output::file(path).is_some() {
            console::note(violations::summary(&checked));
        }

        warn_of(
            waivers
                .unused(&list.entries)
                .iter()
                .map(|own| format!("the waiver `{}` matches nothing", own.text())),
        );
        warn_of(checked.warnings.iter().cloned());
        warn_of(checked.idle_runs.iter().map(violations::idle_run));
        if checked.untested() == list.entries.len() {
            console::warning(format!("no invariant of {} was tested", list.origin));
        }
        Ok(if checked.passes() { Outcome::Done } else { Outcome::Violated })
    })
}

impl Args {
    /// All the lists as one, with the names of the traces.
    fn lists(&self) -> Result<ListFile> {
        if let Some(old) = self.map.iter().map(|mapping| &mapping.old).duplicates().next() {
            bail!("--map moves `{old}` twice; to check several instances, run once for each");
        }
        let mut all: Option<ListFile> = None;
        let mut is_used = vec![false; self.map.len()];
        for path in &self.invariants {
            let mut list = ListFile::read(path)?;
            check::require_formulas(&list)?;
            is_used.iter_mut().zip(list.rename(&self.map)?).for_each(|(total, own)| *total |= own);
            match &mut all {
                Some(all) => all.append(list, &self.options.sampling)?,
                None => all = Some(list),
            }
        }
        let unused = self.map.iter().zip(is_used).filter(|(_, is_used)| !is_used);
        warn_of(unused.map(|(mapping, _)| format!("--map: no name is moved from `{}`", mapping.old)));
        let Some(mut all) = all else { bail!("there is no list to check") };
        if self.strict {
            all.make_all_firm();
        }
        Ok(all)
    }

    fn waived(&self) -> Result<Vec<Entry>> {
        let mut waived = Vec::new();
        for path in &self.waive {
            let mut list = ListFile::read(path)?;
            list.rename(&self.map)?;
            waived.append(&mut list.entries);
        }
        Ok(waived)
    }
}

/// A regression of thousands of traces may have a warning for each.
fn warn_of(warnings: impl Iterator<Item = String>) {
    let warnings = warnings.collect_vec();
    warnings.iter().take(SHOWN).for_each(console::warning);
    if let more @ 1.. = warnings.len().saturating_sub(SHOWN) {
        console::warning(format!("and {} more like those", grouped(more as u64)));
    }
}
