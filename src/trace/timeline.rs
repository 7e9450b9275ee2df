//! When each instant was.

use crate::error::Result;

/// Labels for a trace's instants.
#[derive(Clone, Debug, Default)]
pub enum Timeline {
    /// The instants are only numbered.
    #[default]
    Unlabelled,
}

impl Timeline {
    /// The instant's time as a user would search for it, such as `47115 ns`.
    pub fn label(&self, _instant: u64) -> Result<Option<String>> {
        Ok(None)
    }
}
