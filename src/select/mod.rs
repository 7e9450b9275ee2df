//! From what holds to what is reported: a minimal subset, or the likely invariants by scope.

mod families;
mod likely;
mod minimal;
mod naming;
mod rank;

pub use likely::{Selection, Weighed};
pub use minimal::minimal;

use smallvec::SmallVec;

use crate::ledger::EntryId;
use crate::list::Invariant;

/// A line of a `likely` list, before its place is known.
#[derive(Clone)]
struct Line {
    invariant: Invariant,
    /// The ledger's entries that it states: one, those of a family, or none if it defines a class.
    entries: SmallVec<[EntryId; 1]>,
    grade: Grade,
}

/// What a line is about. Within a scope, lines come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    Behaviour,
    /// One signal is a copy, the opposite or a slice of another.
    Wiring,
    Constant,
}

impl Line {
    fn evidence(&self) -> f64 {
        self.invariant.evidence.unwrap_or(0.0)
    }
}
