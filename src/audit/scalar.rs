//! WGSL's operators and built-in functions on one 32-bit word.

use naga::{AtomicFunction, BinaryOperator, MathFunction, ScalarKind, UnaryOperator};

pub type Unary = fn(u32) -> u32;
pub type Binary = fn(u32, u32) -> u32;
/// A built-in function of up to four arguments.
pub type BuiltIn = fn([u32; 4]) -> u32;

fn real(word: u32) -> f32 {
    f32::from_bits(word)
}

pub fn unary(operator: UnaryOperator, kind: ScalarKind) -> Unary {
    match operator {
        UnaryOperator::Negate if kind == ScalarKind::Float => |a| (-real(a)).to_bits(),
        UnaryOperator::Negate => u32::wrapping_neg,
        UnaryOperator::LogicalNot => |a| a ^ 1,
        UnaryOperator::BitwiseNot => |a| !a,
    }
}

pub fn binary(operator: BinaryOperator, kind: ScalarKind) -> Binary {
    use BinaryOperator::*;
    use ScalarKind::{Float, Sint};
    macro_rules! compare {
        ($operator:tt) => {
            match kind {
                Float => |a, b| u32::from(real(a) $operator real(b)),
                Sint => |a, b| u32::from(a.cast_signed() $operator b.cast_signed()),
                _ => |a, b| u32::from(a $operator b),
            }
        };
    }
    match (operator, kind) {
        (Add, Float) => |a, b| (real(a) + real(b)).to_bits(),
        (Subtract, Float) => |a, b| (real(a) - real(b)).to_bits(),
        (Multiply, Float) => |a, b| (real(a) * real(b)).to_bits(),
        (Divide, Float) => |a, b| (real(a) / real(b)).to_bits(),
        (Modulo, Float) => |a, b| (real(a) % real(b)).to_bits(),
        (Add, _) => u32::wrapping_add,
        (Subtract, _) => u32::wrapping_sub,
        (Multiply, _) => u32::wrapping_mul,
        (Divide, Sint) => |a, b| a.cast_signed().checked_div(b.cast_signed()).map_or(a, i32::cast_unsigned),
        (Modulo, Sint) => |a, b| a.cast_signed().checked_rem(b.cast_signed()).map_or(0, i32::cast_unsigned),
        (Divide, _) => |a, b| a.checked_div(b).unwrap_or(a),
        (Modulo, _) => |a, b| a.checked_rem(b).unwrap_or(0),
        (Equal, _) => compare!(==),
        (NotEqual, _) => compare!(!=),
        (Less, _) => compare!(<),
        (LessEqual, _) => compare!(<=),
        (Greater, _) => compare!(>),
        (GreaterEqual, _) => compare!(>=),
        (And | LogicalAnd, _) => |a, b| a & b,
        (InclusiveOr | LogicalOr, _) => |a, b| a | b,
        (ExclusiveOr, _) => |a, b| a ^ b,
        (ShiftLeft, _) => u32::wrapping_shl,
        (ShiftRight, Sint) => |a, b| a.cast_signed().wrapping_shr(b).cast_unsigned(),
        (ShiftRight, _) => u32::wrapping_shr,
    }
}

pub fn min(kind: ScalarKind) -> Binary {
    match kind {
        ScalarKind::Float => |a, b| real(a).min(real(b)).to_bits(),
        ScalarKind::Sint => |a, b| a.cast_signed().min(b.cast_signed()).cast_unsigned(),
        _ => u32::min,
    }
}

pub fn max(kind: ScalarKind) -> Binary {
    match kind {
        ScalarKind::Float => |a, b| real(a).max(real(b)).to_bits(),
        ScalarKind::Sint => |a, b| a.cast_signed().max(b.cast_signed()).cast_unsigned(),
        _ => u32::max,
    }
}

/// The new contents of an atomic, from the old and the operand.
pub fn atomic(function: AtomicFunction, kind: ScalarKind) -> Binary {
    match function {
        AtomicFunction::Add => binary(BinaryOperator::Add, kind),
        AtomicFunction::Subtract => binary(BinaryOperator::Subtract, kind),
        AtomicFunction::And => binary(BinaryOperator::And, kind),
        AtomicFunction::ExclusiveOr => binary(BinaryOperator::ExclusiveOr, kind),
        AtomicFunction::InclusiveOr => binary(BinaryOperator::InclusiveOr, kind),
        AtomicFunction::Min => min(kind),
        AtomicFunction::Max => max(kind),
        AtomicFunction::Exchange { .. } => |_, new| new,
    }
}

pub fn convert(from: ScalarKind, to: ScalarKind) -> Unary {
    use ScalarKind::{Bool, Float, Sint, Uint};
    match (from, to) {
        (Float, Bool) => |a| u32::from(real(a) != 0.0),
        (_, Bool) => |a| u32::from(a != 0),
        // WGSL clamps to the largest integer that is also an f32.
        (Float, Uint) => |a| (real(a) as u32).min(0xffff_ff00),
        (Float, Sint) => |a| (real(a) as i32).min(0x7fff_ff80).cast_unsigned(),
        (Sint, Float) => |a| (a.cast_signed() as f32).to_bits(),
        (Uint | Bool, Float) => |a| (a as f32).to_bits(),
        _ => |a| a,
    }
}

