//! What one trace, read with no clock, tells of a design: its clocks and their domains, its reset, its ports.

mod clocks;
mod crossings;
mod ports;
mod reset;

pub use clocks::Domains;

use itertools::Itertools;

use crate::bits;
use crate::error::{Result, bail};
use crate::job::Job;
use crate::read::{Input, ReadOptions, Reader};
use crate::trace::{Column, ColumnId, Edge, Trace};
use crate::value::Kind;

/// The timestamps that are looked at, from the start.
const TIMESTAMPS: u64 = 1 << 18;

/// The value of `--clock` or `--reset` that asks for a guess.
pub const AUTO: &str = "auto";

pub struct Preview {
    /// An instant for each timestamp, with the values that it left.
    trace: Trace,
    /// In steps of the timescale, or in rows of a table.
    times: Vec<u64>,
    edge: Edge,
}

impl Preview {
    /// Of the largest of `inputs`, which are at least one. `purpose` is the flag that needs it.
    pub fn read(job: &Job, inputs: &[Input], options: &ReadOptions, purpose: &str) -> Result<Self> {
        let rereadable = inputs.iter().filter(|input| input.length().is_some());
        let Some(input) = rereadable.max_by_key(|&input| (input.length(), input.name())) else {
            bail!("{purpose} reads a trace twice, which a pipe does not allow; save it to a file");
        };
        let edge = options.edge.unwrap_or_default();
        let options = ReadOptions {
            clocks: Vec::new(),
            signals: Vec::new(),
            exclude: Vec::new(),
            unknown: None,
            ..options.clone()
        };
        let reader = Reader {
            options: &options,
            named: &[],
            only_named: false,
            reset: None,
            store: &job.store,
            progress: &job.progress,
        };
        let Ok(trace) = reader.read_input(input, None)?.traces.into_iter().exactly_one() else {
            bail!("{}: {purpose} is for a waveform, and this is a program's trace", input.name().display());
        };
        let times = trace.timeline.steps(trace.table.instants().min(TIMESTAMPS))?;
        Ok(Self { trace, times, edge })
    }

    /// Whether a signal has this very name, or ends in it.
    pub fn has_signal(&self, name: &str) -> bool {
        !self.trace.names().matches(name).is_empty()
    }

    fn column(&self, signal: usize) -> Result<Column> {
        let whole = 0..self.times.len() as u64;
        self.trace.table.stretches(signal as ColumnId, std::slice::from_ref(&whole))
    }

    /// The instants, after the first, at which a column takes a new value or becomes known or unknown.
    fn changes(&self, column: &Column) -> Vec<usize> {
        let mut changes = column.changes();
        column
            .known()
            .into_iter()
            .for_each(|known| bits::include(&mut changes, &bits::flips(known.iter().copied()).collect_vec()));
        bits::ones(changes).filter(|at| (1..self.times.len()).contains(at)).collect()
    }

    /// The positions of the one-bit signals, outermost first.
    fn flags(&self) -> impl Iterator<Item = usize> {
        let signals = &self.trace.signals;
        let flags = signals.iter().positions(|signal| signal.kind == Kind::Boolean && !self.times.is_empty());
        flags.sorted_by_key(|&flag| (signals[flag].scope.len(), signals[flag].name.len()))
    }

    /// The same for signals with equal values, as the store keeps equal chunks once.
    fn identity(&self, signal: usize) -> Vec<u64> {
        self.trace.table.chunks(signal as ColumnId).map(|chunk| chunk.id()).collect()
    }
}
