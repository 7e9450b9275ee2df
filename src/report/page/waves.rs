//! The values that the page draws. Rows whose instants lie close together share a stretch and its waves.

use std::ops::{Range, RangeInclusive};

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::document::text;
use super::probe::{Probe, length};
use super::subject::{Lane, Subject};
use crate::bits;
use crate::derive::{DroppedBy, View};
use crate::error::Result;
use crate::schema::Schema;
use crate::template::syntax::{MOST_IN_DECIMAL, quote_text};
use crate::trace::Shape;
use crate::value::{Kind, Value};

/// Stretches start and end at multiples of this, and have as many instants on each side of what they are about.
/// That fills a wide window; the script draws as many as fit.
const GRID: u64 = 32;
/// The most instants of a window such as `##[1:500]` that are drawn.
const LONGEST_LEAD: u64 = 96;

/// A row's waveform. Its instants are offsets in its stretch.
#[derive(Serialize)]
pub struct Picture {
    stretch: usize,
    /// The first and the last instant that must be in view: from a firing of the guard to the verdict.
    focus: [u64; 2],
    waves: Vec<usize>,
    /// Absent if the formula has no guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    firings: Option<Offsets>,
    #[serde(skip_serializing_if = "Offsets::is_empty")]
    failures: Offsets,
}

/// A set, written as a number in hexadecimal whose lowest bit is for offset 0.
struct Offsets(Vec<u64>);

/// Some instants of one trace.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stretch {
    trace: String,
    start: u64,
    /// For each instant its time or its label, if the trace has those.
    times: Vec<Option<String>>,
    dropped_by_reset: Offsets,
    dropped_by_when: Offsets,
}

/// One lane over one stretch.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Wave {
    name: String,
    is_bit: bool,
    /// The offset of each change, and the value from there on, if it is known.
    changes: Vec<(usize, Option<String>)>,
}

#[derive(Default, Serialize)]
pub struct Waves {
    stretches: Vec<Stretch>,
    waves: Vec<Wave>,
    /// By program point or clock, trace and instants.
    #[serde(skip)]
    stretch_positions: HashMap<(Option<String>, String, Range<u64>), usize>,
    /// By stretch and name.
    #[serde(skip)]
    wave_positions: HashMap<(usize, String), usize>,
}

/// A subject, and the instants that its picture is about.
pub struct Scene<'s> {
    subject: &'s Subject,
    focus: RangeInclusive<u64>,
}

impl<'s> Scene<'s> {
    /// From the firing that is decided at `instant`. A long window loses its end.
    pub fn of_firing(subject: &'s Subject, instant: u64) -> Self {
        let firing = instant.saturating_sub(subject.lead);
        Self { subject, focus: firing..=instant.min(firing + LONGEST_LEAD) }
    }

    /// Up to the failure at `instant`. A long window loses its start.
    pub fn of_failure(subject: &'s Subject, instant: u64) -> Self {
        Self { subject, focus: instant.saturating_sub(subject.lead.min(LONGEST_LEAD))..=instant }
    }

    /// Its stretch, in a trace of so many instants.
    fn range(&self, instants: u64) -> Range<u64> {
        let start = (self.focus.start() / GRID).saturating_sub(1) * GRID;
        let end = (self.focus.end() / GRID + 2) * GRID;
        // What the trace lacks on one side is made up on the other.
        let end = end.max(start + 3 * GRID).min(instants);
        start.min(end.saturating_sub(3 * GRID))..end
    }
}

