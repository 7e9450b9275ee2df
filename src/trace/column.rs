//! One signal's values over one block of instants.

use bytemuck::Pod;
use fearless_simd::{dispatch, prelude::*, u8x64};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::join::gather;
use super::squeeze::differences;
use super::summary::Summary;
use crate::value::{Kind, Value};
use crate::{bits, simd};

/// A column's storage, padded with zeros to a multiple of 64 instants. An unknown is a zero too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Values {
    /// Booleans, or integers that are all 0 or 1.
    Bits(Vec<u64>),
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
    I16(Vec<i16>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    Real(Vec<f64>),
}

/// Matches [`Values`] with one arm for bits, one for every integer type, and one for reals.
macro_rules! match_values {
    ($values:expr, Bits($b:pat) => $bits:expr, Ints($i:pat) => $ints:expr, Real($r:pat) => $reals:expr $(,)?) => {{
        use $crate::trace::Values;
        match $values {
            Values::Bits($b) => $bits,
            Values::U8($i) => $ints,
            Values::U16($i) => $ints,
            Values::U32($i) => $ints,
            Values::U64($i) => $ints,
            Values::I16($i) => $ints,
            Values::I32($i) => $ints,
            Values::I64($i) => $ints,
            Values::Real($r) => $reals,
        }
    }};
}
pub(crate) use match_values;

impl Values {
    pub fn bytes(&self) -> &[u8] {
        match_values!(self,
            Bits(words) => bytemuck::cast_slice(words),
            Ints(ints) => bytemuck::cast_slice(ints),
            Real(reals) => bytemuck::cast_slice(reals),
        )
    }

    /// Empty storage of the same type.
    pub(super) fn emptied(&self) -> Self {
        match self {
            Self::Bits(_) => Self::Bits(Vec::new()),
            Self::U8(_) => Self::U8(Vec::new()),
            Self::U16(_) => Self::U16(Vec::new()),
            Self::U32(_) => Self::U32(Vec::new()),
            Self::U64(_) => Self::U64(Vec::new()),
            Self::I16(_) => Self::I16(Vec::new()),
            Self::I32(_) => Self::I32(Vec::new()),
            Self::I64(_) => Self::I64(Vec::new()),
            Self::Real(_) => Self::Real(Vec::new()),
        }
    }

    /// Empty storage of the narrowest type for integers from `min` to `max`: reals, if no 64-bit
    /// type holds both.
    pub(super) fn narrowest(min: i128, max: i128) -> Self {
        let fits = |bits: u32| if min < 0 { (!min).max(max) >> (bits - 1) == 0 } else { max >> bits == 0 };
        match min < 0 {
            false if fits(1) => Self::Bits(Vec::new()),
            false if fits(8) => Self::U8(Vec::new()),
            false if fits(16) => Self::U16(Vec::new()),
            false if fits(32) => Self::U32(Vec::new()),
            false if fits(64) => Self::U64(Vec::new()),
            true if fits(16) => Self::I16(Vec::new()),
            true if fits(32) => Self::I32(Vec::new()),
            true if fits(64) => Self::I64(Vec::new()),
            _ => Self::Real(Vec::new()),
        }
    }
}

/// A machine integer that a column can be made from.
pub trait Integer: Pod + Ord + Default + Into<i128> {
    const BOUNDS: (Self, Self);

    /// The low bits of `int`.
    fn wrap(int: i128) -> Self;
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Integer for $int {
            const BOUNDS: (Self, Self) = (Self::MIN, Self::MAX);

            #[inline(always)]
            fn wrap(int: i128) -> Self {
                int as Self
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, i16, i32, i64, i128);

/// Values, which of them are known, and their summary.
///
/// The constructors choose the narrowest storage, so equal content means equal bytes. The storage
/// may thus be narrower than the signal's kind: see [`Column::value`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub(super) len: usize,
    pub(super) values: Values,
    pub(super) known: Option<Vec<u64>>,
    pub(super) summary: Summary,
}

impl Column {
    /// `known` has a set bit for each known instant; `None` means all.
    pub fn from_bits(len: usize, mut words: Vec<u64>, known: Option<Vec<u64>>) -> Self {
        let (known, count) = normalize_mask(len, known);
        bits::truncate(&mut words, len);
        if let Some(known) = &known {
            bits::retain(&mut words, known);
        }
        let summary = Summary::of_bits(count, bits::count(&words));
        Self { len, values: Values::Bits(words), known, summary }
    }

