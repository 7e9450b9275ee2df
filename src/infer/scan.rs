//! The round in which an engine tests candidates on each trace.

use std::time::Instant;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::gather;
use crate::binding::{Batch, Verdict};
use crate::engine::Engine;
use crate::error::Result;
use crate::progress::Progress;
use crate::round::{Tables, fold};
use crate::space::{Candidate, Space};
use crate::template::Lowered;
use crate::trace::Table;

/// The counterexamples that are kept of one scan: instants in all, and traces that they come from.
const MAX_COUNTEREXAMPLES: usize = 2048;
const MAX_REFUTING_TRACES: usize = 16;

/// What the engine has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The candidates that were left for a pass over the traces, and those that kernels decided.
    pub scanned: u64,
    pub on_gpu: u64,
    pub seconds: f64,
}

/// A formula to test, with a candidate's variables and constants: its own, or a member of its family.
type Test<'a> = (&'a Lowered, &'a Candidate);

/// What a scan of all the traces found.
#[derive(Serialize, Deserialize)]
pub struct Scanned {
    pub holds: Vec<bool>,
    /// If they were asked for: some instants at which candidates fail, as a table for each of a few traces.
    pub counterexamples: Vec<Table>,
    /// The most tests that the CPU had to decide on any trace.
    on_cpu: u64,
}

/// What one trace refutes.
#[derive(Serialize, Deserialize)]
struct Refuted {
    positions: Vec<usize>,
    counterexamples: Option<Table>,
    on_cpu: u64,
}

pub struct Scanner<'a> {
    pub engine: &'a mut dyn Engine,
    pub progress: Progress,
    pub tally: Tally,
}

impl<'a> Scanner<'a> {
    pub fn new(engine: &'a mut dyn Engine, progress: Progress) -> Self {
        Self { engine, progress, tally: Tally::default() }
    }

    /// Those of `candidates` that no trace refutes.
    pub fn holding(
        &mut self,
        space: &Space,
        tables: &dyn Tables,
        mut candidates: Vec<Candidate>,
    ) -> Result<Vec<Candidate>> {
        let mut holds = self.scan(space, tables, candidates.iter(), false)?.holds.into_iter();
        candidates.retain(|_| holds.next() == Some(true));
        Ok(candidates)
    }

    pub fn scan<'c>(
        &mut self,
        space: &'c Space,
        tables: &dyn Tables,
        candidates: impl Iterator<Item = &'c Candidate>,
        wants_counterexamples: bool,
    ) -> Result<Scanned> {
        let tests =
            candidates.map(|candidate| (&space.dictionary(candidate).typed.formula, candidate)).collect_vec();
        let scanned = self.test(space, tables, &tests, wants_counterexamples)?;
        self.tally.scanned += tests.len() as u64;
        self.tally.on_gpu += tests.len() as u64 - scanned.on_cpu;
        Ok(scanned)
    }

    /// A family was tested where all its signals are known. Each member must hold where its own are.
    pub fn retain_whole_families(
        &mut self,
        space: &Space,
        tables: &dyn Tables,
        held: &mut Vec<Candidate>,
    ) -> Result<()> {
        let members =
            |candidate| space.dictionary(candidate).members.iter().map(move |member| (member, candidate));
        let tests = held.iter().flat_map(members).collect_vec();
        let mut holds = self.test(space, tables, &tests, false)?.holds.into_iter();
        held.retain(|candidate| {
            let members = holds.by_ref().take(space.dictionary(candidate).members.len());
            members.filter(|holds| !holds).count() == 0
        });
        Ok(())
    }

    fn test(
        &mut self,
        space: &Space,
        tables: &dyn Tables,
        tests: &[Test<'_>],
        wants_counterexamples: bool,
    ) -> Result<Scanned> {
        let nothing = Scanned { holds: vec![true; tests.len()], counterexamples: Vec::new(), on_cpu: 0 };
        if tests.is_empty() {
            return Ok(nothing);
        }
        self.progress.begin("scanning", Some(space.instants));
        // These three are for the traces that this machine scans.
        let mut is_open = nothing.holds.clone();
        let mut pending: Option<(Vec<Batch>, Vec<usize>)> = None;
        let mut room = if wants_counterexamples { MAX_COUNTEREXAMPLES } else { 0 };
        let of_trace = |table: &Table| {
            let (batches, positions) = pending.get_or_insert_with(|| batches(space, tests, &is_open));
            let started = Instant::now();
            let scan = self.engine.scan(table, batches, &self.progress)?;
            self.tally.seconds += started.elapsed().as_secs_f64();
            let on_cpu = positions.len() as u64 - scan.on_gpu;

            let mut failed = Vec::new();
            let mut instants = Vec::new();
            for (&position, verdict) in positions.iter().zip(scan.verdicts.iter().flatten()) {
                if let Verdict::Fails(instant) = *verdict {
                    is_open[position] = false;
                    failed.push(position);
                    instants.push(instant);
                }
            }
            // What has failed need not be tried on later traces, once that saves more than new batches cost.
            if 16 * failed.len() > positions.len() {
                pending = None;
            }
            let instants = instants.into_iter().unique().take(room).collect_vec();
            room -= instants.len();
            let counterexamples = (!instants.is_empty()).then(|| gather(table, &space.columns(), &instants));
            Ok(Refuted { positions: failed, counterexamples: counterexamples.transpose()?, on_cpu })
        };
        let take = |all: &mut Scanned, refuted: Refuted| {
            refuted.positions.into_iter().for_each(|position| all.holds[position] = false);
            all.counterexamples.extend(refuted.counterexamples);
            all.counterexamples.truncate(MAX_REFUTING_TRACES);
            all.on_cpu = all.on_cpu.max(refuted.on_cpu);
            Ok(())
        };
        fold(tables, (tests, wants_counterexamples), nothing, of_trace, take)
    }
}

/// The tests that still hold, by program, and the position of each among `tests`.
fn batches(space: &Space, tests: &[Test<'_>], holds: &[bool]) -> (Vec<Batch>, Vec<usize>) {
    let mut batches: Vec<Batch> = Vec::new();
    let mut positions: Vec<Vec<usize>> = Vec::new();
    let mut by_formula: HashMap<*const Lowered, usize> = HashMap::default();
    for (position, &(formula, candidate)) in tests.iter().enumerate().filter(|&(position, _)| holds[position])
    {
        let batch = *by_formula.entry(formula).or_insert_with(|| {
            batches.push(Batch::new(formula.program.clone()));
            positions.push(Vec::new());
            batches.len() - 1
        });
        batches[batch]
            .push(space.layout.bind(formula, &candidate.variables, &candidate.constants).borrowed());
        positions[batch].push(position);
    }
    (batches, positions.concat())
}
