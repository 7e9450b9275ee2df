//! Which instance each candidate belongs to: the deepest that names all its classes.

use std::sync::Arc;

use index_vec::IndexVec;
use itertools::Itertools;
use smallvec::SmallVec;

use super::{ClassId, Classes, Hierarchy, InstanceId, Region};

pub struct Homes {
    /// For each instance that is no cell, the classes that it names.
    regions: IndexVec<InstanceId, Option<Arc<Region>>>,
    /// For each class, those of them that name it, rising.
    naming: IndexVec<ClassId, SmallVec<[InstanceId; 2]>>,
}

impl Homes {
    /// Only the classes that `takes_part` accepts have a home.
    pub fn new(hierarchy: &Hierarchy, classes: &Classes, takes_part: impl Fn(ClassId) -> bool) -> Self {
        let mut naming: IndexVec<ClassId, SmallVec<_>> = classes.iter().map(|_| SmallVec::new()).collect();
        let mut regions = IndexVec::new();
        for (id, instance) in hierarchy.instances.iter_enumerated() {
            let named =
                instance.signals.iter().filter(|_| !instance.is_cell).map(|&signal| classes.of(signal));
            let named = named.filter(|&class| takes_part(class)).sorted().dedup().collect_vec();
            named.iter().for_each(|&class| naming[class].push(id));
            regions.push((!named.is_empty()).then(|| Region::of_distinct(named)));
        }
        Self { regions, naming }
    }

    pub fn regions(&self) -> impl Iterator<Item = (InstanceId, &Arc<Region>)> {
        self.regions.iter_enumerated().filter_map(|(id, region)| Some((id, region.as_ref()?)))
    }

    pub fn region(&self, instance: InstanceId) -> Option<&Arc<Region>> {
        self.regions[instance].as_ref()
    }

    /// The instances that name all of `classes`, deepest first.
    pub fn naming(&self, classes: &[ClassId]) -> impl Iterator<Item = InstanceId> {
        let rarest = classes.iter().map(|&class| &self.naming[class]).min_by_key(|instances| instances.len());
        let names_all = |instance: &InstanceId| {
            classes.iter().all(|&class| self.naming[class].binary_search(instance).is_ok())
        };
        rarest.into_iter().flatten().copied().filter(names_all)
    }

    pub fn home(&self, classes: &[ClassId]) -> Option<InstanceId> {
        self.naming(classes).next()
    }
}
