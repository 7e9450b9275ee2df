//! The design's instances, and which signals each of them names.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;

use crate::schema::{Schema, SignalId};
use crate::survey::{Group, Survey};

define_index_type! {
    /// Instances are numbered deepest first, which is the order in which they lay claim to an invariant.
    pub struct InstanceId = u32;
}

pub struct Instance {
    /// Its mined signals, rising.
    pub signals: Vec<SignalId>,
    /// The nearest instance around it that has mined signals.
    pub parent: Option<InstanceId>,
    /// Whether it has nothing that a much larger instance around it does not name, as with a flip-flop.
    /// What holds of a cell reads better on the names of that instance.
    pub is_cell: bool,
}

pub struct Hierarchy {
    pub instances: IndexVec<InstanceId, Instance>,
    of_signal: IndexVec<SignalId, Option<InstanceId>>,
    /// For each signal, the outermost instance that its values reach, going from parent to parent.
    reach: IndexVec<SignalId, Option<InstanceId>>,
}

impl Hierarchy {
    pub fn new(schema: &Schema, survey: &Survey) -> Self {
        let mined = schema.signals.indices().filter(|&signal| schema.signals[signal].mined);
        let by_path = mined.into_group_map_by(|&signal| schema.signals[signal].instance());
        let by_path = by_path
            .into_iter()
            .sorted_by_key(|(path, signals)| (Reverse(path.len()), signals[0]))
            .collect_vec();
        let ids: HashMap<&[String], InstanceId> =
            by_path.iter().enumerate().map(|(index, (path, _))| (*path, InstanceId::new(index))).collect();
        let instance = |(path, signals): (&[String], Vec<SignalId>)| {
            let parent = (0..path.len()).rev().find_map(|depth| ids.get(&path[..depth]).copied());
            Instance { signals, parent, is_cell: false }
        };
        let mut instances: IndexVec<InstanceId, Instance> = by_path.into_iter().map(instance).collect();

        let varies = |&&signal: &&SignalId| {
            survey.summaries[signal].known > 0 && survey.summaries[signal].constant().is_none()
        };
        let values = |instance: &Instance| {
            instance.signals.iter().filter(varies).map(|&signal| survey.values(signal)).collect()
        };
        let values: IndexVec<InstanceId, HashSet<Group>> = instances.iter().map(values).collect();
        let mut of_signal: IndexVec<SignalId, Option<InstanceId>> =
            schema.signals.iter().map(|_| None).collect();
        let mut reach = of_signal.clone();
        // Outermost first, so that it is known which of the instances around one are cells.
        for id in instances.indices().rev() {
            let around =
                std::iter::successors(instances[id].parent, |&outer| instances[outer].parent).collect_vec();
            let host = around.iter().find(|&&outer| !instances[outer].is_cell).map(|&host| &values[host]);
            instances[id].is_cell =
                host.is_some_and(|host| 2 * values[id].len() < host.len() && values[id].is_subset(host));
            for &signal in &instances[id].signals {
                let naming =
                    around.iter().take_while(|&&outer| values[outer].contains(&survey.values(signal)));
                of_signal[signal] = Some(id);
                reach[signal] = Some(naming.last().copied().unwrap_or(id));
            }
        }
        Self { instances, of_signal, reach }
    }

    /// `None` for a signal that is not mined.
    pub fn instance(&self, signal: SignalId) -> Option<InstanceId> {
        self.of_signal[signal]
    }

    /// The same for equal signals that are connected: in one instance, or through the ports between two.
    /// Equal signals of unrelated instances, such as two idle lanes, are equal only by accident.
    pub fn reach(&self, signal: SignalId) -> Option<InstanceId> {
        self.reach[signal]
    }

    /// Whether the instance around a signal's own has its values too.
    pub fn is_seen_outside(&self, signal: SignalId) -> bool {
        self.reach[signal] != self.of_signal[signal]
    }
}
