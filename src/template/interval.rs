//! Interval arithmetic over a program: it decides candidates without a scan, and sizes lanes.

use smallvec::SmallVec;

use super::program::{Binary, Comparison, Op, Program, Unary};
use super::scalar::MAX_BITS;
use crate::trace::Summary;
use crate::value::{Kind, Value};

/// Below this, `f64` holds every integer.
const EXACT: f64 = (1u64 << 53) as f64;

/// Bounds on the values of a node; 0 and 1 for a boolean. Bounds on an integer are whole, and
/// exact below 2^53.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    /// Whether the node may also have no value.
    pub partial: bool,
}

impl Interval {
    pub const BOOLEAN: Self = Self::new(0.0, 1.0);
    pub const ANY: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high, partial: false }
    }

    pub fn between(low: &Value, high: &Value) -> Self {
        let nearest = Self::new(low.to_real(), high.to_real());
        if low.kind() == Kind::Real && high.kind() == Kind::Real { nearest } else { nearest.outward() }
    }

    pub fn of(value: &Value) -> Self {
        Self::between(value, value)
    }

    /// Every value that a signal of `kind` may have.
    pub fn of_any(kind: Kind) -> Self {
        match kind {
            Kind::Boolean => Self::BOOLEAN,
            Kind::Integer => Self::new(i64::MIN as f64, u64::MAX as f64),
            Kind::Real => Self::ANY,
        }
    }

    /// Every value that a parameter of `kind` may have. A mined constant can be far wider than a signal.
    pub fn of_any_parameter(kind: Kind) -> Self {
        let limit = two_to(MAX_BITS as f64).next_down();
        if kind == Kind::Integer { Self::new(-limit, limit) } else { Self::of_any(kind) }
    }

    /// The range of a column's known values.
    pub fn of_summary(summary: &Summary) -> Self {
        summary.range.as_ref().map_or(Self::new(0.0, 0.0), |(low, high)| Self::between(low, high))
    }

    /// The node's value, if it can have but one.
    pub fn only_value(self, kind: Kind) -> Option<Value> {
        (self.low == self.high && !self.partial).then_some(())?;
        match kind {
            Kind::Boolean => Some(Value::Bool(self.low == 1.0)),
            Kind::Integer => (self.low.abs() < EXACT).then(|| Value::int(self.low as i64)),
            Kind::Real => Some(Value::Real(self.low)),
        }
    }

    /// For a boolean formula: whether it always holds, never holds, or (`None`) may do either.
    pub fn verdict(self) -> Option<bool> {
        if self.high == 0.0 { Some(false) } else { (self.low == 1.0 && !self.partial).then_some(true) }
    }

    /// Whether two's complement of `bits` bits holds every value.
    pub fn fits(self, bits: u32) -> bool {
        let limit = two_to(f64::from(bits) - 1.0);
        -limit <= self.low && self.high < limit
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            partial: self.partial | other.partial,
        }
    }

    fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    fn holds_zero(self) -> bool {
        self.low <= 0.0 && 0.0 <= self.high
    }

    fn or_none_if(self, partial: bool) -> Self {
        Self { partial: self.partial | partial, ..self }
    }

    /// Covers the rounding of bounds that stand for exact integers.
    fn outward(self) -> Self {
        let low = if self.low.abs() < EXACT { self.low } else { self.low.next_down() };
        let high = if self.high.abs() < EXACT { self.high } else { self.high.next_up() };
        Self { low, high, ..self }
    }

    fn boolean(always: bool, never: bool) -> Self {
        Self::new(f64::from(always), f64::from(!never))
    }

    /// For an operation that is monotonic in each operand.
    fn corners(a: Self, b: Self, op: impl Fn(f64, f64) -> f64) -> Self {
        let corners = [op(a.low, b.low), op(a.low, b.high), op(a.high, b.low), op(a.high, b.high)];
        if corners.iter().any(|corner| corner.is_nan()) {
            return Self::ANY.or_none_if(true);
        }
        Self::new(
            corners.into_iter().fold(f64::INFINITY, f64::min),
            corners.into_iter().fold(f64::NEG_INFINITY, f64::max),
        )
    }

    fn within_integer_limit(self) -> Self {
        let limit = two_to(MAX_BITS as f64);
        let partial = self.partial || self.magnitude() >= limit;
        Self { low: self.low.clamp(-limit, limit), high: self.high.clamp(-limit, limit), partial }
    }

    /// `kind` is that of the result.
    pub fn unary(op: Unary, kind: Kind, a: Self) -> Self {
        let result = match op {
            Unary::Not => Self::new(1.0 - a.high, 1.0 - a.low),
            Unary::ToInteger | Unary::ToReal => a,
            Unary::Negate => Self::new(-a.high, -a.low),
            Unary::Abs => Self::new(a.low.max(-a.high).max(0.0), a.magnitude()),
            Unary::BitNot => Self::new(-a.high - 1.0, -a.low - 1.0).outward(),
            Unary::Popcount => Self::new(0.0, bits_for(a.high.max(0.0))).or_none_if(a.low < 0.0),
            Unary::Sqrt => Self::new(a.low.max(0.0).sqrt(), a.high.max(0.0).sqrt()).or_none_if(a.low < 0.0),
            Unary::Log => Self::ANY.or_none_if(a.low < 0.0),
            Unary::Exp => Self::new(0.0, f64::INFINITY),
        };
        let result = result.or_none_if(a.partial);
        if kind == Kind::Integer { result.within_integer_limit() } else { result }
    }

    /// `kind` is that of the result.
    pub fn binary(op: Binary, kind: Kind, a: Self, b: Self) -> Self {
        let result = match op {
            Binary::And if a.high == 0.0 => return a,
            Binary::Or if a.low == 1.0 => return a,
            Binary::And | Binary::Min => Self::new(a.low.min(b.low), a.high.min(b.high)),
            Binary::Or | Binary::Max => Self::new(a.low.max(b.low), a.high.max(b.high)),
            Binary::Xor => Self::corners(a, b, |a, b| f64::from(a != b)),
            Binary::Compare(Comparison::Less) => Self::boolean(a.high < b.low, a.low >= b.high),
            Binary::Compare(Comparison::LessEqual) => Self::boolean(a.high <= b.low, a.low > b.high),
            Binary::Compare(Comparison::Equal) => {
                Self::boolean(a.high == b.low && a.low == b.high, a.high < b.low || b.high < a.low)
            }
            Binary::Close(_) => Self::boolean(a.high == b.low && a.low == b.high, false),
            _ if kind == Kind::Real => Self::on_reals(op, a, b),
            _ => Self::on_integers(op, a, b).outward().within_integer_limit(),
        };
        result.or_none_if(a.partial | b.partial)
    }

    pub fn select(condition: Self, a: Self, b: Self) -> Self {
        let chosen = if condition.low == 1.0 {
            a
        } else if condition.high == 0.0 {
            b
        } else {
            a.hull(b)
        };
        chosen.or_none_if(condition.partial)
    }

    /// Rounding is monotonic, so the operation itself gives the bounds.
    fn on_reals(op: Binary, a: Self, b: Self) -> Self {
        let finite = a.magnitude().is_finite() && b.magnitude().is_finite();
        match op {
            Binary::Add | Binary::Subtract | Binary::Multiply if finite => {
                Self::corners(a, b, |a, b| op.on_reals(a, b))
            }
            Binary::Divide if finite && !b.holds_zero() => Self::corners(a, b, |a, b| a / b),
            _ => Self::ANY.or_none_if(true),
        }
    }

    fn on_integers(op: Binary, a: Self, b: Self) -> Self {
        let count = Self::new(b.low.max(0.0), b.high.max(0.0));
        let counted = |result: Self| result.or_none_if(b.low < 0.0);
        match op {
            Binary::Add => Self::new(a.low + b.low, a.high + b.high),
            Binary::Subtract => Self::new(a.low - b.high, a.high - b.low),
            Binary::Multiply => Self::corners(a, b, |a, b| a * b),
            Binary::Divide if a.low >= 0.0 && b.low >= 0.0 => {
                Self::new(0.0, a.high).or_none_if(b.holds_zero())
            }
            Binary::Divide => Self::new(-a.magnitude(), a.magnitude()).or_none_if(b.holds_zero()),
            Binary::Remainder => {
                let below =
                    if b.magnitude() < EXACT { (b.magnitude() - 1.0).max(0.0) } else { b.magnitude() };
                Self::new(a.low.clamp(-below, 0.0), a.high.clamp(0.0, below)).or_none_if(b.holds_zero())
            }
            Binary::Power => {
                let bound = two_to(bits_for(a.magnitude()) * count.high);
                counted(Self::new(if a.low < 0.0 { -bound } else { 0.0 }, bound))
            }
            Binary::BitAnd if a.low >= 0.0 || b.low >= 0.0 => {
                let cap = |side: Self| if side.low >= 0.0 { side.high } else { f64::INFINITY };
                Self::new(0.0, cap(a).min(cap(b)))
            }
            Binary::BitAnd | Binary::BitOr | Binary::BitXor => {
                let bound = two_to(bits_for(a.magnitude().max(b.magnitude())));
                Self::new(if a.low.min(b.low) < 0.0 { -bound } else { 0.0 }, bound - 1.0)
            }
            Binary::ShiftLeft => counted(Self::corners(a, count, |a, count| a * two_to(count))),
            Binary::ShiftRight => counted(Self::corners(a, count, |a, count| (a / two_to(count)).floor())),
            Binary::Wrap if a.low >= 0.0 && a.high < two_to(count.low) => counted(a),
            Binary::Wrap if a.low >= 0.0 => counted(Self::new(0.0, a.high.min(two_to(count.high) - 1.0))),
            Binary::Wrap => counted(Self::new(0.0, two_to(count.high) - 1.0)),
            Binary::Signed => {
                let half = two_to((count.high - 1.0).clamp(0.0, bits_for(a.magnitude())));
                Self::new(-half, half - 1.0).or_none_if(b.low < 1.0)
            }
            _ => Self::ANY.or_none_if(true),
        }
    }
}

