//! Finds the largest set of claims that prove one another by k-induction (the Houdini algorithm).
//!
//! A *claim* says that a bit is never true. Those that fail in the first k cycles are dropped: the base case. Then all
//! the rest are supposed for k cycles from any state, and those that fail in the next are dropped, until none does.
//! So each claim that is used as a hypothesis is itself proved.
//!
//! Most lines need no hypothesis but the facts. Those are tried first, with [`Hypotheses::Facts`], which keeps the solver small.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use itertools::Itertools;

use super::model::{Model, NARROW_BITS};
use super::stimulus::Stimulus;
use super::xors::Abstraction;
use crate::logic::{Bit, Gates};
use crate::netlist::{Answer, Deadline, LANES, Sat, Start, Stepper, Unrolling, index, spread};
use crate::progress::Progress;

/// A run that breaks a claim is carried on at random, until it has broken no other for so many cycles.
const QUIET_CYCLES: usize = 3;
const LANES_WITH_OTHER_INPUTS: u64 = u64::MAX << (LANES / 2);
/// Each answer takes time for all gates that the solver knows. It is replaced once the claims have added so many,
/// and as many as the hypotheses have.
const SPARE_GATES: usize = 4_000;
/// How far apart in the order of claims two may be to count as neighbours.
const NEARBY: usize = 4;

/// What is supposed for k cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hypotheses {
    Facts,
    FactsAndClaims,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Proved,
    /// It fails in a run from the start.
    False,
    Unproved,
}

#[derive(Clone, Copy)]
pub struct Effort {
    /// The k.
    pub depth: usize,
    /// A claim that takes more is dropped.
    pub conflicts: u32,
}

pub struct Induction<'a> {
    pub model: &'a Model,
    pub stimulus: &'a Stimulus,
    /// Claims that are proved.
    pub facts: &'a [Bit],
    pub claims: &'a [Bit],
    pub hypotheses: Hypotheses,
    pub effort: Effort,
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
    /// The cycles in which a claim that is true is dropped.
    tested: Range<usize>,
    /// What may stand for the XOR networks, where a solver is stuck in them.
    abstractions: Vec<Abstraction>,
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

    fn all(&self) -> Vec<usize> {
        (0..self.is_alive.len()).filter(|&claim| self.has(claim)).collect()
    }

    /// Those beside one of the claims that were `tried`, and have been dropped.
    fn near_dropped(&self, tried: &[usize]) -> Vec<usize> {
        let alive = self.all();
        let around = |&dropped: &usize| {
            let place = alive.partition_point(|&claim| claim < dropped);
            &alive[place.saturating_sub(NEARBY)..alive.len().min(place + NEARBY)]
        };
        tried.iter().filter(|&&claim| !self.has(claim)).flat_map(around).copied().sorted().dedup().collect()
    }

    fn give_up(&self, claim: usize) {
        self.is_alive[claim].store(false, Relaxed);
    }

    fn break_off(&self, claim: usize) {
        self.give_up(claim);
        self.is_broken[claim].store(true, Relaxed);
    }
}

