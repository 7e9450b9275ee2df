//! Finds the clocks, and the one on whose edges each signal changes.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::Preview;
use crate::bits;
use crate::error::{Error, Result, bail};
use crate::read::{Globs, is_named_like_a_clock};
use crate::trace::{Crossing, Edge, TOP};

/// In fewer cycles, data may look like a clock by chance.
const LEAST_CYCLES: usize = 8;
/// The share of a clock's periods that are equal, and of a signal's changes that come at one point of its
/// clock's cycle. The rest are put down to pauses and to asynchronous resets.
const REGULAR: f64 = 0.8;
const IN_STEP: f64 = 0.97;

/// The clock of each signal, in a run with several.
#[derive(Default)]
pub struct Domains {
    /// By the name without `TOP`: a position among the clocks, or `None` for a signal that is in no domain.
    of_signal: HashMap<String, Option<usize>>,
    /// The synchronisers, by the same names.
    crossings: HashMap<String, Crossing>,
    /// The signals in no domain that are no clocks.
    pub between: Vec<String>,
    /// Two clocks whose edges keep step, so that the trace cannot always tell their signals apart.
    pub locked: Option<[String; 2]>,
}

/// One clock's times.
struct Beat {
    /// The edges that are sampled on, and all its changes.
    edges: Vec<u64>,
    changes: Vec<usize>,
}

impl Domains {
    /// A signal that the previewed trace lacks goes with the first clock.
    pub fn of(&self, name: &str) -> Option<usize> {
        self.of_signal.get(without_top(name)).copied().unwrap_or(Some(0))
    }

    pub fn crossing(&self, name: &str) -> Option<Crossing> {
        self.crossings.get(without_top(name)).copied()
    }
}

impl Preview {
    /// The names of the clocks, fastest first. One that only changes with another is that one's copy, or its data.
    pub fn clocks(&self) -> Result<Vec<String>> {
        let mut candidates = Vec::new();
        for flag in self.flags().unique_by(|&flag| self.identity(flag)) {
            let beat = self.beat(flag)?;
            let periods = beat.edges.iter().tuple_windows().map(|(a, b)| b - a);
            let name = &self.trace.signals[flag].name;
            let is_regular = beat.edges.len() >= LEAST_CYCLES && commonest(periods).0 >= REGULAR;
            if is_regular || is_named_like_a_clock(name) && 4 * beat.changes.len() >= self.times.len() {
                candidates.push((name, beat));
            }
        }
        let has_names = candidates.iter().any(|(name, _)| is_named_like_a_clock(name));
        candidates.retain(|(name, _)| is_named_like_a_clock(name) || !has_names);
        // Counts that differ only at the ends of the run are equal, so that the outermost name wins.
        let most = candidates.iter().map(|(_, beat)| beat.edges.len()).max().unwrap_or(0);
        candidates.sort_by_key(|(_, beat)| {
            Reverse(if beat.edges.len() + 2 >= most { most } else { beat.edges.len() })
        });

        let mut clocks: Vec<(&String, Beat)> = Vec::new();
        for (name, beat) in candidates {
            let follows = |(_, faster): &(_, Beat)| {
                self.share_in_step(&beat.changes, faster) >= IN_STEP || self.is_copy(&beat.changes, faster)
            };
            if !clocks.iter().any(follows) {
                clocks.push((name, beat));
            }
        }
        if clocks.is_empty() {
            bail!("{}: --clock auto: no one-bit signal has a steady period; name the clock", self.trace.path);
        }
        Ok(clocks.into_iter().map(|(name, _)| name.clone()).collect())
    }

    /// `overrides` are the values of `--domain`.
    pub fn domains(&self, clocks: &[String], overrides: &[String]) -> Result<Domains> {
        let positions: Vec<usize> =
            clocks.iter().map(|clock| self.find_clock("--clock", clock)).try_collect()?;
        let pairs = (0..clocks.len()).array_combinations();
        if let Some([a, b]) = pairs.clone().find(|&[a, b]| positions[a] == positions[b]) {
            bail!("{}: --clock: `{}` and `{}` are the same clock", self.trace.path, clocks[a], clocks[b]);
        }
        let beats: Vec<Beat> = positions.iter().map(|&clock| self.beat(clock)).try_collect()?;
        let domain = |signal: usize| {
            let changes = self.changes(&self.column(signal)?);
            if beats.iter().any(|beat| self.is_copy(&changes, beat)) {
                return Ok((None, true));
            }
            // What keeps step with one of two locked clocks keeps step with both. It goes with the one whose
            // edge it follows sooner, and else with the slower, as a divided clock's registers do.
            let fit = |beat: &Beat| {
                let (share, delay) = commonest(self.delays(&changes, beat));
                (share, Reverse((delay, beat.edges.len())))
            };
            let fitting = beats.iter().map(fit).enumerate().filter(|(_, (share, _))| *share >= IN_STEP);
            let best = fitting.max_by_key(|&(clock, (_, nearness))| (nearness, Reverse(clock)));
            Ok((best.map(|(clock, _)| if changes.is_empty() { 0 } else { clock }), false))
        };
        let found: Vec<(Option<usize>, bool)> =
            (0..self.trace.signals.len()).into_par_iter().map(domain).collect::<Result<_>>()?;

        let mut chosen = Vec::new();
        for text in overrides {
            let Some((glob, clock)) = text.rsplit_once('=') else {
                bail!("--domain `{text}`: expected GLOB=CLOCK")
            };
            let named = self.find_clock("--domain", clock)?;
            let copy = positions.iter().position(|&position| self.identity(position) == self.identity(named));
            let Some(clock) = positions.iter().position(|&position| position == named).or(copy) else {
                bail!("--domain `{text}`: `{clock}` is not among the clocks of --clock");
            };
            chosen.push(([glob.to_owned()], clock));
        }
        let globs: Vec<Globs<'_>> =
            chosen.iter().map(|(glob, _)| Globs::new("--domain", glob)).try_collect()?;

        let locked =
            pairs.clone().find(|&[a, b]| overrides.is_empty() && self.are_locked(&beats[a], &beats[b]));
        let mut domains = Domains {
            locked: locked.map(|pair| pair.map(|clock| clocks[clock].clone())),
            ..Domains::default()
        };
        for (signal, (found, is_clock)) in self.trace.signals.iter().zip(found) {
            let matching =
                globs.iter().positions(|glob| glob.matches(&signal.name)).max().filter(|_| !is_clock);
            let domain = matching.map(|place| chosen[place].1).or(found);
            domains.between.extend((domain.is_none() && !is_clock).then(|| signal.name.clone()));
            domains.of_signal.insert(without_top(&signal.name).to_owned(), domain);
        }
        self.mark_crossings(&beats, &mut domains)?;
        let names = self.trace.signals.iter().map(|signal| &*signal.name).collect_vec();
        if let Some(complaint) = globs.iter().flat_map(|glob| glob.complaints(&names)).next() {
            bail!("{}: {complaint}", self.trace.path);
        }
        Ok(domains)
    }

