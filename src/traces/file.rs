//! One file of a run, which is either held from round to round or read again for each.
//!
//! A held trace's columns spill when memory is short, but its names and its index of chunks never do.
//! So only as many traces are held as those allow, and memory does not grow with the number of files.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::derive::View;
use crate::error::{Result, bail};
use crate::read::Input;
use crate::trace::{ColumnId, Store, Trace};

/// About what stays in memory of each chunk, together with the chunks that are derived from it.
const BYTES_PER_CHUNK: u64 = 768;
/// Likewise of each signal, besides its name.
const BYTES_PER_NAME: u64 = 160;
/// Files are quickly read again if they are small, so beyond this only large ones are held.
const HELD_OF_SMALL_FILES: u64 = 8 << 20;
/// A file is large if it has this many bytes for each byte that holding it costs.
const LARGE: u64 = 8;

/// A plain file's length, and when it was last written.
pub type Stamp = (u64, Option<SystemTime>);

#[derive(Serialize, Deserialize)]
pub struct File {
    /// What messages call it.
    pub name: String,
    /// Its place among the files that the user gave.
    pub position: usize,
    /// A hash of what its columns hold.
    pub digest: u64,
    pub instants: u64,
    /// Its program points, and how many signals each has.
    points: Vec<(Option<String>, usize)>,
    /// A pipe has none, nor has a table in memory.
    stamp: Option<Stamp>,
    /// Each machine holds files of its own.
    #[serde(skip)]
    pub held: Option<Held>,
}

pub struct Held {
    traces: Vec<(Trace, OnceLock<Arc<View>>)>,
    store: Arc<Store>,
}

/// Decides which files are held.
pub struct Shelf {
    store: Arc<Store>,
    /// The memory that the held files cost, besides their columns.
    bytes: u64,
    is_full: bool,
}

impl Shelf {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, bytes: 0, is_full: false }
    }

    /// The store to read a file into. One that will not be held gets its own, so that its spill goes with it.
    pub fn store_for(&self, input: &Input) -> Arc<Store> {
        if self.is_full && stamp(input).is_some() {
            passing_store(self.store.budget())
        } else {
            self.store.clone()
        }
    }

    pub fn file(&mut self, input: &Input, position: usize, traces: Vec<Trace>, store: Arc<Store>) -> File {
        let name =
            traces.first().map_or_else(|| input.name().display().to_string(), |trace| trace.path.clone());
        let digest = digest(&traces);
        let instants = traces.iter().map(|trace| trace.table.instants()).sum();
        let points = traces.iter().map(|trace| (trace.point.clone(), trace.signals.len())).collect();

        let cost: u64 = traces.iter().map(holding_cost).sum();
        // A pipe cannot be read again, and has no stamp.
        let stamp = stamp(input);
        let may_go = stamp.filter(|_| self.bytes > 0);
        if let Some((length, _)) = may_go {
            // Each program point has rounds of its own, and would read the whole file for each.
            let is_costly_to_read = length >= LARGE * cost || traces.len() > 1;
            let room = if is_costly_to_read { u64::MAX } else { HELD_OF_SMALL_FILES };
            self.is_full |= self.bytes + cost > room.min(self.store.budget() / 8);
        }
        let held = (may_go.is_none() || !self.is_full).then(|| {
            self.bytes += cost.max(1);
            Held { traces: traces.into_iter().map(|trace| (trace, OnceLock::new())).collect(), store }
        });
        File { name, position, digest, instants, points, stamp, held }
    }
}

impl File {
    /// How many signals it has at a program point, if it gets there.
    pub fn signals(&self, point: &Option<String>) -> Option<usize> {
        self.points.iter().find(|(own, _)| own == point).map(|&(_, signals)| signals)
    }

    /// The view that `make` gives of its trace at a program point. `read` reads `input` again.
    pub fn view(
        &self,
        input: &Input,
        point: &Option<String>,
        budget: u64,
        read: impl FnOnce(&Store) -> Result<Vec<Trace>>,
        make: impl FnOnce(&Trace, Arc<Store>) -> Result<View>,
    ) -> Result<Option<Arc<View>>> {
        let Some(index) = self.points.iter().position(|(own, _)| own == point) else { return Ok(None) };
        match &self.held {
            Some(Held { traces, store }) => {
                let (trace, view) = &traces[index];
                if view.get().is_none() {
                    _ = view.set(Arc::new(make(trace, store.clone())?));
                }
                Ok(view.get().cloned())
            }
            None => {
                let store = passing_store(budget);
                let traces = read(&store)?;
                // What earlier rounds found of the old content might be false of the new.
                if stamp(input) != self.stamp || digest(&traces) != self.digest {
                    bail!("{}: the file changed while it was in use", self.name);
                }
                Ok(Some(Arc::new(make(&traces[index], store)?)))
            }
        }
    }
}

/// For one file that is not held, beside those that are.
fn passing_store(budget: u64) -> Arc<Store> {
    Arc::new(Store::new(budget / 2))
}

pub fn stamp(input: &Input) -> Option<Stamp> {
    let path = input.path()?;
    // Some systems let a name under /dev stand for an open file, which keeps its place between readings.
    let is_stream = path == Path::new("-") || path.starts_with("/dev/fd") || path == Path::new("/dev/stdin");
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file() && !is_stream)?;
    Some((metadata.len(), metadata.modified().ok()))
}

fn holding_cost(trace: &Trace) -> u64 {
    let names =
        trace.signals.iter().map(|signal| &signal.name).chain(trace.left_out.iter().map(|(name, _)| name));
    let chunks = (trace.table.blocks.len() * trace.signals.len()) as u64;
    chunks * BYTES_PER_CHUNK + names.map(|name| name.len() as u64 + BYTES_PER_NAME).sum::<u64>()
}

/// It does not depend on how the traces were cut into blocks.
fn digest(traces: &[Trace]) -> u64 {
    let mut hasher = Xxh3::new();
    for trace in traces {
        (&trace.point, trace.table.instants()).hash(&mut hasher);
        for column in 0..trace.signals.len() as ColumnId {
            let summary = trace.table.summary(column);
            (summary.known, summary.range).hash(&mut hasher);
        }
    }
    hasher.finish()
}
