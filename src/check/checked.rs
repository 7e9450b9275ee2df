//! The result of a check.

use itertools::Itertools;
use serde::Serialize;

use super::violation::{Severity, Violation};
use crate::list::Entry;
use crate::traces::Traces;

pub struct Checked<'a> {
    pub traces: &'a Traces<'a>,
    pub entries: &'a [Entry],
    /// The instants at which each entry was tested.
    pub support: Vec<u64>,
    /// By severity, and then by instant.
    pub violations: Vec<Violation>,
    /// The entries that were tested, and held only because their guards were never true.
    pub never_fired: Vec<usize>,
    pub idle_runs: Vec<IdleRun>,
    /// Of waivers that match nothing, and formulas that were skipped.
    pub warnings: Vec<String>,
}

/// A trace that fires few of the guards that the mined runs fired.
#[derive(Debug, Serialize)]
pub struct IdleRun {
    pub trace: String,
    pub fired: usize,
    pub guards: usize,
}

impl Checked<'_> {
    pub fn of_severity(&self, severity: Severity) -> impl Iterator<Item = &Violation> {
        self.violations.iter().filter(move |violation| violation.severity == severity)
    }

    /// How many formulas have this as the worst of their violations.
    pub fn broken(&self, severity: Severity) -> usize {
        let worst = self.violations.iter().unique_by(|violation| violation.entry);
        worst.filter(|violation| violation.severity == severity).count()
    }

    pub fn passes(&self) -> bool {
        self.of_severity(Severity::Error).next().is_none()
    }

    pub fn untested(&self) -> usize {
        self.support.iter().filter(|&&support| support == 0).count()
    }

    pub fn held(&self) -> usize {
        let broken = self.violations.iter().map(|violation| violation.entry).unique().count();
        self.entries.len() - broken - self.untested()
    }
}