impl Induction<'_> {
    /// If the deadline comes first, claims that lean on one another are all unproved.
    pub fn run(&self) -> Vec<Standing> {
        let flags = |value: bool| self.claims.iter().map(|_| AtomicBool::new(value)).collect();
        let survivors = Survivors { is_alive: flags(true), is_broken: flags(false) };
        self.sweep(&self.base_case(), &survivors.all(), &survivors);
        let is_false = survivors.is_broken.iter().map(|flag| flag.load(Relaxed)).collect_vec();

        let step = self.step(&survivors);
        let is_inductive = match self.hypotheses {
            Hypotheses::Facts => {
                self.sweep(&step, &survivors.all(), &survivors);
                true
            }
            Hypotheses::FactsAndClaims => self.converge(&step, &survivors),
        };
        let standing = |claim: usize| match is_false[claim] {
            true => Standing::False,
            false if is_inductive && survivors.has(claim) => Standing::Proved,
            false => Standing::Unproved,
        };
        (0..self.claims.len()).map(standing).collect()
    }

    /// Sweeps until all survivors have passed under the same hypotheses. False if the deadline came first.
    fn converge(&self, step: &Case, survivors: &Survivors) -> bool {
        while !self.deadline.has_passed() {
            let mut tried = survivors.all();
            tracing::debug!("{} claims at depth {}", tried.len(), self.effort.depth);
            self.sweep(step, &tried, survivors);
            if tried.iter().all(|&claim| survivors.has(claim)) {
                return true;
            }
            // The high bits of a counter fall one after another. Each would otherwise cost a whole sweep.
            while !tried.is_empty() && !self.deadline.has_passed() {
                tried = survivors.near_dropped(&tried);
                self.sweep(step, &tried, survivors);
            }
        }
        false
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
            let failures = (0..self.effort.depth).map(in_cycle).collect_vec();
            Some((Vec::new(), unrolling.graph.any(failures)))
        };
        let claims = self.claims.iter().map(fails).collect();
        let tested = 0..self.effort.depth;
        let abstractions = self.abstractions(&mut unrolling, tested.clone());
        Case { unrolling, premises: Vec::new(), claims, tested, abstractions }
    }

    fn step(&self, survivors: &Survivors) -> Case {
        let graph = self.model.graph();
        let mut unrolling = Unrolling::new(Start::Anywhere);
        let supposed = if self.hypotheses == Hypotheses::Facts { 0 } else { self.effort.depth };
        let mut premises = (0..=self.effort.depth)
            .map(|cycle| unrolling.at(graph, self.model.is_legal, cycle))
            .collect_vec();
        // Most facts carry over from one cycle to the next, and to say so again costs the gates of the whole design.
        premises.extend(
            self.facts
                .iter()
                .cartesian_product(0..supposed.max(1))
                .map(|(&fact, cycle)| !unrolling.at(graph, fact, cycle)),
        );
        let unrolled = |(position, &claim): (usize, &Bit)| {
            let claim = Some(claim).filter(|_| survivors.has(position))?;
            let hypotheses = (0..supposed).map(|cycle| !unrolling.at(graph, claim, cycle)).collect();
            Some((hypotheses, unrolling.at(graph, claim, self.effort.depth)))
        };
        let claims = self.claims.iter().enumerate().map(unrolled).collect();
        let tested = self.effort.depth..self.effort.depth + 1;
        let abstractions = self.abstractions(&mut unrolling, tested.clone());
        Case { unrolling, premises, claims, tested, abstractions }
    }

    fn abstractions(&self, unrolling: &mut Unrolling, tested: Range<usize>) -> Vec<Abstraction> {
        let pairs = self.model.xor_networks.iter().cartesian_product(tested.filter(|&cycle| cycle > 0));
        pairs
            .filter_map(|(network, cycle)| network.abstraction(self.model.graph(), unrolling, cycle))
            .collect()
    }

    /// Tries these survivors once, on all threads. Those that the deadline leaves untried are dropped.
    ///
    /// A solver builds in the hypotheses that are alive when it is made. A run that breaks a claim under them would
    /// do so under fewer.
    fn sweep(&self, case: &Case, tried: &[usize], survivors: &Survivors) {
        let graph = &case.unrolling.graph;
        let next = AtomicUsize::new(0);
        let work = |thread: rayon::BroadcastContext<'_>| {
            let mut solver: Option<(Sat, usize)> = None;
            let mut follower = None;
            while let Some(&position) = tried.get(next.fetch_add(1, Relaxed)) {
                let Some((_, fails)) = case.claims[position].as_ref().filter(|_| survivors.has(position))
                else {
                    continue;
                };
                if self.deadline.has_passed() {
                    survivors.give_up(position);
                    continue;
                }
                solver.take_if(|(sat, most_gates)| sat.size() > *most_gates);
                let (sat, _) = solver.get_or_insert_with(|| {
                    let sat = self.solver(case, survivors, &[]);
                    let most_gates = 2 * sat.size() + SPARE_GATES;
                    (sat, most_gates)
                });
                match sat.solve(graph, &[*fails], self.effort.conflicts) {
                    Answer::Impossible => sat.require(graph, !*fails),
                    Answer::Undecided if self.is_impossible_when_abstracted(case, survivors, *fails) => {}
                    Answer::Undecided => survivors.give_up(position),
                    Answer::Possible => {
                        survivors.break_off(position);
                        let new = || Follower::new(self, survivors, thread.index() as u64);
                        follower.get_or_insert_with(new).follow(case, sat, survivors);
                    }
                }
                self.progress.advance(0);
            }
        };
        rayon::broadcast(work);
    }

    /// Whether the bit `fails` is impossible even with the XOR networks that it reads hidden.
    fn is_impossible_when_abstracted(&self, case: &Case, survivors: &Survivors, fails: Bit) -> bool {
        let graph = &case.unrolling.graph;
        let cone = graph.present_cone([fails]);
        let is_read = |&bit: &Bit| cone.binary_search(&index(bit)).is_ok();
        let hidden = case.abstractions.iter().filter(|own| own.outputs.iter().any(is_read)).collect_vec();
        if hidden.is_empty() || self.deadline.has_passed() {
            return false;
        }
        self.solver(case, survivors, &hidden).solve(graph, &[fails], self.effort.conflicts)
            == Answer::Impossible
    }

    /// One that knows the hypotheses, and of each `hidden` network only its rule.
    fn solver(&self, case: &Case, survivors: &Survivors, hidden: &[&Abstraction]) -> Sat {
        let graph = &case.unrolling.graph;
        let mut sat =
            Sat::with_free_bits(graph, hidden.iter().flat_map(|own| &own.outputs).copied(), self.deadline);
        let alive = survivors.all().into_iter().filter_map(|position| case.claims[position].as_ref());
        let hypotheses = alive.flat_map(|(hypotheses, _)| hypotheses);
        let rules = hidden.iter().map(|own| &own.rule);
        case.premises.iter().chain(hypotheses).chain(rules).for_each(|&bit| sat.require(graph, bit));
        sat
    }
}

