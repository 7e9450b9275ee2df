//! How the memory budget and the adapter's limits are shared out.

use crate::gpu::{Limits, Place};

/// Operations on quads: a fraction of a second on a weak GPU. Windows resets one after two.
pub const WORK_PER_SUBMISSION: u64 = 1 << 32;

/// The shortest span of a block: one packed quad.
pub const LEAST_SPAN: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Of one page. Two are in use at a time, each with its upload.
    pub page_bytes: u64,
    /// Of the pages that stay on the device for later scans.
    pub kept_bytes: u64,
    /// Of the candidates of one pass over the table.
    pub candidate_bytes: u64,
    pub workgroups: u32,
    pub buffer_bytes: u64,
}

impl Room {
    /// With less, a few columns or one bundle would not fit.
    const LEAST_BYTES: u64 = 1 << 14;

    pub fn new(limits: Limits, budget: u64) -> Self {
        let share = |bytes: u64, most: u64| bytes.clamp(Self::LEAST_BYTES, most).min(limits.buffer_bytes);
        Self {
            page_bytes: share(budget / 16, 64 << 20),
            kept_bytes: budget / 4,
            candidate_bytes: share(budget / 8, 256 << 20),
            workgroups: limits.workgroups,
            buffer_bytes: limits.buffer_bytes,
        }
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
