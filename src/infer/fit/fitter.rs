//! What some instants say of one candidate's mined constants.

use dashu_base::Signed;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::exact::{self, gcd};
use super::rounded;
use crate::bits;
use crate::engine::cpu::{Buffered, Form, Machine};
use crate::round::Merge;
use crate::template::{Fit, Goal, MAX_MEMBERS};
use crate::trace::ColumnId;
use crate::value::{Int, Kind, Value};

/// What the instants seen so far say of the constants.
#[derive(Serialize, Deserialize)]
pub enum Fitter {
    Bound {
        upper: bool,
        best: Option<Value>,
    },
    Set(Vec<Value>),
    /// `first`, the divisor of all differences from it, and the signs that were seen.
    Modulus {
        first: Option<Int>,
        divisor: Int,
        signs: [bool; 2],
    },
    Exact(exact::Solutions),
    Rounded(Box<rounded::LeastSquares>),
    Failed,
}

impl Fitter {
    pub fn new(fit: &Fit) -> Self {
        match (fit.goal, fit.kind) {
            (Goal::AtMost | Goal::AtLeast, _) => Self::Bound { upper: fit.goal == Goal::AtMost, best: None },
            (Goal::Set, _) => Self::Set(Vec::new()),
            (Goal::Modulus, _) => Self::Modulus { first: None, divisor: Int::ZERO, signs: [false; 2] },
            (Goal::Equation, Kind::Real) => {
                Self::Rounded(Box::new(rounded::LeastSquares::new(fit.terms.len() - 1, fit.tolerance)))
            }
            (Goal::Equation, _) => Self::Exact(exact::Solutions::all(fit.terms.len() - 1)),
        }
    }

    /// Whether more instants could only refute the constants, and not change them.
    pub fn is_settled(&self) -> bool {
        match self {
            Self::Exact(solutions) => solutions.is_single(),
            other => matches!(other, Self::Failed),
        }
    }

    /// `None` if none fit, or if the instants leave them open.
    pub fn constants(&self) -> Option<Box<[Value]>> {
        match self {
            Self::Bound { best, .. } => Some([best.clone()?].into()),
            Self::Set(members) => {
                (!members.is_empty()).then(|| members.iter().cloned().sorted_by(Value::compare).collect())
            }
            Self::Modulus { first, divisor, signs } => {
                // `%` keeps the sign, so values of both signs can share only the remainder 0.
                let first = first.as_ref()?;
                let modulus = if *signs == [true; 2] { gcd(divisor, first) } else { divisor.clone() };
                (modulus > Int::ONE)
                    .then(|| [Value::Int(modulus.clone()), Value::Int(first % modulus)].into())
            }
            Self::Exact(solutions) => solutions.integers(),
            Self::Rounded(squares) => squares.solution(),
            Self::Failed => None,
        }
    }

    /// Takes in the tile on which `machine` has just run the fit's program over `columns`.
    pub fn feed(
        &mut self,
        fit: &Fit,
        machine: &mut Machine<'_>,
        columns: &[ColumnId],
        active: &mut Vec<u64>,
    ) {
        machine.known(columns.iter().copied(), active);
        if let Some(guard) = fit.guard {
            machine.retain(guard, true, active);
        }
        let is_void = |&term: &usize| {
            machine.register(term).void.iter().zip(&*active).any(|(void, active)| void & active != 0)
        };
        if fit.terms.iter().any(is_void) {
            *self = Self::Failed;
        }
        let range = machine.register(fit.terms[0]).interval;
        match self {
            Self::Failed => return,
            Self::Bound { upper: true, best: Some(best) }
                if best.compare(&Value::Real(range.high)).is_ge() =>
            {
                return;
            }
            Self::Bound { upper: false, best: Some(best) }
                if best.compare(&Value::Real(range.low)).is_le() =>
            {
                return;
            }
            _ => {}
        }
        // Machine integers let the instants that add nothing, which are most, go by quickly.
        let is_narrow = fit.kind == Kind::Integer
            && fit.terms.iter().all(|&term| machine.register(term).interval.fits(64));
        if is_narrow {
            fit.terms.iter().for_each(|&term| _ = machine.register_as(term, Form::I64));
        }
        let narrow: SmallVec<[&[i64]; 5]> = fit
            .terms
            .iter()
            .filter(|_| is_narrow)
            .map(|&term| &i64::of(machine.register(term))[..])
            .collect();
        let mut lanes = bits::ones(active.iter().copied());
        // An offset, the commonest equation by far, fails without any exact arithmetic.
        if let (Self::Exact(_), &[offsets, _]) = (&*self, &narrow[..])
            && machine.register(fit.terms[1]).constant().is_some()
            && !bits::ones(active.iter().copied()).map(|lane| offsets[lane]).all_equal()
        {
            return *self = Self::Failed;
        }
        while let Some(lane) = if is_narrow { self.next_news(&narrow, &mut lanes) } else { lanes.next() } {
            let row: SmallVec<[Value; 5]> =
                fit.terms.iter().map(|&term| machine.register(term).value(lane)).collect();
            if !self.absorb(&row, || machine.register(fit.scale).value(lane).to_real()) {
                return *self = Self::Failed;
            }
        }
    }