impl Waves {
    /// A picture for each scene, all of which lie in the trace of `view`.
    pub fn draw(&mut self, schema: &Schema, view: &View, scenes: &[Scene<'_>]) -> Result<Vec<Picture>> {
        let mut probe = Probe::new(view, scenes.iter().map(|scene| scene.subject))?;
        let ranges = scenes.iter().map(|scene| scene.range(probe.instants())).collect_vec();
        let in_time = (0..scenes.len()).sorted_by_key(|&index| (ranges[index].start, ranges[index].end));

        let mut pictures = Vec::new();
        for (range, indices) in &in_time.chunk_by(|&index| &ranges[index]) {
            let stretch = self.stretch(schema, view, range)?;
            for index in indices {
                pictures.push((index, self.picture(schema, &mut probe, &scenes[index], stretch, range)?));
            }
            probe.move_on();
        }
        pictures.sort_unstable_by_key(|(index, _)| *index);
        Ok(pictures.into_iter().map(|(_, picture)| picture).collect())
    }

    fn stretch(&mut self, schema: &Schema, view: &View, range: &Range<u64>) -> Result<usize> {
        let key = (schema.point.clone(), view.path.clone(), range.clone());
        if let Some(&position) = self.stretch_positions.get(&key) {
            return Ok(position);
        }
        let time = |instant: u64| Ok(view.timeline.label(instant)?.as_deref().map(text));
        let dropped_by = |option: DroppedBy| {
            Offsets(bits::collect(range.clone().map(|instant| view.dropped_by(instant) == Some(option))))
        };
        self.stretch_positions.insert(key, self.stretches.len());
        self.stretches.push(Stretch {
            trace: text(&view.path),
            start: range.start,
            times: range.clone().map(time).collect::<Result<_>>()?,
            dropped_by_reset: dropped_by(DroppedBy::Reset),
            dropped_by_when: dropped_by(DroppedBy::When),
        });
        Ok(self.stretches.len() - 1)
    }

    fn picture(
        &mut self,
        schema: &Schema,
        probe: &mut Probe<'_>,
        Scene { subject, focus }: &Scene<'_>,
        stretch: usize,
        range: &Range<u64>,
    ) -> Result<Picture> {
        let mut waves = Vec::new();
        for lane in &subject.lanes {
            let position =
                *self.wave_positions.entry((stretch, lane.name.clone())).or_insert(self.waves.len());
            if position == self.waves.len() {
                self.waves.push(wave(schema, probe, lane, range)?);
            }
            waves.push(position);
        }

        // A firing is drawn where the guard is true, and counts only if its verdict is in the trace.
        let verdicts = range.start + subject.lead..probe.instants().min(range.end + subject.lead);
        let firings = match &subject.guard {
            Some(_) if verdicts.is_empty() => Some(Vec::new()),
            Some(guard) => Some(probe.guarded_tests(subject, guard, &verdicts)?),
            None => None,
        };
        Ok(Picture {
            stretch,
            focus: [focus.start(), focus.end()].map(|instant| instant - range.start),
            waves,
            firings: firings.map(Offsets),
            failures: Offsets(probe.failures(subject, range)?),
        })
    }
}

fn wave(schema: &Schema, probe: &mut Probe<'_>, lane: &Lane, range: &Range<u64>) -> Result<Wave> {
    let column = probe.column(&lane.source, range)?;
    let kind = probe.kind(&lane.source);
    let signal = lane.source.stream.carried_signal().map(|signal| &schema.signals[signal]);
    let is_bus = signal.is_some() && schema.shape == Shape::Waveform;
    let spell = |value: Value| match value {
        _ if let Some(own) = signal.and_then(|signal| signal.text(&value)) => match own.trim() {
            "" => quote_text(own),
            _ => text(own),
        },
        Value::Int(int) if is_bus && int > MOST_IN_DECIMAL.into() => format!("{int:#x}"),
        other => other.to_string(),
    };
    let values = (0..length(range)).map(|offset| (offset, column.value(offset, kind)));
    let changes = values.dedup_by(|a, b| a.1 == b.1).map(|(offset, value)| (offset, value.map(spell)));
    Ok(Wave { name: text(&lane.name), is_bit: kind == Kind::Boolean, changes: changes.collect() })
}

impl Offsets {
    fn is_empty(&self) -> bool {
        bits::first(&self.0).is_none()
    }
}

impl Serialize for Offsets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let digits = self.0.iter().rev().map(|word| format!("{word:016x}")).join("");
        serializer.serialize_str(digits.trim_start_matches('0'))
    }
}
