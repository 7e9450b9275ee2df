//! Solves `u == f(v, w)` for `u` by hashing both sides, in V² look-ups instead of V³ tests.

use fearless_simd::dispatch;
use itertools::Itertools;

use super::index::Index;
use super::walker::{Walker, dependence};
use crate::engine::cpu::{Buffered, Form};
use crate::template::{Binary, Comparison, Lowered, NodeId, Op, Parameter};
use crate::value::Kind;
use crate::view::View;
use crate::{bits, simd};

/// The sides of an integer equation: one that reads `variable` alone, and one that does not read it.
#[derive(Clone)]
pub struct Sides {
    pub variable: usize,
    /// Whether the formula reads the variable's width, which the other side then depends on.
    pub reads_width: bool,
    /// The nodes that each side needs, ending in itself.
    own: Vec<NodeId>,
    other: Vec<NodeId>,
}

impl Sides {
    pub fn find(formula: &Lowered, variables: usize, variable: usize) -> Option<Self> {
        let nodes = &formula.program.nodes;
        let Op::Binary(Binary::Compare(Comparison::Equal), a, b) = nodes.last()?.op else { return None };
        let reads = (0..variables).map(|variable| dependence(formula, variable)).collect_vec();
        let splits = |&(own, other): &(NodeId, NodeId)| {
            let is_alone = (0..variables).all(|each| each == variable || reads[each][own] == (false, false));
            is_alone
                && !reads[variable][other].0
                && [own, other].iter().all(|&side| nodes[side].kind == Kind::Integer)
        };
        let (own, other) = [(a, b), (b, a)].into_iter().find(splits)?;
        Some(Self {
            variable,
            reads_width: formula.parameters.contains(&Parameter::Width { variable }),
            own: formula.program.needed_for(&[own]),
            other: formula.program.needed_for(&[other]),
        })
    }

    /// The variable's side, with `signal` for it. Wide values are cut to 64 bits, which keeps equal ones equal.
    pub fn own<'w>(&self, walker: &'w mut Walker<'_>, signal: u32) -> &'w [i64] {
        self.evaluate(walker, &self.own, signal)
    }

    /// The other side, for a variable as wide as `signal`.
    pub fn other<'w>(&self, walker: &'w mut Walker<'_>, signal: u32) -> &'w [i64] {
        self.evaluate(walker, &self.other, signal)
    }

    fn evaluate<'w>(&self, walker: &'w mut Walker<'_>, side: &[NodeId], signal: u32) -> &'w [i64] {
        walker.bind(self.variable, signal);
        walker.update(side.iter().copied());
        i64::of(walker.machine.register_as(side[side.len() - 1], Form::I64))
    }
}

pub struct Equation {
    sides: Sides,
    index: Index,
    /// A random weight for each instant in the index's window, and 0 for the others.
    weights: Vec<i64>,
    /// A signal of each width, if the other side may read the variable's; else just one.
    by_width: Vec<u32>,
}

impl Equation {
    pub fn new(
        view: &View<'_>,
        walker: &mut Walker<'_>,
        formula: &Lowered,
        sides: Sides,
        domain: &[u32],
        len: usize,
    ) -> Self {
        let variable = sides.variable;
        let known = |&signal: &u32| {
            let mut known = Vec::new();
            let columns = formula
                .operands
                .iter()
                .filter(|operand| operand.variable == variable)
                .map(|operand| view.column(signal, operand.delay));
            walker.machine.known(columns, &mut known);
            known
        };
        let known = domain.iter().map(known).collect_vec();
        let (index, mut rng) = (Index::new(len, known.iter()), fastrand::Rng::with_seed(0));
        let weights = (0..len.next_multiple_of(64))
            .map(|instant| if bits::get(&index.window, instant) { rng.i64(..) | 1 } else { 0 })
            .collect();
        let by_width = domain
            .iter()
            .copied()
            .unique_by(|&signal| sides.reads_width.then(|| view.width(signal)))
            .collect();
        let mut equation = Self { sides, index, weights, by_width };
        for (position, (&signal, known)) in domain.iter().zip(&known).enumerate() {
            let hash = equation.hash(view, equation.sides.own(walker, signal), signal);
            equation.index.insert(position, known, hash);
        }
        equation
    }

    /// Sets `out` to the positions in the domain that may satisfy the equation. False if it cannot tell.
    pub fn propose(
        &self,
        view: &View<'_>,
        walker: &mut Walker<'_>,
        known: &mut Vec<u64>,
        out: &mut Vec<usize>,
    ) -> bool {
        walker.known(&[self.sides.variable], known);
        let can_hash = self.index.is_covered_by(known);
        if can_hash {
            self.index.propose(
                self.by_width.iter().map(|&signal| self.hash(view, self.sides.other(walker, signal), signal)),
                out,
            );
            out.sort_unstable();
            out.dedup();
        }
        can_hash
    }

    fn hash(&self, view: &View<'_>, values: &[i64], signal: u32) -> u64 {
        let seed = if self.sides.reads_width { view.width(signal).into() } else { 0 };
        dispatch!(simd::level(), _ => values.iter().zip(&self.weights).fold(seed, |sum: i64, (value, weight)| sum.wrapping_add(value.wrapping_mul(*weight))))
            as u64
    }
}
