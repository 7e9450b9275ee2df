//! The change filter: the result of a function changes only if one of its operands does.
//!
//! It is sound, as a formula that holds is true both at an instant and at the one before. And it knows nothing
//! of the function, so one table serves all the templates of a region.

use fearless_simd::dispatch;
use index_vec::IndexVec;

use super::walker::dependence;
use crate::binding::Binding;
use crate::engine::cpu::Machine;
use crate::space::{Layout, Slot};
use crate::template::{Binary, Comparison, Op, Program, Typed, Unary};
use crate::value::Kind;
use crate::{bits, simd};

/// The words that one vector holds.
const GROUP: usize = 8;

type Instants = Vec<[u64; GROUP]>;

/// For each signal, the sampled instants at which it is known, as it was an instant before.
pub struct Changes {
    /// Those at which it has changed, and those at which it has not.
    moves: IndexVec<Slot, Instants>,
    rests: IndexVec<Slot, Instants>,
}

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
    let has_numbers = (0..typed.kinds.len()).any(|other| other != variable && typed.kinds[other] != Kind::Boolean);
    typed.fit.is_none() && formula.depth() == 0 && has_numbers && (gives([a, b]) || gives([b, a]))
}

impl Changes {
    /// `machine` has taken up the sample, whose `layout` has a delay of 1.
    pub fn new(layout: &Layout<Slot>, kinds: &[Kind], mut machine: Machine<'_>) -> Self {
        let mut changes = Self { moves: IndexVec::new(), rests: IndexVec::new() };
        for slot in layout.widths.indices() {
            let columns = [0, 1].map(|delay| layout.column(slot, delay));
            let equality = Program::equality(kinds[columns[0] as usize]);
            let mut moves = Vec::new();
            machine.failures(&equality, Binding { columns: &columns, parameters: &[] }, &mut moves);
            let mut rests = Vec::new();
            machine.known(columns, &mut rests);
            bits::exclude(&mut rests, &moves);
            changes.moves.push(grouped(moves));
            changes.rests.push(grouped(rests));
        }
        changes
    }

    /// Keeps those of the `results`, which are set bits, that never change while all of `operands` rest.
    pub fn retain_followers(&self, mut operands: impl Iterator<Item = Slot>, results: &mut [u64]) {
        let Some(first) = operands.next() else { return };
        let mut rests = self.rests[first].clone();
        operands.for_each(|slot| bits::retain(rests.as_flattened_mut(), self.rests[slot].as_flattened()));
        dispatch!(simd::level(), _ => for (index, word) in results.iter_mut().enumerate() {
            for bit in bits::ones([*word]) {
                *word &= !(u64::from(meet(&self.moves[64 * index + bit], &rests)) << bit);
            }
        });
    }
}

fn grouped(mut words: Vec<u64>) -> Instants {
    words.resize(words.len().next_multiple_of(GROUP), 0);
    words.as_chunks().0.to_vec()
}

#[inline(always)]
fn meet(a: &Instants, b: &Instants) -> bool {
    let mut common = [0; GROUP];
    for (a, b) in a.iter().zip(b) {
        for word in 0..GROUP {
            common[word] |= a[word] & b[word];
        }
    }
    common != [0; GROUP]
}
