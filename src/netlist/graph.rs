//! Gates and latches as a flat list, operands first.

use batsat::{Lit, Var};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::logic::{Bit, Gates};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    True,
    /// It takes a new value in each cycle.
    Input,
    /// One bit of state. With no `initial` value it starts with either.
    Latch {
        initial: Option<bool>,
        next: Bit,
    },
    And(Bit, Bit),
    Xor(Bit, Bit),
    /// `condition ? a : b`.
    Select(Bit, Bit, Bit),
}

impl Node {
    /// What it reads within one cycle.
    pub fn operands(self) -> SmallVec<[Bit; 3]> {
        match self {
            Self::True | Self::Input | Self::Latch { .. } => SmallVec::new(),
            Self::And(a, b) | Self::Xor(a, b) => SmallVec::from_slice(&[a, b]),
            Self::Select(condition, a, b) => SmallVec::from_slice(&[condition, a, b]),
        }
    }
}

/// The position of the node that drives a bit.
pub fn index(bit: Bit) -> usize {
    bit.var().idx() as usize
}

/// For some nodes, the bits that stand in their place. The others stand for themselves.
#[derive(Clone, Default)]
pub struct Renaming(HashMap<usize, Bit>);

impl Renaming {
    pub fn insert(&mut self, old: Bit, new: Bit) {
        self.0.insert(index(old), new ^ !old.sign());
    }

    pub fn get(&self, bit: Bit) -> Bit {
        self.0.get(&index(bit)).map_or(bit, |&new| new ^ !bit.sign())
    }
}

#[derive(Clone)]
pub struct Graph {
    nodes: Vec<Node>,
    gates: HashMap<Node, Bit>,
}

impl Default for Graph {
    fn default() -> Self {
        Self { nodes: vec![Node::True], gates: HashMap::default() }
    }
}

impl Graph {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, bit: Bit) -> Node {
        self.nodes[index(bit)]
    }

    /// The output of the node at a position.
    pub fn bit(position: usize) -> Bit {
        Lit::new(Var::unsafe_from_idx(position as u32), true)
    }

    /// A latch that keeps its value until [`Graph::drive`] says otherwise.
    pub fn latch(&mut self, initial: Option<bool>) -> Bit {
        self.push(Node::Latch { initial, next: Self::bit(self.nodes.len()) })
    }

    pub fn drive(&mut self, latch: Bit, value: Bit) {
        if let Node::Latch { next, .. } = &mut self.nodes[index(latch)] {
            *next = value ^ !latch.sign();
        }
    }

    /// What `bit` was a cycle ago, and false in the first.
    pub fn delayed(&mut self, bit: Bit) -> Bit {
        if self.value(bit) == Some(false) {
            return bit;
        }
        self.shared(Node::Latch { initial: Some(false), next: bit })
    }

    /// A gate of the same kind as `node`, on other operands. `None` if it is no gate.
    pub fn copy_gate(&mut self, node: Node, operand: impl Fn(Bit) -> Bit) -> Option<Bit> {
        match node {
            Node::And(a, b) => Some(self.and(operand(a), operand(b))),
            Node::Xor(a, b) => Some(self.xor(operand(a), operand(b))),
            Node::Select(condition, a, b) => Some(self.select(operand(condition), operand(a), operand(b))),
            Node::True | Node::Input | Node::Latch { .. } => None,
        }
    }

    /// Copies the gates at these rising positions with their operands renamed, and renames them to their copies.
    pub fn substitute(&mut self, positions: impl IntoIterator<Item = usize>, renaming: &mut Renaming) {
        for position in positions {
            let copy = self.copy_gate(self.nodes[position], |operand| renaming.get(operand));
            if let Some(copy) = copy.filter(|&copy| copy != Self::bit(position)) {
                renaming.insert(Self::bit(position), copy);
            }
        }
    }

    /// The positions of all that the roots depend on within one cycle, rising.
    pub fn present_cone(&self, roots: impl IntoIterator<Item = Bit>) -> Vec<usize> {
        self.reach(roots, false)
    }

    /// The positions of all that the roots depend on in any number of cycles, rising.
    pub fn cone(&self, roots: impl IntoIterator<Item = Bit>) -> Vec<usize> {
        self.reach(roots, true)
    }

    fn reach(&self, roots: impl IntoIterator<Item = Bit>, crosses_latches: bool) -> Vec<usize> {
        let mut is_reached = vec![false; self.nodes.len()];
        let mut pending: Vec<Bit> = roots.into_iter().collect();
        while let Some(bit) = pending.pop() {
            if std::mem::replace(&mut is_reached[index(bit)], true) {
                continue;
            }
            match self.node(bit) {
                Node::Latch { next, .. } if crosses_latches => pending.push(next),
                node => pending.extend(node.operands()),
            }
        }
        (0..self.nodes.len()).filter(|&position| is_reached[position]).collect()
    }

    fn push(&mut self, node: Node) -> Bit {
        self.nodes.push(node);
        Self::bit(self.nodes.len() - 1)
    }

    fn shared(&mut self, node: Node) -> Bit {
        if let Some(&known) = self.gates.get(&node) {
            return known;
        }
        let bit = self.push(node);
        self.gates.insert(node, bit);
        bit
    }
}

