//! Finds the largest set of claims that prove one another by k-induction (the Houdini algorithm).
//!
//! A *claim* says that a bit is never true. Those that fail in the first k cycles are dropped: the base case. Then all
//! the rest are supposed for k cycles from any state, and those that fail in the next are dropped, until none does.
//! So each claim that is used as a hypothesis is itself proved.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;

use super::model::Model;
use super::stimulus::Stimulus;
use crate::logic::{Bit, Gates};
use crate::netlist::{Answer, Deadline, Sat, Start, Stepper, Unrolling, index, spread};
use crate::progress::Progress;

/// A run that breaks a claim is carried on at random, until it has broken no other for so many cycles.
const QUIET_CYCLES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Proved,
    /// It fails in a run from the start.
    False,
    Unproved,
}

pub struct Induction<'a> {
    pub model: &'a Model,
    pub stimulus: &'a Stimulus,
    /// Claims that are proved.
    pub facts: &'a [Bit],
    pub claims: &'a [Bit],
    /// The k.
    pub depth: usize,
    /// A claim that takes more is dropped.
    pub conflicts: u32,
    pub deadline: &'a Deadline,
    pub progress: &'a Progress,
}

/// One case of the induction, unrolled.
struct Case {
    unrolling: Unrolling,
    /// What is true throughout.
    premises: Vec<Bit>,
    /// For each claim that is still alive: what is supposed of it, and where it fails.
    claims: Vec<Option<(Vec<Bit>, Bit)>>,
    cycles: usize,
}

/// For each claim.
struct Survivors {
    is_alive: Vec<AtomicBool>,
    /// Whether a run broke it, and it was not merely too hard.
    is_broken: Vec<AtomicBool>,
}

impl Survivors {
    fn has(&self, claim: usize) -> bool {
        self.is_alive[claim].load(Relaxed)
    }

    fn count(&self) -> usize {
        (0..self.is_alive.len()).filter(|&claim| self.has(claim)).count()
    }

    fn break_off(&self, claim: usize) {
        self.is_alive[claim].store(false, Relaxed);
        self.is_broken[claim].store(true, Relaxed);
    }
}

impl Induction<'_> {
    /// Nothing is proved if the deadline comes first.
    pub fn run(&self) -> Vec<Standing> {
        let flags = |value: bool| self.claims.iter().map(|_| AtomicBool::new(value)).collect();
        let survivors = Survivors { is_alive: flags(true), is_broken: flags(false) };
        self.sweep(&self.base_case(), &survivors);
        let is_false = survivors.is_broken.iter().map(|flag| flag.load(Relaxed)).collect_vec();

        let step = self.step(&survivors);
        let mut is_inductive = false;
        while !is_inductive && !self.deadline.has_passed() {
            let before = survivors.count();
            tracing::debug!("{before} claims at depth {}", self.depth);
            is_inductive = self.sweep(&step, &survivors) && survivors.count() == before;
        }
        let standing = |claim: usize| match is_false[claim] {
            true => Standing::False,
            false if is_inductive && survivors.has(claim) => Standing::Proved,
            false => Standing::Unproved,
        };
        (0..self.claims.len()).map(standing).collect()
    }

    fn base_case(&self) -> Case {
        let graph = self.model.graph();
        let mut unrolling = Unrolling::new(Start::Initial);
        let fails = |&claim: &Bit| {
            let in_cycle = |cycle: usize| {
                let [is_true, is_legal] =
                    [claim, self.model.is_legal].map(|bit| unrolling.at(graph, bit, cycle));
                unrolling.graph.and(is_true, is_legal)
            };
            let failures = (0..self.depth).map(in_cycle).collect_vec();
            Some((Vec::new(), unrolling.graph.any(failures)))
        };
        let claims = self.claims.iter().map(fails).collect();
        Case { unrolling, premises: Vec::new(), claims, cycles: self.depth }
    }

    fn step(&self, survivors: &Survivors) -> Case {
        let graph = self.model.graph();
        let mut unrolling = Unrolling::new(Start::Anywhere);
        let mut premises =
            (0..=self.depth).map(|cycle| unrolling.at(graph, self.model.is_legal, cycle)).collect_vec();
        premises.extend(
            self.facts
                .iter()
                .cartesian_product(0..self.depth)
                .map(|(&fact, cycle)| !unrolling.at(graph, fact, cycle)),
        );
        let unrolled = |(position, &claim): (usize, &Bit)| {
            let claim = Some(claim).filter(|_| survivors.has(position))?;
            let hypotheses = (0..self.depth).map(|cycle| !unrolling.at(graph, claim, cycle)).collect();
            Some((hypotheses, unrolling.at(graph, claim, self.depth)))
        };
        let claims = self.claims.iter().enumerate().map(unrolled).collect();
        Case { unrolling, premises, claims, cycles: self.depth + 1 }
    }

    /// Tries each survivor once, on all threads. False if the deadline cut that short.
    ///
    /// The hypotheses stay as they were at its start, so a solver can build them in. A run that breaks a claim under
    /// them would do so under fewer.
    fn sweep(&self, case: &Case, survivors: &Survivors) -> bool {
        let graph = &case.unrolling.graph;
        let alive = case.claims.iter().enumerate().filter(|&(position, _)| survivors.has(position));
        let alive = alive.filter_map(|(position, claim)| Some((position, claim.as_ref()?))).collect_vec();
        let next = AtomicUsize::new(0);
        let work = |thread: rayon::BroadcastContext<'_>| {
            let mut sat = Sat::new(self.deadline);
            let hypotheses = alive.iter().flat_map(|(_, (hypotheses, _))| hypotheses);
            case.premises.iter().chain(hypotheses).for_each(|&bit| sat.require(graph, bit));
            let mut follower = None;
            while let Some(&(position, &(_, fails))) = alive.get(next.fetch_add(1, Relaxed)) {
                if self.deadline.has_passed() {
                    return false;
                }
                if !survivors.has(position) {
                    continue;
                }
                match sat.solve(graph, &[fails], self.conflicts) {
                    Answer::Impossible => sat.require(graph, !fails),
                    Answer::Undecided => survivors.is_alive[position].store(false, Relaxed),
                    Answer::Possible => {
                        survivors.break_off(position);
                        let new = || Follower::new(self, survivors, thread.index() as u64);
                        follower.get_or_insert_with(new).follow(case, &sat, survivors);
                    }
                }
                self.progress.advance(0);
            }
            true
        };
        let is_whole = rayon::broadcast(work).into_iter().all(|is_done| is_done);
        // What was not tried has not survived.
        if !is_whole {
            survivors.is_alive.iter().for_each(|flag| flag.store(false, Relaxed));
        }
        is_whole
    }
}

