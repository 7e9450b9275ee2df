//! How the memory budgets and the adapter's limits are shared out.

use crate::gpu::{Gpu, Limits, Place};

/// Operations on quads: a fraction of a second on a weak GPU. Windows resets one after two.
pub const WORK_PER_SUBMISSION: u64 = 1 << 32;

/// The shortest span of a block: one packed quad.
pub const LEAST_SPAN: usize = 128;

/// The threads that a large card holds at once: 2,048 on each of 132 multiprocessors. wgpu does not tell
/// a card's size, and a smaller one loses little by taking them in several turns.
pub const HARDWARE_THREADS: u32 = 132 * 2048;
/// Some workgroups for each core of a software adapter.
const SOFTWARE_THREADS: u32 = 512;

#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Of one page. Two are in use at a time, each with its upload.
    pub page_bytes: u64,
    /// Of the pages that stay on the device for later scans.
    pub kept_bytes: u64,
    /// Of the candidates of one pass over the table.
    pub candidate_bytes: u64,
    /// Along each dimension of a dispatch. Compaction multiplies two such counts in 32 bits.
    pub workgroups: u32,
    /// As many as keep the whole device busy.
    pub threads: u32,
    pub buffer_bytes: u64,
}

impl Room {
    /// With less, a few columns or one bundle would not fit.
    const LEAST_BYTES: u64 = 1 << 14;

    pub fn of(gpu: &Gpu, host_budget: u64) -> Self {
        let device_budget = gpu.budget(host_budget);
        tracing::info!("{} MiB of memory on the GPU", device_budget >> 20);
        let threads = if gpu.is_software() { SOFTWARE_THREADS } else { HARDWARE_THREADS };
        Self { threads, ..Self::new(gpu.limits(), host_budget, device_budget) }
    }

    pub fn new(limits: Limits, host_budget: u64, device_budget: u64) -> Self {
        // Pages and candidates pass through the host's memory, but kept pages are on the device alone.
        let budget = host_budget.min(device_budget);
        let share = |bytes: u64, most: u64| bytes.clamp(Self::LEAST_BYTES, most).min(limits.buffer_bytes);
        Self {
            page_bytes: share(budget / 16, 64 << 20),
            kept_bytes: device_budget / 4,
            candidate_bytes: share(budget / 8, 256 << 20),
            workgroups: limits.workgroups.min(u16::MAX.into()),
            threads: HARDWARE_THREADS,
            buffer_bytes: limits.buffer_bytes,
        }
    }

    /// The workgroups of this many threads that fill the device.
    pub fn wanted_workgroups(&self, threads: u32) -> u32 {
        self.threads.div_ceil(threads)
    }

    /// The columns of one pass: a page must hold the shortest span of all, with masks and places.
    pub fn columns(&self) -> usize {
        let per_column = 8 * LEAST_SPAN as u64 + Place::ALIGNMENT + 32;
        (self.page_bytes.max(1 << 20).min(self.buffer_bytes) / per_column) as usize
    }

    /// Half as much, after the device refused an allocation, or `None` if there is no less.
    pub fn halved(self) -> Option<Self> {
        let half = |bytes: u64| (bytes / 2).max(Self::LEAST_BYTES).min(bytes);
        (self.page_bytes.max(self.candidate_bytes) > Self::LEAST_BYTES).then(|| Self {
            page_bytes: half(self.page_bytes),
            kept_bytes: self.kept_bytes.min(16 * self.page_bytes) / 2,
            candidate_bytes: half(self.candidate_bytes),
            buffer_bytes: half(self.buffer_bytes.min(self.page_bytes.max(self.candidate_bytes))),
            ..self
        })
    }
}
