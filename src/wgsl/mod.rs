//! Kernels as text: templates become WGSL here, and naga validates and translates it.

mod bulk;
mod class;
mod code;
mod formula;
mod integer;
mod real;
mod scan;
mod shader;
mod shape;
mod simulation;
mod translator;

pub use bulk::{BulkKernels, SieveInputs};
pub use class::{Bounds, Class, Lanes};
pub use formula::Formula;
#[cfg(feature = "unstable")]
pub use scan::{COLUMNS, formulas_source};
pub use scan::{ScanKernel, compaction, fingerprint, statistics};
pub use shader::{Shader, Target};
pub use shape::{Keep, Shape};
pub use simulation::SimulationKernels;