/// Simulates the solver's run and 64 random sequels, which break many claims for the price of one answer.
struct Follower<'a> {
    induction: &'a Induction<'a>,
    directed: Stepper<'a>,
    onward: Stepper<'a>,
    /// The claims that it has not seen to be dropped.
    watched: Vec<usize>,
    rng: fastrand::Rng,
}

impl<'a> Follower<'a> {
    fn new(induction: &'a Induction<'a>, survivors: &Survivors, seed: u64) -> Self {
        let Induction { model, stimulus, claims, .. } = induction;
        let watched = (0..claims.len()).filter(|&claim| survivors.has(claim)).collect_vec();
        let roots = watched.iter().map(|&claim| claims[claim]).chain([model.is_legal]);
        Self {
            induction,
            directed: Stepper::new(model.graph(), roots.clone()),
            onward: Stepper::new(&stimulus.graph, roots.map(|bit| stimulus.get(bit))),
            watched,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    fn follow(&mut self, case: &Case, sat: &Sat, survivors: &Survivors) {
        let Self { induction, directed, onward, watched, rng } = self;
        let Induction { model, stimulus, claims, .. } = induction;
        let mut drop_broken = |stepper: &Stepper<'_>, rename: &dyn Fn(Bit) -> Bit| {
            let is_legal = stepper.get(rename(model.is_legal));
            let before = watched.len();
            watched.retain(|&claim| {
                if stepper.get(rename(claims[claim])) & is_legal != 0 {
                    survivors.break_off(claim);
                }
                survivors.has(claim)
            });
            watched.len() < before
        };
        let mut solved = |bit: Bit, cycle: usize| {
            let copy = case.unrolling.copy(bit, cycle);
            let value = copy.and_then(|copy| case.unrolling.graph.value(copy).or(sat.value(copy)));
            value.or(case.unrolling.first_value(model.graph(), bit)).map_or_else(|| rng.u64(..), spread)
        };

        directed.set_state(|latch| solved(latch, 0));
        for cycle in 0..case.cycles {
            directed.settle(|input, _| solved(input, cycle));
            drop_broken(directed, &|bit| bit);
            directed.advance();
        }
        let of_model = model.graph().nodes().len();
        onward.set_state(|latch| if index(latch) < of_model { directed.get(latch) } else { rng.u64(..) });
        let mut quiet = 0;
        while quiet < QUIET_CYCLES {
            onward.settle(|_, _| rng.u64(..));
            quiet = if drop_broken(onward, &|bit| stimulus.get(bit)) { 0 } else { quiet + 1 };
            onward.advance();
        }
    }
}
