//! What some traces say of one candidate.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::bits;
use crate::round::Merge;
use crate::trace::{Column, match_values};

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

/// How often a signal takes a new value, at some of its instants. It stops counting once that is enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variation {
    /// A hash of the latest value, which is 0 only if there has been none.
    latest: u32,
    pub changes: u32,
}

impl Variation {
    /// Takes in the column's values at `instants`, all of which are known, until it has `enough` changes.
    pub fn observe(&mut self, column: &Column, instants: impl Iterator<Item = usize>, enough: u32) {
        match_values!(column.values(),
            Bits(words) => self.take(instants.map(|at| bits::get(words, at).into()), enough),
            Ints(ints) => self.take(instants.map(|at| i128::from(ints[at]) as u64), enough),
            Real(reals) => self.take(instants.map(|at| reals[at].to_bits()), enough),
        );
    }

    fn take(&mut self, mut values: impl Iterator<Item = u64>, enough: u32) {
        while self.changes < enough
            && let Some(value) = values.next()
        {
            let hash = (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 1;
            self.merge(Self { latest: hash, changes: 0 });
        }
    }
}

/// A signal that has one value in each trace, and another in the next, changes too.
impl Merge for Variation {
    fn merge(&mut self, other: Self) {
        if other.latest != 0 {
            let differs = self.latest != 0 && self.latest != other.latest;
            self.changes = self.changes.saturating_add(other.changes + u32::from(differs));
            self.latest = other.latest;
        }
    }
}
