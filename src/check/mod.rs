//! Tests given formulas on traces. The engine gives the verdicts; the CPU then describes each failure.

mod failures;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::candidate::{Batch, Verdict};
use crate::error::{Result, bail};
use crate::job::{Input, Job, Sampling, Wanted};
use crate::saved::{Entry, Saved};
use crate::template::{Lowered, Program};
use crate::trace::Shape;
use crate::value::Value;
use crate::view::{Bound, Masks, Recording, View, pinned_signals};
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
    pub signal: u32,
    pub name: String,
    /// How many instants earlier the signal had it.
    pub delay: usize,
    /// Whether the signal has a declared width, so that its bits are likely to matter.
    pub is_bus: bool,
    pub value: Value,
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

/// Where a formula first fails.
#[derive(Debug)]
pub struct Place {
    /// A position among the recordings.
    pub recording: usize,
    /// Counted over all of that recording's traces.
    pub instant: u64,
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
    #[serde(flatten)]
    pub first: Failure,
    pub count: u64,
    /// The failing instants, from the first, as many as are listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// The position of the formula among those checked.
    #[serde(skip)]
    pub entry: usize,
    #[serde(skip)]
    pub place: Place,
}

pub struct Checked<'a> {
    pub input: &'a Input,
    pub entries: &'a [Entry],
    /// The instants at which each entry was tested.
    pub support: Vec<u64>,
    /// By instant.
    pub violations: Vec<Violation>,
}

impl Checked<'_> {
    pub fn violated(&self) -> usize {
        self.violations.iter().map(|violation| violation.entry).unique().count()
    }

    pub fn untested(&self) -> usize {
        self.support.iter().filter(|&&support| support == 0).count()
    }

    pub fn held(&self) -> usize {
        self.entries.len() - self.violated() - self.untested()
    }
}

/// A formula, or a member of a family, ready to scan.
struct Member {
    entry: usize,
    formula: Lowered,
    /// Those of the whole family, which its members share.
    signals: Arc<[u32]>,
}

/// Reads just the signals that the formulas name. `sampling` overrides what was saved with them.
pub fn read(job: &Job, paths: &[PathBuf], sampling: &Sampling, saved: &mut Saved) -> Result<Input> {
    let mut sampling = sampling.or(&saved.sampling);
    (sampling.read.signals, sampling.read.exclude) = Default::default();
    let named = saved.entries.iter().flat_map(|entry| entry.definition.signal_names()).collect();
    job.read(
        paths,
        sampling,
        Wanted { named, only_named: true, kinds: saved.types.clone().into_iter().collect() },
        &mut saved.functions,
    )
}

/// `listed` is how many failing instants of each violation to keep; by default a table's rows are, as tests.
pub fn check<'a>(
    job: &Job,
    input: &'a Input,
    entries: &'a [Entry],
    listed: Option<usize>,
) -> Result<Checked<'a>> {
    let mut checked = Checked { input, entries, support: vec![0; entries.len()], violations: Vec::new() };
    let instants: u64 = input.recordings.iter().map(|recording| recording.table.instants()).sum();
    let mut engine = job
        .engine(instants.saturating_mul(3 * entries.len() as u64) / input.recordings.len().max(1) as u64)?
        .engine;
    for (index, recording) in input.recordings.iter().enumerate() {
        let (members, conditions) =
            (members(input, recording, entries)?, input.conditions(&recording.scope())?);
        let view =
            View::new(recording, &conditions, members.iter().map(|member| &member.formula), &job.store)?;
        let masks = Masks::new(&view.table);
        let bounds =
            members.iter().map(|member| view.bind(&member.formula, &member.signals, &[])).collect_vec();
        for (member, bound) in members.iter().zip(&bounds) {
            let support = masks.support(masks.cover(bound.columns.iter().copied()));
            checked.support[member.entry] = checked.support[member.entry].max(support);
        }
        masks.check()?;
        if view.table.instants() == 0 || members.is_empty() {
            continue;
        }
        job.progress.begin("checking", Some(view.table.instants()));
        let (batches, positions) = batches(&members, bounds);
        let verdicts = engine.scan(&view.table, &batches, &job.progress)?.verdicts.concat();
        let failed = positions.into_iter().zip(verdicts).filter(|(_, verdict)| *verdict != Verdict::Holds);
        let failed =
            failed.map(|(position, _)| position).sorted().map(|position| &members[position]).collect_vec();
        let holds_tests = recording.shape == Shape::Table && recording.point.is_none();
        let share = LISTED_IN_ALL / failed.chunk_by(|a, b| a.entry == b.entry).count().max(1);
        let listed = listed.unwrap_or(if holds_tests { DEFAULT_LISTED.min(share) } else { 0 });
        checked
            .violations
            .extend(Describer { view: &view, recording: index, entries, listed }.describe(&failed)?);
    }
    checked.violations.sort_by_key(|violation| (violation.first.instant, violation.entry));
    Ok(checked)
}

/// The members as candidates, and the position of each candidate's member.
fn batches(members: &[Member], bounds: Vec<Bound>) -> (Vec<Batch>, Vec<usize>) {
    let (mut batches, mut positions) = (Vec::new(), Vec::new());
    let mut batch_of: HashMap<Arc<Program>, usize> = HashMap::default();
    for (position, (member, mut bound)) in members.iter().zip(bounds).enumerate() {
        // Formulas that differ only in their numbers share a program, and so a kernel.
        let program = Arc::new(member.formula.program.with_literals_as(&mut bound.parameters));
        let batch = *batch_of.entry(program).or_insert_with_key(|program| {
            batches.push(Batch::new(program.clone()));
            positions.push(Vec::new());
            batches.len() - 1
        });
        batches[batch].push(bound.candidate());
        positions[batch].push(position);
    }
    (batches, positions.concat())
}

/// What the entries ask of this recording. A formula with no program point goes to each that has its signals.
fn members(input: &Input, recording: &Recording, entries: &[Entry]) -> Result<Vec<Member>> {
    let (scope, mut members) = (recording.scope(), Vec::new());
    for (entry, Entry { definition, point }) in entries.iter().enumerate() {
        let applies = match (point, &recording.point) {
            (Some(point), Some(own)) => point == own,
            _ => input.is_place_for(definition, recording, &scope),
        };
        if !applies {
            continue;
        }
        let formula = definition.resolve(&scope, input.sampling.tolerance())?;
        let signals: Arc<[u32]> = Arc::from(&pinned_signals(&formula)[..]);
        for part in &recording.parts {
            if let Some(&signal) = part.missing.iter().find(|&&missing| signals.contains(&(missing as u32))) {
                bail!(
                    "{}: it has no signal `{}`, which `{}` names",
                    part.path,
                    recording.signals[signal].name,
                    definition.text()
                );
            }
        }
        for member in formula.members() {
            members.push(Member { entry, formula: member.concrete()?, signals: signals.clone() });
        }
    }
    Ok(members)
}

fn as_object<S: serde::Serializer>(values: &[Reading], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|read| (read.label(&read.name), &read.value)))
}
