//! The one error type: a message that is ready to show.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. Its text names the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    closed_pipe: bool,
}

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), closed_pipe: false }
    }

    /// A fault on a line of a file, counted from 1.
    pub(crate) fn at_line(file: impl Display, line: u64, cause: impl Display) -> Self {
        Self::new(format!("{file}:{line}: {cause}"))
    }

    /// A failed file operation; `action` completes "cannot …", as in "read".
    pub(crate) fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        Self {
            message: format!("cannot {action} {}: {cause}", path.display()),
            closed_pipe: cause.kind() == io::ErrorKind::BrokenPipe,
        }
    }

    /// Whether the reader of our output went away, which deserves no message.
    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.closed_pipe
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns early with a formatted [`Error`].
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::error::Error::new(format!($($message)*)))
    };
}
pub(crate) use bail;
