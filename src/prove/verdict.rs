//! What became of a line.

use serde::Serialize;

use super::dump::Run;
use super::goals::Method;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Proved,
    Refuted,
    Open,
    Assumed,
    Unsupported,
}

pub struct Verdict {
    pub status: Status,
    pub method: Option<Method>,
    /// Whether it is proved never to be put to the test.
    pub is_vacuous: bool,
    /// Why it is unsupported, or can never be proved.
    pub reason: Option<String>,
    pub counterexample: Option<Run>,
}

impl Verdict {
    pub(super) fn plain(status: Status) -> Self {
        Self { status, method: None, is_vacuous: false, reason: None, counterexample: None }
    }
}
