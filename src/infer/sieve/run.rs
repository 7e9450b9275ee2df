//! The nested loops of one task.

use itertools::Itertools;
use smallvec::SmallVec;

use super::equation::Equation;
use super::flags::Flags;
use super::probes::Probes;
use super::walker::Walker;
use super::{Sample, Strategy};
use crate::bits;
use crate::error::Result;
use crate::infer::fit::Fitter;
use crate::space::{Candidate, SieveTask, Slot};
use crate::template::Fit;
use crate::value::Value;

pub struct Run<'a> {
    strategy: &'a Strategy<'a>,
    task: &'a SieveTask,
    /// Absent if there is no sample, and then nothing is refuted.
    tester: Option<Tester<'a>>,
    /// What each variable is bound to. That of an inner loop is stale until the loop runs.
    bound: SmallVec<[Slot; 4]>,
    /// Each variable's domain, as set bits.
    domains: Vec<Vec<u64>>,
    /// For each variable, what of its domain the filters allow with the outer ones.
    allowed: Vec<Vec<u64>>,
    /// Positions in the last variable's domain.
    proposed: Vec<usize>,
    found: Vec<Candidate<Slot>>,
}

/// Tries candidates on the sample.
struct Tester<'a> {
    walker: Walker<'a>,
    solver: Solver<'a>,
    instants: Vec<u64>,
}

enum Solver<'a> {
    Equation(Equation),
    Flags(Flags, Option<Box<Probes<'a>>>),
    OneByOne,
}

impl<'a> Run<'a> {
    pub fn new(strategy: &'a Strategy<'a>, task: &'a SieveTask, sample: &'a Sample) -> Result<Self> {
        let typed = &strategy.dictionary.typed;
        let formula = typed.fit.as_ref().map_or(&typed.formula, |fit| &fit.lowered);
        let mut walker = Walker::new(sample, formula, &task.domains)?;
        let last = strategy.last();
        let solver = match &strategy.sides {
            Some(sides) => {
                Solver::Equation(Equation::new(sample, &mut walker, sides.clone(), &task.domains[last]))
            }
            None if strategy.solves_flag => {
                let probes = strategy
                    .guarded
                    .as_ref()
                    .map(|equation| Probes::new(sample, equation, task).map(Box::new));
                Solver::Flags(Flags::new(sample, formula, last, &task.domains[last])?, probes.transpose()?)
            }
            None => Solver::OneByOne,
        };
        let tester = Tester { walker, solver, instants: Vec::new() };
        Ok(Self { tester: Some(tester), ..Self::without_sample(strategy, task) })
    }

