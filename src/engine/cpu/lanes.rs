//! Loops over machine integers and reals, written for the compiler to vectorise.
//!
//! Intervals choose a lane wide enough for every meaningful value. Lanes at unknown instants hold
//! anything, so every operation wraps and none may panic.
//!
//! `dispatch!` makes a closure, which holds what it uses by reference. A loop that stores would load such a value
//! again at each step, and not be vectorised. So a loop that reads one is a function, which takes it by value.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};

use crate::simd;
use crate::template::scalar::close;
use crate::template::{Binary, Comparison, Unary};

pub trait Lane:
    Copy
    + Ord
    + Default
    + Into<i128>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    fn widen(self) -> i128 {
        self.into()
    }

    fn truncate(int: i128) -> Self;
    fn unary(op: Unary, a: &[Self], out: &mut Vec<Self>);
    fn binary(op: Binary, a: &[Self], b: &[Self], out: &mut Vec<Self>);
    /// The low `count` bits, which are fewer than the lane's and at least one, perhaps read as signed.
    fn cut(a: &[Self], count: u32, is_signed: bool, out: &mut Vec<Self>);
}

macro_rules! lanes {
    ($($int:ty),*) => {$(
        impl Lane for $int {
            #[inline(always)]
            fn truncate(int: i128) -> Self {
                int as Self
            }

            fn unary(op: Unary, a: &[Self], out: &mut Vec<Self>) {
                match op {
                    Unary::Negate => map(a, out, Self::wrapping_neg),
                    Unary::Abs => map(a, out, Self::wrapping_abs),
                    Unary::BitNot => map(a, out, |a| !a),
                    _ => map(a, out, |a| a.count_ones() as Self),
                }
            }

            fn cut(a: &[Self], count: u32, is_signed: bool, out: &mut Vec<Self>) {
                let (mask, sign): (Self, Self) = (!(-1 << count), Self::from(is_signed) << (count - 1));
                map(a, out, move |a| ((a & mask) ^ sign).wrapping_sub(sign));
            }

            fn binary(op: Binary, a: &[Self], b: &[Self], out: &mut Vec<Self>) {
                const TOP: $int = <$int>::BITS as $int - 1;
                let count = |b: Self| b.clamp(0, TOP) as u32;
                let divisor = |b: Self| if b == 0 { 1 } else { b };
                match op {
                    Binary::Add => zip(a, b, out, Self::wrapping_add),
                    Binary::Subtract => zip(a, b, out, Self::wrapping_sub),
                    Binary::Multiply => zip(a, b, out, Self::wrapping_mul),
                    Binary::Divide => zip(a, b, out, |a, b| a.wrapping_div(divisor(b))),
                    Binary::Remainder => zip(a, b, out, |a, b| a.wrapping_rem(divisor(b))),
                    Binary::Min => zip(a, b, out, Ord::min),
                    Binary::Max => zip(a, b, out, Ord::max),
                    Binary::BitAnd => zip(a, b, out, |a, b| a & b),
                    Binary::BitOr => zip(a, b, out, |a, b| a | b),
                    Binary::BitXor => zip(a, b, out, |a, b| a ^ b),
                    Binary::ShiftLeft => zip(a, b, out, |a, b| a << count(b)),
                    Binary::ShiftRight => zip(a, b, out, |a, b| a >> count(b)),
                    Binary::Wrap => zip(a, b, out, |a, b| a & !(-1 << count(b))),
                    _ => zip(a, b, out, |a, b| {
                        let spare = TOP as u32 - count(b.wrapping_sub(1));
                        a << spare >> spare
                    }),
                }
            }
        }
    )*};
}
lanes!(i16, i32, i64, i128);

/// The values of the right operand at which an integer operation has no value.
pub fn void<L: Lane>(op: Binary, b: &[L], out: &mut Vec<u64>) {
    let zero = L::default();
    match op {
        Binary::Divide | Binary::Remainder => test(b, b, out, |b, _| b == zero),
        Binary::Signed => test(b, b, out, |b, _| b <= zero),
        _ => negative(b, out),
    }
}

