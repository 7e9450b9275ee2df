//! `--waive`: formulas whose violations are known, and do not fail a run.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use crate::list::Entry;
use crate::template::syntax::{Expr, Head};
use crate::template::{Definition, members};
use crate::trace::suffixes;

/// A waiver is a label, or a formula that may have shorter names. It may be a part of a family.
pub struct Waivers<'w> {
    all: &'w [Entry],
    /// Positions in `all`.
    by_label: HashMap<&'w str, Vec<usize>>,
    /// The members of each, by the last parts of their names.
    by_names: HashMap<String, Vec<(usize, Arc<Expr>)>>,
}

impl<'w> Waivers<'w> {
    pub fn new(all: &'w [Entry]) -> Self {
        let mut waivers = Self { all, by_label: HashMap::default(), by_names: HashMap::default() };
        for (position, Entry { definition, .. }) in all.iter().enumerate() {
            // A label by itself parses as the name of a signal.
            waivers.by_label.entry(&definition.name).or_default().push(position);
            for member in members_of(definition) {
                waivers.by_names.entry(last_parts(&member)).or_default().push((position, member));
            }
        }
        waivers
    }

    /// Those that match no formula of the list, as one does that has changed since.
    pub fn unused(&self, entries: &[Entry]) -> Vec<&'w Definition> {
        let mut is_used = vec![false; self.all.len()];
        for entry in entries.iter().filter(|_| !self.all.is_empty()) {
            let members = members_of(&entry.definition);
            members
                .iter()
                .flat_map(|member| self.of(entry, member))
                .for_each(|waiver| is_used[waiver] = true);
        }
        self.all.iter().zip(is_used).filter(|(_, is_used)| !is_used).map(|(own, _)| &own.definition).collect()
    }

    /// The positions of the members of a formula's family that are waived.
    pub(super) fn members(&self, entry: &Entry) -> Vec<usize> {
        members_of(&entry.definition)
            .iter()
            .positions(|member| self.of(entry, member).next().is_some())
            .collect()
    }

    /// The waivers of one member. One that stands under a program point or a clock is for that alone.
    fn of(&self, entry: &Entry, member: &Expr) -> impl Iterator<Item = usize> {
        let by_label = entry.definition.label.as_deref().and_then(|label| self.by_label.get(label));
        let alike = self.by_names.get(&last_parts(member)).into_iter().flatten();
        let by_formula = alike.filter(|(_, waiver)| is_same(waiver, member)).map(|(position, _)| position);
        let is_for_its_point =
            |&waiver: &usize| self.all[waiver].point.is_none() || self.all[waiver].point == entry.point;
        by_label.into_iter().flatten().chain(by_formula).copied().filter(is_for_its_point)
    }
}

fn members_of(formula: &Definition) -> Vec<Arc<Expr>> {
    members(&Arc::new(formula.expr().clone()))
}

fn last_parts(formula: &Expr) -> String {
    let name = |node: &'_ Expr| match &node.head {
        Head::Name { text, .. } => suffixes(text).last().map(String::from),
        _ => None,
    };
    formula.walk().filter_map(name).join(" ")
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    match (&a.head, &b.head) {
        (Head::Name { text: a, .. }, Head::Name { text: b, .. }) => {
            suffixes(a).contains(&&**b) || suffixes(b).contains(&&**a)
        }
        _ => {
            a.head == b.head
                && a.args.len() == b.args.len()
                && a.args.iter().zip(&b.args).all(|(a, b)| is_same(a, b))
        }
    }
}
