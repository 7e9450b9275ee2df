//! A Daikon file, a line at a time.

use crate::error::{Error, Result};
use crate::read::source::Source;

pub struct Lines<'a> {
    pub source: &'a mut Source,
    /// That of the current line.
    pub number: u64,
    line: Vec<u8>,
    /// Whether the current line is to be given again.
    held: bool,
    /// Whether the input ended in the current line, or before it.
    pub at_end: bool,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a mut Source) -> Self {
        Self { source, number: 0, line: Vec::new(), held: false, at_end: false }
    }

    pub fn text(&self) -> &[u8] {
        self.line.trim_ascii()
    }

    /// Moves to the next line, and tells whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.held) {
            self.number += 1;
            self.at_end = !self.source.read_line(self.number, &mut self.line)?;
        }
        Ok(!(self.at_end && self.line.is_empty()))
    }

    pub fn put_back(&mut self) {
        self.held = true;
    }

    pub fn expect(&mut self, what: &str) -> Result<&[u8]> {
        if self.advance()? {
            Ok(self.text())
        } else {
            Err(self.fault(format!("the file ends before {what}")))
        }
    }

    /// Moves past empty lines and comments.
    pub fn next_record(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.text().is_empty() && !is_comment(self.text()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::at_line(&self.source.name, self.number, cause)
    }
}

pub fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"//") || line.starts_with(b"#")
}
