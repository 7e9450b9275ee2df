//! Writes an instance of a template in the form that a designer would choose.

use std::sync::Arc;

use crate::schema::{Schema, SignalId};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Expr, Function, Head, Infix};
use crate::value::{Int, Value};

/// A set of one is an equation, and a fixed step is an assignment: `x == wrap(past(x) + 1, 8)`.
pub fn plainest(expr: &Tree, schema: &Schema, signals: &[SignalId]) -> Tree {
    match (&expr.head, &expr.args[..]) {
        (&Head::Infix(op), [guard, body]) if op.is_implication() => {
            build::infix(guard.clone(), op, plainest(body, schema, signals))
        }
        (Head::In | Head::Infix(Infix::Equal), [left, right]) => assignment(left, right, schema, signals)
            .unwrap_or_else(|| build::equal(left.clone(), right.clone())),
        _ => expr.clone(),
    }
}

/// For `signed(x - base, n) == step`, where `x` has `n` bits.
fn assignment(difference: &Expr, step: &Expr, schema: &Schema, signals: &[SignalId]) -> Option<Tree> {
    let (Head::Call(Function::Signed), [inner, bits]) = (&difference.head, &difference.args[..]) else {
        return None;
    };
    let (Head::Infix(Infix::Subtract), [target, base]) = (&inner.head, &inner.args[..]) else { return None };
    let (&Head::Variable(variable), Head::Literal(Value::Int(step))) = (&target.head, &step.head) else {
        return None;
    };
    let signal = signals[variable];
    (bits.head == Head::Literal(Value::int(schema.widths[signal]))).then_some(())?;

    let is_own_past = base.head == Head::Call(Function::Past)
        && matches!(&base.args[..], [only] if only.head == target.head);
    let value = match step.cmp(&Int::ZERO) {
        std::cmp::Ordering::Equal if is_own_past => {
            return Some(build::call(Function::Stable, [Arc::clone(target)]));
        }
        std::cmp::Ordering::Equal => base.clone(),
        std::cmp::Ordering::Greater => build::infix(base.clone(), Infix::Add, build::int(step.clone())),
        std::cmp::Ordering::Less => build::infix(base.clone(), Infix::Subtract, build::int(-step)),
    };
    let cut = if schema.signals[signal].signed { Function::Signed } else { Function::Wrap };
    Some(build::equal(target.clone(), build::call(cut, [value, bits.clone()])))
}
