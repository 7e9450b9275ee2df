//! The part of a trace on which evidence is judged: all of a short one, and stretches of a long one.

use itertools::Itertools;
use rayon::prelude::*;

use crate::bits;
use crate::error::Result;
use crate::search::Space;
use crate::trace::{Column, Store, Summary, Table};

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
    let mut values: Vec<Column> =
        columns.par_iter().map(|&column| source.stretches(column, &stretches)).collect::<Result<_>>()?;
    let len = settle(&mut values, space.classes.leaders().count(), (count * length) as usize);
    let chunks = values.into_par_iter().map(|column| store.put(column)).collect::<Result<Vec<_>>>()?;
    source.with_one_block(len, columns.into_iter().zip(chunks), &store)
}

/// Drops the first instants of each run, until the columns that are nearly always known are. Most then
/// have no mask, and most formulas share their instants. Those after the first `present` are delayed.
/// Gives the new length.
fn settle(columns: &mut [Column], present: usize, len: usize) -> usize {
    let mut kept = bits::full(len);
    for column in columns.iter().filter(|column| column.summary().known as usize >= len - len / 100) {
        bits::retain(&mut kept, column.known().unwrap_or(&[]));
    }
    // An unknown in mid-run may mark the rare event that a formula is about.
    let delayed = &columns[present..];
    let starts_run =
        |at: usize| at == 0 || !delayed.is_empty() && delayed.iter().all(|column| !column.is_known(at));
    let mut gaps = kept.iter().map(|word| !word).collect_vec();
    bits::truncate(&mut gaps, len);
    bits::runs(&gaps).filter(|gap| !starts_run(gap.start)).flatten().for_each(|at| bits::set(&mut kept, at));
    let count = bits::count(&kept) as usize;
    if count == len || count < len - len / 20 {
        return len;
    }
    let runs = bits::runs(&kept).collect_vec();
    columns.par_iter_mut().for_each(|column| {
        *column = Column::join(&runs.iter().map(|run| (&*column, run.clone())).collect_vec());
    });
    count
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
