//! The arithmetic, one value at a time. Every engine must agree with this file.

use dashu_base::{Abs, BitTest, Signed, UnsignedAbs};

use super::program::{Binary, Op, Program, Unary};
use crate::value::{Int, Value};

/// An integer whose magnitude needs more bits than this has no value.
pub const MAX_BITS: usize = 256;

impl Program {
    /// Whether the formula is true for these inputs. Without a value, it is false.
    pub fn holds(&self, inputs: &[Value], parameters: &[Value]) -> bool {
        self.evaluate(inputs, parameters).pop() == Some(Some(Value::Bool(true)))
    }

    /// The value of each node.
    pub fn evaluate(&self, inputs: &[Value], parameters: &[Value]) -> Vec<Option<Value>> {
        let mut values: Vec<Option<Value>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match node.op {
                Op::Input(index) => Some(inputs[index].clone()),
                Op::Parameter(index) => Some(parameters[index].clone()),
                Op::Literal(ref value) => Some(value.clone()),
                Op::Unary(op, a) => values[a].as_ref().and_then(|a| op.apply(a)),
                Op::Binary(op, a, b) => match (op, &values[a], &values[b]) {
                    (Binary::And, Some(Value::Bool(false)), _) => Some(Value::Bool(false)),
                    (Binary::Or, Some(Value::Bool(true)), _) => Some(Value::Bool(true)),
                    (_, Some(a), Some(b)) => op.apply(a, b),
                    _ => None,
                },
                Op::Select(condition, a, b) => match values[condition] {
                    Some(Value::Bool(condition)) => values[if condition { a } else { b }].clone(),
                    _ => None,
                },
            });
        }
        values
    }
}

impl Unary {
    pub fn apply(self, operand: &Value) -> Option<Value> {
        match (self, operand) {
            (Self::Not, Value::Bool(a)) => Some(Value::Bool(!a)),
            (Self::ToInteger, Value::Bool(a)) => Some(Value::int(*a)),
            (Self::Negate, Value::Int(a)) => integer(-a),
            (Self::Abs, Value::Int(a)) => integer(a.abs()),
            (Self::BitNot, Value::Int(a)) => integer(!a),
            (Self::Popcount, Value::Int(a)) => {
                (!a.is_negative()).then(|| Value::int(a.unsigned_abs().count_ones()))
            }
            (Self::ToReal, Value::Int(_)) => real(operand.to_real()),
            (_, Value::Real(a)) => real(self.on_real(*a)),
            _ => None,
        }
    }

    /// NaN stands for no value.
    #[inline(always)]
    pub fn on_real(self, a: f64) -> f64 {
        match self {
            Self::Negate => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Log => a.ln(),
            Self::Exp => a.exp(),
            _ => f64::NAN,
        }
    }
}

impl Binary {
    pub fn apply(self, left: &Value, right: &Value) -> Option<Value> {
        match (self, left, right) {
            (Self::Compare(comparison), ..) => Some(Value::Bool(comparison.accepts(left.compare(right)))),
            (Self::Close(tolerance), Value::Real(a), Value::Real(b)) => {
                Some(Value::Bool(close(*a, *b, f64::from_bits(tolerance))))
            }
            (Self::And, Value::Bool(a), Value::Bool(b)) => Some(Value::Bool(a & b)),
            (Self::Or, Value::Bool(a), Value::Bool(b)) => Some(Value::Bool(a | b)),
            (Self::Xor, Value::Bool(a), Value::Bool(b)) => Some(Value::Bool(a ^ b)),
            (_, Value::Int(a), Value::Int(b)) => integer(self.on_integers(a, b)?),
            (_, Value::Real(a), Value::Real(b)) => real(self.on_reals(*a, *b)),
            _ => None,
        }
    }

    fn on_integers(self, a: &Int, b: &Int) -> Option<Int> {
        // Any larger count gives the same result as this one, or equally none.
        let count = || (!b.is_negative()).then(|| usize::try_from(b).unwrap_or(usize::MAX).min(MAX_BITS + 2));
        let power_of_two = |bits: usize| Int::ONE << bits;
        Some(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide | Self::Remainder if b.is_zero() => return None,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::Power if *a == Int::NEG_ONE && !b.is_negative() => a.pow(usize::from(b.bit(0))),
            Self::Power => a.pow(count()?),
            Self::Min => a.min(b).clone(),
            Self::Max => a.max(b).clone(),
            Self::BitAnd => a & b,
            Self::BitOr => a | b,
            Self::BitXor => a ^ b,
            Self::ShiftLeft => a << count()?,
            Self::ShiftRight if a.is_negative() => !(!a >> count()?),
            Self::ShiftRight => a >> count()?,
            Self::Wrap => a & (power_of_two(count()?) - 1),
            Self::Signed => {
                let half = power_of_two(count()?.checked_sub(1)?);
                ((a + &half) & (&half * 2 - 1)) - half
            }
            _ => return None,
        })
    }

    /// NaN stands for no value. The sign of a zero never shows in a result.
    #[inline(always)]
    pub fn on_reals(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide if b == 0.0 => f64::NAN,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::Power if a == 0.0 && b < 0.0 => f64::NAN,
            Self::Power => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            _ => f64::NAN,
        }
    }
}

/// Equality within a relative tolerance. An infinity is close only to itself.
#[inline(always)]
pub fn close(a: f64, b: f64, tolerance: f64) -> bool {
    let larger = a.abs().max(b.abs());
    (a == b) | (larger.is_finite() & ((a - b).abs() <= tolerance * larger))
}

fn integer(int: Int) -> Option<Value> {
    let small = i128::try_from(&int).is_ok();
    (small || (&int).unsigned_abs().bit_len() <= MAX_BITS).then_some(Value::Int(int))
}

fn real(real: f64) -> Option<Value> {
    (!real.is_nan()).then_some(Value::Real(real))
}
