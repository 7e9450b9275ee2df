//! The space that mining searches: templates, bound to classes of signals that none of them tells apart.

mod catalog;
mod classes;
mod covers;
mod hierarchy;
mod homes;
mod layout;
mod meanings;
mod property;
mod reducer;
mod task;
mod vocabulary;

pub use catalog::{Candidate, Catalog, Dictionary, DictionaryId};
pub use classes::{Class, ClassId, Classes};
pub use covers::{Covers, Masks, Overlaps};
pub use hierarchy::{Hierarchy, InstanceId};
pub use homes::Homes;
pub use layout::Layout;
pub use meanings::Meanings;
pub use property::{Literal, Property};
pub use reducer::{Reducer, Stated};
pub use task::{PairFilter, Pairs, Region, SieveTask, Slot};
pub use vocabulary::Vocabulary;

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use crate::binding::OwnedBinding;
use crate::schema::{Schema, SignalId, Source};
use crate::template::Variable;
use crate::trace::ColumnId;

pub struct Space {
    pub schema: Arc<Schema>,
    pub catalog: Arc<Catalog>,
    pub classes: Classes,
    pub layout: Layout<ClassId>,
    /// What each column holds, if any template reads it.
    pub sources: Vec<Option<Source>>,
    pub masks: Masks,
    /// The instants of all traces that `--reset` and `--when` leave.
    pub instants: u64,
    /// Whether `--when` leaves out instants that `past` still sees. No invariant speaks of those.
    pub hides_instants: bool,
}

impl Space {
    pub fn new(
        schema: Arc<Schema>,
        catalog: Arc<Catalog>,
        classes: Classes,
        instants: u64,
        hides_instants: bool,
    ) -> Self {
        let widths = classes.iter().map(|(_, class)| schema.widths[class.leader()]).collect();
        let layout = Layout::new(widths, catalog.delays());
        let sources = sources(&catalog, &classes, &layout);
        let masks = Masks::new(&classes, &layout, &sources, instants);
        Self { schema, catalog, classes, layout, sources, masks, instants, hides_instants }
    }

    pub fn dictionary(&self, candidate: &Candidate) -> &Dictionary {
        &self.catalog.dictionaries[candidate.dictionary]
    }

    pub fn bind(&self, candidate: &Candidate) -> OwnedBinding {
        self.layout.bind(
            &self.dictionary(candidate).typed.formula,
            &candidate.variables,
            &candidate.constants,
        )
    }

    /// The columns that some template reads.
    pub fn columns(&self) -> Vec<ColumnId> {
        self.sources.iter().positions(Option::is_some).map(|column| column as ColumnId).collect()
    }
}

/// A class has a column at each delay at which some variable that it may be bound to is read.
fn sources(catalog: &Catalog, classes: &Classes, layout: &Layout<ClassId>) -> Vec<Option<Source>> {
    let mut of_kinds = HashSet::default();
    let mut pinned = HashSet::default();
    for dictionary in &catalog.dictionaries {
        for operand in &dictionary.typed.formula.operands {
            match catalog.templates[dictionary.template].variables[operand.variable] {
                Variable::Pinned { signal, .. } => {
                    pinned.insert((classes.of(SignalId::new(signal)), operand.delay))
                }
                _ => of_kinds.insert((dictionary.typed.kinds[operand.variable], operand.delay)),
            };
        }
    }
    let source = |(id, delay): (ClassId, usize)| {
        let class = &classes[id];
        let is_free = class.is_mined && (delay == 0 || of_kinds.contains(&(class.kind, delay)));
        (is_free || pinned.contains(&(id, delay))).then_some(Source::at(class.leader(), delay))
    };
    layout.columns().map(source).collect()
}
