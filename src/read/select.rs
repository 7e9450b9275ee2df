//! Which signals are read, and which of them are retyped.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashSet;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::reader::Reader;
use crate::error::{Error, Result, bail};
use crate::trace::{Names, TOP, suffixes};

/// The patterns of one flag. Each matches a full name or a dotted suffix, as a glob or letter for letter.
pub struct Globs<'a> {
    flag: &'static str,
    patterns: &'a [String],
    set: GlobSet,
    /// For each glob in `set`, its place in `patterns`.
    owners: Vec<usize>,
    used: Vec<AtomicBool>,
}

impl<'a> Globs<'a> {
    pub fn new(flag: &'static str, patterns: &'a [String]) -> Result<Self> {
        let (mut set, mut owners) = (GlobSetBuilder::new(), Vec::new());
        for (owner, pattern) in patterns.iter().enumerate() {
            // Brackets more often hold an index than a class, so `lane[2].*` is tried both ways.
            let indexed = pattern.replace('[', "\0").replace(']', "[]]").replace('\0', "[[]");
            for spelling in [pattern, &indexed, &globset::escape(pattern)] {
                if let Ok(glob) = GlobBuilder::new(&portable(spelling)).backslash_escape(false).build() {
                    set.add(glob);
                    owners.push(owner);
                }
            }
        }
        let set = set.build().map_err(|cause| Error::new(format!("{flag}: {cause}")))?;
        Ok(Self { flag, patterns, set, owners, used: patterns.iter().map(|_| false.into()).collect() })
    }

    pub fn matches(&self, name: &str) -> bool {
        if self.patterns.is_empty() {
            return false;
        }
        let mut found = false;
        let name = portable(name);
        // A pattern written for Verilator's dump also serves for one that has no `TOP`.
        let mut inside_top = self.set.matches(format!("{TOP}{name}"));
        inside_top.retain(|&glob| self.patterns[self.owners[glob]].starts_with(TOP));
        for glob in suffixes(&name).flat_map(|suffix| self.set.matches(suffix)).chain(inside_top) {
            self.used[self.owners[glob]].store(true, Relaxed);
            found = true;
        }
        found
    }

    /// A message for each pattern that has matched nothing.
    pub fn complaints(&self, names: &[&str]) -> impl Iterator<Item = String> {
        let unused = self.patterns.iter().zip(&self.used).filter(|(_, used)| !used.load(Relaxed));
        unused.map(|(pattern, _)| {
            let sought = Names::new(names.iter().copied()).find(pattern.trim_matches(['*', '.'])).err();
            let near = sought.as_ref().and_then(|message| Some(&message[message.find("; near")?..]));
            format!("{} `{pattern}` matches no signal{}", self.flag, near.unwrap_or_default())
        })
    }
}

/// The library takes names for paths, so the characters that split a path get stand-ins.
fn portable(text: &str) -> String {
    text.replace('/', "\u{1}").replace('\\', "\u{2}")
}

/// What becomes of a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Mined,
    /// Read only because a formula names it.
    Named,
    Skipped,
}

pub struct Selection<'a> {
    signals: Globs<'a>,
    exclude: Globs<'a>,
    signed: Globs<'a>,
    unsigned: Globs<'a>,
    pub numeric: Globs<'a>,
    pub text: Globs<'a>,
    named: HashSet<&'a str>,
    only_named: bool,
}

impl<'a> Selection<'a> {
    pub fn new(reader: &Reader<'a>) -> Result<Self> {
        let options = reader.options;
        Ok(Self {
            signals: Globs::new("--signals", &options.signals)?,
            exclude: Globs::new("--exclude", &options.exclude)?,
            signed: Globs::new("--signed", &options.signed)?,
            unsigned: Globs::new("--unsigned", &options.unsigned)?,
            numeric: Globs::new("--numeric", &options.numeric)?,
            text: Globs::new("--text", &options.text)?,
            named: reader.named.iter().map(String::as_str).collect(),
            only_named: reader.only_named,
        })
    }

    /// Decides on a signal that goes by any of `names`, as a slice goes by its bus's name too.
    pub fn choose(&self, names: &[&str]) -> Choice {
        let any = |globs: &Globs| names.iter().filter(|name| globs.matches(name)).count() > 0;
        let (included, excluded) =
            (self.signals.patterns.is_empty() || any(&self.signals), any(&self.exclude));
        // A pattern that retypes only signals which are left out has still matched.
        let _ = (any(&self.signed), any(&self.unsigned), any(&self.numeric), any(&self.text));
        if included && !excluded && !self.only_named {
            Choice::Mined
        } else if names.iter().any(|name| self.is_named(name)) {
            Choice::Named
        } else {
            Choice::Skipped
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        !self.named.is_empty()
            && (suffixes(name).any(|suffix| self.named.contains(suffix))
                || self.named.contains(&*format!("{TOP}{name}")))
    }

    /// Whether the flags make a vector signed, if they match it. `--unsigned` has the last word, so
    /// that it can make exceptions to `--signed '*'`.
    pub fn is_signed(&self, name: &str) -> Option<bool> {
        if self.unsigned.matches(name) { Some(false) } else { self.signed.matches(name).then_some(true) }
    }

    /// Once each of `names` has been decided on, objects to the patterns that matched none.
    pub fn review(&self, file: &str, names: &[&str], warnings: &mut Vec<String>) -> Result<()> {
        if self.only_named {
            return Ok(());
        }
        if let Some(complaint) = self.signals.complaints(names).next() {
            bail!("{file}: {complaint}");
        }
        for globs in [&self.exclude, &self.signed, &self.unsigned, &self.numeric, &self.text] {
            warnings.extend(globs.complaints(names).map(|complaint| format!("{file}: {complaint}")));
        }
        Ok(())
    }
}
