//! Reads a table's body in passages that end between tokens.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

use super::kernels::{LEAD_BYTES, TILE_BYTES};
use super::stop::Stop;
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

    /// The ranges of the passages from `start` on. An error ends them.
    pub fn passages(
        &self,
        layout: Layout,
        start: u64,
        wanted: usize,
    ) -> impl Iterator<Item = Result<Range<u64>, Stop>> {
        let passage = move |start: u64| {
            (start < self.range.end).then(|| Ok(start..self.end_of_passage(layout, start, wanted)?))
        };
        std::iter::successors(passage(start), move |before| passage(before.as_ref().ok()?.end))
    }

    /// About `wanted` bytes after `start`, or more if a token or line is longer.
    fn end_of_passage(&self, layout: Layout, start: u64, mut wanted: usize) -> Result<u64, Stop> {
        /// A cut is nearly always within this many bytes of where it is wanted.
        const NEAR: usize = 4096;
        let mut buffer = [0; NEAR];
        loop {
            let mut end = start + wanted as u64;
            if end >= self.range.end {
                return Ok(self.range.end);
            }
            while end > start {
                let near = &mut buffer[..NEAR.min((end - start) as usize)];
                end -= near.len() as u64;
                self.read(end, near)?;
                let last = match layout {
                    Layout::Csv { .. } => memchr::memrchr(b'\n', near),
                    Layout::Mangrove { .. } => near.iter().rposition(u8::is_ascii_whitespace),
                };
                if let Some(last) = last {
                    return Ok(end + last as u64 + 1);
                }
            }
            if wanted > TOKEN {
                return Err(Stop::Malformed);
            }
            wanted = (2 * wanted).min(TOKEN + 1);
        }
    }
}

/// Whole tokens of a `.mangrove` file, or whole lines of a CSV.
pub struct Passage {
    /// The lead, the text, and zeros to fill its last tile. What follows is spare.
    bytes: Vec<u8>,
    len: usize,
    /// Where in the file the next passage starts.
    pub end: u64,
}

impl Passage {
    /// Reads `range` into `bytes`, whose content does not matter.
    pub fn read(text: &Text, layout: Layout, range: Range<u64>, mut bytes: Vec<u8>) -> Result<Self, Stop> {
        let len = (range.end - range.start) as usize;
        bytes.resize(bytes.len().max(LEAD_BYTES + (len + 1).next_multiple_of(TILE_BYTES)), 0);
        bytes[..LEAD_BYTES].fill(b'\n');
        text.read(range.start, &mut bytes[LEAD_BYTES..][..len])?;
        let mut passage = Self { bytes, len, end: range.end };
        if matches!(layout, Layout::Csv { .. }) && memchr::memchr(b'"', passage.text()).is_some() {
            return Err(Stop::Declined("it has quoted cells"));
        }
        if range.end == text.range.end && !passage.text().ends_with(b"\n") {
            passage.bytes[LEAD_BYTES + len] = b'\n';
            passage.len += 1;
        }
        let padding = LEAD_BYTES + passage.len..passage.padded().len();
        passage.bytes[padding].fill(0);
        Ok(passage)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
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
