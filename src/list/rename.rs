//! `--map`: a list's names, moved to where the design lies in another testbench.

use std::cell::Cell;
use std::str::FromStr;

use itertools::Itertools;

use super::ListFile;
use crate::error::Result;
use crate::template::syntax::Pattern;
use crate::trace::{Names, TOP};

/// Names under the scope `old` are read as under `new`. Either may be empty, for the root.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub old: String,
    new: String,
}

impl FromStr for Mapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (old, new) = text.split_once('=').ok_or("expected OLD=NEW, as in tb.dut=top.u_core")?;
        Ok(Self { old: old.trim_end_matches('.').to_owned(), new: new.trim_end_matches('.').to_owned() })
    }
}

impl Mapping {
    fn apply(&self, name: &str) -> Option<String> {
        let inside = |name| match str::strip_prefix(name, &self.old)? {
            rest if rest.is_empty() || self.old.is_empty() => Some(rest),
            rest => rest.strip_prefix('.'),
        };
        let rest = inside(name).or_else(|| inside(name.strip_prefix(TOP)?))?;
        Some([&self.new, rest].into_iter().filter(|part| !part.is_empty()).join("."))
    }
}

impl ListFile {
    /// Moves the names of its formulas and its saved options. Tells for each mapping whether it moved any.
    pub fn rename(&mut self, mappings: &[Mapping]) -> Result<Vec<bool>> {
        if mappings.is_empty() {
            return Ok(Vec::new());
        }
        let is_used = vec![Cell::new(false); mappings.len()];
        let moved = |name: &str| {
            let results =
                mappings.iter().zip(&is_used).filter_map(|(own, used)| Some((own.apply(name)?, own, used)));
            let (new, _, used) = results.max_by_key(|(_, mapping, _)| mapping.old.len())?;
            used.set(true);
            Some(new)
        };
        // `clk` was enough to name a signal where the list was mined, and may be one of many in a larger design.
        let declared = self.header.names().collect_vec();
        let names = Names::new(declared.iter().map(String::as_str));
        let rename = |name: &str| {
            moved(name).or_else(|| names.matches(name).into_iter().find_map(|full| moved(&declared[full])))
        };
        let update = |name: &mut String| *name = rename(name).unwrap_or_else(|| name.clone());

        let has_domains = !self.header.domains.is_empty();
        for entry in &mut self.entries {
            entry.definition.rename(rename);
            entry.point.iter_mut().filter(|_| has_domains).for_each(update);
        }
        let conditions = self.sampling.conditions(&mut self.functions)?;
        [self.sampling.reset, self.sampling.when] = conditions.map(|condition| {
            let mut condition = condition?;
            condition.rename(rename);
            Some(Pattern::of(condition.expr()).outline())
        });

        let read = &mut self.sampling.read;
        let globs =
            [&mut read.clocks, &mut read.signed, &mut read.unsigned, &mut read.numeric, &mut read.text];
        globs
            .into_iter()
            .flatten()
            .chain(read.radix.iter_mut().map(|radix| &mut radix.glob))
            .for_each(update);
        for rule in &mut read.domain {
            *rule = rule.split('=').map(|side| rename(side).unwrap_or_else(|| side.to_owned())).join("=");
        }
        for scope in &mut self.header.signals {
            if let Some(path) = moved(&scope.scope.join(".")) {
                scope.scope = path.split_terminator('.').map(String::from).collect();
            }
        }
        let types = std::mem::take(&mut self.header.types).into_iter();
        self.header.types = types.map(|(name, kind)| (moved(&name).unwrap_or(name), kind)).collect();
        let domains = std::mem::take(&mut self.header.domains).into_iter();
        self.header.domains = domains.map(|(clock, own)| (rename(&clock).unwrap_or(clock), own)).collect();
        Ok(is_used.into_iter().map(Cell::into_inner).collect())
    }
}
