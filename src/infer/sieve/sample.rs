//! The sample as the sieve reads it: expanded once, and shared by all the tasks of a region.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::changes::Changes;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::space::{Layout, Region, Slot, Space};
use crate::trace::{Column, Table};
use crate::value::Kind;

/// The sampled values of all classes.
pub struct Sampled {
    len: usize,
    kinds: Vec<Kind>,
    columns: Vec<Arc<Column>>,
}

/// The sampled values of one region's classes.
pub struct Sample {
    pub len: usize,
    pub kinds: Vec<Kind>,
    pub columns: Vec<Arc<Column>>,
    pub layout: Layout<Slot>,
    /// Whether it also tells each signal's value at the tested instant before.
    has_past: bool,
    changes: OnceLock<Changes>,
}

impl Sampled {
    /// `table` has one block, or none.
    pub fn new(table: &Table) -> Result<Self> {
        let chunks = table.blocks.first().map_or(&[][..], |block| &block.chunks);
        let columns = chunks.par_iter().with_min_len(64).map(|chunk| chunk.load()).collect::<Result<_>>()?;
        Ok(Self { len: table.instants() as usize, kinds: table.kinds.clone(), columns })
    }

    pub fn of_region(&self, space: &Space, region: &Region) -> Sample {
        let widths = region.classes.iter().map(|&class| space.layout.widths[class]).collect();
        let layout = Layout::new(widths, space.layout.delays.clone());
        let column = |(slot, delay): (Slot, usize)| {
            let column = space.layout.column(region.classes[slot], delay) as usize;
            (self.kinds[column], self.columns[column].clone())
        };
        let (kinds, columns) = layout.columns().map(column).unzip();
        let has_past = layout.delays.contains(&1) && !space.hides_instants;
        Sample { len: self.len, kinds, columns, layout, has_past, changes: OnceLock::new() }
    }
}

impl Sample {
    /// A machine that has taken up the columns.
    pub fn machine(&self) -> Machine<'_> {
        Machine::over(&self.kinds, &self.columns, self.len)
    }

    pub fn column(&self, slot: Slot, delay: usize) -> &Column {
        &self.columns[self.layout.column(slot, delay) as usize]
    }

    pub(super) fn changes(&self) -> Option<&Changes> {
        self.has_past.then(|| self.changes.get_or_init(|| Changes::new(&self.layout, &self.kinds, self.machine())))
    }
}
