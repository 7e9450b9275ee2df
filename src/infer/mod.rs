//! Finds the candidates that hold, while leaving few for a pass over the whole traces.
//!
//! The sieve refutes nearly all false candidates on a sample. Constants are fitted, and intervals decide
//! many of the survivors. Most of the rest follow from the few that an engine then scans.

mod fit;
mod sample;
mod scan;
mod search;
mod settle;
mod sieve;

pub use fit::{Problem, fit_constants};
pub use sample::{Overview, Pool, gather};
pub use scan::{Scanner, Tally};
pub use search::{Limits, Samples, Search};

use rayon::prelude::*;

use crate::error::Result;
use crate::round::Tables;
use crate::space::{Candidate, Space};
use crate::template::Interval;

/// How the survivors of the sieve are decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The engine scans them all, as a check on the other methods.
    Exhaustive,
    /// The engine scans those that ranges do not decide.
    Scan,
    /// It scans only those that the rest follow from. That pays if most do, and the traces are long.
    Prove,
}

/// Decides candidates on all the traces.
pub struct Inference<'a> {
    pub space: &'a Space,
    pub tables: &'a dyn Tables,
    /// The range of each column.
    pub ranges: &'a [Interval],
    pub method: Method,
}

impl Inference<'_> {
    /// Those of `candidates` that hold wherever their signals are known, with their constants.
    pub fn holding(&self, scanner: &mut Scanner<'_>, candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let space = self.space;
        let lacks_constants = |candidate: &Candidate| {
            space.dictionary(candidate).typed.fit.is_some() && candidate.constants.is_empty()
        };
        let (unfitted, mut open): (Vec<_>, Vec<_>) = candidates.into_iter().partition(lacks_constants);
        let tried = unfitted.len();
        let fitted = fit::fit(space, self.tables, self.ranges, unfitted)?;
        if self.method == Method::Exhaustive {
            // Finding that no constant fits takes a pass over the traces too.
            scanner.tally.scanned += (tried - fitted.len()) as u64;
        }
        open.extend(fitted);

        let mut held = Vec::new();
        if self.method != Method::Exhaustive {
            let ranges = self.ranges;
            let verdicts: Vec<_> =
                open.par_iter().with_min_len(256).map(|own| by_ranges(space, ranges, own)).collect();
            let mut verdict = verdicts.iter();
            held.extend(open.extract_if(.., |_| verdict.next() == Some(&Some(true))));
            let mut verdict = verdicts.iter().filter(|verdict| **verdict != Some(true));
            open.retain(|_| verdict.next() == Some(&None));
            tracing::debug!("ranges prove {} survivors, and leave {}", held.len(), open.len());
        }
        held.extend(match self.method {
            Method::Prove => settle::settle(space, self.tables, scanner, open)?,
            _ => scanner.holding(space, self.tables, open)?,
        });
        scanner.retain_whole_families(space, self.tables, &mut held)?;
        Ok(held)
    }
}

fn by_ranges(space: &Space, ranges: &[Interval], candidate: &Candidate) -> Option<bool> {
    let binding = space.bind(candidate);
    let program = &space.dictionary(candidate).typed.formula.program;
    program.bounds(|input| ranges[binding.columns[input] as usize], &binding.parameters).verdict()
}
