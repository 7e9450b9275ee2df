//! Puts first what a designer is likeliest to recognise and to want.
//!
//! Evidence counts by its order of magnitude. Related names count for as much, since a designer
//! names related signals alike. Each pick makes the next of its template, and the next on its
//! signals, a little less welcome, so that the top of the list covers the design.

use std::collections::BinaryHeap;

use foldhash::HashMap;
use itertools::Itertools;

use super::Invariant;
use crate::search::Space;

/// Evidence past this is no more convincing.
const CERTAIN: f64 = 4000.0;
/// The weights, in doublings of evidence.
const RELATED_NAMES: f64 = 5.0;
const SHARED_SIGNALS: f64 = 1.5;
const WORD: f64 = 0.8;
const OPERATOR: f64 = 0.15;
const SELDOM_KNOWN: f64 = 2.5;
const SAME_SIGNAL_TWICE: f64 = 8.0;
const UNEQUAL_WIDTHS: f64 = 3.0;
const REPEATED_TEMPLATE: f64 = 1.2;
const REPEATED_SIGNAL: f64 = 0.6;

/// The words of a name: `mem_rdata` and `memRdata` are `mem`, `rdata`.
pub fn words(name: &str) -> impl Iterator<Item = String> {
    let parts = name.split(|character: char| !character.is_alphabetic());
    let humps = parts.flat_map(|part| {
        part.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    humps.map(|word| String::from_utf8_lossy(word).to_lowercase())
}

pub fn rank(invariants: Vec<Invariant>, space: Space<'_>) -> Vec<Invariant> {
    let merit = |invariant: &Invariant| {
        invariant.evidence.unwrap_or(0.0).clamp(1.0, CERTAIN).log2() + plausibility(invariant, space)
    };
    let merits = invariants.iter().map(merit).collect_vec();
    let (mut templates, mut mentions) =
        (HashMap::<&str, f64>::default(), vec![0.0f64; space.view.recording.signals.len()]);
    // Scores only fall, so a stale one is an upper bound, and is refreshed when it reaches the top.
    let fixed = |score: f64| (score * 16.0) as i64;
    let mut queue: BinaryHeap<_> =
        merits.iter().enumerate().map(|(index, &merit)| (fixed(merit), std::cmp::Reverse(index))).collect();
    let mut order = Vec::new();
    while let Some((stale, key @ std::cmp::Reverse(index))) = queue.pop() {
        let Invariant { statement, signals, .. } = &invariants[index];
        let repeats = templates.entry(&statement.template).or_default();
        let mentioned = signals.iter().map(|&signal| mentions[signal as usize].ln_1p()).sum::<f64>()
            / signals.len() as f64;
        let score = fixed(
            merits[index]
                - REPEATED_TEMPLATE * (1.0 + *repeats).log2()
                - REPEATED_SIGNAL * mentioned / 2f64.ln(),
        );
        if score < stale {
            queue.push((score, key));
        } else {
            *repeats += 1.0;
            signals.iter().for_each(|&signal| mentions[signal as usize] += 1.0);
            order.push(index);
        }
    }
    order.into_iter().map(|index| invariants[index].clone()).collect()
}

/// How much an invariant looks like a fact about the design, whatever its evidence.
pub fn plausibility(invariant: &Invariant, Space { view, classes, .. }: Space<'_>) -> f64 {
    let own = invariant.signals.iter().map(|&signal| &view.recording.signals[signal as usize]).collect_vec();
    let named = own.iter().map(|signal| words(signal.leaf()).collect_vec()).collect_vec();
    let mean = |score: &dyn Fn(usize) -> f64| (0..own.len()).map(score).sum::<f64>() / own.len() as f64;
    // Sharing the first word, as the signals of one interface do, counts more than sharing another.
    let kinship = |a: usize, b: usize| match named[a].iter().position(|word| named[b].contains(word)) {
        None => 0.0,
        Some(0) if named[a][0] == named[b][0] => 1.0,
        Some(_) => 0.7,
    };
    let closest = |a: usize| {
        let others = (0..own.len()).filter(|&b| a != b && own[a].scope == own[b].scope);
        others.map(|b| kinship(a, b)).fold(if own.len() == 1 { 0.8 } else { 0.0 }, f64::max)
    };
    // A port has a name on each side.
    let is_shared = |at: usize| f64::from(classes.members(classes.leader(invariant.signals[at])).len() > 1);
    let is_copy =
        own.len() == 2 && invariant.signals.iter().map(|&signal| classes.leader(signal)).all_equal();
    let has_unequal_widths =
        !own.iter().filter_map(|signal| signal.width).filter(|&width| width > 1).all_equal();
    let operators = (invariant.statement.expr.size() - own.len()) as f64;

    RELATED_NAMES * mean(&closest) + SHARED_SIGNALS * mean(&is_shared)
        - WORD * mean(&|at| named[at].len().min(5) as f64)
        - OPERATOR * operators.min(6.0)
        - SELDOM_KNOWN * (1.0 - invariant.support as f64 / view.table.instants() as f64)
        - SAME_SIGNAL_TWICE * f64::from(is_copy)
        - UNEQUAL_WIDTHS * f64::from(has_unequal_widths && operators <= 1.0)
}
