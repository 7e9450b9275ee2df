//! Whether a formula follows from others, for all values that the signals' types allow.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::blast::{Blaster, REAL_BITS, Wires};
use super::circuit::Bit;
use crate::error::Result;
use crate::schema::{Schema, SignalId, Signals, pinned_signals};
use crate::template::{Lowered, Template};
use crate::value::Kind;

/// The conflicts that a search may take: among premises on the goal's own signals, and among all.
const CONFLICTS_NEARBY: u32 = 30_000;
const CONFLICTS: u32 = 3_000;
/// The premises that one search is given, at most.
const MOST_PREMISES: usize = 6_000;
/// A proof with more premises than this is not trimmed, which takes a search for each.
const MOST_TRIMMED: usize = 64;

/// A formula over signals. It is not a family.
#[derive(Clone)]
pub struct Formula {
    pub lowered: Lowered,
    /// Those of the whole family, which its members share.
    pub signals: Arc<[SignalId]>,
}

/// A signal, and how many instants ago.
pub type Operand = (SignalId, usize);

/// One of some formulas, as it held `shift` instants ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Premise {
    pub formula: usize,
    pub shift: usize,
}

impl Formula {
    /// One for each member of the family that `template` states. All its variables are pinned.
    pub fn members(template: &Template) -> Result<Vec<Self>> {
        let signals: Arc<[SignalId]> = pinned_signals(template)[..].into();
        template
            .members()
            .iter()
            .map(|member| Ok(Self { lowered: member.concrete()?, signals: signals.clone() }))
            .collect()
    }

    pub fn operands(&self, shift: usize) -> impl Iterator<Item = Operand> + Clone {
        self.lowered
            .operands
            .iter()
            .map(move |operand| (self.signals[operand.variable], operand.delay + shift))
    }

    /// The signals that it reads, rising.
    pub fn read_signals(&self) -> Signals {
        self.operands(0).map(|(signal, _)| signal).sorted().dedup().collect()
    }
}

/// A solver, and the formulas that it has been given so far.
struct Context<'a> {
    schema: &'a Schema,
    blaster: Blaster,
    operands: HashMap<Operand, Wires>,
    premises: HashMap<Premise, Bit>,
}

pub struct Entailment<'a> {
    schema: &'a Schema,
    formulas: &'a [Formula],
    /// For each signal, the formulas that read it.
    readers: HashMap<SignalId, Vec<usize>>,
    /// Goals share a solver for as long as that stays small, as they share most of their premises.
    shared: Context<'a>,
}

impl<'a> Entailment<'a> {
    /// `formulas` are those that may be premises.
    pub fn new(schema: &'a Schema, formulas: &'a [Formula]) -> Self {
        let read = formulas.iter().enumerate().flat_map(|(index, formula)| {
            formula.read_signals().into_iter().map(move |signal| (signal, index))
        });
        Self {
            schema,
            formulas,
            readers: read.into_group_map().into_iter().collect(),
            shared: Context::new(schema),
        }
    }

    /// Whether two formulas are true of just the same values.
    pub fn are_equivalent(schema: &Schema, a: &Formula, b: &Formula) -> bool {
        let mut context = Context::new(schema);
        let [a, b] = [a, b].map(|formula| context.holds(formula, 0));
        let differ = context.blaster.circuit.xor(a, b);
        context.blaster.circuit.excludes(&[differ], CONFLICTS_NEARBY)
    }

    /// The premises that could bear on `goal`, nearest first.
    ///
    /// Where a goal is tested, all the instants that it looks back over were out of reset. So a premise
    /// held at each of those from which it looks back no further.
    pub fn near(&self, goal: &Formula) -> Vec<Premise> {
        let mut signals = goal.read_signals().to_vec();
        let mut seen_signals: HashSet<SignalId> = signals.iter().copied().collect();
        let mut seen_formulas = HashSet::default();
        let mut premises = Vec::new();
        let mut next = 0;
        while premises.len() < MOST_PREMISES
            && let Some(signal) = signals.get(next)
        {
            next += 1;
            for &formula in self
                .readers
                .get(signal)
                .into_iter()
                .flatten()
                .filter(|&&formula| seen_formulas.insert(formula))
            {
                let Some(room) = goal.lowered.depth().checked_sub(self.formulas[formula].lowered.depth())
                else {
                    continue;
                };
                premises.extend((0..=room).map(|shift| Premise { formula, shift }));
                let read = self.formulas[formula].operands(0).map(|(signal, _)| signal);
                signals.extend(read.filter(|&signal| seen_signals.insert(signal)));
            }
        }
        premises.truncate(2 * MOST_PREMISES);
        premises
    }

