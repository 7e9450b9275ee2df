//! Bounded model checking: a SAT solver looks for a run that reaches a bit, one cycle deeper at a time.

use itertools::Itertools;
use rayon::prelude::*;

use super::dump::Run;
use super::model::Model;
use crate::logic::Bit;
use crate::netlist::{Answer, Deadline, Sat, Start, Unrolling};
use crate::progress::Progress;

/// The cycles times the model's nodes that one thread may unroll, which bounds its memory.
const MOST_COPIES: usize = 8 << 20;

#[derive(Clone, Copy)]
pub struct Target {
    pub bit: Bit,
    /// The first cycle to look at, counted from 0.
    pub from: usize,
}

pub enum Finding {
    Reached(Run),
    /// It is false before this cycle, or was not looked for there.
    ClearBefore(usize),
}

pub struct Bounds<'a> {
    pub cycles: usize,
    /// A target is left where one cycle takes more than so many.
    pub conflicts: u32,
    pub deadline: &'a Deadline,
}

/// Each thread takes every n-th target, so the first ones come first on all.
pub fn search(model: &Model, targets: &[Target], bounds: &Bounds<'_>, progress: &Progress) -> Vec<Finding> {
    let threads = rayon::current_num_threads().min(targets.len());
    let share = |thread: usize| {
        let own = targets.iter().copied().skip(thread).step_by(threads).collect_vec();
        search_alone(model, &own, bounds, progress).into_iter()
    };
    let mut shares: Vec<_> = (0..threads).into_par_iter().map(share).collect();
    (0..targets.len()).filter_map(|position| shares[position % threads].next()).collect()
}

fn search_alone(model: &Model, targets: &[Target], bounds: &Bounds<'_>, progress: &Progress) -> Vec<Finding> {
    let graph = model.graph();
    let mut findings = targets.iter().map(|target| Finding::ClearBefore(target.from)).collect_vec();
    let mut unrolling = Unrolling::new(Start::Initial);
    let mut sat = Sat::new(bounds.deadline);
    for cycle in 0..bounds.cycles.min(MOST_COPIES / graph.nodes().len()) {
        if !findings.iter().any(|finding| matches!(finding, Finding::ClearBefore(next) if *next >= cycle)) {
            break;
        }
        model.pinned.iter().for_each(|&input| unrolling.pin(graph, input, cycle));
        let is_legal = unrolling.at(graph, model.is_legal, cycle);
        sat.require(&unrolling.graph, is_legal);
        for (target, finding) in targets.iter().zip(&mut findings) {
            if bounds.deadline.has_passed() {
                return findings;
            }
            if !matches!(finding, Finding::ClearBefore(next) if *next == cycle) {
                continue;
            }
            progress.advance(0);
            let bit = unrolling.at(graph, target.bit, cycle);
            match sat.solve(&unrolling.graph, &[bit], bounds.conflicts) {
                Answer::Possible => *finding = Finding::Reached(run(model, &unrolling, &sat, cycle)),
                Answer::Impossible => {
                    sat.require(&unrolling.graph, !bit);
                    *finding = Finding::ClearBefore(cycle + 1);
                }
                Answer::Undecided => {}
            }
        }
    }
    findings
}

/// An input that nothing depends on is 0.
fn run(model: &Model, unrolling: &Unrolling, sat: &Sat, last: usize) -> Run {
    let row = |cycle: usize| {
        let copies = model.inputs.iter().flatten().map(|input| unrolling.copy(input.value, cycle));
        copies.map(|copy| copy.and_then(|copy| sat.value(copy)) == Some(true)).collect()
    };
    Run { cycles: (0..=last).map(row).collect() }
}
