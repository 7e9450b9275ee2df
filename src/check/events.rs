//! Gathers the violations that are likely to have one cause: within a trace, and among traces.

use std::cmp::Reverse;

use itertools::Itertools;

use super::checked::Checked;
use super::violation::{Severity, Violation};
use crate::policy::tolerance::EPISODE_GAP;

/// How many of the signals that an event's formulas share are named.
const SHARED_SIGNALS: usize = 4;

/// Violations of one severity that begin in one trace, each within a few instants of the one before.
pub struct Event<'c> {
    /// Earliest first, with their positions among all violations.
    pub violations: Vec<(usize, &'c Violation)>,
    /// The signals that more than one of them reads, commonest first, and how many read each.
    pub shared: Vec<(&'c str, usize)>,
    /// The innermost instance that holds those, or all their signals if they share none.
    pub scope: String,
}

/// Traces whose first events break one formula.
pub struct Alike<'c> {
    pub formula: &'c str,
    pub traces: Vec<&'c str>,
}

impl<'c> Event<'c> {
    pub fn first(&self) -> &'c Violation {
        self.violations[0].1
    }
}

impl Checked<'_> {
    /// By severity, and then by their first instants.
    pub fn events(&self) -> Vec<Event<'_>> {
        let recordings = self.traces.recordings().collect_vec();
        let by_place =
            self.violations.iter().enumerate().into_group_map_by(|(_, own)| (own.severity, own.place));
        let runs = by_place.values().flat_map(|violations| {
            violations.chunk_by(|(_, a), (_, b)| b.first.at.instant - a.first.at.instant <= EPISODE_GAP)
        });
        let mut events = Vec::new();
        for violations in runs.sorted_by_key(|violations| violations[0].0) {
            let schema = recordings[violations[0].1.place.recording].schema;
            let signals =
                violations.iter().flat_map(|(_, violation)| violation.signals().unique()).collect_vec();
            let readers = signals.iter().copied().counts();
            let shared = signals.iter().copied().unique().filter(|signal| readers[signal] > 1);
            let shared =
                shared.sorted_by_key(|signal| Reverse(readers[signal])).take(SHARED_SIGNALS).collect_vec();
            events.push(Event {
                violations: violations.to_vec(),
                scope: schema.common_instance(if shared.is_empty() { &signals } else { &shared }).join("."),
                shared: shared
                    .iter()
                    .map(|signal| (&*schema.signals[*signal].name, readers[signal]))
                    .collect(),
            });
        }
        events
    }
}

impl<'c> Alike<'c> {
    /// Each failing trace is in one group. The formula that most of them start with makes the first, and so on.
    pub fn among(events: &[Event<'c>]) -> Vec<Self> {
        let failing = events.iter().filter(|event| event.first().severity == Severity::Error);
        let mut openings = failing.unique_by(|event| event.first().place.trace).collect_vec();
        let mut groups = Vec::new();
        loop {
            let violations = openings.iter().flat_map(|event| &event.violations).copied();
            let traces = violations.clone().counts_by(|(_, violation)| violation.entry);
            let commonest = violations.min_by_key(|&(position, own)| (Reverse(traces[&own.entry]), position));
            let Some((_, commonest)) = commonest else { return groups };
            let breaks_it =
                |event: &mut &Event<'c>| event.violations.iter().any(|(_, own)| own.entry == commonest.entry);
            let traces =
                openings.extract_if(.., breaks_it).map(|event| &*event.first().trace).sorted().collect();
            groups.push(Self { formula: &commonest.formula, traces });
        }
    }
}
