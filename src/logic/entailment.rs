//! Whether a formula follows from others, for all values that the signals' types allow.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::context::{Context, Twins};
use super::gates::Bit;
use super::premises::{MOST_PREMISES, Premise, Premises, opaque_monitors};
use super::unknowns::{Mask, Unknowns};
use crate::schema::{Formula, Monitor, Schema, SignalId, Source, Stream};

/// The conflicts that a search may take: in thinning a list, among few premises, and among all.
const CONFLICTS_IN_PASSING: u32 = 300;
const CONFLICTS_NEARBY: u32 = 30_000;
const CONFLICTS: u32 = 3_000;
/// A short search takes in this many signals besides the goal's own, of up to this many bits.
const CONE: usize = 8;
const NARROW_BITS: u32 = 8;
/// A formula that looks back further than this is taken for a window.
const DEEP: usize = 2;
/// A proof with more premises than this is not trimmed, which takes a search for each.
const MOST_TRIMMED: usize = 64;

/// What is given, and what may be made of it.
pub struct Theory<'a> {
    schema: &'a Schema,
    unknowns: &'a Unknowns,
    premises: Premises,
    /// Under `--when`, no premise speaks of the instants before a chosen one.
    hides_instants: bool,
}

/// Proves goals from a theory. They share a solver for as long as that stays small, as they share most of
/// their premises.
pub struct Prover<'a> {
    theory: &'a Theory<'a>,
    shared: Search<'a>,
}

/// A solver, and the premises that it has been given so far.
struct Search<'a> {
    context: Context<'a>,
    bits: HashMap<Premise, Bit>,
}

/// A goal, with what is known of it before any search.
struct Conclusion<'g> {
    formula: &'g Formula,
    /// The premises' monitors that equal one of the goal's, and the premises that show it.
    twins: Twins,
    grounds: Vec<Premise>,
    masks: HashSet<Mask>,
}

impl<'a> Theory<'a> {
    pub fn new(schema: &'a Schema, unknowns: &'a Unknowns, hides_instants: bool) -> Self {
        Self { schema, unknowns, premises: Premises::default(), hides_instants }
    }

    pub fn push(&mut self, formula: Formula) {
        self.premises.push(formula);
    }

    pub fn formulas(&self) -> &[Formula] {
        &self.premises.formulas
    }

    /// The premises that could bear on `goal`, nearest first.
    pub fn near(&self, goal: &Formula) -> Vec<Premise> {
        let mut premises = self.premises.near(goal);
        premises.retain(|premise| premise.shift == 0 || !self.hides_instants);
        premises
    }

