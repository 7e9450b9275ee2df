//! `--waive`: formulas whose violations are known, and do not fail a run.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Checked, Severity};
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
        for Entry { definition, .. } in entries.iter().filter(|_| !self.all.is_empty()) {
            let members = members_of(definition);
            let matching =
                members.iter().flat_map(|member| self.of_member(member)).chain(self.of_label(definition));
            matching.for_each(|waiver| is_used[waiver] = true);
        }
        self.all.iter().zip(is_used).filter(|(_, is_used)| !is_used).map(|(own, _)| &own.definition).collect()
    }

    /// A family is waived only if all its members that fail are.
    pub fn apply(&self, checked: &mut Checked<'_>) {
        for violation in checked.violations.iter_mut().filter(|_| !self.all.is_empty()) {
            let definition = &checked.entries[violation.entry].definition;
            let members = members_of(definition);
            let is_waived = |&member: &usize| self.of_member(&members[member]).next().is_some();
            if self.of_label(definition).next().is_some() || violation.members.iter().all(is_waived) {
                violation.severity = Severity::Waived;
            }
        }
        checked.sort();
    }

    fn of_label(&self, formula: &Definition) -> impl Iterator<Item = usize> {
        formula.label.as_deref().and_then(|label| self.by_label.get(label)).into_iter().flatten().copied()
    }

    fn of_member(&self, member: &Expr) -> impl Iterator<Item = usize> {
        let alike = self.by_names.get(&last_parts(member)).into_iter().flatten();
        alike.filter(|(_, waiver)| is_same(waiver, member)).map(|&(position, _)| position)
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
