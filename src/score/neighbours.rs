//! The round that finds each signal's neighbours, in an instance too large for all its triples to be tried.
//!
//! A flattened design or a wide table has no hierarchy to say which signals belong together. Their names still
//! tend to, and so do their changes: a result changes with its operands, or just after them.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::Scorer;
use super::workbook::Workbook;
use crate::bits;
use crate::engine::bulk::{Set, WorksheetBuilder};
use crate::error::Result;
use crate::policy::neighbours::{BY_CHANGES, BY_NAME, MOST_SIGNALS, SIGNALS_OF_A_FORMULA};
use crate::round::{Tables, fold};
use crate::space::{Candidate, ClassId, DictionaryId, Pairs, Region, Slot};
use crate::trace::Table;

/// The rows of the table of counts that one worksheet takes.
const ROWS: usize = 64;
/// The cells of that table that one round takes, about. All would need memory in the square of the signals.
const CELLS_OF_A_ROUND: usize = 1 << 20;

/// Which of a region's classes may be in a formula of many signals together.
pub struct Neighbours {
    pub region: Arc<Region>,
    pub pairs: Arc<Pairs>,
}

impl Neighbours {
    /// Whether they keep a candidate of their region from being tried.
    pub fn part(&self, candidate: &Candidate) -> bool {
        let slots =
            candidate.variables.iter().filter_map(|class| self.region.classes.binary_search(class).ok());
        slots.array_combinations().any(|[a, b]: [Slot; 2]| !bits::get(self.pairs.partners(0, a), b.index()))
    }
}

impl Scorer<'_> {
    /// Whether a dictionary is tried only among neighbours, where a region has any.
    pub fn keeps_to_neighbours(&self, dictionary: DictionaryId) -> bool {
        let catalog = &self.space.catalog;
        catalog.dictionaries[dictionary].typed.kinds.len() >= SIGNALS_OF_A_FORMULA
            && !catalog.is_pinned(dictionary)
    }

    /// `None` if the region is small enough for every signal to be tried with every other.
    pub(super) fn neighbours(&self, tables: &dyn Tables, region: &Arc<Region>) -> Result<Option<Neighbours>> {
        let space = self.space;
        let varies = |&slot: &Slot| {
            let class = &space.classes[region.classes[slot]];
            class.is_mined && class.varies()
        };
        let name = |&slot: &Slot| &space.schema.signals[space.classes[region.classes[slot]].leader()].name;
        let slots = region.classes.indices().filter(varies).sorted_by_key(name).collect_vec();
        if slots.len() <= MOST_SIGNALS {
            return Ok(None);
        }
        let classes = slots.iter().map(|&slot| region.classes[slot]).collect_vec();
        let mut circles = Vec::new();
        for band in classes.chunks(CELLS_OF_A_ROUND.div_ceil(classes.len())) {
            let counts = self.coincidences(tables, band, &classes)?;
            let first = circles.len();
            let rows = counts.par_chunks(classes.len()).enumerate();
            circles.par_extend(rows.map(|(row, counts)| self.circle(&classes, first + row, counts)));
        }

        let mut rows = vec![vec![0; bits::words(region.classes.len())]; region.classes.len()];
        let by_changes = circles.iter().flat_map(|circle| circle.iter().copied().array_combinations());
        let by_name = (0..slots.len())
            .flat_map(|own| (own.saturating_sub(BY_NAME)..own).map(move |other| [own, other]));
        for [a, b] in by_changes.chain(by_name).map(|pair| pair.map(|at| slots[at].index())) {
            bits::set(&mut rows[a], b);
            bits::set(&mut rows[b], a);
        }
        let keys = (0..rows.len()).collect_vec();
        let pairs = Pairs::new(&keys, &keys, |&a, &b| bits::get(&rows[a], b));
        Ok(Some(Neighbours { region: region.clone(), pairs }))
    }

    /// One of `classes`, and those whose changes correlate best with its own, as positions among them. A result's
    /// operands need not change with each other, so all in one circle are neighbours.
    fn circle(&self, classes: &[ClassId], own: usize, coincidences: &[u32]) -> Vec<usize> {
        let instants = self.space.instants as f64;
        let share = |at: usize| (self.space.classes[classes[at]].changes as f64 / instants).min(1.0);
        let variance = |at: usize| share(at) * (1.0 - share(at));
        let correlation = |other: usize| {
            let covariance = f64::from(coincidences[other]) / instants - share(own) * share(other);
            let spread = (variance(own) * variance(other)).sqrt();
            if spread > 0.0 { covariance / spread } else { 0.0 }
        };
        let others =
            (0..classes.len()).filter(|&other| other != own).map(|other| (correlation(other), other));
        let closest = others.k_smallest_by(BY_CHANGES, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        closest.map(|(_, other)| other).chain([own]).collect()
    }

    /// For each of the `band` with each of `classes`: how often they change at one instant, or the one just after
    /// the other, whichever is most.
    fn coincidences(&self, tables: &dyn Tables, band: &[ClassId], classes: &[ClassId]) -> Result<Vec<u32>> {
        let space = self.space;
        let has_past = space.layout.delays.contains(&1)
            && classes.iter().all(|&class| space.sources[space.layout.column(class, 1) as usize].is_some());
        let delays: &[[usize; 2]] = if has_past { &[[0, 0], [0, 1], [1, 0]] } else { &[[0, 0]] };
        let worksheet = |rows: &[ClassId]| {
            let mut builder = WorksheetBuilder::default();
            for &[of_rows, of_columns] in delays {
                let [rows, columns] = [(rows, of_rows), (classes, of_columns)].map(|(classes, delay)| {
                    let changes =
                        classes.iter().map(|&class| Set::Changes(space.layout.column(class, delay)));
                    changes.map(|set| builder.set(set)).collect_vec()
                });
                builder.meetings(&rows, &columns);
            }
            builder.finish()
        };
        let workbook = Workbook::new(space, band.par_chunks(ROWS).map(worksheet).collect());

        let cells = delays.len() * band.len() * classes.len();
        let of_trace = |table: &Table| {
            let mut counts = vec![0; cells];
            workbook.answer(self.bulk, table, |_, answers| {
                add(&mut counts, answers.iter().flat_map(|answers| answers.chunks(2)).map(|words| words[1]));
            })?;
            Ok(counts)
        };
        let take = |total: &mut Vec<u32>, own: Vec<u32>| {
            add(total, own.into_iter());
            Ok(())
        };
        let counts = fold(tables, (band, classes), vec![0; cells], of_trace, take)?;

        // A worksheet's tables follow each other.
        let most = |own: &[u32]| {
            let cells = own.len() / delays.len();
            (0..cells).map(|cell| own[cell..].iter().step_by(cells).copied().fold(0, u32::max)).collect_vec()
        };
        Ok(counts.chunks(delays.len() * ROWS * classes.len()).flat_map(most).collect())
    }
}

fn add(total: &mut [u32], more: impl Iterator<Item = u32>) {
    total.iter_mut().zip(more).for_each(|(total, more)| *total = total.saturating_add(more));
}
