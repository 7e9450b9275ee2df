//! A template whose names are resolved and whose types are checked.

use std::sync::Arc;

use itertools::Itertools;

use super::lower::{Lowered, Lowering};
use super::mined::{Goal, Mined, split_guard};
use super::program::NodeId;
use super::syntax::{Expr, Fault, Function, Head, Infix, Prefix, build};
use super::{choices, windows};
use crate::value::{Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    Boolean,
    /// Ranges over integers and reals, as far as the formula's types allow.
    Number,
    Pinned {
        signal: usize,
        kind: Kind,
    },
}

#[derive(Clone, Debug)]
pub struct Template {
    pub name: String,
    /// Shared, as each member of a family has them all.
    pub variables: Arc<[Variable]>,
    pub expr: Arc<Expr>,
    /// What is lowered: `expr` with its windows rewritten, and any value for the constants that are chosen.
    plain: Arc<Expr>,
    mined: Option<Mined>,
    tolerance: f64,
}

/// A template for signals of given kinds.
#[derive(Clone, Debug)]
pub struct Typed {
    /// The kind of each variable.
    pub kinds: Vec<Kind>,
    pub formula: Lowered,
    pub fit: Option<Fit>,
}

/// How to find the mined constants: a program over the formula's own operands, and its outputs.
#[derive(Clone, Debug)]
pub struct Fit {
    pub goal: Goal,
    /// The kind of the constants and of the terms.
    pub kind: Kind,
    pub lowered: Lowered,
    pub guard: Option<NodeId>,
    pub terms: Vec<NodeId>,
    /// The value that `tolerance` is a share of.
    pub scale: NodeId,
    pub tolerance: f64,
}

impl Template {
    pub(super) fn new(
        name: String,
        variables: Arc<[Variable]>,
        expr: Arc<Expr>,
        tolerance: f64,
    ) -> Result<Self, Fault> {
        let plain = windows::rewritten(&choices::with_any_choice(&expr))?;
        let constants = choices::constants(&plain).unique().count();
        let mined = (constants > 0).then(|| Mined::recognise(&plain, constants)).transpose()?;
        let template = Self { name, variables, expr, plain, mined, tolerance };
        // An integer fits wherever a real does, so what fails here fails for every kind.
        template.lower(&template.kinds(Kind::Integer))?;
        Ok(template)
    }

    /// A formula that has been checked before, over these signals and their kinds.
    pub fn pinned(expr: Arc<Expr>, signals: impl Iterator<Item = (usize, Kind)>, tolerance: f64) -> Self {
        let variables = signals.map(|(signal, kind)| Variable::Pinned { signal, kind }).collect();
        let plain = windows::rewritten(&expr).unwrap_or_else(|_| expr.clone());
        Self { name: String::new(), variables, expr, plain, mined: None, tolerance }
    }

    /// Whether each candidate needs columns or constants of its own, so that no sieve can search for them.
    pub fn is_tried_one_by_one(&self) -> bool {
        let is_monitor = |node: &Expr| matches!(node.head, Head::Call(function) if function.is_monitor());
        choices::case(&self.expr).is_some()
            || choices::window(&self.expr).is_some()
            || self.plain.walk().any(is_monitor)
    }

    /// The template with values for some of its constants. `None` if they make no formula of it.
    pub fn chosen(&self, values: &[(usize, Value)]) -> Option<Self> {
        let expr = choices::chosen(&self.expr, values);
        Self::new(self.name.clone(), self.variables.clone(), expr, self.tolerance).ok()
    }

    /// The program of a part of the formula, which may be a number, for signals of these kinds.
    pub fn part(&self, expr: &Arc<Expr>, kinds: &[Kind]) -> Option<Lowered> {
        let mut lowering = Lowering::new(kinds, Kind::Integer, self.tolerance);
        let root = lowering.value(&*windows::rewritten(expr).ok()?).ok()?;
        Some(lowering.finish(&[root]).0)
    }

    /// The variables' kinds when each `nVar` is a `number`.
    pub fn kinds(&self, number: Kind) -> Vec<Kind> {
        let kind = |variable: &Variable| match *variable {
            Variable::Boolean => Kind::Boolean,
            Variable::Number => number,
            Variable::Pinned { kind, .. } => kind,
        };
        self.variables.iter().map(kind).collect()
    }

    /// `None` if the formula does not take such signals, as `&` takes no real.
    pub fn typed(&self, kinds: &[Kind]) -> Option<Typed> {
        self.lower(kinds).ok()
    }

    /// The program of a formula in which every variable is pinned.
    pub fn concrete(&self) -> crate::Result<Lowered> {
        let typed = self.typed(&self.kinds(Kind::Integer));
        typed
            .map(|typed| typed.formula)
            .ok_or_else(|| crate::Error::new(format!("`{}` is not a formula", self.name)))
    }

    /// Each typing in which every `nVar` is one of `numbers`.
    pub fn typings(&self, numbers: &[Kind]) -> Vec<Typed> {
        let choices = self.variables.iter().zip(self.kinds(Kind::Integer));
        let choices = choices.map(
            |(variable, kind)| if *variable == Variable::Number { numbers.to_vec() } else { vec![kind] },
        );
        choices.multi_cartesian_product().filter_map(|kinds| self.typed(&kinds)).collect()
    }

