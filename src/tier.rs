//! How far an invariant is trusted, and how often one that is not may be broken.

use serde::{Deserialize, Serialize};

use crate::policy::tolerance::*;

/// How far an invariant is trusted.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tier {
    /// Its first violation fails a run
    Firm,
    /// It is a warning, until it is broken often for the length of the run
    Tentative,
}

impl Tier {
    /// As lists spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Firm => "firm",
            Self::Tentative => "tentative",
        }
    }
}

/// Whether a tentative invariant may be broken at `count` instants, in so many separate `episodes`, in a run of
/// so many `instants`. An accident breaks once in a while, and a bug again and again.
pub fn is_tolerated(count: u64, episodes: u64, instants: u64) -> bool {
    let runs = (instants as f64 / RUN).max(1.0);
    let most_instants = (INSTANTS_PER_RUN * runs).min(SHARE * instants as f64);
    (episodes as f64) < EPISODES + EPISODES_PER_RUN * runs && (count as f64) < most_instants
}
