//! Several lists as one, for `check`.

use itertools::Itertools;

use super::ListFile;
use crate::error::{Result, bail};
use crate::job::Sampling;
use crate::template::Definition;
use crate::trace::suffixes;

/// They chose what to mine, and take nothing from the meaning of a formula.
const ONLY_FOR_MINING: [&str; 2] = ["signals", "exclude"];
/// Under these a formula may pass that fails by itself, so no list takes them from another.
const LENIENT: [&str; 3] = ["when", "tolerance", "unknown"];

impl ListFile {
    fn names_a_signal_of(&self, formula: &Definition) -> bool {
        let leaf = |name: String| suffixes(&name).last().map(String::from);
        let leaves = formula.plain_names().map(leaf).collect_vec();
        self.entries
            .iter()
            .flat_map(|entry| entry.definition.plain_names())
            .any(|name| leaves.contains(&leaf(name)))
    }

    /// Adds the formulas of `other`. All are tested under the same options, so the two must agree on those that
    /// `flags` does not set. A list with none, as one that a person wrote, takes the other's.
    pub fn append(&mut self, other: Self, flags: &Sampling) -> Result<()> {
        let own = flags.or(&self.sampling).to_json();
        let its = flags.or(&other.sampling).to_json();
        let is_plain = |list: &Self| list.sampling == Sampling::default();
        let plain = [&*self, &other].into_iter().find(|list| is_plain(list));
        let [reset, _] = self.sampling.or(&other.sampling).conditions(&mut self.functions.clone())?;
        let is_inherited = |option: &str| match (option, plain) {
            (_, None) => false,
            // A formula about the reset would hold for want of the instants that it speaks of.
            ("reset", Some(plain)) => !reset.iter().any(|reset| plain.names_a_signal_of(reset)),
            _ => !LENIENT.contains(&option),
        };
        let options =
            own.keys().chain(its.keys()).filter(|option| !ONLY_FOR_MINING.contains(&option.as_str()));
        let differing = options.filter(|&option| own.get(option) != its.get(option) && !is_inherited(option));
        let differing =
            differing.unique().map(|option| format!("--{}", option.replace('_', "-"))).join(" and ");
        if !differing.is_empty() {
            bail!(
                "{} and {} differ in {differing}; give the flag to choose for both, or check each list by itself",
                self.origin,
                other.origin
            );
        }

        self.sampling = self.sampling.or(&other.sampling);
        self.origin = format!("{} and {}", self.origin, other.origin);
        self.entries.extend(other.entries);
        self.functions.extend(other.functions);
        self.header.signals.extend(other.header.signals);
        self.header.domains.extend(other.header.domains);
        for (name, kind) in other.header.types {
            let least = self.header.types.entry(name).or_insert(kind);
            *least = kind.max(*least);
        }
        self.place_in_domains();
        Ok(())
    }
}
