//! Writes results in each format, to a sink that the caller gives.

pub mod csv;
pub mod explanation;
pub mod json;
pub mod page;
pub mod proof;
pub mod sva;
pub mod table;
pub mod text;
pub mod violations;

/// A count with its noun, as in `1 invariant` and `2,383 invariants`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// With commas between the thousands.
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
