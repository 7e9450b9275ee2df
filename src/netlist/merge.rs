//! Merges the latches that are equal, or constant, by their structure alone.
//!
//! Most of these say that a bit is unknown: all bits of a register tend to become known at once.

use foldhash::HashMap;
use itertools::Itertools;

use super::graph::{Graph, Node, index};
use crate::logic::{Bit, Gates};

/// The class of the latches that never leave their initial value.
const CONSTANT: usize = 0;
/// Each pass tells apart one more stage of a shift register. After so many, nothing is merged.
const MOST_PASSES: usize = 300;

/// A smaller graph with its nodes in the same order, and the bit that stands for each old node.
pub struct Merged {
    pub graph: Graph,
    bits: Vec<Bit>,
}

impl Merged {
    /// Supposes that all latches stay as they start, and splits them into classes until each class steps as one.
    pub fn of(graph: &Graph) -> Self {
        let latch = |(position, node): (usize, &Node)| match *node {
            Node::Latch { initial, next } => Some((position, initial, next)),
            _ => None,
        };
        let latches = graph.nodes().iter().enumerate().filter_map(latch).collect_vec();
        let mut classes = vec![CONSTANT; graph.nodes().len()];
        for &(position, initial, _) in &latches {
            classes[position] = if initial.is_some() { CONSTANT } else { position };
        }

        for _ in 0..MOST_PASSES {
            let merged = Self::by_classes(graph, &classes);
            let mut leaders = HashMap::from_iter([((CONSTANT, merged.graph.constant(false)), CONSTANT)]);
            let mut is_stable = true;
            for &(position, initial, next) in &latches {
                let step = merged.get(next) ^ (initial == Some(true));
                let leader = *leaders.entry((classes[position], step)).or_insert(position);
                is_stable &= std::mem::replace(&mut classes[position], leader) == leader;
            }
            if is_stable {
                return merged;
            }
        }
        Self::by_classes(graph, &(0..classes.len()).collect_vec())
    }

    pub fn get(&self, old: Bit) -> Bit {
        self.bits[index(old)] ^ !old.sign()
    }

    /// A class is named by the position of its first latch. One that starts as 1 is held as its opposite.
    fn by_classes(old: &Graph, classes: &[usize]) -> Self {
        let mut graph = Graph::default();
        let mut bits: Vec<Bit> = Vec::with_capacity(classes.len());
        let starts_high =
            |position: usize| matches!(old.nodes()[position], Node::Latch { initial: Some(true), .. });
        for (position, (&node, &class)) in old.nodes().iter().zip(classes).enumerate() {
            let gate = graph.copy_gate(node, |operand| bits[index(operand)] ^ !operand.sign());
            bits.push(gate.unwrap_or_else(|| match node {
                Node::Input => graph.input(),
                Node::Latch { .. } if class == CONSTANT => graph.constant(starts_high(position)),
                Node::Latch { initial, .. } if class == position => {
                    graph.latch(initial.and(Some(false))) ^ starts_high(position)
                }
                Node::Latch { .. } => bits[class] ^ (starts_high(class) != starts_high(position)),
                _ => graph.constant(true),
            }));
        }

        let mut merged = Self { graph, bits };
        for (position, &node) in old.nodes().iter().enumerate() {
            if let Node::Latch { next, .. } = node
                && classes[position] == position
            {
                let next = merged.get(next);
                merged.graph.drive(merged.bits[position], next);
            }
        }
        merged
    }
}
