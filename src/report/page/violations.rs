//! The page of `check`. It has a row for each formula, however many traces break it, as the totals count formulas.

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::document::{Document, Overview, PageKind, Shared, Waiver, text, trace_names};
use super::options;
use super::row::{Ending, FailureTable, Row, RowViolation};
use super::subject::Subject;
use super::waves::{Picture, Scene, Waves};
use crate::check::{Checked, Failure, Reading, Severity, Violation};
use crate::error::Result;
use crate::job::Sampling;
use crate::list::{Entry, Header, ListFile};
use crate::report::text::header_line;
use crate::report::violations::{on_one_line, reading, summary, value, verdict, when};
use crate::schema::{Schema, SignalNames, Signals, Source, Speller, pinned_signals};
use crate::template::syntax::{Expr, Pattern, quote};
use crate::template::{Definition, Scope, Template, members};
use crate::traces::Recording;

/// `list` has the entries that were checked, and `waived` those of `--waive`.
pub fn violations(
    out: &mut dyn Write,
    checked: &Checked<'_>,
    list: &ListFile,
    waived: &[Entry],
) -> io::Result<()> {
    let mut document = Document::begin(out)?;
    let resolvers = checked.traces.recordings().map(Resolver::new).collect_vec();
    let mut pictures = pictures(&mut document.shared.waves, checked, &resolvers).map_err(io::Error::other)?;
    let by_entry = checked.violations.iter().enumerate().into_group_map_by(|(_, violation)| violation.entry);

    for (position, entry) in checked.entries.iter().enumerate() {
        let shared = &mut document.shared;
        let mut row = Row { point: point(shared, list, entry)?, ..plain_row(entry, shared) };
        if let Some(violations) = by_entry.get(&position) {
            let resolver = &resolvers[violations[0].1.place.recording];
            let formula = resolver.resolve(&entry.definition).map_err(io::Error::other)?;
            resolver.name_signals(&mut row, shared, &formula);
            row.failing_members = failing_members(&entry.definition, violations.iter().map(|(_, own)| *own));
            let describe =
                |&(rank, violation): &(usize, _)| described(violation, rank, pictures[rank].take());
            row.violations = violations.iter().map(describe).collect();
        }
        document.add(&row)?;
    }

    let mut waivers = Vec::new();
    for entry in waived {
        let Row { formula, saved, label, ending, .. } = plain_row(entry, &mut document.shared);
        let label = label.map(|label| label + ": ").unwrap_or_default();
        let line = format!("{label}{}{}", saved.unwrap_or(formula), ending.end);
        waivers.push(Waiver { line, point: point(&mut document.shared, list, entry)? });
    }
    let sampling = sampling(checked, list);
    document.end(&Overview {
        kind: PageKind::Violations,
        title: summary(checked),
        traces: trace_names(checked.traces),
        flags: options::flags(&sampling),
        header: header_line(&header(checked, list, &sampling))?,
        has_scope_lines: false,
        waivers,
        machines: Vec::new(),
    })
}

/// The options of the run, with the list's own choice of signals, which `check` sets aside to read its traces.
fn sampling(checked: &Checked<'_>, list: &ListFile) -> Sampling {
    let mut sampling = checked.traces.sampling.clone();
    sampling.read.signals = list.sampling.read.signals.clone();
    sampling.read.exclude = list.sampling.read.exclude.clone();
    // It also adds the list's enumerations to `--text`, and will do so again.
    let enumerations = list.header.enumerations().collect_vec();
    sampling.read.text.retain(|glob| !enumerations.contains(glob));
    sampling
}

fn header(checked: &Checked<'_>, list: &ListFile, sampling: &Sampling) -> Header {
    let options = match checked.traces.recordings().next() {
        Some(recording) => options::without_functions(sampling, recording.schema, recording.conditions),
        None => sampling.clone(),
    };
    Header {
        options: options.to_json(),
        tiers: checked.entries.iter().any(|entry| entry.findings.tier.is_some()),
        proofs: checked.entries.iter().any(|entry| entry.findings.proof.is_some()),
        ..list.header.clone()
    }
}

fn point(shared: &mut Shared, list: &ListFile, entry: &Entry) -> io::Result<Option<usize>> {
    entry.point.as_ref().map(|point| shared.point(point, list.header.domains.contains_key(point))).transpose()
}

/// What the list itself says of a line.
fn plain_row(Entry { definition, findings, .. }: &Entry, shared: &mut Shared) -> Row {
    Row {
        ending: Ending::new(findings.tier, findings.proof, definition.comment.as_deref()),
        label: definition.label.clone(),
        comment: definition.comment.as_deref().map(text),
        template: findings.template.as_ref().map(|template| shared.word(template)),
        tier: findings.tier,
        proof: findings.proof,
        ..Row::new(text(&on_one_line(definition.text())), pattern(definition, definition.expr()).outline())
    }
}

/// The definition, or a part of it, with its functions written out and its names as `--map` left them.
fn pattern(definition: &Definition, expr: &Expr) -> Pattern {
    if definition.has_hexadecimal() { Pattern::in_hexadecimal(expr) } else { Pattern::of(expr) }
}

/// Those that are not waived yet. It is empty for a formula that is no family.
fn failing_members<'v>(
    definition: &Definition,
    violations: impl Iterator<Item = &'v Violation>,
) -> Vec<String> {
    let all = members(&Arc::new(definition.expr().clone()));
    let unwaived = violations.filter(|violation| violation.severity != Severity::Waived && all.len() > 1);
    let failing = unwaived.flat_map(|violation| &violation.members).sorted().dedup();
    failing.filter_map(|&member| Some(pattern(definition, all.get(member)?).outline())).collect()
}

