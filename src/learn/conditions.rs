//! The conditions that a guard may be made of: flags, bits, values, thresholds and comparisons.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::signals::{Number, Scope, of_past, offset, spread};
use crate::bits;
use crate::derive::Truth;
use crate::engine::bulk::{ConditionId, MOST_CONDITIONS, Rows};
use crate::policy::learn::{CONDITIONS, FEW_VALUES, NARROW_BITS, OCCASIONS, VALUES_OF_A_WORD};
use crate::propose::{Proposal, Topic};
use crate::schema::{SignalId, Signals};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Head, Infix};

/// When the conditions of a guard are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tense {
    Present,
    Past,
    Both,
}

const _: () = assert!(2 * CONDITIONS <= MOST_CONDITIONS, "both tenses must fit an engine's keys");

pub struct Condition {
    /// It is read `delay` instants ago.
    pub tree: Tree,
    pub delay: usize,
    pub signals: Signals,
    /// The instants at which it is known to be true.
    pub holds: Vec<u64>,
    pub has_unknowns: bool,
}

impl Condition {
    /// Whether it is a flag or a bit of a bus, or the opposite of one.
    pub fn is_bit(&self) -> bool {
        !matches!(self.tree.head, Head::Infix(_))
    }
}

/// The ids of a condition and of its opposite differ in the lowest bit.
pub struct Conditions {
    /// Those of the present, and those of the instant before.
    tenses: [Vec<Condition>; 2],
    /// The words that hold a bit for each condition of one tense.
    words: usize,
    pub rows: Rows,
    /// That a flag is the same as a test of a number, for each such test that was passed over for that.
    pub decodings: Vec<Proposal>,
}

impl Conditions {
    pub fn of(scope: &Scope<'_>) -> Self {
        let study = scope.study;
        let causes = scope.causes().collect_vec();
        let flags = causes.iter().map(|flag| flag.net.tree());
        let tests = scope
            .numbers
            .par_iter()
            .filter(|number| !number.net.is_next_state)
            .flat_map_iter(|number| tests(scope, number))
            .collect::<Vec<_>>();
        let trees = flags.chain(tests).chain(comparisons(scope)).collect_vec();
        let truths: Vec<Truth> = trees.par_iter().map(|tree| study.truth(tree)).collect();

        // Of equal or opposite conditions the first stays, which is the simplest.
        let mut firsts: HashMap<&[u64], (usize, bool)> = HashMap::default();
        let mut decoded = vec![false; causes.len()];
        let mut decodings = Vec::new();
        let mut kept = Vec::new();
        for (index, Truth { yes, no }) in truths.iter().enumerate() {
            if bits::first(yes).is_none() || bits::first(no).is_none() {
                continue;
            }
            let Some(&(first, is_same)) = firsts.get(&yes[..]).filter(|_| index >= causes.len()) else {
                firsts.extend([(&no[..], (index, false)), (&yes[..], (index, true))]);
                kept.push(index);
                continue;
            };
            let changes = causes.get(first).map_or(0, |flag| flag.net.change_count());
            if changes >= OCCASIONS && !std::mem::replace(&mut decoded[first], true) {
                let test = if is_same { trees[index].clone() } else { build::not(trees[index].clone()) };
                let decoding = build::equal(trees[first].clone(), test);
                decodings.push(Proposal::over_signals(
                    "decoded",
                    Topic::Behaviour,
                    &decoding,
                    changes as f64,
                ));
            }
        }
        kept.truncate(CONDITIONS / 2);

        let of_tense = |delay: usize| -> Vec<Condition> {
            let pair = |&index: &usize| {
                let tree = &trees[index];
                let Truth { yes, no } = if delay == 0 {
                    truths[index].clone()
                } else {
                    study.truth(&build::past(tree.clone(), 1))
                };
                let has_unknowns =
                    bits::count(&truths[index].yes) + bits::count(&truths[index].no) < study.len as u64;
                let signals: Signals = tree.variables().map(SignalId::new).collect();
                [(tree.clone(), yes), (build::not(tree.clone()), no)].map(|(tree, holds)| Condition {
                    tree,
                    delay,
                    signals: signals.clone(),
                    holds,
                    has_unknowns,
                })
            };
            kept.par_iter().flat_map_iter(pair).collect()
        };
        let tenses = [0, 1].map(of_tense);
        // The rows below are a transposed copy of all the conditions, which makes this the peak of a long job's
        // memory. The truths are no longer needed, so they are freed first.
        drop(truths);
        // A multiple of four, for the vectors that count them.
        let words = bits::words(tenses[0].len()).next_multiple_of(4);
        let rows = Rows { words: 2 * words, bits: rows(&tenses, words, study.len), always_known: Vec::new() };
        let mut conditions = Self { rows, tenses, words, decodings };
        conditions.rows.always_known = conditions.choose(Tense::Both, |condition| !condition.has_unknowns);
        conditions
    }

