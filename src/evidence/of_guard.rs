//! The failures to expect if a guard, or one of its flags, had nothing to do with the rest.
//!
//! A body is evaluated once for all its guards, and counts of bits give the rest.

use foldhash::HashMap;
use itertools::Itertools;

use super::guards::Guarded;
use super::{Evidence, THRESHOLD, runs, scatter};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::search::Finding;
use crate::template::Op;
use crate::trace::{Block, Chunk, ColumnId};
use crate::value::{Kind, Value};
use crate::view::{Bound, Signals};
use crate::{bits, parallel};

/// Bodies that one task evaluates, tile by tile.
const SHARE: usize = 32;
/// Among this many candidates, luck seldom takes one past the threshold.
const FEW_TRIES: f64 = 250.0;

/// Findings that differ only in their guards' flags.
struct Group<'a> {
    guarded: &'a Guarded,
    body: Bound,
    /// With their positions.
    findings: Vec<(usize, &'a Finding)>,
    /// The instants at which the body is known, and those at which it is false.
    known: Vec<u64>,
    broken: Vec<u64>,
}

/// The instants of some condition, and how many of them come with a change.
#[derive(Clone, Copy)]
struct Tally {
    instants: f64,
    fresh: f64,
}

impl Tally {
    fn of(instants: &[u64], changes: &[u64]) -> Self {
        Self { instants: bits::count(instants) as f64, fresh: bits::count_both(instants, changes) as f64 }
    }

    /// How often, in `len` instants, two unrelated conditions would meet just as either has a change.
    fn meetings(self, other: Self, len: u64) -> f64 {
        (self.fresh * other.instants + (self.instants - self.fresh) * other.fresh) / len.max(1) as f64
    }
}

/// `findings` are guarded, and over leaders.
pub fn weigh(evidence: &Evidence<'_>, findings: &[&Finding]) -> Result<Vec<f64>> {
    let Evidence { space, guards, .. } = evidence;
    let guarded = |finding: &Finding| guards.of(finding.dictionary as usize);
    let bodies = runs(findings, |finding| {
        let operands = guarded(finding).into_iter().flat_map(|guarded| &guarded.body.operands);
        (finding.dictionary, operands.map(|operand| finding.signals[operand.variable]).collect::<Signals>())
    });
    let bodies =
        bodies.iter().flat_map(|run| run.chunk_by(|&a, &b| findings[a].constants == findings[b].constants));
    let bodies = bodies.collect_vec();
    let share = bodies.len().div_ceil(4 * rayon::current_num_threads()).clamp(1, SHARE);
    let shares = bodies.chunks(share).collect_vec();

    let group = |run: &&[usize]| {
        let (first, guarded) = (findings[run[0]], guarded(findings[run[0]])?);
        let body = space.view.bind(&guarded.body, &first.signals, &first.constants);
        let findings = run.iter().map(|&at| (at, findings[at])).collect();
        Some(Group { guarded, body, findings, known: Vec::new(), broken: Vec::new() })
    };
    let machines = || (Machine::new(guards.excerpt), guards.machine(*space));
    let found = parallel::in_order(shares.len(), machines, |(numbers, flags), share| {
        let mut groups = shares[share].iter().filter_map(group).collect_vec();
        let flags = flags.as_mut().map_err(|error| error.clone())?;
        evidence.evaluate_bodies(numbers, &mut groups)?;
        Ok(groups.iter().flat_map(|group| evidence.weigh_guards(flags, group)).collect_vec())
    })?;
    Ok(scatter(findings.len(), found))
}

