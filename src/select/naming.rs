//! Which of a class's signals a formula is written with.

use foldhash::HashSet;
use itertools::Itertools;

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

/// The words of a name: `mem_rdata` and `memRdata` are `mem`, `rdata`.
pub fn words(name: &str) -> impl Iterator<Item = String> {
    let parts = name.split(|character: char| !character.is_alphabetic());
    let humps = parts.flat_map(|part| {
        part.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    humps.map(|word| String::from_utf8_lossy(word).to_lowercase())
}
