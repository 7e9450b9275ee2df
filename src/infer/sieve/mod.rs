//! Finds the candidates of a dictionary that hold on the sample, without visiting them all.
//!
//! Nested loops bind all variables but one, and reuse what an inner change leaves as it was. The
//! last variable is then solved for, if the formula's form allows, and else tried signal by signal.

mod equation;
mod flags;
mod index;
mod walker;

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;

use super::Inference;
use super::fit::Fitter;
use crate::engine::cpu::Machine;
use crate::error::{Result, bail};
use crate::progress::Progress;
use crate::search::{Dictionary, Finding, Interest, Space};
use crate::template::{Lowered, Variable};
use crate::trace::Table;
use crate::value::{Kind, Value};
use crate::view::Masks;
use crate::{bits, parallel};
use equation::{Equation, Sides};
use flags::Flags;
use walker::{Walker, dependence};

/// How to search one dictionary.
pub struct Plan<'a> {
    space: Space<'a>,
    masks: &'a Masks<'a>,
    interest: Option<&'a Interest<'a>>,
    index: usize,
    domains: Vec<Vec<u32>>,
    /// The variables, outermost first.
    order: Vec<usize>,
    sides: Option<Sides>,
    solves_flag: bool,
}

enum Solver {
    Equation(Equation),
    Flags(Flags),
    OneByOne,
}

