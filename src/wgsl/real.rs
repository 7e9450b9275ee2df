//! Reals without floats: exact ones as ordered integers, computed ones as bounds.

use super::code::Word::Constant;
use super::code::{ALL, Code, NONE, Word};
use super::integer::Integer;
use crate::template::{Binary, Unary};

/// A real's magnitude bits, negated if it is negative. Keys order as their reals do.
pub fn key(real: f64) -> i64 {
    let magnitude = real.abs().to_bits().cast_signed();
    if real < 0.0 { -magnitude } else { magnitude }
}

#[derive(Clone, Debug)]
pub enum Real {
    /// Its [`key`].
    Exact(Integer),
    /// A `Bounds` of `shaders/reals.wgsl`.
    Between(Word),
}

impl Real {
    pub fn constant(real: f64) -> Self {
        let key = key(real);
        Self::Exact(Integer::new(vec![Constant(key as u32), Constant((key >> 32) as u32)], true))
    }
}

impl Code {
    pub fn real_from_bits(&mut self, low: Word, high: Word) -> Real {
        let (negative, high) = (self.sign(high), self.and(high, Constant(u32::MAX >> 1)));
        Real::Exact(Integer::new(self.negate_where(negative, &Integer::unsigned(vec![low, high]), 2), true))
    }

    pub fn any_real(&mut self) -> Real {
        Real::Between(self.line("ANY_REAL".to_owned(), &[]))
    }

    pub fn bounds(&mut self, a: &Real) -> Word {
        match a {
            Real::Exact(key) => self.call("real_bounds", &key.words, 2),
            Real::Between(bounds) => *bounds,
        }
    }

    pub fn on_bounds(&mut self, function: &str, operands: &[&Real], size: u32) -> Word {
        let operands: Vec<Word> = operands.iter().map(|operand| self.bounds(operand)).collect();
        self.call(function, &operands, size)
    }

    /// The bits of an integer's magnitude as an `f64`, rounded toward zero, and the bits cut off,
    /// from the top of a word down. Its lowest bit stands for all that did not fit.
    fn truncated(&mut self, a: &Integer) -> (Integer, Word) {
        let words = self.magnitude(a).words;
        // The highest word that is not zero, the two below it, the rest, and its position.
        let mut top = [words[0], NONE, NONE, NONE, NONE];
        for index in 1..words.len() {
            let below = index.checked_sub(2).map_or(NONE, |at| words[at]);
            let rest = self.any(&words[..index.saturating_sub(2)]);
            let window = [words[index], words[index - 1], below, rest, Constant(32 * index as u32)];
            top = std::array::from_fn(|at| self.pick(words[index], window[at], top[at]));
        }
        let [first, second, third, rest, position] = top;
        let zeros = self.call("countLeadingZeros", &[first], 4);
        let (high, low) = (self.funnel_left(first, second, zeros), self.funnel_left(second, third, zeros));
        let lost = [self.shift_left(third, zeros), rest];
        let lost = self.any(&lost);
        let cut = [self.shift_left(low, Constant(21)), self.pick(lost, Constant(1), NONE)];

        // The leading digit lands on the exponent, which is therefore one short here.
        let exponent = self.add(position, Constant(1022 + 31));
        let exponent = self.subtract(exponent, zeros);
        let (field, digits) = (self.shift_left(exponent, Constant(20)), self.shift_right(high, Constant(11)));
        let upper = self.add(field, digits);
        let bits = vec![self.funnel_left(high, low, Constant(21)), self.pick(first, upper, NONE)];
        (Integer::unsigned(bits), self.any(&cut))
    }

    /// The nearest real, with ties to even.
    pub fn nearest_real(&mut self, a: &Integer) -> Real {
        let (bits, cut) = self.truncated(a);
        let odd = self.and(bits.words[0], Constant(1));
        let tipped = self.or(cut, odd);
        let up = self.less(Constant(1 << 31), tipped);
        let up = Integer::unsigned(vec![self.and(up, Constant(1))]);
        let (rounded, negative) = (Integer::unsigned(self.sum(&bits, &up, 2)), self.is_negative(a));
        Real::Exact(Integer::new(self.negate_where(negative, &rounded, 2), true))
    }

    /// Twice the key of an integer, and odd if it lies between two reals. It compares exactly
    /// with twice the key of a real.
    pub fn doubled_key(&mut self, a: &Integer) -> Integer {
        let (bits, cut) = self.truncated(a);
        let mut doubled = self.sum(&bits, &bits, 2);
        let between = self.pick(cut, Constant(1), NONE);
        doubled[0] = self.or(doubled[0], between);
        let negative = self.is_negative(a);
        Integer::new(self.negate_where(negative, &Integer::unsigned(doubled), 3), true)
    }

    /// Bounds on an integer, which may lie between two reals.
    pub fn enclosing_reals(&mut self, a: &Integer) -> Real {
        let (mut bits, cut) = self.truncated(a);
        bits.words[0] = self.or(bits.words[0], cut);
        let negative = self.is_negative(a);
        let key = self.negate_where(negative, &bits, 2);
        Real::Between(self.call("real_bounds", &key, 2))
    }

    pub fn real_unary(&mut self, op: Unary, a: &Real) -> Real {
        let (function, size) = match (op, a) {
            (Unary::Negate, Real::Exact(key)) => {
                return Real::Exact(Integer::new(self.negate_where(ALL, key, 2), true));
            }
            (Unary::Abs, Real::Exact(key)) => {
                return Real::Exact(Integer::new(self.magnitude(key).words, true));
            }
            (Unary::Negate, _) => ("real_negate", 2),
            (Unary::Abs, _) => ("real_abs", 5),
            (Unary::Sqrt, _) => ("real_sqrt", 500),
            (Unary::Log, _) => ("real_log", 220),
            (Unary::Exp, _) => ("real_exp", 220),
            _ => return self.any_real(),
        };
        Real::Between(self.on_bounds(function, &[a], size))
    }

    pub fn real_binary(&mut self, op: Binary, a: &Real, b: &Real) -> Real {
        let (function, size) = match (op, a, b) {
            (Binary::Min | Binary::Max, Real::Exact(a), Real::Exact(b)) => {
                let first = if op == Binary::Min { self.is_less(a, b) } else { self.is_less(b, a) };
                return Real::Exact(self.pick_integer(first, a, b));
            }
            (Binary::Subtract, ..) => {
                let negated = self.real_unary(Unary::Negate, b);
                return self.real_binary(Binary::Add, a, &negated);
            }
            (Binary::Min, ..) => ("real_min", 2),
            (Binary::Max, ..) => ("real_max", 2),
            (Binary::Add, ..) => ("real_add", 140),
            (Binary::Multiply, ..) => ("real_multiply", 170),
            (Binary::Divide, ..) => ("real_divide", 180),
            (Binary::Remainder, ..) => ("real_remainder", 8),
            (Binary::Power, ..) => ("real_power", 620),
            _ => return self.any_real(),
        };
        Real::Between(self.on_bounds(function, &[a, b], size))
    }

    /// A mask of where two reals may be equal within a relative tolerance.
    pub fn may_be_close(&mut self, a: &Real, b: &Real, tolerance: f64) -> Word {
        if !(0.0..=0.125).contains(&tolerance) {
            return ALL;
        }
        // Neighbouring bounds differ by at least 2^-21 of their value.
        let steps = (tolerance / (1.0 - tolerance) * f64::from(1 << 21)) as u32 + 3;
        let operands = [self.bounds(a), self.bounds(b), Constant(steps)];
        self.call("real_may_be_within", &operands, 5)
    }
}