    pub fn prover(&self) -> Prover<'_> {
        Prover { theory: self, shared: self.search(Twins::default()) }
    }

    /// Premises that `goal`, which has evidence, follows from, if a short search finds any. That is spared if all that it could use
    /// come before the formula at `first_new`, as an earlier search has then tried them.
    pub fn quick_proof(&self, goal: &Formula, first_new: usize) -> Option<Vec<Premise>> {
        // Words cost a solver most of its time, and seldom serve a goal that does not read them.
        let is_narrow = |signal: SignalId| self.schema.widths[signal] <= NARROW_BITS;
        // A window is spelled out instant by instant, which is too slow for any but other windows on its signals.
        let is_deep = |formula: &Formula| formula.depth() > DEEP;
        let signals = self.premises.cone(goal, if is_deep(goal) { 0 } else { CONE }, is_narrow);
        let twins = Twins::default();
        let goal = Conclusion {
            formula: goal,
            masks: self.unknowns.of_goal(goal, &twins),
            twins,
            grounds: Vec::new(),
        };
        let is_cheap = |source: &Source| match source.stream {
            Stream::Signal(signal) => is_narrow(signal) || goal.formula.sources.contains(source),
            Stream::Monitor(_) => goal.formula.monitors().next().is_some(),
        };
        let mut premises = self.premises.among(&signals, goal.formula);
        premises.retain(|&Premise { formula, shift }| {
            self.formulas()[formula].sources.iter().all(|source| is_cheap(&source.earlier(shift)))
        });
        premises.retain(|premise| is_deep(&self.formulas()[premise.formula]) == is_deep(goal.formula));
        let premises = self.tested_with(&goal, self.linking(goal.formula, premises)?);
        premises.iter().any(|premise| premise.formula >= first_new).then_some(())?;
        self.prove_alone(&goal, &premises, CONFLICTS_IN_PASSING, false)
    }

    /// Those of `premises` that are linked to the goal by what they read. `None` if they leave some of the goal's
    /// columns apart from the rest: a formula has evidence because its columns, taken from unrelated instants,
    /// would break it, and such values break no premise.
    fn linking(&self, goal: &Formula, premises: Vec<Premise>) -> Option<Vec<Premise>> {
        // A monitor hides which columns it reads.
        if goal.monitors().next().is_some() {
            return Some(premises);
        }
        let mut reached: Vec<Source> = goal.sources.iter().take(1).cloned().collect();
        let mut is_linked = vec![false; premises.len()];
        let mut next = 0;
        while let Some(column) = reached.get(next).cloned() {
            next += 1;
            for (premise, is_linked) in
                premises.iter().zip(&mut is_linked).filter(|(_, is_linked)| !**is_linked)
            {
                let sources = &self.formulas()[premise.formula].sources;
                *is_linked = sources
                    .iter()
                    .any(|own| own.delay + premise.shift == column.delay && own.stream == column.stream);
                for source in sources.iter().filter(|_| *is_linked).map(|own| own.earlier(premise.shift)) {
                    if !reached.contains(&source) {
                        reached.push(source);
                    }
                }
            }
        }
        let linked = premises
            .into_iter()
            .zip(is_linked)
            .filter_map(|(premise, is_linked)| is_linked.then_some(premise));
        goal.sources.iter().all(|source| reached.contains(source)).then(|| linked.collect())
    }

    /// Whether two formulas are true of just the same values.
    pub fn are_equivalent(&self, a: &Formula, b: &Formula) -> bool {
        let mut search = self.search(Twins::default());
        let differ = search.context.differ(a, b);
        search.prove(self, differ, &[], CONFLICTS_NEARBY, false).is_some()
    }

    /// Whether `goal` follows from `premise` alone.
    pub fn implies(&self, premise: &Formula, goal: &Formula) -> bool {
        let mut context = self.search(Twins::default()).context;
        let bits = [context.holds(premise, 0), !context.holds(goal, 0)];
        context.blaster.circuit.excludes(&bits, CONFLICTS_NEARBY)
    }

    fn search(&self, twins: Twins) -> Search<'a> {
        Search { context: Context::new(self.schema, self.unknowns, twins), bits: HashMap::default() }
    }

    fn goal<'g>(&self, formula: &'g Formula) -> Conclusion<'g> {
        let mut goal =
            Conclusion { formula, twins: Twins::default(), grounds: Vec::new(), masks: HashSet::default() };
        let own_monitors = opaque_monitors(formula);
        // A monitor takes in every instant, even those that `--when` passes over.
        for own in own_monitors.iter().filter(|_| !self.hides_instants) {
            for other in self.premises.opaque.iter().filter(|other| !own_monitors.contains(other)) {
                if let Some(mut grounds) = self.have_equal_arguments(own, other, &goal.twins) {
                    goal.twins.insert(other.clone(), own.clone());
                    goal.grounds.append(&mut grounds);
                }
            }
        }
        goal.masks = self.unknowns.of_goal(formula, &goal.twins);
        goal
    }

    /// The premises that make two monitors' arguments equal, and unknown at the same instants.
    fn have_equal_arguments(&self, a: &Monitor, b: &Monitor, twins: &Twins) -> Option<Vec<Premise>> {
        let types = |monitor: &Monitor| {
            (monitor.watch, monitor.kind, monitor.args.iter().map(Formula::depth).collect_vec())
        };
        (types(a) == types(b)).then_some(())?;
        let [near_a, near_b] = [a, b].map(|monitor| self.premises.neighbours(&monitor.signals));
        near_a.iter().any(|signal| near_b.binary_search(signal).is_ok()).then_some(())?;
        let signals = near_a.into_iter().merge(near_b).dedup().collect_vec();

        let mut search = self.search(twins.clone());
        let mut grounds = Vec::new();
        for (own, other) in a.args.iter().zip(&b.args) {
            let masks = self.unknowns.of_goal(own, twins);
            let all_masks = [own, other].map(|arg| self.unknowns.of_premise(arg, 0, twins));
            all_masks.iter().all(|all| *all == masks).then_some(())?;
            let premises = self.among(
                &signals,
                &Conclusion { formula: own, twins: twins.clone(), grounds: Vec::new(), masks },
            );
            let differ = search.context.differ(own, other);
            grounds.extend(search.prove(self, differ, &premises, CONFLICTS_IN_PASSING, false)?);
        }
        Some(grounds)
    }

    fn neighbours(&self, goal: &Conclusion<'_>) -> Vec<SignalId> {
        let of_twins = goal.twins.keys().flat_map(|twin| twin.signals.iter().copied());
        self.premises.neighbours(&goal.formula.signals().into_iter().chain(of_twins).collect_vec())
    }

    fn among(&self, signals: &[SignalId], goal: &Conclusion<'_>) -> Vec<Premise> {
        self.tested_with(goal, self.premises.among(signals, goal.formula))
    }

    /// Those of `premises` that are tested wherever the goal could fail.
    fn tested_with(&self, goal: &Conclusion<'_>, mut premises: Vec<Premise>) -> Vec<Premise> {
        premises.retain(|&Premise { formula, shift }| {
            (shift == 0 || !self.hides_instants)
                && self
                    .unknowns
                    .of_premise(&self.formulas()[formula], shift, &goal.twins)
                    .is_subset(&goal.masks)
        });
        premises
    }

    fn prove_alone(
        &self,
        goal: &Conclusion<'_>,
        premises: &[Premise],
        conflicts: u32,
        trims: bool,
    ) -> Option<Vec<Premise>> {
        let mut search = self.search(goal.twins.clone());
        let fails = !search.context.holds(goal.formula, 0);
        let proof = search.prove(self, fails, premises, conflicts, trims)?;
        Some([proof, goal.grounds.clone()].concat())
    }
}

