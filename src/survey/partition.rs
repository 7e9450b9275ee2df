//! Signals sorted into groups that are alike in some way.

use std::hash::Hash;

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::schema::SignalId;

define_index_type! {
    /// A group of a partition. Groups are numbered in the order of their first signals.
    pub struct Group = u32;
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition(IndexVec<SignalId, Group>);

impl Partition {
    /// Signals with equal keys share a group.
    pub fn by<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> Self {
        Self::numbered(keys).0
    }

    /// Splits the groups whose signals `other` tells apart. Gives the new group for each pair of old ones.
    pub fn refine(&mut self, other: &Self) -> HashMap<(Group, Group), Group> {
        let (refined, numbers) = Self::numbered(self.groups().zip(other.groups()));
        *self = refined;
        numbers
    }

    pub fn group(&self, signal: SignalId) -> Group {
        self.0[signal]
    }

    /// The group of each signal.
    pub fn groups(&self) -> impl Iterator<Item = Group> {
        self.0.iter().copied()
    }

    /// The first signal of each group.
    pub fn firsts(&self) -> impl Iterator<Item = SignalId> {
        self.0.indices().unique_by(|&signal| self.0[signal])
    }

    fn numbered<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> (Self, HashMap<K, Group>) {
        let mut numbers: HashMap<K, Group> = HashMap::default();
        let group = |key: K| {
            let next = Group::new(numbers.len());
            *numbers.entry(key).or_insert(next)
        };
        (Self(keys.map(group).collect()), numbers)
    }
}
