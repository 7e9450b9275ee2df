//! Sets up a session for a table's body, and chooses the way to parse it.

use std::sync::Mutex;

use super::flight::{Flight, Room};
use super::kernels::Job;
use super::passage::Text;
use super::queue::{Queue, Times};
use super::resident::Resident;
use super::session::Session;
use super::stop::Stop;
use super::{flags, rows};
use crate::error::Result;
use crate::gpu::Gpu;
use crate::read::reader::Reader;
use crate::read::source::Source;
use crate::read::table::{Body, BodyParser, Cells, Layout, Outcome};

pub struct GpuParser {
    pub(super) gpu: Gpu,
    /// How many bytes of columns may stay on the device.
    pub(super) resident_bytes: u64,
    /// How much text goes up at a time, if not what suits the budget.
    pub passage_bytes: Option<usize>,
    /// How many passages are in flight, if not what suits the budget and the threads.
    pub passages: Option<usize>,
    /// Whether several passages are in flight while the host works.
    pub overlap: bool,
    pub(super) times: Mutex<Times>,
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

    pub(super) fn session<'a>(
        &self,
        queue: &'a Queue,
        reader: &'a Reader,
        body: &'a Body,
        text: &Text,
    ) -> Session<'a> {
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

    pub(super) fn cells(&self, session: &mut Session, text: &Text) -> Result<Cells, Stop> {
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
