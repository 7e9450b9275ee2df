//! Carries a plan out: the nested loops, on every thread.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;

use super::Plan;
use super::equation::Equation;
use super::flags::{self, Flags};
use super::probes::Probes;
use super::walker::Walker;
use crate::error::{Result, bail};
use crate::evidence::{Interest, Memo};
use crate::infer::fit::Fitter;
use crate::progress::Progress;
use crate::search::Finding;
use crate::trace::Table;
use crate::value::{Kind, Value};
use crate::view::MaskSet;
use crate::{bits, parallel};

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
        let before = found.len();
        self.solve(solver, worker, found)?;
        let new = found.len() - before;
        if new > 0 && room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(new)).is_err() {
            let name = &self.space.catalog.templates[dictionary.template].name;
            bail!(
                "millions of candidates hold, the latest of `{name}`, as they do when a guard is seldom on\n\
                 narrow the job with --signals or -t, use --keep likely, or raise --max-candidates and --memory"
            );
        }
        Ok(())
    }

    /// Adds the survivors among the signals of the last variable, once all others are bound.
    fn solve(&self, solver: &Solver<'_>, worker: &mut Worker<'a>, found: &mut Vec<Finding>) -> Result<()> {
        let Worker { walker, flags, instants, proposed, memo, supported, without_second, .. } = worker;
        let (variable, dictionary) = (self.order[self.order.len() - 1], self.dictionary());
        let domain = &self.domains[variable];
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
