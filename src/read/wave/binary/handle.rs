//! The reader's end of a decoder, be that a process or a thread.

use std::io::{Read, Write};

/// A decoder at work.
pub struct Decoder {
    pub requests: Box<dyn Write>,
    pub dump: Box<dyn Read + Send>,
    /// Waits for its end.
    pub wait: Box<dyn FnOnce() -> Result<(), Failure>>,
}

/// Why a decoder did not finish.
pub enum Failure {
    /// It never looked at the file.
    NotStarted(String),
    /// Something outside it ended it, such as a limit on memory.
    Stopped(String),
    BadFile(String),
}
