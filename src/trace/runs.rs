//! Makes a column from the instants at which a signal changes.

use bytemuck::Pod;

use super::column::{Column, Integer, Values, match_values, normalize_mask};
use super::summary::Summary;
use crate::bits;

/// A value that lasts from `start` until the next run starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub start: u32,
    pub known: bool,
    pub bits: u64,
}

/// What the 64 bits of a [`Run`] mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Unsigned,
    Signed,
    Real,
}

impl Column {
    /// The runs' starts rise from 0, and stay below `len`.
    pub fn from_runs(len: usize, runs: &[Run], encoding: Encoding) -> Self {
        let known = runs.iter().any(|run| !run.known).then(|| spread_flags(len, runs, |run| run.known));
        let values = runs.iter().filter(|run| run.known).map(|run| run.bits);
        let (min, max) = match encoding {
            Encoding::Unsigned => bounds(values),
            Encoding::Signed => bounds(values.map(u64::cast_signed)),
            Encoding::Real => return Self::from_reals(&values_of(len, runs, f64::from_bits)[..len], known),
        };
        if min > max {
            return Self::unknown(len);
        }
        let mut values = Values::narrowest(min, max);
        match_values!(&mut values,
            Bits(_) => return Self::from_bits(len, spread_flags(len, runs, |run| run.bits == 1), known),
            Ints(ints) => *ints = values_of(len, runs, |bits| Integer::wrap(bits.into())),
            Real(_) => unreachable!("the runs share a 64-bit type"),
        );
        let (known, count) = normalize_mask(len, known);
        Self { len, values, known, summary: Summary::of_integers(count, min, max) }
    }
}

fn bounds<T: Integer>(ints: impl Iterator<Item = T>) -> (i128, i128) {
    let (min, max) = ints.fold((T::BOUNDS.1, T::BOUNDS.0), |(min, max), int| (min.min(int), max.max(int)));
    (min.into(), max.into())
}

fn values_of<T: Pod>(len: usize, runs: &[Run], convert: impl Fn(u64) -> T) -> Vec<T> {
    spread(len, runs.iter().map(|run| (run.start as usize, convert(if run.known { run.bits } else { 0 }))))
}

/// A value for each instant, padded as a column's are, from the instants at which values start.
#[inline(always)]
pub(super) fn spread<T: Pod>(len: usize, starts: impl Iterator<Item = (usize, T)>) -> Vec<T> {
    // Most runs are short. Writing a fixed stride, which the next run overwrites, spares a branch
    // that cannot be predicted.
    const STRIDE: usize = 16;
    let padded = len.next_multiple_of(64);
    let mut values: Vec<T> = bytemuck::zeroed_vec(padded + STRIDE);
    let (mut filled, mut stride) = (0, [T::zeroed(); STRIDE]);
    let mut start_run = |start: usize, value: T| {
        while filled < start {
            values[filled..filled + STRIDE].copy_from_slice(&stride);
            filled += STRIDE;
        }
        (filled, stride) = (start + STRIDE, [value; STRIDE]);
        values[start..filled].copy_from_slice(&stride);
    };
    for (start, value) in starts {
        start_run(start, value);
    }
    start_run(len, T::zeroed());
    values.truncate(padded);
    values
}

/// A bit for each instant: marks where the flag flips, then takes the running parity of the marks.
fn spread_flags(len: usize, runs: &[Run], flag: impl Fn(&Run) -> bool) -> Vec<u64> {
    let mut words = vec![0u64; bits::words(len)];
    let mut before = false;
    for run in runs {
        words[run.start as usize / 64] ^= u64::from(flag(run) != before) << (run.start % 64);
        before = flag(run);
    }
    let mut carry = 0;
    for word in &mut words {
        *word = [1, 2, 4, 8, 16, 32].iter().fold(*word, |word, shift| word ^ word << shift) ^ carry;
        carry = (word.cast_signed() >> 63).cast_unsigned();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Value;

    #[test]
    fn runs_give_the_column_of_their_values() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let encoding = [Encoding::Unsigned, Encoding::Signed, Encoding::Real][rng.usize(..3)];
            let (shift, unknowns) = (rng.choice([63, 60, 50, 40, 0]).unwrap(), rng.bool());
            let (mut runs, mut values) = (Vec::new(), Vec::new());
            for _ in 0..rng.usize(1..12) {
                let (bits, value) = match (encoding, rng.u64(..) >> shift, rng.i64(..) >> shift) {
                    (Encoding::Unsigned, int, _) => (int, Value::int(int)),
                    (Encoding::Signed, _, int) => (int.cast_unsigned(), Value::int(int)),
                    (Encoding::Real, _, int) => ((int as f64).to_bits(), Value::Real(int as f64)),
                };
                let known = !unknowns || rng.bool();
                runs.push(Run { start: values.len() as u32, known, bits });
                values.extend(std::iter::repeat_n(known.then_some(value), rng.usize(1..70)));
            }
            assert_eq!(Column::from_runs(values.len(), &runs, encoding), Column::from_values(&values));
        }
    }
}
