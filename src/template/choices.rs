//! The mined constants that are chosen before any is fitted: the cases of a guard, and the ends of a window.

use std::sync::Arc;

use itertools::Itertools;

use super::syntax::{Expr, Head, Infix};
use crate::value::Value;

/// A condition `term == const0` of a guard. Each value of the term gives a formula of its own.
#[derive(Clone, Debug)]
pub struct Case {
    pub constant: usize,
    pub term: Arc<Expr>,
}

/// `trigger |-> ##[first:last] response`, where an end is a mined constant.
#[derive(Clone, Debug)]
pub struct OpenWindow {
    /// True at the instant from which the ends are counted.
    pub trigger: Arc<Expr>,
    pub ends: [Arc<Expr>; 2],
    pub response: Arc<Expr>,
}

/// The first case among the guards that lead the formula.
pub fn case(formula: &Expr) -> Option<Case> {
    let (Head::Infix(op), [guard, body]) = (&formula.head, &formula.args[..]) else { return None };
    op.is_implication().then(|| case_of_guard(guard).or_else(|| case(body)))?
}

fn case_of_guard(guard: &Expr) -> Option<Case> {
    match (&guard.head, &guard.args[..]) {
        (Head::Infix(Infix::And), [a, b]) | (Head::Sequence, [a, _, _, b]) => {
            case_of_guard(a).or_else(|| case_of_guard(b))
        }
        (Head::Infix(Infix::Equal), [a, b]) => [(a, b), (b, a)].into_iter().find_map(|(term, other)| {
            let Head::Constant(constant) = other.head else { return None };
            constants(term).next().is_none().then(|| Case { constant, term: term.clone() })
        }),
        _ => None,
    }
}

/// `None` unless the formula is one guard and a window, whose ends hold all its mined constants.
pub fn window(formula: &Expr) -> Option<OpenWindow> {
    use super::syntax::Function::Past;
    let (&Head::Infix(op), [guard, window]) = (&formula.head, &formula.args[..]) else { return None };
    let (Head::Window, [first, last, response]) = (&window.head, &window.args[..]) else { return None };
    let is_open = [first, last].iter().any(|end| matches!(end.head, Head::Constant(_)));
    if !op.is_implication() || !is_open || constants(guard).chain(constants(response)).next().is_some() {
        return None;
    }
    let guard = super::windows::sequence(guard).ok()?;
    let trigger =
        if op == Infix::ImpliesNext { guard.with(Head::Call(Past), vec![guard.clone()]) } else { guard };
    Some(OpenWindow { trigger, ends: [first.clone(), last.clone()], response: response.clone() })
}

/// The formula with values for some of its constants. The others are numbered anew, from 0.
pub fn chosen(formula: &Expr, values: &[(usize, Value)]) -> Arc<Expr> {
    let value = |constant: usize| values.iter().find(|(own, _)| *own == constant).map(|(_, value)| value);
    let open = constants(formula).filter(|&constant| value(constant).is_none()).unique().collect_vec();
    formula.substitute(|node| {
        let Head::Constant(constant) = node.head else { return None };
        let head = match value(constant) {
            Some(value) => Head::Literal(value.clone()),
            None => Head::Constant(open.iter().position(|&other| other == constant)?),
        };
        Some(node.with(head, Vec::new()))
    })
}

/// The formula with some value for each constant that is chosen. Its types are those of any other choice.
pub fn with_any_choice(formula: &Arc<Expr>) -> Arc<Expr> {
    if let Some(Case { constant, .. }) = case(formula) {
        return with_any_choice(&chosen(formula, &[(constant, Value::int(0))]));
    }
    let Some(OpenWindow { ends, .. }) = window(formula) else { return formula.clone() };
    let fixed =
        ends.iter().find_map(|end| if let Head::Literal(value) = &end.head { Some(value) } else { None });
    let value = fixed.cloned().unwrap_or(Value::int(1));
    chosen(formula, &constants(formula).map(|constant| (constant, value.clone())).collect_vec())
}

/// The constant at each place that has one.
pub fn constants(expr: &Expr) -> impl Iterator<Item = usize> {
    expr.walk().filter_map(|node| if let Head::Constant(index) = node.head { Some(index) } else { None })
}
