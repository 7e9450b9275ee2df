//! Groups lines by scope, and puts first in each what a designer is likeliest to recognise and to want.
//!
//! Evidence counts by its order of magnitude. Each pick makes the next of its template, and the next on
//! its signals, a little less welcome. The policy has the weights.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use itertools::Itertools;

use super::Line;
use crate::list::{Invariant, Wording};
use crate::naming::{is_next_state, likeness, words};
use crate::policy::rank::*;
use crate::propose::Topic;
use crate::schema::SignalId;
use crate::space::{Hierarchy, Space};
use crate::template::syntax::{Expr, Function, Head, Infix};

/// Merits are compared in steps of one over this, so that the last bits of a logarithm decide nothing.
const STEPS: f64 = 16.0;

/// The scopes with the best lines come first.
pub fn rank(space: &Space, hierarchy: &Hierarchy, lines: Vec<Line>) -> Vec<Line> {
    let by_scope =
        lines.into_iter().into_group_map_by(|line| space.schema.common_instance(&line.invariant.signals));
    let ranked = by_scope.into_iter().map(|(scope, lines)| {
        let (mut lines, mut rest): (Vec<_>, Vec<_>) =
            lines.into_iter().partition(|line| line.topic < Topic::Wiring);
        let merits = lines.iter().map(|line| merit(space, hierarchy, &line.invariant)).collect_vec();
        let picks = in_turn(&lines, &merits);
        let telling = picks.iter().filter(|&&(index, _)| lines[index].topic <= Topic::Behaviour);
        let worth: i64 = telling.take(LINES_OF_A_SCOPE).map(|&(_, merit)| merit.max(1)).sum();
        lines = picks.into_iter().map(|(index, _)| lines[index].clone()).collect();
        rest.sort_by(|a, b| (a.topic, &a.invariant.signals).cmp(&(b.topic, &b.invariant.signals)));
        lines.append(&mut rest);
        (Reverse(worth), lines[0].topic, scope, lines)
    });
    let in_order = ranked.sorted_by_key(|&(worth, best_topic, scope, _)| (worth, best_topic, scope));
    in_order.flat_map(|(.., lines)| lines).collect()
}

/// The position of each line in the order of picking, and its merit by then.
fn in_turn(lines: &[Line], merits: &[f64]) -> Vec<(usize, i64)> {
    let mut templates: HashMap<&str, f64> = HashMap::default();
    let mut mentions: HashMap<SignalId, f64> = HashMap::default();
    let in_steps = |merit: f64| (merit * STEPS) as i64;
    // Merits only fall, so a stale one is an upper bound, and is refreshed when it reaches the top.
    let entry =
        |(index, &merit): (usize, &f64)| (Reverse(lines[index].topic), in_steps(merit), Reverse(index));
    let mut queue: BinaryHeap<_> = merits.iter().enumerate().map(entry).collect();
    let mut picks = Vec::new();
    while let Some((topic, stale, Reverse(index))) = queue.pop() {
        let Invariant { wording, signals, .. } = &lines[index].invariant;
        let repeats = templates.entry(&wording.template).or_default();
        let doublings = |count: f64| (1.0 + count).log2();
        let mentioned =
            mean(signals.iter().map(|signal| doublings(mentions.get(signal).copied().unwrap_or(0.0))));
        let merit =
            in_steps(merits[index] - REPEATED_TEMPLATE * doublings(*repeats) - REPEATED_SIGNAL * mentioned);
        if merit < stale {
            queue.push((topic, merit, Reverse(index)));
        } else {
            *repeats += 1.0;
            signals.iter().for_each(|&signal| *mentions.entry(signal).or_default() += 1.0);
            picks.push((index, merit));
        }
    }
    picks
}

/// How well evidenced an invariant is, and how much it looks like a fact about the design.
fn merit(space: &Space, hierarchy: &Hierarchy, invariant: &Invariant) -> f64 {
    let signals = invariant.signals.iter().map(|&signal| &space.schema.signals[signal]).collect_vec();
    let names = signals.iter().map(|signal| words(signal.leaf()).collect_vec()).collect_vec();
    let alike =
        if names.len() == 1 { ALONE } else { likeness(&names.iter().map(Vec::as_slice).collect_vec()) };
    let operators = invariant.wording.expr.size().saturating_sub(signals.len());
    let has_unequal_widths =
        !signals.iter().filter_map(|signal| signal.width).filter(|&width| width > 1).all_equal();
    let tested_share = invariant.support.unwrap_or(0) as f64 / space.instants as f64;

    invariant.evidence.unwrap_or(0.0).clamp(1.0, CERTAIN).log2()
        + RELATED_NAMES * alike
        + PORTS * mean(invariant.signals.iter().map(|&signal| f64::from(is_port(space, hierarchy, signal))))
        - WORD * mean(names.iter().map(|words| words.len().min(MOST_WORDS) as f64))
        - OPERATOR * operators.min(MOST_OPERATORS) as f64
        - SELDOM_KNOWN * (1.0 - tested_share)
        - NEXT_STATE * f64::from(signals.iter().any(|signal| is_next_state(signal.leaf())))
        + shape(&invariant.wording, signals.iter().any(|signal| signal.width > Some(16)))
        - UNEQUAL_WIDTHS * f64::from(has_unequal_widths && operators <= 1)
}

/// What the form of a formula says of its chances of being a designer's rule.
fn shape(wording: &Wording, has_words: bool) -> f64 {
    let expr = &*wording.expr;
    let (guard, body) = match (&expr.head, &expr.args[..]) {
        (Head::Infix(op), [guard, body]) if op.is_implication() => (Some(guard), &**body),
        _ => (None, expr),
    };
    let calls = |expr: &Expr, function: Function| expr.walk().any(|node| node.head == Head::Call(function));
    let conditions =
        guard.map_or(0, |guard| 1 + guard.walk().filter(|node| node.head == Head::Infix(Infix::And)).count());
    let defines = guard.is_none() && body.head == Head::Infix(Infix::Equal) && body.variables().count() > 1;
    let holds = body.head == Head::Call(Function::Stable);
    let spans_two_instants =
        expr.head == Head::Infix(Infix::Implies) && guard.is_some_and(|guard| calls(guard, Function::Past));
    // Random words differ whenever either has just been loaded, so any flag for a load seems to compare them.
    let compares_words = has_words
        && body.args.iter().any(|side| {
            matches!(side.head, Head::Infix(Infix::Equal | Infix::NotEqual)) && side.variables().count() == 2
        });
    DEFINITION * (f64::from(defines || calls(body, Function::Inorder)) - 2.0 * f64::from(compares_words))
        - CONDITION * conditions.saturating_sub(1) as f64
        - ONLY_HOLDS * f64::from(holds)
        - ONLY_COUNTS * f64::from(!defines && calls(body, Function::Times))
        - CONDITION * f64::from(spans_two_instants)
}

/// A dump that starts at an instance shows nothing outside it. There a second name is the best sign of a
/// port, as an output often copies a register.
fn is_port(space: &Space, hierarchy: &Hierarchy, signal: SignalId) -> bool {
    let is_outermost =
        hierarchy.instance(signal).is_some_and(|instance| hierarchy.instances[instance].parent.is_none());
    let has_other_names = space.classes[space.classes.of(signal)].members.len() > 1;
    space.schema.signals[signal].is_port
        || hierarchy.is_seen_outside(signal)
        || is_outermost && has_other_names
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
