//! The device: adapters, buffers, pipelines and submissions. Nothing else talks to wgpu.

mod adapter;
mod columns;
mod device;
mod fault;
mod recording;

pub use adapter::{Adapter, AdapterKind, INSTALL_ADVICE, Limits, adapters, silence_loader};
pub use columns::{Page, Piece, Place};
pub use device::{Buffer, Gpu, Options, Pipeline};
pub use fault::Sabotage;
pub use recording::{Pending, Recording};
