//! Counts the instants at which a set of columns is known, once for each different set of masks.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::bits;
use crate::error::{Error, Result};
use crate::logic::Covers;
use crate::trace::{Chunk, ColumnId, Table};

/// Numbers the instants at which some columns are all known. 0 is every instant.
pub type Cover = u32;
/// Columns with different masks, rising.
pub type MaskSet = SmallVec<[ColumnId; 4]>;

pub struct Masks<'a> {
    table: &'a Table,
    /// For each column with unknowns, the first that has the same ones.
    leaders: Vec<Option<ColumnId>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    covers: HashMap<MaskSet, Cover>,
    /// The key and the support of each cover.
    counted: Vec<(MaskSet, u64)>,
    inclusions: HashMap<(Cover, Cover), bool>,
    /// Kept for [`Masks::check`], so that the prover's every step need not be fallible.
    failure: Option<Error>,
}

impl<'a> Masks<'a> {
    pub fn new(table: &'a Table) -> Self {
        let mut firsts: HashMap<Vec<Option<&Chunk>>, ColumnId> = HashMap::default();
        let leader = |column: ColumnId| {
            let masks = table.chunks(column).map(Chunk::mask);
            masks.clone().any(|mask| mask.is_some()).then(|| *firsts.entry(masks.collect()).or_insert(column))
        };
        let masks = Self {
            table,
            leaders: (0..table.kinds.len() as ColumnId).map(leader).collect(),
            state: Mutex::default(),
        };
        masks.number(MaskSet::new());
        masks
    }

    /// Equal for columns that have the same masks among them. It takes no lock.
    pub fn set(&self, columns: impl IntoIterator<Item = ColumnId>) -> MaskSet {
        let mut set: MaskSet =
            columns.into_iter().filter_map(|column| self.leaders[column as usize]).collect();
        set.sort_unstable();
        set.dedup();
        set
    }

    pub fn cover(&self, columns: impl IntoIterator<Item = ColumnId>) -> Cover {
        let set = self.set(columns);
        if set.is_empty() { 0 } else { self.number(set) }
    }

    /// Whether there is an instant at which all of `columns` are known.
    pub fn overlap(&self, columns: impl IntoIterator<Item = ColumnId>) -> bool {
        let cover = self.cover(columns);
        cover == 0 || self.support(cover) > 0
    }

    pub fn support(&self, cover: Cover) -> u64 {
        self.state().counted[cover as usize].1
    }

    /// Fails if any count so far could not read its masks.
    pub fn check(&self) -> Result<()> {
        self.state().failure.clone().map_or(Ok(()), Err)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn number(&self, key: MaskSet) -> Cover {
        let State { covers, counted, failure, .. } = &mut *self.state();
        *covers.entry(key).or_insert_with_key(|key| {
            counted.push((key.clone(), self.count(key).map_err(|error| *failure = Some(error)).unwrap_or(0)));
            counted.len() as Cover - 1
        })
    }

    fn count(&self, key: &MaskSet) -> Result<u64> {
        let mut total = 0;
        for block in &self.table.blocks {
            let masks: SmallVec<[&Chunk; 4]> =
                key.iter().filter_map(|&column| block.chunks[column as usize].mask()).collect();
            total += match masks[..] {
                [] => block.len as u64,
                [only] => only.summary().ones,
                _ => {
                    let mut known = bits::full(block.len);
                    for mask in masks {
                        bits::retain(&mut known, bytemuck::cast_slice(mask.load()?.values().bytes()));
                    }
                    bits::count(&known)
                }
            };
        }
        Ok(total)
    }
}

impl Covers for Masks<'_> {
    fn covers(&self, premise: Cover, conclusion: Cover) -> bool {
        if premise == 0 || premise == conclusion {
            return true;
        }
        let both: MaskSet = {
            let state = self.state();
            if let Some(&known) = state.inclusions.get(&(premise, conclusion)) {
                return known;
            }
            [premise, conclusion]
                .iter()
                .flat_map(|&cover| &state.counted[cover as usize].0)
                .copied()
                .collect()
        };
        let enough = self.support(premise) >= self.support(conclusion);
        let included = enough && self.support(self.cover(both)) == self.support(conclusion);
        self.state().inclusions.insert((premise, conclusion), included);
        included
    }
}