    pub fn get(&self, id: ConditionId) -> &Condition {
        match id.checked_sub(64 * self.words) {
            Some(at) => &self.tenses[1][at],
            None => &self.tenses[0][id],
        }
    }

    /// A bit for each condition of a tense that `is_allowed`.
    pub fn choose(&self, tense: Tense, is_allowed: impl Fn(&Condition) -> bool) -> Vec<u64> {
        let mut chosen = vec![0; 2 * self.words];
        for (delay, conditions) in self.tenses.iter().enumerate() {
            if tense == Tense::Both || (tense == Tense::Past) == (delay == 1) {
                conditions
                    .iter()
                    .positions(&is_allowed)
                    .for_each(|at| bits::set(&mut chosen, 64 * self.words * delay + at));
            }
        }
        chosen
    }

    /// The rarest first, as a designer names the event before its provisos.
    fn in_order(&self, ids: &[ConditionId]) -> impl Iterator<Item = &Condition> + Clone {
        ids.iter().map(|&id| self.get(id)).sorted_by_cached_key(|condition| bits::count(&condition.holds))
    }

    /// The conditions joined by `&&`, all as of the present.
    pub fn conjunction(&self, ids: &[ConditionId]) -> Option<Tree> {
        build::chain(Infix::And, self.in_order(ids).map(|condition| condition.tree.clone()))
    }

    /// `guard -> body` or `guard |=> body`. The `context` comes first, and is of the past.
    pub fn rule(&self, context: Option<Tree>, ids: &[ConditionId], body: Tree) -> Tree {
        let conditions = self.in_order(ids);
        let is_next = conditions.clone().all(|condition| condition.delay == 1);
        let in_tense = |tree: Tree, delay: usize| match (&tree.head, delay) {
            _ if is_next || delay == 0 => tree,
            (Head::Prefix(_), _) => build::not(build::past(tree.args[0].clone(), 1)),
            _ => of_past(&tree, 1),
        };
        let conditions = conditions.map(|condition| in_tense(condition.tree.clone(), condition.delay));
        match build::chain(Infix::And, context.map(|tree| in_tense(tree, 1)).into_iter().chain(conditions)) {
            Some(guard) => {
                build::infix(guard, if is_next { Infix::ImpliesNext } else { Infix::Implies }, body)
            }
            None => body,
        }
    }
}

/// The tests of one number that a design is likely to make.
fn tests(scope: &Scope<'_>, number: &Number) -> Vec<Tree> {
    let study = scope.study;
    let frequent =
        number.values.iter().take_while(|(_, arrivals)| *arrivals >= OCCASIONS / 2).map(|&(value, _)| value);
    // A counter passes through all its values, and a design looks at few of them.
    let count = match number.values.len() {
        _ if number.is_counter && number.values.len() > 16 => 0,
        ..=FEW_VALUES => FEW_VALUES,
        _ if number.is_text || number.width <= NARROW_BITS && is_skewed(number) => FEW_VALUES,
        _ if is_skewed(number) => VALUES_OF_A_WORD,
        _ => 0,
    };
    let landmarks = if number.is_counter { landmarks(scope, number) } else { Vec::new() };
    let zero = (!number.is_text
        && (number.values.is_empty() || number.values.iter().any(|&(value, _)| value == 0)))
    .then_some(0);
    let values = zero.into_iter().chain(landmarks.iter().copied()).chain(frequent.take(count)).unique();

    let mut tests = values.map(|value| number.is(value, study)).collect_vec();
    for &landmark in landmarks.iter().filter(|&&landmark| landmark != 0) {
        let compared = |op: Infix| build::infix(number.net.tree(), op, number.literal(landmark, study));
        tests.extend([compared(Infix::GreaterEqual), compared(Infix::Greater)]);
    }
    if number.is_packed() {
        tests.extend(
            (0..number.width).map(|bit| build::node(Head::Bits, [number.net.tree(), build::int(bit)])),
        );
    }
    if number.is_signed {
        tests.push(build::infix(number.net.tree(), Infix::Less, build::int(0)));
    }
    tests
}

/// Whether some values come far more often than most, as they do not in random data.
fn is_skewed(number: &Number) -> bool {
    number.values.first().is_some_and(|&(_, most)| most >= 4 * number.values[number.values.len() / 2].1)
}