impl Prover<'_> {
    /// Whether `goal` is shown to follow, from premises that the groups of unknowns allow.
    pub fn derives(&mut self, goal: &Formula) -> bool {
        let theory = self.theory;
        let goal = theory.goal(goal);
        let premises = theory.tested_with(&goal, theory.near(goal.formula));
        self.prove(&goal, &premises, false).is_some()
    }

    /// Some of `premises` that `goal` follows from, with few or none that could be spared. The caller knows
    /// that they are tested wherever the goal is.
    pub fn grounds(&mut self, goal: &Formula, premises: &[Premise]) -> Option<Vec<Premise>> {
        self.prove(&self.theory.goal(goal), premises, true)
    }

    fn prove(&mut self, goal: &Conclusion<'_>, premises: &[Premise], trims: bool) -> Option<Vec<Premise>> {
        let theory = self.theory;
        // Most goals follow from premises on their own signals, if at all, and a small solver is quick.
        let mut tried = None;
        for signals in [goal.formula.signals().to_vec(), theory.neighbours(goal)] {
            let is_inside = |premise: &&Premise| {
                theory.formulas()[premise.formula]
                    .signals()
                    .iter()
                    .all(|signal| signals.binary_search(signal).is_ok())
            };
            let nearby = premises.iter().filter(is_inside).copied().collect_vec();
            if tried.replace(nearby.len()) != tried
                && let proof @ Some(_) = theory.prove_alone(goal, &nearby, CONFLICTS_NEARBY, trims)
            {
                return proof;
            }
        }
        if tried == Some(premises.len()) {
            return None;
        }
        if !goal.twins.is_empty() {
            return theory.prove_alone(goal, premises, CONFLICTS, trims);
        }
        if self.shared.bits.len() > 3 * MOST_PREMISES {
            self.shared = theory.search(Twins::default());
        }
        let fails = !self.shared.context.holds(goal.formula, 0);
        self.shared.prove(theory, fails, premises, CONFLICTS, trims)
    }
}

impl Search<'_> {
    /// Some of `premises` that rule out the bit `fails`.
    fn prove(
        &mut self,
        theory: &Theory<'_>,
        fails: Bit,
        premises: &[Premise],
        conflicts: u32,
        trims: bool,
    ) -> Option<Vec<Premise>> {
        let bit = |&premise: &Premise| {
            let holds = || self.context.holds(&theory.formulas()[premise.formula], premise.shift);
            (premise, *self.bits.entry(premise).or_insert_with(holds))
        };
        let mut needed = premises.iter().map(bit).collect_vec();
        let circuit = &mut self.context.blaster.circuit;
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
}
