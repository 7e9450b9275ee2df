//! What lasts through one file's parsing.

use super::flight::Flight;
use super::kernels::{self, Job};
use super::queue::Queue;
use super::resident::Resident;
use super::stop::Stop;
use crate::read::reader::Reader;
use crate::read::table::Body;

pub struct Session<'a> {
    pub queue: &'a Queue,
    pub reader: &'a Reader<'a>,
    pub body: &'a Body<'a>,
    pub job: Job,
    pub flight: Flight,
    pub resident: Resident,
}

impl Session<'_> {
    /// Repeats `attempt`, which must resume where it stopped, with ever shorter passages while the
    /// device lacks room.
    pub fn shrinking<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        loop {
            match attempt(self) {
                Err(Stop::NoRoom) if self.flight.passage_bytes > kernels::TILE_BYTES / 16 => {
                    self.flight.passage_bytes /= 2;
                    self.queue.free_scratch();
                    self.resident.give_up(&self.queue.gpu);
                    tracing::info!(
                        "the device is full, so text goes up {} bytes at a time",
                        self.flight.passage_bytes
                    );
                }
                outcome => return outcome,
            }
        }
    }
}
