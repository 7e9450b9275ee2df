//! The nested loops of one task.

use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::equation::Equation;
use super::flags::Flags;
use super::probes::Probes;
use super::walker::Walker;
use super::{Sample, Strategy};
use crate::bits;
use crate::infer::fit::Fitter;
use crate::space::{Candidate, SieveTask, Slot};
use crate::template::Fit;
use crate::value::Value;

/// This many choices are tested in less time than the other side of an equation is hashed.
const FEW_CHOICES: usize = 2;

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
    /// For each slot, its position in the last variable's domain.
    positions: IndexVec<Slot, usize>,
    /// Some of those positions.
    proposed: Vec<usize>,
    found: Vec<Candidate<Slot>>,
}

/// Tries candidates on the sample.
struct Tester<'a> {
    sample: &'a Sample,
    walker: Walker<'a>,
    probes: Option<Probes<'a>>,
    /// Each of these is made when it is first needed, as the change filter leaves many tasks no use for it.
    equation: Option<Equation>,
    flags: Option<Flags>,
    instants: Vec<u64>,
}

impl<'a> Run<'a> {
    pub fn new(strategy: &'a Strategy<'a>, task: &'a SieveTask, sample: &'a Sample) -> Self {
        let typed = &strategy.dictionary.typed;
        let formula = typed.fit.as_ref().map_or(&typed.formula, |fit| &fit.lowered);
        let tester = Tester {
            sample,
            walker: Walker::new(sample, formula, &task.domains),
            probes: strategy.guarded.as_ref().map(|equation| Probes::new(sample, equation, task)),
            equation: None,
            flags: None,
            instants: Vec::new(),
        };
        Self { tester: Some(tester), ..Self::without_sample(strategy, task) }
    }

    pub fn without_sample(strategy: &'a Strategy<'a>, task: &'a SieveTask) -> Self {
        let domains = (0..task.domains.len()).map(|variable| task.choices(variable)).collect_vec();
        let mut positions = index_vec![0; task.region.classes.len()];
        task.domains[strategy.last()].iter().enumerate().for_each(|(position, &slot)| positions[slot] = position);
        Self {
            strategy,
            positions,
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
            (Some(Tester { probes: Some(probes), .. }), &[flag]) => {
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
        let Strategy { id, dictionary, order, is_function, solves_flag, .. } = self.strategy;
        let variable = self.strategy.last();
        let domain = &self.task.domains[variable];
        let tester = self.tester.as_ref().filter(|_| *is_function);
        if let Some(changes) = tester.and_then(|tester| tester.sample.changes()) {
            let operands: SmallVec<[Slot; 4]> = order[..order.len() - 1].iter().map(|&other| self.bound[other]).collect();
            changes.retain_followers(&operands, &mut self.allowed[variable]);
        }
        let mut proposed = std::mem::take(&mut self.proposed);
        self.propose(&mut proposed);

        for &position in &proposed {
            self.bound[variable] = domain[position];
            if !self.has_use_left(domain[position], &order[..order.len() - 1])
                || !dictionary.comes_first(&self.bound, order)
            {
                continue;
            }
            let constants = match &mut self.tester {
                Some(tester) if !solves_flag => tester.test(variable, domain[position], dictionary.typed.fit.as_ref()),
                // A flag that was solved for needs no test.
                _ => Some(Box::default()),
            };
            self.found.extend(constants.map(|constants| Candidate {
                dictionary: *id,
                variables: self.bound.clone(),
                constants,
            }));
        }
        self.proposed = proposed;
    }

    /// Sets `out` to the allowed positions in the last variable's domain that may hold.
    fn propose(&mut self, out: &mut Vec<usize>) {
        let Strategy { dictionary, sides, solves_flag, .. } = self.strategy;
        let variable = self.strategy.last();
        let domain = &self.task.domains[variable];
        let allowed = bits::ones(self.allowed[variable].iter().copied()).map(|slot| self.positions[slot]);
        out.clear();
        let Some(Tester { sample, walker, equation, flags, instants, .. }) = &mut self.tester else {
            return out.extend(allowed);
        };
        if *solves_flag {
            let mut positions: SmallVec<[u64; 8]> = smallvec![0; bits::words(domain.len())];
            allowed.for_each(|position| bits::set(&mut positions, position));
            if bits::first(&positions).is_some() {
                let make = || Flags::new(sample, &dictionary.typed.formula, variable, domain);
                flags.get_or_insert_with(make).solve(walker, &positions, out);
            }
            return;
        }
        out.extend(allowed);
        out.sort_unstable();
        if let Some(sides) = sides.as_ref().filter(|_| out.len() > FEW_CHOICES) {
            let equation = equation.get_or_insert_with(|| Equation::new(sample, walker, sides.clone(), domain));
            equation.retain(walker, domain, instants, out);
        }
    }
}

impl Tester<'_> {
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
