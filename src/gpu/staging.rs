//! The ring of mapped buffers that pages go up through.
//!
//! A new buffer costs an allocation, and a pass of zeros over it. One of the ring is mapped again as
//! soon as its copy is done, so the host fills one while the device empties the other.

use wgpu::BufferUsages as Usage;

use super::buffer::Buffer;
use super::device::{Gpu, lock};
use super::recording::Recording;
use crate::error::Result;

const RING_LENGTH: usize = 2;

impl Gpu {
    /// Has `fill` write the first `bytes` of `target`, and submits that copy after `recording`.
    /// Does nothing, and gives `false`, if there is no room.
    pub(super) fn stage(
        &self,
        mut recording: Recording,
        target: &Buffer,
        bytes: u64,
        fill: impl FnOnce(wgpu::WriteOnly<'_, [u8]>) -> Result<()>,
    ) -> Result<bool> {
        let Some(staging) = self.mapped_buffer(bytes)? else { return Ok(false) };
        let view = self.0.faults.guard(|| staging.get_mapped_range_mut(..))?;
        let mut view = view.map_err(|cause| self.0.faults.record(cause))?;
        fill(view.slice(..bytes as usize))?;
        drop(view);
        self.0.faults.guard(|| staging.unmap())?;

        recording.copy(&Buffer(staging.clone()), 0..bytes, target, 0);
        let mapping = self.submit_and_map(&recording, staging, wgpu::MapMode::Write)?;
        lock(&self.0.ring).push_back(mapping);
        Ok(true)
    }

    /// At least `bytes` that the host may write.
    fn mapped_buffer(&self, bytes: u64) -> Result<Option<wgpu::Buffer>> {
        let oldest = {
            let mut ring = lock(&self.0.ring);
            if ring.len() >= RING_LENGTH { ring.pop_front() } else { None }
        };
        if let Some(oldest) = oldest.filter(|oldest| oldest.size() >= bytes) {
            return self.wait_for(oldest).map(Some);
        }
        self.count(|counts| counts.staging_buffers += 1);
        self.allocate(
            with_slack(bytes).min(self.limits().buffer_bytes.max(bytes)),
            Usage::MAP_WRITE | Usage::COPY_SRC,
        )
    }
}

/// Up to a quarter more, so that the next page fits too if it is a little larger.
fn with_slack(bytes: u64) -> u64 {
    let step = (bytes.next_power_of_two() / 8).max(wgpu::MAP_ALIGNMENT);
    bytes.max(1).next_multiple_of(step)
}