impl Evidence<'_> {
    fn block(&self) -> &Block {
        &self.guards.excerpt.blocks[0]
    }

    /// Fills in `known` and `broken`, but drops a group as soon as all its findings are seen to fail.
    fn evaluate_bodies(&self, machine: &mut Machine<'_>, groups: &mut Vec<Group<'_>>) -> Result<()> {
        machine.load(self.block(), groups.iter().flat_map(|group| group.body.columns.clone()))?;
        groups.iter_mut().for_each(|group| machine.known(group.body.columns.clone(), &mut group.known));
        let nodes = groups.iter().map(|group| group.guarded.body.program.nodes.len()).max().unwrap_or(0);
        let mut part = Vec::new();
        for tile in Machine::tiles(self.block(), 4 * SHARE + nodes, false) {
            machine.set_tile(tile.clone());
            groups.retain_mut(|Group { guarded, body, findings, broken, .. }| {
                machine.failures(&guarded.body.program, body.candidate(), &mut part);
                broken.extend_from_slice(&part);
                if let Some(switch) = self.guards.switch(guarded) {
                    let on = |finding: &Finding| &switch.on[&finding.signals[switch.variable]];
                    findings.retain(|(_, finding)| !bits::meet(&part, &on(finding)[tile.start / 64..]));
                }
                !findings.is_empty()
            });
        }
        Ok(())
    }

    fn weigh_guards(&self, machine: &mut Machine<'_>, group: &Group<'_>) -> Vec<(usize, f64)> {
        let Guarded { guard, body, .. } = group.guarded;
        let changes = self.any_changes(group.body.columns.iter().copied());
        let reads = guard.operands.iter().chain(&body.operands).counts_by(|operand| operand.variable);
        // The flags that can be cut loose alone, as positions among the guard's operands.
        let loose = guard.operands.iter().positions(|operand| reads[&operand.variable] == 1);
        let loose = loose.filter(|_| guard.operands.len() > 1).collect_vec();
        let allowance = self.allowance(group);
        let (mut risks, mut on, mut known) = (HashMap::default(), Vec::new(), Vec::new());
        let weigh = |&(at, finding): &(usize, &Finding)| {
            let (bound, mut score) = (self.space.view.bind(guard, &finding.signals, &[]), f64::INFINITY);
            for &input in &loose {
                let mut others = bound.columns.clone();
                let flag = others.remove(input);
                let chunk = &self.block().chunks[flag as usize];
                let [if_false, if_true] = *risks
                    .entry((input, others, chunk.mask().map(Chunk::id)))
                    .or_insert_with(|| self.risks(machine, group, &bound, input));
                // A flag enters each of its values as often as the other.
                let (summary, fresh) = (chunk.summary(), self.guards.changes[&flag].1 as f64 / 2.0);
                let meetings = |risk: Tally, count: u64| {
                    risk.meetings(Tally { instants: count as f64, fresh }, summary.known)
                };
                score = score.min(
                    meetings(if_false, summary.known - summary.ones) + meetings(if_true, summary.ones)
                        - allowance,
                );
                if score < THRESHOLD {
                    return (at, score.max(0.0));
                }
            }
            machine.successes(&guard.program, bound.candidate(), &mut on);
            if bits::meet(&on, &group.broken) {
                return (at, 0.0);
            }
            bits::retain(&mut on, &group.known);
            if body.program.inputs.iter().any(|&kind| kind != Kind::Boolean) {
                // The first occasion only gives the constants.
                score = score.min(
                    bits::count(&occasions(&on, &changes)) as f64 - finding.constants.len().min(1) as f64,
                );
            }
            machine.known(bound.columns.iter().copied(), &mut known);
            let len = bits::count_both(&known, &group.known);
            bits::retain(&mut known, &group.broken);
            let on = Tally::of(&on, &self.any_changes(bound.columns.iter().copied()));
            (at, score.min(Tally::of(&known, &changes).meetings(on, len) - allowance).max(0.0))
        };
        group.findings.iter().map(weigh).collect()
    }

    /// What is taken off a score because so many guards were tried that some would pass by luck.
    /// A relation among several signals is no such luck: each of its instants is strong evidence.
    fn allowance(&self, Group { guarded: Guarded { guard, body, .. }, .. }: &Group<'_>) -> f64 {
        let flags = guard.operands.iter().map(|operand| operand.variable).dedup().count();
        let tries = (self.guards.flags.len() as f64).powi(flags as i32 + 1);
        if body.only_variable().is_some() { 3.0 * (tries / FEW_TRIES).ln().max(0.0) } else { 0.0 }
    }

    /// Where the formula would fail if one input of its guard were always false, and always true.
    fn risks(&self, machine: &mut Machine<'_>, group: &Group<'_>, guard: &Bound, input: usize) -> [Tally; 2] {
        let program = &group.guarded.guard.program;
        let others =
            guard.columns.iter().enumerate().filter(|&(at, _)| at != input).map(|(_, &column)| column);
        let changes = self.any_changes(others.chain(group.body.columns.iter().copied()));
        let (assumed, computed): (Vec<_>, Vec<_>) =
            (0..program.nodes.len()).partition(|&node| program.nodes[node].op == Op::Input(input));
        [false, true].map(|value| {
            let mut failures = Vec::new();
            assumed.iter().for_each(|&node| machine.assume(program, node, &Value::Bool(value)));
            machine.run_nodes(program, guard.candidate(), computed.iter().copied());
            machine.known(guard.columns.iter().copied(), &mut failures);
            machine.retain(program.root(), true, &mut failures);
            bits::retain(&mut failures, &group.broken);
            Tally::of(&failures, &changes)
        })
    }

    pub(super) fn any_changes(&self, columns: impl Iterator<Item = ColumnId>) -> Vec<u64> {
        bits::union(self.block().len, columns.map(|column| &self.guards.changes[&column].0[..]))
    }
}

/// Those of `instants` that have had a change since the one before.
pub fn occasions(instants: &[u64], changes: &[u64]) -> Vec<u64> {
    let mut carry = false;
    let fresh = |(&instants, &changes): (&u64, &u64)| {
        // A change in a gap carries through the gap's ones, into the next instant.
        let sum;
        (sum, carry) = (!instants).carrying_add(changes & !instants, carry);
        (sum | changes) & instants
    };
    instants.iter().zip(changes).map(fresh).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_occasion_needs_a_change_since_the_last() {
        assert_eq!(super::occasions(&[0b0110_0110], &[0b0000_0001]), [0b0000_0010]);
        assert_eq!(super::occasions(&[0b0110_0110], &[0b0101_1001]), [0b0110_0010]);
        assert_eq!(super::occasions(&[1, 0, 6], &[1 << 63, 0, 0]), [0, 0, 2]);
    }
}