    pub fn without_sample(strategy: &'a Strategy<'a>, task: &'a SieveTask) -> Self {
        let domains = (0..task.domains.len()).map(|variable| task.choices(variable)).collect_vec();
        Self {
            strategy,
            task,
            tester: None,
            bound: task.domains.iter().map(|domain| domain[0]).collect(),
            allowed: domains.clone(),
            domains,
            proposed: Vec::new(),
            found: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Vec<Candidate<Slot>> {
        self.descend(0);
        self.found
    }

    /// Runs the loop at `depth`, once those outside it have bound their variables.
    fn descend(&mut self, depth: usize) {
        let order = &self.strategy.order;
        let outer = &order[..depth];
        // An inner variable with no choice left makes the loops between idle.
        if !self.strategy.dictionary.comes_first(&self.bound, outer)
            || !order[depth..].iter().all(|&inner| self.narrow(inner, outer))
        {
            return;
        }
        if depth + 1 == order.len() {
            return self.solve_last();
        }
        let variable = order[depth];
        let proposed = match (&mut self.tester, &order[depth + 1..]) {
            (Some(Tester { solver: Solver::Flags(_, Some(probes)), .. }), &[flag]) => {
                Some(probes.propose(&self.bound, outer, &self.allowed[variable], &self.allowed[flag]))
            }
            _ => None,
        };
        for &slot in proposed.as_ref().unwrap_or(&self.task.domains[variable]) {
            if bits::get(&self.allowed[variable], slot.index()) && self.has_use_left(slot, outer) {
                self.bind(variable, slot);
                self.descend(depth + 1);
            }
        }
    }

    /// Works out what the filters allow of a variable, given the `outer` ones. False if that is nothing.
    fn narrow(&mut self, variable: usize, outer: &[usize]) -> bool {
        if self.task.filters.is_empty() {
            return true;
        }
        let allowed = &mut self.allowed[variable];
        allowed.copy_from_slice(&self.domains[variable]);
        for &other in outer {
            for partners in self.task.partners(variable, other, self.bound[other]) {
                allowed.iter_mut().zip(partners).for_each(|(word, partners)| *word &= partners);
            }
        }
        allowed.iter().any(|&word| word != 0)
    }

    fn has_use_left(&self, slot: Slot, outer: &[usize]) -> bool {
        outer.iter().filter(|&&other| self.bound[other] == slot).count() < self.task.region.uses[slot]
    }

    fn bind(&mut self, variable: usize, slot: Slot) {
        self.bound[variable] = slot;
        if let Some(tester) = &mut self.tester {
            tester.walker.bind(variable, slot);
        }
    }

    /// Adds the survivors among the choices of the last variable.
    fn solve_last(&mut self) {
        let Strategy { id, dictionary, order, .. } = self.strategy;
        let variable = self.strategy.last();
        let domain = &self.task.domains[variable];
        let mut proposed = std::mem::take(&mut self.proposed);
        let is_allowed = |position: usize| bits::get(&self.allowed[variable], domain[position].index());
        if !self.tester.as_mut().is_some_and(|tester| tester.propose(is_allowed, &mut proposed)) {
            proposed.clear();
            proposed.extend((0..domain.len()).filter(|&position| is_allowed(position)));
        }

        for &position in &proposed {
            self.bound[variable] = domain[position];
            if !self.has_use_left(domain[position], &order[..order.len() - 1])
                || !dictionary.comes_first(&self.bound, order)
            {
                continue;
            }
            let constants = match &mut self.tester {
                // A flag that was solved for needs no test.
                None | Some(Tester { solver: Solver::Flags(..), .. }) => Some(Box::default()),
                Some(tester) => tester.test(variable, domain[position], dictionary.typed.fit.as_ref()),
            };
            self.found.extend(constants.map(|constants| Candidate {
                dictionary: *id,
                variables: self.bound.clone(),
                constants,
            }));
        }
        self.proposed = proposed;
    }
}

impl Tester<'_> {
    /// Sets `out` to the allowed positions in the last variable's domain that may hold. False if it cannot tell.
    fn propose(&mut self, is_allowed: impl Fn(usize) -> bool, out: &mut Vec<usize>) -> bool {
        match &mut self.solver {
            Solver::Flags(flags, _) => flags.solve(&mut self.walker, is_allowed, out),
            Solver::Equation(equation) if equation.propose(&mut self.walker, &mut self.instants, out) => {
                out.retain(|&position| is_allowed(position));
            }
            _ => return false,
        }
        true
    }

    /// `None` if the sample refutes this choice for the last variable, else the constants that it settles.
    fn test(&mut self, variable: usize, slot: Slot, fit: Option<&Fit>) -> Option<Box<[Value]>> {
        let Self { walker, instants, .. } = self;
        walker.bind(variable, slot);
        let Some(fit) = fit else {
            walker.known_but_for(None, instants);
            walker.retain_failures(instants);
            return bits::first(instants).is_none().then(Box::default);
        };
        let mut fitter = Fitter::new(fit);
        walker.update_all();
        fitter.feed(fit, &mut walker.machine, &walker.binding.columns, instants);
        if fitter.is_settled() { fitter.constants() } else { Some(Box::default()) }
    }
}
