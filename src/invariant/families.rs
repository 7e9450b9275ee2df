//! Merges invariants that are one fact: flags that exclude each other, and all that one guard holds stable.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Invariant, Statement};
use crate::template::syntax::{Expr, Function, Head, Pattern};
use crate::trace::Signal;
use crate::view::Signals;

/// The members of a family, at most. More would not be read.
const MAX_MEMBERS: usize = 128;

/// Covers exclusions, each of two signals, with `onehot0` families of three or more.
///
/// A pair with too little evidence of its own joins a family only with signals named alike, and only
/// if such pairs together have enough. Gives the families, and the pairs that they cover.
pub fn exclusions(
    pairs: &[Invariant],
    signals: &[Signal],
    threshold: f64,
) -> (Vec<Invariant>, HashSet<[u32; 2]>) {
    let key = |a: u32, b: u32| [a.min(b), a.max(b)];
    let stem = |signal: u32| {
        (&signals[signal as usize].scope, super::rank::words(signals[signal as usize].leaf()).next())
    };
    let evidence = |pair: &Invariant| pair.evidence.unwrap_or(0.0);
    let usable = pairs
        .iter()
        .filter(|pair| evidence(pair) >= threshold || stem(pair.signals[0]) == stem(pair.signals[1]));
    let edges: HashMap<[u32; 2], &Invariant> =
        usable.map(|pair| (key(pair.signals[0], pair.signals[1]), pair)).collect();
    let neighbours = edges.keys().flat_map(|&[a, b]| [(a, b), (b, a)]).sorted().into_group_map();

    let (mut families, mut covered) = (Vec::new(), HashSet::default());
    let kin = |signal: u32| neighbours[&signal].iter().filter(|&&other| stem(other) == stem(signal)).count();
    for seed in neighbours.keys().copied().sorted_by_cached_key(|&signal| (Reverse(kin(signal)), signal)) {
        // A family of like names is left as it is: a stranger in it would hide what it means.
        let (alike, strangers): (Vec<u32>, Vec<u32>) =
            neighbours[&seed].iter().partition(|&&other| stem(other) == stem(seed));
        for others in [alike, strangers] {
            let mut members = vec![seed];
            let open = others.into_iter().filter(|&other| !covered.contains(&key(seed, other)));
            for other in open.sorted_by_cached_key(|&other| Reverse(kin(other))) {
                if members.len() < MAX_MEMBERS
                    && members.iter().all(|&member| edges.contains_key(&key(member, other)))
                {
                    members.push(other);
                }
            }
            members.sort_unstable();
            let inside = members.iter().array_combinations().map(|[&a, &b]| [a, b]).collect_vec();
            let fresh = inside.iter().filter(|pair| !covered.contains(*pair)).count();
            let total: f64 = inside.iter().map(|pair| evidence(edges[pair])).sum();
            let weak = inside.iter().map(|pair| evidence(edges[pair])).filter(|&score| score < threshold);
            let is_convincing = total >= threshold * members.len() as f64
                && weak.reduce(|a, b| a + b).is_none_or(|sum| sum >= 2.0 * threshold);
            if members.len() >= 3 && 2 * fresh > inside.len() && is_convincing {
                let like = &edges[&inside[0]].statement.expr;
                let expr = like.with(Head::Call(Function::Onehot0), variables(like, 0..members.len()));
                let support = inside.iter().map(|pair| edges[pair].support).min().unwrap_or(0);
                families.push(Invariant {
                    statement: Statement::new("onehot0", expr),
                    signals: members.into(),
                    support,
                    evidence: Some(total),
                });
                covered.extend(inside);
            }
        }
    }
    (families, covered)
}

/// Joins the invariants `guard |=> stable(x)` of each guard into one.
pub fn stabilities(invariants: Vec<Invariant>) -> Vec<Invariant> {
    let mut merged: Vec<Vec<Invariant>> = Vec::new();
    let mut by_guard: HashMap<(String, Signals), usize> = HashMap::default();
    for invariant in invariants {
        let place = guard_of_stability(&invariant).map(|guard| {
            let place = by_guard.entry(guard).or_insert(merged.len());
            if merged.get(*place).is_some_and(|family| family.len() == MAX_MEMBERS) {
                *place = merged.len();
            }
            *place
        });
        match place.and_then(|place| merged.get_mut(place)) {
            Some(family) => family.push(invariant),
            None => merged.push(vec![invariant]),
        }
    }
    merged.into_iter().filter_map(join_stabilities).collect()
}

/// The guard's text and signals, if the formula holds its last variable stable and reads it nowhere else.
fn guard_of_stability(invariant: &Invariant) -> Option<(String, Signals)> {
    let (expr, last) = (&invariant.statement.expr, Head::Variable(invariant.signals.len() - 1));
    let (Head::Infix(op), [guard, body]) = (&expr.head, &expr.args[..]) else { return None };
    let is_stability =
        body.head == Head::Call(Function::Stable) && matches!(&body.args[..], [only] if only.head == last);
    (op.is_implication() && is_stability && guard.walk().all(|node| node.head != last)).then(|| {
        let mut text = op.symbol().to_owned();
        Pattern::of(guard).fill(&mut text, |variable, _| format!("${variable}"));
        (text, invariant.signals[..invariant.signals.len() - 1].into())
    })
}

fn join_stabilities(mut family: Vec<Invariant>) -> Option<Invariant> {
    if family.len() < 2 {
        return family.pop();
    }
    let last = family.last()?;
    let (expr, guards) = (&last.statement.expr, last.signals.len() - 1);
    let held = family.iter().map(|member| member.signals[guards]).sorted();
    let signals: Signals = last.signals[..guards].iter().copied().chain(held).collect();
    let body = expr.with(Head::Call(Function::Stable), variables(expr, guards..signals.len()));
    Some(Invariant {
        statement: Statement::new(
            &last.statement.template,
            expr.with(expr.head.clone(), vec![expr.args[0].clone(), body]),
        ),
        signals,
        support: family.iter().map(|member| member.support).min()?,
        evidence: family.iter().map(|member| member.evidence).sum(),
    })
}

fn variables(like: &Expr, numbers: std::ops::Range<usize>) -> Vec<Arc<Expr>> {
    numbers.map(|number| like.with(Head::Variable(number), vec![])).collect()
}
