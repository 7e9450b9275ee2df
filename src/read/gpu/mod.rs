//! Parses the body of a table with kernels.
//!
//! Text goes up a *passage* at a time. [`tokenize`] brings back each passage's [`tokens`], and
//! [`rows`] makes blocks of them. A file of booleans at a fixed stride takes the shortcut in
//! [`flags`].

mod flags;
mod kernels;
mod passage;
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
use session::Times;
pub use specimens::specimens;

use super::table::{Body, BodyParser, Cells, Layout, Outcome};
use super::{Reader, Source};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use passage::Text;
use session::Session;

/// Long enough to hide a round trip to the device, and short enough for a processor's cache.
const PASSAGE_BYTES: u64 = 2 << 20;
/// Two passages are under way at once, and each byte may be a token of 12 bytes in several places.
const BUDGET_PER_BYTE: u64 = 256;

pub struct GpuParser {
    gpu: Gpu,
    /// How many bytes of columns may stay on the device.
    resident_bytes: u64,
    /// How much text goes up at a time, if not what suits the budget.
    pub passage_bytes: Option<usize>,
    /// Whether the host works while the device does.
    pub overlap: bool,
    times: Mutex<Times>,
}

impl GpuParser {
    pub fn new(gpu: &Gpu) -> Self {
        let times = Mutex::default();
        Self { gpu: gpu.clone(), resident_bytes: 0, passage_bytes: None, overlap: true, times }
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
        let affordable = (reader.store.budget() / BUDGET_PER_BYTE).clamp(32 << 10, PASSAGE_BYTES);
        let passage_bytes = self.passage_bytes.unwrap_or(affordable as usize);
        tracing::info!("parsing {} on {}, {passage_bytes} bytes at a time", source.name, self.gpu.name());
        let mut session = Session::new(self, reader, body, passage_bytes);
        let cells = self.cells(&mut session, &Text { name: &source.name, file, range });
        tracing::debug!("the parser waited for {:?}", session.times);
        if let Ok(mut times) = self.times.lock() {
            *times = session.times;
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
