//! The device, its buffers and dispatches: the only user of wgpu.
