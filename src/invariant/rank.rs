//! Puts first what a designer is likeliest to recognise and to want.
//!
//! Evidence counts by its order of magnitude. Related names count for as much, since a designer
//! names related signals alike. Each pick makes the next of its template, and the next on its
//! signals, a little less welcome, so that the top of the list covers the design.

use std::collections::BinaryHeap;

use foldhash::HashMap;
use itertools::Itertools;

use super::Invariant;
use crate::trace::Signal;

/// Evidence past this is no more convincing.
const CERTAIN: f64 = 2000.0;
/// The weights, in doublings of evidence.
const RELATED_NAMES: f64 = 5.0;
const SAME_SIGNAL_TWICE: f64 = 8.0;
const UNEQUAL_WIDTHS: f64 = 1.0;
const REPEATED_TEMPLATE: f64 = 1.5;
const REPEATED_SIGNAL: f64 = 0.6;

/// The words of a name: `mem_rdata` and `memRdata` are `mem`, `rdata`.
pub fn words(name: &str) -> impl Iterator<Item = String> {
    let parts = name.split(|character: char| !character.is_alphabetic());
    let humps = parts.flat_map(|part| {
        part.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    humps.map(|word| String::from_utf8_lossy(word).to_lowercase())
}

pub fn rank(invariants: Vec<Invariant>, signals: &[Signal]) -> Vec<Invariant> {
    let merits = invariants.iter().map(|invariant| merit(invariant, signals)).collect_vec();
    let (mut templates, mut mentions) = (HashMap::<&str, f64>::default(), vec![0.0f64; signals.len()]);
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

pub fn merit(invariant: &Invariant, signals: &[Signal]) -> f64 {
    let own = invariant.signals.iter().map(|&signal| &signals[signal as usize]).collect_vec();
    let named = own.iter().map(|signal| words(signal.leaf()).collect_vec()).collect_vec();
    let is_related = |a: usize| {
        (0..own.len()).any(|b| {
            a != b && own[a].scope == own[b].scope && named[a].iter().any(|word| named[b].contains(word))
        })
    };
    let related = if own.len() == 1 {
        0.7
    } else {
        (0..own.len()).filter(|&a| is_related(a)).count() as f64 / own.len() as f64
    };
    // A port and its wire, or a signal and its debugging copy, are equal by construction.
    let is_copy = matches!(own[..], [a, b] if a.leaf().ends_with(b.leaf()) || b.leaf().ends_with(a.leaf()))
        && invariant.statement.expr.size() == 3;
    let has_unequal_widths =
        !own.iter().filter_map(|signal| signal.width).filter(|&width| width > 1).all_equal();
    invariant.evidence.unwrap_or(0.0).clamp(1.0, CERTAIN).log2() + RELATED_NAMES * related
        - SAME_SIGNAL_TWICE * f64::from(is_copy)
        - UNEQUAL_WIDTHS * f64::from(has_unequal_widths)
}
