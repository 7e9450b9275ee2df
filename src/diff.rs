//! Compares two lists by what they mean.

use std::ops::Range;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use crate::error::Result;
use crate::list::{Declarations, Entry, ListFile};
use crate::logic::{Theory, Unknowns};
use crate::schema::{Formula, Schema, pinned_signals};
use crate::template::Template;
use crate::template::syntax::{Expr, Head, Infix, Prefix, build};
use crate::value::Kind;

/// The lines that share one solver. A fixed number, so that no answer depends on the threads.
const LINES_PER_PROVER: usize = 256;

/// The formulas of each list that are not shown to follow from the other.
pub struct Difference<'a> {
    pub only_in_a: Vec<&'a Entry>,
    pub only_in_b: Vec<&'a Entry>,
}

pub fn diff<'a>(a: &'a ListFile, b: &'a ListFile) -> Result<Difference<'a>> {
    let mut is_derived = [a, b].map(|list| vec![false; list.entries.len()]);
    let points = a.entries.iter().chain(&b.entries).map(|entry| &entry.point).unique();
    for point in points {
        let Declarations { schema, unknowns, .. } = Declarations::of(&[a, b], point)?;
        let unknowns = Unknowns(unknowns.iter().map(|at| at.map(|at| at.group.index())).collect());
        let meanings = [Meaning::of(a, point, &schema)?, Meaning::of(b, point, &schema)?];
        for (side, list) in [a, b].into_iter().enumerate() {
            let given = &meanings[1 - side].formulas;
            let mut theory = Theory::new(&schema, &unknowns, false);
            given.iter().for_each(|formula| theory.push(formula.clone()));
            // Most lines of two lists are the same, and need no proof.
            let stated: HashSet<&Formula> = given.iter().collect();

            let Meaning { formulas, lines } = &meanings[side];
            let own = lines.iter().filter(|(entry, _)| list.entries[*entry].point == *point).collect_vec();
            let derived = own.par_chunks(LINES_PER_PROVER).flat_map_iter(|lines| {
                let mut prover = theory.prover();
                let follows = lines.iter().filter(|(_, members)| {
                    formulas[members.clone()]
                        .iter()
                        .all(|member| stated.contains(member) || prover.derives(member))
                });
                follows.map(|&(entry, _)| *entry).collect_vec()
            });
            derived.collect::<Vec<_>>().into_iter().for_each(|entry| is_derived[side][entry] = true);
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
    fn of(list: &ListFile, point: &Option<String>, schema: &Schema) -> Result<Self> {
        let names = &schema.names();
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
            let first = meaning.formulas.len();
            for member in formula.members() {
                let member = when.as_ref().map_or(member.clone(), |when| under(when, &member, tolerance));
                meaning.formulas.push(Formula::of(&member, schema)?);
            }
            meaning.lines.push((position, first..meaning.formulas.len()));
        }
        Ok(meaning)
    }
}

/// `!condition || formula`. A list that was mined with `--when` says nothing of the other instants.
fn under(condition: &Template, formula: &Template, tolerance: f64) -> Template {
    let offset = formula.variables.len();
    let renumber = |node: &Expr| {
        if let Head::Variable(variable) = node.head {
            Some(node.with(Head::Variable(offset + variable), vec![]))
        } else {
            None
        }
    };
    let elsewhere = build::node(Head::Prefix(Prefix::Not), [condition.expr.substitute(renumber)]);
    let pins = [formula, condition].into_iter().flat_map(|part| {
        pinned_signals(part).into_iter().map(|signal| signal.index()).zip(part.kinds(Kind::Integer))
    });
    Template::pinned(build::infix(elsewhere, Infix::Or, formula.expr.clone()), pins, tolerance)
}