/// What a thread reuses from one binding to the next.
struct Worker<'a> {
    walker: Walker<'a>,
    flags: flags::Scratch,
    instants: Vec<u64>,
    proposed: Vec<usize>,
    /// For [`Interest`], if it comes to need one.
    spare: Option<Machine<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(&Inference { space, masks, interest, .. }: &Inference<'a>, index: usize) -> Self {
        let dictionary = &space.catalog.dictionaries[index];
        let (template, formula) = (&space.catalog.templates[dictionary.template], &dictionary.typed.formula);
        let mut domains = space.domains(dictionary);
        for (variable, domain) in domains.iter_mut().enumerate() {
            let delays = formula
                .operands
                .iter()
                .filter(|operand| operand.variable == variable)
                .map(|operand| operand.delay);
            let is_ever_known =
                |leader: u32| masks.overlap(delays.clone().map(|delay| space.view.column(leader, delay)));
            domain.retain(|&leader| {
                is_ever_known(leader)
                    && interest.is_none_or(|interest| interest.wants_signal(index, variable, leader))
            });
            // Signals of one width come together, so that what reads the width is rarely redone.
            domain.sort_by_key(|&signal| space.view.width(signal));
        }
        let count = domains.len();

        // The order decides which of symmetric bindings is found, so every typing must share it.
        let integers = template
            .typed(&template.kinds(Kind::Integer))
            .map_or_else(|| formula.clone(), |typed| typed.formula);
        let is_plain = dictionary.typed.fit.is_none();
        let is_flag = |variable: usize| {
            is_plain && template.variables[variable] == Variable::Boolean && Flags::suits(formula, variable)
        };
        let sides =
            |formula: &Lowered, variable: usize| Sides::find(formula, count, variable).filter(|_| is_plain);
        let inwardness = |&variable: &usize| {
            let is_free = !matches!(template.variables[variable], Variable::Pinned { .. });
            let readers = || dependence(&integers, variable).iter().filter(|reads| reads.0).count();
            is_free.then(|| {
                (
                    sides(&integers, variable).is_some(),
                    is_flag(variable),
                    Reverse(readers()),
                    Reverse(variable),
                )
            })
        };
        let order = (0..count).sorted_by_cached_key(inwardness).collect_vec();
        let last = order[count - 1];
        Self {
            space,
            masks,
            interest,
            index,
            sides: sides(formula, last),
            solves_flag: is_flag(last),
            domains,
            order,
        }
    }

    fn dictionary(&self) -> &'a Dictionary {
        &self.space.catalog.dictionaries[self.index]
    }

    /// About how many evaluations on the sample the search takes.
    pub fn work(&self) -> f64 {
        let sizes = self.order.iter().map(|&variable| self.domains[variable].len() as f64).collect_vec();
        let share = if self.sides.is_some() || self.solves_flag {
            (8.0 / sizes[sizes.len() - 1]).min(1.0)
        } else {
            1.0
        };
        sizes.iter().product::<f64>() * share / (self.dictionary().symmetries.len() + 1) as f64
    }

    /// The survivors. One whose constants the sample does not settle has none yet.
    /// `room` counts down how many more may be held.
    pub fn run(&self, sample: &'a Table, room: &AtomicUsize, progress: &Progress) -> Result<Vec<Finding>> {
        if self.domains.iter().any(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let (view, typed) = (self.space.view, &self.dictionary().typed);
        let formula = typed.fit.as_ref().map_or(&typed.formula, |fit| &fit.lowered);
        let walker = || Walker::new(view, sample, formula, &self.domains);
        let last = self.order[self.order.len() - 1];
        let solver = match &self.sides {
            Some(sides) => Solver::Equation(Equation::new(
                view,
                &mut walker()?,
                formula,
                sides.clone(),
                &self.domains[last],
                sample.blocks[0].len,
            )),
            None if self.solves_flag => {
                Solver::Flags(Flags::new(view, sample, formula, last, &self.domains[last])?)
            }
            None => Solver::OneByOne,
        };
        // A task for each signal of the outermost variable that has a choice.
        let split =
            self.order[..self.order.len() - 1].iter().position(|&variable| self.domains[variable].len() > 1);
        let tasks = split.map_or(1, |depth| self.domains[self.order[depth]].len());
        let worker = || {
            walker().map(|walker| Worker {
                walker,
                flags: flags::Scratch::default(),
                instants: Vec::new(),
                proposed: Vec::new(),
                spare: None,
            })
        };
        let found = parallel::in_order(tasks, worker, |worker, task| {
            let (worker, mut found) = (worker.as_mut().map_err(|error| error.clone())?, Vec::new());
            if let Some(depth) = split {
                worker.walker.bind(self.order[depth], self.domains[self.order[depth]][task]);
            }
            self.descend(
                split.map_or(self.order.len() - 1, |depth| depth + 1),
                &solver,
                worker,
                &mut found,
                room,
            )?;
            progress.advance((self.work() / tasks as f64) as u64);
            Ok(found)
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    fn descend(
        &self,
        depth: usize,
        solver: &Solver,
        worker: &mut Worker<'a>,
        found: &mut Vec<Finding>,
        room: &AtomicUsize,
    ) -> Result<()> {
        let (variable, dictionary) = (self.order[depth], self.dictionary());
        let outer = &self.order[..depth];
        if !dictionary.comes_first(&worker.walker.signals, outer)
            || !self.masks.overlap(worker.walker.columns_of(outer))
        {
            return Ok(());
        }
        if depth + 1 < self.order.len() {
            for &signal in &self.domains[variable] {
                worker.walker.bind(variable, signal);
                self.descend(depth + 1, solver, worker, found, room)?;
            }
            return Ok(());
        }
        let (Worker { walker, flags, instants, proposed, spare }, domain, before) =
            (worker, &self.domains[variable], found.len());
        let is_wanted = |walker: &Walker<'_>| {
            self.interest.is_none_or(|interest| interest.wants_together(self.index, &walker.signals))
        };
        match solver {
            Solver::Flags(solver) => {
                let wanted = self
                    .interest
                    .filter(|_| is_wanted(walker))
                    .map(|interest| interest.active(self.index, &walker.signals, variable));
                let active = wanted.transpose()?.flatten();
                if !is_wanted(walker) || active.as_ref().is_some_and(|active| bits::first(active).is_none()) {
                    return Ok(());
                }
                solver.solve(
                    walker,
                    flags,
                    |position| {
                        active.as_ref().is_none_or(|active| bits::get(active, domain[position] as usize))
                    },
                    proposed,
                );
            }
            Solver::Equation(solver) if solver.propose(self.space.view, walker, instants, proposed) => {}
            _ => {
                proposed.clear();
                proposed.extend(0..domain.len());
            }
        }
        for &position in &*proposed {
            walker.bind(variable, domain[position]);
            if !dictionary.comes_first(&walker.signals, &self.order) || !self.space.admits(&walker.signals) {
                continue;
            }
            let is_solved = matches!(solver, Solver::Flags(_));
            let constants = if is_solved { Some(Box::default()) } else { self.test(walker, instants) };
            let Some(constants) = constants.filter(|_| self.masks.overlap(walker.columns_of(&self.order)))
            else {
                continue;
            };
            let finding =
                Finding { dictionary: self.index as u32, signals: walker.signals.clone(), constants };
            let wants = if is_solved { Interest::needs_whole_guard } else { Interest::wants };
            if self.interest.map_or(Ok(true), |interest| wants(interest, spare, &finding))? {
                found.push(finding);
            }
        }
        if found.len() > before
            && room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(found.len() - before)).is_err()
        {
            let name = &self.space.catalog.templates[dictionary.template].name;
            bail!(
                "too many candidates of `{name}` hold for the memory allowed; narrow the job with --signals or -t, or raise --memory"
            );
        }
        Ok(())
    }

    /// `None` if the sample refutes the binding, else the constants that it settles.
    fn test(&self, walker: &mut Walker<'_>, instants: &mut Vec<u64>) -> Option<Box<[Value]>> {
        let Some(fit) = &self.dictionary().typed.fit else {
            walker.known(None, instants);
            walker.retain_failures(instants);
            return bits::first(instants).is_none().then(Box::default);
        };
        let mut fitter = Fitter::new(fit);
        walker.update_all();
        fitter.feed(fit, &mut walker.machine, &walker.bound.columns, instants);
        if fitter.is_settled() { fitter.constants() } else { Some(Box::default()) }
    }
}
