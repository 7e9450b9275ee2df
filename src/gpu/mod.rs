//! The device: adapters, buffers, pipelines and submissions. Nothing else talks to wgpu.

mod adapter;
mod buffer;
mod columns;
mod device;
mod fault;
mod memory;
mod page;
mod pipeline_cache;
mod recording;
mod staging;

pub use adapter::{Adapter, INSTALL_ADVICE, Limits, adapters, silence_loader};
pub use buffer::Buffer;
#[cfg(any(test, feature = "unstable"))]
pub use device::Options;
pub use device::{Gpu, Pipeline};
pub use fault::{Sabotage, silence_caught_panics};
pub use page::{Page, Piece, Place};
pub use pipeline_cache::cache_folder;
pub use recording::{Pending, Recording};
