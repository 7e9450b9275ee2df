//! Merges lines that are one fact: flags that exclude each other, and all that one guard holds stable or known.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Line;
use crate::list::{Invariant, Wording};
use crate::naming::words;
use crate::policy::{FAMILY_MEMBERS, Policy, WEAK_PAIRS_TOGETHER};
use crate::schema::{Schema, SignalId, Signals};
use crate::template::syntax::{Expr, Function, Head, Pattern};

/// Two signals, rising.
type Pair = [SignalId; 2];

/// The `kept` lines of one instance, with families in place of their members. `exclusions` are all the pairs
/// of its flags that are never both true.
pub fn merge(schema: &Schema, policy: Policy, kept: Vec<Line>, exclusions: &[Line]) -> Vec<Line> {
    let mut lines = Exclusions::new(schema, policy, exclusions).families();
    let covered: HashSet<_> = lines.iter().flat_map(|family| family.entries.iter().copied()).collect();
    lines.extend(stabilities(schema, kept.into_iter().filter(|line| !covered.contains(&line.entries[0]))));
    lines
}

fn pair(a: SignalId, b: SignalId) -> Pair {
    [a.min(b), a.max(b)]
}

/// Flags as a graph, with an edge between two that exclude each other.
struct Exclusions<'a> {
    policy: Policy,
    edges: HashMap<Pair, &'a Line>,
    neighbours: HashMap<SignalId, Vec<SignalId>>,
    /// The first word of each flag's name.
    stems: HashMap<SignalId, Option<String>>,
}

impl<'a> Exclusions<'a> {
    /// A pair with too little evidence of its own is an edge only between flags that are named alike.
    fn new(schema: &Schema, policy: Policy, lines: &'a [Line]) -> Self {
        let flags = lines.iter().flat_map(|line| &line.invariant.signals).unique();
        let stems: HashMap<_, _> =
            flags.map(|&flag| (flag, words(schema.signals[flag].leaf()).next())).collect();
        let pairs =
            lines.iter().map(|line| (pair(line.invariant.signals[0], line.invariant.signals[1]), line));
        let edges: HashMap<Pair, &Line> = pairs
            .filter(|([a, b], line)| line.evidence() >= policy.evidence() || stems[a] == stems[b])
            .collect();
        let neighbours =
            edges.keys().flat_map(|&[a, b]| [(a, b), (b, a)]).sorted().into_group_map().into_iter().collect();
        Self { policy, edges, neighbours, stems }
    }

    /// Covers the edges with `onehot0` families of three or more.
    fn families(&self) -> Vec<Line> {
        let is_alike = |a: &SignalId, b: &SignalId| self.stems[a] == self.stems[b];
        let kin = |(flag, others): (&SignalId, &Vec<SignalId>)| {
            (*flag, others.iter().filter(|other| is_alike(flag, other)).count())
        };
        let kin: HashMap<SignalId, usize> = self.neighbours.iter().map(kin).collect();
        let mut families = Vec::new();
        let mut covered: HashSet<Pair> = HashSet::default();
        for seed in self.neighbours.keys().copied().sorted_by_key(|flag| (Reverse(kin[flag]), *flag)) {
            // A family of like names is left as it is: a stranger in it would hide what it means.
            let (alike, strangers): (Vec<SignalId>, Vec<SignalId>) =
                self.neighbours[&seed].iter().partition(|other| is_alike(&seed, other));
            for others in [alike, strangers] {
                let open = others.into_iter().filter(|&other| !covered.contains(&pair(seed, other)));
                let members = self.clique(seed, open.sorted_by_key(|other| Reverse(kin[other])));
                let inside: Vec<Pair> = members.iter().copied().array_combinations().collect();
                let fresh = inside.iter().filter(|pair| !covered.contains(*pair)).count();
                if members.len() >= 3
                    && 2 * fresh > inside.len()
                    && self.is_convincing(members.len(), &inside)
                {
                    families.push(self.family(members, &inside));
                    covered.extend(inside);
                }
            }
        }
        families
    }

    /// The seed, and each of `others` in turn that excludes all those taken so far. Rising.
    fn clique(&self, seed: SignalId, others: impl Iterator<Item = SignalId>) -> Signals {
        let mut members: Signals = [seed].into_iter().collect();
        for other in others {
            if members.len() < FAMILY_MEMBERS
                && members.iter().all(|&member| self.edges.contains_key(&pair(member, other)))
            {
                members.push(other);
            }
        }
        members.sort_unstable();
        members
    }

