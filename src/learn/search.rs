//! Finds a few conditions under which a body never fails.
//!
//! A beam search adds one condition at a time. Each step counts all conditions on a sample of instants, which
//! an engine does, and only the most promising over the whole study.

use itertools::Itertools;
use smallvec::SmallVec;

use super::conditions::Conditions;
use super::signals::spread;
use crate::bits;
use crate::engine::bulk::{ConditionId, MOST_SAMPLED, Ranker, Shortlist, Step, Weights};
use crate::policy::learn::{BEAM, OCCASIONS, SURPRISE, WITH_UNKNOWNS};

/// The flawless conditions of one step that go on to be judged.
const FLAWLESS: usize = 4;

pub struct Problem<'a> {
    /// The instants at which the body holds, and those at which it fails.
    pub holds: &'a [u64],
    pub fails: &'a [u64],
    /// Those of the first that the guard is to cover.
    pub wanted: &'a [u64],
    /// The instants at which the body has something new to say.
    pub news: &'a [u64],
    /// A bit for each condition that may be used.
    pub allowed: &'a [u64],
    pub most_conditions: usize,
    /// A guard with one more condition is as good if this share of what it covers is as much.
    pub thrift: f64,
}

pub struct Guard {
    pub conditions: SmallVec<[ConditionId; 4]>,
    /// The instants at which it is on, and the body holds.
    pub fires: Vec<u64>,
    /// The failures to expect there if it had nothing to do with the body.
    pub evidence: f64,
    pub merit: f64,
}

/// Some conditions, and the instants that they leave.
struct Node {
    conditions: SmallVec<[ConditionId; 4]>,
    wanted: Vec<u64>,
    fails: Vec<u64>,
}

/// A node with one more condition.
struct Child {
    parent: usize,
    condition: ConditionId,
    wanted: u64,
    fails: u64,
}

pub struct Searcher<'a> {
    pub conditions: &'a Conditions,
    pub ranker: &'a dyn Ranker,
    pub problem: Problem<'a>,
}

