//! What a caller may choose about a check.

use super::waivers::Waivers;

#[derive(Clone, Copy)]
pub struct Settings<'w> {
    /// How many failing instants of each violation to keep. By default a table's rows are, as they are tests.
    pub listed: Option<usize>,
    pub missing: Missing,
    pub waivers: Option<&'w Waivers<'w>>,
}

impl Settings<'_> {
    pub const FIRST_FAILURES: Self = Self { listed: Some(0), missing: Missing::Error, waivers: None };
}

/// What becomes of a formula that names a signal which a trace lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Missing {
    /// Stop with an error
    #[default]
    Error,
    /// Leave it untested there, with a warning
    Skip,
}
