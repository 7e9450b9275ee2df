//! The round that counts how often each candidate's flags turn it on while all its signals are known.
//!
//! The census looks at signals in pairs. In a design with many unknowns that leaves a great many formulas
//! such as `g -> u == v + w`, in which any two signals are at times known together, but never all. They
//! hold for want of a test, so a scan would have to take each through all the traces.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Scorer;
use super::workbook::Workbook;
use crate::engine::bulk::{Answer, Set, Worksheet, WorksheetBuilder};
use crate::error::Result;
use crate::parallel::retain_in_parallel;
use crate::round::{Merge, Tables, round};
use crate::space::Candidate;
use crate::trace::{ColumnId, Table};

/// The candidates whose triggers one task gathers.
const SHARE: usize = 1 << 14;

/// The instants at which some flags have given values, and some columns are known. Many candidates share one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Trigger {
    flags: SmallVec<[(ColumnId, bool); 2]>,
    known: SmallVec<[ColumnId; 4]>,
}

#[derive(Serialize, Deserialize)]
struct Firings(u64);

impl Merge for Firings {
    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Scorer<'_> {
    /// Drops the candidates that fire too seldom to have evidence, whether they hold or not.
    pub(super) fn retain_firing(&self, tables: &dyn Tables, candidates: &mut Vec<Candidate>) -> Result<()> {
        let distinct = |share: &[Candidate]| -> HashSet<Trigger> {
            share.iter().filter_map(|candidate| self.trigger(candidate)).collect()
        };
        let mut triggers: Vec<Trigger> = candidates.par_chunks(SHARE).flat_map_iter(distinct).collect();
        triggers.par_sort_unstable();
        triggers.dedup();
        if triggers.is_empty() {
            return Ok(());
        }

        let (worksheets, places): (Vec<_>, Vec<_>) =
            triggers.par_chunks(16 * self.bulk.worksheet_size()).map(worksheet).unzip();
        let workbook = Workbook::new(self.space, worksheets);
        let of_trace = |table: &Table| {
            let mut firings = triggers.iter().map(|_| Firings(0)).collect_vec();
            workbook.answer(self.bulk, table, |_, answers| {
                let counts = places.iter().zip(answers).flat_map(|(places, answers)| {
                    places.iter().map(|place| u64::from(place.of(answers)[0]))
                });
                firings.iter_mut().zip(counts).for_each(|(firings, count)| firings.0 += count);
            })?;
            Ok(firings)
        };
        let firings = round(tables, &triggers, of_trace)?.unwrap_or_default();

        let firings: HashMap<&Trigger, u64> = triggers.iter().zip(firings.iter().map(|it| it.0)).collect();
        // Chance cannot be expected to break a formula more often than it is tested.
        let is_enough = |trigger: Trigger| firings.get(&trigger).is_some_and(|&count| count as f64 >= self.policy.evidence());
        retain_in_parallel(candidates, |candidate| self.trigger(candidate).is_none_or(is_enough));
        Ok(())
    }

    /// `None` unless the candidate has both flags and a literal that they guard.
    fn trigger(&self, candidate: &Candidate) -> Option<Trigger> {
        let layout = &self.space.layout;
        let literals = self.measures[candidate.dictionary].literals.iter().map(|own| &own.literal);
        let flags: SmallVec<_> = literals
            .clone()
            .filter_map(|literal| {
                layout.operands(&literal.formula, &candidate.variables).next().zip(literal.false_when)
            })
            .collect();
        if flags.is_empty() || flags.len() == literals.len() {
            return None;
        }
        let columns = layout.operands(&self.space.dictionary(candidate).typed.formula, &candidate.variables);
        Some(Trigger { flags, known: self.space.masks.representatives(columns) })
    }
}

fn worksheet(triggers: &[Trigger]) -> (Worksheet, Vec<Answer>) {
    let mut builder = WorksheetBuilder::default();
    let ask = |trigger: &Trigger| {
        let levels = trigger.flags.iter().map(|&(column, value)| Set::Level(column, value));
        let sets = levels.chain(trigger.known.iter().map(|&column| Set::Known(column)));
        let sets = sets.map(|set| builder.set(set)).collect_vec();
        builder.fresh(&sets, &[])
    };
    let places = triggers.iter().map(ask).collect();
    (builder.finish(), places)
}
