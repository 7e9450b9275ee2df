//! Compares two lists by what they mean.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use crate::error::Result;
use crate::list::{Declarations, Entry, ListFile};
use crate::logic::{Entailment, Formula, Operand};
use crate::schema::{SignalNames, pinned_signals};
use crate::template::syntax::{Expr, Head, Infix};
use crate::template::{Program, Template};
use crate::value::Kind;

/// The formulas of each list that are not shown to follow from the other.
pub struct Difference<'a> {
    pub only_in_a: Vec<&'a Entry>,
    pub only_in_b: Vec<&'a Entry>,
}

pub fn diff<'a>(a: &'a ListFile, b: &'a ListFile) -> Result<Difference<'a>> {
    let mut is_derived = [a, b].map(|list| vec![false; list.entries.len()]);
    let points = a.entries.iter().chain(&b.entries).map(|entry| &entry.point).unique();
    for point in points {
        let declarations = Declarations::of(&[a, b], point)?;
        let names = declarations.schema.names();
        let meanings = [Meaning::of(a, point, &names)?, Meaning::of(b, point, &names)?];
        for (side, list) in [a, b].into_iter().enumerate() {
            let mut deriver = Deriver::new(&declarations, &meanings[1 - side]);
            let own = meanings[side].lines.iter().filter(|(entry, _)| list.entries[*entry].point == *point);
            for (entry, members) in own {
                is_derived[side][*entry] =
                    meanings[side].formulas[members.clone()].iter().all(|member| deriver.derives(member));
            }
        }
    }
    let rest = |list: &'a ListFile, is_derived: &[bool]| {
        list.entries
            .iter()
            .zip(is_derived)
            .filter(|(_, derived)| !**derived)
            .map(|(entry, _)| entry)
            .collect()
    };
    Ok(Difference { only_in_a: rest(a, &is_derived[0]), only_in_b: rest(b, &is_derived[1]) })
}

/// What a list says of one program point, or of the design.
struct Meaning {
    /// The members of all its families.
    formulas: Vec<Formula>,
    /// The position of each entry that applies, and those of its members.
    lines: Vec<(usize, Range<usize>)>,
}

impl Meaning {
    fn of(list: &ListFile, point: &Option<String>, names: &SignalNames<'_>) -> Result<Self> {
        let tolerance = list.sampling.tolerance();
        let [_, when] = list.sampling.conditions(&mut list.functions.clone())?;
        let when = when.map(|when| when.resolve(names, tolerance)).transpose()?;
        let mut meaning = Self { formulas: Vec::new(), lines: Vec::new() };
        for (position, entry) in list
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.point.is_none() || entry.point == *point)
        {
            let formula = entry.definition.resolve(names, tolerance)?;
            let formula = when.as_ref().map_or(formula.clone(), |when| under(when, &formula, tolerance));
            let first = meaning.formulas.len();
            meaning.formulas.extend(Formula::members(&formula)?);
            meaning.lines.push((position, first..meaning.formulas.len()));
        }
        Ok(meaning)
    }
}

/// `condition -> formula`. A list that was mined with `--when` says nothing of the other instants.
fn under(condition: &Template, formula: &Template, tolerance: f64) -> Template {
    let offset = formula.variables.len();
    let renumber = |node: &Expr| {
        if let Head::Variable(variable) = node.head {
            Some(node.with(Head::Variable(offset + variable), vec![]))
        } else {
            None
        }
    };
    let parts: Vec<Arc<Expr>> = vec![condition.expr.substitute(renumber), formula.expr.clone()];
    let pins = [formula, condition].into_iter().flat_map(|part| {
        pinned_signals(part).into_iter().map(|signal| signal.index()).zip(part.kinds(Kind::Integer))
    });
    Template::pinned(formula.expr.with(Head::Infix(Infix::Implies), parts), pins, tolerance)
}

/// Tells what follows from one list.
struct Deriver<'a> {
    declarations: &'a Declarations,
    premises: &'a [Formula],
    entailment: Entailment<'a>,
    /// Most lines of two lists are the same, and need no proof.
    stated: HashSet<(Arc<Program>, Vec<Operand>)>,
}

impl<'a> Deriver<'a> {
    fn new(declarations: &'a Declarations, meaning: &'a Meaning) -> Self {
        let premises = &meaning.formulas;
        let stated = premises.iter().filter_map(identity).collect();
        Self { declarations, premises, entailment: Entailment::new(&declarations.schema, premises), stated }
    }

    fn derives(&mut self, goal: &Formula) -> bool {
        if identity(goal).is_some_and(|identity| self.stated.contains(&identity)) {
            return true;
        }
        // A formula says nothing where one of its signals is unknown. So a signal that may be unknown must
        // be unknown just where one of the goal's is.
        let mask = |(signal, delay): Operand| self.declarations.unknowns[signal].map(|at| (at.group, delay));
        let known = goal.operands(0).filter_map(mask).collect_vec();
        let mut premises = self.entailment.near(goal);
        premises.retain(|premise| {
            self.premises[premise.formula]
                .operands(premise.shift)
                .filter_map(mask)
                .all(|mask| known.contains(&mask))
        });
        self.entailment.follows(goal, &premises)
    }
}

/// Equal for formulas that are written alike. `None` for one that reads a width.
fn identity(formula: &Formula) -> Option<(Arc<Program>, Vec<Operand>)> {
    formula
        .lowered
        .parameters
        .is_empty()
        .then(|| (formula.lowered.program.clone(), formula.operands(0).collect()))
}
