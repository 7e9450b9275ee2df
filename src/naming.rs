//! What the names of signals tell: which of several is the best, and which are alike.

use foldhash::HashSet;
use itertools::Itertools;

use crate::policy::rank::LATER_WORD;
use crate::schema::{Schema, SignalId};

/// Equal signals, best name first: the outermost, ports before internals, and originals before their
/// copies, as `valid` is before `dbg_valid` and `valid_reg`.
pub fn by_preference(schema: &Schema, signals: impl Iterator<Item = SignalId> + Clone) -> Vec<SignalId> {
    let leaves: HashSet<&str> = signals.clone().map(|signal| schema.signals[signal].leaf()).collect();
    let key = |&id: &SignalId| {
        let signal = &schema.signals[id];
        let leaf = signal.leaf();
        let extends_another = |(at, _)| leaves.contains(&leaf[at + 1..]) || leaves.contains(&leaf[..at]);
        (
            signal.instance_depth,
            !signal.is_port,
            signal.scope.len(),
            leaf.match_indices('_').any(extends_another),
        )
    };
    signals.sorted_by_cached_key(key).collect()
}

/// How alike some names are, from 0 to 1: the mean over each of how like it is to the closest other.
/// Each is given as its words.
pub fn likeness(names: &[&[String]]) -> f64 {
    let of_pair = |a: &[String], b: &[String]| match a.iter().position(|word| b.contains(word)) {
        None => 0.0,
        Some(0) if a[0] == b[0] => 1.0,
        Some(_) => LATER_WORD,
    };
    let closest = |at: usize| {
        let others = (0..names.len()).filter(|&other| other != at);
        others.map(|other| of_pair(names[at], names[other])).fold(0.0, f64::max)
    };
    (0..names.len()).map(closest).sum::<f64>() / names.len() as f64
}

/// Whether a name is that of a register's input, by the usual conventions, as `count_next` is. What holds of
/// such a wire is said better of the register.
pub fn is_next_state(name: &str) -> bool {
    matches!(&words(name).collect_vec()[..], [_, .., last] if matches!(&**last, "next" | "nxt" | "nx" | "new"))
}

/// The words of a name: `mem_rdata` and `memRdata` are `mem`, `rdata`.
pub fn words(name: &str) -> impl Iterator<Item = String> {
    let parts = name.split(|character: char| !character.is_alphabetic());
    let humps = parts.flat_map(|part| {
        part.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    humps.map(|word| String::from_utf8_lossy(word).to_lowercase())
}
