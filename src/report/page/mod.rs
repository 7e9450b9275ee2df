//! Invariants or violations as one self-contained page. The page is fixed; results go in as data.

mod waves;

use std::io::{self, Write};
use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

use super::violations::{reading, when};
use super::{counted, grouped};
use crate::check::{Checked, Place, Violation};
use crate::inert;
use crate::mine::Mined;
use crate::spelling::Speller;
use crate::template::syntax::Pattern;
use crate::view::{Recording, SignalScope, pinned_signals};
use waves::{Lanes, Shared};

const PAGE: &str = include_str!("page.html");
/// Instants drawn before a violation, and from it on.
const AROUND: (u64, u64) = (16, 8);
/// The page picks each invariant's liveliest stretch from this many values, shared among the signals.
const VALUES: u64 = 300_000;

#[derive(Serialize)]
struct Row {
    formula: String,
    /// The template, or the trace that fails.
    group: String,
    #[serde(flatten)]
    lanes: Lanes,
    /// The support and evidence, or the first failing instant and the count.
    numbers: [Option<f64>; 2],
    /// The formula's label and its program point.
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
}

#[derive(Serialize)]
struct Failure {
    /// Its instant's offset in the waves.
    offset: u64,
    when: String,
    values: String,
}

pub fn invariants(out: &mut dyn Write, mined: &Mined<'_>) -> io::Result<()> {
    let instants: u64 = mined.sections.iter().map(|section| section.instants).sum();
    let signals: usize = mined.sections.iter().map(|section| section.recording.signals.len()).sum();
    let length = (VALUES / signals.max(1) as u64).clamp(32, 2048);
    let summary = format!(" in {}", counted(instants, "instant"));
    let mut page = Page::begin(out, "invariants", &mined.input.recordings, &summary)?;
    for (index, section) in mined.sections.iter().enumerate().filter(|(_, section)| section.instants > 0) {
        let (recording, speller) = (section.recording, Speller::short(section.recording));
        // From the middle of the first trace, well clear of its reset.
        let end = trace_around(recording, 0).end;
        let start = end.saturating_sub(length) / 2;
        let instants = start..end.min(start + length);
        section.invariants.each(|invariant| {
            let lanes = page.shared.lanes((index, recording), &invariant.signals, &instants);
            page.add(Row {
                formula: speller.formula(&invariant.statement.pattern, &invariant.signals),
                group: invariant.statement.template.clone(),
                lanes: lanes.map_err(io::Error::other)?,
                numbers: [Some(invariant.support as f64), invariant.evidence.map(f64::round)],
                name: recording.point.clone().unwrap_or_default(),
                failure: None,
            })
        })?;
    }
    page.end()
}

pub fn violations(out: &mut dyn Write, checked: &Checked<'_>) -> io::Result<()> {
    let [held, untested] = [checked.held(), checked.untested()].map(|count| grouped(count as u64));
    let recordings = &checked.input.recordings;
    let mut page =
        Page::begin(out, "violations", recordings, &format!(", {held} held, {untested} untested"))?;
    let names = recordings.iter().map(ShortNames::new).collect_vec();
    for violation in &checked.violations {
        let Violation { place: Place { recording: index, instant }, first, .. } = violation;
        let (recording, names) = (&recordings[*index], &names[*index]);
        let trace = trace_around(recording, *instant);
        let start = trace.start.max(instant.saturating_sub(AROUND.0));
        let instants = start..trace.end.min(start + AROUND.0 + AROUND.1);
        let signals = first.values.iter().map(|read| read.signal).unique().collect_vec();
        let lanes = page.shared.lanes((*index, recording), &signals, &instants).map_err(io::Error::other)?;
        let mut values =
            first.values.iter().map(|read| reading(read, names.scope.short_name(read.signal as usize)));
        let values = inert::line(&values.join(", ")).into_owned();
        page.add(Row {
            formula: names.shorten(checked, violation).unwrap_or_else(|| violation.formula.clone()),
            group: violation.trace.clone(),
            lanes,
            numbers: [first.instant, violation.count].map(|number| Some(number as f64)),
            name: violation.name.iter().chain(&violation.point).join(" at "),
            failure: Some(Failure {
                offset: instant - start,
                when: inert::line(&when(first)).into_owned(),
                values,
            }),
        })?;
    }
    page.end()
}

/// The instants of the trace that holds this one.
fn trace_around(recording: &Recording, instant: u64) -> Range<u64> {
    let next = recording.parts.iter().map(|part| part.start).find(|&start| start > instant);
    recording.locate(instant).0.start..next.unwrap_or(recording.table.instants())
}

struct ShortNames<'a> {
    scope: SignalScope<'a>,
    full: Speller<'a>,
    short: Speller<'a>,
}

impl<'a> ShortNames<'a> {
    fn new(recording: &'a Recording) -> Self {
        Self { scope: recording.scope(), full: Speller::full(recording), short: Speller::short(recording) }
    }

    /// A formula as `mine` saved it, with short names. One that a person wrote is left as it is.
    fn shorten(&self, checked: &Checked<'_>, violation: &Violation) -> Option<String> {
        let definition = &checked.entries[violation.entry].definition;
        let formula = definition.resolve(&self.scope, checked.input.sampling.tolerance()).ok()?;
        let (pattern, signals) = (Pattern::of(&formula.expr), pinned_signals(&formula));
        (self.full.formula(&pattern, &signals) == violation.formula)
            .then(|| self.short.formula(&pattern, &signals))
    }
}

/// A page whose data is being written.
struct Page<'o> {
    out: &'o mut dyn Write,
    shared: Shared,
    separator: &'static str,
    /// The markup that follows the data.
    rest: &'static str,
}

impl<'o> Page<'o> {
    fn begin(
        out: &'o mut dyn Write,
        kind: &str,
        recordings: &[Recording],
        summary: &str,
    ) -> io::Result<Self> {
        let (head, rest) = PAGE.split_once("{data}").unwrap_or((PAGE, ""));
        let parts = recordings.iter().flat_map(|recording| &recording.parts);
        let traces = data(&parts.map(|part| inert::line(&part.path)).unique().collect_vec())?;
        write!(out, r#"{head}{{"kind":"{kind}","traces":{traces},"summary":{},"rows":["#, data(&summary)?)?;
        Ok(Self { out, shared: Shared::default(), separator: "", rest })
    }

    fn add(&mut self, mut row: Row) -> io::Result<()> {
        for text in [&mut row.formula, &mut row.group, &mut row.name] {
            *text = inert::line(text).into_owned();
        }
        write!(self.out, "{}\n{}", std::mem::replace(&mut self.separator, ","), data(&row)?)
    }

    fn end(self) -> io::Result<()> {
        let rest = self.rest.replacen("{style}", include_str!("page.css"), 1);
        let rest = rest.replacen("{script}", include_str!("page.js"), 1);
        write!(self.out, "],\n\"shared\":{}}}{rest}", data(&self.shared)?)
    }
}

/// JSON that cannot end the script element around it.
fn data(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
