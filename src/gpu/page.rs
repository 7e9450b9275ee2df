//! How columns are laid out on the device.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::buffer::Buffer;
use crate::error::{Result, bail};
use crate::trace::{Chunk, Values};

/// Where the values of a chunk lie in a page.
///
/// A *plane* holds `min(width, 32)` bits for each instant, packed from the low bit of the first
/// word up, and is padded to [`Place::ALIGNMENT`]. Values of 64 bits, reals among them, take a
/// plane of low words and one of high words. Negative integers are in two's complement, and any
/// width that holds the values will do. Padding and unknown instants may hold anything. A chunk's
/// mask is a chunk of its own, of width 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// 1, 8, 16, 32 or 64.
    pub width: u32,
    /// The offset of the first plane, in bytes.
    pub low: u64,
    /// The offset of the plane of high words, if the width is 64.
    pub high: u64,
}

impl Place {
    /// Of planes, in bytes: a cache line, so that a subgroup's load straddles no more than it must.
    pub const ALIGNMENT: u64 = 128;

    pub(super) fn plane_bytes(width: u32, instants: usize) -> u64 {
        (instants as u64 * u64::from(width.min(32))).div_ceil(8).next_multiple_of(Self::ALIGNMENT)
    }

    /// The planes side by side from `low` on, and the offset after them.
    pub fn at(low: u64, width: u32, instants: usize) -> (Self, u64) {
        let plane = Self::plane_bytes(width, instants);
        let high = if width == 64 { low + plane } else { low };
        (Self { width, low, high }, high + plane)
    }
}

/// A chunk, or a part of it that starts at a multiple of 64 instants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub chunk: Chunk,
    pub range: Range<usize>,
}

impl Piece {
    /// The narrowest width that holds its values, which is that of the chunk on the host.
    pub fn width(&self) -> u32 {
        let summary = self.chunk.summary();
        let Some((min, max)) = summary.integer_range() else {
            return if summary.range.is_some() { 64 } else { 1 };
        };
        let (widths, bits): (&[u32], _) = match min < 0 {
            true => (&[16, 32], 129 - (!min).max(max).leading_zeros()),
            false => (&[1, 8, 16, 32], 128 - max.leading_zeros()),
        };
        widths.iter().copied().find(|&width| width >= bits).unwrap_or(64)
    }

    /// What it takes in a page.
    pub fn bytes(&self) -> u64 {
        Place::at(0, self.width(), self.range.len()).1
    }

    pub(super) fn key(&self) -> Key {
        (self.chunk.id(), self.range.clone())
    }

    /// Passes `write` the offset and the content of each plane.
    pub fn planes(&self, place: Place, mut write: impl FnMut(u64, &[u8])) -> Result<()> {
        let column = self.chunk.load()?;
        let stored = 8 * column.values().bytes().len() / column.len().next_multiple_of(64);
        if stored != place.width as usize {
            bail!("a column of {}-bit values is stored in {stored} bits each", place.width);
        }
        let byte = |instant: usize| (instant * place.width as usize).div_ceil(8);
        let range = byte(self.range.start)..byte(self.range.end);
        let mut split = |values: &[u64]| {
            for (offset, shift) in [(place.low, 0), (place.high, 32)] {
                let values = values[self.range.clone()].iter();
                let words: Vec<u32> = values.map(|value| (value >> shift) as u32).collect();
                write(offset, bytemuck::cast_slice(&words));
            }
        };
        match column.values() {
            Values::U64(values) => split(values),
            Values::I64(values) => split(bytemuck::cast_slice(values)),
            Values::Real(values) => split(bytemuck::cast_slice(values)),
            narrow => write(place.low, &narrow.bytes()[range]),
        }
        Ok(())
    }
}

type Key = (u64, Range<usize>);

/// A buffer of columns, which a kernel binds as a whole.
#[derive(Debug)]
pub struct Page {
    pub(super) buffer: Buffer,
    pub(super) places: HashMap<Key, Place>,
}

impl Page {
    /// A page that a kernel has filled, and that nothing will write again.
    pub fn new<'a>(buffer: Buffer, chunks: impl IntoIterator<Item = (&'a Chunk, Place)>) -> Self {
        let places = chunks.into_iter().map(|(chunk, place)| ((chunk.id(), 0..chunk.len()), place));
        Self { buffer, places: places.collect() }
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn place(&self, piece: &Piece) -> Option<Place> {
        self.places.get(&piece.key()).copied()
    }

    pub fn holds(&self, pieces: &[Piece]) -> bool {
        pieces.iter().all(|piece| self.place(piece).is_some())
    }
}

/// Scans run from start to end, again and again, so dropping the least recently used page would
/// always drop the one wanted next. Pages of the current pass stay, and later ones pass through.
#[derive(Debug, Default)]
pub(super) struct Cache {
    /// Each with whether the current pass has used it.
    pub pages: Vec<(Arc<Page>, bool)>,
}
