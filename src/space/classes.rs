//! Signals that no template can tell apart. Each class is mined once, through its first signal.

use std::hash::Hash;
use std::ops::Index;

use foldhash::{HashMap, HashSet};
use index_vec::{IndexVec, define_index_type};

use super::Catalog;
use crate::schema::{Schema, SignalId};
use crate::survey::{Group, Survey};
use crate::trace::{Signal, Summary};
use crate::value::{Kind, Value};

define_index_type! {
    /// Classes are numbered in the order of their first signals.
    pub struct ClassId = u32;
}

/// Signals with equal values and equal unknowns, and what the survey found of them.
#[derive(Clone, Debug)]
pub struct Class {
    /// Rising, and never empty.
    pub members: Vec<SignalId>,
    pub kind: Kind,
    pub is_mined: bool,
    /// Classes with different numbers are never related.
    pub comparability: Option<u32>,
    pub summary: Summary,
    /// How often its value changes, if the survey counted that.
    pub changes: u64,
    /// The same for classes that are equal, and are kept apart for another reason.
    pub values: Group,
    /// The `values` of the flags that are its opposite.
    pub opposite: Option<Group>,
    /// The same for classes that are unknown at the same instants.
    pub mask: Group,
}

impl Class {
    pub fn leader(&self) -> SignalId {
        self.members[0]
    }

    /// Its value, if it has just one.
    pub fn constant(&self) -> Option<Value> {
        let value = self.summary.constant()?;
        Some(if self.kind == Kind::Boolean {
            Value::Bool(value.to_real() != 0.0)
        } else {
            value.clone().widen(self.kind)
        })
    }

    /// Whether it has more than one value.
    pub fn varies(&self) -> bool {
        self.summary.known > 0 && self.summary.constant().is_none()
    }
}

#[derive(Clone)]
pub struct Classes {
    all: IndexVec<ClassId, Class>,
    of_signal: IndexVec<SignalId, ClassId>,
}

impl Classes {
    /// Each signal alone.
    pub fn singletons(schema: &Schema, survey: &Survey, is_mined: impl Fn(&Signal) -> bool) -> Self {
        let class = |signal: SignalId| Class {
            members: vec![signal],
            kind: schema.signals[signal].kind,
            is_mined: is_mined(&schema.signals[signal]),
            comparability: schema.signals[signal].comparability,
            summary: survey.summaries[signal].clone(),
            changes: survey.changes.get(signal).copied().unwrap_or(0),
            values: survey.values(signal),
            opposite: survey.opposite(signal),
            mask: survey.mask(signal),
        };
        let all: IndexVec<ClassId, Class> = schema.signals.indices().map(class).collect();
        Self { of_signal: all.indices().collect(), all }
    }

    /// Joins the classes that no template can tell apart, if `bond` gives them the same key.
    pub fn joined<K: Eq + Hash>(
        &self,
        schema: &Schema,
        catalog: &Catalog,
        bond: impl Fn(&Class) -> Option<K>,
    ) -> Self {
        let pinned: HashSet<SignalId> = catalog.pinned_signals().collect();
        let reads_widths = catalog.reads_widths();
        let mut by_key = HashMap::default();
        let mut all: IndexVec<ClassId, Class> = IndexVec::new();
        let mut of_signal = self.of_signal.clone();
        for class in &self.all {
            let width = reads_widths.then(|| schema.widths[class.leader()]);
            let bond = bond(class).filter(|_| !pinned.contains(&class.leader()));
            let key =
                bond.map(|bond| (bond, class.values, class.kind, class.is_mined, class.comparability, width));
            let id = key.map_or(all.next_idx(), |key| *by_key.entry(key).or_insert(all.next_idx()));
            match all.get_mut(id) {
                Some(joined) => joined.members.extend(&class.members),
                None => _ = all.push(class.clone()),
            }
            class.members.iter().for_each(|&member| of_signal[member] = id);
        }
        Self { all, of_signal }
    }

    pub fn of(&self, signal: SignalId) -> ClassId {
        self.of_signal[signal]
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (ClassId, &Class)> + Clone {
        self.all.iter_enumerated()
    }
}

impl Index<ClassId> for Classes {
    type Output = Class;

    fn index(&self, id: ClassId) -> &Class {
        &self.all[id]
    }
}
