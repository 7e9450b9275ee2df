//! Runs a graph a cycle at a time, on 64 separate runs at once.

use super::graph::{Graph, Node, index};
use crate::logic::Bit;

/// The runs of one stepper: each has a bit of every word.
pub const LANES: usize = 64;

/// The same value in every lane.
pub fn spread(value: bool) -> u64 {
    u64::from(value).wrapping_neg()
}

pub struct Stepper<'g> {
    graph: &'g Graph,
    /// The positions of what it works out, and of the latches among that.
    cone: Vec<usize>,
    latches: Vec<usize>,
    values: Values,
}

/// A word for each node.
pub struct Values(Vec<u64>);

impl Values {
    pub fn get(&self, bit: Bit) -> u64 {
        self.0[index(bit)] ^ spread(!bit.sign())
    }
}

impl<'g> Stepper<'g> {
    /// Only what the `roots` depend on has a value.
    pub fn new(graph: &'g Graph, roots: impl IntoIterator<Item = Bit>) -> Self {
        let is_latch = |position: &usize| matches!(graph.nodes()[*position], Node::Latch { .. });
        let (latches, cone) = graph.cone(roots).into_iter().partition(is_latch);
        let mut values = vec![0; graph.nodes().len()];
        values[0] = spread(true);
        Self { graph, cone, latches, values: Values(values) }
    }

    /// Gives each latch its initial value, or what `free` says if it has none.
    pub fn restart(&mut self, mut free: impl FnMut() -> u64) {
        let graph = self.graph;
        self.set_state(|latch| match graph.node(latch) {
            Node::Latch { initial: Some(value), .. } => spread(value),
            _ => free(),
        });
    }

    pub fn set_state(&mut self, mut value: impl FnMut(Bit) -> u64) {
        for &position in &self.latches {
            self.values.0[position] = value(Graph::bit(position));
        }
    }

    /// Works out the present cycle. `input` may read the nodes that come before the one that it is asked for.
    pub fn settle(&mut self, mut input: impl FnMut(Bit, &Values) -> u64) {
        let values = &mut self.values;
        for &position in &self.cone {
            values.0[position] = match self.graph.nodes()[position] {
                Node::And(a, b) => values.get(a) & values.get(b),
                Node::Xor(a, b) => values.get(a) ^ values.get(b),
                Node::Select(condition, a, b) => {
                    values.get(condition) & values.get(a) | values.get(!condition) & values.get(b)
                }
                Node::Input => input(Graph::bit(position), values),
                Node::True | Node::Latch { .. } => continue,
            };
        }
    }

    /// The clock's edge.
    pub fn advance(&mut self) {
        let next = |&position: &usize| match self.graph.nodes()[position] {
            Node::Latch { next, .. } => self.values.get(next),
            _ => 0,
        };
        let state: Vec<u64> = self.latches.iter().map(next).collect();
        for (&position, value) in self.latches.iter().zip(state) {
            self.values.0[position] = value;
        }
    }

    pub fn values(&self) -> &Values {
        &self.values
    }

    pub fn get(&self, bit: Bit) -> u64 {
        self.values.get(bit)
    }
}
