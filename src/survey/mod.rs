//! The first round of mining: each signal's range, and which signals are equal or opposite throughout.

mod partition;

pub use partition::Group;

use foldhash::HashMap;
use index_vec::IndexVec;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::bits;
use crate::derive::Segments;
use crate::error::Result;
use crate::round::{Merge, round};
use crate::schema::{SignalId, Source};
use crate::trace::{Chunk, ColumnId, Summary, Table};
use crate::traces::Recording;
use crate::value::Kind;
use partition::Partition;

/// What the chosen instants of some traces show.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    pub instants: u64,
    pub summaries: IndexVec<SignalId, Summary>,
    /// How often each signal differs from the instant before, if that was asked for.
    pub changes: IndexVec<SignalId, u64>,
    /// For each signal that stays known once it is, the most instants that it took to get there in a trace.
    pub unknown_until: IndexVec<SignalId, Option<u64>>,
    /// Signals with equal values and equal unknowns.
    values: Partition,
    /// For each signal, the group of those that are true just where it is false.
    opposites: IndexVec<SignalId, Option<Group>>,
    /// Signals that are unknown at the same instants.
    masks: Partition,
}

/// What a survey looks at.
#[derive(Clone, Copy)]
pub struct Questions<'a> {
    /// The delays at which formulas read signals, rising from 0.
    pub delays: &'a [usize],
    pub counts_changes: bool,
}

impl Survey {
    /// `None` if no trace has an instant left.
    pub fn of(recording: Recording<'_>, questions: Questions<'_>) -> Result<Option<Self>> {
        // Without `--when`, `past` sees only chosen instants, so what is equal now was equal then.
        let delays = if recording.conditions.when.is_some() { questions.delays } else { &[0] };
        let signals = recording.schema.signals.indices();
        let sources =
            delays.iter().cartesian_product(signals).map(|(&delay, signal)| Some(Source::at(signal, delay)));
        let tables = recording.tables(sources.collect());
        round(&tables, questions.counts_changes, |table| {
            Self::of_trace(table, recording.schema.signals.len(), questions.counts_changes)
        })
    }

    /// `table` has a column for each of the signals, and then again for each further delay.
    pub fn of_trace(table: &Table, signals: usize, counts_changes: bool) -> Result<Self> {
        let chunks = |signal: SignalId| {
            let columns = (signal.index()..table.kinds.len()).step_by(signals);
            columns.flat_map(|column| table.chunks(column as ColumnId)).collect_vec()
        };
        let all = || (0..signals).map(SignalId::new);
        // The store keeps equal chunks once, so this compares values exactly.
        let values = Partition::by(all().map(chunks));
        let masks =
            Partition::by(all().map(|signal| chunks(signal).into_iter().map(Chunk::mask).collect_vec()));
        let summaries: IndexVec<SignalId, Summary> =
            all().map(|signal| table.summary(signal.raw())).collect();

        // Opposites are true on complementary numbers of instants, which few pairs are.
        let flags = all().filter(|signal| table.kinds[signal.index()] == Kind::Boolean);
        let flags = flags.unique_by(|&flag| values.group(flag)).collect_vec();
        let by_ones = flags.iter().into_group_map_by(|&&flag| (masks.group(flag), summaries[flag].ones));
        let mut opposite_groups: HashMap<Group, Group> = HashMap::default();
        for &flag in &flags {
            let Summary { known, ones, .. } = summaries[flag];
            for &&other in by_ones.get(&(masks.group(flag), known - ones)).into_iter().flatten() {
                if other <= flag && are_opposite(&chunks(flag), &chunks(other))? {
                    opposite_groups.insert(values.group(flag), values.group(other));
                    opposite_groups.insert(values.group(other), values.group(flag));
                    break;
                }
            }
        }
        let opposites = all().map(|signal| opposite_groups.get(&values.group(signal)).copied()).collect();

        let changes = if counts_changes { count_changes(table, &values)? } else { IndexVec::new() };
        let until = |signal: SignalId| unknown_until(table, signal.raw(), summaries[signal].known);
        let unknown_until = all().map(until).try_collect()?;
        Ok(Self { instants: table.instants(), summaries, changes, unknown_until, values, opposites, masks })
    }

