//! Signals that no template can tell apart. Only the first of each class, its leader, is mined.

use foldhash::{HashMap, HashSet};

use super::Catalog;
use crate::view::View;

pub struct Classes {
    leader: Vec<u32>,
    /// Rising, for each leader; empty for any other signal.
    members: Vec<Vec<u32>>,
}

impl Classes {
    /// Each signal alone.
    pub fn singletons(view: &View<'_>) -> Self {
        Self::from_leaders((0..view.recording.signals.len() as u32).collect())
    }

    /// Equal signals with equal unknowns, as far as `may_merge` allows.
    pub fn new(view: &View<'_>, catalog: &Catalog, may_merge: impl Fn(u32) -> bool) -> Self {
        let (pinned, by_width): (HashSet<u32>, _) =
            (catalog.pinned_signals().collect(), catalog.reads_widths());
        let mut firsts = HashMap::default();
        let leader = |signal: u32| {
            if pinned.contains(&signal) || !may_merge(signal) {
                return signal;
            }
            *firsts.entry((view.identity(signal), by_width.then(|| view.width(signal)))).or_insert(signal)
        };
        Self::from_leaders((0..view.recording.signals.len() as u32).map(leader).collect())
    }

    fn from_leaders(leader: Vec<u32>) -> Self {
        let mut members = vec![Vec::new(); leader.len()];
        (0..).zip(&leader).for_each(|(signal, &leader)| members[leader as usize].push(signal));
        Self { leader, members }
    }

    pub fn leaders(&self) -> impl Iterator<Item = u32> + Clone {
        self.members.iter().filter_map(|members| members.first().copied())
    }

    pub fn leader(&self, signal: u32) -> u32 {
        self.leader[signal as usize]
    }

    pub fn members(&self, leader: u32) -> &[u32] {
        &self.members[leader as usize]
    }
}
