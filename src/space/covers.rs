//! Where formulas are tested, which is where all the columns that they read are known.
//!
//! Columns that are unknown at the same instants share a *mask*. The masks of a formula's columns are
//! its *cover*, and each different cover is counted once.

use std::sync::Arc;

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Candidate, ClassId, Classes, Layout, Space};
use crate::bits;
use crate::error::Result;
use crate::logic::{CoverId, Coverage};
use crate::round::{Merge, Tables, round};
use crate::schema::Source;
use crate::trace::{Block, Column, ColumnId, Table};

define_index_type! {
    pub struct MaskId = u32;
}

/// Different masks, rising.
type Cover = SmallVec<[MaskId; 4]>;

pub struct Masks {
    /// `None` for a column that is always known.
    of_column: Vec<Option<MaskId>>,
    /// A column that has each mask.
    columns: IndexVec<MaskId, ColumnId>,
    instants: u64,
}

impl Masks {
    pub(super) fn new(
        classes: &Classes,
        layout: &Layout<ClassId>,
        sources: &[Option<Source>],
        instants: u64,
    ) -> Self {
        let keys = layout.columns().zip(sources).map(|((id, delay), source)| {
            // What comes before a trace is unknown, so a delayed column always has a mask.
            let has_unknowns = delay > 0 || classes[id].summary.known < instants;
            has_unknowns.then(|| source.as_ref().map(|_| (classes[id].mask, delay)))
        });
        Self::by_keys(keys, instants)
    }

    /// The masks of one table's columns.
    pub fn of_table(table: &Table) -> Self {
        let key = |column: ColumnId| {
            let masks = table.chunks(column).map(|chunk| chunk.mask()).collect_vec();
            masks.iter().any(Option::is_some).then_some(masks)
        };
        Self::by_keys((0..table.kinds.len() as ColumnId).map(key), table.instants())
    }

    /// For tables of so many columns, of whose unknowns nothing is known.
    pub fn one_for_each(columns: usize, instants: u64) -> Self {
        Self::by_keys((0..columns).map(Some), instants)
    }

    fn by_keys<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = Option<K>>, instants: u64) -> Self {
        let mut ids = HashMap::default();
        let mut columns = IndexVec::new();
        let id = |(key, column): (Option<K>, ColumnId)| {
            Some(*ids.entry(key?).or_insert_with(|| columns.push(column)))
        };
        let of_column = keys.zip(0..).map(id).collect();
        Self { of_column, columns, instants }
    }

    pub fn of(&self, column: ColumnId) -> Option<MaskId> {
        self.of_column[column as usize]
    }

    /// As few columns as are all known just where `columns` are. Equal covers give equal columns.
    pub fn representatives(&self, columns: impl IntoIterator<Item = ColumnId>) -> SmallVec<[ColumnId; 4]> {
        self.cover(columns).into_iter().map(|mask| self.columns[mask]).collect()
    }

    fn cover(&self, columns: impl IntoIterator<Item = ColumnId>) -> Cover {
        let mut cover: Cover = columns.into_iter().filter_map(|column| self.of(column)).collect();
        cover.sort_unstable();
        cover.dedup();
        cover
    }

    /// Each mask as a boolean column, or `None` if it hides nothing in this block.
    fn load(&self, block: &Block) -> Result<IndexVec<MaskId, Option<Arc<Column>>>> {
        self.columns
            .iter()
            .map(|&column| block.chunks[column as usize].mask().map(|mask| mask.load()).transpose())
            .collect()
    }
}

/// For each mask, the masks that are known with it at some instant.
#[derive(Default, Serialize, Deserialize)]
pub struct Overlaps(IndexVec<MaskId, Vec<u64>>);

impl Overlaps {
    pub fn of_trace(masks: &Masks, table: &Table) -> Result<Self> {
        let count = masks.columns.len();
        let mut rows = vec![vec![0; bits::words(count)]; count];
        for block in table.blocks.iter().filter(|_| count > 0) {
            let loaded = masks.load(block)?;
            let everywhere = bits::full(block.len);
            let known = loaded
                .iter()
                .map(|mask| mask.as_ref().map_or(&everywhere[..], |mask| mask.words()))
                .collect_vec();
            rows.par_iter_mut().zip(&known).with_min_len(16).for_each(|(row, own)| {
                for (other, theirs) in known.iter().enumerate() {
                    if !bits::get(row, other) && own.iter().zip(*theirs).any(|(a, b)| a & b != 0) {
                        bits::set(row, other);
                    }
                }
            });
        }
        Ok(Self(rows.into()))
    }

    /// Whether columns with these masks are ever known together.
    pub fn meet(&self, a: Option<MaskId>, b: Option<MaskId>) -> bool {
        a.or(b).zip(b.or(a)).is_none_or(|(a, b)| bits::get(&self.0[a], b.index()))
    }
}

impl Merge for Overlaps {
    fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| bits::include(own, other));
    }
}

/// What some traces say of one cover.
#[derive(Serialize, Deserialize)]
struct Count {
    /// The instants at which all its masks are known.
    support: u64,
    /// As set bits, the masks that are known at all of those.
    known_throughout: Vec<u64>,
}

