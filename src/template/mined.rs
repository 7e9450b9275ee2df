//! Recognises the shapes in which a template may hold mined constants.

use std::sync::Arc;

use super::syntax::{Expr, Fault, Function, Head, Infix, Prefix};
use crate::value::Value;

pub const MAX_CONSTANTS: usize = 4;

const SHAPES: &str = "a mined constant fits only an equation that is linear in it, `e <= const0`, \
    `e >= const0`, `e in const0` or `e % const0 == const1`, each with an optional `guard ->`; \
    or a guard's `e == const0`, or an end of a window";

/// What the trace must settle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// `terms[0] + Σ constant[i] × terms[i + 1] == 0`.
    Equation,
    /// The largest value of the term.
    AtMost,
    /// The smallest value of the term.
    AtLeast,
    /// The values of the term.
    Set,
    /// The largest modulus under which the term is constant, and that remainder.
    Modulus,
}

/// A template's mined constants, in terms that hold none.
#[derive(Clone, Debug)]
pub struct Mined {
    pub goal: Goal,
    pub guard: Option<Arc<Expr>>,
    pub terms: Vec<Arc<Expr>>,
    /// The side that holds no constant, whose size a tolerance is relative to.
    pub free_side: Option<Arc<Expr>>,
}

impl Mined {
    /// `constants` counts those in `formula`, which are numbered in order of appearance.
    pub fn recognise(formula: &Arc<Expr>, constants: usize) -> Result<Self, Fault> {
        let (guard, body) = split_guard(formula);
        let culprit = formula.walk().find(|node| is_constant(node)).unwrap_or(formula);
        let free_side = body.args.iter().find(|side| is_free(side)).cloned();
        let found = goal(body, constants).filter(|_| guard.as_ref().is_none_or(|guard| is_free(guard)));
        found
            .map_or_else(|| culprit.fault(SHAPES), |(goal, terms)| Ok(Self { goal, guard, terms, free_side }))
    }
}

/// The conjunction of what stands before each leading `->` and `|=>`, and what is left after them.
/// Beside a mined constant, `a || body` counts as `!a -> body`.
pub fn split_guard(formula: &Arc<Expr>) -> (Option<Arc<Expr>>, &Arc<Expr>) {
    let mut guard: Option<Arc<Expr>> = None;
    let mut body = formula;
    let applied = |head: Head, operand: &Arc<Expr>| operand.with(head, vec![operand.clone()]);
    loop {
        let (condition, rest) = match (&body.head, &body.args[..]) {
            (Head::Infix(Infix::Implies), [condition, rest]) => (condition.clone(), rest),
            (Head::Infix(Infix::ImpliesNext), [before, rest]) => {
                (applied(Head::Call(Function::Past), before), rest)
            }
            (Head::Infix(Infix::Or), [unless, rest] | [rest, unless])
                if is_free(unless) && !is_free(rest) =>
            {
                (applied(Head::Prefix(Prefix::Not), unless), rest)
            }
            _ => return (guard, body),
        };
        guard = Some(guard.map_or(condition.clone(), |outer| infix(Infix::And, outer, condition)));
        body = rest;
    }
}

fn goal(body: &Expr, constants: usize) -> Option<(Goal, Vec<Arc<Expr>>)> {
    let [left, right] = &body.args[..] else { return None };
    let bound = |on_right: Goal, on_left: Goal| {
        let side = |term: &Arc<Expr>, other: &Expr, goal| {
            (is_free(term) && is_constant(other)).then(|| (goal, vec![term.clone()]))
        };
        side(left, right, on_right).or_else(|| side(right, left, on_left))
    };
    match body.head {
        Head::In => bound(Goal::Set, Goal::Set).filter(|_| is_free(left)),
        Head::Infix(Infix::LessEqual) => bound(Goal::AtMost, Goal::AtLeast),
        Head::Infix(Infix::GreaterEqual) => bound(Goal::AtLeast, Goal::AtMost),
        Head::Infix(Infix::Equal) => match (&left.head, &left.args[..], &right.head) {
            (Head::Infix(Infix::Remainder), [term, modulus], Head::Constant(1))
                if modulus.head == Head::Constant(0) =>
            {
                is_free(term).then(|| (Goal::Modulus, vec![term.clone()]))
            }
            _ => {
                let mut terms = vec![None; constants + 1];
                collect_linear(left, &Factors::default(), &mut terms)?;
                collect_linear(right, &Factors { negated: true, ..Factors::default() }, &mut terms)?;
                let zero = || body.with(Head::Literal(Value::int(0)), vec![]);
                Some((Goal::Equation, terms.into_iter().map(|term| term.unwrap_or_else(zero)).collect()))
            }
        },
        _ => None,
    }
}

/// What multiplies a part of a linear expression.
#[derive(Clone, Default)]
struct Factors {
    negated: bool,
    product: Option<Arc<Expr>>,
}

impl Factors {
    fn times(&self, factor: Arc<Expr>) -> Arc<Expr> {
        self.product.clone().map_or(factor.clone(), |product| infix(Infix::Multiply, product, factor))
    }
}

/// Adds `factors × expr` to `terms`, which holds the free part and then each constant's coefficient.
fn collect_linear(expr: &Arc<Expr>, factors: &Factors, terms: &mut [Option<Arc<Expr>>]) -> Option<()> {
    let mut add = |slot: usize, part: Arc<Expr>| {
        let part = factors.times(part);
        terms[slot] = Some(match (terms[slot].take(), factors.negated) {
            (None, false) => part,
            (None, true) => expr.with(Head::Prefix(Prefix::Minus), vec![part]),
            (Some(sum), negated) => infix(if negated { Infix::Subtract } else { Infix::Add }, sum, part),
        });
    };
    let flipped = Factors { negated: !factors.negated, ..factors.clone() };
    match (&expr.head, &expr.args[..]) {
        _ if is_free(expr) => add(0, expr.clone()),
        (Head::Constant(index), _) => add(index + 1, expr.with(Head::Literal(Value::int(1)), vec![])),
        (Head::Prefix(Prefix::Minus), [operand]) => collect_linear(operand, &flipped, terms)?,
        (Head::Infix(op @ (Infix::Add | Infix::Subtract)), [a, b]) => {
            collect_linear(a, factors, terms)?;
            collect_linear(b, if *op == Infix::Add { factors } else { &flipped }, terms)?;
        }
        (Head::Infix(Infix::Multiply), [a, b]) => {
            let (factor, rest) = [(a, b), (b, a)].into_iter().find(|(factor, _)| is_free(factor))?;
            collect_linear(
                rest,
                &Factors { product: Some(factors.times(factor.clone())), ..*factors },
                terms,
            )?;
        }
        _ => return None,
    }
    Some(())
}

fn infix(op: Infix, a: Arc<Expr>, b: Arc<Expr>) -> Arc<Expr> {
    let span = a.span.to(b.span);
    Expr::new(Head::Infix(op), vec![a, b], span)
}

fn is_constant(expr: &Expr) -> bool {
    matches!(expr.head, Head::Constant(_))
}

fn is_free(expr: &Expr) -> bool {
    !expr.walk().any(is_constant)
}
