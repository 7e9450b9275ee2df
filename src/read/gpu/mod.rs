//! Parses the body of a table with kernels.
//!
//! Text goes up in *passages*, several of which are in [`flight`]. [`tokenize`] brings back each passage's [`tokens`], and
//! [`rows`] makes blocks of them. A file of booleans at a fixed stride takes the shortcut in
//! [`flags`].

mod census;
mod flags;
mod flight;
mod kernels;
mod passage;
mod queue;
mod resident;
mod rows;
mod self_test;
mod session;
mod specimens;
#[cfg(test)]
mod tests;
mod tokenize;
mod tokens;

use std::sync::Mutex;

pub use self_test::self_test;
pub use specimens::specimens;

use super::table::{Body, BodyParser, Cells, Layout, Outcome};
use super::{Reader, Source};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use flight::{Flight, Room};
use kernels::Job;
use passage::Text;
use queue::{Queue, Times};
use resident::Resident;
use session::Session;

pub struct GpuParser {
    gpu: Gpu,
    /// How many bytes of columns may stay on the device.
    resident_bytes: u64,
    /// How much text goes up at a time, if not what suits the budget.
    pub passage_bytes: Option<usize>,
    /// How many passages are in flight, if not what suits the budget and the threads.
    pub passages: Option<usize>,
    /// Whether several passages are in flight while the host works.
    pub overlap: bool,
    times: Mutex<Times>,
}

impl GpuParser {
    pub fn new(gpu: &Gpu) -> Self {
        let times = Mutex::default();
        Self {
            gpu: gpu.clone(),
            resident_bytes: 0,
            passage_bytes: None,
            passages: None,
            overlap: true,
            times,
        }
    }

    /// Leaves up to `budget` bytes of packed columns on the device, for the engine.
    pub fn keeping_columns(self, budget: u64) -> Self {
        Self { resident_bytes: budget, ..self }
    }

    /// Where the host's time went since the last call. Without overlap, that is each stage's cost.
    #[cfg(feature = "unstable")]
    pub fn take_times(&self) -> Times {
        self.times.lock().map(|mut times| std::mem::take(&mut *times)).unwrap_or_default()
    }

    fn session<'a>(&self, queue: &'a Queue, reader: &'a Reader, body: &'a Body, text: &Text) -> Session<'a> {
        let budget = reader.store.budget();
        let suitable = Flight::within(&Room {
            text_bytes: text.range.end - text.range.start,
            budget: budget.min(self.gpu.budget(budget)),
            threads: rayon::current_num_threads(),
            limits: self.gpu.limits(),
            is_software: self.gpu.is_software(),
        });
        let flight = Flight {
            passage_bytes: self.passage_bytes.unwrap_or(suitable.passage_bytes),
            passages: if self.overlap { self.passages.unwrap_or(suitable.passages) } else { 0 },
        };
        let job = Job::new(body.layout, body.notation);
        Session { queue, reader, body, job, flight, resident: Resident::new(self.resident_bytes) }
    }

    fn cells(&self, session: &mut Session, text: &Text) -> Result<Cells, Stop> {
        if let Layout::Mangrove { signals, instants } = session.body.layout
            && let Some(cells) = flags::parse(session, text, signals, instants)?
        {
            return Ok(cells);
        }
        rows::parse(session, text)
    }
}

impl BodyParser for GpuParser {
    fn parse(&self, reader: &Reader, body: &Body, source: &Source) -> Result<Outcome> {
        let Some((file, range)) = source.file() else {
            return Ok(Outcome::Declined("it is a stream".into()));
        };
        let text = Text { name: &source.name, file, range };
        let queue = Queue::new(&self.gpu, self.overlap);
        let mut session = self.session(&queue, reader, body, &text);
        let Flight { passage_bytes, passages } = session.flight;
        tracing::info!(
            "parsing {} on {}, {passage_bytes} bytes at a time, with {passages} in flight",
            source.name,
            self.gpu.name()
        );
        let cells = self.cells(&mut session, &text);
        tracing::debug!("the parser waited for {:?}", queue.times());
        if let Ok(mut times) = self.times.lock() {
            *times = queue.times();
        }
        match cells {
            Ok(cells) => Ok(Outcome::Parsed(cells)),
            Err(Stop::Malformed) => Ok(Outcome::Malformed),
            Err(Stop::Declined(reason)) => Ok(Outcome::Declined(reason.into())),
            Err(Stop::NoRoom) => Ok(Outcome::Declined("the device has no room for a piece of it".into())),
            Err(Stop::Failed(error)) => Err(error),
        }
    }
}

/// Why parsing does not go on.
#[derive(Debug)]
enum Stop {
    Malformed,
    Declined(&'static str),
    /// An allocation on the device failed, so that shorter passages are worth a try.
    NoRoom,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
