//! Tests given formulas on traces. The engine gives the verdicts; the CPU then describes each failure.

mod failures;

use std::cmp::Reverse;
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use serde::ser::SerializeMap;

use crate::derive::View;
use crate::error::{Result, bail};
use crate::job::{Job, Sampling};
use crate::list::{Entry, ListFile};
use crate::schema::{Formula, Schema, Stream};
use crate::tier::Tier;
use crate::trace::Shape;
use crate::traces::{Recording, Traces, Wanted};
use crate::trial::Trial;
use crate::value::Value;
use failures::Describer;

/// How many of a table's failing rows are listed, unless the caller says.
const DEFAULT_LISTED: usize = 10_000;
/// And how many over all formulas, so that a table which breaks thousands cannot fill the memory.
const LISTED_IN_ALL: usize = 100_000;

/// An instant at which a formula is false.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// Counted from 0 in its trace, before any is dropped.
    pub instant: u64,
    pub time: Option<String>,
    #[serde(serialize_with = "as_object")]
    pub values: Vec<Reading>,
}

/// A value that a formula read.
#[derive(Clone, Debug)]
pub struct Reading {
    pub stream: Stream,
    pub name: String,
    /// How many instants earlier the stream had it.
    pub delay: usize,
    /// Whether the signal has a declared width, so that its bits are likely to matter.
    pub is_bus: bool,
    pub value: Value,
    /// What the value stands for, in an enumeration.
    pub text: Option<String>,
}

impl Reading {
    /// As a formula would read the signal, if that were called `name`.
    pub fn label(&self, name: &str) -> String {
        match self.delay {
            0 => name.to_owned(),
            1 => format!("past({name})"),
            delay => format!("past({name}, {delay})"),
        }
    }
}

/// One trace at one program point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// A position among the recordings.
    pub recording: usize,
    /// A position among the traces, as the user gave them.
    pub trace: usize,
}

/// What a violation means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It fails the run.
    Error,
    /// The formula is tentative, and was seldom broken.
    Warning,
}

/// How one formula fails on one trace.
#[derive(Debug, Serialize)]
pub struct Violation {
    pub formula: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub trace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<String>,
    /// Its clock, in a run with several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock: Option<String>,
    #[serde(flatten)]
    pub first: Failure,
    pub count: u64,
    /// The separate stretches that those instants make.
    pub episodes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// The failing instants, from the first, as many as are listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// The position of the formula among those checked.
    #[serde(skip)]
    pub entry: usize,
    #[serde(skip)]
    pub place: Place,
    #[serde(skip)]
    pub severity: Severity,
}

pub struct Checked<'a> {
    pub traces: &'a Traces<'a>,
    pub entries: &'a [Entry],
    /// The instants at which each entry was tested.
    pub support: Vec<u64>,
    /// By severity, and then by instant.
    pub violations: Vec<Violation>,
}

impl Checked<'_> {
    pub fn of_severity(&self, severity: Severity) -> impl Iterator<Item = &Violation> {
        self.violations.iter().filter(move |violation| violation.severity == severity)
    }

    /// How many formulas have this as the worst of their violations.
    pub fn broken(&self, severity: Severity) -> usize {
        let worst = self.violations.iter().unique_by(|violation| violation.entry);
        worst.filter(|violation| violation.severity == severity).count()
    }

    pub fn passes(&self) -> bool {
        self.of_severity(Severity::Error).next().is_none()
    }

    pub fn untested(&self) -> usize {
        self.support.iter().filter(|&&support| support == 0).count()
    }

    pub fn held(&self) -> usize {
        let broken = self.violations.iter().map(|violation| violation.entry).unique().count();
        self.entries.len() - broken - self.untested()
    }
}

/// A formula, or a member of a family.
struct Member {
    entry: usize,
    formula: Formula,
}

/// What the entries ask of one recording.
struct Checklist {
    /// In the order of their entries.
    members: Vec<Member>,
    trial: Trial,
}

/// Reads just the signals that a list names. `sampling` overrides what was saved with it.
pub fn read<'j>(
    job: &'j Job,
    paths: &[PathBuf],
    sampling: &Sampling,
    list: &mut ListFile,
) -> Result<Traces<'j>> {
    let mut sampling = sampling.or(&list.sampling);
    sampling.read.signals.clear();
    sampling.read.exclude.clear();
    // This trace may have only those of an enumeration's texts that look like numbers.
    sampling.read.text.extend(list.header.enumerations());
    let named = list.entries.iter().flat_map(|entry| entry.definition.signal_names()).collect();
    let wanted = Wanted { named, only_named: true, kinds: list.header.types.clone().into_iter().collect() };
    let traces = Traces::open(job, paths, sampling, wanted, &mut list.functions)?;
    for entry in list.entries.iter_mut().filter(|entry| entry.point.is_none()) {
        entry.point = traces.domain_of(&entry.definition).and_then(|schema| schema.point.clone());
    }
    Ok(traces)
}

