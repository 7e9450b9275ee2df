//! Many random tests at once. A seed fixes them all, so both engines find the same failures.

mod cpu;
mod gpu;
mod self_test;

pub use cpu::{Group, Words};
pub use self_test::self_test;

use itertools::Itertools;
use rayon::prelude::*;

use super::dump::{Drive, Run};
use super::model::Model;
use super::stimulus::Stimulus;
use crate::error::{Result, bail};
use crate::job::Job;
use crate::logic::Bit;
use crate::netlist::Deadline;
use crate::netlist::tape::{Tape, mix};

/// The cycles of a test, in one round after another. Short tests come first, as they give short counterexamples.
const LENGTHS: [u32; 5] = [16, 64, 256, 1024, 4096];
/// Unless the user says, as many cycles are run as make so many gates' work, within a limit.
const USUAL_WORK: u64 = 1 << 40;
const MOST_USUAL_CYCLES: u64 = 1 << 24;

pub struct Program {
    /// Its outputs are the checks, and then the bits of the inputs.
    pub tape: Tape,
    checks: usize,
    rows: Vec<u32>,
}

/// Tests of one length.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    seed: u32,
    /// Each runs 32 tests.
    threads: u32,
    cycles: u32,
}

/// Where a check is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    cycle: u32,
    thread: u32,
    bit: u32,
}

pub struct Simulator<'p> {
    program: &'p Program,
    kernels: Option<gpu::Kernels>,
}

impl Program {
    /// The `checks` are bits of the model. They are false in a test that has broken a rule.
    pub fn new(model: &Model, mut stimulus: Stimulus, drive: &Drive, checks: &[Bit]) -> Self {
        let mut outputs = checks.iter().map(|&check| stimulus.while_legal(model, check)).collect_vec();
        outputs.extend(model.inputs.iter().flatten().map(|trit| stimulus.get(trit.value)));
        Self {
            tape: Tape::new(&stimulus.graph, &outputs, &stimulus.rows),
            checks: checks.len(),
            rows: drive.rows.clone(),
        }
    }

    /// Rounds that share about so many cycles evenly.
    pub fn batches(&self, seed: u32, cycles: Option<u64>) -> Vec<Batch> {
        let usual = (USUAL_WORK / self.tape.gates.len().max(1) as u64).min(MOST_USUAL_CYCLES);
        let share = cycles.unwrap_or(usual) / LENGTHS.len() as u64;
        let batch = |length: u32| {
            let groups = (share / (32 * cpu::THREADS as u64 * u64::from(length))).min(1 << 26) as u32;
            let threads = groups.max(u32::from(length == LENGTHS[0])) * cpu::THREADS as u32;
            Batch { seed: mix(mix(seed) ^ length), threads, cycles: length }
        };
        LENGTHS.into_iter().map(batch).filter(|batch| batch.threads > 0).collect()
    }

    /// The inputs that lead to each hit of a check. The CPU works them out again, whichever engine found the hits.
    pub fn runs(&self, batch: Batch, hits: &[(usize, Hit)]) -> Result<Vec<Run>> {
        let of_group = |(group, positions): (u32, Vec<usize>)| {
            let mut threads = Group::new(self, batch.seed, group * cpu::THREADS as u32);
            let mut runs = positions.iter().map(|&position| (position, Run::default())).collect_vec();
            let last = positions.iter().map(|&position| hits[position].1.cycle).max().unwrap_or(0);
            for cycle in 0..=last {
                threads.step(cycle);
                for (position, run) in
                    runs.iter_mut().filter(|(position, _)| cycle <= hits[*position].1.cycle)
                {
                    let (check, hit) = hits[*position];
                    let value = |output: usize| {
                        threads.output(output)[hit.thread as usize % cpu::THREADS] >> hit.bit & 1 == 1
                    };
                    run.cycles.push((self.checks..self.tape.outputs.len()).map(value).collect());
                    if cycle == hit.cycle && !value(check) {
                        bail!("the GPU reported a failure that the CPU does not find; use --engine cpu");
                    }
                }
            }
            Ok(runs)
        };
        let groups =
            (0..hits.len()).into_group_map_by(|&position| hits[position].1.thread / cpu::THREADS as u32);
        let runs: Vec<_> = groups.into_par_iter().map(of_group).collect::<Result<_>>()?;
        Ok(runs.into_iter().flatten().sorted_by_key(|(position, _)| *position).map(|(_, run)| run).collect())
    }
}

impl Batch {
    /// Over all its tests.
    pub fn total_cycles(self) -> u64 {
        32 * u64::from(self.threads) * u64::from(self.cycles)
    }
}

impl Hit {
    fn earliest(a: Vec<Option<Self>>, b: Vec<Option<Self>>) -> Vec<Option<Self>> {
        a.into_iter().zip(b).map(|(a, b)| a.into_iter().chain(b).min()).collect()
    }
}

impl<'p> Simulator<'p> {
    /// `None` if the deadline came while kernels were compiled.
    pub fn new(program: &'p Program, job: &Job, deadline: &Deadline) -> Result<Option<Self>> {
        let Some(gpu) = job.asked_gpu()? else { return Ok(Some(Self { program, kernels: None })) };
        job.progress.begin("compiling", None);
        let kernels = gpu::Kernels::new(gpu, program, job.store.budget(), deadline)?;
        Ok(kernels.map(|kernels| Self { program, kernels: Some(kernels) }))
    }

    /// For each check, the first cycle in which it is true, and the first test among those.
    pub fn run(&self, batch: Batch, deadline: &Deadline) -> Result<Vec<Option<Hit>>> {
        match &self.kernels {
            Some(kernels) => kernels.run(self.program, batch, deadline),
            None => Ok(cpu::run(self.program, batch, deadline)),
        }
    }
}
