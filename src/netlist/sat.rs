//! A SAT solver that is told only those gates of a graph that a question depends on.

use batsat::{Callbacks, ClauseKind, Lit, Solver, SolverInterface, SolverOpts, lbool};
use smallvec::{SmallVec, smallvec};

use super::graph::{Graph, Node, index};
use super::process::Deadline;
use crate::logic::{Bit, Gates};

/// Ends a search after so many conflicts, or at the deadline.
struct Patience {
    conflicts: u32,
    deadline: Deadline,
}

impl Callbacks for Patience {
    fn on_new_clause(&mut self, _clause: &[Lit], kind: ClauseKind) {
        if matches!(kind, ClauseKind::Learnt) {
            self.conflicts = if self.deadline.has_passed() { 0 } else { self.conflicts.saturating_sub(1) };
        }
    }

    fn stop(&self) -> bool {
        self.conflicts == 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Possible,
    Impossible,
    /// The solver ran out of patience.
    Undecided,
}

/// Every call takes the same graph, which may grow. Its latches count as inputs.
pub struct Sat {
    solver: Solver<Patience>,
    /// For each node that the solver knows.
    literals: Vec<Option<Lit>>,
    /// Room for the clause that is being added.
    clause: Vec<Lit>,
}

impl Sat {
    pub fn new(deadline: &Deadline) -> Self {
        let patience = Patience { conflicts: 1, deadline: deadline.clone() };
        Self {
            solver: Solver::new(SolverOpts::default(), patience),
            literals: Vec::new(),
            clause: Vec::new(),
        }
    }

    /// One that takes these bits for inputs, and is never told of the gates that drive them.
    pub fn with_free_bits(graph: &Graph, bits: impl IntoIterator<Item = Bit>, deadline: &Deadline) -> Self {
        let mut sat = Self::new(deadline);
        sat.literals.resize(graph.nodes().len(), None);
        for bit in bits.into_iter().filter(|&bit| graph.value(bit).is_none()) {
            sat.literals[index(bit)] = Some(sat.define(Node::Input, &[]));
        }
        sat
    }

    /// The gates and inputs that it has been told of.
    pub fn size(&self) -> usize {
        self.solver.num_vars() as usize
    }

    /// Makes `bit` true for good.
    pub fn require(&mut self, graph: &Graph, bit: Bit) {
        let clause = match graph.node(bit) {
            Node::And(a, b) if !bit.sign() => vec![self.load(graph, !a), self.load(graph, !b)],
            _ => vec![self.load(graph, bit)],
        };
        self.add(&clause);
    }

    /// Whether the bits can all be true.
    pub fn solve(&mut self, graph: &Graph, bits: &[Bit], conflicts: u32) -> Answer {
        // Most lemmas are one gate, which then needs no variable.
        let parts = |&bit: &Bit| -> SmallVec<[Bit; 2]> {
            match graph.node(bit) {
                Node::And(a, b) if bit.sign() => smallvec![a, b],
                _ => smallvec![bit],
            }
        };
        let assumptions: Vec<Lit> = bits.iter().flat_map(parts).map(|part| self.load(graph, part)).collect();
        self.solver.cb_mut().conflicts = conflicts;
        match self.solver.solve_limited(&assumptions) {
            answer if answer == lbool::TRUE => Answer::Possible,
            answer if answer == lbool::FALSE => Answer::Impossible,
            _ => Answer::Undecided,
        }
    }

    /// After [`Answer::Possible`]: the bit's value, or `None` if the solver has not been told of it.
    pub fn value(&self, bit: Bit) -> Option<bool> {
        self.literal(bit).map(|literal| self.solver.value_lit(literal) == lbool::TRUE)
    }

    /// Tells the solver of all that `root` depends on.
    pub fn load(&mut self, graph: &Graph, root: Bit) -> Lit {
        self.literals.resize(graph.nodes().len(), None);
        let mut pending = vec![root];
        loop {
            if let Some(literal) = self.literal(root) {
                return literal;
            }
            let Some(&bit) = pending.last() else { return root };
            let operands = graph.node(bit).operands();
            let literals: Option<SmallVec<[Lit; 3]>> =
                operands.iter().map(|&each| self.literal(each)).collect();
            match literals {
                _ if self.literal(bit).is_some() => _ = pending.pop(),
                Some(literals) => self.literals[index(bit)] = Some(self.define(graph.node(bit), &literals)),
                None => pending.extend(operands),
            }
        }
    }

    fn literal(&self, bit: Bit) -> Option<Lit> {
        self.literals.get(index(bit))?.map(|literal| literal ^ !bit.sign())
    }

    fn define(&mut self, node: Node, operands: &[Lit]) -> Lit {
        let output = Lit::new(self.solver.new_var_default(), true);
        match (node, operands) {
            (Node::True, _) => self.add(&[output]),
            (Node::And(..), &[a, b]) => {
                self.add(&[!output, a]);
                self.add(&[!output, b]);
                self.add(&[output, !a, !b]);
            }
            (Node::Xor(..), &[a, b]) => self.add_selection(output, a, !b, b),
            (Node::Select(..), &[condition, a, b]) => {
                self.add_selection(output, condition, a, b);
                // These follow, and let the solver see that two equal sides decide.
                self.add(&[output, !a, !b]);
                self.add(&[!output, a, b]);
            }
            _ => {}
        }
        output
    }

    fn add_selection(&mut self, output: Lit, condition: Lit, a: Lit, b: Lit) {
        for (choice, side) in [(condition, a), (!condition, b)] {
            self.add(&[!choice, !side, output]);
            self.add(&[!choice, side, !output]);
        }
    }

    fn add(&mut self, clause: &[Lit]) {
        self.clause.clear();
        self.clause.extend_from_slice(clause);
        self.solver.add_clause_reuse(&mut self.clause);
    }
}
