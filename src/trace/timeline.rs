//! When each instant was.

use super::column::Column;
use super::store::{Chunk, Store};
use crate::error::Result;
use crate::value::Kind;

/// Labels for a trace's instants. They live in the store, so that they too can spill.
#[derive(Clone, Debug, Default)]
pub enum Timeline {
    /// The instants are only numbered.
    #[default]
    Unlabelled,
    Times(Times),
    Labels(Labels),
    /// A row of a `.mangrove` file.
    Numbers(Vec<Chunk>),
    /// The labels of some rows of a table.
    Sampled {
        rows: Times,
        of: Box<Timeline>,
    },
}

impl Timeline {
    /// The times of the first `count` instants in steps of the timescale, or else their numbers.
    pub fn steps(&self, count: u64) -> Result<Vec<u64>> {
        let Self::Times(times) = self else { return Ok((0..count).collect()) };
        let mut steps = Vec::new();
        for (_, (base, [offsets, _])) in &times.stretches.0 {
            let offsets = offsets.load()?;
            let offset = |at: usize| u64::try_from(offsets.value(at, Kind::Integer)?.to_int()?).ok();
            steps.extend((0..offsets.len()).map(|at| base + offset(at).unwrap_or(0)));
            if steps.len() as u64 >= count {
                break;
            }
        }
        steps.truncate(count as usize);
        Ok(steps)
    }

    /// The step of a waveform's times, as in `10ps`, if SystemVerilog has such a unit.
    pub fn time_unit(&self) -> Option<String> {
        let Self::Times(Times { scale, .. }) = self else { return None };
        let unit = format!("{}{}", scale.factor, scale.unit);
        is_time_unit(&unit).then_some(unit)
    }

    /// The instant's time as a user would search for it, such as `47115 ns`.
    pub fn label(&self, instant: u64) -> Result<Option<String>> {
        match self {
            Self::Unlabelled => Ok(None),
            Self::Times(times) => Ok(times.get(instant)?.map(|time| times.scale.spell(time))),
            Self::Labels(labels) => labels.get(instant),
            Self::Numbers(chunks) => {
                let mut stretches = Stretches::default();
                chunks.iter().for_each(|chunk| stretches.push(chunk.len(), chunk));
                let Some((chunk, index)) = stretches.find(instant) else { return Ok(None) };
                Ok(chunk.load()?.value(index, Kind::Integer).map(|value| value.to_string()))
            }
            Self::Sampled { rows, of } => rows.get(instant)?.map_or(Ok(None), |row| of.label(row.steps)),
        }
    }
}

pub fn is_time_unit(text: &str) -> bool {
    let unit = ["100", "10", "1"].into_iter().find_map(|factor| text.strip_prefix(factor));
    matches!(unit, Some("s" | "ms" | "us" | "ns" | "ps" | "fs"))
}

/// A waveform's timestamp, in steps of its timescale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    pub steps: u64,
    /// Some simulators write a fraction.
    pub billionths: u32,
}

/// The length of a waveform's step.
#[derive(Clone, Debug, PartialEq)]
pub struct Timescale {
    pub factor: f64,
    /// Empty if the dump names none.
    pub unit: String,
}

impl Default for Timescale {
    fn default() -> Self {
        Self { factor: 1.0, unit: String::new() }
    }
}

impl Timescale {
    pub fn spell(&self, time: Time) -> String {
        let number = if time.billionths == 0 && self.factor.fract() == 0.0 {
            (u128::from(time.steps) * u128::from(self.factor as u64)).to_string()
        } else {
            let real = (time.steps as f64 + f64::from(time.billionths) / 1e9) * self.factor;
            format!("{real:.9}").trim_end_matches('0').trim_end_matches('.').to_owned()
        };
        format!("{number} {}", self.unit).trim_end().to_owned()
    }
}

/// The timestamps of a waveform's instants.
#[derive(Clone, Debug, Default)]
pub struct Times {
    scale: Timescale,
    /// Steps count from the stretch's first, so that the stretches of a steady clock are one chunk.
    stretches: Stretches<(u64, [Chunk; 2])>,
}

impl Times {
    pub fn new(scale: Timescale) -> Self {
        Self { scale, stretches: Stretches::default() }
    }

    /// Appends times, which rise.
    pub fn extend(&mut self, times: &[Time], store: &Store) -> Result<()> {
        let base = times.first().map_or(0, |time| time.steps);
        let (steps, billionths): (Vec<u64>, Vec<u32>) =
            times.iter().map(|time| (time.steps - base, time.billionths)).unzip();
        let steps = store.put(Column::from_integers(&steps, None))?;
        let billionths = store.put(Column::from_integers(&billionths, None))?;
        self.stretches.push(times.len(), (base, [steps, billionths]));
        Ok(())
    }

    fn get(&self, instant: u64) -> Result<Option<Time>> {
        let Some(((base, [steps, billionths]), index)) = self.stretches.find(instant) else {
            return Ok(None);
        };
        let read = |chunk: &Chunk| {
            let int = chunk.load()?.value(index, Kind::Integer).and_then(|value| value.to_int());
            Ok(int.and_then(|int| u64::try_from(int).ok()).unwrap_or(0))
        };
        Ok(Some(Time { steps: base + read(steps)?, billionths: read(billionths)? as u32 }))
    }
}

/// The cells of a table's time column, as they were written.
#[derive(Clone, Debug, Default)]
pub struct Labels(Stretches<Chunk>);

impl Labels {
    /// Appends the labels in `lines`, each of which a newline ends.
    pub fn extend(&mut self, lines: &[u8], store: &Store) -> Result<()> {
        self.0
            .push(memchr::memchr_iter(b'\n', lines).count(), store.put(Column::from_integers(lines, None))?);
        Ok(())
    }

    fn get(&self, instant: u64) -> Result<Option<String>> {
        let Some((chunk, index)) = self.0.find(instant) else { return Ok(None) };
        let lines = chunk.load()?;
        let line = lines.values().bytes().split(|&byte| byte == b'\n').nth(index);
        Ok(line.filter(|line| !line.is_empty()).map(|line| String::from_utf8_lossy(line).into_owned()))
    }
}

/// Items that each cover a stretch of instants, with the instant at which each stretch ends.
#[derive(Clone, Debug)]
struct Stretches<T>(Vec<(u64, T)>);

impl<T> Default for Stretches<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Stretches<T> {
    fn push(&mut self, len: usize, item: T) {
        self.0.push((self.start(self.0.len()) + len as u64, item));
    }

    fn start(&self, position: usize) -> u64 {
        position.checked_sub(1).map_or(0, |before| self.0[before].0)
    }

    fn find(&self, instant: u64) -> Option<(&T, usize)> {
        let position = self.0.partition_point(|(end, _)| *end <= instant);
        Some((&self.0.get(position)?.1, (instant - self.start(position)) as usize))
    }
}
