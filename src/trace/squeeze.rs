//! A column's values without their repeats. Most buses hold still at most instants.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::{dispatch, prelude::*, u8x16, u8x32, u8x64, u16x32, u32x16, u64x8};

use super::column::{Column, Values, match_values};
use super::summary::Summary;
use crate::{bits, simd};

/// A column as a store holds it. Whether it is squeezed depends on its content alone.
pub struct Packed {
    pub len: usize,
    pub summary: Summary,
    pub known: Option<Vec<u64>>,
    /// A set bit for each place of the padded storage whose value differs from the one before, and
    /// for the first. It is empty if the column is not squeezed.
    pub marks: Vec<u64>,
    /// The values at the marks, or else all of them.
    pub values: Values,
}

impl Packed {
    /// If the store `squeezes`, this drops the column's repeats where that is worth it.
    pub fn new(column: Column, squeezes: bool) -> Self {
        let Column { len, values: full, known, summary } = column;
        let mut kept = full.emptied();
        let marks = match_values!(&mut kept,
            Bits(_) => None,
            Ints(ints) => squeezes.then(|| squeeze(cast_slice(full.bytes()), ints)).flatten(),
            Real(reals) => squeezes.then(|| squeeze(cast_slice(full.bytes()), reals)).flatten(),
        );
        let (marks, values) = marks.map_or((Vec::new(), full), |marks| (marks, kept));
        Self { len, summary, known, marks, values }
    }

    /// Takes a column that has no repeats, and puts them back if [`Self::new`] would have left them.
    pub fn squeezed_if_worth_it(self, squeezes: bool) -> Self {
        let count = bits::count(&self.marks) as usize;
        if squeezes && is_worth_it(self.marks.len(), count, self.values.bytes().len() / count) {
            return self;
        }
        Self { marks: Vec::new(), values: expand_values(&self.marks, &self.values), ..self }
    }
}

/// Squeezing must save well over half, since each load then pays to undo it. The column has so
/// many `words` of marks, of which `count` are set, and values of `size` bytes.
fn is_worth_it(words: usize, count: usize, size: usize) -> bool {
    5 * (count * size + 8 * words) <= 2 * 64 * words * size
}

fn squeeze<T: Pod>(full: &[T], kept: &mut Vec<T>) -> Option<Vec<u64>> {
    let marks = differences(full);
    let count = bits::count(&marks) as usize;
    if !is_worth_it(marks.len(), count, size_of::<T>()) {
        return None;
    }
    *kept = bytemuck::zeroed_vec(count + 64);
    compress(&marks, cast_slice(full), cast_slice_mut(kept), size_of::<T>());
    kept.truncate(count);
    kept.shrink_to_fit();
    Some(marks)
}

/// Copies the marked values, of `size` bytes, to the start of `kept`, which has room for 64 more.
fn compress(marks: &[u64], full: &[u8], kept: &mut [u8], size: usize) {
    dispatch!(simd::level(), simd => match size {
        1 => compress_in::<_, u8x64<_>>(simd, marks, full, kept),
        2 => compress_in::<_, u16x32<_>>(simd, marks, cast_slice(full), cast_slice_mut(kept)),
        4 => compress_in::<_, u32x16<_>>(simd, marks, cast_slice(full), cast_slice_mut(kept)),
        _ => compress_in::<_, u64x8<_>>(simd, marks, cast_slice(full), cast_slice_mut(kept)),
    })
}

#[inline(always)]
fn compress_in<S: Simd, V: SimdInt<S>>(simd: S, marks: &[u64], full: &[V::Element], kept: &mut [V::Element]) {
    let mut count = 0;
    for (&word, group) in marks.iter().zip(full.chunks_exact(64)) {
        if word == 0 {
            continue;
        }
        for lane in (0..64).step_by(V::LEN) {
            let marked = word >> lane & u64::MAX >> (64 - V::LEN);
            let values = V::from_slice(simd, &group[lane..lane + V::LEN]);
            values.compress(V::Mask::from_bitmask(simd, marked)).store_slice(&mut kept[count..][..V::LEN]);
            count += marked.count_ones() as usize;
        }
    }
}

/// A bit for each of the padded `values` that differs from the one before, and for the first.
/// A column has no NaN and no -0, so reals can be compared by their bits too.
pub fn differences<T: Pod>(values: &[T]) -> Vec<u64> {
    differences_by_size(cast_slice(values), size_of::<T>())
}

/// Not generic, so that its vector code is compiled once.
fn differences_by_size(bytes: &[u8], size: usize) -> Vec<u64> {
    dispatch!(simd::level(), simd => match size {
        1 => differences_in::<_, u8x64<_>>(simd, bytes),
        2 => differences_in::<_, u16x32<_>>(simd, cast_slice(bytes)),
        4 => differences_in::<_, u32x16<_>>(simd, cast_slice(bytes)),
        _ => differences_in::<_, u64x8<_>>(simd, cast_slice(bytes)),
    })
}

#[inline(always)]
fn differences_in<S: Simd, V: SimdInt<S, Element: PartialEq>>(simd: S, values: &[V::Element]) -> Vec<u64> {
    let mut marks = vec![0; values.len() / 64];
    let Some((first, later)) = marks.split_first_mut() else { return marks };
    *first = (1..64).fold(1, |word, at| word | u64::from(values[at] != values[at - 1]) << at);
    let groups = values[63..].chunks_exact(64).zip(values[64..].chunks_exact(64));
    for (word, (before, here)) in later.iter_mut().zip(groups) {
        let mut equal = 0;
        for lane in (0..64).step_by(V::LEN) {
            let before = V::from_slice(simd, &before[lane..lane + V::LEN]);
            let here = V::from_slice(simd, &here[lane..lane + V::LEN]);
            equal |= here.simd_eq(before).to_bitmask() << lane;
        }
        *word = !equal;
    }
    marks
}