impl Gates for Graph {
    fn constant(&self, value: bool) -> Bit {
        Self::bit(0) ^ !value
    }

    fn input(&mut self) -> Bit {
        self.push(Node::Input)
    }

    fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let low = a.min(b);
        let high = a.max(b);
        match (self.value(low), self.node(high)) {
            (Some(true), _) if high != !low => high,
            (Some(_), _) => self.constant(false),
            _ if low == high => low,
            _ if low == !high => self.constant(false),
            // The gate already asks for the other operand, or for its opposite.
            (_, Node::And(first, second)) if first == low || second == low => {
                if high.sign() {
                    high
                } else {
                    self.and(low, !(if first == low { second } else { first }))
                }
            }
            (_, Node::And(first, second)) if first == !low || second == !low => {
                if high.sign() {
                    self.constant(false)
                } else {
                    low
                }
            }
            _ => self.shared(Node::And(low, high)),
        }
    }

    fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        // Negations move to the output, so that `a ^ !b` shares the gate of `a ^ b`.
        let low = Self::bit(index(a).min(index(b)));
        let high = Self::bit(index(a).max(index(b)));
        let output = match self.value(low) {
            _ if low == high => self.constant(false),
            Some(_) => !high,
            None => self.shared(Node::Xor(low, high)),
        };
        output ^ (a.sign() != b.sign())
    }

    fn select(&mut self, condition: Bit, a: Bit, b: Bit) -> Bit {
        // On each side the condition has a known value.
        let given = |side: Bit, holds: bool| {
            if side.var() == condition.var() { self.constant((side == condition) == holds) } else { side }
        };
        if let Some(value) = self.value(condition) {
            return if value { a } else { b };
        }
        let a = given(a, true);
        let b = given(b, false);
        match (self.value(a), self.value(b)) {
            _ if a == b => a,
            (Some(true), _) => self.or(condition, b),
            (Some(false), _) => self.and(!condition, b),
            (_, Some(true)) => self.or(!condition, a),
            (_, Some(false)) => self.and(condition, a),
            _ if a == !b => self.xor(condition, b),
            _ if !condition.sign() => self.select(!condition, b, a),
            _ if !a.sign() => !self.select(condition, !a, !b),
            _ => self.shared(Node::Select(condition, a, b)),
        }
    }

    fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        let mut inputs: SmallVec<[Bit; 8]> = bits.into_iter().collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs.into_iter().fold(self.constant(true), |all, bit| self.and(all, bit))
    }
}
