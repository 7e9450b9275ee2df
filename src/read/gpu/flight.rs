//! How long the passages are, and how several of them are kept in flight.

use std::collections::VecDeque;
use std::thread;

use super::kernels::TILE_BYTES;
use super::stop::Stop;
use crate::error::Error;
use crate::gpu::Limits;
use crate::read::limits::TOKEN;

/// A byte of text may be a token of 12 bytes on the device, on its way back and on the host.
const BUDGET_PER_BYTE: u64 = 128;
/// Likewise in the largest buffer: a word for the token, and one for the padding of its column.
const BUFFER_PER_BYTE: u64 = 8;
/// However small the budget is.
const LEAST_BYTES: u64 = 32 << 10;
/// Long enough to hide a round trip to the device, and short enough for a processor's cache.
const CACHED_BYTES: u64 = 2 << 20;
/// A passage gives each of 1,024 workgroups a tile. A longer one could hold a token that is past the limit.
const MOST_BYTES: u64 = TOKEN as u64;
/// Each has a thread that copies its text and its values. This many can fill the bus to a card.
const MOST_PASSAGES: u64 = 8;

/// What bounds a file's passages.
pub struct Room {
    pub text_bytes: u64,
    /// The host's or the device's, whichever is less.
    pub budget: u64,
    pub threads: usize,
    pub limits: Limits,
    /// Whether the kernels run on the host's own cores.
    pub is_software: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flight {
    pub passage_bytes: usize,
    /// How many are in flight, besides the one that the host makes columns of. With none, nothing overlaps.
    pub passages: usize,
}

/// The most text that a dispatch can take on such an adapter, whatever it holds.
pub fn longest_passage(limits: Limits) -> u64 {
    (limits.buffer_bytes / BUFFER_PER_BYTE).min(u64::from(limits.workgroups) * TILE_BYTES as u64)
}

impl Flight {
    pub fn within(room: &Room) -> Self {
        let affordable = room.budget / BUDGET_PER_BYTE;
        let wanted = (room.threads as u64).clamp(2, MOST_PASSAGES);
        // A small budget is better spent on a few passages of some length than on many short ones.
        let passages = wanted.min(affordable / CACHED_BYTES).max(1);
        let held = passages + 1;
        // A short file is still shared out among the threads.
        let useful = room.text_bytes.div_ceil(held).max(CACHED_BYTES);
        let most = if room.is_software { CACHED_BYTES } else { MOST_BYTES };
        let bytes =
            (affordable / held).min(useful).clamp(LEAST_BYTES, most).min(longest_passage(room.limits));
        Self { passage_bytes: bytes as usize, passages: passages as usize }
    }

    /// Runs `work` on each task, on threads of their own as they mostly wait, and gives `absorb` the
    /// results in order. The first task in that order to fail gives the error.
    pub fn run<T: Send, R: Send>(
        self,
        mut tasks: impl Iterator<Item = T>,
        work: impl Fn(T) -> Result<R, Stop> + Sync,
        mut absorb: impl FnMut(R) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        if self.passages == 0 {
            return tasks.try_for_each(|task| absorb(work(task)?));
        }
        let work = &work;
        thread::scope(|scope| {
            let mut flying = VecDeque::new();
            let mut landed = None;
            loop {
                // The next passage takes off before the host turns to the one that has landed.
                for task in tasks.by_ref().take(self.passages - flying.len()) {
                    let thread = thread::Builder::new().spawn_scoped(scope, move || work(task));
                    let refusal =
                        |cause| Error::new(format!("cannot start a thread for the GPU parser: {cause}"));
                    flying.push_back(thread.map_err(refusal)?);
                }
                landed.take().map(&mut absorb).transpose()?;
                let Some(oldest) = flying.pop_front() else { return Ok(()) };
                landed = Some(oldest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn passages_suit_the_budget_the_adapter_and_the_file() {
        let card = || Room {
            text_bytes: 2 << 30,
            budget: 64 << 30,
            threads: 16,
            limits: Limits::default(),
            is_software: false,
        };
        let cases = [
            (card(), 16 << 20, 8),
            (Room { threads: 1, ..card() }, 16 << 20, 2),
            (Room { text_bytes: 36 << 20, ..card() }, 4 << 20, 8),
            (Room { budget: 256 << 20, ..card() }, 1 << 20, 1),
            (Room { budget: 0, ..card() }, 32 << 10, 1),
            (Room { limits: Limits { buffer_bytes: 8 << 20, ..Limits::default() }, ..card() }, 1 << 20, 8),
            (Room { limits: Limits { workgroups: 64, ..Limits::default() }, ..card() }, 1 << 20, 8),
            (Room { is_software: true, ..card() }, 2 << 20, 8),
        ];
        for (room, passage_bytes, passages) in cases {
            assert_eq!(Flight::within(&room), Flight { passage_bytes, passages });
        }
    }

    #[test]
    fn as_many_tasks_as_allowed_are_in_flight_and_land_in_order() {
        let flight = Flight { passage_bytes: 1, passages: 4 };
        let together = Barrier::new(flight.passages);
        let started = AtomicUsize::new(0);
        let work = |task: usize| {
            started.fetch_add(1, SeqCst);
            if task < flight.passages {
                together.wait();
            }
            if task < 20 { Ok(task) } else { Err(if task == 20 { Stop::Malformed } else { Stop::NoRoom }) }
        };
        let mut landed = Vec::new();
        let outcome = flight.run(0..30, work, |task| {
            assert!(started.load(SeqCst) <= task + 1 + flight.passages);
            landed.push(task);
            Ok(())
        });
        assert!(matches!(outcome, Err(Stop::Malformed)));
        assert_eq!(landed, Vec::from_iter(0..20));
    }
}
