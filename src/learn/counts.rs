//! What counts of events say: that a response has a request, how many may be outstanding, and which signals
//! keep that number.

use itertools::Itertools;
use rayon::prelude::*;

use super::events::{Balance, Period};
use super::signals::{Number, Scope, offset};
use crate::policy::learn::OCCASIONS;
use crate::propose::{Proposal, Topic};
use crate::template::syntax::Infix;
use crate::template::syntax::build::{self, Tree};

/// For each event, the balance with the leader that it follows most closely, and those between transfers. The
/// others mostly follow from these.
pub fn nearest<'b>(period: &Period, balances: &'b [Balance]) -> Vec<&'b Balance> {
    let events = &period.events;
    let shares_signal = |balance: &Balance| {
        let [leader, follower] =
            [balance.leader, balance.follower].map(|event| events[event].tree.variables().collect_vec());
        leader.iter().any(|signal| follower.contains(signal))
    };
    let of_follower = |balances: &'b [Balance]| {
        let distinct = balances.iter().filter(|balance| !shares_signal(balance) && (balance.lag > 0.0));
        let closest = |is_transfer: bool| {
            let own =
                distinct.clone().filter(|balance| !is_transfer || events[balance.leader].offer.is_some());
            own.min_by(|a, b| a.lag.total_cmp(&b.lag))
        };
        let of_transfer = closest(true).filter(|balance| events[balance.follower].offer.is_some());
        closest(false).into_iter().chain(of_transfer).unique_by(|balance| balance.leader).collect_vec()
    };
    balances.chunk_by(|a, b| a.follower == b.follower).flat_map(of_follower).collect()
}

pub fn counts(scope: &Scope<'_>, period: &Period, balances: &[Balance]) -> Vec<Proposal> {
    let mut proposals: Vec<Proposal> =
        scope.numbers.par_iter().filter_map(|number| counter(period, balances, number)).collect();
    for balance in nearest(period, balances) {
        proposals.extend(outstanding(scope, period, balance));
    }
    proposals
}

fn difference(period: &Period, balance: &Balance) -> Tree {
    let [leader, follower] = [balance.leader, balance.follower].map(|event| period.events[event].times());
    build::infix(leader, Infix::Subtract, follower)
}

/// That a number counts one event, or what is outstanding between two.
fn counter(period: &Period, balances: &[Balance], number: &Number) -> Option<Proposal> {
    let start = number.at(period.stretches.first()?.start, 0).filter(|_| number.is_counter)?;
    let singles = (0..period.events.len()).map(|event| (event, None));
    let pairs = balances.iter().map(|balance| (balance.leader, Some(balance)));
    let (leader, balance) = pairs.chain(singles).find(|&(leader, balance)| {
        let mut counts = period.outstanding(leader, balance.map(|balance| balance.follower));
        counts.all(|(at, count)| number.at(at, 0) == Some(count.wrapping_add(start) & number.mask()))
    })?;
    let event = &period.events[leader];
    let count =
        offset(balance.map_or(event.times(), |balance| difference(period, balance)), start.cast_signed());
    let is_in_range = match balance {
        Some(balance) => start.saturating_add(balance.most as u64) <= number.mask() && !number.is_signed,
        None => number.width >= 32 && number.stays_in_range(),
    };
    let rule = build::equal(number.net.tree(), if is_in_range { count } else { number.wrapped(count) });
    Some(Proposal::over_signals("counter", Topic::Behaviour, &period.of(rule), event.count() as f64))
}

fn outstanding(scope: &Scope<'_>, period: &Period, balance: &Balance) -> Vec<Proposal> {
    let [leader, follower] = [balance.leader, balance.follower].map(|event| &period.events[event]);
    // One that comes in the very next cycle is a delayed copy, which says more.
    if balance.lag <= 1.0 && follower.offer.is_none() {
        return Vec::new();
    }
    let counts = period.outstanding(balance.leader, Some(balance.follower)).collect_vec();
    let most = balance.most as u64;
    let mut rules = Vec::new();
    let is_count = |count: u64| build::equal(difference(period, balance), build::int(count));
    for (flag, count) in scope.causes().cartesian_product([0, most]).filter(|_| most > 1) {
        for level in [true, false] {
            if counts.iter().all(|&(at, own)| flag.now.at(at) == Some((own == count) == level)) {
                rules.push(build::equal(
                    flag.net.tree(),
                    if level { is_count(count) } else { build::not(is_count(count)) },
                ));
            }
        }
    }

    // These may fail on the traces, as when a response comes in the cycle of its request.
    let has_lag = follower
        .instants
        .iter()
        .flatten()
        .zip(leader.instants.iter().zip(&follower.instants).flat_map(|(a, b)| &a[..b.len()]));
    let is_later = has_lag.into_iter().all(|(later, earlier)| later > earlier);
    let asked = build::infix(
        leader.times(),
        if is_later { Infix::Greater } else { Infix::GreaterEqual },
        follower.times(),
    );
    if most <= 1 && is_later {
        rules.push(build::infix(follower.tree.clone(), Infix::Implies, is_count(1)));
    } else if is_later {
        rules.push(build::infix(follower.tree.clone(), Infix::Implies, asked.clone()));
    }
    rules.extend(
        follower
            .offer
            .iter()
            .filter(|_| is_later)
            .map(|offer| build::infix(offer.clone(), Infix::Implies, asked.clone())),
    );
    if most <= 1 && is_later && follower.offer.is_none() {
        // That each response finds one request waiting says nearly all.
    } else if balance.times_at_most >= OCCASIONS && most <= 2 {
        rules.push(build::one_of(difference(period, balance), (0..=most).map(build::int)));
    } else {
        rules.extend((!is_later).then_some(asked));
        let bound = build::infix(difference(period, balance), Infix::LessEqual, build::int(most));
        rules.extend((balance.times_at_most >= OCCASIONS).then_some(bound));
    }
    let propose = |rule: Tree| {
        Proposal::over_signals("outstanding", Topic::Behaviour, &period.of(rule), follower.count() as f64)
    };
    rules.into_iter().map(propose).collect()
}
