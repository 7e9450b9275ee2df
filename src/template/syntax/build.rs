//! Makes formulas that no one wrote, so that they have no place in a text.

use std::sync::Arc;

use super::{Expr, Function, Head, Infix, Prefix, Span};
use crate::value::{Int, Value};

/// A formula or a part of one.
pub type Tree = Arc<Expr>;

pub fn node(head: Head, args: impl IntoIterator<Item = Tree>) -> Tree {
    Expr::new(head, args.into_iter().collect(), Span::default())
}

pub fn variable(index: usize) -> Tree {
    node(Head::Variable(index), [])
}

pub fn literal(value: Value) -> Tree {
    node(Head::Literal(value), [])
}

pub fn int(value: impl Into<Int>) -> Tree {
    literal(Value::int(value))
}

pub fn call(function: Function, args: impl IntoIterator<Item = Tree>) -> Tree {
    node(Head::Call(function), args)
}

pub fn infix(a: Tree, op: Infix, b: Tree) -> Tree {
    node(Head::Infix(op), [a, b])
}

pub fn equal(a: Tree, b: Tree) -> Tree {
    infix(a, Infix::Equal, b)
}

/// The opposite, as a person would write it: `a != b` for `!(a == b)`.
pub fn not(operand: Tree) -> Tree {
    use Infix::*;
    let opposite = match operand.head {
        Head::Prefix(Prefix::Not) => return operand.args[0].clone(),
        Head::Infix(Equal) => NotEqual,
        Head::Infix(NotEqual) => Equal,
        Head::Infix(Less) => GreaterEqual,
        Head::Infix(GreaterEqual) => Less,
        Head::Infix(Greater) => LessEqual,
        Head::Infix(LessEqual) => Greater,
        _ => return negated(operand),
    };
    node(Head::Infix(opposite), operand.args.iter().cloned())
}

/// `!operand`, as it stands.
pub fn negated(operand: Tree) -> Tree {
    node(Head::Prefix(Prefix::Not), [operand])
}

/// The operands joined by `op`, or `None` if there are none.
pub fn chain(op: Infix, operands: impl IntoIterator<Item = Tree>) -> Option<Tree> {
    operands.into_iter().reduce(|a, b| infix(a, op, b))
}

/// The operand itself for a `delay` of 0.
pub fn past(operand: Tree, delay: usize) -> Tree {
    match delay {
        0 => operand,
        1 => call(Function::Past, [operand]),
        _ => call(Function::Past, [operand, int(delay)]),
    }
}

/// `value == member` if there is just one.
pub fn one_of(value: Tree, members: impl IntoIterator<Item = Tree>) -> Tree {
    let mut args: Vec<Tree> = std::iter::once(value).chain(members).collect();
    // Texts go by the alphabet, as their codes mean nothing to a reader.
    args[1..]
        .sort_by_key(|member| if let Head::Text(text) = &member.head { Some(text.clone()) } else { None });
    match args.len() {
        1 => literal(Value::Bool(false)),
        2 => node(Head::Infix(Infix::Equal), args),
        _ => node(Head::In, args),
    }
}

/// `trigger |-> ##[first:last] response`.
pub fn window(trigger: Tree, first: usize, last: usize, response: Tree) -> Tree {
    infix(trigger, Infix::Implies, node(Head::Window, [int(first), int(last), response]))
}
