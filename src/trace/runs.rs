//! Makes a column from the instants at which a signal changes.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use fearless_simd::dispatch;

use super::column::{Column, Integer, Values, match_values, narrow, normalize_mask};
use super::squeeze::{Packed, expand};
use super::summary::Summary;
use crate::{bits, simd};

/// A column as values that each last until the next one starts. Neighbours may be equal.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    pub len: usize,
    /// A set bit for the first instant, and for each other at which a run starts. Those past `len` are ignored.
    pub starts: Vec<u64>,
    /// One for each start.
    pub values: Cow<'a, [u64]>,
    /// A set bit for each known instant; `None` means all. A run is wholly known or wholly unknown.
    pub known: Option<Vec<u64>>,
    pub encoding: Encoding,
}

/// What the 64 bits of a run's value mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Unsigned,
    Signed,
    Real,
}

impl Runs<'_> {
    /// The column as a store holds it. Integers that seldom change never take a place for each instant.
    pub(super) fn pack(mut self, squeezes: bool) -> Packed {
        let len = self.len;
        bits::truncate(&mut self.starts, len);
        let runs = bits::count(&self.starts) as usize;
        if runs < self.values.len() {
            self.values.to_mut().truncate(runs);
        }
        let (known, count) = normalize_mask(len, self.known.take());
        if count == 0 {
            return Packed::new(Column::unknown(len), squeezes);
        }
        let (min, max) = match self.encoding {
            Encoding::Unsigned => self.simplify::<u64>(known.as_deref()),
            Encoding::Signed => self.simplify::<i64>(known.as_deref()),
            Encoding::Real => {
                let reals = expand(&self.starts, &self.values);
                let column = Column::from_reals(bytemuck::cast_slice(&reals[..len]), known);
                return Packed::new(column, squeezes);
            }
        };

        let mut values = Values::narrowest(min, max);
        match_values!(&mut values,
            Bits(_) => return Packed::new(Column::from_bits(len, self.flags(), known), squeezes),
            Ints(ints) => *ints = narrow(&self.values, self.values.len()),
            Real(_) => unreachable!("the runs share a 64-bit type"),
        );
        let summary = Summary::of_integers(count, min, max);
        Packed { len, summary, known, marks: self.starts, values }.squeezed_if_worth_it(squeezes)
    }

    /// Makes the runs those of a column's storage: an unknown is 0, so is the padding, and no run
    /// equals the one before. Returns the least and the greatest known value.
    fn simplify<T: Integer>(&mut self, known: Option<&[u64]>) -> (i128, i128) {
        // Most often there is nothing to drop, which vectors tell far sooner than a walk over the starts.
        let bounds = if known.is_none() {
            bounds_if_all_differ::<T>(bytemuck::cast_slice(&self.values))
        } else {
            None
        };
        let (min, max) = bounds.unwrap_or_else(|| self.drop_repeats(known));
        if !self.len.is_multiple_of(64) && self.values.last() != Some(&0) {
            bits::set(&mut self.starts, self.len);
            self.values.to_mut().push(0);
        }
        (min.into(), max.into())
    }

    /// Makes each unknown 0, and then joins equal neighbours. Returns the bounds of the known values.
    fn drop_repeats<T: Integer>(&mut self, known: Option<&[u64]>) -> (T, T) {
        let values = &self.values[..];
        let mut kept = vec![0; values.len()];
        let starts = &mut self.starts[..];
        let (count, min, max) = dispatch!(simd::level(), _ => {
            let (mut max, mut min) = T::BOUNDS;
            let mut run = 0;
            let mut count = 0;
            // This differs from the first value, whether that is known or not.
            let mut before = if values[0] == 1 { 2 } else { 1 };
            for (index, word) in starts.iter_mut().enumerate() {
                let known = known.map_or(u64::MAX, |known| known[index]);
                let mut rest = std::mem::take(word);
                // Unknowns and repeats cannot be foreseen, so no branch depends on them.
                while rest != 0 {
                    let start = rest & rest.wrapping_neg();
                    let is_known = known & start != 0;
                    let value = select_unpredictable(is_known, values[run], 0);
                    let int = T::wrap(value.into());
                    min = min.min(select_unpredictable(is_known, int, T::BOUNDS.1));
                    max = max.max(select_unpredictable(is_known, int, T::BOUNDS.0));
                    *word |= select_unpredictable(value != before, start, 0);
                    kept[count] = value;
                    count += usize::from(value != before);
                    before = value;
                    run += 1;
                    rest ^= start;
                }
            }
            (count, min, max)
        });
        kept.truncate(count);
        self.values = kept.into();
        (min, max)
    }

    /// A bit for each instant, of simplified runs that are all 0 or 1.
    fn flags(&self) -> Vec<u64> {
        // Each start is a flip, if the level before the first is taken as its opposite.
        running_parity(self.values[0] == 0, self.starts.clone())
    }
}

