//! Integer polynomials over variables and over the operations that algebra cannot see into.
//!
//! A real is a term too: the integer key that orders as it does. Nothing is known of arithmetic on
//! keys, but comparisons, `min` and `max` mean the same on them.

use std::collections::BTreeMap;

use dashu_base::{Gcd, Signed};

use crate::template::{Binary, Unary};
use crate::value::{Int, Kind, Value};

/// A product of sums can grow fast. Past this it is left unexpanded.
const MAX_SUMMANDS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operator {
    /// With the kind of the result.
    Unary(Unary, Kind),
    Binary(Binary, Kind),
    /// 1 where its operand has a value.
    Defined,
    /// -1, 0 or 1 as an integer is below, at or above a real.
    Order,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Factor {
    Variable(u32),
    Apply(Operator, Vec<Term>),
}

/// Each product of sorted factors, with its coefficient, which is never zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(BTreeMap<Vec<Factor>, Int>);

impl Term {
    pub fn constant(int: impl Into<Int>) -> Self {
        let mut term = Self::default();
        term.add(Vec::new(), int.into());
        term
    }

    pub fn of_value(value: &Value) -> Self {
        Self::constant(value.to_int().unwrap_or_else(|| key(value.to_real()).into()))
    }

    pub fn variable(index: u32) -> Self {
        Self([(vec![Factor::Variable(index)], Int::ONE)].into())
    }

    pub fn apply(operator: Operator, operands: Vec<Self>) -> Self {
        Self([(vec![Factor::Apply(operator, operands)], Int::ONE)].into())
    }

    /// The value of a term without variables, read as `kind`.
    pub fn value(&self, kind: Kind) -> Option<Value> {
        let int = self.0.keys().all(Vec::is_empty).then(|| self.offset())?;
        if kind == Kind::Real {
            i64::try_from(int).ok().map(|key| Value::Real(real(key)))
        } else {
            Some(Value::Int(int))
        }
    }

    pub fn is(&self, int: i64) -> bool {
        self.value(Kind::Integer) == Some(Value::int(int))
    }

    /// The term's one factor, if it is no more than that.
    pub fn factor(&self) -> Option<&Factor> {
        match (self.0.len(), self.0.first_key_value()?) {
            (1, (product, coefficient)) if product.len() == 1 && coefficient.is_one() => product.first(),
            _ => None,
        }
    }

    pub fn operands_of(&self, wanted: Operator) -> Option<&[Self]> {
        match self.factor()? {
            Factor::Apply(operator, operands) if *operator == wanted => Some(operands),
            _ => None,
        }
    }

    fn offset(&self) -> Int {
        self.0.get(&Vec::new()).cloned().unwrap_or_default()
    }

    fn add(&mut self, product: Vec<Factor>, coefficient: Int) {
        let sum = self.0.remove(&product).unwrap_or_default() + coefficient;
        if !sum.is_zero() {
            self.0.insert(product, sum);
        }
    }

    /// `self + scale × other`.
    pub fn plus(&self, scale: impl Into<Int>, other: &Self) -> Self {
        let (mut sum, scale) = (self.clone(), scale.into());
        other.0.iter().for_each(|(product, coefficient)| sum.add(product.clone(), coefficient * &scale));
        sum
    }

    pub fn negated(&self) -> Self {
        Self::default().plus(-1, self)
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        (self.0.len() * other.0.len() <= MAX_SUMMANDS).then_some(())?;
        let mut sum = Self::default();
        for ((left, a), (right, b)) in itertools::iproduct!(&self.0, &other.0) {
            sum.add(itertools::merge(left, right).cloned().collect(), a * b);
        }
        Some(sum)
    }

    /// `(scale, core, offset)` with `self == scale × core + offset`. Terms that differ only in scale
    /// and offset have one core. A constant has the scale 0.
    pub fn factored(&self) -> (Int, Self, Int) {
        let varying = || self.0.iter().filter(|(product, _)| !product.is_empty());
        let divisor =
            varying().fold(Int::ZERO, |divisor, (_, coefficient)| Int::from((&divisor).gcd(coefficient)));
        let scale =
            if varying().next().is_some_and(|(_, first)| first.is_negative()) { -divisor } else { divisor };
        let core = varying().map(|(product, coefficient)| (product.clone(), coefficient / &scale)).collect();
        (scale, Self(core), self.offset())
    }

    /// The term or its negation, whichever has the positive scale.
    pub fn up_to_sign(self) -> Self {
        if self.factored().0.is_negative() { self.negated() } else { self }
    }

    pub fn collect_variables(&self, variables: &mut Vec<u32>) {
        for factor in self.0.keys().flatten() {
            match factor {
                Factor::Variable(index) => variables.push(*index),
                Factor::Apply(_, operands) => {
                    operands.iter().for_each(|operand| operand.collect_variables(variables))
                }
            }
        }
    }

    /// `rename` must keep the variables' order, which keeps every sorted list sorted.
    pub fn renamed(&self, rename: &impl Fn(u32) -> u32) -> Self {
        let factor = |factor: &Factor| match factor {
            Factor::Variable(index) => Factor::Variable(rename(*index)),
            Factor::Apply(operator, operands) => {
                Factor::Apply(*operator, operands.iter().map(|term| term.renamed(rename)).collect())
            }
        };
        Self(
            self.0
                .iter()
                .map(|(product, coefficient)| (product.iter().map(factor).collect(), coefficient.clone()))
                .collect(),
        )
    }
}

/// Orders as the real does, with one key for both zeros.
pub fn key(real: f64) -> i64 {
    let magnitude = real.abs().to_bits() as i64;
    if real < 0.0 { -magnitude } else { magnitude }
}

fn real(key: i64) -> f64 {
    f64::from_bits(key.unsigned_abs()).copysign(key as f64)
}
