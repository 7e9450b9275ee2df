//! The ways in which parsing ends early.

use crate::error::Error;

/// Why parsing does not go on.
#[derive(Debug)]
pub enum Stop {
    Malformed,
    Declined(&'static str),
    /// An allocation on the device failed, so that shorter passages are worth a try.
    NoRoom,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
