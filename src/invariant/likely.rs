//! `--keep likely`: the minimal invariants with evidence behind them, merged into families, best first.

use itertools::Itertools;

use super::{Invariant, Minimal, families, rank};
use crate::error::Result;
use crate::evidence::{Evidence, THRESHOLD};
use crate::logic::equivalent;
use crate::search::Finding;
use crate::template::{Lowered, Program};

pub struct Likely {
    pub invariants: Vec<Invariant>,
    /// The minimal invariants that have too little evidence.
    pub weak: Vec<Invariant>,
}

pub fn likely(minimal: &Minimal<'_>, evidence: &Evidence<'_>) -> Result<Likely> {
    let (space, kept) = (minimal.space, minimal.kept());
    if kept.is_empty() {
        return Ok(Likely { invariants: Vec::new(), weak: Vec::new() });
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
    let scored = |(finding, evidence): (&Finding, f64)| Invariant {
        evidence: Some(evidence),
        ..minimal.invariant(finding)
    };
    let mut invariants = findings.iter().zip(scores).map(scored).collect_vec();
    let signals = &space.view.recording.signals;
    let (families, covered) = families::exclusions(&invariants.split_off(kept.len()), signals, THRESHOLD);

    let merits = invariants.iter().map(|invariant| rank::merit(invariant, space)).collect_vec();
    let scores =
        kept.iter().zip(invariants.iter_mut().map(|invariant| invariant.evidence.get_or_insert(0.0)));
    let best_first = scores
        .zip(merits)
        .sorted_by(|((_, a), first), ((_, b), second)| second.total_cmp(first).then(b.total_cmp(a)));
    evidence.discount(best_first.map(|(scored, _)| scored))?;

    let is_covered = |finding: &Finding| {
        is_exclusion[finding.dictionary as usize] && covered.contains(&finding.signals[..])
    };
    let alone = kept
        .iter()
        .zip(invariants)
        .filter(|(finding, _)| !is_covered(finding))
        .map(|(_, invariant)| invariant);
    let (strong, weak): (Vec<_>, Vec<_>) = alone.partition(|invariant| invariant.evidence >= Some(THRESHOLD));
    let merged = families.into_iter().chain(families::stabilities(strong)).collect();
    Ok(Likely { invariants: rank::rank(merged, space), weak })
}
