//! `--keep minimal`: what makes each class a class, and the findings that follow from no others.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Invariant, Statement};
use crate::logic::Meaning;
use crate::search::{Finding, Meanings, Reducer, Space, Stated, Vocabulary};
use crate::view::Masks;

pub struct Minimal<'a> {
    pub space: Space<'a>,
    pub masks: &'a Masks<'a>,
    /// Over signals: that they are constant, equal or opposite.
    pub definitions: Vec<Finding>,
    /// Over leaders: all else that holds and says more than the definitions.
    pub stated: Vec<Stated>,
    /// Whether each of `stated` is kept.
    pub needed: Vec<bool>,
    pub reducer: Reducer<'a>,
    /// Each class's members, best name first.
    preferred: HashMap<u32, Vec<u32>>,
}

impl<'a> Minimal<'a> {
    /// `findings` are in their canonical order, so that the result does not depend on how they were found.
    pub fn new(
        space: Space<'a>,
        masks: &'a Masks<'a>,
        vocabulary: &Vocabulary,
        meanings: &'a Meanings,
        findings: Vec<Finding>,
    ) -> Self {
        let mut reducer = Reducer::new(space, meanings, masks);
        let stated = findings
            .into_iter()
            .map(|finding| reducer.state(finding))
            .filter(|stated| !stated.is_tautology())
            .collect_vec();
        let needed = reducer.needed(&[], &stated);
        let preferred =
            space.classes.leaders().map(|leader| (leader, Self::by_preference(space, leader))).collect();
        let mut minimal = Self { space, masks, definitions: Vec::new(), stated, needed, reducer, preferred };
        let is_mined = |&leader: &u32| {
            space.view.recording.signals[leader as usize].mined && masks.support(masks.cover([leader])) > 0
        };
        for leader in space.classes.leaders().filter(is_mined) {
            let (members, kind) =
                (&minimal.preferred[&leader], space.view.recording.signals[leader as usize].kind);
            let definitions = match *meanings.of(leader) {
                Meaning::Fixed(ref value) => {
                    members.iter().filter_map(|&member| vocabulary.constant(member, value)).collect_vec()
                }
                Meaning::Column { column: root, negated, .. } => {
                    let to_root =
                        (root != leader).then(|| ([minimal.preferred[&root][0], members[0]], negated));
                    let links = to_root
                        .into_iter()
                        .chain(members[1..].iter().map(|&member| ([members[0], member], false)));
                    links
                        .filter_map(|(signals, negated)| vocabulary.relation(signals, kind, negated))
                        .collect()
                }
            };
            minimal
                .definitions
                .extend(definitions.into_iter().map(|finding| space.catalog.canonical(finding)));
        }
        minimal
    }

    /// Ports, which are outermost and declared first, have the best names.
    fn by_preference(space: Space<'_>, leader: u32) -> Vec<u32> {
        let (signals, members) = (&space.view.recording.signals, space.classes.members(leader));
        let leaves: HashSet<&str> = members.iter().map(|&member| signals[member as usize].leaf()).collect();
        let key = |&member: &u32| {
            let (leaf, depth) = (signals[member as usize].leaf(), signals[member as usize].scope.len());
            // `dbg_valid` is a copy of `valid`.
            (depth, leaf.match_indices('_').any(|(at, _)| leaves.contains(&leaf[at + 1..])))
        };
        members.iter().copied().sorted_by_cached_key(key).collect()
    }

    /// A finding over leaders as one over the best-named signals of their classes.
    pub fn named(&self, finding: &Finding) -> Finding {
        let member = |(place, &leader): (usize, &u32)| {
            self.preferred[&leader]
                [finding.signals[..place].iter().filter(|&&earlier| earlier == leader).count()]
        };
        self.space.catalog.canonical(Finding {
            signals: finding.signals.iter().enumerate().map(member).collect(),
            ..finding.clone()
        })
    }

    /// What is kept, over signals, by template and then by signals.
    pub fn kept(&self) -> Vec<Finding> {
        let needed = self
            .stated
            .iter()
            .zip(&self.needed)
            .filter(|(_, needed)| **needed)
            .map(|(stated, _)| self.named(&stated.finding));
        let catalog = self.space.catalog;
        needed
            .chain(self.definitions.iter().cloned())
            .sorted_by(|a, b| catalog.order(a).cmp(&catalog.order(b)))
            .dedup()
            .collect()
    }

    /// `finding` is over signals.
    pub fn invariant(&self, finding: &Finding) -> Invariant {
        let statement = Statement::of(self.space.catalog, finding, |signal| self.space.view.width(signal));
        let support = self.masks.support(self.masks.cover(self.space.bind(finding).columns));
        Invariant { statement, signals: finding.signals.clone(), support, evidence: None }
    }
}
