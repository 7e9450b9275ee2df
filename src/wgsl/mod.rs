//! Generates kernels as WGSL text, and validates and translates them with naga.
