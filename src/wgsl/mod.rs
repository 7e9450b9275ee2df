//! Kernels as text: templates become WGSL here, and naga validates and translates it.

mod shader;

pub use shader::{Shader, Target};
