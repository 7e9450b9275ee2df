//! Cuts columns, and puts them end to end.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::Pod;
use itertools::Itertools;

use super::column::{Column, Integer, Values, match_values};
use super::summary::Summary;
use crate::bits;

impl Column {
    /// The instants in `range`.
    pub fn slice(&self, range: Range<usize>) -> Cow<'_, Self> {
        if range == (0..self.len) {
            return Cow::Borrowed(self);
        }
        let cut = |words| join_bits(range.len(), [(Some(words), range.clone())]);
        let known = self.known().map(cut);
        Cow::Owned(match_values!(&self.values,
            Bits(words) => Self::from_bits(range.len(), cut(words), known),
            Ints(ints) => Self::from_integers(&ints[range], known),
            Real(reals) => Self::from_reals(&reals[range], known),
        ))
    }

    /// Stretches of columns end to end. Integers that share no 64-bit type are rounded to reals.
    pub fn join(pieces: &[(&Self, Range<usize>)]) -> Self {
        let len = pieces.iter().map(|(_, range)| range.len()).sum();
        let masks = pieces.iter().map(|(column, range)| (column.known(), range.clone()));
        let known = pieces.iter().any(|(column, _)| column.known.is_some()).then(|| join_bits(len, masks));
        if pieces.iter().all(|(column, _)| matches!(column.values, Values::Bits(_))) {
            let words = pieces
                .iter()
                .map(|(column, range)| (Some(bytemuck::cast_slice(column.values.bytes())), range.clone()));
            return Self::from_bits(len, join_bits(len, words), known);
        }
        let pieces = pieces.iter().map(|(column, range)| column.slice(range.clone())).collect_vec();
        let pieces = pieces.iter().map(|piece| &**piece);
        let summary: Summary = pieces.clone().map(Self::summary).collect();
        let any_real = pieces.clone().any(|piece| matches!(piece.values, Values::Real(_)));
        let (min, max) = summary.integer_range().unwrap_or_default();
        let mut values = if any_real { Values::Real(Vec::new()) } else { Values::narrowest(min, max) };
        match_values!(&mut values,
            Bits(_) => return Self::join(&pieces.map(|piece| (piece, 0..piece.len)).collect_vec()),
            Ints(ints) => *ints = gather(pieces, len, Integer::wrap, |_| 0),
            Real(_) => return Self::from_reals(&gather(pieces, len, |int| int as f64, |real| real)[..len], known),
        );
        let known = known.filter(|_| summary.known < len as u64);
        Self { len, values, known, summary: Summary::of_integers(summary.known, min, max) }
    }
}

/// Ranges of bits end to end, `len` in all. `None` stands for set bits.
fn join_bits<'a>(
    len: usize,
    pieces: impl IntoIterator<Item = (Option<&'a [u64]>, Range<usize>)>,
) -> Vec<u64> {
    let (mut words, mut at) = (vec![0; bits::words(len)], 0);
    for (source, mut range) in pieces {
        while !range.is_empty() {
            let (first, skip) = (range.start / 64, range.start % 64);
            let whole = if at % 64 == 0 { (range.len() / 64).saturating_sub(1) } else { 0 };
            let moved = if let (Some(source), 1..) = (source, whole) {
                // Each whole word is made of two neighbours, in a loop that is vectorised.
                let pairs = source[first..].iter().zip(&source[first + 1..]);
                let target = &mut words[at / 64..][..whole];
                target
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(word, (low, high))| *word = low >> skip | high << 1 << (63 - skip));
                64 * whole
            } else {
                let count = range.len().min(64 - skip).min(64 - at % 64);
                let word = source.map_or(u64::MAX, |source| source[first] >> skip);
                words[at / 64] |= (word & u64::MAX >> (64 - count)) << (at % 64);
                count
            };
            (range.start, at) = (range.start + moved, at + moved);
        }
    }
    words
}

/// The `len` values of whole columns in one type, padded as a column's are.
pub(super) fn gather<'a, T: Pod>(
    pieces: impl IntoIterator<Item = &'a Column>,
    len: usize,
    int: impl Fn(i128) -> T,
    real: impl Fn(f64) -> T,
) -> Vec<T> {
    let mut all = Vec::with_capacity(len.next_multiple_of(64));
    for piece in pieces {
        match_values!(&piece.values,
            Bits(words) => {
                let start = all.len();
                all.resize(start + piece.len, int(0));
                bits::ones(words.iter().copied()).for_each(|index| all[start + index] = int(1));
            },
            Ints(ints) => all.extend(ints[..piece.len].iter().map(|&each| int(each.into()))),
            Real(reals) => all.extend(reals[..piece.len].iter().map(|&each| real(each))),
        );
    }
    all.resize(len.next_multiple_of(64), T::zeroed());
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Value;

    #[test]
    fn joining_any_ranges_gives_the_column_of_their_values() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..1000 {
            let mut piece = || {
                let (kind, unknowns, len) = (rng.u8(..8), rng.bool(), rng.usize(..400));
                let mut value = |index| match kind {
                    0 => Value::Real(rng.f64()),
                    1 => Value::int(rng.i32(-9..70_000)),
                    2 if index % 100 == 0 => Value::int(200),
                    _ => Value::int(rng.u8(..2)),
                };
                let values =
                    (0..len).map(|index| (!unknowns || index % 70 != 3).then(|| value(index))).collect_vec();
                let start = rng.usize(..=len);
                (Column::from_values(&values), values, start..rng.usize(start..=len))
            };
            let pieces = [piece(), piece(), piece()];
            let values =
                pieces.iter().flat_map(|(_, values, range)| values[range.clone()].to_vec()).collect_vec();
            let joined = Column::join(&pieces.each_ref().map(|(column, _, range)| (column, range.clone())));
            assert_eq!(joined, Column::from_values(&values));
        }
    }
}