    /// Clocks that keep step have their ratio by design, so nothing crosses between those.
    fn mark_crossings(&self, beats: &[Beat], domains: &mut Domains) -> Result<()> {
        let signals = &self.trace.signals;
        let members = (0..beats.len())
            .map(|clock| {
                signals.iter().positions(|signal| domains.of(&signal.name) == Some(clock)).collect_vec()
            })
            .collect_vec();
        for (clock, beat) in beats.iter().enumerate() {
            let others =
                (0..beats.len()).filter(|&other| other != clock && !self.are_locked(beat, &beats[other]));
            let foreign = others.flat_map(|other| members[other].iter().copied()).collect_vec();
            for (signal, crossing) in self.crossings(&beat.edges, &members[clock], &foreign)? {
                domains.crossings.insert(without_top(&signals[signal].name).to_owned(), crossing);
            }
        }
        Ok(())
    }

    /// The outermost signal that `name` matches, as the reader takes it.
    fn find_clock(&self, flag: &str, name: &str) -> Result<usize> {
        let names = self.trace.names();
        let outermost =
            names.matches(name).into_iter().min_by_key(|&signal| self.trace.signals[signal].scope.len());
        let objection = || {
            Error::new(format!("{}: {flag}: {}", self.trace.path, names.find(name).err().unwrap_or_default()))
        };
        outermost.ok_or_else(objection)
    }

    fn beat(&self, clock: usize) -> Result<Beat> {
        let column = self.column(clock)?;
        let changes = self.changes(&column);
        let level = |at: usize| {
            (column.is_known(at) && !column.words().is_empty()).then(|| bits::get(column.words(), at))
        };
        let rising = self.edge == Edge::Rising;
        let edges = changes.iter().filter(|&&at| [level(at - 1), level(at)] == [Some(!rising), Some(rising)]);
        Ok(Beat { edges: edges.map(|&at| self.times[at]).collect(), changes })
    }

    /// How long after an edge of the clock each of some changes comes.
    fn delays(&self, changes: &[usize], clock: &Beat) -> impl Iterator<Item = u64> {
        changes.iter().filter_map(|&at| {
            let time = self.times[at];
            let latest = clock.edges.partition_point(|&edge| edge <= time).checked_sub(1)?;
            Some(time - clock.edges[latest])
        })
    }

    /// The share of some changes that come one and the same time after an edge of the clock.
    fn share_in_step(&self, changes: &[usize], clock: &Beat) -> f64 {
        commonest(self.delays(changes, clock)).0
    }

    /// Whether every edge of one clock comes at the same point of the other's cycle.
    fn are_locked(&self, a: &Beat, b: &Beat) -> bool {
        let (slow, fast) = if a.edges.len() < b.edges.len() { (a, b) } else { (b, a) };
        let edges = slow.changes.iter().copied().step_by(2).collect_vec();
        self.share_in_step(&edges, fast) >= IN_STEP
    }

    /// Whether a signal changes twice in each of the clock's cycles, as a delayed or inverted copy does.
    fn is_copy(&self, changes: &[usize], clock: &Beat) -> bool {
        let halves = [0, 1].map(|first| changes.iter().copied().skip(first).step_by(2).collect_vec());
        changes.len().abs_diff(clock.changes.len()) <= 4
            && halves.iter().all(|half| self.share_in_step(half, clock) >= IN_STEP)
    }
}

fn without_top(name: &str) -> &str {
    name.strip_prefix(TOP).unwrap_or(name)
}

/// The share of the commonest value, and that value. The share is 1 if there are none.
fn commonest(values: impl Iterator<Item = u64>) -> (f64, u64) {
    let counts = values.counts();
    let total: usize = counts.values().sum();
    let most = counts.into_iter().max_by_key(|&(value, count)| (count, value));
    most.map_or((1.0, 0), |(value, count)| (count as f64 / total as f64, value))
}
