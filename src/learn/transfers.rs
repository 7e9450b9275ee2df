//! Follows data from one event to a later one: values that leave in the order that they came, and results that
//! are functions of the operands that were captured.
//!
//! The first few values of each number at each event are hashed, so no pairs have to be tried.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::events::{Balance, Period};
use super::signals::{Number, Scope, spread};
use crate::propose::{Proposal, Topic};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Infix};

/// The transfers that are hashed, and the different values that must be among them.
const HASHED: usize = 16;
const VARIETY: usize = 6;
/// The operands that are tried in pairs, at most.
const MOST_OPERANDS: usize = 48;

type PartialOperation = (Infix, fn(u64, u64) -> Option<u64>);

const OPERATIONS: [PartialOperation; 8] = [
    (Infix::Add, |a, b| Some(a.wrapping_add(b))),
    (Infix::Subtract, |a, b| Some(a.wrapping_sub(b))),
    (Infix::Multiply, |a, b| Some(a.wrapping_mul(b))),
    (Infix::Divide, u64::checked_div),
    (Infix::Remainder, u64::checked_rem),
    (Infix::BitAnd, |a, b| Some(a & b)),
    (Infix::BitOr, |a, b| Some(a | b)),
    (Infix::BitXor, |a, b| Some(a ^ b)),
];

/// A number's first values at one event.
type Sequence<'a> = (&'a Number, Vec<u64>);

struct Follower<'a> {
    period: &'a Period,
    /// The stretch and the rank in it of the transfers that are hashed, for each event.
    sequences: Vec<Vec<Sequence<'a>>>,
}

pub fn transfers(scope: &Scope<'_>, period: &Period, balances: &[Balance]) -> Vec<Proposal> {
    // Two events that keep in step have the same first transfers, in the longest stretch at least.
    let Some(longest) = period.stretches.iter().position_max_by_key(|stretch| stretch.len()) else {
        return Vec::new();
    };
    let of_event = |event: usize| {
        let is_paired = balances.iter().any(|balance| balance.leader == event || balance.follower == event);
        let instants =
            period.events[event].instants[longest].get(..HASHED).filter(|_| is_paired).unwrap_or_default();
        let sequence = |number| {
            let values: Vec<u64> =
                instants.iter().map(|&at| Number::at(number, at, 0)).collect::<Option<_>>()?;
            (values.iter().unique().count() >= VARIETY).then_some((number, values))
        };
        scope.numbers.iter().filter(|number| !number.net.is_next_state).filter_map(sequence).collect_vec()
    };
    let follower =
        Follower { period, sequences: (0..period.events.len()).into_par_iter().map(of_event).collect() };

    // Of the ways to say that one number gets the values of another, that on the plainest events stays.
    let plainest = balances.iter().filter(|balance| balance.lag > 0.0).sorted_by_key(|balance| {
        let events = [balance.leader, balance.follower].map(|event| &period.events[event]);
        (events.iter().filter(|event| event.is_edge).count(), std::cmp::Reverse(events[1].count()))
    });
    let plainest = plainest.collect_vec();
    let queues: Vec<_> = plainest.par_iter().flat_map_iter(|balance| follower.queues(balance)).collect();
    let results: Vec<_> = plainest.par_iter().flat_map_iter(|balance| follower.results(balance)).collect();

    // In a pipeline each stage gets the values of all before it, and the nearest says it all.
    let queues = queues.into_iter().unique_by(|(_, input, output)| (input.net.id, output.net.id));
    let queues = queues
        .into_group_map_by(|(_, _, output)| output.net.id)
        .into_iter()
        .sorted_by_key(|(output, _)| *output);
    let nearest = queues.filter_map(|(_, ways)| ways.into_iter().min_by(|a, b| a.0.lag.total_cmp(&b.0.lag)));
    let mut proposals =
        nearest.map(|(balance, input, output)| follower.inorder(balance, input, output)).collect_vec();
    proposals
        .extend(results.into_iter().unique_by(|(output, _)| output.net.id).map(|(_, proposal)| proposal));
    proposals
}

impl<'a> Follower<'a> {
    /// The instants of each leader and its follower.
    fn pairs(&self, balance: &Balance) -> impl Iterator<Item = (usize, usize)> {
        let [leads, follows] =
            [balance.leader, balance.follower].map(|event| &self.period.events[event].instants);
        leads
            .iter()
            .zip(follows)
            .flat_map(|(leads, follows)| leads.iter().copied().zip(follows.iter().copied()))
    }

