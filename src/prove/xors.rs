//! Hides XOR networks, such as a CRC, from a solver, which would take exponential time over them.
//!
//! The solver is told only that such a signal stays the same while its operands do. That allows more runs than the
//! gates do, so what is then impossible is impossible in the design.

use itertools::Itertools;

use crate::logic::{Bit, Gates};
use crate::netlist::{Graph, Node, Trit, Unrolling};

/// A signal with fewer XOR gates is never hidden, as the solver handles it unaided.
const FEWEST_XORS: usize = 16;

/// A signal with many XOR gates in its logic.
pub struct XorNetwork {
    outputs: Vec<Bit>,
    /// All the latches and inputs that they are a function of.
    operands: Vec<Bit>,
}

/// What stands for a network's gates in two cycles in a row.
pub struct Abstraction {
    /// Its outputs in both cycles, which are to take any value.
    pub outputs: Vec<Bit>,
    /// That they change only if an operand does.
    pub rule: Bit,
}

impl XorNetwork {
    pub fn of(graph: &Graph, signal: &[Trit]) -> Option<Self> {
        let values = signal.iter().map(|trit| trit.value);
        let outputs = values.filter(|&bit| graph.value(bit).is_none()).unique().collect_vec();
        let cone = graph.present_cone(outputs.iter().copied()).into_iter().map(Graph::bit).collect_vec();
        let xors = cone.iter().filter(|&&bit| matches!(graph.node(bit), Node::Xor(..))).count();
        let is_operand = |&bit: &Bit| matches!(graph.node(bit), Node::Latch { .. } | Node::Input);
        (xors >= FEWEST_XORS)
            .then(|| Self { outputs, operands: cone.into_iter().filter(is_operand).collect() })
    }

    /// Of `cycle` and the one before. `None` unless some output has been unrolled in both.
    pub fn abstraction(
        &self,
        source: &Graph,
        unrolling: &mut Unrolling,
        cycle: usize,
    ) -> Option<Abstraction> {
        let copies = |&bit: &Bit| Some([unrolling.copy(bit, cycle - 1)?, unrolling.copy(bit, cycle)?]);
        let outputs = self.outputs.iter().filter_map(copies).collect_vec();
        if outputs.is_empty() {
            return None;
        }
        let unrolled = |&bit: &Bit| [cycle - 1, cycle].map(|cycle| unrolling.at(source, bit, cycle));
        let operands = self.operands.iter().map(unrolled).collect_vec();
        let graph = &mut unrolling.graph;
        let output_changes = any_differs(graph, &outputs);
        let operand_changes = any_differs(graph, &operands);
        Some(Abstraction {
            outputs: outputs.into_flattened(),
            rule: graph.or(!output_changes, operand_changes),
        })
    }
}

fn any_differs(graph: &mut Graph, pairs: &[[Bit; 2]]) -> Bit {
    let differences = pairs.iter().map(|&[a, b]| graph.xor(a, b)).collect_vec();
    graph.any(differences)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::netlist::{Answer, Deadline, Sat, Start};

    #[test]
    fn the_output_may_change_with_any_operand_and_not_without() {
        let mut source = Graph::default();
        let next = source.input();
        let latch = source.latch(None);
        source.drive(latch, next);
        let operands = (0..FEWEST_XORS).map(|_| source.input()).chain([latch]).collect_vec();
        let sum = operands.iter().copied().reduce(|sum, bit| source.xor(sum, bit)).unwrap();
        let signal = [Trit::known(&source, sum)];
        let network = XorNetwork::of(&source, &signal).unwrap();

        let mut unrolling = Unrolling::new(Start::Anywhere);
        let mut changes = |bit| {
            let pair = [0, 1].map(|cycle| unrolling.at(&source, bit, cycle));
            any_differs(&mut unrolling.graph, &[pair])
        };
        let sum_changes = changes(sum);
        let operand_changes = operands.into_iter().map(changes).collect_vec();
        let Abstraction { outputs, rule } = network.abstraction(&source, &mut unrolling, 1).unwrap();

        let deadline = Deadline::new(Duration::from_secs(600), Arc::default());
        let mut sat = Sat::with_free_bits(&unrolling.graph, outputs, &deadline);
        let mut can_change_with = |only: Option<Bit>| {
            let others = operand_changes.iter().filter(|&&bit| Some(bit) != only).map(|&bit| !bit);
            sat.solve(&unrolling.graph, &others.chain([rule, sum_changes]).collect_vec(), 1_000)
        };
        assert_eq!(can_change_with(None), Answer::Impossible);
        assert!(operand_changes.iter().all(|&bit| can_change_with(Some(bit)) == Answer::Possible));
    }
}