pub fn negative<L: Lane>(a: &[L], out: &mut Vec<u64>) {
    test(a, a, out, |a, _| a < L::default());
}

pub fn compare<T: Copy + PartialOrd>(comparison: Comparison, a: &[T], b: &[T], out: &mut Vec<u64>) {
    match comparison {
        Comparison::Equal => test(a, b, out, |a, b| a == b),
        Comparison::Less => test(a, b, out, |a, b| a < b),
        Comparison::LessEqual => test(a, b, out, |a, b| a <= b),
    }
}

pub fn close_reals(a: &[f64], b: &[f64], tolerance: f64, out: &mut Vec<u64>) {
    test(a, b, out, |a, b| close(a, b, tolerance));
}

pub fn binary_reals(op: Binary, a: &[f64], b: &[f64], out: &mut Vec<f64>) {
    // Naming the common operations takes the choice out of the loop.
    match op {
        Binary::Add => zip(a, b, out, |a, b| Binary::Add.on_reals(a, b)),
        Binary::Subtract => zip(a, b, out, |a, b| Binary::Subtract.on_reals(a, b)),
        Binary::Multiply => zip(a, b, out, |a, b| Binary::Multiply.on_reals(a, b)),
        _ => zip(a, b, out, |a, b| op.on_reals(a, b)),
    }
}

pub fn select<T: Copy + Default>(condition: &[u64], a: &[T], b: &[T], out: &mut Vec<T>) {
    out.resize(a.len(), T::default());
    let groups = out.as_chunks_mut::<64>().0.iter_mut().zip(a.as_chunks::<64>().0).zip(b.as_chunks::<64>().0);
    dispatch!(simd::level(), _ => for (((out, a), b), word) in groups.zip(condition) {
        for lane in 0..64 {
            out[lane] = if word >> lane & 1 != 0 { a[lane] } else { b[lane] };
        }
    });
}

pub fn unpack<T: Copy + Default>(words: &[u64], one: T, out: &mut Vec<T>) {
    #[inline(always)]
    fn fill<T: Copy + Default>(words: &[u64], one: T, out: &mut [T]) {
        // A mask for each lane of 16 bits suits the narrowest lanes.
        for (out, &part) in
            out.as_chunks_mut::<16>().0.iter_mut().zip(bytemuck::cast_slice::<u64, u16>(words))
        {
            for (lane, out) in out.iter_mut().enumerate() {
                *out = if part & 1 << lane != 0 { one } else { T::default() };
            }
        }
    }
    out.resize(words.len() * 64, T::default());
    dispatch!(simd::level(), _ => fill(words, one, out));
}

pub fn map<T: Copy, U: Copy + Default>(a: &[T], out: &mut Vec<U>, op: impl Fn(T) -> U) {
    zip(a, a, out, move |a, _| op(a));
}

pub fn zip<T: Copy, U: Copy + Default>(a: &[T], b: &[T], out: &mut Vec<U>, op: impl Fn(T, T) -> U) {
    #[inline(always)]
    fn fill<T: Copy, U>(a: &[T], b: &[T], out: &mut [U], op: impl Fn(T, T) -> U) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = op(a, b);
        }
    }
    out.resize(a.len(), U::default());
    dispatch!(simd::level(), _ => fill(a, b, out, op));
}

/// A bit for each pair of lanes.
pub fn test<T: Copy>(a: &[T], b: &[T], out: &mut Vec<u64>, holds: impl Fn(T, T) -> bool) {
    out.resize(a.len() / 64, 0);
    let groups = out.iter_mut().zip(a.as_chunks::<64>().0).zip(b.as_chunks::<64>().0);
    dispatch!(simd::level(), simd => for ((out, a), b) in groups {
        let mut flags = [0u8; 64];
        for lane in 0..64 {
            flags[lane] = if holds(a[lane], b[lane]) { u8::MAX } else { 0 };
        }
        *out = u8x64::from_slice(simd, &flags).simd_eq(u8x64::splat(simd, u8::MAX)).to_bitmask();
    });
}
