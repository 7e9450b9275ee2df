//! Bit sets as plain words: bit `i` is bit `i % 64` of word `i / 64`.

use fearless_simd::dispatch;

use crate::simd;

/// Words that hold `len` bits.
pub const fn words(len: usize) -> usize {
    len.div_ceil(64)
}

#[inline(always)]
pub fn get(bits: &[u64], index: usize) -> bool {
    bits[index / 64] >> (index % 64) & 1 != 0
}

#[inline(always)]
pub fn set(bits: &mut [u64], index: usize) {
    bits[index / 64] |= 1 << (index % 64);
}

#[inline(always)]
pub fn clear(bits: &mut [u64], index: usize) {
    bits[index / 64] &= !(1 << (index % 64));
}

/// `len` set bits.
pub fn full(len: usize) -> Vec<u64> {
    let mut bits = vec![u64::MAX; words(len)];
    truncate(&mut bits, len);
    bits
}

/// Resizes to hold `len` bits, and clears the rest of the last word.
pub fn truncate(bits: &mut Vec<u64>, len: usize) {
    bits.resize(words(len), 0);
    if let Some(last) = bits.last_mut().filter(|_| !len.is_multiple_of(64)) {
        *last &= (1 << (len % 64)) - 1;
    }
}

pub fn collect(flags: impl IntoIterator<Item = bool>) -> Vec<u64> {
    let mut bits = Vec::new();
    for (index, flag) in flags.into_iter().enumerate() {
        if index % 64 == 0 {
            bits.push(0);
        }
        bits[index / 64] |= u64::from(flag) << (index % 64);
    }
    bits
}

pub fn count(bits: &[u64]) -> u64 {
    dispatch!(simd::level(), _ => bits.iter().map(|word| u64::from(word.count_ones())).sum())
}

/// How many bits both have.
pub fn count_both(a: &[u64], b: &[u64]) -> u64 {
    dispatch!(simd::level(), _ => a.iter().zip(b).map(|(a, b)| u64::from((a & b).count_ones())).sum())
}

/// The position of the lowest bit that both have.
pub fn first_of_both(a: &[u64], b: &[u64]) -> Option<usize> {
    ones(a.iter().zip(b).map(|(a, b)| a & b)).next()
}

/// Whether they have a bit in common.
pub fn meet(a: &[u64], b: &[u64]) -> bool {
    dispatch!(simd::level(), _ => a.iter().zip(b).fold(0, |any, (a, b)| any | a & b)) != 0
}

/// The bits that any of `sets` has, of `len`.
pub fn union<'a>(len: usize, sets: impl Iterator<Item = &'a [u64]>) -> Vec<u64> {
    let mut any = vec![0; words(len)];
    sets.for_each(|set| include(&mut any, set));
    any
}

/// The position of the lowest set bit.
pub fn first(bits: &[u64]) -> Option<usize> {
    // There is usually none, and this loop vectorises where a search would not.
    (bits.iter().fold(0, |any, word| any | word) != 0).then(|| ones(bits.iter().copied()).next())?
}

/// Clears the bits that `mask` lacks.
pub fn retain(bits: &mut [u64], mask: &[u64]) {
    dispatch!(simd::level(), _ => bits.iter_mut().zip(mask).for_each(|(word, mask)| *word &= mask));
}

/// Clears the bits that `other` has.
pub fn exclude(bits: &mut [u64], other: &[u64]) {
    dispatch!(simd::level(), _ => bits.iter_mut().zip(other).for_each(|(word, other)| *word &= !other));
}

/// The bits that both have.
pub fn both(a: &[u64], b: &[u64]) -> Vec<u64> {
    dispatch!(simd::level(), _ => a.iter().zip(b).map(|(a, b)| a & b).collect())
}

/// The bits that `a` has and `b` lacks.
pub fn without(a: &[u64], b: &[u64]) -> Vec<u64> {
    dispatch!(simd::level(), _ => a.iter().zip(b).map(|(a, b)| a & !b).collect())
}

/// Sets the bits that `other` has.
pub fn include(bits: &mut [u64], other: &[u64]) {
    dispatch!(simd::level(), _ => bits.iter_mut().zip(other).for_each(|(word, other)| *word |= other));
}

/// Exchanges bit `i` of word `j` with bit `j` of word `i`, by swapping ever smaller squares.
pub fn transpose(square: &mut [u64; 64]) {
    let mut mask = u64::from(u32::MAX);
    for side in [32, 16, 8, 4, 2, 1] {
        for rows in square.chunks_exact_mut(2 * side) {
            let (uppers, lowers) = rows.split_at_mut(side);
            for (upper, lower) in uppers.iter_mut().zip(lowers) {
                let swapped = (*upper >> side ^ *lower) & mask;
                *upper ^= swapped << side;
                *lower ^= swapped;
            }
        }
        mask ^= mask << (side / 2);
    }
}

