//! How a formula fails on a trace.

use serde::{Deserialize, Serialize};

use crate::schema::{SignalId, Signals};
use crate::tier::Tier;
use crate::value::Value;

/// An instant of a trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    /// Counted from 0 in its trace, before any is dropped.
    pub instant: u64,
    pub time: Option<String>,
}

/// An instant at which a formula is false.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub at: Moment,
    pub values: Vec<Reading>,
}

/// A value that a formula read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// A signal's, or the formula of a monitor.
    pub name: String,
    /// The same with each signal's shortest name.
    pub short_name: String,
    pub signals: Signals,
    /// How many instants earlier the value was there.
    pub delay: usize,
    /// Whether the signal has a declared width, so that its bits are likely to matter.
    pub is_bus: bool,
    pub value: Value,
    /// What the value stands for, in an enumeration.
    pub text: Option<String>,
}

impl Reading {
    /// As a formula would read the signal, if that were called `name`.
    pub fn label(&self, name: &str) -> String {
        match self.delay {
            0 => name.to_owned(),
            1 => format!("past({name})"),
            delay => format!("past({name}, {delay})"),
        }
    }
}

/// One trace at one program point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// A position among the recordings.
    pub recording: usize,
    /// A position among the traces, as the user gave them.
    pub trace: usize,
}

/// What a violation means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Severity {
    /// It fails the run.
    Error,
    /// The formula is tentative, and was seldom broken.
    Warning,
    /// The user knows of it.
    Waived,
}

/// How one formula fails on one trace.
#[derive(Debug, Serialize, Deserialize)]
pub struct Violation {
    pub formula: String,
    pub name: Option<String>,
    pub trace: String,
    pub point: Option<String>,
    /// Its clock, in a run with several.
    pub clock: Option<String>,
    pub first: Failure,
    /// The latest instant before that at which it was put to the test, with its guard true.
    pub last_right: Option<Moment>,
    pub count: u64,
    /// The separate stretches that those instants make.
    pub episodes: u64,
    pub tier: Option<Tier>,
    /// The failing instants, from the first, as many as are listed.
    pub failures: Vec<Failure>,
    /// The position of the formula among those checked.
    pub entry: usize,
    /// Of a family, the positions of the members that fail. Any other formula is its own member 0.
    pub members: Vec<usize>,
    pub place: Place,
    pub severity: Severity,
}

impl Violation {
    /// Those that its first failure read. One may come more than once.
    pub fn signals(&self) -> impl Iterator<Item = SignalId> {
        self.first.values.iter().flat_map(|read| read.signals.iter().copied())
    }
}
