//! Counts and ranges of a column, which merge across blocks.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// Instants with a known value.
    pub known: u64,
    /// Instants at which a boolean is true. It means nothing for a number.
    pub ones: u64,
    /// Bounds on the known values, integers for a boolean. They are the minimum and maximum,
    /// except that a kernel rounds those of reals outward.
    pub range: Option<(Value, Value)>,
}

impl Summary {
    pub fn of_bits(known: u64, ones: u64) -> Self {
        let range = (known > 0).then(|| (Value::int(ones == known), Value::int(ones > 0)));
        Self { known, ones, range }
    }

    pub fn of_integers(known: u64, min: i128, max: i128) -> Self {
        Self { known, ones: 0, range: Some((Value::int(min), Value::int(max))) }
    }

    /// The range, unless an end of it is a real.
    pub fn integer_range(&self) -> Option<(i128, i128)> {
        match &self.range {
            Some((Value::Int(min), Value::Int(max))) => min.try_into().ok().zip(max.try_into().ok()),
            _ => None,
        }
    }

    /// Whether the known values are all the integers 0 or 1.
    pub fn fits_bits(&self) -> bool {
        self.known == 0 || self.integer_range().is_some_and(|(min, max)| min >= 0 && max <= 1)
    }

    /// Whether the known values are all integers in `range`.
    pub fn is_within(&self, range: &RangeInclusive<i128>) -> bool {
        self.known == 0
            || self.integer_range().is_some_and(|(min, max)| range.contains(&min) && range.contains(&max))
    }

    pub fn merge(&mut self, other: &Self) {
        self.known += other.known;
        self.ones += other.ones;
        match (&mut self.range, &other.range) {
            (Some((min, max)), Some((low, high))) => {
                if low.compare(min).is_lt() {
                    min.clone_from(low);
                }
                if high.compare(max).is_gt() {
                    max.clone_from(high);
                }
            }
            (range @ None, other) => range.clone_from(other),
            (Some(_), None) => {}
        }
    }

    /// The only known value, if there is just one.
    pub fn constant(&self) -> Option<&Value> {
        self.range.as_ref().filter(|(min, max)| min.compare(max).is_eq()).map(|(min, _)| min)
    }
}

impl<'a> FromIterator<&'a Summary> for Summary {
    fn from_iter<I: IntoIterator<Item = &'a Summary>>(parts: I) -> Self {
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.merge(part));
        whole
    }
}