/// The values of a counter at which something tends to happen: it jumps or turns, or a flag changes.
fn landmarks(scope: &Scope<'_>, counter: &Number) -> Vec<u64> {
    let usual = |instants: &[usize], delay: usize| {
        let values = instants.iter().filter_map(|&at| counter.at(at, delay)).counts();
        let (value, count) = values.into_iter().max_by_key(|&(value, count)| (count, value))?;
        (count as u64 >= OCCASIONS / 2 && 5 * count >= 3 * instants.len()).then_some(value)
    };
    let jumps = jumps(counter);
    let ends = [counter.values.iter().map(|it| it.0).max(), usual(&jumps, 1), usual(&jumps, 0)];
    let edges = scope
        .flags
        .iter()
        .flat_map(|flag| [&flag.now.yes, &flag.now.no].map(|level| bits::both(&flag.net.changes, level)));
    let at_edges = edges.flat_map(|edge| {
        // Only where the counter has just moved can it be the cause.
        let all = spread(&edge, 24);
        let moved = all.iter().filter(|&&at| bits::get(&counter.net.changes, at)).count();
        [0, 1].map(|delay| usual(&all, delay).filter(|_| 2 * moved > all.len()))
    });
    let votes = at_edges
        .flatten()
        .counts()
        .into_iter()
        .sorted_by_key(|&(value, count)| (std::cmp::Reverse(count), value));
    ends.into_iter().flatten().chain(votes.map(|(value, _)| value)).unique().take(6).collect()
}

/// Some of the instants at which a counter changes by more than one.
fn jumps(counter: &Number) -> Vec<usize> {
    let changes = spread(&counter.net.changes, 2048).into_iter();
    changes.filter(|&at| counter.step(at).is_some_and(|step| step.unsigned_abs() > 1)).collect()
}

/// Counters against the limits at which they start anew, and against each other.
fn comparisons(scope: &Scope<'_>) -> Vec<Tree> {
    let of_counter = |(place, counter): (usize, &Number)| {
        let jumps = jumps(counter);
        let steps = spread(&counter.net.changes, 256);
        let mut trees = Vec::new();
        for (other_place, other) in
            scope.numbers.iter().enumerate().filter(|(_, other)| {
                !other.is_text && !other.net.is_next_state && other.net.id != counter.net.id
            })
        {
            // The values of the other at those instants where the two are this close.
            let meetings = |instants: &[usize], delay: usize, within: u64| {
                let pairs = instants.iter().filter_map(|&at| counter.at(at, delay).zip(other.at(at, delay)));
                pairs.filter(|(a, b)| a.abs_diff(*b) <= within).map(|(_, b)| b).collect_vec()
            };
            let is_enough = |met: Vec<u64>, of: usize, share: usize| {
                met.len() as u64 >= OCCASIONS && share * met.len() >= of && met.iter().unique().count() >= 3
            };
            let compared = |op: Infix| build::infix(counter.net.tree(), op, other.net.tree());
            if is_enough(meetings(&jumps, 1, 1), jumps.len(), 3)
                && other.net.change_count() < counter.net.change_count() / 4
            {
                trees.extend([Infix::Equal, Infix::Greater, Infix::GreaterEqual].map(compared));
            } else if other.is_counter
                && other.width == counter.width
                && place < other_place
                && 4 * other.net.change_count().abs_diff(counter.net.change_count())
                    < counter.net.change_count()
                && is_enough(meetings(&steps, 0, 0), steps.len(), 16)
            {
                trees.push(compared(Infix::Equal));
                // The pointers of a full queue differ in just their top bit, or are one apart.
                let flipped = build::infix(counter.net.tree(), Infix::BitXor, other.net.tree());
                trees.push(build::equal(flipped, build::int(1u64 << (counter.width - 1))));
                for (behind, ahead) in [(counter, other), (other, counter)] {
                    trees.push(build::equal(behind.wrapped(offset(behind.net.tree(), 1)), ahead.net.tree()));
                }
            }
        }
        trees
    };
    let counters = scope
        .numbers
        .par_iter()
        .enumerate()
        .filter(|(_, number)| number.is_counter && !number.net.is_next_state);
    counters.flat_map_iter(of_counter).collect()
}

/// The conditions' bits, an instant at a time.
fn rows(tenses: &[Vec<Condition>; 2], words: usize, len: usize) -> Vec<u64> {
    let row_length = 2 * words;
    let mut rows = vec![0; row_length * len.next_multiple_of(64)];
    rows.par_chunks_mut((64 * row_length).max(1)).enumerate().for_each(|(group, rows)| {
        for (delay, conditions) in tenses.iter().enumerate() {
            for (word, conditions) in conditions.chunks(64).enumerate() {
                let mut square = [0; 64];
                square
                    .iter_mut()
                    .zip(conditions)
                    .for_each(|(line, condition)| *line = condition.holds[group]);
                bits::transpose(&mut square);
                rows.chunks_mut(row_length)
                    .zip(square)
                    .for_each(|(row, line)| row[delay * words + word] = line);
            }
        }
    });
    rows
}
