//! The page of a list, as `mine` and `export` write it.

use std::io::{self, Write};

use itertools::Itertools;

use super::document::{Document, Overview, PageKind, text, trace_names};
use super::machines::{Claims, Machine};
use super::row::{Ending, Row};
use super::subject::Subject;
use super::waves::{Picture, Scene, Waves};
use super::{options, spots};
use crate::error::Result;
use crate::list::{Header, Invariant, Keep, List, Section};
use crate::report::counted;
use crate::report::text::header_line;
use crate::schema::{Schema, Speller};
use crate::traces::{Recording, Traces};

/// The rows that get their waveforms in one visit of the traces. `--keep all` may give too many to hold at once.
const BATCH: usize = 1 << 15;

/// With `traces`, each invariant has a waveform.
pub fn invariants(out: &mut dyn Write, list: &List, traces: Option<&Traces<'_>>) -> io::Result<()> {
    let mut document = Document::begin(out)?;
    let mut machines = Vec::new();
    // A list that a person edited may come back to a program point or a clock.
    for point in list.sections.iter().map(|section| &section.schema.point).unique() {
        let sections = list.sections.iter().filter(|section| section.schema.point == *point).collect_vec();
        let mut recordings = traces.into_iter().flat_map(Traces::recordings);
        let recording = recordings.find(|recording| recording.schema.point == *point);
        machines.extend(add_rows(&mut document, &sections, recording)?);
    }

    let mut title = counted(document.rows() as u64, "invariant");
    if let Some(instants) = list.instants {
        title += &format!(" in {}", counted(instants, "instant"));
    }
    let mut header = Header::of(list);
    if let Some(Section { schema, conditions, .. }) = list.sections.first() {
        header.options = options::without_functions(&list.sampling, schema, conditions).to_json();
    }
    document.end(&Overview {
        kind: PageKind::Invariants,
        title,
        traces: traces.map(trace_names).unwrap_or_default(),
        flags: options::flags(&list.sampling),
        header: header_line(&header)?,
        has_scope_lines: list.keep == Some(Keep::Likely),
        waivers: Vec::new(),
        machines,
    })
}

/// `sections` are all those of one schema, and at least one. Gives the state machines that they describe.
fn add_rows(
    document: &mut Document<'_>,
    sections: &[&Section],
    recording: Option<Recording<'_>>,
) -> io::Result<Vec<Machine>> {
    let schema = &*sections[0].schema;
    let mut writer = RowWriter {
        document,
        schema,
        recording,
        short: Speller::short(schema),
        full: Speller::full(schema),
        claims: Claims::default(),
    };
    let mut batch = Vec::new();
    for section in sections {
        section.invariants.each(|invariant| {
            batch.push(invariant.clone());
            if batch.len() < BATCH { Ok(()) } else { writer.write(&std::mem::take(&mut batch)) }
        })?;
    }
    writer.write(&batch)?;
    Ok(writer.claims.into_machines(schema, &writer.short))
}

/// Makes rows of the invariants of one schema.
struct RowWriter<'a, 'o> {
    document: &'a mut Document<'o>,
    schema: &'a Schema,
    recording: Option<Recording<'a>>,
    short: Speller<'a>,
    full: Speller<'a>,
    claims: Claims,
}

impl RowWriter<'_, '_> {
    fn write(&mut self, invariants: &[Invariant]) -> io::Result<()> {
        let pictures = match self.recording {
            Some(recording) => pictures(&mut self.document.shared.waves, recording, invariants, &self.short),
            None => Ok(Vec::new()),
        };
        let mut pictures = pictures.map_err(io::Error::other)?.into_iter();
        for invariant in invariants {
            self.claims.add(self.document.rows(), invariant, &self.short);
            let row = Row { picture: pictures.next().flatten(), ..self.row(invariant)? };
            self.document.add(&row)?;
        }
        Ok(())
    }

    fn row(&mut self, invariant: &Invariant) -> io::Result<Row> {
        let Invariant { wording, signals, support, evidence, tier, proof, .. } = invariant;
        let schema = self.schema;
        let shared = &mut self.document.shared;
        let scope = schema.common_instance(signals).join(".");
        let point = schema.point.as_ref().map(|point| shared.point(point, schema.domain().is_some()));
        Ok(Row {
            ending: Ending::new(*tier, *proof, wording.comment.as_deref()),
            label: wording.label.clone(),
            comment: wording.comment.as_deref().map(text),
            template: Some(shared.word(&wording.template)),
            scope: (!scope.is_empty()).then(|| shared.word(&scope)),
            point: point.transpose()?,
            signals: signals.iter().map(|&signal| shared.signal(schema, signal)).collect(),
            tier: *tier,
            proof: *proof,
            support: *support,
            evidence: evidence.map(f64::round),
            ..Row::new(
                self.short.formula(&wording.pattern, signals),
                self.full.formula(&wording.pattern, signals),
            )
        })
    }
}

/// A picture for each invariant, unless the recording has no instant.
fn pictures(
    waves: &mut Waves,
    recording: Recording<'_>,
    invariants: &[Invariant],
    speller: &Speller<'_>,
) -> Result<Vec<Option<Picture>>> {
    let schema = recording.schema;
    let subject = |invariant: &Invariant| {
        Subject::new(&invariant.template(schema, recording.tolerance()), schema, speller)
    };
    let subjects: Vec<Subject> = invariants.iter().map(subject).try_collect()?;
    let spots = spots::find(recording, &subjects)?;

    let mut pictures = spots.iter().map(|_| None).collect_vec();
    let views = spots.iter().flatten().map(|spot| spot.view + 1).max().unwrap_or(0);
    for (position, view) in recording.views().take(views).enumerate() {
        let scene = |(index, spot): (usize, &Option<spots::Spot>)| {
            let spot = spot.filter(|spot| spot.view == position)?;
            Some((index, Scene::of_firing(&subjects[index], spot.instant)))
        };
        let (indices, scenes): (Vec<_>, Vec<_>) = spots.iter().enumerate().filter_map(scene).unzip();
        for (index, picture) in indices.into_iter().zip(waves.draw(schema, &*view?, &scenes)?) {
            pictures[index] = Some(picture);
        }
    }
    Ok(pictures)
}
