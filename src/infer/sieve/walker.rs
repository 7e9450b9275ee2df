//! Evaluates a program on the sample as its variables change, redoing only what each change touches.

use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::template::{Lowered, NodeId, Op, Parameter};
use crate::trace::{ColumnId, Table};
use crate::value::Value;
use crate::view::{Bound, Signals, View};

/// For each node, whether it reads a variable's values (`.0`) and its width (`.1`).
pub fn dependence(formula: &Lowered, variable: usize) -> Vec<(bool, bool)> {
    let mut reads: Vec<(bool, bool)> = Vec::new();
    for node in &formula.program.nodes {
        reads.push(match node.op {
            Op::Input(input) => (formula.operands[input].variable == variable, false),
            Op::Parameter(index) => (false, formula.parameters[index] == Parameter::Width { variable }),
            ref op => op
                .operands()
                .iter()
                .fold((false, false), |all, &operand| (all.0 | reads[operand].0, all.1 | reads[operand].1)),
        });
    }
    reads
}

pub struct Walker<'a> {
    pub machine: Machine<'a>,
    pub signals: Signals,
    pub bound: Bound,
    view: &'a View<'a>,
    formula: &'a Lowered,
    /// For each variable, the nodes that read its values, and those that read its width.
    readers: Vec<(Vec<NodeId>, Vec<NodeId>)>,
    stale: Vec<bool>,
}

impl<'a> Walker<'a> {
    /// `domains` gives the signals that each variable will be bound to.
    pub fn new(
        view: &'a View<'a>,
        sample: &'a Table,
        formula: &'a Lowered,
        domains: &[Vec<u32>],
    ) -> Result<Self> {
        let mut machine = Machine::new(sample);
        let columns = formula.operands.iter().flat_map(|operand| {
            domains[operand.variable].iter().map(|&signal| view.column(signal, operand.delay))
        });
        machine.load(&sample.blocks[0], columns)?;
        let readers = |variable: usize| {
            let reads = dependence(formula, variable);
            let nodes = |pick: fn(&(bool, bool)) -> bool| {
                (0..reads.len()).filter(|&node| pick(&reads[node])).collect()
            };
            (nodes(|reads| reads.0), nodes(|reads| reads.1))
        };
        let signals: Signals = domains.iter().map(|domain| domain[0]).collect();
        let bound = view.bind(formula, &signals, &[]);
        let stale = vec![true; formula.program.nodes.len()];
        Ok(Self {
            machine,
            signals,
            bound,
            view,
            formula,
            readers: (0..domains.len()).map(readers).collect(),
            stale,
        })
    }

    pub fn bind(&mut self, variable: usize, signal: u32) {
        let (values, widths) = &self.readers[variable];
        values.iter().for_each(|&node| self.stale[node] = true);
        for (operand, column) in self
            .formula
            .operands
            .iter()
            .zip(&mut self.bound.columns)
            .filter(|(operand, _)| operand.variable == variable)
        {
            *column = self.view.column(signal, operand.delay);
        }
        let before = std::mem::replace(&mut self.signals[variable], signal);
        if self.view.width(before) != self.view.width(signal)
            && let Some(index) = self
                .formula
                .parameters
                .iter()
                .position(|parameter| *parameter == Parameter::Width { variable })
        {
            self.bound.parameters[index] = Value::int(self.view.width(signal));
            widths.iter().for_each(|&node| self.stale[node] = true);
        }
    }

    /// Gives a boolean variable's operands, in their order, the bits of `assignment` at every instant.
    pub fn assume(&mut self, variable: usize, assignment: usize) {
        let first = self.formula.operands.partition_point(|operand| operand.variable < variable);
        for &node in &self.readers[variable].0 {
            self.stale[node] = true;
            if let Op::Input(input) = self.formula.program.nodes[node].op {
                self.machine.assume(
                    &self.formula.program,
                    node,
                    &Value::Bool(assignment >> (input - first) & 1 == 1),
                );
                self.stale[node] = false;
            }
        }
    }

    /// Brings `nodes`, which include their own operands, up to date.
    pub fn update(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        let stale = nodes.into_iter().filter(|&node| std::mem::take(&mut self.stale[node]));
        self.machine.run_nodes(&self.formula.program, self.bound.candidate(), stale);
    }

    pub fn update_all(&mut self) {
        self.update(0..self.stale.len());
    }

    pub fn columns_of<'s>(&'s self, variables: &'s [usize]) -> impl Iterator<Item = ColumnId> + 's {
        self.formula
            .operands
            .iter()
            .zip(&self.bound.columns)
            .filter(|(operand, _)| variables.contains(&operand.variable))
            .map(|(_, &column)| column)
    }

    /// Sets `out` to the instants at which the columns of all variables but those in `except` are known.
    pub fn known(&self, except: &[usize], out: &mut Vec<u64>) {
        let operands = self.formula.operands.iter().zip(&self.bound.columns);
        self.machine.known(
            operands
                .filter(|(operand, _)| !except.contains(&operand.variable))
                .map(|(_, &column): (_, &ColumnId)| column),
            out,
        );
    }

    /// Keeps those of `instants` at which the formula is false.
    pub fn retain_failures(&mut self, instants: &mut [u64]) {
        self.update_all();
        self.machine.retain(self.formula.program.root(), false, instants);
    }
}
