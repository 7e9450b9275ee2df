//! The result of `check` as JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::check::{Alike, Checked, Event, Failure, IdleRun, Moment, Reading, Severity, Violation};
use crate::report::json::document;
use crate::tier::Tier;
use crate::value::Value;

#[derive(Serialize)]
struct Report<'a> {
    format: &'static str,
    version: u32,
    held: usize,
    untested: usize,
    violations: Vec<JsonViolation<'a>>,
    warnings: Vec<JsonViolation<'a>>,
    waived: Vec<JsonViolation<'a>>,
    events: Vec<JsonEvent<'a>>,
    alike: Vec<JsonAlike<'a>>,
    never_fired: Vec<&'a str>,
    idle_runs: &'a [IdleRun],
}

#[derive(Serialize)]
pub struct JsonViolation<'a> {
    formula: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    trace: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    point: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock: Option<&'a str>,
    #[serde(flatten)]
    first: JsonFailure<'a>,
    last_right: Option<&'a Moment>,
    count: u64,
    episodes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<Tier>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<JsonFailure<'a>>,
}

#[derive(Serialize)]
struct JsonFailure<'a> {
    #[serde(flatten)]
    at: &'a Moment,
    #[serde(serialize_with = "as_object")]
    values: &'a [Reading],
}

#[derive(Serialize)]
struct JsonEvent<'a> {
    trace: &'a str,
    #[serde(flatten)]
    at: &'a Moment,
    scope: &'a str,
    signals: Vec<&'a str>,
    /// Positions in the report's `violations`.
    violations: Vec<usize>,
}

#[derive(Serialize)]
struct JsonAlike<'a> {
    formula: &'a str,
    traces: Vec<&'a str>,
}

pub fn json(out: &mut dyn Write, checked: &Checked<'_>) -> io::Result<()> {
    let of_severity = |severity: Severity| checked.of_severity(severity).map(JsonViolation::of).collect();
    let events = checked.events();
    let failing = events.iter().filter(|event| event.first().severity == Severity::Error);
    let alike = Alike::among(&events).into_iter();
    let report = Report {
        format: "mangrove-check",
        version: 1,
        held: checked.held(),
        untested: checked.untested(),
        violations: of_severity(Severity::Error),
        warnings: of_severity(Severity::Warning),
        waived: of_severity(Severity::Waived),
        events: failing.map(JsonEvent::of).collect(),
        alike: alike.map(|Alike { formula, traces }| JsonAlike { formula, traces }).collect(),
        never_fired: checked
            .never_fired
            .iter()
            .map(|&entry| checked.entries[entry].definition.text())
            .collect(),
        idle_runs: &checked.idle_runs,
    };
    document(out, &report)
}

impl<'a> JsonViolation<'a> {
    pub fn of(violation: &'a Violation) -> Self {
        let failure = |failure: &'a Failure| JsonFailure { at: &failure.at, values: &failure.values };
        Self {
            formula: &violation.formula,
            name: violation.name.as_deref(),
            trace: &violation.trace,
            point: violation.point.as_deref(),
            clock: violation.clock.as_deref(),
            first: failure(&violation.first),
            last_right: violation.last_right.as_ref(),
            count: violation.count,
            episodes: violation.episodes,
            tier: violation.tier,
            failures: violation.failures.iter().map(failure).collect(),
        }
    }
}

impl<'a> JsonEvent<'a> {
    fn of(event: &'a Event<'a>) -> Self {
        Self {
            trace: &event.first().trace,
            at: &event.first().first.at,
            scope: &event.scope,
            signals: event.shared.iter().map(|&(name, _)| name).collect(),
            violations: event.violations.iter().map(|&(position, _)| position).collect(),
        }
    }
}

fn as_object<S: serde::Serializer>(values: &[Reading], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Shown<'a> {
        Text(&'a str),
        Value(&'a Value),
    }
    serializer.collect_map(values.iter().map(|read| {
        (read.label(&read.name), read.text.as_deref().map_or(Shown::Value(&read.value), Shown::Text))
    }))
}
