//! Reads a table's body in passages that end between tokens.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

use super::Stop;
use super::kernels::{LEAD_BYTES, TILE_BYTES};
use crate::error::{Error, Result};
use crate::read::limits::TOKEN;
use crate::read::table::Layout;
use crate::trace::read_at;

/// A table's body.
pub struct Text<'a> {
    pub name: &'a str,
    pub file: &'a File,
    pub range: Range<u64>,
}

impl Text<'_> {
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let shrank = || io::Error::new(ErrorKind::UnexpectedEof, "the file shrank while it was read");
        read_at(self.file, into, offset)
            .and_then(|read| if read == into.len() { Ok(()) } else { Err(shrank()) })
            .map_err(|cause| Error::io("read", Path::new(self.name), &cause))
    }
}

/// Whole tokens of a `.mangrove` file, or whole lines of a CSV.
#[derive(Default)]
pub struct Passage {
    /// The lead, the text, and zeros to fill its last tile. What follows is spare.
    bytes: Vec<u8>,
    len: usize,
    /// Where in the file the next passage starts.
    pub end: u64,
}

impl Passage {
    /// Takes about `wanted` bytes from `start` on, or more if a token or line is longer.
    pub fn fill(&mut self, text: &Text, layout: Layout, start: u64, mut wanted: usize) -> Result<(), Stop> {
        let is_csv = matches!(layout, Layout::Csv { .. });
        loop {
            let len = (text.range.end - start).min(wanted as u64) as usize;
            self.bytes
                .resize(self.bytes.len().max(LEAD_BYTES + (len + 1).next_multiple_of(TILE_BYTES)), b'\n');
            let read = &mut self.bytes[LEAD_BYTES..][..len];
            text.read(start, read)?;
            if is_csv && memchr::memchr(b'"', read).is_some() {
                return Err(Stop::Declined("it has quoted cells"));
            }
            let cut = match start + len as u64 == text.range.end {
                true => Some(len),
                false if is_csv => memchr::memrchr(b'\n', read).map(|last| last + 1),
                false => read.iter().rposition(u8::is_ascii_whitespace).map(|last| last + 1),
            };
            match cut {
                Some(cut) => {
                    (self.len, self.end) = (cut, start + cut as u64);
                    break;
                }
                None if wanted > TOKEN => return Err(Stop::Malformed),
                None => wanted = (2 * wanted).min(TOKEN + 1),
            }
        }
        if self.end == text.range.end && !self.text().ends_with(b"\n") {
            self.bytes[LEAD_BYTES + self.len] = b'\n';
            self.len += 1;
        }
        let padding = LEAD_BYTES + self.len..self.padded().len();
        self.bytes[padding].fill(0);
        Ok(())
    }

    pub fn text(&self) -> &[u8] {
        &self.bytes[LEAD_BYTES..][..self.len]
    }

    pub fn tiles(&self) -> usize {
        self.len.div_ceil(TILE_BYTES)
    }

    /// What the kernels take.
    pub fn padded(&self) -> &[u8] {
        &self.bytes[..LEAD_BYTES + self.tiles() * TILE_BYTES]
    }
}
