//! From what holds to what is reported: all of it, a minimal subset, or the likely part of that.

mod all;
mod families;
mod likely;
mod minimal;
mod rank;

pub use all::All;
pub use likely::{Likely, likely};
pub use minimal::Minimal;

use std::sync::Arc;

use crate::search::{Catalog, Finding};
use crate::template::syntax::{Expr, Pattern};
use crate::view::Signals;

/// A formula over numbered variables, with its constants filled in.
#[derive(Debug)]
pub struct Statement {
    pub template: String,
    pub expr: Arc<Expr>,
    pub pattern: Pattern,
}

impl Statement {
    pub fn new(template: &str, expr: Arc<Expr>) -> Arc<Self> {
        Arc::new(Self { template: template.to_owned(), pattern: Pattern::of(&expr), expr })
    }

    /// `width` gives that of a signal.
    fn of(catalog: &Catalog, finding: &Finding, width: impl Fn(u32) -> u32) -> Arc<Self> {
        let template = &catalog.templates[catalog.dictionaries[finding.dictionary as usize].template];
        Self::new(
            &template.name,
            template.instantiate(&finding.constants, |variable| width(finding.signals[variable])),
        )
    }
}

#[derive(Clone, Debug)]
pub struct Invariant {
    pub statement: Arc<Statement>,
    pub signals: Signals,
    /// The instants at which it was tested.
    pub support: u64,
    /// How many violations chance alone would have given, if that was worked out.
    pub evidence: Option<f64>,
}

/// The invariants of one recording.
pub enum Invariants {
    All(All),
    Listed(Vec<Invariant>),
}

impl Invariants {
    /// Visits them in the order in which they are reported.
    pub fn each<E>(&self, mut visit: impl FnMut(&Invariant) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::All(all) => all.each(&mut visit),
            Self::Listed(list) => list.iter().try_for_each(visit),
        }
    }
}
