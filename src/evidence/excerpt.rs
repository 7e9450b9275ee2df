//! The part of a trace on which evidence is judged: all of a short one, and stretches of a long one.

use itertools::Itertools;
use rayon::prelude::*;

use crate::error::Result;
use crate::search::Space;
use crate::trace::{Store, Summary, Table};

/// Instants in an excerpt, at most, and bits over all its columns. The result must not depend on
/// `--memory`, so these come on top of it.
const INSTANTS: u64 = 1 << 17;
const BITS: u64 = 8 << 25;
const STRETCHES: u64 = 16;

/// One block with the view's columns, of which only the leaders' are known. It depends on the
/// instants alone, and not on how they were cut into blocks.
pub fn excerpt(space: Space<'_>) -> Result<Table> {
    let (source, columns, store) = (&space.view.table, space.columns(), Store::scratch());
    let row: u64 = columns.iter().map(|&column| stored_bits(&source.summary(column))).sum();
    let (instants, room) = (source.instants(), (BITS / row.max(1)).clamp(4096, INSTANTS));
    let (count, length) = if instants <= room { (1, instants) } else { (STRETCHES, room / STRETCHES) };
    let starts = (0..count).map(|index| index * (instants - length) / (count - 1).max(1));
    let stretches =
        starts.map(|start| start..start + length).filter(|stretch| !stretch.is_empty()).collect_vec();
    let chunks = columns
        .par_iter()
        .map(|&column| store.put(source.stretches(column, &stretches)?))
        .collect::<Result<Vec<_>>>()?;
    source.with_one_block((count * length) as usize, columns.into_iter().zip(chunks), &store)
}

/// About what one value of a column takes.
fn stored_bits(summary: &Summary) -> u64 {
    match summary.integer_range() {
        _ if summary.fits_bits() => 1,
        Some((low, high)) => {
            u64::from(((high - low).max(high) | 255).ilog2() + 1).next_power_of_two().min(64)
        }
        None => 64,
    }
}
