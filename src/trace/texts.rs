//! The values of an enumeration, which is a signal that holds one of a few texts.
//!
//! Its column holds an integer code for each text. A code is a hash of the text alone, so it means the same
//! in every signal, trace and formula, in whatever order the texts are met.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::value::Value;

/// A signal with more different texts than this in one trace is a log, and no enumeration.
pub const MOST_TEXTS: usize = 256;

/// The code of the empty text is 0, which is what `--unknown zero` reads.
pub fn text_code(text: &str) -> u64 {
    // 52 bits, so that the reals in which ranges are worked out hold a code exactly.
    if text.is_empty() { 0 } else { (xxh3_64(text.as_bytes()) >> 12).max(1) }
}

/// Texts by their codes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Texts(BTreeMap<u64, Arc<str>>);

impl Texts {
    /// Gives the text's code. If another text has that code, the two would pass for equal, so that is an error.
    pub fn insert(&mut self, text: &str) -> Result<u64, String> {
        let code = text_code(text);
        let known = self.0.entry(code).or_insert_with(|| text.into());
        if **known == *text {
            return Ok(code);
        }
        let [first, second] = [text.min(known), text.max(known)];
        Err(format!("the texts {first:?} and {second:?} have the same hash, and cannot be told apart"))
    }

    pub fn merge(&mut self, other: &Self) -> Result<(), String> {
        other.0.values().try_for_each(|text| self.insert(text).map(drop))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The text that a column's value stands for.
    pub fn get(&self, code: &Value) -> Option<&str> {
        match u64::try_from(code.to_int()?).ok()? {
            0 => Some(""),
            code => self.0.get(&code).map(|text| &**text),
        }
    }

    pub fn contains(&self, text: &str) -> bool {
        self.0.get(&text_code(text)).is_some_and(|known| **known == *text)
    }

    /// In the order of the alphabet.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|text| &**text).sorted()
    }
}
