//! Kernels as text: templates become WGSL here, and naga validates and translates it.

mod class;
mod code;
mod formula;
mod integer;
mod real;
mod scan;
mod shader;
mod shape;

pub use class::{Bounds, Class, Lanes};
pub use formula::Formula;
pub use scan::{COLUMNS, SCAN, ScanKernel, compaction, statistics};
pub use shader::{Shader, Target};
pub use shape::{Keep, Shape};
