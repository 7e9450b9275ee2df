//! Widens a bound or a set to take in the values that break it.

use std::sync::Arc;

use itertools::Itertools;

use super::{Broken, with_body};
use crate::error::Result;
use crate::policy::update::MEMBERS;
use crate::propose::values;
use crate::schema::{Formula, Schema, pinned_signals};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Expr, Head, Infix, Prefix};
use crate::template::{Template, Unary, text};
use crate::trace::text_code;
use crate::traces::Recording;
use crate::value::{Kind, Value};

#[derive(Clone, Copy)]
enum Shape {
    AtMost,
    AtLeast,
    OneOf,
}

/// A term, and the constants that it is held to.
struct Range<'e> {
    shape: Shape,
    term: &'e Tree,
    constants: &'e [Tree],
}

pub fn widened(recording: Recording<'_>, lines: &[&Broken<'_>]) -> Result<Vec<Option<Template>>> {
    let schema = recording.schema;
    let ranges = lines.iter().map(|line| {
        let range = Range::of(line.formula.expr.body())?;
        Some((range.outliers(&line.formula, schema)?, range))
    });
    let ranges = ranges.collect_vec();
    let terms = ranges.iter().flatten().map(|(outliers, _)| outliers).collect_vec();
    let mut found = values(recording, &terms)?.into_iter();
    let widen = |(line, range): (&&Broken<'_>, &Option<(Formula, Range<'_>)>)| {
        let (_, range) = range.as_ref()?;
        let formula = with_body(&line.formula.expr, range.taking_in(found.next()??)?);
        let signals = pinned_signals(&line.formula);
        let texts = |variable: usize| schema.signals[signals[variable]].texts.as_deref();
        Some(line.formula.with(text::spelled(&formula, &texts)))
    };
    Ok(lines.iter().zip(&ranges).map(widen).collect())
}

impl<'e> Range<'e> {
    fn of(body: &'e Expr) -> Option<Self> {
        use Infix::*;
        let (term, constants) = body.args.split_first()?;
        let (term, constants, is_mirrored) = match constants {
            [other] if is_constant(term) => (other, std::slice::from_ref(term), true),
            _ => (term, constants, false),
        };
        let shape = match (&body.head, is_mirrored) {
            (Head::In, false) | (Head::Infix(Equal), _) => Shape::OneOf,
            (Head::Infix(Less | LessEqual), false) | (Head::Infix(Greater | GreaterEqual), true) => {
                Shape::AtMost
            }
            (Head::Infix(Greater | GreaterEqual), false) | (Head::Infix(Less | LessEqual), true) => {
                Shape::AtLeast
            }
            _ => return None,
        };
        (!constants.is_empty() && constants.iter().all(is_constant)).then_some(Self {
            shape,
            term,
            constants,
        })
    }

    /// The term where the formula fails, and one of the constants elsewhere.
    fn outliers(&self, formula: &Template, schema: &Schema) -> Option<Formula> {
        let choices = [&formula.expr, &self.constants[0], self.term].map(Arc::clone);
        let lowered =
            formula.part(&build::node(Head::Conditional, choices), &formula.kinds(Kind::Integer))?;
        Some(Formula::bind(&lowered, &pinned_signals(formula), &[], schema))
    }

    /// `outliers` rise.
    fn taking_in(&self, outliers: Vec<Value>) -> Option<Tree> {
        let term = self.term.clone();
        match self.shape {
            Shape::AtMost => {
                Some(build::infix(term, Infix::LessEqual, build::literal(outliers.last()?.clone())))
            }
            Shape::AtLeast => {
                Some(build::infix(term, Infix::GreaterEqual, build::literal(outliers.first()?.clone())))
            }
            Shape::OneOf => {
                // The old ones stay as they are written, as these runs may lack a text of theirs.
                let old = self
                    .constants
                    .iter()
                    .filter_map(|constant| Some((value_of(constant)?, constant.clone())));
                let new = outliers.into_iter().map(|value| (value.clone(), build::literal(value)));
                let members = old.chain(new).unique_by(|(value, _)| value.clone());
                let members = members.sorted_by(|(a, _), (b, _)| a.compare(b)).collect_vec();
                let is_readable = members.len() <= MEMBERS.max(2 * self.constants.len())
                    && members.iter().all(|(value, _)| value.kind() == Kind::Integer);
                is_readable.then(|| build::one_of(term, members.into_iter().map(|(_, member)| member)))
            }
        }
    }
}

fn is_constant(expr: &Tree) -> bool {
    value_of(expr).is_some()
}

fn value_of(expr: &Tree) -> Option<Value> {
    match &expr.head {
        Head::Literal(value) => Some(value.clone()),
        Head::Text(text) => Some(Value::int(text_code(text))),
        Head::Prefix(Prefix::Minus) => Unary::Negate.apply(&value_of(&expr.args[0])?),
        _ => None,
    }
}
