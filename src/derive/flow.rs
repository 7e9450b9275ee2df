//! Which of a trace's instants follow one another, so that formulas can look back over them.

use crate::bits;
use crate::trace::Table;

/// Some of a trace's instants: for each block its set bits, or `None` for all of it.
#[derive(Clone, Debug)]
pub struct Instants(pub Vec<Option<Vec<u64>>>);

impl Instants {
    pub fn all(table: &Table) -> Self {
        Self(vec![None; table.blocks.len()])
    }

    /// How many there are in each block of the trace's `table`.
    pub fn lengths(&self, table: &Table) -> impl Iterator<Item = usize> {
        let blocks = self.0.iter().zip(&table.blocks);
        blocks.map(|(chosen, block)| chosen.as_ref().map_or(block.len, |chosen| bits::count(chosen) as usize))
    }

    /// The offset in a block of the instant that comes after `rank` others.
    pub fn nth(&self, block: usize, rank: usize) -> usize {
        self.0[block].as_ref().and_then(|chosen| bits::ones(chosen.iter().copied()).nth(rank)).unwrap_or(rank)
    }

    pub fn has(&self, block: usize, offset: usize) -> bool {
        self.0[block].as_ref().is_none_or(|chosen| bits::get(chosen, offset))
    }
}

/// How one instant stands to those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    InReset,
    /// The first of a trace, or after a reset.
    First,
    /// The first after a stretch that was not recorded.
    Resumed,
    /// It follows this many instants without a break.
    After(u32),
}

impl Step {
    /// How far back a formula may look from here. `None` in reset.
    pub fn depth(self) -> Option<usize> {
        match self {
            Self::InReset => None,
            Self::First | Self::Resumed => Some(0),
            Self::After(depth) => Some(depth as usize),
        }
    }
}

/// Gives the steps of one block after another.
pub struct Flow<'a> {
    gaps: &'a [u64],
    resets: &'a [u64],
    live: &'a Instants,
    next: Step,
}

impl<'a> Flow<'a> {
    /// `gaps` and `resets` are the instants, rising, before which the recording paused or a reset came and went.
    pub fn new(gaps: &'a [u64], resets: &'a [u64], live: &'a Instants) -> Self {
        Self { gaps, resets, live, next: Step::First }
    }

    pub fn advance(&mut self, table: &Table, index: usize) -> Vec<Step> {
        let block = &table.blocks[index];
        let step = |offset: usize| {
            let instant = block.start + offset as u64;
            // While a dump is off its reset is unknown too, so a pause counts for more than a reset.
            for (events, step) in [(&mut self.resets, Step::First), (&mut self.gaps, Step::Resumed)] {
                while events.first().is_some_and(|&event| event <= instant) {
                    *events = &events[1..];
                    self.next = step;
                }
            }
            if !self.live.has(index, offset) {
                self.next = Step::First;
                return Step::InReset;
            }
            let depth = if let Step::After(depth) = self.next { depth } else { 0 };
            std::mem::replace(&mut self.next, Step::After(depth.saturating_add(1)))
        };
        (0..block.len).map(step).collect()
    }
}
