//! Signal names as SystemVerilog spells them.

use foldhash::HashSet;
use itertools::Itertools;

use crate::trace::Signal;

/// A signal's scopes and its own name. A table's dotted column name is taken as a path.
pub fn components(signal: &Signal) -> Vec<&str> {
    let is_path = signal.scope.is_empty() && signal.name.split('.').all(is_indexed_identifier);
    if is_path {
        signal.name.split('.').collect()
    } else {
        signal.scope.iter().map(String::as_str).chain([signal.leaf()]).collect()
    }
}

/// Verilator dumps a design under an extra scope `TOP`, which repeats the top module's ports.
/// If the signals look like that, gives the top module's name.
pub fn verilator_top<'a>(signals: impl Iterator<Item = &'a Signal> + Clone) -> Option<&'a str> {
    let under_top = signals.clone().all(|signal| signal.scope.first().is_some_and(|root| root == "TOP"));
    let modules = signals.filter_map(|signal| signal.scope.get(1)).counts();
    modules
        .into_iter()
        .max_by_key(|&(name, count)| (count, name))
        .map(|(name, _)| name.as_str())
        .filter(|_| under_top)
}

pub fn hierarchical(components: &[&str]) -> String {
    components
        .iter()
        .map(
            |component| {
                if is_indexed_identifier(component) { (*component).to_owned() } else { escaped(component) }
            },
        )
        .join(".")
}

/// An escaped identifier ends at a space. A preprocessor would still see a directive, string or comment in one.
fn escaped(name: &str) -> String {
    let visible = |character: char| {
        if character.is_ascii_graphic() && !matches!(character, '`' | '"') { character } else { '_' }
    };
    let name: String = name.strip_prefix('\\').unwrap_or(name).chars().map(visible).collect();
    format!("\\{} ", name.replace("/*", "/_").replace("//", "/_"))
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|next| next.is_ascii_alphanumeric() || "_$".contains(next))
}

/// As `lane`, `lane[2]` or `data[127:64]`.
fn is_indexed_identifier(name: &str) -> bool {
    let mut parts = name.split('[');
    let is_index = |part: &str| {
        part.strip_suffix(']')
            .is_some_and(|index| index.splitn(2, ':').all(|bound| bound.parse::<i64>().is_ok()))
    };
    parts.next().is_some_and(is_identifier) && parts.all(is_index)
}

/// Makes plain identifiers that differ from each other.
#[derive(Default)]
pub struct Identifiers(HashSet<String>);

impl Identifiers {
    pub fn fresh(&mut self, like: &str) -> String {
        let plain: String = like
            .chars()
            .take(200)
            .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
            .collect();
        let stem = if is_identifier(&plain) { plain } else { format!("_{plain}") };
        let mut numbered =
            (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        numbered.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }
}

/// Text that is safe in a string that is a format and a macro's argument.
pub fn harmless(text: &str) -> String {
    let safe = |character: char| match character {
        '`' | '"' => '\'',
        '\\' => '/',
        ' '..='~' => character,
        _ => '?',
    };
    let text: String = text.chars().take(800).map(safe).collect();
    text.replace("/*", "/ *").replace("*/", "* /").replace("//", "/ /").replace("//", "/ /")
}
