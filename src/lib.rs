//! Mines invariants from simulation traces, and checks later runs against them.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let trace = folder.path().join("adder.csv");
//! std::fs::write(&trace, "a,b,sum\n1,2,3\n7,5,12\n20,2,22\n")?;
//!
//! let options = mangrove::Options::default().templates("nVar0 == nVar1 + nVar2").keep(mangrove::Keep::All);
//! let invariants = mangrove::mine(&[&trace], &options)?;
//! assert_eq!(invariants[0].formula, "sum == a + b");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The `mangrove` command does all this and more; its manual is in the repository's `docs/`.
#![cfg_attr(not(feature = "unstable"), warn(missing_docs))]

mod api;
mod audit;
mod binding;
mod bits;
mod check;
mod cli;
mod cluster;
mod derive;
mod diff;
mod engine;
mod error;
mod explain;
mod gpu;
mod inert;
mod infer;
mod job;
mod learn;
mod ledger;
mod list;
mod logic;
mod mine;
mod naming;
mod netlist;
mod parallel;
mod policy;
mod preview;
mod progress;
mod propose;
mod prove;
mod read;
mod report;
mod round;
mod schema;
mod score;
mod select;
mod simd;
mod space;
mod speed;
mod survey;
mod template;
#[cfg(test)]
mod testing;
mod text;
mod tier;
mod trace;
mod traces;
mod trial;
mod update;
mod value;
mod wgsl;

pub use api::{Invariant, Options, Violation, check, mine};
pub use error::{Error, Result};
pub use job::Processor;
pub use list::Keep;
pub use tier::Tier;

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
    open!(audit, binding, bits, engine, gpu, progress, read, template, trace, value, wgsl);
}
