//! Writes formulas with the names of a schema's signals.

use std::borrow::Cow;

use foldhash::HashSet;
use index_vec::IndexVec;

use super::{Schema, SignalId};
use crate::template::syntax::{Pattern, quote};

pub struct Speller<'a> {
    /// Each signal's name as a formula spells it, and as it does when bits are selected from it.
    names: IndexVec<SignalId, [Cow<'a, str>; 2]>,
}

impl<'a> Speller<'a> {
    pub fn full(schema: &'a Schema) -> Self {
        Self::new(schema, schema.signals.iter().map(|signal| &*signal.name))
    }

    /// With the shortest suffix that names each signal.
    pub fn short(schema: &'a Schema) -> Self {
        let names = schema.names();
        Self::new(schema, schema.signals.indices().map(|signal| names.shortest(signal)))
    }

    /// With each signal's name inside its instance, for formulas that stand under that instance's path.
    pub fn local(schema: &'a Schema, instance: &[String]) -> Self {
        let prefix = instance.iter().map(|scope| format!("{scope}.")).collect::<String>();
        Self::new(
            schema,
            schema.signals.iter().map(|signal| signal.name.strip_prefix(&prefix).unwrap_or(&signal.name)),
        )
    }

    fn new(schema: &'a Schema, names: impl Iterator<Item = &'a str>) -> Self {
        // `x[3]` is a signal of that very name if there is one, so then the bit is `` `x`[3] ``.
        let last_part = |name: &'a str| name.rsplit('.').next().unwrap_or(name);
        let stem = |name: &'a str| Some(last_part(name).split_once('[')?.0);
        let stems: HashSet<&str> = schema.all_names().filter_map(stem).collect();
        let spellings = |name: &'a str| [quote(name, false), quote(name, stems.contains(last_part(name)))];
        Self { names: names.map(spellings).collect() }
    }

    pub fn name(&self, signal: SignalId) -> &str {
        &self.names[signal][0]
    }

    /// Replaces the content of `out` by the formula.
    pub fn spell<'o>(&self, pattern: &Pattern, signals: &[SignalId], out: &'o mut String) -> &'o str {
        out.clear();
        pattern.fill(out, |variable, indexed| &self.names[signals[variable]][usize::from(indexed)]);
        out
    }

    pub fn formula(&self, pattern: &Pattern, signals: &[SignalId]) -> String {
        self.spell(pattern, signals, &mut String::new()).to_owned()
    }
}