    fn lower(&self, kinds: &[Kind]) -> Result<Typed, Fault> {
        let fit = self.mined.as_ref().map(|mined| self.lower_fit(mined, kinds)).transpose()?;
        let mut lowering =
            Lowering::new(kinds, fit.as_ref().map_or(Kind::Integer, |fit| fit.kind), self.tolerance);
        let root = lowering.boolean(&self.plain)?;
        Ok(Typed { kinds: kinds.to_vec(), formula: lowering.finish(&[root]).0, fit })
    }

    fn lower_fit(&self, mined: &Mined, kinds: &[Kind]) -> Result<Fit, Fault> {
        let mut lowering = Lowering::new(kinds, Kind::Integer, self.tolerance);
        let guard = mined.guard.as_ref().map(|guard| lowering.boolean(guard)).transpose()?;
        let lower = if mined.goal == Goal::Modulus { Lowering::integer } else { Lowering::number };
        let terms: Vec<NodeId> = mined.terms.iter().map(|term| lower(&mut lowering, term)).try_collect()?;
        let kind = terms.iter().map(|&term| lowering.kind(term)).max().unwrap_or(Kind::Integer);
        let scale = mined.free_side.as_ref().map_or(Ok(terms[0]), |side| lowering.number(side))?;
        let roots: Vec<NodeId> =
            terms.into_iter().chain([scale]).map(|term| lowering.widen(term, kind)).chain(guard).collect();
        let (lowered, mut terms) = lowering.finish(&roots);
        let (guard, scale) = (guard.and_then(|_| terms.pop()), terms.pop().unwrap_or_default());
        Ok(Fit { goal: mined.goal, kind, lowered, guard, terms, scale, tolerance: self.tolerance })
    }

    pub fn is_guarded(&self) -> bool {
        split_guard(&self.plain).0.is_some()
    }

    /// What is true wherever the formula is put to the test, as a formula of its own. That of `inorder` is `get`.
    pub fn guard(&self) -> Option<Self> {
        let (guard, body) = split_guard(&self.plain);
        let get = (body.head == Head::Call(Function::Inorder)).then(|| body.args[2].clone());
        build::chain(Infix::And, guard.into_iter().chain(get)).map(|guard| self.with(guard))
    }

    /// [`Template::guard`], but true where a window opens.
    pub fn trigger(&self) -> Option<Self> {
        match windows::wait(&self.expr) {
            0 => self.guard(),
            _ => Some(self.with(windows::sequence(&self.expr.args[0]).ok()?)),
        }
    }

    /// If the formula starts with `->` or `|=>`: what must be true for the rest to matter, and that rest.
    pub fn guard_and_body(&self, typed: &Typed) -> Option<(Lowered, Lowered)> {
        let lower = |expr: &Arc<Expr>| {
            let constants = typed.fit.as_ref().map_or(Kind::Integer, |fit| fit.kind);
            let mut lowering = Lowering::new(&typed.kinds, constants, self.tolerance);
            let root = lowering.boolean(expr).ok()?;
            Some(lowering.finish(&[root]).0).filter(|part| !part.operands.is_empty())
        };
        let (guard, body) = split_guard(&self.plain);
        Some((lower(&guard?)?, lower(body)?))
    }

    /// Another formula over the same variables, with no constant to mine.
    pub fn with(&self, expr: Arc<Expr>) -> Self {
        Self {
            name: self.name.clone(),
            variables: self.variables.clone(),
            plain: windows::rewritten(&expr).unwrap_or_else(|_| expr.clone()),
            expr,
            mined: None,
            tolerance: self.tolerance,
        }
    }

    /// The formula with values for its mined constants and widths.
    pub fn instantiate(&self, constants: &[Value], width: impl Fn(usize) -> u32) -> Arc<Expr> {
        // A signal that is read for its width alone must stay, as its unknowns skip instants.
        let uses =
            |variable: usize| self.expr.walk().filter(|node| node.head == Head::Variable(variable)).count();
        let measures = |node: &&Expr, variable| {
            node.head == Head::Call(Function::Width) && node.args[0].head == Head::Variable(variable)
        };
        let is_read = |variable: usize| {
            uses(variable) > self.expr.walk().filter(|node| measures(node, variable)).count()
        };
        instantiate(&self.expr, constants, &|variable| is_read(variable).then(|| width(variable)))
    }

    /// Each of [`members`] as a formula of its own.
    pub fn members(&self) -> Vec<Self> {
        members(&self.expr).into_iter().map(|member| self.with(member)).collect()
    }
}

