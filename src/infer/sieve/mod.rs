//! Finds the candidates of a task that hold on a sample, without visiting them all.
//!
//! Nested loops bind all variables but one, and reuse what an inner change leaves as it was. The
//! last variable is narrowed by the change filter, and then solved for, if the formula's form allows, and else tried signal by signal.

mod changes;
mod equation;
mod flags;
mod index;
mod offload;
mod probes;
mod run;
mod sample;
mod walker;

pub use sample::{Sample, Sampled};

use std::cmp::Reverse;

use itertools::Itertools;

use crate::space::{Candidate, Catalog, Dictionary, DictionaryId, SieveTask, Slot};
use crate::template::{Lowered, Template, Typed, Variable};
use crate::value::Kind;
use equation::Sides;
use flags::Flags;
use probes::GuardedEquation;
use run::Run;
use walker::dependence;

/// Solving for the last variable costs about as much as trying this many signals for it.
const SOLVING_COST: f64 = 8.0;

/// How to search one dictionary. It is told from the program, so a user's templates are solved for too.
pub struct Strategy<'a> {
    id: DictionaryId,
    dictionary: &'a Dictionary,
    /// The variables, outermost first.
    order: Vec<usize>,
    /// If the formula is an equation that gives the last variable.
    sides: Option<Sides>,
    /// Whether the last variable is a flag that can be solved for.
    solves_flag: bool,
    /// If the last variable is a guard, and the one before can be solved for under it.
    guarded: Option<GuardedEquation>,
    /// Whether the formula gives the last variable as a function of numbers, so that the change filter applies.
    is_function: bool,
}

impl<'a> Strategy<'a> {
    pub fn new(catalog: &'a Catalog, id: DictionaryId) -> Self {
        let dictionary = &catalog.dictionaries[id];
        let template = catalog.template(id);
        let form = Form { template, typed: &dictionary.typed };

        // The order decides which of symmetric bindings is found, so every typing must share it.
        let integers = template.typed(&template.kinds(Kind::Integer));
        let shared = Form { template, typed: integers.as_ref().unwrap_or(&dictionary.typed) };
        let order = (0..template.variables.len())
            .sorted_by_cached_key(|&variable| shared.inwardness(variable))
            .collect_vec();

        let last = order[order.len() - 1];
        let before_last = order.len().checked_sub(2).map(|depth| order[depth]);
        Self {
            id,
            dictionary,
            sides: form.sides(&dictionary.typed.formula, last),
            solves_flag: form.is_solvable_flag(last),
            guarded: before_last
                .and_then(|variable| form.guarded(variable))
                .filter(|equation| equation.flag == last),
            is_function: changes::is_function(&dictionary.typed, last),
            order,
        }
    }

    /// About how many evaluations a task takes, with a sample to solve on or without.
    pub fn work(&self, task: &SieveTask, has_sample: bool) -> f64 {
        let is_solved = has_sample && (self.sides.is_some() || self.solves_flag);
        let last_choices = task.domains[self.last()].len() as f64;
        let share = if is_solved { (SOLVING_COST / last_choices).min(1.0) } else { 1.0 };
        task.bindings() * task.density() * share / (self.dictionary.symmetries.len() + 1) as f64
    }

    /// Up to `count` tasks that together have the candidates of `task`.
    pub fn split(&self, task: SieveTask, count: usize) -> Vec<SieveTask> {
        let mut outer = self.order[..self.order.len() - 1].iter().copied();
        let Some(variable) = outer.find(|&variable| count > 1 && task.domains[variable].len() > 1) else {
            return vec![task];
        };
        // Each takes every so many choices, as under a symmetry the early ones have far more work.
        let count = count.min(task.domains[variable].len());
        let part = |first: usize| {
            let mut part = task.clone();
            part.domains[variable] =
                task.domains[variable].iter().copied().skip(first).step_by(count).collect();
            part
        };
        (0..count).map(part).collect()
    }

    /// The candidates that the sample does not refute. One whose constants it leaves open has none yet.
    pub fn survivors(&self, task: &SieveTask, sample: &Sample) -> Vec<Candidate<Slot>> {
        Run::new(self, task, sample).finish()
    }

    /// All of a task's candidates, up to symmetry.
    pub fn everything(&self, task: &SieveTask) -> Vec<Candidate<Slot>> {
        Run::without_sample(self, task).finish()
    }

    fn last(&self) -> usize {
        self.order[self.order.len() - 1]
    }
}

/// Tells what can be solved for in one typing of a template.
struct Form<'a> {
    template: &'a Template,
    typed: &'a Typed,
}

impl Form<'_> {
    fn sides(&self, formula: &Lowered, variable: usize) -> Option<Sides> {
        Sides::find(formula, self.typed.kinds.len(), variable).filter(|_| self.typed.fit.is_none())
    }

    fn is_solvable_flag(&self, variable: usize) -> bool {
        self.typed.fit.is_none()
            && self.template.variables[variable] == Variable::Boolean
            && Flags::suits(&self.typed.formula, variable)
    }

    /// The formula as an equation for `variable`, under a guard of one flag that the equation does not read.
    fn guarded(&self, variable: usize) -> Option<GuardedEquation> {
        let (guard, body) = self.template.guard_and_body(self.typed)?;
        let flag = guard.only_variable().filter(|&flag| flag != variable && self.is_solvable_flag(flag))?;
        let sides = self.sides(&body, variable).filter(|_| !body.variables().contains(&flag))?;
        Some(GuardedEquation { guard, body, flag, sides })
    }

    /// Innermost go the variables that can be solved for, and then those that the fewest nodes read.
    fn inwardness(&self, variable: usize) -> Option<impl Ord + use<>> {
        let formula = &self.typed.formula;
        let is_free = !matches!(self.template.variables[variable], Variable::Pinned { .. });
        is_free.then(|| {
            let readers = dependence(formula, variable).iter().filter(|reads| reads.values).count();
            let solvable = [
                self.sides(formula, variable).is_some(),
                self.is_solvable_flag(variable),
                self.guarded(variable).is_some(),
            ];
            (solvable, Reverse(readers), Reverse(variable))
        })
    }
}
