//! Proves a list's lines on the design, or finds runs that break them.
//!
//! The netlist is tied to the user's dump and held against it. Assumptions are chosen, and the design, the
//! assumptions and the lines become one graph. Simulation and bounded model checking then look for runs, which
//! `check`'s own code confirms. Every proof is an induction, whoever suggested its lemmas.

mod assume;
mod bmc;
mod counterexample;
mod counts;
mod dump;
mod environment;
mod exclusions;
mod goals;
mod induction;
mod lemmas;
mod line;
mod model;
mod monitors;
mod prover;
mod queues;
mod settings;
mod simulate;
mod stimulus;
mod subject;
mod verdict;
mod wiring;
mod xors;

pub use counterexample::replay;
pub use dump::{Run, digit};
pub use goals::Method;
pub use model::Model;
pub use settings::{Settings, Stats};
pub use simulate::self_test;
pub use verdict::{Status, Verdict};
pub use wiring::{Place, Wiring};

use std::path::Path;

use itertools::Itertools;

use crate::check;
use crate::error::{Result, bail};
use crate::job::{Job, Sampling};
use crate::list::{Entry, ListFile, Proof};
use crate::netlist::{Deadline, Sources};
use crate::read::Unknown;
use crate::traces::Traces;
use assume::Assumptions;
use line::Line;
use prover::Prover;
use subject::{Meaning, Subject};

/// Of the time that is left, what random tests may take.
const SIMULATION_SHARE: f64 = 0.5;

/// Where the rules of the environment come from.
#[derive(Clone, Copy)]
pub enum Assume<'a> {
    Auto,
    None,
    List(&'a ListFile),
}

pub struct Task<'a> {
    pub sources: &'a Sources,
    pub scope: &'a str,
    pub list: &'a ListFile,
    pub assume: Assume<'a>,
    pub settings: &'a Settings,
}

pub struct Proofs {
    /// One for each entry of the list.
    pub verdicts: Vec<Verdict>,
    /// Their formulas, each with whether it is a line of the list.
    pub assumptions: Vec<(String, bool)>,
    pub warnings: Vec<String>,
    pub stats: Stats,
    /// Whether `pdr` was wanted, and ABC is not installed.
    pub lacks_abc: bool,
    /// What counterexamples run on. `None` if the time ran out before there was a netlist.
    pub design: Option<(Model, Wiring)>,
}

impl Proofs {
    pub fn count(&self, status: Status) -> usize {
        self.verdicts.iter().filter(|verdict| verdict.status == status).count()
    }
}

/// Reads all of the dump, with its unknown values. Afterwards the list has the options that `flags` override.
pub fn read<'j>(job: &'j Job, path: &Path, flags: &Sampling, list: &mut ListFile) -> Result<Traces<'j>> {
    let meant = flags.or(&list.sampling);
    list.sampling = meant.clone();
    list.sampling.read.signals.clear();
    list.sampling.read.exclude.clone_from(&flags.read.exclude);
    list.sampling.read.split_wide = true;
    list.sampling.read.unknown = Some(Unknown::Skip);
    let traces = check::read_all(job, &[path.to_owned()], &list.sampling.clone(), list)?;
    // The reader has settled what `auto` stood for.
    list.sampling = Sampling { reset: traces.sampling.reset.clone(), ..meant };
    list.sampling.read.clocks.clone_from(&traces.sampling.read.clocks);
    Ok(traces)
}

