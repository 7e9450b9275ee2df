//! Says each fact once: drops the lines that follow from better ones, whichever template or learner gave them.
//!
//! The quick prover has already reduced the templates' lines among themselves. Here a SAT solver takes all
//! lines together, so it also sees through arithmetic and decision lists.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;

use super::Line;
use crate::error::Result;
use crate::logic::{Theory, Unknowns};
use crate::naming::is_next_state;
use crate::propose::Topic;
use crate::schema::{Formula, Schema, SignalId};
use crate::space::Space;
use crate::template::syntax::{Head, Infix};
use crate::value::Kind;

/// The lines that are tried side by side. A fixed number, so that the result does not depend on the threads.
const WAVE: usize = 32;

/// For each of one instance's lines, the positions of the kept lines that it follows from, unless it is kept.
pub fn thin(
    space: &Space,
    unknowns: &Unknowns,
    tolerance: f64,
    lines: &[Line],
) -> Result<Vec<Option<Vec<usize>>>> {
    let schema = &space.schema;
    let leader = |signal| space.classes[space.classes.of(signal)].leader();
    let members = |line: &Line| {
        let members = Formula::members(&line.invariant.template(schema, tolerance), schema)?;
        Ok(members.iter().map(|member| member.renamed(&leader)).collect_vec())
    };
    let formulas: Vec<Vec<Formula>> = lines.par_iter().map(members).collect::<Result<_>>()?;

    let mut theory = Theory::new(schema, unknowns, space.hides_instants);
    // For each of the theory's formulas, its line.
    let mut origins: Vec<usize> = Vec::new();
    let mut grounds = vec![None; lines.len()];
    let order = (0..lines.len())
        .sorted_by_cached_key(|&line| priority(schema, &lines[line], &formulas[line]))
        .collect_vec();
    for wave in order.chunks(WAVE) {
        let prove = |theory: &Theory<'_>, line: usize, first_new: usize| -> Option<Vec<usize>> {
            let [formula] = &formulas[line][..] else { return None };
            let premises =
                (lines[line].topic != Topic::Interface).then(|| theory.quick_proof(formula, first_new))??;
            Some(premises.into_iter().map(|premise| premise.formula).collect())
        };
        let proofs: Vec<_> = wave.par_iter().map(|&line| prove(&theory, line, 0)).collect();
        let first_new = theory.formulas().len();
        for (&line, proof) in wave.iter().zip(proofs) {
            match proof.or_else(|| prove(&theory, line, first_new)) {
                Some(premises) => {
                    grounds[line] =
                        Some(premises.into_iter().map(|formula| origins[formula]).unique().collect())
                }
                None => {
                    formulas[line].iter().for_each(|member| theory.push(member.clone()));
                    origins.resize(theory.formulas().len(), line);
                }
            }
        }
    }
    Ok(grounds)
}

/// A line is dropped only for those before it. So what a designer wants stated comes first, then what limits
/// one signal, then equations, which say the most, and the rest from the simplest on.
fn priority(schema: &Schema, line: &Line, members: &[Formula]) -> impl Ord + use<> {
    let invariant = &line.invariant;
    let expr = &invariant.wording.expr;
    let depth = members.iter().map(Formula::depth).max().unwrap_or(0);
    let has_monitors = members.iter().any(|member| member.monitors().next().is_some());
    let is_equation = matches!(expr.head, Head::Infix(Infix::Equal)) || line.topic == Topic::Wiring;
    // What is said of a register's input, other than its definition, has mostly been said of the register.
    let is_input = |&signal: &SignalId| is_next_state(schema.signals[signal].leaf());
    let repeats =
        invariant.signals.iter().skip(usize::from(is_equation)).any(is_input) && !(is_equation && depth == 1);
    let stage = match line.topic {
        Topic::Interface => 0,
        _ if repeats => 6,
        _ if invariant.signals.len() == 1 && depth == 0 && !has_monitors => 1,
        Topic::Machine => 3,
        _ if is_equation && depth == 0 && !has_monitors => 2,
        _ if is_equation => 4,
        _ => 5,
    };
    // The bits of a word say more than a bound on it, and a state's name more than either.
    let is_bound = matches!(expr.head, Head::Infix(Infix::LessEqual | Infix::GreaterEqual));
    // After a reset, the flags that are decoded from a register follow from its value.
    let is_flag = |&signal: &SignalId| schema.signals[signal].kind == Kind::Boolean;
    let resets_flag = line.topic == Topic::Reset && invariant.signals.iter().all(is_flag);
    let simplicity =
        (line.topic != Topic::Machine, is_bound, resets_flag, depth, invariant.signals.len(), expr.size());
    (stage, simplicity, Reverse(invariant.support), Reverse(line.evidence() as u64))
}