/// Simulates the solver's run, 63 variants of it and their random sequels. That breaks many claims for the price of
/// one answer.
struct Follower<'a> {
    induction: &'a Induction<'a>,
    directed: Stepper<'a>,
    onward: Stepper<'a>,
    /// The latches that a variant may flip: those of narrow registers.
    controls: Vec<usize>,
    /// The claims that it has not seen to be dropped.
    watched: Vec<usize>,
    rng: fastrand::Rng,
}

impl<'a> Follower<'a> {
    fn new(induction: &'a Induction<'a>, survivors: &Survivors, seed: u64) -> Self {
        let Induction { model, stimulus, claims, facts, .. } = induction;
        let watched = survivors.all();
        let roots = watched.iter().map(|&claim| claims[claim]).chain([model.is_legal]);
        let narrow = model.design.registers.iter().filter(|bits| bits.len() <= NARROW_BITS);
        Self {
            induction,
            directed: Stepper::new(model.graph(), roots.clone().chain(facts.iter().copied())),
            onward: Stepper::new(&stimulus.graph, roots.map(|bit| stimulus.get(bit))),
            controls: narrow.flatten().map(|trit| index(trit.value)).collect(),
            watched,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    fn follow(&mut self, case: &Case, sat: &Sat, survivors: &Survivors) {
        let flips = if case.tested.start > 0 { self.flips() } else { HashMap::default() };
        let Self { induction, directed, onward, watched, rng, .. } = self;
        let Induction { model, stimulus, claims, facts, hypotheses, .. } = induction;
        let solved = |bit: Bit, cycle: usize| {
            let copy = case.unrolling.copy(bit, cycle);
            let value = copy.and_then(|copy| case.unrolling.graph.value(copy).or(sat.value(copy)));
            value.or(case.unrolling.first_value(model.graph(), bit)).map(spread)
        };
        let drop_broken = |watched: &mut Vec<usize>, lanes: u64, value: &dyn Fn(Bit) -> u64| {
            let lanes = lanes & value(model.is_legal);
            let before = watched.len();
            watched.retain(|&claim| {
                if value(claims[claim]) & lanes != 0 {
                    survivors.break_off(claim);
                }
                survivors.has(claim)
            });
            watched.len() < before
        };

        directed.set_state(|latch| {
            solved(latch, 0).unwrap_or_else(|| rng.u64(..)) ^ flips.get(&index(latch)).unwrap_or(&0)
        });
        // Those in which all hypotheses have held.
        let mut lanes = u64::MAX;
        for cycle in 0..case.tested.end {
            directed.settle(|input, _| match solved(input, cycle) {
                Some(value) => value ^ (rng.u64(..) & LANES_WITH_OTHER_INPUTS),
                None => rng.u64(..),
            });
            if case.tested.contains(&cycle) {
                drop_broken(watched, lanes, &|bit| directed.get(bit));
            } else {
                let supposed = watched.iter().filter(|_| *hypotheses == Hypotheses::FactsAndClaims);
                let supposed = supposed.filter(|&&claim| survivors.has(claim)).map(|&claim| &claims[claim]);
                supposed.chain(*facts).for_each(|&bit| lanes &= !directed.get(bit));
            }
            directed.advance();
        }

        let of_model = model.graph().nodes().len();
        onward.set_state(|latch| if index(latch) < of_model { directed.get(latch) } else { rng.u64(..) });
        let mut quiet = 0;
        while quiet < QUIET_CYCLES {
            onward.settle(|_, _| rng.u64(..));
            let has_dropped = drop_broken(watched, lanes, &|bit| onward.get(stimulus.get(bit)));
            quiet = if has_dropped { 0 } else { quiet + 1 };
            onward.advance();
        }
    }

    /// For some latches, the lanes in which they start with the other value. The first lane keeps the solver's.
    fn flips(&mut self) -> HashMap<usize, u64> {
        let mut flips = HashMap::default();
        for lane in 1..LANES {
            if let Some(&latch) = self.rng.choice(&self.controls) {
                flips.entry(latch).and_modify(|lanes| *lanes |= 1 << lane).or_insert(1 << lane);
            }
        }
        flips
    }
}