    /// Known values that neither all fit `i64` nor all fit `u64` are rounded to reals.
    pub fn from_integers<T: Integer>(ints: &[T], known: Option<Vec<u64>>) -> Self {
        let len = ints.len();
        let (known, count) = normalize_mask(len, known);
        let (mut min, mut max) = (T::BOUNDS.1, T::BOUNDS.0);
        let cleared: Vec<T>;
        let ints = if let Some(known) = &known {
            let value = |(index, &int): (usize, &T)| {
                let is_known = bits::get(known, index);
                if is_known {
                    (min, max) = (min.min(int), max.max(int));
                }
                if is_known { int } else { T::default() }
            };
            cleared = ints.iter().enumerate().map(value).collect();
            &cleared
        } else {
            (min, max) = dispatch!(simd::level(), _ => {
                ints.iter().fold((min, max), |(min, max), &int| (min.min(int), max.max(int)))
            });
            ints
        };
        let (min, max): (i128, i128) = (min.into(), max.into());
        if count == 0 {
            return Self::unknown(len);
        }
        let mut values = Values::narrowest(min, max);
        match_values!(&mut values,
            Bits(_) => return Self::from_bits(len, pack_low_bits(ints), known),
            Ints(narrowed) => *narrowed = narrow(ints, len.next_multiple_of(64)),
            Real(_) => {
                let reals: Vec<f64> = ints.iter().map(|&int| int.into() as f64).collect();
                return Self::from_reals(&reals, known);
            },
        );
        Self { len, values, known, summary: Summary::of_integers(count, min, max) }
    }

    /// A NaN is unknown, and -0 is stored as 0.
    pub fn from_reals(reals: &[f64], known: Option<Vec<u64>>) -> Self {
        let len = reals.len();
        let mut numbers = bits::collect(reals.iter().map(|real| !real.is_nan()));
        if let Some(mut known) = known {
            bits::truncate(&mut known, len);
            bits::retain(&mut numbers, &known);
        }
        let mut values = vec![0.0; len.next_multiple_of(64)];
        let (mut min, mut max) = (f64::INFINITY, f64::NEG_INFINITY);
        for index in bits::ones(numbers.iter().copied()) {
            values[index] = reals[index] + 0.0;
            (min, max) = (min.min(values[index]), max.max(values[index]));
        }
        let (known, count) = normalize_mask(len, Some(numbers));
        if count == 0 {
            return Self::unknown(len);
        }
        let summary = Summary { known: count, ones: 0, range: Some((Value::Real(min), Value::Real(max))) };
        Self { len, values: Values::Real(values), known, summary }
    }

    /// From single values, `None` being unknown. Slow: for samples and tests.
    pub fn from_values(values: &[Option<Value>]) -> Self {
        let known = Some(bits::collect(values.iter().map(Option::is_some)));
        if values.iter().flatten().any(|value| value.kind() == Kind::Real) {
            let reals: Vec<f64> =
                values.iter().map(|value| value.as_ref().map_or(0.0, Value::to_real)).collect();
            return Self::from_reals(&reals, known);
        }
        let int = |value: &Option<Value>| i128::try_from(value.as_ref()?.to_int()?).ok();
        let ints: Vec<i128> = values.iter().map(|value| int(value).unwrap_or(0)).collect();
        Self::from_integers(&ints, known)
    }

    /// `len` instants, at least one, of one known value.
    pub fn repeating(int: u64, len: usize) -> Self {
        let int = i128::from(int);
        let mut values = Values::narrowest(int, int);
        match_values!(&mut values,
            Bits(_) => return Self::from_bits(len, if int == 1 { bits::full(len) } else { Vec::new() }, None),
            Ints(ints) => {
                *ints = vec![Integer::wrap(int); len.next_multiple_of(64)];
                ints[len..].fill(0);
            },
            Real(_) => unreachable!("a u64 has an integer type"),
        );
        Self { len, values, known: None, summary: Summary::of_integers(len as u64, int, int) }
    }

    pub fn unknown(len: usize) -> Self {
        Self::from_bits(len, Vec::new(), Some(Vec::new()))
    }

