//! The observer that counts what accesses would cost on a GPU that runs subgroups in lockstep.

use std::collections::BTreeMap;

use foldhash::HashSet;
use naga::Span;
use serde::Serialize;

use super::observer::{Access, Action, Observer, Space};
use super::source::Source;

const SECTOR_WORDS: usize = 8;
const BANKS: usize = 32;
/// The widest access that one instruction makes.
const VECTOR_WORDS: usize = 4;

/// What one line's loads, stores or updates of one variable cost.
#[derive(Clone, Debug, Serialize)]
pub struct Cost {
    pub line: usize,
    #[serde(skip)]
    pub span: Span,
    pub function: String,
    pub variable: String,
    pub space: Space,
    pub action: Action,
    /// Accesses by single threads.
    pub accesses: u64,
    /// Lanes that did nothing while others of their subgroup made these accesses.
    pub idle_lanes: u64,
    /// In a buffer, the 32-byte sectors that subgroups touched.
    pub sectors: u64,
    /// The sectors that the same bytes would fill, had they lain together.
    pub fewest_sectors: u64,
    /// In workgroup memory, the most words that one request wanted of one bank. 1 is no conflict.
    pub bank_ways: u64,
    /// Whether the counts hold for all inputs, as neither address nor control depends on loaded data.
    pub exact: bool,
}

impl Cost {
    /// Sectors touched over the fewest possible.
    pub fn sector_ratio(&self) -> f64 {
        ratio(self.sectors, self.fewest_sectors)
    }
}

pub fn ratio(sectors: u64, fewest: u64) -> f64 {
    if sectors == 0 { 1.0 } else { sectors as f64 / fewest as f64 }
}

pub struct Costs<'a> {
    source: &'a Source,
    subgroup: usize,
    threads: usize,
    data_dependent: &'a HashSet<usize>,
    /// By line, action and region.
    costs: BTreeMap<(usize, Action, usize), Cost>,
}

impl<'a> Costs<'a> {
    pub fn new(source: &'a Source, subgroup: usize, data_dependent: &'a HashSet<usize>) -> Self {
        Self { source, subgroup, threads: 0, data_dependent, costs: BTreeMap::new() }
    }

    pub fn finish(self) -> Vec<Cost> {
        // An access that this input never reached may share a line with one that it did.
        let lines: HashSet<usize> =
            self.data_dependent.iter().map(|&start| self.source.line_at(start)).collect();
        self.costs.into_values().map(|cost| Cost { exact: !lines.contains(&cost.line), ..cost }).collect()
    }
}

impl Observer for Costs<'_> {
    fn workgroup(&mut self, threads: usize) {
        self.threads = threads;
    }

    fn access(&mut self, access: &Access) {
        if access.space == Space::Thread || access.starts.is_empty() {
            return;
        }
        let (line, size) = (self.source.line(access.span), self.subgroup);
        let cost = self.costs.entry((line, access.action, access.region)).or_insert_with(|| Cost {
            line,
            span: access.span,
            function: access.function.to_owned(),
            variable: access.variable.to_owned(),
            space: access.space,
            action: access.action,
            accesses: 0,
            idle_lanes: 0,
            sectors: 0,
            fewest_sectors: 0,
            bank_ways: 0,
            exact: true,
        });
        for lanes in access.starts.chunk_by(|a, b| a.0 / size == b.0 / size) {
            let present = size.min(self.threads - lanes[0].0 / size * size);
            cost.accesses += lanes.len() as u64;
            cost.idle_lanes += (present - lanes.len()) as u64;
            for words in access.words.chunk_by(|a, b| a / VECTOR_WORDS == b / VECTOR_WORDS) {
                if access.space == Space::Workgroup {
                    cost.bank_ways = cost.bank_ways.max(bank_ways(lanes, words));
                } else {
                    let touched = distinct(lanes, words);
                    cost.sectors +=
                        touched.chunk_by(|a, b| a / SECTOR_WORDS == b / SECTOR_WORDS).count() as u64;
                    cost.fewest_sectors += touched.len().div_ceil(SECTOR_WORDS) as u64;
                }
            }
        }
    }
}

/// The words that the lanes touch, in order and once each.
fn distinct(lanes: &[(usize, usize)], words: &[usize]) -> Vec<usize> {
    let mut touched: Vec<_> =
        lanes.iter().flat_map(|(_, start)| words.iter().map(move |word| start + word)).collect();
    touched.sort_unstable();
    touched.dedup();
    touched
}

/// The banks serve as many lanes at a time as they have words for, and one word to any number of them.
fn bank_ways(lanes: &[(usize, usize)], words: &[usize]) -> u64 {
    let together = BANKS / words.len().next_power_of_two();
    let ways = lanes.chunk_by(|a, b| a.0 / together == b.0 / together).flat_map(|lanes| {
        let mut wanted = [0; BANKS];
        distinct(lanes, words).into_iter().for_each(|word| wanted[word % BANKS] += 1);
        wanted
    });
    ways.max().unwrap_or(0)
}
