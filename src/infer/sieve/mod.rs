//! Finds the candidates of a dictionary that hold on the sample, without visiting them all.
//!
//! Nested loops bind all variables but one, and reuse what an inner change leaves as it was. The
//! last variable is then solved for, if the formula's form allows, and else tried signal by signal.

mod equation;
mod flags;
mod index;
mod probes;
mod walker;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use itertools::Itertools;

use super::Inference;
use super::fit::Fitter;
use crate::error::{Result, bail};
use crate::evidence::{Interest, Memo};
use crate::progress::Progress;
use crate::search::{Dictionary, Finding, Space};
use crate::template::{Lowered, Typed, Variable};
use crate::trace::Table;
use crate::value::{Kind, Value};
use crate::view::{MaskSet, Masks};
use crate::{bits, parallel};
use equation::{Equation, Sides};
use flags::Flags;
use probes::{GuardedEquation, Probes};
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
    /// If the last variable is a guard, and the one before can be solved for under it.
    guarded: Option<GuardedEquation>,
}

enum Solver<'a> {
    Equation(Equation),
    Flags(Flags, Option<Probes<'a>>),
    OneByOne,
}

/// What a thread reuses from one binding to the next.
struct Worker<'a> {
    walker: Walker<'a>,
    /// For the body of a guarded equation.
    body: Option<Walker<'a>>,
    flags: flags::Scratch,
    instants: Vec<u64>,
    proposed: Vec<usize>,
    /// On the excerpt: where the last flag's signals hold even without the guard's other flag. A flag
    /// that makes no difference has no evidence.
    without_second: Option<Vec<usize>>,
    memo: Memo<'a>,
    /// Whether columns with these masks are known together often enough.
    supported: HashMap<MaskSet, bool>,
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
            domain.retain(|&leader| {
                let cover = masks.cover(delays.clone().map(|delay| space.view.column(leader, delay)));
                masks.support(cover) >= interest.map_or(1, Interest::least_support)
                    && interest.is_none_or(|interest| interest.wants_signal(index, variable, leader))
            });
            // Signals of one width come together, so that what reads the width is rarely redone.
            domain.sort_by_key(|&signal| space.view.width(signal));
        }
        let count = domains.len();

        // The order decides which of symmetric bindings is found, so every typing must share it.
        let integers =
            template.typed(&template.kinds(Kind::Integer)).unwrap_or_else(|| dictionary.typed.clone());
        let is_plain = dictionary.typed.fit.is_none();
        let is_flag = |variable: usize| {
            is_plain && template.variables[variable] == Variable::Boolean && Flags::suits(formula, variable)
        };
        let sides =
            |formula: &Lowered, variable: usize| Sides::find(formula, count, variable).filter(|_| is_plain);
        let guarded = |typed: &Typed, variable: usize| {
            let (guard, body) = template.guard_and_body(typed)?;
            let flag = guard.operands.iter().map(|operand| operand.variable).all_equal_value().ok()?;
            let is_apart = is_flag(flag) && body.operands.iter().all(|operand| operand.variable != flag);
            Some(GuardedEquation {
                sides: sides(&body, variable).filter(|_| is_apart && variable != flag)?,
                guard,
                body,
                flag,
            })
        };
        let inwardness = |&variable: &usize| {
            let is_free = !matches!(template.variables[variable], Variable::Pinned { .. });
            let readers = || dependence(&integers.formula, variable).iter().filter(|reads| reads.0).count();
            is_free.then(|| {
                (
                    sides(&integers.formula, variable).is_some(),
                    is_flag(variable),
                    guarded(&integers, variable).is_some(),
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
            guarded: count
                .checked_sub(2)
                .and_then(|depth| guarded(&dictionary.typed, order[depth]))
                .filter(|it| it.flag == last),
            domains,
            order,
        }
    }

    fn dictionary(&self) -> &'a Dictionary {
        &self.space.catalog.dictionaries[self.index]
    }

    /// The excerpt, if the search should run on that. The sample would seldom see a guard of two flags
    /// on, and more instants cost little when the inner loops run over just those flags.
    fn long_sample(&self) -> Option<&'a Table> {
        let (typed, catalog) = (&self.dictionary().typed, self.space.catalog);
        let (guard, _) = catalog.templates[self.dictionary().template].guard_and_body(typed)?;
        let is_guard = |&variable: &usize| {
            let reads = |formula: &Lowered| {
                formula.operands.iter().filter(|operand| operand.variable == variable).count()
            };
            reads(&guard) == 1 && reads(&typed.formula) == 1
        };
        let is_of_flags = guard.program.nodes.iter().all(|node| node.kind == Kind::Boolean);
        let suits =
            self.solves_flag && is_of_flags && self.order.len() == 3 && self.order[1..].iter().all(is_guard);
        self.interest?.excerpt().filter(|_| suits)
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
    pub fn run(&'a self, sample: &'a Table, room: &AtomicUsize, progress: &Progress) -> Result<Vec<Finding>> {
        if self.domains.iter().any(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let (view, typed, long) = (self.space.view, &self.dictionary().typed, self.long_sample());
        let sample = long.unwrap_or(sample);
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
            None if self.solves_flag => Solver::Flags(
                Flags::new(view, sample, formula, last, &self.domains[last])?,
                self.probes(sample)?,
            ),
            None => Solver::OneByOne,
        };
        // A task for each signal of the outermost variable that has a choice.
        let split =
            self.order[..self.order.len() - 1].iter().position(|&variable| self.domains[variable].len() > 1);
        let tasks = split.map_or(1, |depth| self.domains[self.order[depth]].len());
        let worker = || -> Result<Worker<'a>> {
            let body = self.guarded.as_ref().map(|it| Walker::new(view, sample, &it.body, &self.domains));
            let (flags, instants, proposed, memo, supported) = Default::default();
            Ok(Worker {
                walker: walker()?,
                body: body.transpose()?,
                flags,
                instants,
                proposed,
                memo,
                supported,
                without_second: long.map(|_| Vec::new()),
            })
        };
        let found = parallel::in_order(tasks, worker, |own, task| {
            // On the excerpt, the registers of all signals together would be too large to keep.
            if long.is_some() {
                *own = worker();
            }
            let (worker, mut found) = (own.as_mut().map_err(|error| error.clone())?, Vec::new());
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

    fn probes(&'a self, sample: &'a Table) -> Result<Option<Probes<'a>>> {
        let Some(equation) = &self.guarded else { return Ok(None) };
        let may_pair = |flag: u32, signal: u32| {
            let own =
                equation.body.operands.iter().filter(|operand| operand.variable == equation.sides.variable);
            let columns = own.map(|operand| self.space.view.column(signal, operand.delay));
            let mut flags =
                columns.filter_map(|column| self.interest?.varies_under(self.index, equation.flag, column));
            flags.all(|flags| bits::get(flags, flag as usize))
        };
        Probes::new(self.space.view, sample, equation, &self.domains, may_pair).map(Some)
    }

    /// The signals worth trying for the variable at `depth`, which is not the last.
    fn choices(&self, depth: usize, solver: &Solver<'_>, worker: &mut Worker<'a>) -> Result<Cow<'_, [u32]>> {
        let (variable, Worker { walker, body, memo, .. }) = (self.order[depth], worker);
        let (Solver::Flags(_, Some(probes)), Some(body), &[flag]) = (solver, body, &self.order[depth + 1..])
        else {
            return Ok(self.domains[variable][..].into());
        };
        for &outer in &self.order[..depth] {
            if body.signals[outer] != walker.signals[outer] {
                body.bind(outer, walker.signals[outer]);
            }
        }
        let wanted = self
            .interest
            .map(|interest| interest.flags(memo, self.index, &walker.signals, flag, Some(variable)));
        Ok(probes.propose(body, wanted.transpose()?.flatten()).into())
    }

    fn descend(
        &self,
        depth: usize,
        solver: &Solver<'_>,
        worker: &mut Worker<'a>,
        found: &mut Vec<Finding>,
        room: &AtomicUsize,
    ) -> Result<()> {
        let (variable, dictionary) = (self.order[depth], self.dictionary());
        let outer = &self.order[..depth];
        if !dictionary.comes_first(&worker.walker.signals, outer)
            || !self.is_supported(&worker.walker, outer, &mut worker.supported)
        {
            return Ok(());
        }
        if depth + 1 < self.order.len() {
            if let (Solver::Flags(solver, _), Some(idle), 1) = (solver, &mut worker.without_second, depth) {
                solver.solve_without(variable, &mut worker.walker, &mut worker.flags, idle);
            }
            for &signal in &*self.choices(depth, solver, worker)? {
                worker.walker.bind(variable, signal);
                self.descend(depth + 1, solver, worker, found, room)?;
            }
            return Ok(());
        }
        let (
            Worker { walker, flags, instants, proposed, memo, supported, without_second, .. },
            domain,
            before,
        ) = (worker, &self.domains[variable], found.len());
        let wanted = match self.interest.filter(|_| dictionary.typed.kinds[variable] == Kind::Boolean) {
            Some(interest) if !interest.wants_together(self.index, &walker.signals) => return Ok(()),
            Some(interest) => interest.flags(memo, self.index, &walker.signals, variable, None)?,
            None => None,
        };
        if wanted.is_some_and(|wanted| bits::first(wanted).is_none()) {
            return Ok(());
        }
        let is_wanted = |position: usize| {
            wanted.is_none_or(|wanted| bits::get(wanted, domain[position] as usize))
                && without_second.as_ref().is_none_or(|idle| !idle.contains(&position))
        };
        match solver {
            Solver::Flags(solver, _) => {
                solver.solve(walker, flags, is_wanted, proposed);
                if without_second.is_some() && solver.was_idle(flags) {
                    return Ok(());
                }
            }
            Solver::Equation(solver) if solver.propose(self.space.view, walker, instants, proposed) => {}
            _ => {
                proposed.clear();
                proposed.extend((0..domain.len()).filter(|&position| is_wanted(position)));
            }
        }
        for &position in &*proposed {
            walker.bind(variable, domain[position]);
            if !dictionary.comes_first(&walker.signals, &self.order) || !self.space.admits(&walker.signals) {
                continue;
            }
            let is_solved = matches!(solver, Solver::Flags(..));
            let constants = if is_solved { Some(Box::default()) } else { self.test(walker, instants) };
            let Some(constants) = constants.filter(|_| self.is_supported(walker, &self.order, supported))
            else {
                continue;
            };
            let finding =
                Finding { dictionary: self.index as u32, signals: walker.signals.clone(), constants };
            if self.interest.map_or(Ok(true), |interest| interest.wants(memo, &finding))? {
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

    /// Whether the columns of `variables` are known together at enough instants.
    fn is_supported(
        &self,
        walker: &Walker<'_>,
        variables: &[usize],
        seen: &mut HashMap<MaskSet, bool>,
    ) -> bool {
        let (masks, least) = (self.masks, self.interest.map_or(1, Interest::least_support));
        let set = masks.set(walker.columns_of(variables));
        set.is_empty()
            || *seen.entry(set).or_insert_with_key(|set| masks.support(masks.cover(set.clone())) >= least)
    }

    /// `None` if the sample refutes the binding, else the constants that it settles.
    fn test(&self, walker: &mut Walker<'_>, instants: &mut Vec<u64>) -> Option<Box<[Value]>> {
        let Some(fit) = &self.dictionary().typed.fit else {
            walker.known(&[], instants);
            walker.retain_failures(instants);
            return bits::first(instants).is_none().then(Box::default);
        };
        let mut fitter = Fitter::new(fit);
        walker.update_all();
        fitter.feed(fit, &mut walker.machine, &walker.bound.columns, instants);
        if fitter.is_settled() { fitter.constants() } else { Some(Box::default()) }
    }
}
