//! What the reader of each format is given, what it gives back, and the errors that they share.

use super::options::{ReadOptions, Unknown};
use super::reset::Reset;
use crate::error::{Error, Result, bail};
use crate::progress::Progress;
use crate::trace::{Edge, Signal, Store, Trace};

/// Everything that reading needs besides the file.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    /// Names that formulas use. Each signal that is one of them, or ends in one after a dot, is
    /// read even if it is not selected. A name that matches nothing is no error here.
    pub named: &'a [String],
    /// Select nothing, so that only `named` signals are read.
    pub only_named: bool,
    /// With a clock, a reset between two edges becomes one of the trace's resets. Dropping the
    /// instants that are in reset is left to the caller. Its signals must be among `named`.
    pub reset: Option<Reset<'a>>,
    pub store: &'a Store,
    pub progress: &'a Progress,
}

/// What a file held.
#[derive(Debug, Default)]
pub struct Reading {
    /// One trace, or one per program point.
    pub traces: Vec<Trace>,
    pub warnings: Vec<String>,
    /// Whether kernels parsed the text.
    pub parsed_on_gpu: bool,
}

/// Under `--unknown fail`, names the first instant at which a value is unknown.
pub fn refuse_unknowns(reader: &Reader, trace: &Trace) -> Result<()> {
    if reader.options.unknown != Some(Unknown::Fail) {
        return Ok(());
    }
    for block in &trace.table.blocks {
        let mut firsts = Vec::new();
        for (signal, chunk) in
            trace.signals.iter().zip(&block.chunks).filter(|(_, chunk)| chunk.mask().is_some())
        {
            let column = chunk.load()?;
            firsts.extend((0..block.len).find(|&index| !column.is_known(index)).map(|index| (index, signal)));
        }
        if let Some((index, signal)) = firsts.into_iter().min_by_key(|(index, _)| *index) {
            let instant = block.start + index as u64;
            let time = trace.timeline.label(instant)?.map(|time| format!(" ({time})")).unwrap_or_default();
            bail!("{}: `{}` is unknown at instant {instant}{time}, {FAIL_IS_SET}", trace.path, signal.name);
        }
    }
    Ok(())
}

pub fn no_edge(file: &str, clock: &Signal, edge: Edge) -> Error {
    let which = if edge == Edge::Rising { "rising" } else { "falling" };
    Error::new(format!("{file}: the clock `{}` has no {which} edge, so there is no instant", clock.name))
}

pub const FAIL_IS_SET: &str = "which --unknown fail forbids";
