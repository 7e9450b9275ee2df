//! Several traces as one table, their signals matched by name.

use dashu_base::{BitTest, UnsignedAbs};
use foldhash::HashMap;
use itertools::Itertools;

use crate::error::{Result, bail};
use crate::template::Scope;
use crate::trace::{
    Chunk, Column, ColumnId, Edge, LeftOut, Names, Shape, Signal, Store, Table, Timeline, Trace,
};
use crate::value::{Int, Kind, Value};

/// One trace's stretch of a recording.
#[derive(Debug)]
pub struct Part {
    pub path: String,
    pub start: u64,
    pub timeline: Timeline,
    /// The recording's signals that this trace lacks. They are unknown throughout it.
    pub missing: Vec<usize>,
}

/// The traces of one program point, or of a design, end to end. Signal `i` is column `i`.
#[derive(Debug)]
pub struct Recording {
    pub point: Option<String>,
    pub shape: Shape,
    pub signals: Vec<Signal>,
    pub table: Table,
    pub parts: Vec<Part>,
    /// The instants, rising, that `past` cannot reach back from. Each trace's first is one.
    pub gaps: Vec<u64>,
    pub clock: Option<(Signal, Edge)>,
    pub likely_clocks: Vec<String>,
    pub left_out: Vec<(String, LeftOut)>,
}

impl Recording {
    /// A recording for each program point, in order of appearance. `saved` gives the least kind of a name.
    pub fn group(traces: Vec<Trace>, saved: &HashMap<String, Kind>, store: &Store) -> Result<Vec<Self>> {
        let points = traces.iter().map(|trace| trace.point.clone()).unique().collect_vec();
        let mut by_point = traces.into_iter().into_group_map_by(|trace| trace.point.clone());
        points
            .iter()
            .filter_map(|point| by_point.remove(point))
            .map(|traces| Self::join(traces, saved, store))
            .collect()
    }

    fn join(traces: Vec<Trace>, saved: &HashMap<String, Kind>, store: &Store) -> Result<Self> {
        let (mut signals, mut positions): (Vec<Signal>, HashMap<&str, usize>) = Default::default();
        for signal in traces.iter().flat_map(|trace| &trace.signals) {
            let position = *positions.entry(&signal.name).or_insert(signals.len());
            match signals.get_mut(position) {
                Some(known) => {
                    known.kind = known.kind.max(signal.kind);
                    known.width = known.width.zip(signal.width).map(|(a, b)| a.max(b));
                    known.signed |= signal.signed;
                    known.mined |= signal.mined;
                }
                None => signals.push(Signal {
                    kind: saved.get(&signal.name).map_or(signal.kind, |&kind| signal.kind.max(kind)),
                    ..signal.clone()
                }),
            }
        }
        let mut table =
            Table { kinds: signals.iter().map(|signal| signal.kind).collect(), blocks: Vec::new() };
        let (mut parts, mut gaps) = (Vec::new(), Vec::new());
        for trace in &traces {
            let mut columns = vec![None; signals.len()];
            trace
                .signals
                .iter()
                .enumerate()
                .for_each(|(column, signal)| columns[positions[&*signal.name]] = Some(column));
            let start = table.instants();
            for block in &trace.table.blocks {
                let chunk = |(column, &kind): (&Option<usize>, &Kind)| match *column {
                    Some(column) if kind == Kind::Real && trace.signals[column].kind != Kind::Real => {
                        trace.chunk_as_reals(block, column, store)
                    }
                    Some(column) => Ok(block.chunks[column].clone()),
                    None => store.put(Column::unknown(block.len)),
                };
                let chunks: Vec<Chunk> = columns.iter().zip(&table.kinds).map(chunk).try_collect()?;
                table.push(block.len, chunks);
            }
            gaps.extend(std::iter::once(&0).chain(&trace.gaps).map(|gap| start + gap));
            let missing = columns.iter().positions(Option::is_none).collect();
            parts.push(Part { path: trace.path.clone(), start, timeline: trace.timeline.clone(), missing });
        }
        for (column, signal) in signals.iter().enumerate().filter(|_| traces.len() > 1) {
            if let Some((Value::Int(low), Value::Int(high))) = table.summary(column as ColumnId).range
                && low < Int::ZERO
                && i64::try_from(&high).is_err()
            {
                bail!(
                    "`{}` is {low} in one trace and {high} in another, and no 64-bit type holds both",
                    signal.name
                );
            }
        }
        let Some(Trace { point, shape, clock, likely_clocks, left_out, .. }) = traces.into_iter().next()
        else {
            bail!("there is no trace")
        };
        Ok(Self { point, shape, signals, table, parts, gaps, clock, likely_clocks, left_out })
    }

    /// The declared width, or else the fewest bits that hold the signal's values.
    pub fn width(&self, signal: usize) -> u32 {
        let needed = || match self.table.summary(signal as ColumnId).range {
            Some((Value::Int(low), Value::Int(high))) if low < Int::ZERO => {
                (!low).max(high).unsigned_abs().bit_len() + 1
            }
            Some((_, Value::Int(high))) => high.unsigned_abs().bit_len().max(1),
            _ => 1,
        };
        self.signals[signal].width.unwrap_or_else(|| needed() as u32)
    }

    /// The trace that an instant belongs to, and its number there.
    pub fn locate(&self, instant: u64) -> (&Part, u64) {
        let part = &self.parts[self.parts.partition_point(|part| part.start <= instant) - 1];
        (part, instant - part.start)
    }

    pub fn scope(&self) -> SignalScope<'_> {
        let all = self
            .signals
            .iter()
            .map(|signal| &*signal.name)
            .chain(self.left_out.iter().map(|(name, _)| &**name));
        SignalScope { recording: self, all: Names::new(all) }
    }
}

/// A recording's signals, as formulas name them.
pub struct SignalScope<'a> {
    recording: &'a Recording,
    /// The recording's signals, then those that were left out.
    all: Names<'a>,
}

impl<'a> SignalScope<'a> {
    /// The shortest name that means this signal whatever is selected.
    pub fn short_name(&self, signal: usize) -> &'a str {
        self.all.shortest(signal)
    }
}

impl Scope for SignalScope<'_> {
    fn knows(&self, name: &str) -> bool {
        !self.all.matches(name).is_empty()
    }

    fn find(&self, name: &str) -> Result<(usize, Kind), String> {
        let Recording { signals, left_out, .. } = self.recording;
        let position = self.all.find(name)?;
        let Some((name, reason)) = position.checked_sub(signals.len()).map(|position| &left_out[position])
        else {
            return Ok((position, signals[position].kind));
        };
        let reason = match reason {
            LeftOut::Clock => "it is the clock",
            LeftOut::TooWide => "it is wider than 64 bits; --split-wide reads it as slices",
            LeftOut::Text => "it holds text",
            _ => "it has no value to mine",
        };
        Err(format!("`{name}` cannot be used: {reason}"))
    }
}
