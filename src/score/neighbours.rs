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
use crate::engine::bulk::{Set, SetId, WorksheetBuilder};
use crate::error::Result;
use crate::policy::neighbours::{BY_CHANGES, BY_NAME, MOST_SIGNALS, SIGNALS_OF_A_FORMULA};
use crate::round::{Tables, fold};
use crate::space::{Candidate, ClassId, DictionaryId, Pairs, Region, Slot};
use crate::trace::Table;

/// The rows of the table of counts that one worksheet takes.
const ROWS: usize = 64;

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

/// For each class, how often it changes with each class, and how often just after each.
struct Coincidences {
    classes: usize,
    delays: usize,
    instants: f64,
    counts: Vec<u32>,
}

impl Coincidences {
    fn count(&self, row: usize, delay: usize, column: usize) -> f64 {
        self.counts[(row * self.delays + delay) * self.classes + column].into()
    }

    /// The correlation of their changes, at whichever delay it is highest.
    fn closeness(&self, a: usize, b: usize) -> f64 {
        let [share_a, share_b] = [a, b].map(|own| self.count(own, 0, own) / self.instants);
        let counts = (0..self.delays).flat_map(|delay| [self.count(a, delay, b), self.count(b, delay, a)]);
        let together = counts.fold(0.0, f64::max) / self.instants;
        let spread = (share_a * (1.0 - share_a) * share_b * (1.0 - share_b)).sqrt();
        if spread > 0.0 { (together - share_a * share_b) / spread } else { 0.0 }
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
        let coincidences =
            self.coincidences(tables, &slots.iter().map(|&slot| region.classes[slot]).collect_vec())?;
        // A result's operands need not change with each other, so all that are close to one signal are neighbours.
        let circle = |own: usize| {
            let others = (0..slots.len()).filter(|&other| other != own);
            let others = others.map(|other| (coincidences.closeness(own, other), other));
            let closest = others.k_smallest_by(BY_CHANGES, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            closest.map(|(_, other)| other).chain([own]).collect_vec()
        };
        let circles: Vec<Vec<usize>> = (0..slots.len()).into_par_iter().map(circle).collect();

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

    fn coincidences(&self, tables: &dyn Tables, classes: &[ClassId]) -> Result<Coincidences> {
        let space = self.space;
        let has_past = space.layout.delays.contains(&1)
            && classes.iter().all(|&class| space.sources[space.layout.column(class, 1) as usize].is_some());
        let delays = 1 + usize::from(has_past);
        let worksheet = |rows: &[ClassId]| {
            let mut builder = WorksheetBuilder::default();
            let mut changes = |(delay, &class)| builder.set(Set::Changes(space.layout.column(class, delay)));
            let rows: Vec<SetId> = (0..1).cartesian_product(rows).map(&mut changes).collect();
            let columns: Vec<SetId> = (0..delays).cartesian_product(classes).map(&mut changes).collect();
            builder.meetings(&rows, &columns);
            builder.finish()
        };
        let workbook = Workbook::new(space, classes.par_chunks(ROWS).map(worksheet).collect());

        let nothing = vec![0u32; delays * classes.len() * classes.len()];
        let of_trace = |table: &Table| {
            let mut counts = nothing.clone();
            workbook.answer(self.bulk, table, |_, answers| {
                add(&mut counts, answers.iter().flat_map(|answers| answers.chunks(2)).map(|words| words[1]));
            })?;
            Ok(counts)
        };
        let take = |total: &mut Vec<u32>, own: Vec<u32>| {
            add(total, own.into_iter());
            Ok(())
        };
        let counts = fold(tables, classes, nothing.clone(), of_trace, take)?;
        Ok(Coincidences { classes: classes.len(), delays, instants: space.instants as f64, counts })
    }
}

fn add(total: &mut [u32], more: impl Iterator<Item = u32>) {
    total.iter_mut().zip(more).for_each(|(total, more)| *total = total.saturating_add(more));
}
