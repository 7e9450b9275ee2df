//! One line of a list, as the page's script gets it. What a row lacks is left out, as there may be 100,000.

use serde::Serialize;

use super::waves::Picture;
use crate::list::Proof;
use crate::report::text::line_end;
use crate::tier::Tier;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// As it is shown: with short names, or as a person wrote it.
    pub formula: String,
    /// As it is saved in a list, if that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved: Option<String>,
    #[serde(flatten)]
    pub ending: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// This and the next three are positions among what the rows share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<usize>,
    pub signals: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub support: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
    /// Worst first. A row of `check` with none is not shown, and is there for the list that the page saves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<RowViolation>,
    /// The members of its family that fail, so that a waiver covers no more than those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing_members: Vec<String>,
}

impl Row {
    pub fn new(formula: String, saved: String) -> Self {
        Self { saved: (saved != formula).then_some(saved), formula, ..Self::default() }
    }
}

/// What follows a formula in a list: its marks and its comment.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub end: String,
    /// For a proved line, its end in a list that has lost an assumption on which the proof may rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    unproved_end: Option<String>,
}

impl Ending {
    pub fn new(tier: Option<Tier>, proof: Option<Proof>, comment: Option<&str>) -> Self {
        let unproved_end = || line_end(tier, None, comment.map(unlike_a_proof).as_deref());
        Self {
            end: line_end(tier, proof, comment),
            unproved_end: (proof == Some(Proof::Proved)).then(unproved_end),
        }
    }
}

/// With no mark before it, a comment such as `proved by hand` would be read as one.
fn unlike_a_proof(comment: &str) -> String {
    let is_alike = [Proof::Proved, Proof::Assumed].iter().any(|proof| comment.starts_with(proof.name()));
    if is_alike { format!("({comment})") } else { comment.to_owned() }
}

/// How a row's formula fails on one trace.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RowViolation {
    /// Its place in the order in which `check` reports.
    pub rank: usize,
    pub verdict: &'static str,
    pub trace: String,
    /// Its program point, or its clock among several.
    pub point: Option<String>,
    pub count: u64,
    /// When it first fails, and the values there.
    pub first: String,
    pub values: String,
    pub last_right: Option<String>,
    pub listed: Option<FailureTable>,
    pub picture: Option<Picture>,
}

/// The failing instants that `check` lists, such as the rows of test vectors.
#[derive(Serialize)]
pub struct FailureTable {
    pub headings: Vec<String>,
    /// A cell is empty where another member of a family fails than the one which reads that value.
    pub rows: Vec<Vec<String>>,
}
