//! One signal's values over one block of instants.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::dispatch;

use super::summary::Summary;
use crate::value::{Kind, Value};
use crate::{bits, simd};

/// A column's storage, padded with zeros to a multiple of 64 instants. An unknown is a zero too.
#[derive(Clone, Debug, PartialEq)]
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
}

/// A machine integer that a column can be made from.
pub trait Integer: Pod + Ord + Default + Into<i128> {
    const BOUNDS: (Self, Self);
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Integer for $int {
            const BOUNDS: (Self, Self) = (Self::MIN, Self::MAX);
        }
    )*};
}
integers!(u8, u16, u32, u64, i16, i32, i64, i128);

/// Values, which of them are known, and their summary.
///
/// The constructors choose the narrowest storage, so equal content means equal bytes. The storage
/// may thus be narrower than the signal's kind: see [`Column::value`].
#[derive(Clone, Debug, PartialEq)]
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

    /// The known values must all fit `i64`, or all fit `u64`.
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
        if count == 0 || (min >= 0 && max <= 1) {
            return Self::from_bits(len, pack_low_bits(ints), known);
        }
        let fits = |bits: u32| if min < 0 { (!min).max(max) >> (bits - 1) == 0 } else { max >> bits == 0 };
        let values = match min < 0 {
            false if fits(8) => Values::U8(narrow(ints, |int| int as u8)),
            false if fits(16) => Values::U16(narrow(ints, |int| int as u16)),
            false if fits(32) => Values::U32(narrow(ints, |int| int as u32)),
            false => Values::U64(narrow(ints, |int| int as u64)),
            true if fits(16) => Values::I16(narrow(ints, |int| int as i16)),
            true if fits(32) => Values::I32(narrow(ints, |int| int as i32)),
            true => Values::I64(narrow(ints, |int| int as i64)),
        };
        debug_assert!(fits(64), "{min} and {max} share no 64-bit type");
        let summary = Summary { known: count, ones: 0, range: Some((Value::int(min), Value::int(max))) };
        Self { len, values, known, summary }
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

    pub fn unknown(len: usize) -> Self {
        Self::from_bits(len, Vec::new(), Some(Vec::new()))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn values(&self) -> &Values {
        &self.values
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

    /// The same values stored as reals.
    pub fn to_reals(&self) -> Self {
        let reals: Vec<f64> = match_values!(&self.values,
            Bits(words) => (0..self.len).map(|index| f64::from(bits::get(words, index))).collect(),
            Ints(ints) => ints[..self.len].iter().map(|&int| i128::from(int) as f64).collect(),
            Real(_) => return self.clone(),
        );
        Self::from_reals(&reals, self.known.clone())
    }

    /// Stretches of columns end to end. Their integers must share a 64-bit type.
    pub fn join(pieces: &[(&Self, Range<usize>)]) -> Self {
        let (mut len, mut known, mut words) = (0, Vec::new(), Vec::new());
        let all_bits = pieces.iter().all(|(column, _)| matches!(column.values, Values::Bits(_)));
        let everything = bits::full(pieces.iter().map(|(_, range)| range.len()).max().unwrap_or(0));
        for (column, range) in pieces {
            let (mask, start) = column.known().map_or((&everything[..], 0), |mask| (mask, range.start));
            bits::append(&mut known, len, mask, start, range.len());
            if let (true, Values::Bits(source)) = (all_bits, &column.values) {
                bits::append(&mut words, len, source, range.start, range.len());
            }
            len += range.len();
        }
        if all_bits {
            return Self::from_bits(len, words, Some(known));
        }
        let any = |test: fn(&Values) -> bool| pieces.iter().any(|(column, _)| test(&column.values));
        if any(|values| matches!(values, Values::Real(_))) {
            Self::from_reals(&gather(pieces, |int| int as f64, |real| real), Some(known))
        } else if any(|values| matches!(values, Values::I16(_) | Values::I32(_) | Values::I64(_))) {
            Self::from_integers(&gather(pieces, |int| int as i64, |_| 0), Some(known))
        } else {
            Self::from_integers(&gather(pieces, |int| int as u64, |_| 0), Some(known))
        }
    }
}

/// Drops a mask that hides nothing, and counts the known instants.
fn normalize_mask(len: usize, known: Option<Vec<u64>>) -> (Option<Vec<u64>>, u64) {
    let Some(mut known) = known else { return (None, len as u64) };
    bits::truncate(&mut known, len);
    let count = bits::count(&known);
    ((count != len as u64).then_some(known), count)
}

fn narrow<T: Integer, U: Integer>(ints: &[T], cast: impl Fn(i128) -> U) -> Vec<U> {
    let padded = ints.len().next_multiple_of(64);
    let mut narrowed = Vec::with_capacity(padded);
    dispatch!(simd::level(), _ => narrowed.extend(ints.iter().map(|&int| cast(int.into()))));
    narrowed.resize(padded, U::default());
    narrowed
}

fn pack_low_bits<T: Integer>(ints: &[T]) -> Vec<u64> {
    dispatch!(simd::level(), _ => {
        let mut words = Vec::with_capacity(bits::words(ints.len()));
        for group in ints.chunks(64) {
            words.push(group.iter().enumerate().fold(0, |word, (bit, &int)| word | (int.into() as u64) << bit));
        }
        words
    })
}

fn gather<T>(pieces: &[(&Column, Range<usize>)], int: impl Fn(i128) -> T, real: impl Fn(f64) -> T) -> Vec<T> {
    let mut all = Vec::with_capacity(pieces.iter().map(|(_, range)| range.len()).sum());
    for (column, range) in pieces {
        let range = range.clone();
        match_values!(&column.values,
            Bits(words) => all.extend(range.map(|index| int(bits::get(words, index).into()))),
            Ints(ints) => all.extend(ints[range].iter().map(|&each| int(each.into()))),
            Real(reals) => all.extend(reals[range].iter().map(|&each| real(each))),
        );
    }
    all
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

    #[test]
    fn joining_widens_to_hold_every_piece() {
        let flags = Column::from_bits(3, vec![0b110], None);
        let ints = Column::from_integers(&[-4i16, 9, 2], Some(vec![0b101]));
        let expected = [Some(1), Some(1), Some(-4), None].map(|int| int.map(Value::int));
        assert_eq!(Column::join(&[(&flags, 1..3), (&ints, 0..2)]), Column::from_values(&expected));
    }
}
