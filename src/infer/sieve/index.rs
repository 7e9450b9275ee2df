//! Looks a variable's signals up by a hash of their values. A hash only proposes.

use foldhash::HashMap;
use itertools::Itertools;

use crate::bits;

/// Signals with unknowns have no one hash, so hashes cover a window in which most signals have none.
pub struct Index {
    pub window: Vec<u64>,
    by_hash: HashMap<u64, Vec<usize>>,
    /// Positions in the domain that are not known throughout the window, and are always proposed.
    others: Vec<usize>,
}

impl Index {
    /// An empty index whose window suits columns with these `masks`, over `len` instants.
    pub fn new<'m>(len: usize, masks: impl Iterator<Item = &'m Vec<u64>>) -> Self {
        let mut window = bits::full(len);
        for mask in masks.sorted_by_cached_key(|mask| std::cmp::Reverse(bits::count(mask))) {
            let mut narrower = window.clone();
            bits::retain(&mut narrower, mask);
            if 2 * bits::count(&narrower) >= len as u64 {
                window = narrower;
            }
        }
        Self { window, by_hash: HashMap::default(), others: Vec::new() }
    }

    pub fn is_covered_by(&self, known: &[u64]) -> bool {
        self.window.iter().zip(known).all(|(window, known)| window & !known == 0)
    }

    pub fn insert(&mut self, position: usize, known: &[u64], hash: u64) {
        if self.is_covered_by(known) { self.by_hash.entry(hash).or_default() } else { &mut self.others }
            .push(position);
    }

    /// The positions that may have any of these hashes.
    pub fn propose(&self, hashes: impl IntoIterator<Item = u64>, out: &mut Vec<usize>) {
        out.clone_from(&self.others);
        hashes.into_iter().for_each(|hash| out.extend(self.by_hash.get(&hash).into_iter().flatten()));
    }
}