/// Undoes the squeezing of `kept`.
pub fn expand_values(marks: &[u64], kept: &Values) -> Values {
    let mut full = kept.emptied();
    match_values!(&mut full,
        Bits(_) => unreachable!("bits are never squeezed"),
        Ints(ints) => *ints = expand(marks, cast_slice(kept.bytes())),
        Real(reals) => *reals = expand(marks, cast_slice(kept.bytes())),
    );
    full
}

/// A value for each bit of `marks`: the next of `kept` if it is set, and else the last one again.
/// The first bit must be set.
pub fn expand<T: Pod>(marks: &[u64], kept: &[T]) -> Vec<T> {
    static BYTES: Shuffles<16> = shuffles(1);
    static HALVES: Shuffles<16> = shuffles(2);
    static WORDS: Shuffles<32> = shuffles(4);
    static DOUBLES: Shuffles<64> = shuffles(8);
    dispatch!(simd::level(), simd => match size_of::<T>() {
        1 => expand_with::<_, u8x16<_>, _, _>(simd, marks, kept, &BYTES),
        2 => expand_with::<_, u8x16<_>, _, _>(simd, marks, kept, &HALVES),
        4 => expand_with::<_, u8x32<_>, _, _>(simd, marks, kept, &WORDS),
        _ => expand_with::<_, u8x64<_>, _, _>(simd, marks, kept, &DOUBLES),
    })
}

/// One shuffle makes eight instants from the first one's value and those after it. This has the
/// shuffle for each pattern of marks at the other seven.
type Shuffles<const LEN: usize> = [[u8; LEN]; 128];

/// For values of `size` bytes.
const fn shuffles<const LEN: usize>(size: usize) -> Shuffles<LEN> {
    let mut table = [[0; LEN]; 128];
    let mut marks = 0;
    while marks < 128 {
        let mut byte = 0;
        while byte < 8 * size {
            let instant = byte / size;
            let changes_so_far = usize::count_ones(marks & ((1 << instant) - 1)) as usize;
            table[marks][byte] = (changes_so_far * size + byte % size) as u8;
            byte += 1;
        }
        marks += 1;
    }
    table
}

#[inline(always)]
fn expand_with<S: Simd, V: SimdBase<S, Element = u8, ByteVector = V>, T: Pod, const LEN: usize>(
    simd: S,
    marks: &[u64],
    kept: &[T],
    shuffles: &Shuffles<LEN>,
) -> Vec<T> {
    /// The values that 64 instants may need, and those that a vector loads past the last.
    const REACH: usize = 64 + 16;
    // Near the end, the loads go to a copy that has room behind it.
    let tail_start = kept.len().saturating_sub(REACH);
    let mut tail = [T::zeroed(); 2 * REACH];
    tail[..kept.len() - tail_start].copy_from_slice(&kept[tail_start..]);

    let mut full = Vec::with_capacity(64 * marks.len());
    let mut used = 0;
    for &word in marks {
        let first = used + (word & 1) as usize - 1;
        used += word.count_ones() as usize;
        if word >> 1 == 0 {
            full.extend_from_slice(&[kept[first]; 64]);
            continue;
        }
        let values =
            if first < tail_start { &kept[first..][..REACH] } else { &tail[first - tail_start..][..REACH] };
        let mut group = [T::zeroed(); 64];
        for (eight, target) in group.chunks_exact_mut(8).enumerate() {
            let skipped = (word >> 1 & ((1 << (8 * eight)) - 1)).count_ones() as usize;
            let bytes: &[u8] = cast_slice(&values[skipped % 64..]);
            let shuffle = V::from_slice(simd, &shuffles[(word >> (8 * eight + 1)) as usize % 128]);
            let shuffled = V::from_slice(simd, &bytes[..LEN]).swizzle_dyn(shuffle);
            let target: &mut [u8] = cast_slice_mut(target);
            target.copy_from_slice(&shuffled.as_slice()[..target.len()]);
        }
        full.extend_from_slice(&group);
    }
    full
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + PartialEq + std::fmt::Debug>(rng: &mut fastrand::Rng, value: impl Fn(u64) -> T) {
        let calm = rng.choice([1, 2, 9, 300]).unwrap();
        let mut bits = 0;
        let mut next = |_| {
            // A change in one bit must be seen, whichever byte it is in.
            bits ^= u64::from(rng.u32(..calm) == 0) << rng.usize(..8 * size_of::<T>());
            value(bits)
        };
        let full: Vec<T> = (0..64 * (1 + calm as usize % 7)).map(&mut next).collect();
        let is_marked = |at: &usize| *at == 0 || full[*at] != full[at - 1];
        let marks = differences(&full);
        assert_eq!(marks, bits::collect((0..full.len()).map(|at| is_marked(&at))));
        let kept: Vec<T> = (0..full.len()).filter(is_marked).map(|at| full[at]).collect();
        assert_eq!(expand(&marks, &kept), full);
        let mut squeezed = Vec::new();
        if squeeze(&full, &mut squeezed).is_some() {
            assert_eq!(squeezed, kept);
        }
    }

    #[test]
    fn expanding_undoes_squeezing_for_every_size_of_value() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            check(&mut rng, |bits| bits as u8);
            check(&mut rng, |bits| bits as i16);
            check(&mut rng, |bits| bits as u32);
            check(&mut rng, |bits| bits);
        }
    }
}
