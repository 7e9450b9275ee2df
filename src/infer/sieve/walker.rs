//! Evaluates a program on the sample as its variables change, redoing only what each change touches.

use smallvec::SmallVec;

use super::Sample;
use crate::binding::OwnedBinding;
use crate::engine::cpu::Machine;
use crate::space::{Layout, Slot};
use crate::template::{Lowered, NodeId, Op, Parameter};
use crate::value::Value;

/// What a node reads of one variable, itself or through its operands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Reads {
    pub values: bool,
    pub width: bool,
}

pub fn dependence(formula: &Lowered, variable: usize) -> Vec<Reads> {
    let mut nodes: Vec<Reads> = Vec::new();
    for node in &formula.program.nodes {
        let operands = node.op.operands();
        nodes.push(match node.op {
            Op::Input(input) => Reads { values: formula.operands[input].variable == variable, width: false },
            Op::Parameter(index) => {
                Reads { values: false, width: formula.parameters[index] == Parameter::Width { variable } }
            }
            _ => Reads {
                values: operands.iter().any(|&operand| nodes[operand].values),
                width: operands.iter().any(|&operand| nodes[operand].width),
            },
        });
    }
    nodes
}

/// The nodes that a change of one variable makes stale.
struct Readers {
    of_values: Vec<NodeId>,
    of_width: Vec<NodeId>,
}

pub struct Walker<'a> {
    pub machine: Machine<'a>,
    pub slots: SmallVec<[Slot; 4]>,
    pub binding: OwnedBinding,
    pub layout: &'a Layout<Slot>,
    formula: &'a Lowered,
    /// For each variable.
    readers: Vec<Readers>,
    stale: Vec<bool>,
}

impl<'a> Walker<'a> {
    /// `domains` gives what each variable will be bound to.
    pub fn new(sample: &'a Sample, formula: &'a Lowered, domains: &[Vec<Slot>]) -> Self {
        let layout = &sample.layout;
        let readers = |variable: usize| {
            let reads = dependence(formula, variable);
            Readers {
                of_values: (0..reads.len()).filter(|&node| reads[node].values).collect(),
                of_width: (0..reads.len()).filter(|&node| reads[node].width).collect(),
            }
        };
        let slots: SmallVec<[Slot; 4]> = domains.iter().map(|domain| domain[0]).collect();
        Self {
            machine: sample.machine(),
            binding: layout.bind(formula, &slots, &[]),
            slots,
            layout,
            formula,
            readers: (0..domains.len()).map(readers).collect(),
            stale: vec![true; formula.program.nodes.len()],
        }
    }

    pub fn bind(&mut self, variable: usize, slot: Slot) {
        let readers = &self.readers[variable];
        readers.of_values.iter().for_each(|&node| self.stale[node] = true);
        for (operand, column) in self.formula.operands.iter().zip(&mut self.binding.columns) {
            if operand.variable == variable {
                *column = self.layout.column(slot, operand.delay);
            }
        }
        let before = std::mem::replace(&mut self.slots[variable], slot);
        let width = self.layout.widths[slot];
        if width != self.layout.widths[before]
            && let Some(index) =
                self.formula.parameters.iter().position(|it| *it == Parameter::Width { variable })
        {
            self.binding.parameters[index] = Value::int(width);
            readers.of_width.iter().for_each(|&node| self.stale[node] = true);
        }
    }

    /// Gives a boolean variable's operands, in their order, the bits of `assignment` at every instant.
    pub fn assume(&mut self, variable: usize, assignment: usize) {
        let program = &self.formula.program;
        let first = self.formula.operands.partition_point(|operand| operand.variable < variable);
        for &node in &self.readers[variable].of_values {
            self.stale[node] = true;
            if let Op::Input(input) = program.nodes[node].op {
                self.machine.assume(program, node, &Value::Bool(assignment >> (input - first) & 1 == 1));
                self.stale[node] = false;
            }
        }
    }

    /// Brings `nodes`, which include their own operands, up to date.
    pub fn update(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        let stale = nodes.into_iter().filter(|&node| std::mem::take(&mut self.stale[node]));
        self.machine.run_nodes(&self.formula.program, self.binding.borrowed(), stale);
    }

    pub fn update_all(&mut self) {
        self.update(0..self.stale.len());
    }

    /// Sets `out` to the instants at which a variable's columns are known.
    pub fn known_of(&self, variable: usize, out: &mut Vec<u64>) {
        self.known_where(|other| other == variable, out);
    }

    /// Sets `out` to the instants at which the columns of all the other variables are known.
    pub fn known_but_for(&self, variable: Option<usize>, out: &mut Vec<u64>) {
        self.known_where(|other| Some(other) != variable, out);
    }

    fn known_where(&self, counts: impl Fn(usize) -> bool, out: &mut Vec<u64>) {
        let operands = self.formula.operands.iter().zip(&self.binding.columns);
        self.machine
            .known(operands.filter(|(operand, _)| counts(operand.variable)).map(|(_, &column)| column), out);
    }

    /// Keeps those of `instants` at which the formula is false.
    pub fn retain_failures(&mut self, instants: &mut [u64]) {
        self.update_all();
        self.machine.retain(self.formula.program.root(), false, instants);
    }
}