/// The least and the greatest of `values`, unless some neighbours are equal.
fn bounds_if_all_differ<T: Integer>(values: &[T]) -> Option<(T, T)> {
    let (&first, later) = values.split_first()?;
    dispatch!(simd::level(), _ => {
        let mut min = first;
        let mut max = first;
        let mut repeats = 0u64;
        for (&before, &value) in values.iter().zip(later) {
            min = min.min(value);
            max = max.max(value);
            repeats += u64::from(value == before);
        }
        (repeats == 0).then_some((min, max))
    })
}

/// A bit for each instant, from the level before the first and the instants at which the level flips.
pub fn running_parity(before: bool, flips: Vec<u64>) -> Vec<u64> {
    let mut levels = flips;
    dispatch!(simd::level(), _ => for word in &mut levels {
        *word = [1, 2, 4, 8, 16, 32].iter().fold(*word, |word, shift| word ^ word << shift);
    });
    let mut carry = if before { u64::MAX } else { 0 };
    for word in &mut levels {
        *word ^= carry;
        carry = (word.cast_signed() >> 63).cast_unsigned();
    }
    levels
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::Store;
    use crate::value::Value;

    #[test]
    fn runs_give_the_chunk_of_their_values() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let encoding = [Encoding::Unsigned, Encoding::Signed, Encoding::Real][rng.usize(..3)];
            let shift = rng.choice([63, 62, 60, 50, 40, 0]).unwrap();
            let has_unknowns = rng.bool();
            let longest = rng.choice([1, 3, 70]).unwrap();
            let mut starts = Vec::new();
            let mut values = Vec::new();
            let mut expected = Vec::new();
            for _ in 0..rng.usize(1..150) {
                let (bits, value) = match (encoding, rng.u64(..) >> shift, rng.i64(..) >> shift) {
                    (Encoding::Unsigned, int, _) => (int, Value::int(int)),
                    (Encoding::Signed, _, int) => (int.cast_unsigned(), Value::int(int)),
                    (Encoding::Real, _, int) => ((int as f64).to_bits(), Value::Real(int as f64)),
                };
                let is_known = !has_unknowns || rng.bool();
                let length = rng.usize(1..=longest);
                values.push(bits);
                starts.extend((0..length).map(|instant| instant == 0));
                expected.extend(std::iter::repeat_n(is_known.then_some(value), length));
            }
            let len = rng.usize(1..=expected.len());
            let known = Some(bits::collect(expected.iter().map(Option::is_some)));
            let runs = Runs { len, starts: bits::collect(starts), values: values.into(), known, encoding };
            let column = Column::from_values(&expected[..len]);
            for store in [Store::new(1 << 30), Store::scratch()] {
                let chunk = store.put_runs(runs.clone()).unwrap();
                assert_eq!(*chunk.load().unwrap(), column);
                assert_eq!(store.put(column.clone()).unwrap(), chunk);
            }
        }
    }
}
