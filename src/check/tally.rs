//! Puts the list to every trace, and adds up their answers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::answer::{Answer, untested_for_want_of};
use super::checked::{Checked, IdleRun};
use super::checklist::Checklist;
use super::settings::Settings;
use super::violation::{Place, Violation};
use crate::derive::View;
use crate::error::Result;
use crate::list::Entry;
use crate::policy::firing::{FEWEST_GUARDS, IN_A_USUAL_RUN};
use crate::trace::Shape;
use crate::traces::Traces;

/// How many of a table's failing rows are listed, unless the caller says.
const DEFAULT_LISTED: usize = 10_000;
/// And how many over all formulas, so that a table which breaks thousands cannot fill the memory.
const LISTED_IN_ALL: usize = 100_000;

/// What the traces so far have shown.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    support: Vec<u64>,
    fired: Vec<bool>,
    violations: Vec<Violation>,
    /// The failing instants that they list.
    listed: usize,
    /// For each trace and recording, how many mined guards it fired.
    fired_by: BTreeMap<String, BTreeMap<usize, usize>>,
    warnings: Vec<String>,
}

pub fn check<'a>(
    traces: &'a Traces<'a>,
    entries: &'a [Entry],
    settings: Settings<'_>,
) -> Result<Checked<'a>> {
    let job = traces.job;
    let instants = traces.recorded_instants();
    let values = instants.saturating_mul(3 * entries.len() as u64) / traces.recordings().len().max(1) as u64;
    let mut engine = job.engine(values)?.engine;
    job.progress.begin("checking", Some(instants));

    let mut tally =
        Tally { support: vec![0; entries.len()], fired: vec![false; entries.len()], ..Tally::default() };
    let mut is_guarded = vec![false; entries.len()];
    let mut skipped = Vec::new();
    for (index, recording) in traces.recordings().enumerate() {
        let checklist = Checklist::new(recording, entries, settings)?;
        let holds_tests =
            recording.schema.shape == Shape::Table && recording.schema.program_point().is_none();
        let listed = |room: usize, violations: usize| {
            settings.listed.unwrap_or(if holds_tests {
                DEFAULT_LISTED.min(room / violations.max(1))
            } else {
                0
            })
        };
        let answer = |trace: usize, view: &View| {
            let place = Place { recording: index, trace };
            let listed = |violations: usize| listed(LISTED_IN_ALL, violations);
            Ok((view.path.clone(), checklist.answer(place, view, &mut *engine, &job.progress, listed)?))
        };
        let take = |tally: &mut Tally, (trace, answer): (String, Answer)| {
            let fired =
                entries.iter().zip(&answer.fired).filter(|&(entry, &fired)| fired && entry.has_evidence());
            tally.fired_by.entry(trace).or_default().insert(index, fired.count());
            let listed = listed(LISTED_IN_ALL.saturating_sub(tally.listed), answer.violations.len());
            tally.add(answer, listed);
            Ok(())
        };
        let formulas = checklist.members.iter().map(|member| &member.formula).collect_vec();
        tally = recording.fold(formulas, tally, answer, take)?;

        checklist.untriggered.iter().positions(Option::is_some).for_each(|entry| is_guarded[entry] = true);
        skipped.extend(checklist.skipped);
    }

    let Tally { support, fired, mut violations, fired_by, mut warnings, .. } = tally;
    skipped.retain(|(entry, _)| support[*entry] == 0);
    let count = skipped.iter().map(|(entry, _)| entry).unique().count();
    warnings.extend(skipped.first().map(|(_, signal)| untested_for_want_of(signal, count)));
    warnings.extend(unsampled_clocks(traces, entries));
    let guarded = (0..entries.len()).filter(|&entry| is_guarded[entry]);
    let never_fired = guarded.clone().filter(|&entry| support[entry] > 0 && !fired[entry]).collect();
    let idle_runs = idle_runs(fired_by, guarded.filter(|&entry| entries[entry].has_evidence()).count());
    violations.sort_by_key(|violation| {
        // Of the mined lines that break at one instant, the one that breaks most often is nearest to the cause.
        let persistence = Reverse(violation.tier.map(|_| violation.count));
        (violation.severity, violation.first.at.instant, persistence, violation.entry, violation.place)
    });
    Ok(Checked { traces, entries, support, violations, never_fired, idle_runs, warnings })
}

/// A warning for each clock that some entries belong to, and the traces are not sampled on.
fn unsampled_clocks(traces: &Traces<'_>, entries: &[Entry]) -> Vec<String> {
    let schemas = traces.recordings().map(|recording| recording.schema).collect_vec();
    let clocks = entries.iter().filter_map(|entry| entry.point.as_ref());
    let is_unsampled =
        |clock: &&String| schemas.iter().all(|schema| schema.clock.is_some() && !schema.has_clock(clock));
    let unsampled = clocks.unique().filter(|clock| !schemas.is_empty() && is_unsampled(clock));
    unsampled
        .map(|clock| format!("the formulas of the clock `{clock}` are untested, as --clock leaves it out"))
        .collect()
}

impl Tally {
    /// Keeps `listed` failing instants of each violation.
    fn add(&mut self, mut answer: Answer, listed: usize) {
        self.support.iter_mut().zip(answer.support).for_each(|(total, own)| *total += own);
        self.fired.iter_mut().zip(answer.fired).for_each(|(total, own)| *total |= own);
        for violation in &mut answer.violations {
            violation.failures.truncate(listed);
            violation.failures.shrink_to_fit();
            self.listed += violation.failures.len();
        }
        self.violations.append(&mut answer.violations);
        self.warnings.extend(answer.warning);
    }
}

fn idle_runs(fired_by: BTreeMap<String, BTreeMap<usize, usize>>, guards: usize) -> Vec<IdleRun> {
    let runs =
        fired_by.into_iter().map(|(trace, fired)| IdleRun { trace, fired: fired.values().sum(), guards });
    runs.filter(|run| guards >= FEWEST_GUARDS && (run.fired as f64) < IN_A_USUAL_RUN * guards as f64)
        .collect()
}
