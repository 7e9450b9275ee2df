//! A column's values without their repeats. Most buses hold still at most instants.

use bytemuck::Pod;
use fearless_simd::dispatch;

use super::column::{Values, differences, match_values};
use super::runs::spread;
use crate::{bits, simd};

#[derive(Debug)]
pub struct Squeezed {
    /// A set bit for each instant whose value differs from the one before, and for the first.
    pub marks: Vec<u64>,
    /// The values at those instants.
    pub values: Values,
}

impl Squeezed {
    /// `None` unless it saves well over half, since each load then pays to undo it.
    pub fn new(full: &Values) -> Option<Self> {
        let mut values = full.emptied();
        let marks = match_values!(&mut values,
            Bits(_) => return None,
            Ints(ints) => squeeze(bytemuck::cast_slice(full.bytes()), ints)?,
            Real(reals) => squeeze(bytemuck::cast_slice(full.bytes()), reals)?,
        );
        Some(Self { marks, values })
    }

    pub fn expand(&self) -> Values {
        let mut full = self.values.emptied();
        match_values!(&mut full,
            Bits(_) => unreachable!("bits are never squeezed"),
            Ints(ints) => *ints = self.expand_as(),
            Real(reals) => *reals = self.expand_as(),
        );
        full
    }

    fn expand_as<T: Pod>(&self) -> Vec<T> {
        let values = bytemuck::cast_slice(self.values.bytes()).iter().copied();
        dispatch!(simd::level(), _ => spread(64 * self.marks.len(), Marks::new(&self.marks).zip(values)))
    }
}

fn squeeze<T: Pod + PartialEq>(full: &[T], kept: &mut Vec<T>) -> Option<Vec<u64>> {
    let marks = differences(full);
    let count = bits::count(&marks) as usize;
    if 5 * (count * size_of::<T>() + size_of_val(&marks[..])) > 2 * size_of_val(full) {
        return None;
    }
    kept.reserve_exact(count);
    dispatch!(simd::level(), _ => kept.extend(Marks::new(&marks).map(|at| full[at])));
    Some(marks)
}

/// As `bits::ones`, in a form that compiles to a tight loop when it is zipped.
struct Marks<'a> {
    words: std::slice::Iter<'a, u64>,
    word: u64,
    /// The position just after `word`.
    end: usize,
}

impl<'a> Marks<'a> {
    fn new(words: &'a [u64]) -> Self {
        Self { words: words.iter(), word: 0, end: 0 }
    }
}

impl Iterator for Marks<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.word == 0 {
            (self.word, self.end) = (*self.words.next()?, self.end + 64);
        }
        let at = self.end - 64 + self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        Some(at)
    }
}
