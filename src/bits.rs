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

/// The position of the lowest set bit.
pub fn first(bits: &[u64]) -> Option<usize> {
    // There is usually none, and this loop vectorises where a search would not.
    (bits.iter().fold(0, |any, word| any | word) != 0).then(|| ones(bits.iter().copied()).next())?
}

/// Clears the bits that `mask` lacks.
pub fn retain(bits: &mut [u64], mask: &[u64]) {
    bits.iter_mut().zip(mask).for_each(|(word, mask)| *word &= mask);
}

/// The positions of the set bits, rising.
pub fn ones(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = usize> {
    words.into_iter().enumerate().flat_map(|(index, word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros() as usize)
    })
}

/// Appends `count` bits of `source`, starting at `start`, to the `len` bits of `bits`.
pub fn append(bits: &mut Vec<u64>, len: usize, source: &[u64], start: usize, count: usize) {
    bits.resize(words(len + count) + 1, 0);
    let (first, skip, shift) = (start / 64, start % 64, len % 64);
    for index in 0..words(count) {
        let next = source.get(first + index + 1).copied().unwrap_or(0);
        let word = ((u128::from(next) << 64 | u128::from(source[first + index])) >> skip) as u64;
        let placed = u128::from(word) << shift;
        bits[len / 64 + index] |= placed as u64;
        bits[len / 64 + index + 1] |= (placed >> 64) as u64;
    }
    truncate(bits, len + count);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appending_any_range_matches_bit_by_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        let source: Vec<u64> = (0..5).map(|_| rng.u64(..)).collect();
        let (mut bits, mut flags) = (Vec::new(), Vec::new());
        for _ in 0..200 {
            let start = rng.usize(0..=320);
            let count = rng.usize(0..=320 - start);
            append(&mut bits, flags.len(), &source, start, count);
            flags.extend((start..start + count).map(|index| get(&source, index)));
            assert_eq!(bits, collect(flags.iter().copied()));
        }
        let set: Vec<usize> = (0..flags.len()).filter(|&index| flags[index]).collect();
        assert_eq!(ones(bits.iter().copied()).collect::<Vec<_>>(), set);
        assert_eq!(count(&bits), set.len() as u64);
    }
}
