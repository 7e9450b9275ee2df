//! Signal names as SystemVerilog spells them.

use std::sync::LazyLock;

use foldhash::HashSet;
use itertools::Itertools;

use crate::trace::Signal;

/// The standard's, and the few that Icarus and Verilator add. Older designs and VHDL use some as names.
static KEYWORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("keywords.txt").split_whitespace().collect());

/// A signal's scopes and its own name. A table's dotted column name is taken as a path.
pub fn components(signal: &Signal) -> Vec<&str> {
    let is_path = signal.scope.is_empty() && signal.name.split('.').all(is_indexed_identifier);
    if is_path {
        signal.name.split('.').collect()
    } else {
        signal.scope.iter().map(String::as_str).chain([own_name(signal)]).collect()
    }
}

/// Icarus dumps a memory's word as `\mem[0]`. A netlist has such escaped names too, but for single bits.
fn own_name(signal: &Signal) -> &str {
    let is_word = |name: &&str| signal.width > Some(1) && name.ends_with(']') && is_indexed_identifier(name);
    signal.leaf().strip_prefix('\\').filter(is_word).unwrap_or(signal.leaf())
}

pub fn hierarchical(components: &[&str]) -> String {
    components.iter().map(|component| spelled(component)).join(".")
}

/// One component of a path, escaped if it must be.
pub fn spelled(name: &str) -> String {
    let (stem, indices) = name.split_at(name.find('[').unwrap_or(name.len()));
    match is_indexed_identifier(name) {
        true if KEYWORDS.contains(stem) => format!("\\{stem} {indices}"),
        true => name.to_owned(),
        false => format!("\\{} ", defused(name)),
    }
}

/// Whether [`spelled`] gives this very name, and not a safe stand-in.
pub fn can_spell(name: &str) -> bool {
    // The reader numbers a name that the dump repeats, and no design has that name.
    let is_coined = name.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    !is_coined && defused(name) == name.strip_prefix('\\').unwrap_or(name)
}

/// Whether a simulator made this name up, for a block that has variables and no label. No path leads there.
pub fn is_unnamed_block(scope: &str) -> bool {
    const STEMS: [&str; 6] = ["unnamedblk", "$unm_blk", "$ivl_", "unnamed$$_", "#ublk#", "unmblk"];
    let scope = scope.trim_start_matches('\\');
    STEMS.iter().any(|stem| scope.starts_with(stem)) && scope.ends_with(|last: char| last.is_ascii_digit())
}

/// An escaped identifier ends at a space. A preprocessor would still see a directive, string or comment in one.
fn defused(name: &str) -> String {
    let visible = |character: char| {
        if character.is_ascii_graphic() && !matches!(character, '`' | '"') { character } else { '_' }
    };
    let name: String = name.strip_prefix('\\').unwrap_or(name).chars().map(visible).collect();
    if name.is_empty() {
        "_".to_owned()
    } else {
        name.replace("/*", "/_").replace("*/", "_/").replace("//", "/_")
    }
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
            .trim_end_matches(']')
            .chars()
            .take(200)
            .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
            .collect();
        // Verilator takes a name that starts with two underscores for one of its own.
        let stem =
            if is_identifier(&plain) && !plain.starts_with("__") { plain } else { format!("s_{plain}") };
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
    let mut short: String = text.chars().take(800).map(safe).collect();
    if text.chars().nth(800).is_some() {
        short += "...";
    }
    short
        .replace("/*", "/ *")
        .replace("*/", "* /")
        .replace("//", "/ /")
        .replace("//", "/ /")
        .replace('%', "%%")
}
