//! Writes formulas with a recording's signal names.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::template::syntax::{Pattern, quote};
use crate::view::Recording;

pub struct Speller<'a> {
    /// Each signal's name as a formula spells it, and as it does when bits are selected from it.
    names: Vec<[Cow<'a, str>; 2]>,
}

impl<'a> Speller<'a> {
    pub fn full(recording: &'a Recording) -> Self {
        Self::new(recording, recording.signals.iter().map(|signal| &*signal.name))
    }

    /// With the shortest suffix that names each signal.
    pub fn short(recording: &'a Recording) -> Self {
        let scope = recording.scope();
        Self::new(recording, (0..recording.signals.len()).map(|signal| scope.short_name(signal)))
    }

    fn new(recording: &'a Recording, names: impl Iterator<Item = &'a str>) -> Self {
        // `x[3]` is a signal of that very name if there is one, so then the bit is `` `x`[3] ``.
        let all = recording
            .signals
            .iter()
            .map(|signal| &signal.name)
            .chain(recording.left_out.iter().map(|(name, _)| name));
        let last_part = |name: &'a str| name.rsplit('.').next().unwrap_or(name);
        let stems: HashSet<&str> = all.filter_map(|name| Some(last_part(name).split_once('[')?.0)).collect();
        Self {
            names: names
                .map(|name| [quote(name, false), quote(name, stems.contains(last_part(name)))])
                .collect(),
        }
    }

    pub fn name(&self, signal: u32) -> &str {
        &self.names[signal as usize][0]
    }

    /// Replaces the content of `out` by the formula.
    pub fn spell<'o>(&self, pattern: &Pattern, signals: &[u32], out: &'o mut String) -> &'o str {
        out.clear();
        pattern.fill(out, |variable, indexed| &self.names[signals[variable] as usize][usize::from(indexed)]);
        out
    }

    pub fn formula(&self, pattern: &Pattern, signals: &[u32]) -> String {
        self.spell(pattern, signals, &mut String::new()).to_owned()
    }
}
