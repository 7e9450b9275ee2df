//! Worksheets, steps and siftings on the device, with the kernels of `shaders/bulk/`.
//!
//! Each kernel gets a planted case beside its first real work. Work that is too small to repay a round trip
//! or a compilation stays on the CPU, and so does what the device has no room for. The answers are the same.

mod atlas;
mod check;
mod counting;
mod device;
mod planted;
mod ranking;
mod sheet;
mod sifting;
mod specimen;
mod task;
#[cfg(test)]
mod tests;

pub use check::{counts, sieve, steps};
pub use specimen::specimens;

use self::counting::Counting;
use self::device::{Device, Stop};
use self::ranking::Ranking;
use self::sifting::Sieve;
use crate::engine::Cpu;
use crate::engine::bulk::{Bulk, Ranker, Rows, Sifting, Stretch, Worksheet};
use crate::error::Result;
use crate::gpu::Gpu;

/// Candidates in one worksheet: some 40 MB of sets, and threads enough for a large card.
const WORKSHEET_SIZE: usize = 8192;

/// The least work that goes to the device.
#[derive(Clone, Copy)]
struct Least {
    /// Words of answers times instants, for the worksheets of a stretch.
    counts: usize,
    /// Bindings times instants, for a formula of a worksheet to get a kernel.
    evaluations: usize,
    /// Words in the rows of conditions.
    conditions: usize,
    /// Of a dictionary, for it to get a kernel.
    bindings: f64,
}

impl Least {
    /// About what takes the CPU a millisecond or more, each time that it is asked.
    const USUAL: Self = Self { counts: 1 << 24, evaluations: 1 << 19, conditions: 1 << 17, bindings: 100_000.0 };
    const NONE: Self = Self { counts: 0, evaluations: 0, conditions: 0, bindings: 0.0 };
}

pub struct GpuBulk {
    device: Device,
    least: Least,
    counting: Counting,
    ranking: Ranking,
    sieve: Sieve,
}

impl GpuBulk {
    pub fn new(gpu: Gpu) -> Self {
        Self::taking(gpu, Least::USUAL)
    }

    fn taking(gpu: Gpu, least: Least) -> Self {
        let device = Device::new(gpu);
        Self { device, least, counting: Counting::default(), ranking: Ranking::default(), sieve: Sieve::default() }
    }
}

/// `None` if the work is left to the CPU.
fn settled<T>(attempt: Result<T, Stop>, work: &str) -> Result<Option<T>> {
    match attempt {
        Ok(found) => Ok(Some(found)),
        Err(Stop::Fault(error)) => Err(error),
        Err(Stop::Unfit(reason)) => {
            tracing::info!("the CPU takes {work}: {reason}");
            Ok(None)
        }
    }
}

impl Bulk for GpuBulk {
    fn worksheet_size(&self) -> usize {
        WORKSHEET_SIZE
    }

    fn count(&self, stretch: Stretch<'_>, worksheets: &[Worksheet]) -> Result<Vec<Vec<u32>>> {
        let words: usize = worksheets.iter().map(|worksheet| worksheet.answer_words).sum();
        if words * stretch.len < self.least.counts {
            return Cpu.count(stretch, worksheets);
        }
        let attempt = self.counting.answers(&self.device, stretch, worksheets, self.least.evaluations);
        settled(attempt, "some worksheets")?.map_or_else(|| Cpu.count(stretch, worksheets), Ok)
    }

    fn with_ranker(&self, rows: &Rows, work: &mut (dyn FnMut(&dyn Ranker) + Send)) -> Result<()> {
        let is_done = rows.bits.len() >= self.least.conditions
            && settled(self.ranking.with_ranker(&self.device, rows, work), "a search for guards")?.is_some();
        if is_done { Ok(()) } else { Cpu.with_ranker(rows, work) }
    }

    fn sifts(&self, bindings: f64) -> bool {
        bindings >= self.least.bindings
    }

    fn sift(&self, sifting: &Sifting<'_>) -> Result<Option<Vec<u32>>> {
        settled(self.sieve.survivors(&self.device, sifting), "a task of the sieve")
    }
}
