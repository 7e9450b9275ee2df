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
//! A [`List`] can be saved, loaded and checked, and a [`Table`] is a trace that needs no file:
//!
//! ```
//! use mangrove::{List, Options, Report, Table};
//!
//! let run = |name: &str, levels: [i32; 3]| Table::new(name).integers("level", levels.map(Some));
//! let options = Options::from_flags(["--templates", "nVar0 <= const0", "--keep", "all"])?;
//! let list = List::mine([run("good", [2, 8, 5])], &options)?;
//! assert_eq!(list.invariants()[0].formula, "level <= 8");
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("levels.txt");
//! list.save(&path)?;
//! let report = Report::check([run("bad", [7, 8, 9])], &[List::load(&path)?], &Options::default())?;
//! assert!(!report.is_ok());
//! assert_eq!(report.violations[0].instant, 2);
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
mod drafts;
mod engine;
mod error;
mod explain;
mod gpu;
mod inert;
mod infer;
mod job;
mod launcher;
mod learn;
mod ledger;
mod list;
mod logic;
mod mine;
mod naming;
mod netlist;
mod output;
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

pub use api::{Invariant, List, Options, Report, Table, Trace, Violation, check, mine};
pub use error::{Error, Result};
pub use job::Processor;
pub use list::{Keep, Proof};
pub use progress::Watcher;
pub use tier::Tier;

#[doc(hidden)]
pub use cli::main as run_command_line;

/// For the Python package, which has the `mangrove` command inside another program.
#[doc(hidden)]
pub mod embedded {
    pub use crate::cli::run_arguments;
    pub use crate::launcher::set_launcher;
}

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