fn described(violation: &Violation, rank: usize, picture: Option<Picture>) -> RowViolation {
    RowViolation {
        rank,
        verdict: verdict(violation.severity),
        trace: text(&violation.trace),
        point: violation.point.as_deref().or(violation.clock.as_deref()).map(text),
        count: violation.count,
        first: text(&when(&violation.first.at)),
        values: text(&violation.first.values.iter().map(|read| reading(read, &read.short_name)).join(", ")),
        last_right: violation.last_right.as_ref().map(|moment| text(&when(moment))),
        listed: (!violation.failures.is_empty()).then(|| failure_table(&violation.failures)),
        picture,
    }
}

fn failure_table(failures: &[Failure]) -> FailureTable {
    let label = |read: &Reading| read.label(&read.short_name);
    let labels = failures.iter().flat_map(|failure| &failure.values).map(label).unique().collect_vec();
    let cells = |failure: &Failure| {
        let values = failure.values.iter().map(|read| (label(read), text(&value(read))));
        let mut values: HashMap<String, String> = values.collect();
        let cells = labels.iter().map(|label| values.remove(label).unwrap_or_default());
        std::iter::once(text(&when(&failure.at))).chain(cells).collect()
    };
    FailureTable {
        headings: std::iter::once("at".to_owned()).chain(labels.iter().map(|label| text(label))).collect(),
        rows: failures.iter().map(cells).collect(),
    }
}

/// A picture for each violation, around its first failure. Each trace is visited once.
fn pictures(
    waves: &mut Waves,
    checked: &Checked<'_>,
    resolvers: &[Resolver<'_>],
) -> Result<Vec<Option<Picture>>> {
    let mut pictures = checked.violations.iter().map(|_| None).collect_vec();
    let by_place = checked.violations.iter().enumerate().into_group_map_by(|(_, violation)| violation.place);
    for (place, violations) in by_place.into_iter().sorted_by_key(|(place, _)| *place) {
        let resolver = &resolvers[place.recording];
        let Some(view) = resolver.recording.view(place.trace)? else { continue };

        let mut subjects = Vec::new();
        for (_, violation) in &violations {
            let mut subject = resolver.subject(&checked.entries[violation.entry].definition)?;
            subject.narrow_to(&violation.members);
            subjects.push(subject);
        }
        let instants = violations.iter().map(|(_, violation)| violation.first.at.instant);
        let scenes = subjects.iter().zip(instants).map(|(subject, at)| Scene::of_failure(subject, at));
        let drawn = waves.draw(resolver.schema, &view, &scenes.collect_vec())?;
        for ((rank, _), picture) in violations.iter().zip(drawn) {
            pictures[*rank] = Some(picture);
        }
    }
    Ok(pictures)
}

/// Binds a list's formulas to the signals of one recording, and chooses the names that the page shows.
struct Resolver<'a> {
    recording: Recording<'a>,
    schema: &'a Schema,
    names: SignalNames<'a>,
    full: Speller<'a>,
    short: Speller<'a>,
}

struct Resolved {
    template: Template,
    signals: Signals,
    /// A formula as `mine` saved it is shown with short names. One that a person wrote is left as it is.
    shortened: Option<String>,
}

impl<'a> Resolver<'a> {
    fn new(recording: Recording<'a>) -> Self {
        let schema = &**recording.schema;
        Self {
            recording,
            schema,
            names: schema.names(),
            full: Speller::full(schema),
            short: Speller::short(schema),
        }
    }

    fn resolve(&self, definition: &Definition) -> Result<Resolved> {
        let template = definition.resolve(&self.names, self.recording.tolerance())?;
        let signals = pinned_signals(&template);
        let pattern = pattern(definition, &template.expr);
        let is_as_mined = self.full.formula(&pattern, &signals) == definition.text();
        // After `--map` the text has names that the trace does not.
        let is_moved = definition.plain_names().any(|name| !definition.text().contains(&name));
        let shortened = (is_as_mined || is_moved).then(|| self.short.formula(&pattern, &signals));
        Ok(Resolved { template, signals, shortened })
    }

    fn name_signals(&self, row: &mut Row, shared: &mut Shared, formula: &Resolved) {
        let scope = self.schema.common_instance(&formula.signals).join(".");
        row.scope = (!scope.is_empty()).then(|| shared.word(&scope));
        row.signals = formula.signals.iter().map(|&signal| shared.signal(self.schema, signal)).collect();
        if let Some(shortened) = &formula.shortened {
            let written = std::mem::replace(&mut row.formula, shortened.clone());
            row.saved.get_or_insert(written);
        }
    }

    fn subject(&self, definition: &Definition) -> Result<Subject> {
        let formula = self.resolve(definition)?;
        let mut subject = Subject::new(&formula.template, self.schema, &self.short)?;
        for name in definition.signal_names().filter(|_| formula.shortened.is_none()) {
            let Ok((signal, _)) = self.names.find(&name) else { continue };
            let source = Source::now(signal.into());
            if let Some(lane) = subject.lanes.iter_mut().find(|lane| lane.source == source) {
                let quoted = quote(&name, true).into_owned();
                lane.name = if definition.text().contains(&quoted) { quoted } else { name };
            }
        }
        Ok(subject)
    }
}
