//! Narrows the last variable of an equation with mined constants, such as `u == a * v + b * w + c`.
//!
//! Such an equation makes its terms linearly dependent, and then so are any linear hashes of them. Each term is
//! hashed once for each signal, to as many numbers as there are terms, and a candidate needs a determinant of 0.
//! The outer variables fix its cofactors, which leaves a few multiplications for each choice of the last. All
//! of that holds in arithmetic that wraps, so it is sound, and a hash only proposes.

use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use smallvec::SmallVec;

use super::Sample;
use super::index::Index;
use super::walker::{Reads, Walker, dependence};
use crate::bits;
use crate::engine::cpu::{Buffered, Form};
use crate::space::Slot;
use crate::template::{Goal, NodeId, Typed};
use crate::value::Kind;

/// A determinant of more would cost as much as the fit that it spares.
const MOST_TERMS: usize = 4;

type Hash = [u64; MOST_TERMS];

/// The terms of an integer equation with no guard, each of which reads one variable at most. Only the last reads
/// the last variable.
#[derive(Clone)]
pub struct Terms(Vec<Term>);

#[derive(Clone)]
struct Term {
    variable: Option<usize>,
    /// The nodes that it needs, ending in itself.
    nodes: Vec<NodeId>,
}

pub struct Dependence {
    terms: Terms,
    /// For each term and slot. `None` if that is not known wherever the hashes look, or is too wide.
    hashes: Vec<IndexVec<Slot, Option<Hash>>>,
}

impl Terms {
    pub fn find(typed: &Typed, last: usize) -> Option<Self> {
        let fit = typed.fit.as_ref()?;
        let is_plain = fit.goal == Goal::Equation && fit.kind == Kind::Integer && fit.guard.is_none();
        (is_plain && fit.terms.len() <= MOST_TERMS).then_some(())?;
        let reads = (0..typed.kinds.len()).map(|variable| dependence(&fit.lowered, variable)).collect_vec();
        let term = |&node: &NodeId| {
            let variable =
                reads.iter().positions(|reads| reads[node] != Reads::default()).at_most_one().ok()?;
            let is_integer = fit.lowered.program.nodes[node].kind == Kind::Integer;
            is_integer.then(|| Term { variable, nodes: fit.lowered.program.needed_for(&[node]) })
        };
        let mut terms: Vec<Term> = fit.terms.iter().map(term).collect::<Option<_>>()?;
        let own = terms.iter().positions(|term| term.variable == Some(last)).exactly_one().ok()?;
        terms[own..].rotate_left(1);
        // A variable in no term could still hide instants by being unknown.
        let is_read = |variable: usize| terms.iter().any(|term| term.variable == Some(variable));
        (0..typed.kinds.len()).all(is_read).then_some(Self(terms))
    }
}

impl Dependence {
    /// It leaves the walker's variables bound as they were.
    pub fn new(sample: &Sample, walker: &mut Walker<'_>, terms: Terms, domains: &[Vec<Slot>]) -> Self {
        let bound = walker.slots.clone();
        let mut known = |variable: usize, slot: Slot| {
            let mut known = Vec::new();
            walker.bind(variable, slot);
            walker.known_of(variable, &mut known);
            known
        };
        let of_domain = |(variable, domain): (usize, &Vec<Slot>)| {
            domain.iter().map(|&slot| known(variable, slot)).collect_vec()
        };
        let known = domains.iter().enumerate().map(of_domain).collect_vec();
        let index = Index::new(sample.len, known.iter().flatten());
        let mut rng = fastrand::Rng::with_seed(0);
        let weights =
            bits::ones(index.window.iter().copied()).map(|at| (at, [(); MOST_TERMS].map(|()| rng.u64(..))));
        let weights = weights.collect_vec();

        let of_term = |term: &Term| {
            let mut hashes = index_vec![None; sample.layout.widths.len()];
            let Some(variable) = term.variable else {
                hashes.raw.fill(hash(walker, term, &weights));
                return hashes;
            };
            for (&slot, _) in
                domains[variable].iter().zip(&known[variable]).filter(|(_, it)| index.is_covered_by(it))
            {
                walker.bind(variable, slot);
                hashes[slot] = hash(walker, term, &weights);
            }
            hashes
        };
        let hashes = terms.0.iter().map(of_term).collect();
        bound.into_iter().enumerate().for_each(|(variable, slot)| walker.bind(variable, slot));
        Self { terms, hashes }
    }

    /// Keeps those of the last variable's `choices`, which are set bits, that may fit with what the rest are `bound` to.
    pub fn retain(&self, bound: &[Slot], choices: &mut [u64]) {
        let Some((own, outer)) = self.hashes.split_last() else { return };
        let row = |(hashes, term): (&IndexVec<Slot, _>, &Term)| hashes[bound[term.variable.unwrap_or(0)]];
        let Some(rows) =
            outer.iter().zip(&self.terms.0).map(row).collect::<Option<SmallVec<[Hash; MOST_TERMS]>>>()
        else {
            return;
        };
        let columns = (1 << self.hashes.len()) - 1;
        let mut cofactors = Hash::default();
        for (column, cofactor) in cofactors.iter_mut().enumerate().take(self.hashes.len()) {
            *cofactor = signed(column, determinant(&rows, columns & !(1 << column)));
        }
        for (index, word) in choices.iter_mut().enumerate() {
            for bit in bits::ones([*word]) {
                let products =
                    own[64 * index + bit].iter().flatten().zip(cofactors).map(|(a, b)| a.wrapping_mul(b));
                *word &= !(u64::from(products.fold(0, u64::wrapping_add) != 0) << bit);
            }
        }
    }
}

/// Hashes a term under the walker's binding. It must fit 128 bits, as only then does the machine keep its low 64.
fn hash(walker: &mut Walker<'_>, term: &Term, weights: &[(usize, Hash)]) -> Option<Hash> {
    let node = term.nodes[term.nodes.len() - 1];
    walker.update(term.nodes.iter().copied());
    walker.machine.register(node).interval.fits(128).then_some(())?;
    let values = i64::of(walker.machine.register_as(node, Form::I64));
    let mut sums = Hash::default();
    for (at, weights) in weights {
        let products = weights.map(|weight| weight.wrapping_mul(values[*at].cast_unsigned()));
        sums.iter_mut().zip(products).for_each(|(sum, product)| *sum = sum.wrapping_add(product));
    }
    Some(sums)
}

/// Of the rows' `columns`, which are set bits and as many as the rows.
fn determinant(rows: &[Hash], columns: u64) -> u64 {
    let Some((first, rest)) = rows.split_first() else { return 1 };
    let term = |(place, column): (usize, usize)| {
        signed(place, first[column].wrapping_mul(determinant(rest, columns & !(1 << column))))
    };
    bits::ones([columns]).enumerate().map(term).fold(0, u64::wrapping_add)
}

/// The signs of an expansion alternate.
fn signed(place: usize, term: u64) -> u64 {
    if place.is_multiple_of(2) { term } else { term.wrapping_neg() }
}