    /// Skips lanes that cannot change the fit.
    fn next_news(&self, terms: &[&[i64]], lanes: &mut impl Iterator<Item = usize>) -> Option<usize> {
        let small = |int: &Int| i64::try_from(int).ok();
        let values = terms[0];
        match self {
            Self::Bound { upper, best: Some(Value::Int(best)) } if let Some(best) = small(best) => {
                lanes.find(|&lane| if *upper { values[lane] > best } else { values[lane] < best })
            }
            Self::Set(members) => {
                let members: SmallVec<[i64; MAX_MEMBERS]> =
                    members.iter().filter_map(|member| small(&member.to_int()?)).collect();
                lanes.find(|&lane| !members.contains(&values[lane]))
            }
            Self::Modulus { first: Some(first), divisor, signs }
                if let Some((first, divisor)) = small(first).zip(small(divisor)) =>
            {
                lanes.find(|&lane| {
                    let distance = values[lane].abs_diff(first);
                    let is_new_sign = values[lane] != 0 && !signs[usize::from(values[lane] > 0)];
                    is_new_sign || distance.checked_rem(divisor as u64).unwrap_or(distance) != 0
                })
            }
            Self::Exact(solutions) => solutions.next_excluding(terms, lanes),
            _ => lanes.next(),
        }
    }

    /// False if no constants fit any more.
    fn absorb(&mut self, row: &[Value], scale: impl FnOnce() -> f64) -> bool {
        let value = &row[0];
        match self {
            Self::Bound { upper, best } => {
                if best.as_ref().is_none_or(|best| value.compare(best).is_gt() == *upper) {
                    *best = Some(value.clone());
                }
                true
            }
            Self::Set(members) => {
                if !members.contains(value) {
                    members.push(value.clone());
                }
                members.len() <= MAX_MEMBERS
            }
            Self::Modulus { first, divisor, signs } => {
                let value = value.to_int().unwrap_or_default();
                signs[usize::from(value.is_positive())] |= !value.is_zero();
                *divisor = gcd(divisor, &(&value - &*first.get_or_insert_with(|| value.clone())));
                !divisor.is_one()
            }
            Self::Exact(solutions) => {
                solutions.restrict(&row.iter().filter_map(Value::to_int).collect::<exact::Vector>())
            }
            Self::Rounded(squares) => {
                squares.add(&row.iter().map(Value::to_real).collect::<SmallVec<[f64; 5]>>(), scale())
            }
            Self::Failed => false,
        }
    }
}

impl Merge for Fitter {
    fn merge(&mut self, other: Self) {
        let fits = match (&mut *self, other) {
            (Self::Bound { .. }, Self::Bound { best, .. }) => {
                best.into_iter().all(|best| self.absorb(&[best], || 0.0))
            }
            (Self::Set(_), Self::Set(members)) => {
                members.into_iter().all(|member| self.absorb(&[member], || 0.0))
            }
            (
                Self::Modulus { divisor, signs, .. },
                Self::Modulus { first, divisor: theirs, signs: [negative, positive] },
            ) => {
                *divisor = gcd(divisor, &theirs);
                signs[0] |= negative;
                signs[1] |= positive;
                first.into_iter().all(|first| self.absorb(&[Value::Int(first)], || 0.0))
            }
            (Self::Exact(own), Self::Exact(theirs)) => own.merge(&theirs),
            (Self::Rounded(own), Self::Rounded(theirs)) => own.merge(&theirs),
            _ => false,
        };
        if !fits {
            *self = Self::Failed;
        }
    }
}