    fn queues<'b>(&self, balance: &'b Balance) -> Vec<(&'b Balance, &'a Number, &'a Number)> {
        let inputs = self.sequences[balance.leader].iter().into_group_map_by(|(_, values)| values);
        let mut queues = Vec::new();
        for &(output, ref values) in &self.sequences[balance.follower] {
            let same = inputs.get(values).into_iter().flatten().map(|&&(input, _)| input).collect_vec();
            // One that already had the values when they were put has carried nothing.
            let carries = |input: &&Number| {
                self.pairs(balance)
                    .all(|(put, get)| input.at(put, 0).zip(output.at(get, 0)).is_none_or(|(a, b)| a == b))
            };
            // A register that takes its input at every cycle has a rule that says more.
            let changes = || spread(&output.net.changes, 64).into_iter();
            let only_delays = |input: &&Number| changes().all(|at| output.at(at, 0) == input.at(at, 1));
            if same.iter().all(|input| input.net.id != output.net.id && !only_delays(input)) {
                queues.extend(same.into_iter().find(carries).map(|input| (balance, input, output)));
            }
        }
        queues
    }

    fn inorder(&self, balance: &Balance, input: &Number, output: &Number) -> Proposal {
        let [put, get] = [balance.leader, balance.follower].map(|event| &self.period.events[event]);
        let rule = build::call(
            Function::Inorder,
            [put.tree.clone(), input.net.tree(), get.tree.clone(), output.net.tree()],
        );
        Proposal::over_signals("in_order", Topic::Behaviour, &self.period.of(rule), get.count() as f64)
    }

    /// For an operation that takes a while, and is alone in flight.
    fn results(&self, balance: &Balance) -> Vec<(&'a Number, Proposal)> {
        let operands = &self.sequences[balance.leader];
        let at_start: HashSet<&[u64]> = operands.iter().map(|(_, values)| &values[..]).collect();
        let outputs =
            self.sequences[balance.follower].iter().filter(|(_, values)| !at_start.contains(&values[..]));
        let low_bits = |values: &mut dyn Iterator<Item = Option<u64>>| {
            values.take(HASHED).fold(0, |key, value| key << 4 | value.unwrap_or(0) & 15)
        };
        let outputs: HashMap<u64, &Number> = outputs
            .map(|&(number, ref values)| (low_bits(&mut values.iter().copied().map(Some)), number))
            .collect();
        if balance.most > 1 || balance.lag < 2.0 || outputs.is_empty() {
            return Vec::new();
        }

        let [start, done] = [balance.leader, balance.follower].map(|event| &self.period.events[event]);
        let captured = |number: &Number| build::call(Function::Last, [number.net.tree(), start.tree.clone()]);
        let operands = operands.iter().filter(|(number, _)| !number.is_text).take(MOST_OPERANDS);
        let mut results = Vec::new();
        for (((a, firsts), (b, seconds)), (op, apply)) in
            operands.clone().cartesian_product(operands).cartesian_product(OPERATIONS)
        {
            let key = low_bits(&mut firsts.iter().zip(seconds).map(|(&first, &second)| apply(first, second)));
            let Some(&output) = outputs.get(&key).filter(|_| key != 0 && a.net.id != b.net.id) else {
                continue;
            };
            let agrees = |(started, ended): (usize, usize)| {
                let expected =
                    a.at(started, 0).zip(b.at(started, 0)).and_then(|(first, second)| apply(first, second));
                expected
                    .zip(output.at(ended, 0))
                    .is_none_or(|(expected, found)| expected & output.mask() == found)
            };
            if self.pairs(balance).all(agrees) {
                let divides = matches!(op, Infix::Divide | Infix::Remainder);
                let by_nonzero: Option<Tree> =
                    divides.then(|| build::not(build::equal(captured(b), build::int(0))));
                let guard =
                    by_nonzero.into_iter().fold(done.tree.clone(), |a, b| build::infix(a, Infix::And, b));
                let result = build::equal(
                    output.net.tree(),
                    output.wrapped(build::infix(captured(a), op, captured(b))),
                );
                let rule = self.period.of(build::infix(guard, Infix::Implies, result));
                results.push((
                    output,
                    Proposal::over_signals("result", Topic::Behaviour, &rule, done.count() as f64),
                ));
            }
        }
        results
    }
}
