//! Finds the synchronisers: signals that only show a value from another clock's domain, some cycles late.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use super::Preview;
use crate::error::Result;
use crate::trace::Crossing;
use crate::value::Value;

/// With fewer changes, two signals may move alike by chance.
const LEAST_STEPS: usize = 8;

/// A new value, and the number of the first edge that sees it.
type Step = (usize, Option<Value>);

/// How a signal moves over some edges, and over those that come one later. A register's `later` is the `earlier`
/// of its input.
struct Course {
    signal: usize,
    earlier: Option<Hashes>,
    later: Option<Hashes>,
}

#[derive(Clone, Copy)]
struct Hashes {
    exact: u64,
    /// The same for a value in another code, such as a Gray pointer and its binary form, if values recur often
    /// enough to show that.
    in_any_code: u64,
}

impl Preview {
    /// Those among a clock's `own` signals, which take their values from `foreign` ones. `edges` are times.
    pub(super) fn crossings(
        &self,
        edges: &[u64],
        own: &[usize],
        foreign: &[usize],
    ) -> Result<Vec<(usize, Crossing)>> {
        let courses = |signals: &[usize]| -> Result<Vec<Course>> {
            signals.par_iter().map(|&signal| self.course(signal, edges)).collect()
        };
        let mut undecided = courses(own)?;
        let mut inputs: HashMap<u64, usize> = courses(foreign)?
            .iter()
            .filter_map(|course| Some((course.earlier?.exact, course.signal)))
            .collect();

        // Each pass finds one more stage of every chain of registers.
        let mut found = Vec::new();
        let mut age = 0;
        while !inputs.is_empty() {
            let mut outputs = HashMap::default();
            // A counter is its own copy in another code at any delay, and would pass for a stage of its
            // synchroniser. So the first stage must take the very values.
            let key = |hashes: Hashes| if age == 0 { hashes.exact } else { hashes.in_any_code };
            undecided.retain(|course| {
                let Some(&origin) = course.later.and_then(|hashes| inputs.get(&key(hashes))) else {
                    return true;
                };
                found.push((course.signal, Crossing { origin, age }));
                outputs.extend(course.earlier.map(|hashes| (hashes.in_any_code, origin)));
                false
            });
            inputs = outputs;
            age += 1;
        }
        Ok(found)
    }

    fn course(&self, signal: usize, edges: &[u64]) -> Result<Course> {
        let column = self.column(signal)?;
        let kind = self.trace.signals[signal].kind;
        let step =
            |at: usize| (edges.partition_point(|&edge| edge <= self.times[at]), column.value(at, kind));
        let steps: Vec<Step> = (self.changes(&column).into_iter().map(step))
            .coalesce(|before, after| if before.0 == after.0 { Ok(after) } else { Err((before, after)) })
            .dedup_by(|before, after| before.1 == after.1)
            .collect();
        // The start is left out, as the domains leave reset at different times.
        let first = edges.len() / 4;
        Ok(Course {
            signal,
            earlier: hashes_of(&steps, first..edges.len().saturating_sub(1)),
            later: hashes_of(&steps, first + 1..edges.len()),
        })
    }
}

fn hashes_of(steps: &[Step], edges: Range<usize>) -> Option<Hashes> {
    let steps = steps.iter().filter(|(edge, _)| edges.contains(edge)).collect_vec();
    let labels: HashMap<&Option<Value>, usize> =
        steps.iter().map(|(_, value)| value).unique().zip(0..).collect();
    let mut of_values = Xxh3::new();
    let mut of_labels = Xxh3::new();
    for (edge, value) in &steps {
        (edge - edges.start, value).hash(&mut of_values);
        (edge - edges.start, labels[value]).hash(&mut of_labels);
    }
    let values_recur = 2 * labels.len() <= steps.len();
    let exact = of_values.finish();
    let in_any_code = if values_recur { of_labels.finish() } else { exact };
    (steps.len() >= LEAST_STEPS).then_some(Hashes { exact, in_any_code })
}
