//! A table's body, before and after parsing, and the choice of its parser.

use super::cell::Notation;
use super::tally::Tally;
use crate::error::{Result, bail};
use crate::read::reader::Reader;
use crate::read::source::Source;
use crate::trace::Table;

/// What follows a table's head.
pub struct Body<'a> {
    pub layout: Layout,
    pub notation: Notation,
    /// Whether to keep the signal at a position in the file.
    pub wanted: &'a (dyn Fn(usize) -> bool + Sync),
    /// The line on which the body starts.
    pub line: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The counts are the file's claim, and no ground for an allocation.
    Mangrove {
        signals: u64,
        instants: u64,
    },
    Csv {
        delimiter: u8,
        columns: usize,
    },
}

/// A parsed body.
#[derive(Debug, Default)]
pub struct Cells {
    /// The wanted signals, each block as narrow as its values allow. Its kinds are not filled in.
    /// Words are unknown here, and so are unknowns under `--unknown zero`.
    pub table: Table,
    /// One for each signal in the file. For a CSV, those of unwanted columns are not looked at.
    pub tallies: Vec<Tally>,
}

/// A parser that takes the place of the built-in one.
pub trait BodyParser: Sync {
    /// Parses the range that `source.file()` gives.
    fn parse(&self, reader: &Reader, body: &Body, source: &Source) -> Result<Outcome>;
}

#[derive(Debug)]
pub enum Outcome {
    Parsed(Cells),
    /// The text is at fault, or is cut off. The built-in parser reads it, to say where and why.
    Malformed,
    /// The reason completes "the GPU parser cannot read this file: …".
    Declined(String),
}

/// The other parser runs only if it was asked for, so a file that it cannot take is an error.
pub fn decline<T>(file: &str, reason: &str) -> Result<T> {
    bail!("{file}: the GPU parser cannot read this file: {reason}; use --parser auto or cpu");
}

/// The cells, if there is another parser and it takes the body.
pub fn offer(
    parser: Option<&dyn BodyParser>,
    reader: &Reader,
    body: &Body,
    source: &mut Source,
) -> Result<Option<Cells>> {
    let Some(parser) = parser else { return Ok(None) };
    source.spool()?;
    match parser.parse(reader, body, source)? {
        Outcome::Parsed(cells) => return Ok(Some(cells)),
        Outcome::Malformed => {
            tracing::info!("{} is malformed, so the CPU parses it to find the place", source.name)
        }
        Outcome::Declined(reason) => return decline(&source.name, &reason),
    }
    Ok(None)
}
