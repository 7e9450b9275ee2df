//! Solves `u == f(v, w)` for `u` by hashing both sides, in V² look-ups instead of V³ tests.

use fearless_simd::dispatch;
use itertools::Itertools;
use smallvec::SmallVec;

use super::Sample;
use super::index::Index;
use super::walker::{Reads, Walker, dependence};
use crate::engine::cpu::{Buffered, Form};
use crate::space::Slot;
use crate::template::{Binary, Comparison, Lowered, NodeId, Op, Parameter};
use crate::value::Kind;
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
            let is_alone =
                (0..variables).all(|each| each == variable || reads[each][own] == Reads::default());
            let are_integers = [own, other].iter().all(|&side| nodes[side].kind == Kind::Integer);
            is_alone && !reads[variable][other].values && are_integers
        };
        let (own, other) = [(a, b), (b, a)].into_iter().find(splits)?;
        Some(Self {
            variable,
            reads_width: formula.parameters.contains(&Parameter::Width { variable }),
            own: formula.program.needed_for(&[own]),
            other: formula.program.needed_for(&[other]),
        })
    }

    /// The variable's side, with `slot` for it. Wide values are cut to 64 bits, which keeps equal ones equal.
    pub fn own<'w>(&self, walker: &'w mut Walker<'_>, slot: Slot) -> &'w [i64] {
        self.evaluate(walker, &self.own, slot)
    }

    /// The other side, for a variable as wide as `slot`.
    pub fn other<'w>(&self, walker: &'w mut Walker<'_>, slot: Slot) -> &'w [i64] {
        self.evaluate(walker, &self.other, slot)
    }

    /// The width that the other side depends on when the variable is `slot`, or else 0.
    pub fn width(&self, walker: &Walker<'_>, slot: Slot) -> u32 {
        if self.reads_width { walker.layout.widths[slot] } else { 0 }
    }

    fn evaluate<'w>(&self, walker: &'w mut Walker<'_>, side: &[NodeId], slot: Slot) -> &'w [i64] {
        walker.bind(self.variable, slot);
        walker.update(side.iter().copied());
        i64::of(walker.machine.register_as(side[side.len() - 1], Form::I64))
    }
}

pub struct Equation {
    sides: Sides,
    index: Index,
    /// A random weight for each instant in the index's window, and 0 for the others.
    weights: Vec<i64>,
}

impl Equation {
    pub fn new(sample: &Sample, walker: &mut Walker<'_>, sides: Sides, domain: &[Slot]) -> Self {
        let known = |&slot: &Slot| {
            let mut known = Vec::new();
            walker.bind(sides.variable, slot);
            walker.known_of(sides.variable, &mut known);
            known
        };
        let known = domain.iter().map(known).collect_vec();
        let len = sample.len;
        let index = Index::new(len, known.iter());
        let mut rng = fastrand::Rng::with_seed(0);
        let weight = |instant: usize| if bits::get(&index.window, instant) { rng.i64(..) | 1 } else { 0 };
        let weights = (0..len.next_multiple_of(64)).map(weight).collect();

        let mut equation = Self { sides, index, weights };
        for (position, (&slot, known)) in domain.iter().zip(&known).enumerate() {
            let hash = equation.hash(equation.sides.width(walker, slot), equation.sides.own(walker, slot));
            equation.index.insert(position, known, hash);
        }
        equation
    }

    /// Keeps those of `positions` in the domain that may satisfy the equation. They rise.
    pub fn retain(&self, walker: &mut Walker<'_>, domain: &[Slot], known: &mut Vec<u64>, positions: &mut Vec<usize>) {
        walker.known_but_for(Some(self.sides.variable), known);
        if !self.index.is_covered_by(known) {
            return;
        }
        // A domain has the signals of one width together, and the other side is hashed once for them all.
        let mut hashes: SmallVec<[u64; 16]> = SmallVec::new();
        let mut latest = None;
        for &position in &*positions {
            let width = self.sides.width(walker, domain[position]);
            if latest.replace(width) != Some(width) {
                hashes.push(self.hash(width, self.sides.other(walker, domain[position])));
            }
        }
        let mut proposed = Vec::new();
        self.index.propose(hashes, &mut proposed);
        proposed.retain(|position| positions.binary_search(position).is_ok());
        proposed.sort_unstable();
        proposed.dedup();
        positions.clone_from(&proposed);
    }

    fn hash(&self, width: u32, values: &[i64]) -> u64 {
        let add = |sum: i64, (value, weight): (&i64, &i64)| sum.wrapping_add(value.wrapping_mul(*weight));
        dispatch!(simd::level(), _ => values.iter().zip(&self.weights).fold(width.into(), add)) as u64
    }
}
