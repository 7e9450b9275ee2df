//! One cycle of a graph as straight-line code, which the CPU and a kernel run on a separate test in every bit.

use foldhash::HashMap;

use super::graph::{Graph, Node, index};
use crate::logic::Bit;

/// The slot that is 0 in every test.
pub const ZERO: u32 = 0;
/// The words that each bit of the dump's rows is packed into.
pub const ROW_WORDS: usize = 256;

/// A slot, or its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand(u32);

impl Operand {
    const FALSE: Self = Self(ZERO << 1);

    pub fn slot(self) -> usize {
        (self.0 >> 1) as usize
    }

    /// What to `^` the slot's word with.
    pub fn mask(self) -> u32 {
        (self.0 & 1).wrapping_neg()
    }
}

/// `output = condition ? high : low`. With every gate of this one kind, an interpreter has no branch to mispredict.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    pub output: u32,
    pub condition: u32,
    pub high: Operand,
    pub low: Operand,
}

/// Where a slot's word comes from.
#[derive(Clone, Copy, Debug)]
pub enum Draw {
    Constant(bool),
    /// [`random_word`] of the slot's number.
    Random,
    /// This bit of 32 rows of the dump.
    Row(usize),
}

/// A cycle draws its inputs, works out its gates, shows its outputs, and moves the next state into the latches.
pub struct Tape {
    pub slots: usize,
    /// The state in the first cycle.
    pub initial: Vec<(u32, Draw)>,
    pub inputs: Vec<(u32, Draw)>,
    pub gates: Vec<Gate>,
    pub outputs: Vec<Operand>,
    /// None of these reads a latch, so their order does not matter.
    pub moves: Vec<(u32, Operand)>,
}

/// Stirs the bits of a word. `wgsl/simulation.wgsl` has the same function.
#[inline(always)]
pub fn mix(word: u32) -> u32 {
    let word = (word ^ (word >> 16)).wrapping_mul(0x7feb_352d);
    let word = (word ^ (word >> 15)).wrapping_mul(0x846c_a68b);
    word ^ (word >> 16)
}

/// What all of a thread's random words in one cycle come from. The first state has the cycle `u32::MAX`.
#[inline(always)]
pub fn cycle_key(seed: u32, thread: u32, cycle: u32) -> u32 {
    mix(mix(seed ^ mix(thread)).wrapping_add(cycle))
}

#[inline(always)]
pub fn random_word(key: u32, slot: u32) -> u32 {
    mix(key.wrapping_add(slot.wrapping_mul(0x9e37_79b9)))
}

impl Tape {
    /// `rows` are the inputs that take a bit of the dump's rows, in the order of those bits.
    pub fn new(graph: &Graph, outputs: &[Bit], rows: &[Bit]) -> Self {
        let cone = graph.cone(outputs.iter().copied());
        let row_of: HashMap<usize, usize> = rows.iter().map(|&bit| index(bit)).zip(0..).collect();
        let mut tape = Self {
            slots: 1,
            initial: Vec::new(),
            inputs: Vec::new(),
            gates: Vec::new(),
            outputs: Vec::new(),
            moves: Vec::new(),
        };
        let mut operands = vec![Operand(Operand::FALSE.0 | 1); graph.nodes().len()];
        // How many reads of each node are still to come. One that is read after the gates never falls to 0.
        let mut reads = vec![0u32; graph.nodes().len()];
        let mut latches = Vec::new();
        for &position in &cone {
            let node = graph.nodes()[position];
            node.operands().into_iter().for_each(|operand| reads[index(operand)] += 1);
            let slot = tape.slots as u32;
            match node {
                Node::Latch { initial, next } => {
                    tape.initial.push((slot, initial.map_or(Draw::Random, Draw::Constant)));
                    latches.push((slot, next));
                    reads[index(next)] += 1;
                }
                Node::Input => tape
                    .inputs
                    .push((slot, row_of.get(&position).map_or(Draw::Random, |&bit| Draw::Row(bit)))),
                _ => continue,
            }
            operands[position] = Operand(slot << 1);
            tape.slots += 1;
        }
        outputs.iter().for_each(|&output| reads[index(output)] += 1);

        let reserved = tape.slots;
        let mut free: Vec<u32> = Vec::new();
        let operand_of =
            |operands: &[Operand], bit: Bit| Operand(operands[index(bit)].0 ^ u32::from(!bit.sign()));
        for &position in &cone {
            let node = graph.nodes()[position];
            let operand = |bit: Bit| operand_of(&operands, bit);
            let (condition, high, low) = match node {
                Node::And(a, b) => (operand(a), operand(b), Operand::FALSE),
                Node::Xor(a, b) => (operand(a), operand(!b), operand(b)),
                Node::Select(condition, a, b) => (operand(condition), operand(a), operand(b)),
                _ => continue,
            };
            for read in node.operands() {
                reads[index(read)] -= 1;
                if reads[index(read)] == 0 && operand(read).slot() >= reserved {
                    free.push(operand(read).slot() as u32);
                }
            }
            operands[position] = tape.push_gate(free.pop(), condition, high, low);
        }

        tape.outputs = outputs.iter().map(|&output| operand_of(&operands, output)).collect();
        for (slot, next) in latches {
            let mut value = operand_of(&operands, next);
            if value == Operand(slot << 1) {
                continue;
            }
            if matches!(graph.node(next), Node::Latch { .. }) {
                value = tape.push_gate(free.pop(), Operand::FALSE, value, value);
            }
            tape.moves.push((slot, value));
        }
        tape
    }

    fn push_gate(&mut self, free: Option<u32>, condition: Operand, high: Operand, low: Operand) -> Operand {
        let output = free.unwrap_or(self.slots as u32);
        self.slots += usize::from(free.is_none());
        let [high, low] = if condition.mask() == 0 { [high, low] } else { [low, high] };
        self.gates.push(Gate { output, condition: condition.slot() as u32, high, low });
        Operand(output << 1)
    }
}