pub fn prove(traces: &Traces<'_>, task: &Task<'_>, deadline: &Deadline) -> Result<Proofs> {
    let Task { list, settings, .. } = *task;
    let job = traces.job;
    if let clocks @ [_, _, ..] = &traces.sampling.read.clocks[..] {
        bail!(
            "the list has several clocks, `{}`; `prove` takes one, which --clock chooses",
            clocks.join("` and `")
        );
    }
    let Ok(recording) = traces.recordings().exactly_one() else {
        bail!("--trace must be a dump of a design")
    };
    let Ok(view) = recording.views().exactly_one() else {
        bail!("--trace must be one dump, with some instants")
    };
    let view = view?;
    let lines = Line::all(&list.entries, recording.schema, recording.tolerance())?;
    let given = given_entries(task.assume);
    let given_lines = Line::all(&given, recording.schema, recording.tolerance())?;

    job.progress.begin("elaborating", None);
    let Some(netlist) = task.sources.elaborate(deadline)? else {
        let verdicts = lines.iter().map(|_| Verdict::plain(Status::Open)).collect();
        return Ok(Proofs {
            verdicts,
            assumptions: Vec::new(),
            warnings: Vec::new(),
            stats: Stats::default(),
            lacks_abc: false,
            design: None,
        });
    };
    let meaning = Meaning {
        scope: task.scope,
        reads_unknown_as_zero: list.sampling.read.unknown == Some(Unknown::Zero),
        reset_cycles: settings.reset_cycles.into(),
    };
    let named = lines.iter().chain(&given_lines).flat_map(Line::signals);
    let subject = Subject::new(&netlist, recording, &view, meaning, named, deadline, &job.progress)?;
    let mut warnings = subject.warnings(view.recorded().instants());

    let mut dumped_failures = first_failures(traces, &list.entries)?;
    job.progress.begin("assuming", None);
    let assumptions = match task.assume {
        Assume::None => Assumptions::default(),
        Assume::List(file) => Assumptions::given(&subject, &given_lines, &file.origin, deadline)?,
        Assume::Auto => {
            let kept =
                (0..lines.len()).filter(|&line| dumped_failures.iter().all(|&(failed, _)| failed != line));
            // What an earlier run assumed comes first, so that it is assumed again.
            let kept = kept.sorted_by_key(|&line| list.entries[line].findings.proof != Some(Proof::Assumed));
            Assumptions::pick(&subject, kept.map(|line| &lines[line]), &deadline.share(0.5))
        }
    };
    if let Some((broken, instant)) =
        first_failures(traces, &given)?.into_iter().min_by_key(|&(_, instant)| instant)
    {
        warnings.push(format!("the dump itself breaks the assumption `{}`", given_lines[broken].text));
        dumped_failures.retain(|&(_, own)| own < instant);
    }

    let is_among = |line: &Line, others: &[Line]| others.iter().any(|other| other.members == line.members);
    let is_assumed = lines.iter().map(|line| is_among(line, &assumptions.lines)).collect_vec();
    let mut prover = Prover::new(job, &subject, settings, &assumptions, &lines, &is_assumed)?;
    prover.simulate(&deadline.share(SIMULATION_SHARE))?;
    prover.add_dumped_failures(&dumped_failures)?;
    prover.settle(deadline)?;

    let verdict = |(line, &is_assumed): (usize, &bool)| {
        if is_assumed { Verdict::plain(Status::Assumed) } else { prover.verdict(line) }
    };
    let verdicts = is_assumed.iter().enumerate().map(verdict).collect();
    let Prover { search, stats, lacks_abc, .. } = prover;
    let assumptions =
        assumptions.lines.iter().map(|line| (line.text.clone(), is_among(line, &lines))).collect();
    Ok(Proofs { verdicts, assumptions, warnings, stats, lacks_abc, design: Some((search, subject.wiring)) })
}

/// A list that `prove` saved gives the lines that it marks as assumed, and any other gives all its lines.
fn given_entries(assume: Assume<'_>) -> Vec<Entry> {
    let Assume::List(file) = assume else { return Vec::new() };
    let has_marks = file.entries.iter().any(|entry| entry.findings.proof.is_some());
    let given =
        file.entries.iter().filter(|entry| !has_marks || entry.findings.proof == Some(Proof::Assumed));
    given.map(|entry| Entry::new(entry.definition.clone(), entry.point.clone())).collect()
}

/// The entries that the dump violates, each with the first such instant.
fn first_failures(traces: &Traces<'_>, entries: &[Entry]) -> Result<Vec<(usize, u64)>> {
    let checked = check::check(traces, entries, check::Settings::FIRST_FAILURES)?;
    Ok(checked.violations.iter().map(|violation| (violation.entry, violation.first.at.instant)).collect())
}
