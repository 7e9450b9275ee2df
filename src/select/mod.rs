//! From what holds to what is reported: a minimal subset, or the likely invariants by scope.

mod crowding;
mod families;
mod forms;
mod likely;
mod minimal;
mod rank;
mod thin;
mod tiers;

pub use crowding::CrowdingBar;
pub use likely::{Selected, Selection, Weighed};
pub use minimal::minimal;
pub use tiers::assign_tiers;

use smallvec::SmallVec;

use crate::ledger::EntryId;
use crate::list::Invariant;
use crate::propose::Topic;

/// A line of a `likely` list, before its place is known.
#[derive(Clone)]
struct Line {
    invariant: Invariant,
    /// The ledger's entries that it states: one, those of a family, or none if it defines a class.
    entries: SmallVec<[EntryId; 1]>,
    topic: Topic,
    /// The highest bar at which it would still be a line. A family of rules lasts as long as its best member.
    strength: f64,
}

impl Line {
    fn evidence(&self) -> f64 {
        self.invariant.evidence.unwrap_or(0.0)
    }
}