    /// The same for signals with equal values and equal unknowns.
    pub fn values(&self, signal: SignalId) -> Group {
        self.values.group(signal)
    }

    /// The [`Survey::values`] of a flag's opposite, if it has one.
    pub fn opposite(&self, signal: SignalId) -> Option<Group> {
        self.opposites[signal]
    }

    /// The same for signals that are unknown at the same instants.
    pub fn mask(&self, signal: SignalId) -> Group {
        self.masks.group(signal)
    }

    pub fn has_unknowns(&self, signal: SignalId) -> bool {
        self.summaries[signal].known < self.instants
    }
}

impl Merge for Survey {
    fn merge(&mut self, other: Self) {
        self.instants += other.instants;
        self.summaries.iter_mut().zip(&other.summaries).for_each(|(own, other)| own.merge(other));
        self.changes.iter_mut().zip(other.changes).for_each(|(own, other)| *own += other);
        for (own, other) in self.unknown_until.iter_mut().zip(other.unknown_until) {
            *own = own.zip(other).map(|(own, other)| own.max(other));
        }
        self.masks.refine(&other.masks);
        let joint_groups = self.values.refine(&other.values);
        for (own, other) in self.opposites.iter_mut().zip(other.opposites) {
            *own = own.zip(other).and_then(|both| joint_groups.get(&both).copied());
        }
    }
}

/// The instants before a column is first known, if it is never unknown after that.
fn unknown_until(table: &Table, column: ColumnId, known: u64) -> Result<Option<u64>> {
    let mut first_known = table.instants();
    if let Some(block) = table.blocks.iter().find(|block| block.chunks[column as usize].summary().known > 0) {
        let mask = block.chunks[column as usize].mask().map(Chunk::load).transpose()?;
        first_known = block.start + mask.and_then(|mask| bits::first(mask.words())).unwrap_or(0) as u64;
    }
    Ok((first_known + known == table.instants()).then_some(first_known))
}

fn are_opposite(a: &[&Chunk], b: &[&Chunk]) -> Result<bool> {
    let counts_agree = |(a, b): (&&Chunk, &&Chunk)| a.summary().ones + b.summary().ones == a.summary().known;
    if !a.iter().zip(b).all(counts_agree) {
        return Ok(false);
    }
    for (a, b) in a.iter().zip(b) {
        // The counts add up, so the two are opposite if they are never both true.
        if bits::meet(a.load()?.words(), b.load()?.words()) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn count_changes(table: &Table, values: &Partition) -> Result<IndexVec<SignalId, u64>> {
    let firsts = values.firsts().collect_vec();
    let mut by_group: IndexVec<Group, u64> = firsts.iter().map(|_| 0).collect();
    for segment in Segments::new(table, firsts.iter().map(|signal| signal.raw())) {
        let segment = segment?;
        for (count, signal) in by_group.iter_mut().zip(&firsts) {
            // The start of a trace is no change.
            *count += bits::count(&segment.changes[signal.index()]) - u64::from(segment.start == 0);
        }
    }
    Ok(values.groups().map(|group| by_group[group]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn only_what_every_trace_shows_survives_a_merge_in_any_order() {
        let traces =
            ["a,b,c,d\n0,0,1,1\n1,1,0,0\n", "a,b,c,d\n1,1,0,1\n1,1,0,0\n0,0,1,x\n"].map(testing::trace);
        let merged = |order: [usize; 2]| {
            let [mut first, second] = order.map(|at| Survey::of_trace(&traces[at].table, 4, true).unwrap());
            first.merge(second);
            first
        };
        let survey = merged([0, 1]);
        assert_eq!(survey, merged([1, 0]));

        let [a, b, c, d] = [0, 1, 2, 3].map(SignalId::new);
        assert!(survey.values(a) == survey.values(b) && survey.values(c) != survey.values(d));
        assert_eq!((survey.opposite(a), survey.opposite(d)), (Some(survey.values(c)), None));
        assert!(survey.mask(a) == survey.mask(c) && survey.mask(a) != survey.mask(d));
        assert_eq!((survey.instants, survey.changes[a]), (5, 2));
    }
}