pub fn covers(function: MathFunction) -> bool {
    use MathFunction::{Dot, Pack4xU8, Unpack4xU8};
    matches!(function, Dot | Pack4xU8 | Unpack4xU8) || built_in(function, ScalarKind::Uint).is_some()
}

/// The built-in functions that treat each component of a vector alike.
pub fn built_in(function: MathFunction, kind: ScalarKind) -> Option<BuiltIn> {
    use MathFunction::*;
    use ScalarKind::{Float, Sint};
    macro_rules! on_real {
        ($method:ident) => {
            |[a, ..]| real(a).$method().to_bits()
        };
    }
    macro_rules! by_kind {
        (|$kind:ident, $arguments:pat_param| $body:expr) => {
            match kind {
                Float => |$arguments| (|$kind| $body)(Float),
                Sint => |$arguments| (|$kind| $body)(Sint),
                _ => |$arguments| (|$kind| $body)(ScalarKind::Uint),
            }
        };
    }
    Some(match (function, kind) {
        (Abs, Float) => on_real!(abs),
        (Abs, Sint) => |[a, ..]| a.cast_signed().unsigned_abs(),
        (Abs, _) => |[a, ..]| a,
        (Min, _) => by_kind!(|kind, [a, b, ..]| min(kind)(a, b)),
        (Max, _) => by_kind!(|kind, [a, b, ..]| max(kind)(a, b)),
        (Clamp, _) => by_kind!(|kind, [a, low, high, _]| min(kind)(max(kind)(a, low), high)),
        (Sign, Float) => |[a, ..]| if real(a) == 0.0 { 0 } else { real(a).signum().to_bits() },
        (Sign, _) => |[a, ..]| a.cast_signed().signum().cast_unsigned(),
        (Saturate, _) => |[a, ..]| real(a).clamp(0.0, 1.0).to_bits(),
        (Ceil, _) => on_real!(ceil),
        (Floor, _) => on_real!(floor),
        (Round, _) => on_real!(round_ties_even),
        (Trunc, _) => on_real!(trunc),
        (Fract, _) => |[a, ..]| (real(a) - real(a).floor()).to_bits(),
        (Sqrt, _) => on_real!(sqrt),
        (InverseSqrt, _) => |[a, ..]| real(a).sqrt().recip().to_bits(),
        (Exp, _) => on_real!(exp),
        (Exp2, _) => on_real!(exp2),
        (Log, _) => on_real!(ln),
        (Log2, _) => on_real!(log2),
        (Sin, _) => on_real!(sin),
        (Cos, _) => on_real!(cos),
        (Tan, _) => on_real!(tan),
        (Tanh, _) => on_real!(tanh),
        (Pow, _) => |[a, b, ..]| real(a).powf(real(b)).to_bits(),
        (Ldexp, _) => |[a, b, ..]| ((f64::from(real(a)) * 2f64.powi(b.cast_signed())) as f32).to_bits(),
        (Fma, _) => |[a, b, c, _]| real(a).mul_add(real(b), real(c)).to_bits(),
        (Mix, _) => |[a, b, t, _]| (real(a) * (1.0 - real(t)) + real(b) * real(t)).to_bits(),
        (Step, _) => |[edge, a, ..]| f32::from(real(edge) <= real(a)).to_bits(),
        (CountOneBits, _) => |[a, ..]| a.count_ones(),
        (CountLeadingZeros, _) => |[a, ..]| a.leading_zeros(),
        (CountTrailingZeros, _) => |[a, ..]| a.trailing_zeros(),
        (ReverseBits, _) => |[a, ..]| a.reverse_bits(),
        (FirstTrailingBit, _) => |[a, ..]| if a == 0 { u32::MAX } else { a.trailing_zeros() },
        (FirstLeadingBit, Sint) => |[a, ..]| highest_bit(if a.cast_signed() < 0 { !a } else { a }),
        (FirstLeadingBit, _) => |[a, ..]| highest_bit(a),
        (ExtractBits, Sint) => |[a, offset, count, _]| {
            let spare = 32 - field(offset, count).count_ones();
            (a & field(offset, count))
                .unbounded_shr(offset)
                .unbounded_shl(spare)
                .cast_signed()
                .unbounded_shr(spare) as u32
        },
        (ExtractBits, _) => |[a, offset, count, _]| (a & field(offset, count)).unbounded_shr(offset),
        (InsertBits, _) => |[a, new, offset, count]| {
            (a & !field(offset, count)) | (new.unbounded_shl(offset) & field(offset, count))
        },
        (Dot4U8Packed, _) => |[a, b, ..]| {
            std::iter::zip(a.to_le_bytes(), b.to_le_bytes()).map(|(a, b)| u32::from(a) * u32::from(b)).sum()
        },
        _ => return None,
    })
}

fn highest_bit(word: u32) -> u32 {
    word.checked_ilog2().unwrap_or(u32::MAX)
}

/// The mask of `count` bits from `offset` up, as far as they fit.
fn field(offset: u32, count: u32) -> u32 {
    (!u32::MAX.unbounded_shl(count)).unbounded_shl(offset)
}