    /// Whether `goal` is shown to follow from `premises`.
    pub fn follows(&mut self, goal: &Formula, premises: &[Premise]) -> bool {
        self.prove(goal, premises, false).is_some()
    }

    /// Some of `premises` that `goal` follows from, none of which can be spared.
    pub fn grounds(&mut self, goal: &Formula, premises: &[Premise]) -> Option<Vec<Premise>> {
        self.prove(goal, premises, true)
    }

    fn prove(&mut self, goal: &Formula, premises: &[Premise], trims: bool) -> Option<Vec<Premise>> {
        // Most goals follow from premises on their own signals, if at all, and a small solver is quick.
        let own = goal.read_signals();
        let is_nearby = |premise: &&Premise| {
            self.formulas[premise.formula].operands(0).all(|(signal, _)| own.contains(&signal))
        };
        let nearby = premises.iter().filter(is_nearby).copied().collect_vec();
        let proof = Context::new(self.schema).prove(self.formulas, goal, &nearby, CONFLICTS_NEARBY, trims);
        if proof.is_some() || nearby.len() == premises.len() {
            return proof;
        }
        if self.shared.premises.len() > 3 * MOST_PREMISES {
            self.shared = Context::new(self.schema);
        }
        self.shared.prove(self.formulas, goal, premises, CONFLICTS, trims)
    }
}

impl<'a> Context<'a> {
    fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            blaster: Blaster::default(),
            operands: HashMap::default(),
            premises: HashMap::default(),
        }
    }

    fn prove(
        &mut self,
        formulas: &[Formula],
        goal: &Formula,
        premises: &[Premise],
        conflicts: u32,
        trims: bool,
    ) -> Option<Vec<Premise>> {
        let fails = !self.holds(goal, 0);
        let mut needed =
            premises.iter().map(|&premise| (premise, self.premise(formulas, premise))).collect_vec();
        let circuit = &mut self.blaster.circuit;
        let with_goal = |premises: &[(Premise, Bit)]| {
            [fails].into_iter().chain(premises.iter().map(|&(_, bit)| bit)).collect_vec()
        };
        circuit.excludes(&with_goal(&needed), conflicts).then_some(())?;

        // The goal's own bit may be a premise's too, and then the solver names only one of the two.
        needed.retain(|&(_, bit)| circuit.was_needed(bit) || bit == !fails);
        if trims && needed.len() <= MOST_TRIMMED {
            for place in (0..needed.len()).rev() {
                let spared = needed.remove(place);
                if !circuit.excludes(&with_goal(&needed), conflicts) {
                    needed.insert(place, spared);
                }
            }
        }
        Some(needed.into_iter().map(|(premise, _)| premise).collect())
    }

    fn premise(&mut self, formulas: &[Formula], premise: Premise) -> Bit {
        if let Some(&known) = self.premises.get(&premise) {
            return known;
        }
        let bit = self.holds(&formulas[premise.formula], premise.shift);
        *self.premises.entry(premise).or_insert(bit)
    }

    fn holds(&mut self, formula: &Formula, shift: usize) -> Bit {
        let inputs = formula.operands(shift).map(|operand| self.operand(operand)).collect_vec();
        let parameters =
            formula.lowered.arguments(&[], |variable| self.schema.widths[formula.signals[variable]]);
        self.blaster.holds(&formula.lowered.program, &inputs, &parameters)
    }

    fn operand(&mut self, operand: Operand) -> Wires {
        let signal = &self.schema.signals[operand.0];
        let (bits, is_signed) = match (signal.kind, signal.width) {
            (Kind::Boolean, _) => (1, false),
            (Kind::Integer, Some(width)) => (width as usize, signal.signed),
            // Another table may hold any 64-bit number there, of either sign.
            (Kind::Integer, None) => (65, true),
            (Kind::Real, _) => (REAL_BITS, true),
        };
        self.operands
            .entry(operand)
            .or_insert_with(|| self.blaster.input(signal.kind, bits, is_signed))
            .clone()
    }
}
