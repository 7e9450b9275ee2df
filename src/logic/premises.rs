//! A set of formulas, indexed so that those which could bear on a goal are quickly found.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::schema::{Formula, Monitor, SignalId, Signals, Source, Stream};
use crate::template::{Binary, Comparison, Op, Unary, Watch};

/// The premises that one search is given, about.
pub const MOST_PREMISES: usize = 6_000;
/// A goal that looks back further than twice this takes most premises only this near to its two ends.
const NEAR_AN_END: usize = 2;
/// A definition of more signals than this does not make them neighbours.
const DEFINING_SIGNALS: usize = 5;
/// Up to this many signals have fewer pairs than readers.
const FEW_SIGNALS: usize = 32;

/// One of some formulas, as it held `shift` instants ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Premise {
    pub formula: usize,
    pub shift: usize,
}

#[derive(Default)]
pub struct Premises {
    pub formulas: Vec<Formula>,
    signals: Vec<Signals>,
    /// For each signal, the formulas that read it.
    readers: HashMap<SignalId, Vec<usize>>,
    /// The formulas by their first two signals, or by their only one twice.
    by_first_two: HashMap<[SignalId; 2], Vec<usize>>,
    /// For each signal, those that it equals or is the opposite of, and those that it is a function of.
    links: HashMap<SignalId, Vec<SignalId>>,
    arguments: HashMap<SignalId, Vec<SignalId>>,
    /// For each signal, those that its next value is a function of.
    inputs: HashMap<SignalId, Vec<SignalId>>,
    /// The formulas that look far back.
    deep: Vec<usize>,
    /// The monitors that a solver can say nothing of, but that they are equal for equal arguments.
    pub opaque: Vec<Arc<Monitor>>,
}

impl Premises {
    pub fn push(&mut self, formula: Formula) {
        let position = self.formulas.len();
        let signals = formula.signals();
        signals.iter().for_each(|&signal| self.readers.entry(signal).or_default().push(position));
        if let Some(&first) = signals.first() {
            let second = signals.get(1).copied().unwrap_or(first);
            self.by_first_two.entry([first, second]).or_default().push(position);
        }
        for defined in defined_signals(&formula).filter(|_| signals.len() <= DEFINING_SIGNALS) {
            let others = match formula.depth() {
                0 if signals.len() == 2 && formula.program.nodes.len() <= 4 => &mut self.links,
                0 => &mut self.arguments,
                _ => &mut self.inputs,
            };
            others.entry(defined).or_default().extend(signals.iter().filter(|&&other| other != defined));
        }
        if formula.depth() > NEAR_AN_END {
            self.deep.push(position);
        }
        for monitor in opaque_monitors(&formula) {
            if !self.opaque.contains(&monitor) {
                self.opaque.push(monitor);
            }
        }
        self.signals.push(signals);
        self.formulas.push(formula);
    }

    /// The signals, those that they are simple functions of, and all that equal any of these. Rising.
    pub fn neighbours(&self, signals: &[SignalId]) -> Vec<SignalId> {
        let own = self.with_links(signals.to_vec());
        let arguments = own.iter().filter_map(|signal| self.arguments.get(signal)).flatten();
        self.with_links(arguments.chain(&own).copied().collect())
    }

    /// The goal's signals, and up to `most` more that `is_cheap` accepts: those that they are functions of, and
    /// so on. Rising.
    pub fn cone(&self, goal: &Formula, most: usize, is_cheap: impl Fn(SignalId) -> bool) -> Vec<SignalId> {
        let mut signals = goal.signals().to_vec();
        let limit = signals.len() + most;
        let tables = [Some(&self.links), Some(&self.arguments), (goal.depth() > 0).then_some(&self.inputs)];
        let mut next = 0;
        while let Some(&signal) = signals.get(next) {
            next += 1;
            for &other in tables.iter().flatten().filter_map(|table| table.get(&signal)).flatten() {
                if signals.len() < limit && is_cheap(other) && !signals.contains(&other) {
                    signals.push(other);
                }
            }
        }
        signals.sort_unstable();
        signals
    }

    /// The premises for `goal` that read nothing but these signals, which are rising.
    pub fn among(&self, signals: &[SignalId], goal: &Formula) -> Vec<Premise> {
        // Each formula is taken once: at its first two signals, or at its first.
        let pairs = (0..signals.len()).flat_map(|at| signals[at..].iter().map(move |&second| [signals[at], second]));
        let readers: Vec<usize> = if signals.len() <= FEW_SIGNALS {
            pairs.filter_map(|pair| self.by_first_two.get(&pair)).flatten().copied().collect()
        } else {
            let first_in = |signal: &SignalId| {
                let own = self.readers.get(signal).into_iter().flatten().copied();
                own.filter(|&formula| self.signals[formula][0] == *signal).collect_vec()
            };
            signals.iter().flat_map(first_in).collect()
        };
        let inside = readers.into_iter().filter(|&formula| {
            self.signals[formula].iter().all(|signal| signals.binary_search(signal).is_ok())
        });
        let shifts = Shifts::new(self, goal);
        inside.sorted().flat_map(|formula| shifts.of(formula)).take(2 * MOST_PREMISES).collect()
    }

