//! The three kinds of value, and how they compare.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// An exact integer. Those of up to two machine words need no allocation.
pub type Int = dashu_int::IBig;

/// The type of a signal or expression, in the order in which types widen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Boolean,
    Integer,
    Real,
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Real => "real",
        })
    }
}

/// A known value. A real is never NaN. `==` tells kinds apart; [`Value::compare`] does not.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Int(Int),
    Real(f64),
}

impl Value {
    pub fn int(value: impl Into<Int>) -> Self {
        Self::Int(value.into())
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Boolean,
            Self::Int(_) => Kind::Integer,
            Self::Real(_) => Kind::Real,
        }
    }

    /// The value of a boolean or an integer.
    pub fn to_int(&self) -> Option<Int> {
        match self {
            Self::Bool(flag) => Some(Int::from(*flag)),
            Self::Int(int) => Some(int.clone()),
            Self::Real(_) => None,
        }
    }

    /// The nearest real.
    pub fn to_real(&self) -> f64 {
        match self {
            Self::Bool(flag) => f64::from(*flag),
            Self::Int(int) => i64::try_from(int).map_or_else(|_| int.to_f64().value(), |int| int as f64),
            Self::Real(real) => *real,
        }
    }

    /// The value as `kind`, if that is wider than its own.
    pub fn widen(self, kind: Kind) -> Self {
        match (self, kind) {
            (Self::Bool(flag), Kind::Integer) => Self::int(flag),
            (value, Kind::Real) => Self::Real(value.to_real()),
            (value, _) => value,
        }
    }

    /// Orders by exact value, across kinds.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Int(int), Self::Real(real)) => compare_int_with_real(int, *real),
            (Self::Real(real), Self::Int(int)) => compare_int_with_real(int, *real).reverse(),
            // What is left converts to a real exactly, or is compared with only 0 or 1.
            _ => self.to_real().partial_cmp(&other.to_real()).unwrap_or(Ordering::Equal),
        }
    }
}

/// The integer that a real equals, if it is whole.
pub fn whole(real: f64) -> Option<Int> {
    (real.fract() == 0.0).then(|| Int::try_from(real).ok()).flatten()
}

fn compare_int_with_real(int: &Int, real: f64) -> Ordering {
    match whole(real.floor()) {
        Some(floor) if real.fract() == 0.0 => int.cmp(&floor),
        Some(floor) => int.cmp(&floor).then(Ordering::Less),
        None if real > 0.0 => Ordering::Less,
        None => Ordering::Greater,
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Bool(flag) => flag.hash(state),
            Self::Int(int) => int.hash(state),
            // Adding zero turns -0 into 0, which it equals.
            Self::Real(real) => (real + 0.0).to_bits().hash(state),
        }
    }
}

/// Booleans print as 0 and 1. A real reads back as the same real.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => write!(f, "{}", u8::from(*flag)),
            Self::Int(int) => write!(f, "{int}"),
            Self::Real(real) => write!(f, "{:?}", real + 0.0),
        }
    }
}

/// A JSON number where one can hold the value, else its text.
/// The form in which a value travels between machines, with its kind and every bit.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum Exact {
    Bool(bool),
    Int(Int),
    Real(f64),
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Exact::deserialize(deserializer)
    }
}

impl Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return Exact::serialize(self, serializer);
        }
        match (self, self.to_int().and_then(|int| i128::try_from(int).ok())) {
            (_, Some(int)) => serializer.serialize_i128(int),
            (Self::Real(real), _) if real.is_finite() => serializer.serialize_f64(real + 0.0),
            _ => serializer.collect_str(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Ordering::*;

    #[test]
    fn an_integer_and_a_real_compare_by_exact_value() {
        let cases: [(i128, f64, Ordering); 9] = [
            ((1 << 53) + 1, 9007199254740992.0, Greater),
            (u64::MAX.into(), 18446744073709551616.0, Less),
            (-1, -0.5, Less),
            (0, -0.5, Greater),
            (0, -0.0, Equal),
            (0, 5e-324, Less),
            (-7, -7.0, Equal),
            (i128::MAX, f64::INFINITY, Less),
            (i128::MIN, f64::NEG_INFINITY, Greater),
        ];
        for (int, real, order) in cases {
            assert_eq!(Value::int(int).compare(&Value::Real(real)), order, "{int} {real}");
            assert_eq!(Value::Real(real).compare(&Value::int(int)), order.reverse());
        }
    }
}