fn instantiate(expr: &Expr, constants: &[Value], width: &dyn Fn(usize) -> Option<u32>) -> Arc<Expr> {
    let literal = |value: Value| expr.with(Head::Literal(value), vec![]);
    let filled = |arg: &Arc<Expr>| instantiate(arg, constants, width);
    let is_mined = |arg: &Expr| arg.walk().any(|node| matches!(node.head, Head::Constant(_)));
    match (&expr.head, &expr.args[..]) {
        (Head::Constant(index), _) => literal(constants[*index].clone()),
        (Head::Call(Function::Width), [signal]) => match signal.head {
            Head::Variable(variable) if let Some(bits) = width(variable) => literal(Value::int(bits)),
            _ => expr.with(expr.head.clone(), vec![filled(signal)]),
        },
        (Head::In, [value, set]) if is_mined(set) => expr.with(
            Head::In,
            std::iter::once(filled(value)).chain(constants.iter().dedup().cloned().map(literal)).collect(),
        ),
        (Head::Bits, [value, indices @ ..]) => {
            let indices = indices.iter().map(|index| fold(&filled(index)));
            expr.with(Head::Bits, std::iter::once(filled(value)).chain(indices).collect())
        }
        (&Head::Infix(op), [a, b]) if is_mined(expr) => tidy(op, filled(a), filled(b)),
        (head, args) => expr.with(head.clone(), args.iter().map(filled).collect()),
    }
}

/// Works out sums and differences of literals, as in `x[8 + 4 - 1:4]`.
fn fold(expr: &Arc<Expr>) -> Arc<Expr> {
    let int = |side: &Arc<Expr>| {
        if let Head::Literal(Value::Int(int)) = &fold(side).head { Some(int.clone()) } else { None }
    };
    let folded = match (&expr.head, &expr.args[..]) {
        (Head::Infix(Infix::Add), [a, b]) => int(a).zip(int(b)).map(|(a, b)| a + b),
        (Head::Infix(Infix::Subtract), [a, b]) => int(a).zip(int(b)).map(|(a, b)| a - b),
        _ => None,
    };
    folded.map_or_else(|| expr.clone(), |int| expr.with(Head::Literal(Value::Int(int)), vec![]))
}

/// `a op b` as a person would write it: `v - 3` for `v + -3`, and `v` for `1 * v`.
fn tidy(op: Infix, a: Arc<Expr>, b: Arc<Expr>) -> Arc<Expr> {
    let is = |side: &Expr, int: i8| side.head == Head::Literal(Value::int(int));
    match op {
        Infix::Multiply if is(&a, 1) => b,
        Infix::Multiply if is(&a, -1) => a.with(Head::Prefix(Prefix::Minus), vec![b]),
        Infix::Add | Infix::Subtract if is(&b, 0) => a,
        Infix::Add => match without_minus(&b) {
            Some(positive) => b.with(Head::Infix(Infix::Subtract), vec![a, positive]),
            None => b.with(Head::Infix(op), vec![a, b.clone()]),
        },
        _ => b.with(Head::Infix(op), vec![a, b.clone()]),
    }
}

fn without_minus(expr: &Expr) -> Option<Arc<Expr>> {
    match (&expr.head, &expr.args[..]) {
        (Head::Literal(value), _) if value.to_real() < 0.0 => {
            Some(expr.with(Head::Literal(super::program::Unary::Negate.apply(value)?), vec![]))
        }
        (Head::Prefix(Prefix::Minus), [operand]) => Some(operand.clone()),
        (Head::Infix(Infix::Multiply), [a, b]) => {
            Some(expr.with(expr.head.clone(), vec![without_minus(a)?, b.clone()]))
        }
        _ => None,
    }
}

/// A family of `stable` or `known` as one for each `key` that the variables of its members have.
pub fn split_family<K: Ord>(formula: &Arc<Expr>, key: &impl Fn(usize) -> K) -> Vec<Arc<Expr>> {
    let like = |args: Vec<Arc<Expr>>| formula.with(formula.head.clone(), args);
    match (&formula.head, &formula.args[..]) {
        (Head::Infix(op), [guard, body]) if op.is_implication() => {
            split_family(body, key).into_iter().map(|part| like(vec![guard.clone(), part])).collect()
        }
        (Head::Call(Function::Stable | Function::Known), members) => {
            let key = |member: &Arc<Expr>| member.variables().map(key).max();
            let parts = members.iter().cloned().sorted_by_key(key).chunk_by(key);
            parts.into_iter().map(|(_, members)| like(members.collect())).collect()
        }
        _ => vec![formula.clone()],
    }
}

/// The members of the family that a formula states, or else the formula alone.
pub fn members(formula: &Arc<Expr>) -> Vec<Arc<Expr>> {
    let like = |args: Vec<Arc<Expr>>| formula.with(formula.head.clone(), args);
    match (&formula.head, &formula.args[..]) {
        (Head::Infix(op), [guard, body]) if op.is_implication() => {
            members(body).into_iter().map(|member| like(vec![guard.clone(), member])).collect()
        }
        (Head::Call(Function::Stable | Function::Known), signals) => {
            signals.iter().map(|signal| like(vec![signal.clone()])).collect()
        }
        (Head::Call(Function::Onehot0), flags @ [_, _, ..]) => {
            let exclusion = |pair| {
                formula.with(Head::Prefix(Prefix::Not), vec![formula.with(Head::Infix(Infix::And), pair)])
            };
            flags.iter().cloned().combinations(2).map(exclusion).collect()
        }
        _ => vec![formula.clone()],
    }
}