    /// The instants whose stored value differs from the one before, and the first.
    pub fn changes(&self) -> Vec<u64> {
        let mut changes = match_values!(&self.values,
            Bits(words) => bits::flips(words.iter().copied()).collect(),
            Ints(ints) => differences(ints),
            Real(reals) => differences(reals),
        );
        bits::truncate(&mut changes, self.len);
        changes.iter_mut().take(1).for_each(|first| *first |= 1);
        changes
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn values(&self) -> &Values {
        &self.values
    }

    /// A boolean column's values, as a set bit for each instant at which it is true.
    pub fn words(&self) -> &[u64] {
        if let Values::Bits(words) = &self.values { words } else { &[] }
    }

    /// A set bit for each known instant, or `None` when all are.
    pub fn known(&self) -> Option<&[u64]> {
        self.known.as_deref()
    }

    pub fn is_known(&self, index: usize) -> bool {
        self.known().is_none_or(|known| bits::get(known, index))
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The value at `index` for a signal of `kind`, or `None` if it is unknown.
    pub fn value(&self, index: usize, kind: Kind) -> Option<Value> {
        let stored = || {
            match_values!(&self.values,
                Bits(words) => Value::Bool(bits::get(words, index)),
                Ints(ints) => Value::int(ints[index]),
                Real(reals) => Value::Real(reals[index]),
            )
        };
        self.is_known(index).then(|| stored().widen(kind))
    }

    /// The same values stored as reals. Integers past 2^53 are rounded, which
    /// [`Trace::chunk_as_reals`](super::Trace::chunk_as_reals) refuses to do.
    pub fn to_reals(&self) -> Self {
        let reals: Vec<f64> = match_values!(&self.values,
            Bits(words) => (0..self.len).map(|index| f64::from(bits::get(words, index))).collect(),
            Ints(ints) => ints[..self.len].iter().map(|&int| i128::from(int) as f64).collect(),
            Real(_) => return self.clone(),
        );
        Self::from_reals(&reals, self.known.clone())
    }

    /// The same values, with 0 for each unknown.
    pub fn with_unknown_as_zero(&self) -> Self {
        match_values!(&self.values,
            Bits(words) => Self::from_bits(self.len, words.clone(), None),
            Ints(ints) => Self::from_integers(&ints[..self.len], None),
            Real(reals) => Self::from_reals(&reals[..self.len], None),
        )
    }

    /// The integers read as `width` bits of two's complement.
    pub fn to_signed(&self, width: u32) -> Self {
        let wrap = |int: i128| (int as i64) << (64 - width) >> (64 - width);
        let ints = gather([self], self.len, wrap, |_| 0);
        Self::from_integers(&ints[..self.len], self.known.clone())
    }

    /// The low `width` bits of the integers, read with no sign.
    pub fn to_unsigned(&self, width: u32) -> Self {
        let wrap = |int: i128| (int as u64) << (64 - width) >> (64 - width);
        let ints = gather([self], self.len, wrap, |_| 0);
        Self::from_integers(&ints[..self.len], self.known.clone())
    }

    /// The values at `indices`.
    pub fn pick(&self, indices: &[usize]) -> Self {
        self.pick_with(indices, self.known().map(|known| pick_bits(known, indices)))
    }

    /// The values at `indices`, all of which are known.
    pub fn pick_known(&self, indices: &[usize]) -> Self {
        self.pick_with(indices, None)
    }

    fn pick_with(&self, indices: &[usize], known: Option<Vec<u64>>) -> Self {
        match_values!(&self.values,
            Bits(words) => Self::from_bits(indices.len(), pick_bits(words, indices), known),
            Ints(ints) => Self::from_integers(&indices.iter().map(|&index| ints[index]).collect_vec(), known),
            Real(reals) => Self::from_reals(&indices.iter().map(|&index| reals[index]).collect_vec(), known),
        )
    }
}

fn pick_bits(words: &[u64], indices: &[usize]) -> Vec<u64> {
    let word = |group: &[usize]| {
        group.iter().rev().fold(0, |word, &index| word << 1 | u64::from(bits::get(words, index)))
    };
    indices.chunks(64).map(word).collect()
}

/// Drops a mask that hides nothing, and counts the known instants.
pub(super) fn normalize_mask(len: usize, known: Option<Vec<u64>>) -> (Option<Vec<u64>>, u64) {
    let Some(mut known) = known else { return (None, len as u64) };
    bits::truncate(&mut known, len);
    let count = bits::count(&known);
    ((count != len as u64).then_some(known), count)
}

/// The low bits of `ints`, and zeros up to the `padded` length.
pub(super) fn narrow<T: Integer, U: Integer>(ints: &[T], padded: usize) -> Vec<U> {
    let mut narrowed = Vec::with_capacity(padded);
    dispatch!(simd::level(), _ => narrowed.extend(ints.iter().map(|&int| U::wrap(int.into()))));
    narrowed.resize(padded, U::default());
    narrowed
}

fn pack_low_bits<T: Integer>(ints: &[T]) -> Vec<u64> {
    dispatch!(simd::level(), simd => {
        let mut words = Vec::with_capacity(bits::words(ints.len()));
        for group in ints.chunks(64) {
            let mut bytes = [0; 64];
            bytes.iter_mut().zip(group).for_each(|(byte, &int)| *byte = int.into() as u8);
            words.push(u8x64::from_slice(simd, &bytes).simd_eq(1).to_bitmask());
        }
        words
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn storage_is_the_narrowest_and_loses_nothing() {
        let cases: [([i128; 2], usize); 9] = [
            ([0, 1], 8),
            ([0, 255], 64),
            ([0, 256], 128),
            ([-32768, 32767], 128),
            ([-1, 32768], 256),
            ([0, u32::MAX.into()], 256),
            ([-1, u32::MAX.into()], 512),
            ([0, u64::MAX.into()], 512),
            ([i64::MIN.into(), i64::MAX.into()], 512),
        ];
        for (ints, bytes) in cases {
            let column = Column::from_integers(&ints, None);
            assert_eq!(column.values().bytes().len(), bytes, "{ints:?}");
            assert_eq!(
                [0, 1].map(|at| column.value(at, Kind::Integer)),
                ints.map(|int| Some(Value::int(int)))
            );
        }
    }

    #[test]
    fn what_an_unknown_hides_makes_no_difference() {
        let column = Column::from_integers(&[5i64, -900_000], Some(vec![1]));
        assert_eq!(column, Column::from_integers(&[5u8, 7], Some(vec![1])));
        assert_eq!(column.summary().range, Some((Value::int(5), Value::int(5))));
        assert_eq!(Column::from_reals(&[f64::NAN], None), Column::unknown(1));
    }
}
