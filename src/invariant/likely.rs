//! `--keep likely`: the minimal invariants with evidence behind them, merged into families, best first.

use itertools::{Either, Itertools};

use super::{Invariant, Minimal, families, rank};
use crate::error::Result;
use crate::evidence::{Evidence, THRESHOLD};
use crate::logic::equivalent;
use crate::search::Finding;
use crate::template::{Lowered, Program};

#[derive(Default)]
pub struct Likely {
    pub invariants: Vec<Invariant>,
    /// The minimal invariants that have too little evidence.
    pub weak: Vec<Invariant>,
    /// Those that add too little to better ones, and those better ones.
    pub repeated: Vec<(Invariant, Vec<Invariant>)>,
}

pub fn likely(minimal: &Minimal<'_>, evidence: &Evidence<'_>) -> Result<Likely> {
    let (space, kept) = (minimal.space, minimal.kept());
    if kept.is_empty() {
        return Ok(Likely::default());
    }
    let exclusion = Program::parse("!(bVar0 && bVar1)", &[])?;
    let excludes = |formula: &Lowered| {
        formula.operands.iter().all(|operand| operand.delay == 0)
            && formula.parameters.is_empty()
            && equivalent((&formula.program, &[]), (&exclusion, &[]))
    };
    let is_exclusion = space.catalog.formulas().map(excludes).collect_vec();
    // A family also takes in the exclusions that follow from other invariants.
    let pairs = minimal
        .stated
        .iter()
        .filter(|stated| is_exclusion[stated.finding.dictionary as usize] && stated.columns() == 2);
    let findings =
        kept.iter().cloned().chain(pairs.map(|stated| minimal.named(&stated.finding))).collect_vec();

    let scores = evidence.weigh(&findings)?;
    // That reset is off, wherever `--reset` leaves an instant, is no news.
    let is_chosen = |signal: &u32| {
        space.view.chosen_by.contains(signal) && space.view.table.summary(*signal).constant().is_some()
    };
    let scored = |(finding, evidence): (&Finding, f64)| Invariant {
        evidence: Some(if finding.signals.iter().all(is_chosen) { 0.0 } else { evidence }),
        ..minimal.invariant(finding)
    };
    let mut invariants = findings.iter().zip(scores).map(scored).collect_vec();
    let signals = &space.view.recording.signals;
    let (families, covered) = families::exclusions(&invariants.split_off(kept.len()), signals, THRESHOLD);

    let is_covered = |finding: &Finding| {
        is_exclusion[finding.dictionary as usize] && covered.contains(&finding.signals[..])
    };
    let alone = kept.iter().zip(invariants).filter(|(finding, _)| !is_covered(finding));
    let (mut strong, weak): (Vec<_>, Vec<_>) =
        alone.partition(|(_, invariant)| invariant.evidence >= Some(THRESHOLD));
    let weak = weak.into_iter().map(|(_, invariant)| invariant).collect();

    // Among findings that say the same, how one reads matters more than it does in the ranking.
    let score = |invariant: &Invariant| invariant.evidence.unwrap_or(0.0);
    let preference =
        |invariant: &Invariant| rank::plausibility(invariant, space) + score(invariant).log2() / 2.0;
    strong.sort_by_cached_key(|(_, invariant)| (-1024.0 * preference(invariant)) as i64);
    let repeats = evidence
        .repeats(&strong.iter().map(|(finding, invariant)| (*finding, score(invariant))).collect_vec())?;
    let (fresh, repeated) =
        strong.iter().zip(repeats).partition_map(|((_, invariant), better)| match &better[..] {
            [] => Either::Left(invariant.clone()),
            _ => Either::Right((invariant.clone(), better.iter().map(|&at| strong[at].1.clone()).collect())),
        });
    let merged = families.into_iter().chain(families::stabilities(fresh)).collect();
    Ok(Likely { invariants: rank::rank(merged, space), weak, repeated })
}
