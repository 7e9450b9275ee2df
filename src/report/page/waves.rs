//! The signals and the stretches of their values that a page's rows refer to.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::error::Result;
use crate::inert;
use crate::schema::{Schema, SignalId};
use crate::trace::{Shape, Table};
use crate::value::{Kind, Value};

#[derive(Serialize)]
struct Wave {
    /// The first instant's number in its trace, and how many instants follow.
    start: u64,
    length: u64,
    bit: bool,
    /// The offset of each change, and the value from there on.
    changes: Vec<(u64, Option<String>)>,
}

/// It is written after the rows, so that they can stream.
#[derive(Default, Serialize)]
pub struct Shared {
    /// Each signal's scope, own name and full name.
    signals: Vec<[String; 3]>,
    waves: Vec<Wave>,
    #[serde(skip)]
    signal_numbers: HashMap<(usize, SignalId), usize>,
    #[serde(skip)]
    wave_numbers: HashMap<(usize, usize, Range<u64>), usize>,
}

/// A row's positions among the shared signals, and among the waves.
#[derive(Default, Serialize)]
pub struct Lanes {
    signals: Vec<usize>,
    waves: Vec<usize>,
}

/// Some instants of one trace.
pub struct Stretch<'a> {
    /// Its position among the traces.
    pub trace: usize,
    /// All the trace's instants, with a column for each signal.
    pub table: &'a Table,
    pub instants: Range<u64>,
}

impl Shared {
    /// `index` is the schema's position. With no stretch, the lanes have no waves.
    pub fn lanes(
        &mut self,
        (index, schema): (usize, &Schema),
        signals: &[SignalId],
        stretch: Option<&Stretch<'_>>,
    ) -> Result<Lanes> {
        let mut lanes = Lanes::default();
        for &signal in signals {
            let own = &schema.signals[signal];
            let number = *self.signal_numbers.entry((index, signal)).or_insert_with(|| {
                let scope = schema.program_point().map_or_else(|| own.scope.join("."), String::from);
                self.signals
                    .push([&*scope, own.leaf(), &own.name].map(|text| inert::line(text).into_owned()));
                self.signals.len() - 1
            });
            lanes.signals.push(number);
            let Some(stretch) = stretch else { continue };
            let wave = *self
                .wave_numbers
                .entry((number, stretch.trace, stretch.instants.clone()))
                .or_insert(self.waves.len());
            if wave == self.waves.len() {
                self.waves.push(wave_of(schema, signal, stretch)?);
            }
            lanes.waves.push(wave);
        }
        Ok(lanes)
    }
}

fn wave_of(schema: &Schema, signal: SignalId, stretch: &Stretch<'_>) -> Result<Wave> {
    let column = stretch.table.stretches(signal.raw(), std::slice::from_ref(&stretch.instants))?;
    let kind = schema.signals[signal].kind;
    let spell = |value: Value| match value {
        _ if let Some(text) = schema.signals[signal].text(&value) => inert::line(text).into_owned(),
        Value::Int(int) if schema.shape == Shape::Waveform && int > 9999.into() => format!("{int:#x}"),
        other => other.to_string(),
    };
    let values = (0..column.len()).map(|at| (at as u64, column.value(at, kind))).dedup_by(|a, b| a.1 == b.1);
    Ok(Wave {
        start: stretch.instants.start,
        length: column.len() as u64,
        bit: kind == Kind::Boolean,
        changes: values.map(|(at, value)| (at, value.map(spell))).collect(),
    })
}