/// For each bit of the `sets`, a row of `row_words` with a bit for each set that has it.
pub fn transposed(sets: &[Vec<u64>], row_words: usize) -> Vec<u64> {
    let words = sets.first().map_or(0, Vec::len);
    let mut rows = vec![0; 64 * words * row_words];
    for (place, group) in sets.chunks(64).enumerate() {
        for (word, rows) in rows.chunks_mut(64 * row_words).enumerate() {
            let mut square = [0; 64];
            square.iter_mut().zip(group).for_each(|(line, set)| *line = set[word]);
            transpose(&mut square);
            rows.chunks_mut(row_words).zip(square).for_each(|(row, line)| row[place] = line);
        }
    }
    rows
}

/// The positions of the set bits, rising.
#[inline(always)]
pub fn ones(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = usize> {
    let mut words = words.into_iter().enumerate();
    let mut index = 0;
    let mut rest = 0u64;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while rest == 0 {
                (index, rest) = words.next()?;
            }
            let position = 64 * index + rest.trailing_zeros() as usize;
            rest &= rest - 1;
            Some(position)
        },
    )
}

/// A set bit wherever a bit differs from the one before it. Before the first lies a 0.
pub fn flips(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u64> {
    words.into_iter().scan(0, |carry, word| Some(word ^ (word << 1 | std::mem::replace(carry, word >> 63))))
}

/// The positions of the set bits of these `ranks`, which rise.
pub fn nth_ones(bits: &[u64], ranks: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
    #[inline(always)]
    fn in_word(mut word: u64, mut rank: u32) -> usize {
        let mut position = 0;
        for half in [32, 16, 8, 4, 2, 1] {
            let below = (word & ((1 << half) - 1)).count_ones();
            let is_above = rank >= below;
            let shift = if is_above { half } else { 0 };
            rank -= if is_above { below } else { 0 };
            word >>= shift;
            position += shift;
        }
        position
    }
    let mut positions = Vec::with_capacity(ranks.len());
    let mut index = 0;
    let mut before = 0;
    dispatch!(simd::level(), _ => for rank in ranks {
        while before + bits[index].count_ones() as usize <= rank {
            before += bits[index].count_ones() as usize;
            index += 1;
        }
        positions.push(64 * index + in_word(bits[index], (rank - before) as u32));
    });
    positions
}

/// Sets `out` to those of `instants` that have had news since the one before.
pub fn occasions(instants: &[u64], news: &[u64], out: &mut Vec<u64>) {
    let mut carry = false;
    let fresh = |(&instants, &news): (&u64, &u64)| {
        // News in a gap carries through the gap's ones, into the next instant.
        let sum;
        (sum, carry) = (!instants).carrying_add(news & !instants, carry);
        (sum | news) & instants
    };
    out.clear();
    out.extend(instants.iter().zip(news).map(fresh));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_occasion_needs_news_since_the_last() {
        let occasions = |instants: &[u64], news: &[u64]| {
            let mut found = Vec::new();
            super::occasions(instants, news, &mut found);
            found
        };
        assert_eq!(occasions(&[0b0110_0110], &[0b0000_0001]), [0b0000_0010]);
        assert_eq!(occasions(&[0b0110_0110], &[0b0101_1001]), [0b0110_0010]);
        assert_eq!(occasions(&[1, 0, 6], &[1 << 63, 0, 0]), [0, 0, 2]);
    }

    #[test]
    fn transposing_exchanges_rows_and_columns() {
        let mut rng = fastrand::Rng::with_seed(3);
        let square = [(); 64].map(|()| rng.u64(..));
        let mut turned = square;
        transpose(&mut turned);
        assert!((0..64 * 64).all(|at| get(&square, at) == get(&turned, at % 64 * 64 + at / 64)));
    }

    #[test]
    fn words_agree_with_flags() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in [0, 1, 63, 64, 65, 300] {
            let [a, b] = [(); 2].map(|()| (0..len).map(|_| rng.u8(..4) == 0).collect::<Vec<_>>());
            let (first, second) = (collect(a.iter().copied()), collect(b.iter().copied()));
            let set: Vec<usize> = (0..len).filter(|&at| a[at]).collect();
            assert_eq!(ones(first.iter().copied()).collect::<Vec<_>>(), set);
            assert_eq!(count(&first), set.len() as u64);
            let thirds = set.iter().copied().step_by(3).collect::<Vec<_>>();
            assert_eq!(nth_ones(&first, (0..set.len()).step_by(3)), thirds);
            let both = set.iter().filter(|&&at| b[at]).count() as u64;
            assert_eq!((count_both(&first, &second), meet(&first, &second)), (both, both > 0));
            assert_eq!(
                union(len, [&first[..], &second].into_iter()),
                collect((0..len).map(|at| a[at] | b[at]))
            );
        }
    }
}