/// A list with no formula would pass every trace, as one that was cut short or misread would.
pub fn require_formulas(list: &ListFile) -> Result<()> {
    if list.entries.is_empty() {
        bail!("{}: the list is empty, so there is nothing to check", list.origin);
    }
    Ok(())
}

/// `listed` is how many failing instants of each violation to keep; by default a table's rows are, as tests.
pub fn check<'a>(traces: &'a Traces<'a>, entries: &'a [Entry], listed: Option<usize>) -> Result<Checked<'a>> {
    let mut checked = Checked { traces, entries, support: vec![0; entries.len()], violations: Vec::new() };
    let job = traces.job;
    let instants = traces.recorded_instants();
    let values = instants.saturating_mul(3 * entries.len() as u64) / traces.recordings().len().max(1) as u64;
    let mut engine = job.engine(values)?.engine;
    job.progress.begin("checking", Some(instants));
    let mut room = LISTED_IN_ALL;

    for (index, recording) in traces.recordings().enumerate() {
        let checklist = Checklist::new(recording, entries, traces.sampling.tolerance())?;
        let holds_tests =
            recording.schema.shape == Shape::Table && recording.schema.program_point().is_none();
        let mut support = vec![0; checklist.members.len()];
        let trial = &checklist.trial;
        let sources = trial.columns.wanted();
        recording.each(|trace, view| {
            checklist.require_signals(recording.schema, entries, view)?;
            let table = view.table(&sources)?;
            if table.instants() == 0 {
                return Ok(());
            }
            trial.add_support(&table, &mut support)?;
            let failed = trial.run(&mut *engine, &table, &job.progress)?.failed;
            let failed = failed.into_iter().map(|position| &checklist.members[position]).collect_vec();
            let share = room / failed.chunk_by(|a, b| a.entry == b.entry).count().max(1);
            let listed = listed.unwrap_or(if holds_tests { DEFAULT_LISTED.min(share) } else { 0 });
            let place = Place { recording: index, trace };
            let violations =
                Describer::new(recording.schema, view, place, entries, listed, &failed)?.describe(&failed)?;
            room = room.saturating_sub(violations.iter().map(|violation| violation.failures.len()).sum());
            checked.violations.extend(violations);
            Ok(())
        })?;
        for (member, support) in checklist.members.iter().zip(support) {
            checked.support[member.entry] = checked.support[member.entry].max(support);
        }
    }
    checked.violations.sort_by_key(|violation| {
        // Of the mined lines that break at one instant, the one that breaks most often is nearest to the cause.
        let persistence = Reverse(violation.tier.map(|_| violation.count));
        (violation.severity, violation.first.instant, persistence, violation.entry, violation.place)
    });
    Ok(checked)
}

impl Checklist {
    /// A formula with no program point goes to each that has its signals.
    fn new(recording: Recording<'_>, entries: &[Entry], tolerance: f64) -> Result<Self> {
        let schema = recording.schema;
        let names = schema.names();
        let mut members = Vec::new();
        for (entry, Entry { definition, point, .. }) in entries.iter().enumerate() {
            let applies = match (point, &schema.point) {
                (Some(clock), _) if schema.clock.is_some() => schema.has_clock(clock),
                (Some(point), Some(own)) => point == own,
                _ => recording.is_place_for(definition, &names),
            };
            if !applies {
                continue;
            }
            let formulas = Formula::members(&definition.resolve(&names, tolerance)?, schema)?;
            members.extend(formulas.into_iter().map(|formula| Member { entry, formula }));
        }
        let trial = Trial::new(members.iter().map(|member| &member.formula));
        Ok(Self { members, trial })
    }

    fn require_signals(&self, schema: &Schema, entries: &[Entry], view: &View) -> Result<()> {
        for member in self.members.iter().filter(|_| !view.missing.is_empty()) {
            if let Some(signal) =
                member.formula.signals().into_iter().find(|signal| view.missing.contains(signal))
            {
                let formula = entries[member.entry].definition.text();
                bail!(
                    "{}: it has no signal `{}`, which `{formula}` names",
                    view.path,
                    schema.signals[signal].name
                );
            }
        }
        Ok(())
    }
}

fn as_object<S: serde::Serializer>(values: &[Reading], serializer: S) -> Result<S::Ok, S::Error> {
    let mut object = serializer.serialize_map(Some(values.len()))?;
    for read in values {
        let label = read.label(&read.name);
        match &read.text {
            Some(text) => object.serialize_entry(&label, text)?,
            None => object.serialize_entry(&label, &read.value)?,
        }
    }
    object.end()
}
