//! The invariants that a program found, in a form that can be compared.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;

use crate::Result;

/// A template of the `paper` pack and its signals' numbers, in the least order that means the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Answer {
    pub template: String,
    pub signals: Vec<usize>,
}

pub type Answers = BTreeSet<Answer>;

impl Answer {
    pub fn new(template: &str, mut signals: Vec<usize>) -> Self {
        let interchangeable = Self::first_interchangeable(template).min(signals.len());
        signals[interchangeable..].sort_unstable();
        Self { template: template.to_owned(), signals }
    }

    /// The template's variables from this one on may be swapped freely.
    pub fn first_interchangeable(template: &str) -> usize {
        match template {
            "less" | "less_equal" | "implies" | "not_implies" => usize::MAX,
            "and" | "or" | "nand" | "nor" | "min" | "max" | "product" | "sum" => 1,
            _ => 0,
        }
    }
}

/// Reads Mangrove's JSON for a trace whose signals are `v0`, `v1`, and so on.
pub fn from_json(path: &Path) -> Result<Answers> {
    #[derive(Deserialize)]
    struct Report {
        invariants: Vec<Invariant>,
    }
    #[derive(Deserialize)]
    struct Invariant {
        template: String,
        variables: Vec<String>,
    }
    let report: Report = serde_json::from_slice(&std::fs::read(path)?)?;
    let answer = |invariant: &Invariant| {
        let signals = invariant.variables.iter().map(|name| name.trim_start_matches('v').parse());
        Ok(Answer::new(&invariant.template, signals.try_collect()?))
    };
    report.invariants.iter().map(answer).collect()
}

/// Gives the number of answers if both sides have the same ones.
pub fn agree(ours: &Answers, theirs: &Answers, who: &str) -> Result<usize> {
    if ours == theirs {
        return Ok(ours.len());
    }
    let only = |these: &Answers, those: &Answers| {
        let examples =
            these.difference(those).take(5).map(|one| format!("{}{:?}", one.template, one.signals));
        format!("{} ({})", these.difference(those).count(), examples.format(" "))
    };
    Err(format!("only Mangrove finds {}; only {who} finds {}", only(ours, theirs), only(theirs, ours)).into())
}
