//! `mangrove update`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::traces::TraceOptions;
use super::{Outcome, console};
use crate::check::{self, Settings};
use crate::cluster::{ClusterOptions, Invocation};
use crate::error::{Result, bail};
use crate::list::ListFile;
use crate::output::{self, ListFormat};
use crate::report::{counted, grouped, violations};
use crate::update::{self, Change, Repair};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What `mine` saved as JSON or text, or formulas of your own; options saved in it apply unless given here
    list: PathBuf,
    /// Runs that are known to be good
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Write the list here, in the format that it has [default: in place]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: TraceOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: &Args, arguments: &[OsString]) -> Result<Outcome> {
    if args.output.is_none() && args.list.exists() && !args.list.is_file() {
        bail!("{}: only a file can be updated in place; -o says where to write", args.list.display());
    }
    let target = args.output.as_deref().unwrap_or(&args.list);
    output::probe(Some(target), &args.traces, args.options.files())?;
    let files = args.options.files().chain([&*args.list]).collect_vec();
    let invocation = Invocation { arguments, traces: &args.traces, files: &files };
    args.options.run_on(&args.cluster, invocation, |job| {
        let mut list = ListFile::read(&args.list)?;
        check::require_formulas(&list)?;
        args.output.iter().try_for_each(|path| require_same_format(&list, path))?;
        list.make_all_firm();
        let traces = check::read_all(job, &args.traces, &args.options.sampling, &mut list)?;
        traces.announce();
        let checked = check::check(&traces, &list.entries, Settings::FIRST_FAILURES)?;

        let labelled =
            checked.violations.iter().filter(|own| list.entries[own.entry].definition.label.is_some());
        let labelled =
            labelled.unique_by(|violation| violation.entry).map(violations::describe).collect_vec();
        if !labelled.is_empty() {
            labelled.iter().for_each(console::note);
            console::note("a line with a label is yours to change, so nothing was written");
            return Ok(Outcome::Violated);
        }

        let changes = update::changes(&checked, &list.functions)?;
        if job.is_task {
            return Ok(Outcome::Done);
        }
        console::clear_progress();
        let story = tell(&list, &changes);
        let dropped = changes.iter().filter(|change| change.repair == Repair::Dropped).count();
        if !changes.is_empty() || args.output.is_some() {
            let text = list.edited(&changes.into_iter().map(|change| change.edit).collect_vec())?;
            output::write(Some(target), |out| out.write_all(text.as_bytes()))?;
        }
        console::note(story);
        checked.warnings.iter().for_each(console::warning);
        if dropped == list.entries.len() {
            console::warning("no line is left, and `check` refuses an empty list");
        }
        if checked.untested() == list.entries.len() {
            console::warning(format!("no invariant of {} was tested", list.origin));
        }
        Ok(Outcome::Done)
    })
}

/// Lines that stay are not rewritten, so the format stays too.
fn require_same_format(list: &ListFile, path: &Path) -> Result<()> {
    let own = if list.is_json() { ListFormat::Json } else { ListFormat::Text };
    if output::format(None, Some(path))?.is_some_and(|asked: ListFormat| asked != own) {
        bail!(
            "{}: `update` keeps the format of {}; `mangrove export` writes others",
            path.display(),
            list.origin
        );
    }
    Ok(())
}

/// Each change, and the totals.
fn tell(list: &ListFile, changes: &[Change]) -> String {
    let verb = |repair: Repair| match repair {
        Repair::Widened => "widened",
        Repair::Narrowed => "narrowed",
        Repair::Shrunk => "shrunk",
        Repair::Dropped => "dropped",
    };
    let mut lines = Vec::new();
    for Change { repair, edit } in changes {
        lines.push(format!("{:>8}: {}", verb(*repair), list.entries[edit.entry].definition.text()));
        lines.extend(edit.new.iter().map(|new| format!("{:>8}: {}", "to", new.formula)));
    }
    let repairs = changes.iter().map(|change| change.repair).sorted().dedup_with_count();
    let repairs = repairs.map(|(count, repair)| format!(", {} {}", grouped(count as u64), verb(repair)));
    let unchanged = counted((list.entries.len() - changes.len()) as u64, "line");
    lines.push(format!("{unchanged} unchanged{}", repairs.format("")));
    lines.join("\n")
}
