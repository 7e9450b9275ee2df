//! The options under which a page's formulas hold: as flags to show, and as a list must save them.

use serde_json::Value;

use super::document::text;
use crate::derive::Conditions;
use crate::job::Sampling;
use crate::schema::{Schema, Speller, pinned_signals};
use crate::template::Template;
use crate::template::syntax::{Functions, Pattern};

/// These decide which instants there are, so they come first.
const FOREMOST: [&str; 4] = ["clock", "edge", "reset", "when"];

/// Each flag that is set, with its value. One that repeats comes once for each value.
pub fn flags(sampling: &Sampling) -> Vec<(String, String)> {
    let mut options = Vec::from_iter(sampling.to_json());
    options.sort_by_key(|(name, _)| FOREMOST.iter().position(|own| own == name).unwrap_or(FOREMOST.len()));

    let mut flags = Vec::new();
    for (name, value) in options {
        let values = match value {
            Value::Array(values) => values,
            value => vec![value],
        };
        for value in values {
            let value = match value {
                Value::String(string) => text(&string),
                Value::Bool(_) => String::new(),
                other => other.to_string(),
            };
            flags.push((format!("--{}", name.replace('_', "-")), value));
        }
    }
    flags
}

/// A saved list has its functions written out, and defines none. So if `--reset` or `--when` calls one,
/// it is written out too.
pub fn without_functions(sampling: &Sampling, schema: &Schema, conditions: &Conditions) -> Sampling {
    if sampling.conditions(&mut Functions::default()).is_ok() {
        return sampling.clone();
    }
    let speller = Speller::full(schema);
    let spell =
        |condition: &Template| speller.formula(&Pattern::of(&condition.expr), &pinned_signals(condition));
    Sampling {
        reset: conditions.reset.as_ref().map(spell),
        when: conditions.when.as_ref().map(spell),
        ..sampling.clone()
    }
}
