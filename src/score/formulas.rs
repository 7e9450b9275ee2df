//! Weighs the instances of templates that are tried one by one.

use itertools::Itertools;
use rayon::prelude::*;

use super::counts::Counts;
use super::predicate::{self, Predicate};
use super::{Score, Shortfall};
use crate::bits;
use crate::derive::{Columns, Segment, Segments};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::policy::Policy;
use crate::propose::Proposal;
use crate::round::{Merge, round};
use crate::schema::{Formula, pinned_signals};
use crate::space::{Classes, Property};
use crate::template::Watch;
use crate::trace::{ColumnId, Table};
use crate::traces::Recording;

/// The score of each proposal, which must hold.
///
/// Each literal of its clause must be one that chance would have broken, as for any template. A formula of
/// one literal has the evidence of its least lively signal.
pub fn weigh_proposals(
    recording: Recording<'_>,
    classes: &Classes,
    policy: Policy,
    proposals: &[&Proposal],
) -> Result<Vec<Score>> {
    let schema = recording.schema;
    let literals = |proposal: &&Proposal| {
        let template = proposal.pinned(schema, recording.tolerance());
        let signals = pinned_signals(&template);
        let literals = Property::of(&template.concrete()?).literals;
        Ok(literals
            .iter()
            .map(|literal| Formula::bind(&literal.formula, &signals, &[], schema))
            .collect_vec())
    };
    let clauses: Vec<Vec<Formula>> = proposals.iter().map(literals).collect::<Result<_>>()?;
    let columns = Columns::of_formulas(clauses.iter().flatten());
    let tables = recording.tables(columns.wanted());
    let counts = round(&tables, &clauses, |table| count(table, &columns, &clauses))?.unwrap_or_default();

    let score = |((proposal, clause), counts): ((&&Proposal, &Vec<Formula>), Counts)| {
        let changes = proposal.signals.iter().map(|&signal| classes[classes.of(signal)].changes as f64);
        let chances = (0..clause.len()).map(|place| counts.figure(place));
        let found =
            if clause.len() > 1 { chances.reduce(f64::min) } else { changes.reduce(f64::min) }.unwrap_or(0.0);
        // A job has too few resets for any count of them to convince.
        let monitors = clause.iter().flat_map(Formula::monitors);
        let is_about_reset = monitors.map(|monitor| monitor.watch).contains(&Watch::AfterReset);
        let needed = policy.evidence();
        let is_weak = found < needed && !is_about_reset;
        Score { evidence: found, shortfall: is_weak.then_some(Shortfall::Chance { found, needed }) }
    };
    Ok(proposals.iter().zip(&clauses).zip(counts).map(score).collect())
}

fn count(table: &Table, columns: &Columns, clauses: &[Vec<Formula>]) -> Result<Vec<Counts>> {
    let mut counts = vec![Counts::default(); clauses.len()];
    for segment in Segments::new(table, 0..table.kinds.len() as ColumnId) {
        let segment = segment?;
        let machine = || Machine::over(&table.kinds, &segment.columns, segment.len);
        let own = clauses
            .par_iter()
            .with_min_len(64)
            .map_init(machine, |machine, clause| count_clause(machine, &segment, columns, clause));
        counts.merge(own.collect());
    }
    Ok(counts)
}

/// For each literal, the failures to expect if it had nothing to do with the others.
fn count_clause(
    machine: &mut Machine<'_>,
    segment: &Segment,
    columns: &Columns,
    clause: &[Formula],
) -> Counts {
    let evaluate =
        |literal: &Formula| Predicate::evaluate(machine, segment, &literal.program, &columns.bind(literal));
    let predicates = clause.iter().map(evaluate).collect_vec();
    let mut counts = Counts::default();
    for (place, own) in predicates.iter().enumerate() {
        let mut tested = Vec::new();
        predicate::known(segment, columns.bind(&clause[place]).columns, &mut tested);
        let others =
            predicates.iter().enumerate().filter(|&(other, _)| other != place).map(|(_, other)| other);
        others.clone().for_each(|other| bits::retain(&mut tested, &other.false_at));
        let news = bits::union(segment.len, others.map(|other| &other.news[..]));
        counts.add(place, own.rates.expected_failures(bits::count(&tested), bits::count_both(&tested, &news)));
    }
    counts
}
