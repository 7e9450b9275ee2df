//! The parts of a formula that remember more of the past than a delay does.
//!
//! A monitor's output is a column of its own, which the formula reads as it would a signal. So programs, and
//! the engines that run them, know nothing of time.

use std::sync::Arc;

use super::lower::Lowered;
use super::syntax::{Expr, Function, Head, Infix, Pattern};
use crate::value::Kind;

/// What a monitor works out. A *condition* is a boolean argument. Where one would look back past a reset it is
/// false, so that `times(rose(a))` has a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Watch {
    /// At how many earlier instants since reset the condition was true.
    Times,
    /// The first argument, which is one column, at the latest earlier instant where the condition was true.
    Last,
    /// The first argument, which is one column, where the first condition put what the second would now get.
    /// It is 0 if that has not been put yet.
    Oldest,
    /// Whether the argument is true now, or was within so many instants. It reads all of those.
    Within(usize),
    /// Whether all that the argument reads is known.
    Known,
    AfterReset,
    /// The second argument where the condition is true. Elsewhere it is true, whatever is unknown.
    Gated,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Monitor {
    pub watch: Watch,
    /// The kind of its output.
    pub kind: Kind,
    /// These and `pattern` number its variables from 0, so that it is the same in every formula.
    pub args: Vec<Lowered>,
    pub pattern: Pattern,
    /// The number that each has in the formula.
    pub variables: Vec<usize>,
}

/// `inorder(put, in, get, out)`, in terms of simpler monitors.
pub(super) fn inorder(call: &Expr) -> Arc<Expr> {
    let [put, input, get, output] = [0, 1, 2, 3].map(|place| call.args[place].clone());
    let apply = |function: Function, args: &[&Arc<Expr>]| {
        call.with(Head::Call(function), args.iter().map(|&arg| arg.clone()).collect())
    };
    let infix = |a: Arc<Expr>, op: Infix, b: Arc<Expr>| call.with(Head::Infix(op), vec![a, b]);

    let puts = infix(apply(Function::Times, &[&put]), Infix::Add, put.clone());
    let is_pending = infix(puts, Infix::Greater, apply(Function::Times, &[&get]));
    let is_next = infix(output, Infix::Equal, apply(Function::Oldest, &[&input, &put, &get]));
    apply(Function::Gated, &[&get, &infix(is_pending, Infix::And, is_next)])
}
