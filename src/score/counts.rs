//! What some traces say of one candidate.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::engine::bulk::Variation;
use crate::round::Merge;

/// Figures are kept in fixed point, as sums of reals would depend on their order.
const UNIT: f64 = 256.0;

/// What a figure counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The failures to expect if one literal had nothing to do with the others.
    Chance,
    /// The times that a literal was tested with something new since the last.
    Occasions,
    /// The occasions that fail when one signal gets its values from other instants.
    Shuffled,
    /// The occasions on which two numbers differ.
    Differing,
    /// The occasions on which a bound, or one member of a set, is reached.
    Arrivals,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// In the order in which the candidate's measures are taken. Those at the end may be missing, and are 0.
    figures: SmallVec<[u32; 10]>,
    /// For each operand of its relations, how that changes where the relation is tested.
    pub variations: SmallVec<[Variation; 3]>,
    /// The instants at which just one literal is true. Of two clauses, the one that implies the other has more.
    pub tight: u64,
}

impl Counts {
    pub fn add(&mut self, place: usize, amount: f64) {
        if self.figures.len() <= place {
            self.figures.resize(place + 1, 0);
        }
        self.figures[place] = self.figures[place].saturating_add((amount * UNIT + 0.5) as u32);
    }

    pub fn figure(&self, place: usize) -> f64 {
        self.figures.get(place).map_or(0.0, |&figure| f64::from(figure) / UNIT)
    }
}

impl Merge for Counts {
    fn merge(&mut self, other: Self) {
        (0..other.figures.len()).for_each(|place| self.add(place, other.figure(place)));
        self.variations.resize(self.variations.len().max(other.variations.len()), Variation::default());
        self.variations.iter_mut().zip(other.variations).for_each(|(own, other)| own.merge(other));
        self.tight += other.tight;
    }
}

impl Merge for Variation {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

/// Among the instants of a segment at which a literal is known: the share at which it is false, and false with news.
#[derive(Clone, Copy)]
pub struct Rates {
    false_share: f64,
    fresh_share: f64,
}

impl Rates {
    pub fn new(known: u64, failures: u64, fresh_failures: u64) -> Self {
        let instants = known.max(1) as f64;
        Self { false_share: failures as f64 / instants, fresh_share: fresh_failures as f64 / instants }
    }

    /// How many times it would be false at one of some unrelated `instants`, of which `fresh` bring news.
    /// A failure counts only if either side has news, so that a long idle stretch is one failure.
    pub fn expected_failures(self, instants: u64, fresh: u64) -> f64 {
        fresh as f64 * self.false_share + (instants - fresh) as f64 * self.fresh_share
    }
}