    /// The premises that could bear on `goal`, nearest first.
    pub fn near(&self, goal: &Formula) -> Vec<Premise> {
        let shifts = Shifts::new(self, goal);
        let mut signals = self.neighbours(&goal.signals());
        let mut premises = self.among(&signals, goal);
        let mut seen_signals: HashSet<SignalId> = signals.iter().copied().collect();
        let mut seen_formulas: HashSet<usize> = premises.iter().map(|premise| premise.formula).collect();
        let deep = self
            .deep
            .iter()
            .filter(|&&formula| self.signals[formula].iter().any(|signal| seen_signals.contains(signal)));
        let mut formulas = deep.copied().collect_vec();
        let mut next = 0;
        while premises.len() < MOST_PREMISES {
            for formula in formulas.drain(..).filter(|&formula| seen_formulas.insert(formula)) {
                let before = premises.len();
                premises.extend(shifts.of(formula));
                let read = self.signals[formula].iter().filter(|_| premises.len() > before);
                signals.extend(read.filter(|&&signal| seen_signals.insert(signal)));
            }
            let Some(signal) = signals.get(next) else { break };
            next += 1;
            formulas.extend(self.readers.get(signal).into_iter().flatten());
        }
        premises.truncate(2 * MOST_PREMISES);
        premises
    }

    fn with_links(&self, mut signals: Vec<SignalId>) -> Vec<SignalId> {
        let mut seen: HashSet<SignalId> = signals.iter().copied().collect();
        while let Some(signal) = signals.pop() {
            signals
                .extend(self.links.get(&signal).into_iter().flatten().filter(|&&other| seen.insert(other)));
        }
        seen.into_iter().sorted().collect()
    }
}

/// The instants at which premises are of use to one goal.
///
/// Where a goal is tested, all the instants that it looks back over were out of reset. So a premise held at
/// each of those from which it looks back no further.
struct Shifts<'a> {
    premises: &'a Premises,
    depth: usize,
    /// The signals that the goal's windows wait for, and their equals.
    awaited: Vec<SignalId>,
}

impl<'a> Shifts<'a> {
    fn new(premises: &'a Premises, goal: &Formula) -> Self {
        let windows = goal.monitors().filter(|monitor| matches!(monitor.watch, Watch::Within(_)));
        let awaited = premises.with_links(windows.flat_map(|window| window.signals.clone()).collect());
        Self { premises, depth: goal.depth(), awaited }
    }

    fn of(&self, formula: usize) -> impl Iterator<Item = Premise> + use<> {
        let own = &self.premises.formulas[formula];
        let signals = &self.premises.signals[formula];
        let count = (self.depth + 1).saturating_sub(own.depth());
        // A simple rule for what a window waits for may be needed at any of its instants.
        let is_needed_throughout = own.depth() <= 1
            && signals.len() <= 2
            && count <= MOST_PREMISES / 8
            && signals.iter().any(|signal| self.awaited.contains(signal));
        let end = if is_needed_throughout { count } else { count.min(NEAR_AN_END + 1) };
        let shifts = (0..end).chain(end.max(count.saturating_sub(NEAR_AN_END + 1))..count);
        shifts.map(move |shift| Premise { formula, shift })
    }
}

/// Those of a formula, and of its monitors' arguments. The inner ones come first.
pub fn opaque_monitors(formula: &Formula) -> Vec<Arc<Monitor>> {
    let mut found = Vec::new();
    for monitor in formula.monitors() {
        found.extend(monitor.args.iter().flat_map(opaque_monitors));
        if matches!(monitor.watch, Watch::Times | Watch::Last | Watch::Oldest) {
            found.push(monitor.clone());
        }
    }
    found
}

/// The signals that stand alone on a side of the formula, if it is an equation that gives their present values.
fn defined_signals(formula: &Formula) -> impl Iterator<Item = SignalId> {
    let nodes = &formula.program.nodes;
    let root = match nodes[formula.program.root()].op {
        Op::Unary(Unary::Not, inner) if matches!(nodes[inner].op, Op::Binary(Binary::Xor, ..)) => inner,
        _ => formula.program.root(),
    };
    let sides = match nodes[root].op {
        Op::Binary(Binary::Xor | Binary::Compare(Comparison::Equal), a, b) if formula.depth() <= 1 => {
            vec![a, b]
        }
        _ => Vec::new(),
    };
    sides.into_iter().filter_map(|side| match nodes[side].op {
        Op::Input(input)
            if let Source { stream: Stream::Signal(signal), delay: 0 } = formula.sources[input] =>
        {
            Some(signal)
        }
        _ => None,
    })
}
