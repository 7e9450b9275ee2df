//! Finds the pairs and triples of conditions that were never true together in random tests.

use std::cmp::Reverse;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use crate::logic::Bit;

/// Bounds on the work, here and in the solver.
const MOST_PAIRS: usize = 40_000;
const MOST_TRIPLES: usize = 12_000;
/// The conditions of the design that may join a count's in a triple.
const JOINING_COUNTS: usize = 100;
/// The words in which a pair is true that are looked at before all are.
const SAMPLED_WORDS: usize = 48;

/// A bit that was true at times, and where.
#[derive(Clone, Copy)]
pub struct Condition<'w> {
    pub bit: Bit,
    pub words: &'w [u32],
}

struct Table<'c> {
    conditions: &'c [Condition<'c>],
    /// For each condition, whether it excludes each earlier one.
    exclusions: Vec<Vec<bool>>,
}

/// The first `of_design` conditions are the design's, and the rest speak of counts.
pub fn find(conditions: &[Condition<'_>], of_design: usize) -> Vec<Vec<Bit>> {
    let table = Table::new(conditions);
    let pairs = (0..conditions.len()).flat_map(|b| (0..b).map(move |a| vec![a, b]));
    let pairs = pairs.filter(|pair| table.excludes(pair[0], pair[1])).take(MOST_PAIRS);
    let triples = table.with_counts(of_design).into_iter().chain(table.with_exceptions(of_design));
    let sets = pairs.chain(triples.unique().take(MOST_TRIPLES).map(Vec::from));
    sets.map(|set| set.into_iter().map(|position| conditions[position].bit).collect()).collect()
}

impl<'c> Table<'c> {
    fn new(conditions: &'c [Condition<'c>]) -> Self {
        let row = |(position, own): (usize, &Condition<'_>)| {
            let excludes = |other: &Condition<'_>| own.words.iter().zip(other.words).all(|(a, b)| a & b == 0);
            conditions[..position].iter().map(excludes).collect()
        };
        Self { conditions, exclusions: conditions.par_iter().enumerate().map(row).collect() }
    }

    fn excludes(&self, a: usize, b: usize) -> bool {
        a == b || self.exclusions[a.max(b)][a.min(b)]
    }

    fn has_no_exclusive_pair(&self, [a, b, c]: [usize; 3]) -> bool {
        !self.excludes(a, b) && !self.excludes(a, c) && !self.excludes(b, c)
    }

    fn is_exclusive(&self, triple: [usize; 3]) -> bool {
        let [a, b, c] = triple.map(|position| self.conditions[position].words);
        izip!(a, b, c).all(|(a, b, c)| a & b & c == 0)
    }

    /// A count's condition, and two of the design's.
    fn with_counts(&self, of_design: usize) -> Vec<[usize; 3]> {
        let ending_in = |count: usize| {
            let triples =
                (0..of_design.min(JOINING_COUNTS)).array_combinations().map(move |[a, b]| [a, b, count]);
            triples.filter(|&triple| self.has_no_exclusive_pair(triple) && self.is_exclusive(triple))
        };
        (of_design..self.conditions.len()).into_par_iter().flat_map_iter(ending_in).collect()
    }

    /// Two that exclude each other but for an exception, such as a trap. The third is the commonest that fits.
    fn with_exceptions(&self, of_design: usize) -> Vec<[usize; 3]> {
        let words = |position: usize| self.conditions[position].words;
        let ones =
            |position: usize| words(position).iter().map(|word| word.count_ones() as usize).sum::<usize>();
        let usual = (0..of_design).map(|position| (Reverse(ones(position)), position)).sorted();
        // An exception is rare, so its opposite is true in at least half of the 32 tests of a word.
        let usual = usual.take_while(|&(Reverse(ones), position)| ones >= 16 * words(position).len());
        let usual = usual.map(|(_, position)| position).collect_vec();
        let complete = |a: usize, b: usize| {
            let both = words(a).iter().zip(words(b)).map(|(a, b)| a & b).enumerate();
            let sample = both.filter(|&(_, word)| word != 0).take(SAMPLED_WORDS).collect_vec();
            let fits = |&third: &usize| {
                sample.iter().all(|&(at, word)| words(third)[at] & word == 0)
                    && self.has_no_exclusive_pair([a, b, third])
                    && self.is_exclusive([a, b, third])
            };
            let mut triple = [a, b, usual.iter().copied().find(fits)?];
            triple.sort_unstable();
            Some(triple)
        };
        let ending_in =
            |b: usize| (0..b).filter(move |&a| !self.excludes(a, b)).filter_map(move |a| complete(a, b));
        (0..of_design).into_par_iter().flat_map_iter(ending_in).collect()
    }
}
