//! Asks worksheets of each segment of a trace, with a shuffled copy of each column beside the column itself.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use crate::bits;
use crate::derive::Segments;
use crate::engine::bulk::{Bulk, Stretch, Worksheet};
use crate::error::Result;
use crate::space::Space;
use crate::trace::{Column, ColumnId, Table};

/// The column that gives each instant the value of `column` at some other instant.
pub fn shuffled(space: &Space, column: ColumnId) -> ColumnId {
    column + space.sources.len() as ColumnId
}

/// Worksheets that may read shuffled columns.
pub struct Workbook {
    worksheets: Vec<Worksheet>,
    /// For each column, and then for each shuffled one.
    is_read: Vec<bool>,
}

impl Workbook {
    pub fn new(space: &Space, worksheets: Vec<Worksheet>) -> Self {
        let mut is_read = vec![false; 2 * space.sources.len()];
        worksheets.iter().flat_map(Worksheet::columns).for_each(|column| is_read[column as usize] = true);
        Self { worksheets, is_read }
    }

    /// Gives `take` the length of each segment, and the answers of each worksheet for it.
    pub fn answer(
        &self,
        bulk: &dyn Bulk,
        table: &Table,
        mut take: impl FnMut(usize, &[Vec<u32>]),
    ) -> Result<()> {
        let kinds = table.kinds.repeat(2);
        let (is_read, is_shuffled) = self.is_read.split_at(table.kinds.len());
        let needed = (0..table.kinds.len()).filter(|&column| is_read[column] || is_shuffled[column]);
        for segment in Segments::new(table, needed.map(|column| column as ColumnId)) {
            let segment = segment?;
            let empty = Arc::new(Column::unknown(0));
            let copy = |(column, &is_shuffled): (&Arc<Column>, &bool)| {
                if is_shuffled { shuffle(column) } else { empty.clone() }
            };
            let mut columns = segment.columns.clone();
            columns.par_extend(segment.columns.par_iter().zip(is_shuffled).with_min_len(32).map(copy));
            let starts_anew = segment.starts_anew().repeat(2);
            let stretch =
                Stretch { len: segment.len, kinds: &kinds, columns: &columns, starts_anew: &starts_anew };
            take(segment.len, &bulk.count(stretch, &self.worksheets)?);
        }
        Ok(())
    }
}

/// Gives each instant the value of a known instant drawn at random. That keeps the signal's values and how
/// common each is, and breaks its ties to all others.
fn shuffle(column: &Arc<Column>) -> Arc<Column> {
    if column.summary().known == 0 || column.summary().constant().is_some() {
        return column.clone();
    }
    let mut rng = Rng::with_seed(0);
    let known = column.known().map(|known| bits::ones(known.iter().copied()).collect_vec());
    let mut draw = || {
        let rank = rng.u32(..column.summary().known as u32) as usize;
        known.as_ref().map_or(rank, |known| known[rank])
    };
    Arc::new(column.pick_known(&(0..column.len()).map(|_| draw()).collect_vec()))
}
