//! Invariants or violations as one self-contained page. The page is fixed; results go in as data.

mod waves;

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::counted;
use super::violations::{other_totals, reading, when};
use crate::check::{Checked, Severity, Violation};
use crate::error::Result;
use crate::inert;
use crate::list::{Invariant, List};
use crate::schema::{Schema, SignalNames, Speller, pinned_signals};
use crate::template::syntax::Pattern;
use crate::tier::Tier;
use crate::traces::Traces;
use waves::{Lanes, Shared, Stretch};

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
    #[serde(skip_serializing_if = "String::is_empty")]
    scope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<Tier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
}

#[derive(Serialize)]
struct Failure {
    /// Why the run passes all the same, if it does.
    excuse: Option<&'static str>,
    /// Its instant's offset in the waves.
    offset: u64,
    when: String,
    values: String,
}

/// With `traces`, each invariant has a waveform.
pub fn invariants(out: &mut dyn Write, list: &List, traces: Option<&Traces<'_>>) -> io::Result<()> {
    let signals: usize = list.sections.iter().map(|section| section.schema.signals.len()).sum();
    let length = (VALUES / signals.max(1) as u64).clamp(32, 2048);
    let summary =
        list.instants.map_or_else(String::new, |instants| format!(" in {}", counted(instants, "instant")));
    let mut page = Page::begin(out, "invariants", traces, &summary)?;
    for (index, section) in list.sections.iter().enumerate() {
        let schema = &*section.schema;
        let mut recordings = traces.into_iter().flat_map(Traces::recordings);
        let recording = recordings.find(|recording| recording.schema.point == schema.point);
        let view =
            recording.and_then(|recording| recording.views().next()).transpose().map_err(io::Error::other)?;
        let table = view.map(|view| view.recorded().clone()).unwrap_or_default();
        // From the middle of the trace, well clear of its reset.
        let start = table.instants().saturating_sub(length) / 2;
        let instants = start..table.instants().min(start + length);
        let stretch = (!instants.is_empty()).then_some(Stretch { trace: 0, table: &table, instants });

        let speller = Speller::short(schema);
        section.invariants.each(|Invariant { wording, signals, support, evidence, tier, .. }| {
            let lanes = page.shared.lanes((index, schema), signals, stretch.as_ref());
            page.add(Row {
                formula: speller.formula(&wording.pattern, signals),
                group: wording.template.clone(),
                lanes: lanes.map_err(io::Error::other)?,
                numbers: [support.map(|support| support as f64), evidence.map(f64::round)],
                name: wording.label.iter().chain(&schema.point).join(" at "),
                scope: schema.common_instance(signals).join("."),
                tier: *tier,
                failure: None,
            })
        })?;
    }
    page.end()
}

pub fn violations(out: &mut dyn Write, checked: &Checked<'_>) -> io::Result<()> {
    let mut page = Page::begin(out, "violations", Some(checked.traces), &other_totals(checked))?;
    let lanes = lanes_of_violations(&mut page.shared, checked).map_err(io::Error::other)?;
    let names = checked.traces.recordings().map(|recording| ShortNames::new(recording.schema)).collect_vec();
    for (violation, lanes) in checked.violations.iter().zip(lanes) {
        let first = &violation.first;
        let names = &names[violation.place.recording];
        let values = first.values.iter().map(|read| reading(read, &read.short_name)).join(", ");
        page.add(Row {
            formula: names.shorten(checked, violation).unwrap_or_else(|| violation.formula.clone()),
            group: violation.trace.clone(),
            lanes,
            numbers: [first.at.instant, violation.count].map(|number| Some(number as f64)),
            name: violation.name.iter().chain(&violation.point).chain(&violation.clock).join(" at "),
            scope: String::new(),
            tier: violation.tier,
            failure: Some(Failure {
                excuse: match violation.severity {
                    Severity::Error => None,
                    Severity::Warning => Some("warning"),
                    Severity::Waived => Some("waived"),
                },
                offset: first.at.instant.min(AROUND.0),
                when: inert::line(&when(&first.at)).into_owned(),
                values: inert::line(&values).into_owned(),
            }),
        })?;
    }
    page.end()
}

/// The waves around each violation's first failure. Each trace is visited once.
fn lanes_of_violations(shared: &mut Shared, checked: &Checked<'_>) -> Result<Vec<Lanes>> {
    let recordings = checked.traces.recordings().collect_vec();
    let mut lanes = checked.violations.iter().map(|_| Lanes::default()).collect_vec();
    let by_place = checked.violations.iter().enumerate().into_group_map_by(|(_, violation)| violation.place);
    for (place, violations) in by_place.into_iter().sorted_by_key(|(place, _)| *place) {
        let recording = recordings[place.recording];
        let Some(view) = recording.view(place.trace)? else { continue };
        for (position, violation) in violations {
            let start = violation.first.at.instant.saturating_sub(AROUND.0);
            let instants = start..view.recorded().instants().min(start + AROUND.0 + AROUND.1);
            let stretch = Stretch { trace: place.trace, table: view.recorded(), instants };
            let signals = violation.signals().unique().collect_vec();
            lanes[position] = shared.lanes((place.recording, recording.schema), &signals, Some(&stretch))?;
        }
    }
    Ok(lanes)
}

struct ShortNames<'a> {
    all: SignalNames<'a>,
    full: Speller<'a>,
    short: Speller<'a>,
}

impl<'a> ShortNames<'a> {
    fn new(schema: &'a Schema) -> Self {
        Self { all: schema.names(), full: Speller::full(schema), short: Speller::short(schema) }
    }

    /// A formula as `mine` saved it, with short names. One that a person wrote is left as it is.
    fn shorten(&self, checked: &Checked<'_>, violation: &Violation) -> Option<String> {
        let definition = &checked.entries[violation.entry].definition;
        let formula = definition.resolve(&self.all, checked.traces.sampling.tolerance()).ok()?;
        let print = if definition.has_hexadecimal() { Pattern::in_hexadecimal } else { Pattern::of };
        let pattern = print(&formula.expr);
        let signals = pinned_signals(&formula);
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
        traces: Option<&Traces<'_>>,
        summary: &str,
    ) -> io::Result<Self> {
        let (head, rest) = PAGE.split_once("{data}").unwrap_or((PAGE, ""));
        let paths = traces.map_or_else(Vec::new, Traces::paths);
        let traces = data(&paths.iter().map(|path| inert::line(path)).collect_vec())?;
        write!(out, r#"{head}{{"kind":"{kind}","traces":{traces},"summary":{},"rows":["#, data(&summary)?)?;
        Ok(Self { out, shared: Shared::default(), separator: "", rest })
    }

    fn add(&mut self, mut row: Row) -> io::Result<()> {
        for text in [&mut row.formula, &mut row.group, &mut row.name, &mut row.scope] {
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