/// Exact for a whole exponent. It stops growing far past the largest integer, short of infinity.
fn two_to(exponent: f64) -> f64 {
    f64::from_bits((1023 + exponent.clamp(0.0, 600.0) as u64) << 52)
}

/// The bits in a whole number that is not negative.
fn bits_for(magnitude: f64) -> f64 {
    (magnitude.abs().to_bits() >> 52).saturating_sub(1022) as f64
}

impl Program {
    /// The interval of the whole formula.
    pub fn bounds(&self, input: impl Fn(usize) -> Interval, parameters: &[Value]) -> Interval {
        self.intervals(input, |index| Interval::of(&parameters[index]))[self.root()]
    }

    /// The interval of each node, given those of the inputs and parameters.
    pub fn intervals(
        &self,
        input: impl Fn(usize) -> Interval,
        parameter: impl Fn(usize) -> Interval,
    ) -> SmallVec<[Interval; 16]> {
        let mut intervals: SmallVec<[Interval; 16]> = SmallVec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            intervals.push(match node.op {
                Op::Input(index) => input(index),
                Op::Parameter(index) => parameter(index),
                Op::Literal(ref value) => Interval::of(value),
                Op::Unary(op, a) => Interval::unary(op, node.kind, intervals[a]),
                Op::Binary(op, a, b) => Interval::binary(op, node.kind, intervals[a], intervals[b]),
                Op::Select(condition, a, b) => {
                    Interval::select(intervals[condition], intervals[a], intervals[b])
                }
            });
        }
        intervals
    }
}
