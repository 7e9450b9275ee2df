//! `mangrove prove`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::traces::TraceOptions;
use super::{Outcome, TextOrJson, console};
use crate::error::{Error, Result};
use crate::list::{ListFile, Proof};
use crate::netlist::{Deadline, LANES, Sources};
use crate::output::{self, ListFormat, ListOutput};
use crate::prove::{self, Assume, Proofs, Settings, Status, Task};
use crate::report::proof::{self, Report};
use crate::traces::Traces;
use crate::{check, drafts};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// What `mine` saved as JSON or text, or formulas of your own; options saved in it apply unless given here
    #[arg(short, long, value_name = "LIST")]
    invariants: PathBuf,
    /// Where the module lies in the list's names, as in tb.dut
    #[arg(long, value_name = "PATH", default_value = "", hide_default_value = true)]
    scope: String,
    /// A dump of these sources from the start of a run, which the model is held against
    #[arg(long, value_name = "TRACE")]
    trace: PathBuf,
    /// The rules of the environment: picked from the list's rules among ports, none, or a list of them
    #[arg(long, value_name = "auto|none|LIST", default_value = "auto")]
    assume: PathBuf,
    /// Write the result here, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    format: Option<TextOrJson>,
    /// Write a waveform and a testbench for each refuted line into this folder
    #[arg(long, value_name = "DIR")]
    counterexamples: Option<PathBuf>,
    /// Write the list again, with the proved lines firm and marked, and without the refuted
    #[arg(long, value_name = "LIST")]
    save: Option<PathBuf>,
    /// Write the assumptions alone, to edit and to give to --assume
    #[arg(long, value_name = "LIST")]
    save_assumptions: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let started = Instant::now();
    let path = args.output.as_deref();
    let format = output::format(args.format, path)?.unwrap_or_default();
    args.probe()?;
    args.options.run(|job| {
        let mut list = ListFile::read(&args.invariants)?;
        check::require_formulas(&list)?;
        let rules = args.rules().map(ListFile::read).transpose()?;
        let traces = prove::read(job, &args.trace, &args.options.sampling, &mut list)?;
        traces.announce();

        let assume = match &rules {
            Some(rules) => Assume::List(rules),
            None if args.assume == *"none" => Assume::None,
            None => Assume::Auto,
        };
        let task = Task {
            sources: &args.sources,
            scope: &args.scope,
            list: &list,
            assume,
            settings: &args.settings,
        };
        let limit = Duration::from_secs_f64(args.settings.time_limit).saturating_sub(started.elapsed());
        let deadline = Deadline::new(limit, drafts::stop_flag());
        let mut proofs = prove::prove(&traces, &task, &deadline)?;
        proofs.stats.seconds = started.elapsed().as_secs_f64();
        console::clear_progress();

        let files = args.write_counterexamples(&traces, &list, &proofs)?;
        args.save.iter().try_for_each(|path| args.save(path, &traces, &list, &proofs))?;
        if let Some(path) = &args.save_assumptions {
            output::write(Some(path), |out| proof::assumptions(out, &list, &proofs))?;
        }
        let report = Report { entries: &list.entries, proofs: &proofs, files: &files };
        let written = output::write(path, |out| match format {
            TextOrJson::Text => report.text(out),
            TextOrJson::Json => report.json(out),
        });
        // A reader that stops early must not turn a refutation into a pass.
        written.or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
        if output::file(path).is_some() {
            console::note(proof::summary(&proofs));
        }
        args.advise(&proofs, &deadline);
        Ok(if proofs.count(Status::Refuted) == 0 { Outcome::Done } else { Outcome::Violated })
    })
}

impl Args {
    /// The file that `--assume` names.
    fn rules(&self) -> Option<&Path> {
        Some(&*self.assume).filter(|path| *path != "auto" && *path != "none")
    }

    /// Minutes of proof must not end at a path that cannot be written. A list may be saved over itself.
    fn probe(&self) -> Result<()> {
        let traces = [self.trace.clone()];
        let sources = self.sources.files.iter().map(PathBuf::as_path).chain(self.options.files());
        let rules = self.rules().filter(|&rules| rules != self.invariants);
        output::probe(
            self.output.as_deref(),
            &traces,
            sources.clone().chain(rules).chain([&*self.invariants]),
        )?;
        output::probe(self.save.as_deref(), &traces, sources.clone().chain(rules))?;
        output::probe(
            self.save_assumptions.as_deref(),
            &traces,
            sources.chain(rules).chain([&*self.invariants]),
        )?;
        self.save.iter().try_for_each(|path| ListOutput::to(path).format().map(drop))?;
        let Some(folder) = &self.counterexamples else { return Ok(()) };
        fs::create_dir_all(folder).map_err(|cause| Error::io("make the folder", folder, &cause))?;
        drafts::create_in(folder).map(drop).map_err(|cause| Error::io("write in", folder, &cause))
    }

