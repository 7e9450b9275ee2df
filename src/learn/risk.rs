//! Estimates how likely a new run is to break each line of a list, by leaving runs out.
//!
//! Take a line's guard, and all the simple bodies that might follow it: each flag's two levels, and each signal's
//! keeping its value. Some fail under the guard in just one run. Had that run been left out, they would have
//! passed for rules, and it would have broken them. Their share says how much of what the guard allows the runs
//! have shown.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::study::Study;
use super::{Instance, studied};
use crate::bits;
use crate::error::Result;
use crate::list::Invariant;
use crate::policy::forecast::FEWEST_RUNS;
use crate::schema::SignalId;
use crate::space::Classes;
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Expr, Function, Head, Infix, Pattern};
use crate::traces::Recording;
use crate::value::Kind;

/// With too few traces, this many stretches of time stand in for runs.
const STRETCHES: usize = 5;

/// For each line, the chance that a run like the mined ones breaks it. `None` for a line with no guard, or one
/// that the study cannot follow.
pub fn risks(
    recording: Recording<'_>,
    classes: &Classes,
    instances: &[Instance<'_>],
    lines: &[&Invariant],
) -> Result<Vec<Option<f64>>> {
    let leader = |signal: SignalId| classes[classes.of(signal)].leader();
    let guards = lines.iter().map(|line| guard(line, &leader)).collect_vec();
    let studied = studied(instances);
    if studied.is_empty() || guards.iter().all(Option::is_none) {
        return Ok(vec![None; lines.len()]);
    }
    let study = Study::of(recording, &studied)?;
    let runs = if study.traces.len() >= FEWEST_RUNS {
        study.traces.clone()
    } else {
        (0..=STRETCHES)
            .map(|end| end * study.len / STRETCHES)
            .tuple_windows()
            .map(|(start, end)| start..end)
            .collect()
    };

    // The instants at which each of a signal's simple bodies fails.
    let failures = |signal: SignalId, kind: Kind| {
        let variable = build::variable(signal.index());
        let levels = (kind == Kind::Boolean)
            .then(|| study.truth(&variable))
            .into_iter()
            .flat_map(|truth| [truth.yes, truth.no]);
        (
            signal,
            levels.chain([study.truth(&build::call(Function::Stable, [variable.clone()])).no]).collect_vec(),
        )
    };
    let failures: HashMap<SignalId, Vec<Vec<u64>>> =
        studied.par_iter().map(|class| failures(class.leader(), class.kind)).collect();
    let members = instances
        .iter()
        .map(|instance| instance.iter().map(|(class, _)| class.leader()).sorted().collect_vec())
        .collect_vec();

    let key = |guard: &Tree| (Pattern::of(guard), guard.variables().collect_vec());
    let distinct = guards.iter().flatten().unique_by(|guard| key(guard)).collect_vec();
    let risk = |guard: &&Tree| {
        let fires = study.truth(guard).yes;
        let names_all = |signals: &&Vec<SignalId>| {
            guard.variables().all(|signal| signals.binary_search(&SignalId::new(signal)).is_ok())
        };
        let bodies = members
            .iter()
            .filter(names_all)
            .flatten()
            .unique()
            .filter_map(|signal| failures.get(signal))
            .flatten();
        let mut counts = [0.0f64; 3];
        let fires = bits::first(&fires).map(|_| &fires)?;
        bodies.for_each(|failures| counts[failing_runs(fires, failures, &runs)] += 1.0);
        let [never, once, _] = counts;
        Some(once / (never + once).max(1.0) / runs.len() as f64)
    };
    let risks: HashMap<_, Option<f64>> = distinct.par_iter().map(|guard| (key(guard), risk(guard))).collect();
    Ok(guards.iter().map(|guard| risks[&key(guard.as_ref()?)]).collect())
}

/// Over the leaders of its signals' classes, and true at the instants where the body is tested.
fn guard(line: &Invariant, leader: &impl Fn(SignalId) -> SignalId) -> Option<Tree> {
    let (&Head::Infix(op), [guard, body]) = (&line.wording.expr.head, &line.wording.expr.args[..]) else {
        return None;
    };
    (op.is_implication() && body.head != Head::Window).then_some(())?;
    let over_leaders = |node: &Expr| match node.head {
        Head::Variable(variable) => Some(build::variable(leader(line.signals[variable]).index())),
        _ => None,
    };
    Some(build::past(guard.substitute(over_leaders), usize::from(op == Infix::ImpliesNext)))
}

/// In how many runs a body fails under a guard, counted up to two.
fn failing_runs(fires: &[u64], failures: &[u64], runs: &[Range<usize>]) -> usize {
    let both = |(word, (a, b)): (usize, (&u64, &u64))| (a & b != 0).then_some((word, a & b));
    let mut words = fires.iter().zip(failures).enumerate();
    let Some((word, first)) = words.clone().find_map(both) else { return 0 };
    let (last_word, last) = words.by_ref().rev().find_map(both).unwrap_or((word, first));
    let run = |instant: usize| runs.partition_point(|run| run.end <= instant);
    1 + usize::from(
        run(64 * word + first.trailing_zeros() as usize) != run(64 * last_word + last.ilog2() as usize),
    )
}
