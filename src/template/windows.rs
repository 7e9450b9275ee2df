//! Rewrites windows and sequences so that they look back from the instant at which they are decided.
//!
//! `a |-> ##[1:3] b` fails where its window closes. There it says that if `a` was true three instants ago,
//! `b` is true now or was within the last two.

use std::sync::Arc;

use super::syntax::{Expr, Fault, Function, Head, Infix};
use crate::value::Value;

/// The last instant at which a window may close.
pub const MAX_WINDOW: usize = 65_535;

const MISPLACED: &str = "`##` stands only in a guard, as in `a ##1 b |=> c`, or once at the start of what \
    the guard implies, as in `a |-> ##[1:3] b`";

pub fn rewritten(formula: &Arc<Expr>) -> Result<Arc<Expr>, Fault> {
    if !formula.walk().any(|node| matches!(node.head, Head::Window | Head::Sequence)) {
        return Ok(formula.clone());
    }
    Ok(property(formula)?.0)
}

/// The instants from a window's trigger to its verdict. It is 0 for a formula with no window.
pub fn wait(formula: &Expr) -> usize {
    property(&Arc::new(formula.clone())).map_or(0, |(_, wait)| wait)
}

/// Also gives the instants that a window adds between a guard around the formula and the formula's verdict.
fn property(expr: &Arc<Expr>) -> Result<(Arc<Expr>, usize), Fault> {
    let (op, guard, body) = match (&expr.head, &expr.args[..]) {
        (&Head::Infix(op), [guard, body]) if op.is_implication() => (op, guard, body),
        (Head::Window | Head::Sequence, _) => return expr.fault(MISPLACED),
        (head, args) => {
            let args = args.iter().map(|arg| Ok(property(arg)?.0)).collect::<Result<_, _>>()?;
            return Ok((expr.with(head.clone(), args), 0));
        }
    };
    let guard = sequence(guard)?;
    let (body, wait) = match (&body.head, &body.args[..]) {
        (Head::Window, [first, last, response]) => {
            let (first, last) = ends(first, last)?;
            (within(decided_at_once(response)?, last - first), Some(last))
        }
        (Head::Infix(op), _) if op.is_implication() => {
            property(body).map(|(body, wait)| (body, (wait > 0).then_some(wait)))?
        }
        _ => (decided_at_once(body)?, None),
    };
    let Some(wait) = wait.map(|wait| wait + usize::from(op == Infix::ImpliesNext)) else {
        return Ok((expr.with(Head::Infix(op), vec![guard, body]), 0));
    };
    Ok((expr.with(Head::Infix(Infix::Implies), vec![ago(guard, wait), body]), wait))
}

/// What a guard asks for must be decided at the instant that it is asked for. A window inside it would close
/// later, and be paired with another instant's guard.
fn decided_at_once(expr: &Arc<Expr>) -> Result<Arc<Expr>, Fault> {
    match expr.walk().find(|node| node.head == Head::Window) {
        Some(window) => window.fault(MISPLACED),
        None => Ok(property(expr)?.0),
    }
}

/// True at the instants where the sequence ends.
pub fn sequence(expr: &Arc<Expr>) -> Result<Arc<Expr>, Fault> {
    let (Head::Sequence, [before, first, last, now]) = (&expr.head, &expr.args[..]) else {
        return Ok(property(expr)?.0);
    };
    let (first, last) = ends(first, last)?;
    let before = ago(within(sequence(before)?, last - first), first);
    Ok(expr.with(Head::Infix(Infix::And), vec![before, sequence(now)?]))
}

fn ends(first: &Expr, last: &Expr) -> Result<(usize, usize), Fault> {
    let (start, end) = (count(first)?, count(last)?);
    if end < start {
        return last.fault("a window cannot end before it starts");
    }
    Ok((start, end))
}

/// The number at one end of a window.
pub fn count(expr: &Expr) -> Result<usize, Fault> {
    let count =
        if let Head::Literal(Value::Int(int)) = &expr.head { usize::try_from(int).ok() } else { None };
    let count = count.filter(|&count| count <= MAX_WINDOW);
    count.map_or_else(|| expr.fault(format!("expected a number of instants, {MAX_WINDOW} at most")), Ok)
}

fn ago(expr: Arc<Expr>, instants: usize) -> Arc<Expr> {
    looking_back(Function::Ago, expr, instants)
}

fn within(expr: Arc<Expr>, instants: usize) -> Arc<Expr> {
    looking_back(Function::Within, expr, instants)
}

fn looking_back(function: Function, expr: Arc<Expr>, instants: usize) -> Arc<Expr> {
    if instants == 0 {
        return expr;
    }
    let count = expr.with(Head::Literal(Value::int(instants)), Vec::new());
    expr.with(Head::Call(function), vec![expr.clone(), count])
}
