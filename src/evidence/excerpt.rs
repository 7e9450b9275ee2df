//! The part of a trace on which evidence is judged: all of a short one, and stretches of a long one.

use itertools::Itertools;
use rayon::prelude::*;

use crate::error::Result;
use crate::search::Space;
use crate::trace::{Store, Table};

/// Instants in an excerpt, at most, and values over all its columns.
const INSTANTS: u64 = 1 << 18;
const VALUES: u64 = 1 << 25;
const STRETCHES: u64 = 16;

/// One block with the view's columns, of which only the leaders' are known. It depends on the
/// instants alone, and not on how they were cut into blocks.
pub fn excerpt(space: Space<'_>) -> Result<Table> {
    let (source, columns, store) = (&space.view.table, space.columns(), Store::scratch());
    let (instants, room) = (source.instants(), (VALUES / columns.len().max(1) as u64).clamp(4096, INSTANTS));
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