impl Merge for Count {
    fn merge(&mut self, other: Self) {
        self.support += other.support;
        bits::retain(&mut self.known_throughout, &other.known_throughout);
    }
}

/// Some covers, counted over all traces.
pub struct Covers<'a> {
    masks: &'a Masks,
    ids: HashMap<Cover, CoverId>,
    covers: IndexVec<CoverId, Cover>,
    counts: IndexVec<CoverId, Count>,
}

impl<'a> Covers<'a> {
    /// Those of `candidates`, and those that they have one instant later, where the prover also uses them.
    pub fn of_candidates<'c>(
        space: &'a Space,
        tables: &dyn Tables,
        candidates: impl Iterator<Item = &'c Candidate>,
    ) -> Result<Self> {
        let columns = candidates.flat_map(|candidate| {
            let formula = &space.dictionary(candidate).typed.formula;
            let own: SmallVec<[ColumnId; 6]> = space.layout.operands(formula, &candidate.variables).collect();
            std::iter::once(own).chain(super::reducer::earlier_columns(space, candidate))
        });
        Self::count(&space.masks, tables, columns)
    }

    /// The covers of these sets of columns. It takes a round, unless no column has unknowns.
    pub fn count(
        masks: &'a Masks,
        tables: &dyn Tables,
        columns: impl Iterator<Item = impl IntoIterator<Item = ColumnId>>,
    ) -> Result<Self> {
        let mut covers: IndexVec<CoverId, Cover> = IndexVec::from(vec![Cover::new()]);
        let mut ids = HashMap::from_iter([(Cover::new(), CoverId::new(0))]);
        let mut counts = vec![Count { support: masks.instants, known_throughout: Vec::new() }];
        if !masks.columns.is_empty() {
            for cover in columns.map(|columns| masks.cover(columns)) {
                ids.entry(cover).or_insert_with_key(|cover| covers.push(cover.clone()));
            }
            counts =
                round(tables, &covers.raw, |table| count_in(masks, table, &covers.raw))?.unwrap_or_default();
        }
        Ok(Self { masks, ids, covers, counts: counts.into() })
    }

    /// `columns` are a set that was counted.
    pub fn id(&self, columns: impl IntoIterator<Item = ColumnId>) -> CoverId {
        self.ids[&self.masks.cover(columns)]
    }

    pub fn support(&self, cover: CoverId) -> u64 {
        self.counts[cover].support
    }

    /// Whether a column is known at every instant of a cover.
    pub fn is_known_throughout(&self, column: ColumnId, cover: CoverId) -> bool {
        self.masks.of(column).is_none_or(|mask| bits::get(&self.counts[cover].known_throughout, mask.index()))
    }
}

impl Coverage for Covers<'_> {
    fn covers(&self, premise: CoverId, conclusion: CoverId) -> bool {
        let known = &self.counts[conclusion].known_throughout;
        self.covers[premise].iter().all(|mask| bits::get(known, mask.index()))
    }
}

fn count_in(masks: &Masks, table: &Table, covers: &[Cover]) -> Result<Vec<Count>> {
    let fresh = |_| Count { support: 0, known_throughout: bits::full(masks.columns.len()) };
    let mut counts = covers.iter().map(fresh).collect_vec();
    for block in &table.blocks {
        let loaded = masks.load(block)?;
        counts.par_iter_mut().zip(covers).with_min_len(64).for_each(|(count, cover)| {
            let mut known = bits::full(block.len);
            cover
                .iter()
                .flat_map(|&mask| &loaded[mask])
                .for_each(|mask| bits::retain(&mut known, mask.words()));
            count.support += bits::count(&known);
            for (index, mask) in loaded.iter().enumerate() {
                let hides_some =
                    |mask: &Arc<Column>| known.iter().zip(mask.words()).any(|(own, other)| own & !other != 0);
                if bits::get(&count.known_throughout, index) && mask.as_ref().is_some_and(hides_some) {
                    bits::clear(&mut count.known_throughout, index);
                }
            }
        });
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn a_premise_covers_only_what_it_covers_in_every_trace() {
        let first = testing::trace("a,b,c\n1,1,1\nx,1,x\n1,x,x\n").table;
        let second = testing::trace("a,b,c\n1,x,1\n1,1,x\n").table;
        let masks = Masks::of_table(&first);
        let sets = [vec![0], vec![1], vec![2], vec![0, 1]];
        let count = |tables: &dyn Tables| Covers::count(&masks, tables, sets.iter().cloned()).unwrap();

        let alone = count(&first);
        let [a, b, c, both] = sets.clone().map(|set| alone.id(set));
        assert!(alone.covers(b, c) && alone.covers(c, both) && !alone.covers(a, b));
        let together = count(&vec![first.clone(), second]);
        assert!(together.covers(a, c) && !together.covers(b, c) && !together.covers(c, both));
        assert_eq!([a, b, c, both].map(|cover| together.support(cover)), [4, 3, 2, 2]);
    }
}
