//! The events of an instance, and the pairs of them that keep in step.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::handshakes::Handshake;
use super::signals::{Flag, Scope};
use crate::bits;
use crate::policy::learn::{MOST_OUTSTANDING, OCCASIONS};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Infix};

pub struct Event {
    pub tree: Tree,
    /// The flag that stays up until it happens, if it is a transfer.
    pub offer: Option<Tree>,
    /// Whether it is a flag's change, and not a cycle at which something is done.
    pub is_edge: bool,
    /// Its instants in each of a period's stretches.
    pub instants: Vec<Vec<usize>>,
}

/// The stretches over which counts are taken: from reset on, or only until a flush.
pub struct Period {
    pub stretches: Vec<Range<usize>>,
    /// True within the period, if that is not always.
    pub condition: Option<Tree>,
    pub events: Vec<Event>,
}

/// Two events of which the second never runs ahead, nor falls far behind.
pub struct Balance {
    pub leader: usize,
    pub follower: usize,
    /// The most by which the leader's count was ahead, and how often it was.
    pub most: usize,
    pub times_at_most: u64,
    /// The instants that followers came after their leaders, on average.
    pub lag: f64,
}

impl Event {
    pub fn count(&self) -> usize {
        self.instants.iter().map(Vec::len).sum()
    }

    pub fn times(&self) -> Tree {
        build::call(Function::Times, [self.tree.clone()])
    }
}

impl Period {
    pub fn new(scope: &Scope<'_>, handshakes: &[Handshake<'_>], flush: Option<&Flag>) -> Self {
        let study = scope.study;
        let until_flush = |history: &Range<usize>| {
            let flushed = flush.and_then(|flush| history.clone().find(|&at| !bits::get(&flush.now.no, at)));
            history.start..flushed.map_or(history.end, |at| at + 1)
        };
        let stretches = study.histories.iter().map(until_flush).collect_vec();
        let never =
            |flush: &Flag| build::equal(build::call(Function::Times, [flush.net.tree()]), build::int(0));

        let transfers = handshakes.iter().map(|it| (it.transfer(), Some(it.offer.net.tree()), false));
        let levels = scope.causes().map(|flag| (flag.net.tree(), None, false));
        let edges = scope.causes().map(|flag| (build::call(Function::Rose, [flag.net.tree()]), None, true));
        let event = |(tree, offer, is_edge): (Tree, Option<Tree>, bool)| {
            let truth = study.truth(&tree);
            // One unknown would leave its count unknown for good. An edge is false at the first instant.
            let is_known = |at: usize| truth.at(at).is_some() || is_edge && bits::get(&study.firsts, at);
            stretches.iter().cloned().flatten().all(is_known).then_some(())?;
            let instants = |stretch: &Range<usize>| {
                stretch.clone().filter(|&at| bits::get(&truth.yes, at)).collect_vec()
            };
            Some(Event { tree, offer, is_edge, instants: stretches.iter().map(instants).collect() })
        };
        let events: Vec<Event> =
            transfers.chain(levels).chain(edges).collect_vec().into_par_iter().filter_map(event).collect();
        let total: usize = stretches.iter().map(Range::len).sum();
        let events = events
            .into_iter()
            .filter(|event| (2 * OCCASIONS as usize..=total * 3 / 4).contains(&event.count()));
        Self {
            events: events.unique_by(|event| event.instants.clone()).collect(),
            stretches,
            condition: flush.map(never),
        }
    }

    /// The formula, said of this period only.
    pub fn of(&self, formula: Tree) -> Tree {
        self.condition
            .iter()
            .fold(formula, |formula, condition| build::infix(condition.clone(), Infix::Implies, formula))
    }

    pub fn balances(&self) -> Vec<Balance> {
        let of_follower =
            |follower: usize| (0..self.events.len()).filter_map(move |leader| self.balance(leader, follower));
        (0..self.events.len()).into_par_iter().flat_map_iter(of_follower).collect()
    }

    fn balance(&self, leader: usize, follower: usize) -> Option<Balance> {
        let pairs = || self.events[leader].instants.iter().zip(&self.events[follower].instants);
        let count = self.events[follower].count();
        let is_small = |ahead: usize| ahead <= MOST_OUTSTANDING && count >= 4 * ahead * ahead.min(4);
        let ends_close = |(a, b): (&Vec<usize>, &Vec<usize>)| a.len().checked_sub(b.len()).is_some_and(is_small);
        (leader != follower && pairs().all(ends_close)).then_some(())?;
        // A delayed copy that starts high gets one event ahead of its source, and only seems to lead it.
        let trails = |(leads, follows): (&Vec<usize>, &Vec<usize>)| {
            leads.iter().skip(1).zip(follows).all(|(&lead, &follow)| lead == follow + 1)
        };
        let are_edges = self.events[leader].is_edge && self.events[follower].is_edge;
        (!are_edges || !pairs().all(trails)).then_some(())?;

        let mut balance = Balance { leader, follower, most: 0, times_at_most: 0, lag: 0.0 };
        // For each stretch with enough events: the most that the leader was ahead, and whether the follower
        // still caught up in its later half.
        let mut stretches = Vec::new();
        for (leads, follows) in pairs() {
            let mut followed = 0;
            let mut most = 0;
            let mut catches_up = false;
            for (place, &at) in leads.iter().enumerate() {
                if let Some(&later) = follows.get(place) {
                    balance.lag += later.checked_sub(at)? as f64;
                    catches_up |=
                        2 * place >= leads.len() && leads.get(place + 1).is_some_and(|&next| next >= later);
                }
                followed += follows[followed..].iter().take_while(|&&other| other <= at).count();
                let ahead = (place + 1).checked_sub(followed)?;
                most = most.max(ahead);
                if ahead > balance.most {
                    is_small(ahead).then_some(())?;
                    balance.most = ahead;
                    balance.times_at_most = 0;
                }
                balance.times_at_most += u64::from(ahead == balance.most);
            }
            stretches.extend((leads.len() >= 2 * OCCASIONS as usize).then_some((most, catches_up)));
        }
        balance.lag /= count as f64;

        // Two rates may be alike by accident, or events may get lost. Then the difference drifts: it does not
        // come back to its floor, and has another ceiling in each stretch.
        let has_ceiling = stretches.len() > 1 && stretches.iter().all(|&(most, _)| most == balance.most);
        let has_floor = stretches.iter().all(|&(_, catches_up)| catches_up);
        (has_floor || has_ceiling && balance.times_at_most >= 4 * OCCASIONS).then_some(balance)
    }

    /// The leader's count less the follower's, at each instant of the period.
    pub fn outstanding(&self, leader: usize, follower: Option<usize>) -> impl Iterator<Item = (usize, u64)> {
        self.stretches.iter().enumerate().flat_map(move |(stretch, instants)| {
            let leads = &self.events[leader].instants[stretch][..];
            let follows = follower.map_or(&[][..], |follower| &self.events[follower].instants[stretch]);
            let mut counts = [0, 0];
            instants.clone().map(move |at| {
                let difference = (counts[0] as u64).wrapping_sub(counts[1] as u64);
                counts[0] += usize::from(leads.get(counts[0]) == Some(&at));
                counts[1] += usize::from(follows.get(counts[1]) == Some(&at));
                (at, difference)
            })
        })
    }
}