impl Searcher<'_> {
    /// The guard that covers most, of those that are no accident.
    pub fn best(&self) -> Option<Guard> {
        let Problem { wanted, fails, most_conditions, thrift, .. } = self.problem;
        let totals = [wanted, fails].map(|instants| bits::count(instants) as f64);
        if totals[0] < OCCASIONS as f64 || totals[1] == 0.0 {
            return None;
        }
        let mut beam =
            vec![Node { conditions: SmallVec::new(), wanted: wanted.to_vec(), fails: fails.to_vec() }];
        let mut best: Option<Guard> = None;
        for depth in 0..most_conditions {
            let is_last = depth + 1 == most_conditions;
            if beam.is_empty() {
                break;
            }
            let children = self.children(&beam, is_last).into_iter();
            let ids = |child: &Child| {
                let mut ids = beam[child.parent].conditions.clone();
                ids.insert(ids.partition_point(|&id| id < child.condition), child.condition);
                ids
            };
            let mut seen: Vec<SmallVec<[ConditionId; 4]>> = Vec::new();
            let is_new = |child: &Child| {
                let ids = ids(child);
                (!seen.contains(&ids)).then(|| seen.push(ids)).is_some()
            };
            let (flawless, mut flawed): (Vec<Child>, Vec<Child>) =
                children.filter(is_new).partition(|child| child.fails == 0);

            let merit = |child: &Child| child.wanted as f64 * self.weight(&ids(child));
            for child in flawless.iter().sorted_by(|a, b| merit(b).total_cmp(&merit(a))).take(FLAWLESS) {
                if best.as_ref().is_none_or(|best| merit(child) > best.merit)
                    && let Some(guard) = self.judged(ids(child))
                {
                    best = Some(guard);
                }
            }

            let to_beat = best.as_ref().map_or(0.0, |best| best.merit);
            flawed.retain(|child| !is_last && merit(child) * thrift > to_beat);
            let gain = |child: &Child| {
                gain([child.wanted as f64, child.fails as f64], totals) * self.weight(&ids(child))
            };
            let ranked = flawed.iter().map(|child| (gain(child), child)).sorted_by(|a, b| b.0.total_cmp(&a.0));
            let grown = |child: &Child| {
                let holds = &self.conditions.get(child.condition).holds;
                let Node { wanted, fails, .. } = &beam[child.parent];
                Node {
                    conditions: ids(child),
                    wanted: bits::both(wanted, holds),
                    fails: bits::both(fails, holds),
                }
            };
            beam = ranked.take(BEAM).map(|(_, child)| grown(child)).collect();
        }
        best
    }

    /// What each instant that a guard covers is worth. One that reads an unknown is not tested there.
    fn weight(&self, ids: &[ConditionId]) -> f64 {
        let has_unknowns = ids.iter().any(|&id| self.conditions.get(id).has_unknowns);
        self.problem.thrift.powi(ids.len() as i32 - 1) * if has_unknowns { WITH_UNKNOWNS } else { 1.0 }
    }

    /// The children of each node of a beam.
    fn children(&self, beam: &[Node], is_last: bool) -> Vec<Child> {
        let step = |node: &Node| {
            let [wanted, fails] = [&node.wanted, &node.fails]
                .map(|instants| spread(instants, MOST_SAMPLED).into_iter().map(|at| at as u32).collect_vec());
            let totals = [&node.wanted, &node.fails].map(|instants| bits::count(instants));
            let weights = (!is_last).then(|| Weights::new([wanted.len(), fails.len()], totals));
            Step { wanted, fails, allowed: self.problem.allowed, weights }
        };
        let shortlists = self.ranker.shortlists(&beam.iter().map(step).collect_vec());
        let mut children = Vec::new();
        for (parent, (node, shortlist)) in beam.iter().zip(shortlists).enumerate() {
            let child = |condition: ConditionId| {
                let holds = &self.conditions.get(condition).holds;
                let [wanted, fails] = [&node.wanted, &node.fails].map(|instants| bits::count_both(instants, holds));
                Child { parent, condition, wanted, fails }
            };
            children.extend(self.best_flawless(node, &shortlist, child));
            children.extend(shortlist.promising.into_iter().map(child));
        }
        children.retain(|child| child.wanted >= OCCASIONS);
        children
    }

    /// Counts the conditions that the sample shows no fault in, until a few have none in the whole study.
    fn best_flawless(&self, node: &Node, shortlist: &Shortlist, child: impl Fn(ConditionId) -> Child) -> Vec<Child> {
        let mut children = Vec::new();
        // A failure that the sample missed rules out other conditions too.
        let mut missed: Vec<&[u64]> = Vec::new();
        for &id in &shortlist.flawless {
            if children.len() == 2 * FLAWLESS || children.len() - missed.len() == FLAWLESS {
                break;
            }
            if missed.iter().all(|row| !bits::get(row, id)) {
                let child = child(id);
                if child.fails > 0 {
                    let instant = bits::first_of_both(&node.fails, &self.conditions.get(id).holds);
                    missed.extend(instant.map(|instant| self.conditions.rows.row(instant as u32)));
                }
                children.push(child);
            }
        }
        children
    }

    /// The guard, without any condition that it can spare, unless it may be an accident.
    fn judged(&self, mut ids: SmallVec<[ConditionId; 4]>) -> Option<Guard> {
        let Problem { holds, fails, wanted, allowed, .. } = self.problem;
        let under = |instants: &[u64], ids: &[ConditionId], except: Option<usize>| {
            let mut left = instants.to_vec();
            let others = ids.iter().enumerate().filter(|&(place, _)| Some(place) != except);
            others.for_each(|(_, &id)| bits::retain(&mut left, &self.conditions.get(id).holds));
            left
        };
        for place in (0..ids.len()).rev() {
            if bits::first(&under(fails, &ids, Some(place))).is_none() {
                ids.remove(place);
            }
        }

        let mut news = self.problem.news.to_vec();
        for &id in &ids {
            news.iter_mut()
                .zip(bits::flips(self.conditions.get(id).holds.iter().copied()))
                .for_each(|(news, flips)| *news |= flips);
        }
        let occasions = |instants: &[u64]| count_occasions(instants, &news);
        let fires = under(holds, &ids, None);
        let firings = occasions(&fires);
        let covered = bits::both(&fires, wanted);
        (occasions(&covered) >= OCCASIONS as f64).then_some(())?;

        // Among so many conditions, one may rule out a few failures by luck.
        let bar = SURPRISE + (bits::count(allowed) as f64).ln();
        for place in 0..ids.len() {
            let ruled_out = bits::without(&under(holds, &ids, Some(place)), &fires);
            let failures = occasions(&under(fails, &ids, Some(place)));
            (surprise(firings, occasions(&ruled_out), failures) >= bar).then_some(())?;
        }
        let failures = occasions(fails);
        let evidence = firings * failures / (failures + occasions(holds));
        let merit = bits::count(&covered) as f64 * self.weight(&ids);
        Some(Guard { conditions: ids, fires, evidence: evidence.max(bar), merit })
    }
}

/// How many of some instants have had news since the one before.
pub fn count_occasions(instants: &[u64], news: &[u64]) -> f64 {
    let mut occasions = Vec::new();
    bits::occasions(instants, news, &mut occasions);
    bits::count(&occasions).max(u64::from(bits::first(instants).is_some())) as f64
}

/// How unlikely it is that an unrelated condition keeps so many successes, and rules out these others and every
/// failure. This is Fisher's exact test, as the negative of a logarithm.
pub fn surprise(kept: f64, ruled_out: f64, failures: f64) -> f64 {
    // Stirling's approximation, which is within 0.003 from 1 on.
    let ln_factorial = |n: f64| {
        if n < 1.0 { 0.0 } else { n * n.ln() - n + 0.5 * (std::f64::consts::TAU * n).ln() + 1.0 / (12.0 * n) }
    };
    ln_factorial(kept + ruled_out + failures)
        - ln_factorial(kept + ruled_out)
        - ln_factorial(ruled_out + failures)
        + ln_factorial(ruled_out)
}

/// The information that a guard gains on the instants that are wanted, as in Quinlan's FOIL.
fn gain([wanted, fails]: [f64; 2], [all_wanted, all_fails]: [f64; 2]) -> f64 {
    wanted * (wanted * (all_wanted + all_fails) / ((wanted + fails) * all_wanted)).ln()
}

#[cfg(test)]
mod tests {
    use super::surprise;

    #[test]
    fn surprise_is_fishers_exact_test() {
        // Three failures all among the 5 of 20 that are ruled out: C(5, 3) / C(20, 3).
        assert!((surprise(15.0, 2.0, 3.0) - (1140.0f64 / 10.0).ln()).abs() < 0.01);
        assert!(surprise(15.0, 2.0, 0.0).abs() < 0.01);
    }
}
