//! The signals and the stretches of their values that a page's rows refer to.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::error::Result;
use crate::inert;
use crate::trace::{ColumnId, Shape};
use crate::value::{Kind, Value};
use crate::view::Recording;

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
    signal_numbers: HashMap<(usize, u32), usize>,
    #[serde(skip)]
    wave_numbers: HashMap<(usize, Range<u64>), usize>,
}

/// A row's positions among the shared signals, and among the waves.
#[derive(Default, Serialize)]
pub struct Lanes {
    signals: Vec<usize>,
    waves: Vec<usize>,
}

impl Shared {
    /// `index` is the recording's position.
    pub fn lanes(
        &mut self,
        (index, recording): (usize, &Recording),
        signals: &[u32],
        instants: &Range<u64>,
    ) -> Result<Lanes> {
        let mut lanes = Lanes::default();
        for &signal in signals {
            let own = &recording.signals[signal as usize];
            let number = *self.signal_numbers.entry((index, signal)).or_insert_with(|| {
                let scope = recording.point.clone().unwrap_or_else(|| own.scope.join("."));
                self.signals
                    .push([&*scope, own.leaf(), &own.name].map(|text| inert::line(text).into_owned()));
                self.signals.len() - 1
            });
            let wave = *self.wave_numbers.entry((number, instants.clone())).or_insert(self.waves.len());
            if wave == self.waves.len() {
                self.waves.push(wave_of(recording, signal, instants)?);
            }
            lanes.signals.push(number);
            lanes.waves.push(wave);
        }
        Ok(lanes)
    }
}

fn wave_of(recording: &Recording, signal: ColumnId, instants: &Range<u64>) -> Result<Wave> {
    let column = recording.table.stretches(signal, std::slice::from_ref(instants))?;
    let kind = recording.table.kinds[signal as usize];
    let spell = |value: Value| match value {
        Value::Int(int) if recording.shape == Shape::Waveform && int > 9999.into() => format!("{int:#x}"),
        other => other.to_string(),
    };
    let values = (0..column.len()).map(|at| (at as u64, column.value(at, kind))).dedup_by(|a, b| a.1 == b.1);
    Ok(Wave {
        start: recording.locate(instants.start).1,
        length: column.len() as u64,
        bit: kind == Kind::Boolean,
        changes: values.map(|(at, value)| (at, value.map(spell))).collect(),
    })
}
