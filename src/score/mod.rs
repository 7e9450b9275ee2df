//! Weighs formulas that hold against chance: how often would each have failed, were it not a rule?
//!
//! Each trace gives counts, counts add up, and [`Scorer::judge`] holds their sums against the policy.

mod census;
mod counts;
mod firings;
mod formulas;
mod judge;
mod measures;
mod predicate;
mod prospects;
mod screen;
mod weigh;
mod workbook;

pub use formulas::weigh_proposals;
pub use judge::{Score, Shortfall, shows_clock_ratio};
pub use prospects::Prospects;

use std::sync::Arc;

use index_vec::IndexVec;

use crate::binding::OwnedBinding;
use crate::engine::bulk::{Bulk, SetId, WorksheetBuilder};
use crate::policy::Policy;
use crate::template::Program;
use crate::trace::ColumnId;
use crate::space::{DictionaryId, Space, Vocabulary};
use crate::value::Kind;
use measures::Measures;

pub struct Scorer<'a> {
    space: &'a Space,
    policy: Policy,
    measures: IndexVec<DictionaryId, Measures>,
    bulk: &'a dyn Bulk,
    equalities: [Arc<Program>; 3],
}

impl<'a> Scorer<'a> {
    pub fn new(space: &'a Space, vocabulary: &Vocabulary, policy: Policy, bulk: &'a dyn Bulk) -> Self {
        let can_equate = vocabulary.can_equate(Kind::Integer);
        let measures =
            space.catalog.dictionaries.iter().map(|dictionary| Measures::of(&dictionary.typed, can_equate));
        let equalities = [Kind::Boolean, Kind::Integer, Kind::Real].map(|kind| Program::equality(kind).into());
        Self { space, policy, measures: measures.collect(), bulk, equalities }
    }

    /// The instants at which two columns of one kind are known, and differ.
    fn differences(&self, builder: &mut WorksheetBuilder, kind: Kind, columns: [ColumnId; 2]) -> SetId {
        let equality = match kind {
            Kind::Boolean => &self.equalities[0],
            Kind::Integer => &self.equalities[1],
            Kind::Real => &self.equalities[2],
        };
        builder.failures(equality, OwnedBinding { columns: columns[..].into(), ..OwnedBinding::default() })
    }
}