    /// Gives each entry's waveform. Files are named by the lines' places in the list, from 1.
    fn write_counterexamples(
        &self,
        traces: &Traces<'_>,
        list: &ListFile,
        proofs: &Proofs,
    ) -> Result<Vec<Option<String>>> {
        let mut files = vec![None; list.entries.len()];
        let (Some(folder), Some((model, wiring)), Some(recording)) =
            (&self.counterexamples, &proofs.design, traces.recordings().next())
        else {
            return Ok(files);
        };
        let write = |path: &Path, text: &str| {
            output::probe(
                Some(path),
                std::slice::from_ref(&self.trace),
                self.sources.files.iter().map(PathBuf::as_path),
            )?;
            output::write(Some(path), |out| out.write_all(text.as_bytes()))
        };
        let refuted = proofs.verdicts.iter().enumerate();
        let refuted = refuted.filter_map(|(entry, verdict)| Some((entry, verdict.counterexample.as_ref()?)));
        // Runs that are replayed side by side take as long as the longest.
        for group in refuted.sorted_by_key(|(_, run)| run.cycles.len()).collect_vec().chunks(LANES) {
            let runs = group.iter().map(|&(_, run)| run).collect_vec();
            for (&(entry, run), waveform) in
                group.iter().zip(proof::waveforms(recording.schema, model, &runs))
            {
                let number = entry + 1;
                let formula = list.entries[entry].definition.text();
                let replayed = format!("{number}.replay.vcd");
                let testbench =
                    proof::testbench(&self.sources, recording.schema, wiring, formula, run, &replayed);
                let path = folder.join(format!("{number}.vcd"));
                write(&path, &waveform)?;
                write(&path.with_extension("v"), &testbench)?;
                files[entry] = Some(path.display().to_string());
            }
        }
        Ok(files)
    }

    /// In the list's own format it keeps its comments and layout.
    fn save(&self, path: &Path, traces: &Traces<'_>, list: &ListFile, proofs: &Proofs) -> Result<()> {
        let statuses = proofs.verdicts.iter().map(|verdict| verdict.status);
        let mark = |status: Status| match status {
            Status::Proved => Some(Proof::Proved),
            Status::Assumed => Some(Proof::Assumed),
            Status::Refuted | Status::Open | Status::Unsupported => None,
        };
        let refuted = statuses.clone().positions(|status| status == Status::Refuted).collect_vec();
        let unlisted = proofs
            .assumptions
            .iter()
            .filter(|(_, is_listed)| !is_listed)
            .map(|(formula, _)| formula.as_str());
        let text = list.with_proofs(&statuses.map(mark).collect_vec(), &refuted, &unlisted.collect_vec())?;

        let own = if list.is_json() { ListFormat::Json } else { ListFormat::Text };
        let target = ListOutput::to(path);
        if target.format()? == own {
            return output::write(Some(path), |out| out.write_all(text.as_bytes()));
        }
        let saved = ListFile::parse(list.origin.clone(), text.into_bytes())?.resolve(Some(traces))?;
        let scope = Some(&*self.scope).filter(|scope| !scope.is_empty());
        target.write(&saved, Some(traces), scope, None, &traces.job.progress)
    }

    fn advise(&self, proofs: &Proofs, deadline: &Deadline) {
        proofs.warnings.iter().for_each(console::warning);
        let is_undecided =
            |verdict: &prove::Verdict| verdict.status == Status::Open && verdict.reason.is_none();
        if deadline.is_interrupted() {
            console::warning("interrupted; the result has what was settled by then");
        } else if proofs.design.is_none() {
            console::warning("the time ran out before Yosys had read the design");
        } else if proofs.verdicts.iter().any(is_undecided) {
            let abc = if proofs.lacks_abc { ", and so may ABC (`yosys-abc` on the PATH)" } else { "" };
            console::hint(format!(
                "a longer --time-limit or more assumptions may settle the open lines{abc}"
            ));
        }
        if proofs.count(Status::Refuted) > 0 && self.counterexamples.is_none() {
            console::hint("--counterexamples DIR writes a waveform and a testbench for each refuted line");
        }
    }
}
