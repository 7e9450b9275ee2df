//! The round that measures how long one event waits for another, which gives a window its ends.

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::bits;
use crate::derive::{Timing, Truth, View};
use crate::error::Result;
use crate::round::Merge;
use crate::schema::Formula;
use crate::traces::Recording;

/// A mined window closes this many instants after its trigger, at most.
pub const LONGEST_MINED: usize = 1024;
/// How many of the longest waits are kept, to tell a hard limit from the end of a tail.
const TAIL: usize = 12;
/// The pairs of one round. Each takes four bits for every instant of a trace.
const BATCH: usize = 256;

#[derive(Clone, Hash)]
pub struct Awaited {
    pub trigger: Formula,
    pub response: Formula,
    /// The first instant after the trigger at which a response counts.
    pub first: usize,
    /// Whether to find the delays at which there is a response to every trigger.
    pub wants_latencies: bool,
}

/// A wait is the least end for a window that its trigger would not break. One that a reset or the end of the
/// trace cuts short counts for what it has lasted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Waits {
    /// Falling. A trigger that comes while an earlier one waits is part of that one's episode.
    pub longest: Vec<usize>,
    /// The shortest that ended in a response.
    pub shortest: Option<usize>,
    pub episodes: u64,
    /// Of the traces that have any: the fewest episodes in one, and the least of their longest waits.
    pub fewest_in_a_trace: u64,
    pub longest_in_every_trace: usize,
    pub traces: usize,
    pub traces_without: usize,
    /// A bit for each delay at which some trigger has no response.
    missed_delays: Vec<u64>,
    /// And for each at which some trigger has one.
    answered_delays: Vec<u64>,
}

impl Waits {
    /// The delays, from 1, at which every trigger has a response.
    pub fn latencies(&self) -> impl Iterator<Item = usize> {
        bits::ones(bits::without(&self.answered_delays, &self.missed_delays)).filter(|&delay| delay > 0)
    }

    fn of_trace(awaited: &Awaited, timing: &Timing, trigger: &Truth, response: &Truth) -> Self {
        let mut waits = Self::default();
        // The instants before this one are all without a response, back to the latest trigger's window.
        let mut answered_at = 0;
        // Instants follow one another from the latest trigger up to this one.
        let mut broken_at = 0;
        if awaited.wants_latencies {
            waits.missed_delays = vec![0; bits::words(LONGEST_MINED + 1)];
            waits.answered_delays = waits.missed_delays.clone();
        }
        let mut open_delays = (1..=LONGEST_MINED).filter(|_| awaited.wants_latencies).collect_vec();
        for at in bits::ones(trigger.yes.iter().copied()) {
            if broken_at <= at {
                broken_at = next_clear(&timing.follows, at + 1, timing.len);
            }
            open_delays.retain(|&delay| {
                let misses = at + delay < broken_at && bits::get(&response.no, at + delay);
                waits.missed_delays[delay / 64] |= u64::from(misses) << (delay % 64);
                let answers = at + delay < broken_at && bits::get(&response.yes, at + delay);
                waits.answered_delays[delay / 64] |= u64::from(answers) << (delay % 64);
                !misses
            });
            let start = at + awaited.first;
            if start >= broken_at {
                continue;
            }
            let is_new = start >= answered_at;
            if is_new {
                answered_at = next_clear(&response.no, start, broken_at) + 1;
            }
            let wait = answered_at - 1 - at;
            if answered_at <= broken_at && bits::get(&response.yes, answered_at - 1) {
                waits.shortest = Some(waits.shortest.map_or(wait, |shortest| shortest.min(wait)));
            }
            if is_new {
                waits.episodes += 1;
                waits.note(wait);
            }
        }
        waits.traces = usize::from(waits.episodes > 0);
        waits.traces_without = 1 - waits.traces;
        waits.fewest_in_a_trace = waits.episodes;
        waits.longest_in_every_trace = waits.longest.first().copied().unwrap_or(0);
        waits
    }

    fn note(&mut self, wait: usize) {
        let place = self.longest.partition_point(|&other| other >= wait);
        if place < TAIL {
            self.longest.insert(place, wait);
            self.longest.truncate(TAIL);
        }
    }
}

impl Merge for Waits {
    fn merge(&mut self, other: Self) {
        if self.traces == 0 {
            self.fewest_in_a_trace = other.fewest_in_a_trace;
            self.longest_in_every_trace = other.longest_in_every_trace;
        } else if other.traces > 0 {
            self.fewest_in_a_trace = self.fewest_in_a_trace.min(other.fewest_in_a_trace);
            self.longest_in_every_trace = self.longest_in_every_trace.min(other.longest_in_every_trace);
        }
        other.longest.into_iter().for_each(|wait| self.note(wait));
        self.shortest = self.shortest.into_iter().chain(other.shortest).min();
        self.episodes += other.episodes;
        self.traces += other.traces;
        self.traces_without += other.traces_without;
        self.missed_delays.resize(other.missed_delays.len(), 0);
        bits::include(&mut self.missed_delays, &other.missed_delays);
        self.answered_delays.resize(other.answered_delays.len(), 0);
        bits::include(&mut self.answered_delays, &other.answered_delays);
    }
}

/// The first clear bit from `start` on, or `end` if there is none before that.
fn next_clear(words: &[u64], start: usize, end: usize) -> usize {
    let mut at = start;
    while at < end {
        let run = (words[at / 64] >> (at % 64)).trailing_ones() as usize;
        if run == 0 {
            return at;
        }
        at += run;
    }
    end
}

/// One for each of `awaited`.
pub fn waits(recording: Recording<'_>, awaited: &[Awaited]) -> Result<Vec<Waits>> {
    let mut all = Vec::new();
    for batch in awaited.chunks(BATCH) {
        let formulas = batch.iter().flat_map(|pair| [&pair.trigger, &pair.response]).collect_vec();
        let of_trace = |_, view: &View| {
            let timing = view.truths(&formulas)?;
            let pairs = batch.par_iter().zip(timing.truths.par_chunks(2));
            Ok(pairs.map(|(pair, truths)| Waits::of_trace(pair, &timing, &truths[0], &truths[1])).collect())
        };
        let take = |total: &mut Vec<Waits>, own: Vec<Waits>| {
            total.merge(own);
            Ok(())
        };
        all.extend(recording.fold(batch, vec![Waits::default(); batch.len()], of_trace, take)?);
    }
    Ok(all)
}
