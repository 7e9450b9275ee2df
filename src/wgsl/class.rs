//! The few classes of operand that kernels are generated for.

use crate::template::{Interval, Program};
use crate::value::{Int, Kind, Value};

/// Integers below `2^bits`, and not below `-2^bits` if `signed`, else not below 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bounds {
    pub bits: u32,
    pub signed: bool,
}

impl Bounds {
    /// The least bounds, from a short list, that hold all of `values`.
    pub fn covering<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut needed, mut signed) = (0, false);
        for int in values.into_iter().filter_map(Value::to_int) {
            let negative = int < Int::ZERO;
            signed |= negative;
            needed = needed.max(dashu_base::BitTest::bit_len(&if negative { !int } else { int }) as u32);
        }
        let bits =
            [7, 15, 31, 32, 63, 64, 127].into_iter().find(|&bits| bits >= needed).unwrap_or(needed.max(256));
        Self { bits, signed }
    }

    pub fn words(self) -> usize {
        (self.bits + u32::from(self.signed)).div_ceil(32) as usize
    }

    pub fn interval(self) -> Interval {
        let limit = 2f64.powi(self.bits as i32);
        Interval::new(if self.signed { -limit } else { 0.0 }, limit - 1.0)
    }
}

/// How a kernel holds the values of its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lanes {
    /// Booleans, 32 to a word.
    Packed,
    /// A word for each value. Each column is all `i32` or all `u32`, within the bounds.
    Narrow(Bounds),
    /// Two words for each value. Each column is all reals, all `i64` or all `u64`.
    Wide(Bounds),
}

impl Lanes {
    /// The instants in a quad.
    pub fn quad_length(self) -> u32 {
        if self == Self::Packed { 128 } else { 4 }
    }

    /// Whether the top bit is a sign in some columns and a digit in others.
    pub fn has_mixed_signs(self) -> bool {
        matches!(
            self,
            Self::Narrow(Bounds { bits: 32, signed: true }) | Self::Wide(Bounds { bits: 64, signed: true })
        )
    }
}

/// What the candidates of one kernel have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class {
    pub lanes: Lanes,
    pub inputs: usize,
    /// Whether a column may have unknown values.
    pub masked: bool,
}

/// The words that a parameter takes.
pub fn parameter_words(kind: Kind, bounds: Bounds) -> usize {
    if kind == Kind::Real { 2 } else { bounds.words() }
}

/// Where a parameter starts, among the words of its program's.
pub fn words_before(program: &Program, bounds: &[Bounds], parameter: usize) -> usize {
    (0..parameter).map(|index| parameter_words(program.parameters[index], bounds[index])).sum()
}
