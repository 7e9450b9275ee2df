//! Integers as reals, where that changes none of them.
//!
//! Past 2^53 a real skips integers, so rounding would make unequal values equal.

use super::{Block, Chunk, Column, Store, Trace};
use crate::error::{Result, bail};
use crate::value::Kind;

/// Every integer up to this size is a real too.
pub const EXACT: i128 = 1 << f64::MANTISSA_DIGITS;

/// Whether some real equals `int`, which fits 64 bits.
pub fn is_exact_as_real(int: i128) -> bool {
    int as f64 as i128 == int
}

impl Column {
    /// The position and value of the first integer that [`Self::to_reals`] would round.
    fn first_rounded(&self) -> Option<(usize, i128)> {
        self.summary().integer_range().filter(|&(min, max)| min < -EXACT || max > EXACT)?;
        let int = |index| i128::try_from(self.value(index, Kind::Integer)?.to_int()?).ok();
        (0..self.len())
            .filter_map(|index| Some((index, int(index)?)))
            .find(|&(_, int)| !is_exact_as_real(int))
    }
}

impl Trace {
    /// The signal's chunk in one of this trace's blocks, as reals. A value that no real equals is
    /// an error, which names its file, signal and instant.
    pub fn chunk_as_reals(&self, block: &Block, signal: usize, store: &Store) -> Result<Chunk> {
        let column = block.chunks[signal].load()?;
        if let Some((index, int)) = column.first_rounded() {
            let instant = block.start + index as u64;
            let time = self.timeline.label(instant)?.map(|time| format!(" ({time})")).unwrap_or_default();
            bail!(
                "{}: `{}` is {int} at instant {instant}{time}; another trace or the list makes it a real, and no real holds that integer exactly",
                self.path,
                self.signals[signal].name
            );
        }
        store.put(column.to_reals())
    }
}
