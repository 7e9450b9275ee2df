//! Handles on memory of the device.

use std::collections::VecDeque;
use std::sync::mpsc;

/// Device memory, zero at first, that a kernel can bind in any way. Clones share it.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer(pub(super) wgpu::Buffer);

impl Buffer {
    pub fn size(&self) -> u64 {
        self.0.size()
    }
}

/// A buffer that the host can use once a submission is done.
#[derive(Debug)]
pub(super) struct Mapping {
    pub buffer: wgpu::Buffer,
    pub submission: Option<wgpu::SubmissionIndex>,
    pub mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    pub fn size(&self) -> u64 {
        self.buffer.size()
    }
}

/// The staging buffers that no thread is filling, the one that was submitted first in front.
pub(super) type Ring = VecDeque<Mapping>;
