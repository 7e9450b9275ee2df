//! Finds the candidates of a dictionary that hold on the sample, without visiting them all.
//!
//! Nested loops bind all variables but one, and reuse what an inner change leaves as it was. The
//! last variable is then solved for, if the formula's form allows, and else tried signal by signal.

mod equation;
mod flags;
mod index;
mod probes;
mod run;
mod walker;

use std::cmp::Reverse;

use itertools::Itertools;

use super::Inference;
use crate::evidence::Interest;
use crate::search::{Dictionary, Space};
use crate::template::{Lowered, Typed, Variable};
use crate::trace::Table;
use crate::value::Kind;
use crate::view::Masks;
use equation::Sides;
use flags::Flags;
use probes::GuardedEquation;
use walker::dependence;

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
            let flag = guard.only_variable()?;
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
}
