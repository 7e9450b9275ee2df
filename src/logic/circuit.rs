//! Gates, as clauses of a SAT solver. Equal gates are made once, and constants are folded away.

use batsat::{Callbacks, ClauseKind, Lit, Solver, SolverInterface, SolverOpts, lbool};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::gates::{Bit, Gates};

/// A circuit is made for each small proof, and most fit this without growing.
const USUAL_GATES: usize = 200;

/// Ends a search after so many conflicts. A limit in seconds would make answers depend on the machine.
struct Patience(u32);

impl Callbacks for Patience {
    fn on_new_clause(&mut self, _clause: &[Lit], kind: ClauseKind) {
        if matches!(kind, ClauseKind::Learnt) {
            self.0 = self.0.saturating_sub(1);
        }
    }

    fn stop(&self) -> bool {
        self.0 == 0
    }
}

/// A gate of two inputs, the lower first.
#[derive(PartialEq, Eq, Hash)]
enum Gate {
    And(Bit, Bit),
    Xor(Bit, Bit),
}

pub struct Circuit {
    solver: Solver<Patience>,
    one: Bit,
    gates: HashMap<Gate, Bit>,
    wide_gates: HashMap<Vec<Bit>, Bit>,
    /// Room for the clause that is being added.
    clause: Vec<Bit>,
}

impl Default for Circuit {
    fn default() -> Self {
        let mut solver = Solver::new(SolverOpts::default(), Patience(1));
        let one = Lit::new(solver.new_var_default(), true);
        solver.add_clause_reuse(&mut vec![one]);
        let gates = HashMap::with_capacity_and_hasher(USUAL_GATES, Default::default());
        Self { solver, one, gates, wide_gates: HashMap::default(), clause: Vec::new() }
    }
}

impl Gates for Circuit {
    fn constant(&self, value: bool) -> Bit {
        if value { self.one } else { !self.one }
    }

    fn input(&mut self) -> Bit {
        Lit::new(self.solver.new_var_default(), true)
    }

    fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        let mut inputs: SmallVec<[Bit; 4]> = bits.into_iter().filter(|&bit| bit != self.one).collect();
        inputs.sort_unstable();
        inputs.dedup();
        if inputs.contains(&!self.one) || inputs.windows(2).any(|pair| pair[0] == !pair[1]) {
            return !self.one;
        }
        match inputs[..] {
            [] => self.one,
            [only] => only,
            [a, b] => self.and(a, b),
            _ if let Some(&known) = self.wide_gates.get(&inputs[..]) => known,
            _ => {
                let output = self.new_conjunction(&inputs);
                self.wide_gates.insert(inputs.into_vec(), output);
                output
            }
        }
    }

    fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let gate = Gate::And(a.min(b), a.max(b));
        match (self.value(a), self.value(b)) {
            (Some(true), _) | (_, Some(false)) => b,
            (Some(false), _) | (_, Some(true)) => a,
            _ if a == b => a,
            _ if a == !b => !self.one,
            _ if let Some(&known) = self.gates.get(&gate) => known,
            _ => {
                let output = self.new_conjunction(&[a.min(b), a.max(b)]);
                self.gates.insert(gate, output);
                output
            }
        }
    }

    fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        // Negations move to the output, so that `a ^ !b` shares the gate of `a ^ b`.
        let negated = |bit: Bit, negate: bool| if negate { !bit } else { bit };
        let is_flipped = a.sign() != b.sign();
        let [low, high] =
            [a.var().min(b.var()), a.var().max(b.var())].map(|variable| Lit::new(variable, true));
        let output = match self.gates.get(&Gate::Xor(low, high)) {
            _ if low == high => !self.one,
            _ if low == self.one => !high,
            Some(&known) => known,
            None => {
                let output = self.input();
                for [first, second] in [[false, false], [false, true], [true, false], [true, true]] {
                    self.require_any([
                        negated(low, first),
                        negated(high, second),
                        negated(output, first == second),
                    ]);
                }
                self.gates.insert(Gate::Xor(low, high), output);
                output
            }
        };
        negated(output, is_flipped)
    }

    fn select(&mut self, condition: Bit, a: Bit, b: Bit) -> Bit {
        if a == b {
            return a;
        }
        let first = self.and(condition, a);
        let second = self.and(!condition, b);
        self.or(first, second)
    }
}

impl Circuit {
    /// Makes one of `bits` true for good.
    pub fn require_any(&mut self, bits: impl IntoIterator<Item = Bit>) {
        self.clause.clear();
        self.clause.extend(bits);
        self.solver.add_clause_reuse(&mut self.clause);
    }

    fn new_conjunction(&mut self, inputs: &[Bit]) -> Bit {
        let output = self.input();
        inputs.iter().for_each(|&input| self.require_any([!output, input]));
        self.require_any(inputs.iter().map(|&input| !input).chain([output]));
        output
    }

    /// Whether `bits` are shown to be never all true, within so many `conflicts`.
    pub fn excludes(&mut self, bits: &[Bit], conflicts: u32) -> bool {
        self.solver.cb_mut().0 = conflicts;
        self.solver.solve_limited(bits) == lbool::FALSE
    }

    /// After [`Circuit::excludes`] was true: whether its proof needed this bit.
    pub fn was_needed(&self, bit: Bit) -> bool {
        self.solver.unsat_core_contains_var(bit.var())
    }
}
