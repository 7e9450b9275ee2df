//! `--keep minimal`: what makes each class a class, and the findings that follow from no others.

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
        let mut minimal = Self { space, masks, definitions: Vec::new(), stated, needed, reducer };
        let is_mined = |&leader: &u32| {
            space.view.recording.signals[leader as usize].mined && masks.support(masks.cover([leader])) > 0
        };
        for leader in space.classes.leaders().filter(is_mined) {
            let (members, kind) =
                (minimal.by_preference(leader), space.view.recording.signals[leader as usize].kind);
            let definitions = match *meanings.of(leader) {
                Meaning::Fixed(ref value) => {
                    members.iter().filter_map(|&member| vocabulary.constant(member, value)).collect_vec()
                }
                Meaning::Column { column: root, negated, .. } => {
                    let to_root =
                        (root != leader).then(|| ([minimal.by_preference(root)[0], members[0]], negated));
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

    /// A class's members, best name first. Ports, which are outermost and declared first, make the best.
    fn by_preference(&self, leader: u32) -> Vec<u32> {
        let depth = |&member: &u32| self.space.view.recording.signals[member as usize].scope.len();
        self.space.classes.members(leader).iter().copied().sorted_by_key(depth).collect()
    }

    /// A finding over leaders as one over the best-named signals of their classes.
    pub fn named(&self, finding: &Finding) -> Finding {
        let member = |(place, &leader): (usize, &u32)| match self.space.classes.members(leader) {
            [only] => *only,
            _ => self.by_preference(leader)
                [finding.signals[..place].iter().filter(|&&earlier| earlier == leader).count()],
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
