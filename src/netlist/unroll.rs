//! Some cycles of a graph side by side, as one graph with no latch.

use super::graph::{Graph, Node, index};
use crate::logic::{Bit, Gates};

/// The state in the first cycle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Initial,
    Anywhere,
}

/// It copies a node only when that is asked for, and constants fold away as it does.
pub struct Unrolling {
    pub graph: Graph,
    start: Start,
    /// For each cycle, the copy of each node.
    copies: Vec<Vec<Option<Bit>>>,
}

impl Unrolling {
    pub fn new(start: Start) -> Self {
        Self { graph: Graph::default(), start, copies: Vec::new() }
    }

    /// What stands for `bit` in a cycle, counted from 0. The `source` may have grown since the last call.
    pub fn at(&mut self, source: &Graph, bit: Bit, cycle: usize) -> Bit {
        self.make_room(source, cycle);
        let mut pending = vec![(bit, cycle)];
        while let Some(&(bit, cycle)) = pending.last() {
            let node = source.node(bit);
            let waiting = pending.len();
            if self.copy(bit, cycle).is_some() {
                pending.pop();
                continue;
            }
            let earlier = match node {
                Node::Latch { next, .. } if cycle > 0 => Some((next, cycle - 1)),
                _ => None,
            };
            let operands = node.operands().into_iter().map(|operand| (operand, cycle)).chain(earlier);
            pending.extend(operands.filter(|&(operand, cycle)| self.copy(operand, cycle).is_none()));
            if pending.len() == waiting {
                self.copies[cycle][index(bit)] = match node {
                    Node::True => Some(self.graph.constant(true)),
                    Node::Latch { next, .. } if cycle > 0 => self.copy(next, cycle - 1),
                    Node::Latch { initial: Some(value), .. } if self.start == Start::Initial => {
                        Some(self.graph.constant(value))
                    }
                    Node::Latch { .. } | Node::Input => Some(self.graph.input()),
                    gate => {
                        let copies = &self.copies[cycle];
                        self.graph.copy_gate(gate, |operand| copy_in(copies, operand).unwrap_or(operand))
                    }
                };
            }
        }
        self.copy(bit, cycle).unwrap_or(bit)
    }

    /// Makes an input true in a cycle, before anything has read it there.
    pub fn pin(&mut self, source: &Graph, input: Bit, cycle: usize) {
        self.make_room(source, cycle);
        self.copies[cycle][index(input)] = Some(self.graph.constant(input.sign()));
    }

    /// `None` if nothing that was asked for depends on it.
    pub fn copy(&self, bit: Bit, cycle: usize) -> Option<Bit> {
        copy_in(self.copies.get(cycle)?, bit)
    }

    /// The value that a latch must have in the first cycle, whether it was copied or not.
    pub fn first_value(&self, source: &Graph, latch: Bit) -> Option<bool> {
        match source.node(latch) {
            Node::Latch { initial, .. } if self.start == Start::Initial => initial,
            _ => None,
        }
    }

    fn make_room(&mut self, source: &Graph, cycle: usize) {
        self.copies.resize(self.copies.len().max(cycle + 1), Vec::new());
        self.copies.iter_mut().for_each(|copies| copies.resize(source.nodes().len(), None));
    }
}

fn copy_in(copies: &[Option<Bit>], bit: Bit) -> Option<Bit> {
    copies.get(index(bit))?.map(|copy| copy ^ !bit.sign())
}
