//! Invariants or violations as one self-contained page. The page is fixed; results go in as data.

use std::io::{self, Write};
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::counted;
use super::violations::{summary, values, when};
use crate::check::Checked;
use crate::error::Result;
use crate::inert;
use crate::mine::Mined;
use crate::spelling::Speller;
use crate::trace::ColumnId;
use crate::value::Value;
use crate::view::Recording;

const PAGE: &str = include_str!("page.html");
/// Instants drawn before and after a violation.
const AROUND: (u64, u64) = (20, 12);
/// The page picks each invariant's liveliest stretch from this many values, shared among the signals.
const VALUES: u64 = 300_000;

#[derive(Serialize)]
struct Row {
    formula: String,
    /// The template, or the trace that fails.
    group: String,
    signals: Vec<usize>,
    /// For each signal, a position among the waves.
    waves: Vec<usize>,
    /// The support and evidence, or the first failing instant and the count.
    numbers: [Option<f64>; 2],
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    /// The offset in the waves of the instant that fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<u64>,
}

#[derive(Serialize)]
struct Wave {
    /// The first instant's number in its trace, and how many instants follow.
    start: u64,
    length: u64,
    bit: bool,
    /// The offset of each change, and the value from there on.
    changes: Vec<(u64, Option<String>)>,
}

/// What rows refer to. It is written after them, so that they can stream.
#[derive(Default, Serialize)]
struct Shared {
    /// Each signal's scope, own name and full name.
    signals: Vec<[String; 3]>,
    waves: Vec<Wave>,
    #[serde(skip)]
    signal_numbers: HashMap<(usize, u32), usize>,
    #[serde(skip)]
    wave_numbers: HashMap<(usize, u64), usize>,
}

impl Shared {
    /// The numbers of these signals, and of their waves over `instants`.
    fn refer(
        &mut self,
        (index, recording): (usize, &Recording),
        signals: &[u32],
        instants: &Range<u64>,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let mut numbers = (Vec::new(), Vec::new());
        for &signal in signals {
            let own = &recording.signals[signal as usize];
            let number = *self.signal_numbers.entry((index, signal)).or_insert_with(|| {
                let scope = recording.point.clone().unwrap_or_else(|| own.scope.join("."));
                self.signals
                    .push([&*scope, own.leaf(), &own.name].map(|text| inert::line(text).into_owned()));
                self.signals.len() - 1
            });
            let wave = *self
                .wave_numbers
                .entry((number, instants.start << 16 | (instants.end - instants.start)))
                .or_insert(self.waves.len());
            if wave == self.waves.len() {
                self.waves.push(wave_of(recording, signal, instants)?);
            }
            numbers.0.push(number);
            numbers.1.push(wave);
        }
        Ok(numbers)
    }
}

fn wave_of(recording: &Recording, signal: ColumnId, instants: &Range<u64>) -> Result<Wave> {
    let (column, kind) = (
        recording.table.stretches(signal, std::slice::from_ref(instants))?,
        recording.table.kinds[signal as usize],
    );
    let spell = |value: Value| match value {
        Value::Int(int) if int > 9999.into() => format!("{int:#x}"),
        other => other.to_string(),
    };
    let values = (0..column.len()).map(|at| (at as u64, column.value(at, kind))).dedup_by(|a, b| a.1 == b.1);
    let changes = values.map(|(at, value)| (at, value.map(spell))).collect();
    Ok(Wave {
        start: recording.locate(instants.start).1,
        length: column.len() as u64,
        bit: kind == crate::value::Kind::Boolean,
        changes,
    })
}

pub fn invariants(out: &mut dyn Write, mined: &Mined<'_>) -> io::Result<()> {
    let instants: u64 = mined.sections.iter().map(|section| section.instants).sum();
    let signals: usize = mined.sections.iter().map(|section| section.recording.signals.len()).sum();
    let length = (VALUES / signals.max(1) as u64).clamp(32, 2048);
    page(
        out,
        "invariants",
        &mined.input.recordings,
        &format!("in {}", counted(instants, "instant")),
        |shared, write| {
            for (index, section) in
                mined.sections.iter().enumerate().filter(|(_, section)| section.instants > 0)
            {
                let (recording, speller) = (section.recording, Speller::short(section.recording));
                // From the middle of the first trace that has any, well clear of its reset.
                let end = recording
                    .parts
                    .iter()
                    .map(|part| part.start)
                    .find(|&start| start > 0)
                    .unwrap_or(recording.table.instants());
                let start = end.saturating_sub(length) / 2;
                section.invariants.each(|invariant| {
                    let (signals, waves) = shared
                        .refer((index, recording), &invariant.signals, &(start..end.min(start + length)))
                        .map_err(io::Error::other)?;
                    let (formula, group) = (
                        speller.formula(&invariant.statement.pattern, &invariant.signals),
                        invariant.statement.template.clone(),
                    );
                    let numbers = [Some(invariant.support as f64), invariant.evidence.map(f64::round)];
                    write(Row {
                        formula,
                        group,
                        signals,
                        waves,
                        numbers,
                        note: recording.point.clone().unwrap_or_default(),
                        mark: None,
                    })
                })?;
            }
            Ok(())
        },
    )
}

pub fn violations(out: &mut dyn Write, checked: &Checked<'_>) -> io::Result<()> {
    page(out, "violations", &checked.input.recordings, &format!("({})", summary(checked)), |shared, write| {
        for violation in &checked.violations {
            let (index, instant, signals) = &violation.place;
            let (recording, first) = (&checked.input.recordings[*index], &violation.first);
            let end = recording
                .parts
                .iter()
                .map(|part| part.start)
                .find(|start| start > instant)
                .unwrap_or(recording.table.instants());
            let instants = instant - first.instant.min(AROUND.0)..end.min(instant + AROUND.1);
            let (signals, waves) =
                shared.refer((*index, recording), signals, &instants).map_err(io::Error::other)?;
            let (numbers, note) = (
                [first.instant, violation.count].map(|number| Some(number as f64)),
                format!("{}: {}", when(first), values(first)),
            );
            write(Row {
                formula: violation.formula.clone(),
                group: violation.trace.clone(),
                signals,
                waves,
                numbers,
                note,
                mark: Some(instant - instants.start),
            })?;
        }
        Ok(())
    })
}

type Sink<'a> = &'a mut dyn FnMut(Row) -> io::Result<()>;

fn page(
    out: &mut dyn Write,
    kind: &str,
    recordings: &[Recording],
    summary: &str,
    rows: impl FnOnce(&mut Shared, Sink<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let (before, after) = PAGE.split_once("{data}").unwrap_or((PAGE, ""));
    let traces = recordings
        .iter()
        .flat_map(|recording| &recording.parts)
        .map(|part| inert::line(&part.path))
        .unique()
        .collect_vec();
    write!(
        out,
        "{before}{{\"kind\":\"{kind}\",\"traces\":{},\"summary\":{},\"rows\":[",
        data(&traces)?,
        data(&summary)?
    )?;
    let (mut shared, mut separator) = (Shared::default(), "");
    rows(&mut shared, &mut |mut row| {
        [&mut row.formula, &mut row.group, &mut row.note]
            .into_iter()
            .for_each(|text| *text = inert::line(text).into_owned());
        write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), data(&row)?)
    })?;
    let after = after.replacen("{script}", include_str!("page.js"), 1).replacen(
        "{style}",
        include_str!("page.css"),
        1,
    );
    write!(out, "],\n\"shared\":{}}}{after}", data(&shared)?)
}

/// JSON that cannot end the script element around it.
fn data(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
