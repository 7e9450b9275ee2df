//! Finds the templates that a `-t` names: a pack, a file, or one formula.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::definition::{Definition, Scope};
use super::learners::Learner;
use super::program::Program;
use super::resolved::Template;
use super::syntax::Functions;
use crate::error::{Error, Result, bail};
use crate::value::Kind;

/// The relative tolerance of `==` on a computed real, unless `--tolerance` gives another.
pub const DEFAULT_TOLERANCE: f64 = 1e-9;

/// The name and text of each pack.
pub const PACKS: [(&str, &str); 3] = [
    ("paper", include_str!("../../templates/paper.tpl")),
    ("hardware", include_str!("../../templates/hardware.tpl")),
    ("software", include_str!("../../templates/software.tpl")),
];

/// The templates of all `sources`. A function of one may be used in those after it.
pub fn load(sources: &[String], functions: &mut Functions) -> Result<Vec<Definition>> {
    let mut definitions = Vec::new();
    for source in sources.iter().unique() {
        let (origin, text) = match PACKS.iter().find(|(name, _)| name == source) {
            Some(&(name, text)) => {
                // A user's function may hide a built-in one, but not from a pack.
                let mut own = Functions::default();
                definitions.extend(Definition::parse(name, text.to_owned(), &mut own)?);
                functions.extend(own);
                continue;
            }
            None if Learner::named(source).is_some() => continue,
            None if names_a_file(source) => (source.as_str(), read_text(Path::new(source))?),
            None if source.chars().all(char::is_alphabetic) => {
                bail!(
                    "-t {source}: there is no such pack or file; `mangrove templates` lists the packs, and a lone signal is written `{source}`"
                )
            }
            None => ("-t", source.clone()),
        };
        definitions.extend(Definition::parse(origin, text, functions)?);
    }
    // Faults that need no trace are reported before one is read.
    for definition in definitions.iter().filter(|definition| definition.signal_names().next().is_none()) {
        definition.resolve(&Guess::default(), DEFAULT_TOLERANCE)?;
    }
    Ok(definitions)
}

/// A missing file must not pass for a formula: `rules/my.tpl` is a well-formed division.
fn names_a_file(source: &str) -> bool {
    let in_path = |character: char| character.is_alphanumeric() || "._-/\\".contains(character);
    Path::new(source).exists()
        || source.ends_with(".tpl")
        || (source.contains('/') && source.chars().all(in_path))
}

/// The content of a file of templates or invariants.
fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| Error::io("read", path, &cause))?;
    Ok(crate::text::of_file(&bytes))
}

/// Stands in for a trace: the signals at the set bits of `integers` are integers, the others boolean.
#[derive(Default)]
struct Guess {
    names: Vec<String>,
    integers: u64,
}

impl Scope for Guess {
    fn knows(&self, _name: &str) -> bool {
        false
    }

    fn find(&self, name: &str) -> Result<(usize, Kind), String> {
        let signal = self.names.iter().position(|known| known == name).unwrap_or(0);
        Ok((signal, if self.integers >> signal.min(63) & 1 == 1 { Kind::Integer } else { Kind::Boolean }))
    }
}

impl Definition {
    /// Resolves without a trace. A named signal is an integer where the formula allows it.
    pub fn resolve_alone(&self) -> Result<Template> {
        let names: Vec<String> = self.plain_names().unique().collect();
        let attempt = |booleans: u64| {
            self.resolve(&Guess { names: names.clone(), integers: !booleans }, DEFAULT_TOLERANCE)
        };
        let attempts = (0..1 << names.len().min(10)).sorted_by_key(|booleans: &u64| booleans.count_ones());
        attempts.into_iter().find_map(|booleans| attempt(booleans).ok()).map_or_else(|| attempt(u64::MAX), Ok)
    }
}

/// Each template of `sources` as named programs: for integers, and for reals where it takes them.
pub fn programs(sources: &[String]) -> Result<Vec<(String, Arc<Program>)>> {
    let mut programs = Vec::new();
    for definition in load(sources, &mut Functions::default())? {
        let template = definition.resolve_alone()?;
        let kinds = [Kind::Integer, Kind::Real].map(|number| template.kinds(number));
        let typings = kinds.iter().dedup().filter_map(|kinds| template.typed(kinds));
        programs.extend(typings.map(|typed| (template.name.clone(), typed.formula.program)));
    }
    if programs.is_empty() {
        bail!("there is no template in {}", sources.join(", "));
    }
    Ok(programs)
}

impl Program {
    /// One formula whose `nVar`s are of the kinds in `numbers`, and integers past its end. The inputs
    /// are in the order of the variables, and of their delays.
    pub fn parse(formula: &str, numbers: &[Kind]) -> Result<Arc<Self>> {
        let template =
            Definition::parse_one("formula", formula, &mut Functions::default())?.resolve_alone()?;
        let mut kinds = template.kinds(Kind::Integer);
        kinds
            .iter_mut()
            .filter(|kind| **kind != Kind::Boolean)
            .zip(numbers)
            .for_each(|(kind, number)| *kind = *number);
        let typed =
            template.typed(&kinds).ok_or_else(|| Error::new(format!("`{formula}` takes no such signals")))?;
        Ok(typed.formula.program)
    }
}
