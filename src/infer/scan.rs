//! The round in which an engine tests candidates on each trace.

use std::time::Instant;

use foldhash::HashMap;
use itertools::Itertools;

use crate::binding::{Batch, Verdict};
use crate::engine::Engine;
use crate::error::Result;
use crate::progress::Progress;
use crate::round::Tables;
use crate::space::{Candidate, Space};
use crate::template::Lowered;
use crate::trace::Table;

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
        let mut holds = self.scan(space, tables, candidates.iter(), &mut |_, _| Ok(()))?.into_iter();
        candidates.retain(|_| holds.next() == Some(true));
        Ok(candidates)
    }

    /// Whether each candidate holds. `refuting` is told the instants of a trace at which some fail.
    pub fn scan<'c>(
        &mut self,
        space: &'c Space,
        tables: &dyn Tables,
        candidates: impl Iterator<Item = &'c Candidate>,
        refuting: &mut dyn FnMut(&Table, Vec<u64>) -> Result<()>,
    ) -> Result<Vec<bool>> {
        let tests =
            candidates.map(|candidate| (&space.dictionary(candidate).typed.formula, candidate)).collect_vec();
        let (holds, on_cpu) = self.test(space, tables, &tests, refuting)?;
        self.tally.scanned += tests.len() as u64;
        self.tally.on_gpu += tests.len() as u64 - on_cpu;
        Ok(holds)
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
        let mut holds = self.test(space, tables, &tests, &mut |_, _| Ok(()))?.0.into_iter();
        held.retain(|candidate| {
            let members = holds.by_ref().take(space.dictionary(candidate).members.len());
            members.filter(|holds| !holds).count() == 0
        });
        Ok(())
    }

    /// Also gives the most tests that the CPU had to decide on any trace.
    fn test(
        &mut self,
        space: &Space,
        tables: &dyn Tables,
        tests: &[Test<'_>],
        refuting: &mut dyn FnMut(&Table, Vec<u64>) -> Result<()>,
    ) -> Result<(Vec<bool>, u64)> {
        let mut holds = vec![true; tests.len()];
        let mut on_cpu = 0;
        if tests.is_empty() {
            return Ok((holds, on_cpu));
        }
        self.progress.begin("scanning", Some(space.instants));
        let mut pending: Option<(Vec<Batch>, Vec<usize>)> = None;
        tables.each(&mut |table| {
            let (batches, positions) = pending.get_or_insert_with(|| batches(space, tests, &holds));
            let started = Instant::now();
            let scan = self.engine.scan(table, batches, &self.progress)?;
            self.tally.seconds += started.elapsed().as_secs_f64();
            on_cpu = on_cpu.max(positions.len() as u64 - scan.on_gpu);

            let mut instants = Vec::new();
            for (&position, verdict) in positions.iter().zip(scan.verdicts.iter().flatten()) {
                if let Verdict::Fails(instant) = *verdict {
                    holds[position] = false;
                    instants.push(instant);
                }
            }
            // What has failed need not be tried on later traces, once that saves more than new batches cost.
            if 16 * instants.len() > positions.len() {
                pending = None;
            }
            refuting(table, instants)
        })?;
        Ok((holds, on_cpu))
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
