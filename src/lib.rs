//! Mines invariants from simulation traces.
#![cfg_attr(not(feature = "unstable"), warn(missing_docs))]
#![allow(dead_code, unused_imports)]

mod audit;
mod bits;
mod candidate;
mod check;
mod cli;
mod engine;
mod error;
mod explain;
mod gpu;
mod inert;
mod infer;
mod invariant;
mod job;
mod logic;
mod mine;
mod parallel;
mod progress;
mod read;
mod report;
mod saved;
mod search;
mod simd;
mod spelling;
mod template;
#[cfg(test)]
mod testing;
mod trace;
mod value;
mod view;
mod wgsl;

pub use error::{Error, Result};

#[doc(hidden)]
pub use cli::main as run_command_line;

/// Internals, for the benchmarks and fuzz targets alone.
#[cfg(feature = "unstable")]
#[doc(hidden)]
pub mod unstable {
    macro_rules! open {
        ($($module:ident),*) => {$(
            pub mod $module {
                pub use crate::$module::*;
            }
        )*};
    }
    open!(audit, bits, candidate, engine, gpu, progress, read, template, trace, value, wgsl);
}
