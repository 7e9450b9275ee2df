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
mod weigh;

pub use formulas::weigh_proposals;
pub use judge::{Score, Shortfall, shows_clock_ratio};
pub use prospects::Prospects;

use index_vec::IndexVec;

use crate::policy::Policy;
use crate::space::{DictionaryId, Space, Vocabulary};
use crate::value::Kind;
use measures::Measures;

pub struct Scorer<'a> {
    space: &'a Space,
    policy: Policy,
    measures: IndexVec<DictionaryId, Measures>,
}

impl<'a> Scorer<'a> {
    pub fn new(space: &'a Space, vocabulary: &Vocabulary, policy: Policy) -> Self {
        let can_equate = vocabulary.can_equate(Kind::Integer);
        let measures =
            space.catalog.dictionaries.iter().map(|dictionary| Measures::of(&dictionary.typed, can_equate));
        Self { space, policy, measures: measures.collect() }
    }
}
