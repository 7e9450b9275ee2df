//! How to start the `mangrove` command again, as a waveform's decoder or as a cluster's task.
//!
//! The current executable will not do: under Python it is the interpreter, and under the library it is any program.

use std::ffi::OsString;
use std::sync::OnceLock;

static LAUNCHER: OnceLock<Vec<OsString>> = OnceLock::new();

/// Gives the program and the first arguments that start the command. Only the first call counts.
pub fn set_launcher(words: Vec<OsString>) {
    LAUNCHER.get_or_init(|| words);
}

/// At least one word, or `None` if the command cannot be started.
pub fn launcher() -> Option<&'static [OsString]> {
    LAUNCHER.get().map(Vec::as_slice).filter(|words| !words.is_empty())
}