    fn is_convincing(&self, members: usize, inside: &[Pair]) -> bool {
        let bar = self.policy.evidence();
        let evidence = inside.iter().map(|pair| self.edges[pair].evidence());
        let of_weak_pairs = evidence.clone().filter(|&evidence| evidence < bar).reduce(|a, b| a + b);
        evidence.sum::<f64>() >= bar * members as f64
            && of_weak_pairs.is_none_or(|sum| sum >= WEAK_PAIRS_TOGETHER * bar)
    }

    fn family(&self, members: Signals, inside: &[Pair]) -> Line {
        let lines = inside.iter().map(|pair| self.edges[pair]).collect_vec();
        let like = &lines[0].invariant.wording.expr;
        let expr = like.with(Head::Call(Function::Onehot0), variables(like, 0..members.len()));
        let family = joined(&lines, Wording::new("onehot0", expr), members);
        // It is one fact, so its pairs stand or fall together.
        Line { strength: family.evidence(), ..family }
    }
}

/// Joins the lines `guard |=> stable(x)` of each guard into one, and likewise those of `known(x)`.
fn stabilities(schema: &Schema, lines: impl Iterator<Item = Line>) -> Vec<Line> {
    let mut groups: Vec<Vec<Line>> = Vec::new();
    let mut by_guard: HashMap<_, usize> = HashMap::default();
    for line in lines {
        let scope = schema.common_instance(&line.invariant.signals);
        let guard = guard_of_stability(&line.invariant).map(|guard| (line.topic, scope, guard));
        let place = guard.map_or(groups.len(), |guard| *by_guard.entry(guard).or_insert(groups.len()));
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(line);
    }
    groups.iter().flat_map(|group| group.chunks(FAMILY_MEMBERS)).map(join_stabilities).collect()
}

/// The formula's pattern and its guard's signals, if it holds its last variable stable and reads it nowhere else.
fn guard_of_stability(Invariant { wording, signals, .. }: &Invariant) -> Option<(Pattern, Signals)> {
    let (_, guards) = signals.split_last()?;
    let last = Head::Variable(guards.len());
    let (guard, body) = guard_and_body(&wording.expr);
    let is_member = matches!(body.head, Head::Call(Function::Stable | Function::Known));
    let is_of_last = matches!(&body.args[..], [only] if only.head == last);
    let applies =
        is_member && is_of_last && guard.is_none_or(|guard| guard.walk().all(|node| node.head != last));
    applies.then(|| (wording.pattern.clone(), guards.into()))
}

fn guard_and_body(formula: &Expr) -> (Option<&Arc<Expr>>, &Expr) {
    match (&formula.head, &formula.args[..]) {
        (Head::Infix(op), [guard, body]) if op.is_implication() => (Some(guard), body),
        _ => (None, formula),
    }
}

/// `members` are at least one.
fn join_stabilities(members: &[Line]) -> Line {
    let last = &members[members.len() - 1];
    if members.len() == 1 {
        return last.clone();
    }
    let Wording { template, expr, .. } = &*last.invariant.wording;
    let guards = last.invariant.signals.len() - 1;
    let held = members.iter().map(|member| member.invariant.signals[guards]).sorted();
    let signals: Signals = last.invariant.signals[..guards].iter().copied().chain(held).collect();
    let (guard, body) = guard_and_body(expr);
    let body = body.with(body.head.clone(), variables(expr, guards..signals.len()));
    let family = guard.map_or(body.clone(), |guard| expr.with(expr.head.clone(), vec![guard.clone(), body]));
    joined(&members.iter().collect_vec(), Wording::new(template, family), signals)
}

/// A family has the evidence of all its members, and the support of the least tested.
fn joined(members: &[&Line], wording: Wording, signals: Signals) -> Line {
    let support = members.iter().filter_map(|member| member.invariant.support).min();
    let evidence = Some(members.iter().map(|member| member.evidence()).sum());
    let invariant = Invariant { evidence, ..Invariant::new(Arc::new(wording), signals, support) };
    let entries = members.iter().flat_map(|member| member.entries.iter().copied()).collect();
    let strength = members.iter().map(|member| member.strength).fold(0.0, f64::max);
    Line { invariant, entries, topic: members[0].topic, strength }
}

fn variables(like: &Expr, numbers: Range<usize>) -> Vec<Arc<Expr>> {
    numbers.map(|number| like.with(Head::Variable(number), vec![])).collect()
}
