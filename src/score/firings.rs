//! The round that counts how often each candidate's flags turn it on while all its signals are known.
//!
//! The census looks at signals in pairs. In a design with many unknowns that leaves a great many formulas
//! such as `g -> u == v + w`, in which any two signals are at times known together, but never all. They
//! hold for want of a test, so a scan would have to take each through all the traces.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Scorer;
use crate::bits;
use crate::error::Result;
use crate::round::{Merge, Tables, round};
use crate::space::Candidate;
use crate::trace::{Block, ColumnId, Table};

/// The instants at which some flags have given values, and some columns are known. Many candidates share one.
#[derive(Clone, PartialEq, Eq, Hash)]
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
    pub fn retain_testable(&self, tables: &dyn Tables, candidates: &mut Vec<Candidate>) -> Result<()> {
        let mut triggers: Vec<Trigger> = Vec::new();
        let mut positions: HashMap<Trigger, usize> = HashMap::default();
        let mut position_of = |trigger: Trigger| {
            *positions.entry(trigger).or_insert_with_key(|trigger| {
                triggers.push(trigger.clone());
                triggers.len() - 1
            })
        };
        let own =
            candidates.iter().map(|candidate| self.trigger(candidate).map(&mut position_of)).collect_vec();
        if triggers.is_empty() {
            return Ok(());
        }

        let firings = round(tables, &triggers, |table| count(table, &triggers))?.unwrap_or_default();
        // Chance cannot be expected to break a formula more often than it is tested.
        let is_enough = |position: usize| firings[position].0 as f64 >= self.policy.evidence();
        let mut own = own.into_iter();
        candidates.retain(|_| own.next().flatten().is_none_or(is_enough));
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

fn count(table: &Table, triggers: &[Trigger]) -> Result<Vec<Firings>> {
    let in_trace = |trigger: &Trigger| {
        let in_blocks = table.blocks.iter().map(|block| count_in_block(block, trigger));
        in_blocks.sum::<Result<u64>>().map(Firings)
    };
    triggers.par_iter().with_min_len(64).map(in_trace).collect()
}

fn count_in_block(block: &Block, trigger: &Trigger) -> Result<u64> {
    let mut instants = bits::full(block.len);
    for &(column, value) in &trigger.flags {
        let flag = block.chunks[column as usize].load()?;
        let flip = if value { 0 } else { !0 };
        instants.iter_mut().zip(flag.words()).for_each(|(instants, word)| *instants &= word ^ flip);
    }
    for mask in trigger.known.iter().filter_map(|&column| block.chunks[column as usize].mask()) {
        bits::retain(&mut instants, mask.load()?.words());
    }
    Ok(bits::count(&instants))
}
