//! The change filter: the result of a function changes only if one of its operands does.
//!
//! It is sound, as a formula that holds is true both at an instant and at the one before. And it knows nothing
//! of the function, so one table serves all the templates of a region.

use std::sync::OnceLock;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x8};
use index_vec::IndexVec;

use super::walker::dependence;
use crate::binding::Binding;
use crate::engine::cpu::Machine;
use crate::space::{Layout, Slot};
use crate::template::{Binary, Comparison, Op, Program, Typed, Unary};
use crate::value::Kind;
use crate::{bits, simd};

/// A region of more signals than this would take too much memory to remember the followers of each pair.
const MOST_REMEMBERED: usize = 640;
/// Up to this many results of each 512 are sooner tried one by one than all at once.
const FEW_RESULTS: usize = 100;

/// Where signals change and rest, among the sampled instants at which they are known, as they were an instant before.
pub struct Changes {
    rests: IndexVec<Slot, Vec<u64>>,
    moves: IndexVec<Slot, Vec<u64>>,
    /// For each instant, the signals that change there, in as many whole vectors as that takes.
    movers: Vec<Vector>,
    vectors: usize,
    /// The followers of each signal, and of each pair, once a template has asked.
    of_singles: Remembered,
    of_pairs: IndexVec<Slot, OnceLock<Remembered>>,
}

type Vector = [u64; 8];
type Remembered = IndexVec<Slot, OnceLock<Vec<Vector>>>;

/// Whether a formula of the present alone says that `variable` equals a function of numbers. A function of
/// flags is solved for in less time than the filter takes.
pub fn is_function(typed: &Typed, variable: usize) -> bool {
    let formula = &typed.formula;
    let nodes = &formula.program.nodes;
    let root = formula.program.root();
    // Of two flags, that they differ says as much as that they are equal.
    let equation = match nodes[root].op {
        Op::Unary(Unary::Not, inner) if matches!(nodes[inner].op, Op::Binary(Binary::Xor, ..)) => inner,
        _ => root,
    };
    let Op::Binary(Binary::Xor | Binary::Compare(Comparison::Equal), a, b) = nodes[equation].op else {
        return false;
    };
    let reads = dependence(formula, variable);
    let gives = |[own, other]: [usize; 2]| {
        matches!(nodes[own].op, Op::Input(_)) && reads[own].values && !reads[other].values
    };
    let has_numbers =
        (0..typed.kinds.len()).any(|other| other != variable && typed.kinds[other] != Kind::Boolean);
    typed.fit.is_none() && formula.depth() == 0 && has_numbers && (gives([a, b]) || gives([b, a]))
}

impl Changes {
    /// `machine` has taken up the sample, whose `layout` has a delay of 1.
    pub fn new(layout: &Layout<Slot>, kinds: &[Kind], mut machine: Machine<'_>) -> Self {
        let of_slot = |slot: Slot| {
            let columns = [0, 1].map(|delay| layout.column(slot, delay));
            let equality = Program::equality(kinds[columns[0] as usize]);
            let mut moves = Vec::new();
            machine.failures(&equality, Binding { columns: &columns, parameters: &[] }, &mut moves);
            let mut rests = Vec::new();
            machine.known(columns, &mut rests);
            bits::exclude(&mut rests, &moves);
            (moves, rests)
        };
        let (moves, rests): (Vec<_>, IndexVec<Slot, _>) = layout.widths.indices().map(of_slot).unzip();
        let vectors = bits::words(moves.len()).div_ceil(8);
        Self {
            movers: bits::transposed(&moves, 8 * vectors).as_chunks().0.to_vec(),
            vectors,
            of_singles: rests.iter().map(|_| OnceLock::new()).collect(),
            of_pairs: rests.iter().map(|_| OnceLock::new()).collect(),
            rests,
            moves: moves.into(),
        }
    }

    /// Keeps those of the `results`, which are set bits, that *follow* the operands: they never change while all
    /// of those rest.
    pub fn retain_followers(&self, operands: &[Slot], results: &mut [u64]) {
        let make = || self.followers(operands);
        let followers = match *operands {
            [only] => self.of_singles[only].get_or_init(make),
            [a, b] if self.rests.len() <= MOST_REMEMBERED => {
                let row = self.of_pairs[a.max(b)]
                    .get_or_init(|| (0..=a.max(b).index()).map(|_| OnceLock::new()).collect());
                row[a.min(b)].get_or_init(make)
            }
            _ if bits::count(results) as usize > FEW_RESULTS * self.vectors => &make(),
            _ => return self.retain_one_by_one(operands, results),
        };
        bits::retain(results, followers.as_flattened());
    }

    fn retain_one_by_one(&self, operands: &[Slot], results: &mut [u64]) {
        let rests = self.all_rest(operands);
        for (index, word) in results.iter_mut().enumerate() {
            for bit in bits::ones([*word]) {
                *word &=
                    !(u64::from(bits::first_of_both(&self.moves[64 * index + bit], &rests).is_some()) << bit);
            }
        }
    }

    fn all_rest(&self, operands: &[Slot]) -> Vec<u64> {
        let mut rests = self.rests[operands[0]].clone();
        operands[1..].iter().for_each(|&slot| bits::retain(&mut rests, &self.rests[slot]));
        rests
    }

    fn followers(&self, operands: &[Slot]) -> Vec<Vector> {
        let rests = self.all_rest(operands);
        let mut followers = vec![[0; 8]; self.vectors];
        dispatch!(simd::level(), simd => for (place, followers) in followers.iter_mut().enumerate() {
            let mut moved = u64x8::splat(simd, 0);
            for instant in bits::ones(rests.iter().copied()) {
                moved |= u64x8::from_slice(simd, &self.movers[self.vectors * instant + place]);
            }
            *followers = (!moved).into();
        });
        followers
    }
}
