//! The round that takes a sample of the traces for the sieve.
//!
//! A sample only refutes, and what passes it is tested on every trace. So which instants it has decides how
//! long a job takes, and never what it finds.

mod choose;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::error::Result;
use crate::round::{Merge, Tables, fold};
use crate::space::{Overlaps, Space};
use crate::template::Interval;
use crate::trace::{Column, ColumnId, Store, Summary, Table};

/// A pool holds at most this many pieces apart, as each costs memory for every column.
const PIECES: usize = 8;
/// The instants that a pool of samples holds before it chooses among them.
const POOLED: u64 = 8192;

/// What inference needs to know of the traces before it searches.
pub struct Overview {
    pub sample: Table,
    /// The range of each column.
    pub ranges: Vec<Interval>,
    pub overlaps: Overlaps,
}

/// What the traces so far give to an overview.
#[derive(Serialize, Deserialize)]
struct Gathered {
    pool: Pool,
    summaries: Vec<Summary>,
    overlaps: Option<Overlaps>,
}

impl Overview {
    /// `length` is the number of instants in the sample, if not as many as suit the traces.
    pub fn of(
        space: &Space,
        tables: &dyn Tables,
        engine: &mut dyn Engine,
        length: Option<usize>,
    ) -> Result<Self> {
        let columns = space.columns();
        let present =
            columns.iter().copied().filter(|&column| (column as usize) < space.classes.len()).collect_vec();
        let has_guards = space.catalog.templates.iter().any(|template| template.is_guarded());
        let guards = if has_guards { &present[..] } else { &[] };
        let choose = |table: &Table| {
            let length = length.map_or_else(|| choose::length(table, &present), Ok)?;
            choose::choose(table, &columns, guards, length)
        };

        let of_trace = |table: &Table| {
            let sample = gather(table, &columns, &choose(table)?)?;
            Ok((sample, engine.summarize(table, &columns)?, Overlaps::of_trace(&space.masks, table)?))
        };
        let take = |all: &mut Gathered, (sample, summaries, overlaps): (Table, Vec<Summary>, Overlaps)| {
            all.summaries.iter_mut().zip(summaries).for_each(|(all, own)| all.merge(&own));
            all.overlaps.merge(Some(overlaps));
            all.pool.add(sample, choose)
        };
        let nothing = Gathered {
            pool: Pool::new(&columns, POOLED),
            summaries: vec![Summary::default(); columns.len()],
            overlaps: None,
        };
        let Gathered { pool, summaries, overlaps } = fold(tables, length, nothing, of_trace, take)?;

        let mut ranges = vec![Interval::ANY; space.sources.len()];
        for (&column, summary) in columns.iter().zip(&summaries) {
            ranges[column as usize] = Interval::of_summary(summary);
        }
        Ok(Self { sample: pool.finish(choose)?, ranges, overlaps: overlaps.unwrap_or_default() })
    }
}

/// The instants that traces have given to a sample so far. When they are too many, it chooses among them
/// as if they were a trace, so a rare event stays however many traces come after it.
#[derive(Serialize, Deserialize)]
pub struct Pool {
    columns: Vec<ColumnId>,
    limit: u64,
    pieces: Table,
    /// Whether its instants come from one choice, which need not be made again.
    is_one_choice: bool,
}

impl Pool {
    pub fn new(columns: &[ColumnId], limit: u64) -> Self {
        Self { columns: columns.into(), limit, pieces: Table::default(), is_one_choice: true }
    }

    /// `choose` gives the instants of a table that are worth keeping, well under the limit.
    pub fn add(&mut self, piece: Table, choose: impl Fn(&Table) -> Result<Vec<u64>>) -> Result<()> {
        self.is_one_choice = self.pieces.blocks.is_empty();
        self.pieces.kinds = piece.kinds;
        piece.blocks.into_iter().for_each(|block| self.pieces.push(block.len, block.chunks));
        if self.pieces.instants() > self.limit && !self.is_one_choice {
            self.pieces = gather(&self.pieces, &self.columns, &choose(&self.pieces)?)?;
            self.is_one_choice = true;
        } else if self.pieces.blocks.len() > PIECES {
            self.pieces = self.joined()?;
        }
        Ok(())
    }

    /// The sample, as a table of one block.
    pub fn finish(self, choose: impl Fn(&Table) -> Result<Vec<u64>>) -> Result<Table> {
        if self.is_one_choice {
            return Ok(self.pieces);
        }
        let joined = self.joined()?;
        gather(&joined, &self.columns, &choose(&joined)?)
    }

    fn joined(&self) -> Result<Table> {
        let store = Store::scratch();
        let whole = 0..self.pieces.instants();
        let join =
            |&column: &ColumnId| store.put(self.pieces.stretches(column, std::slice::from_ref(&whole))?);
        let chunks = self.columns.par_iter().map(join).collect::<Result<Vec<_>>>()?;
        self.pieces.with_one_block(
            self.pieces.instants() as usize,
            self.columns.iter().copied().zip(chunks),
            &store,
        )
    }
}

/// A table of one block, which has `columns` at `instants`. Its other columns are unknown.
pub fn gather(table: &Table, columns: &[ColumnId], instants: &[u64]) -> Result<Table> {
    // Each block is loaded once, so values come in the order of blocks and are then put in that of `instants`.
    let places = instants.iter().map(|&instant| table.locate(instant)).zip(0..).sorted().collect_vec();
    let by_block = places.chunk_by(|((a, _), _), ((b, _), _)| a == b);
    let by_block = by_block
        .map(|run| (run[0].0.0, run.iter().map(|&((_, offset), _)| offset).collect_vec()))
        .collect_vec();
    let mut order = vec![0; instants.len()];
    places.iter().enumerate().for_each(|(at, &(_, row)): (usize, &(_, usize))| order[row] = at);

    let store = Store::scratch();
    let gather = |&column: &ColumnId| {
        let pick = |(block, offsets): &(usize, Vec<usize>)| {
            Ok(table.blocks[*block].chunks[column as usize].load()?.pick(offsets))
        };
        let pieces: Vec<Column> = by_block.iter().map(pick).collect::<Result<_>>()?;
        store
            .put(Column::join(&pieces.iter().map(|piece| (piece, 0..piece.len())).collect_vec()).pick(&order))
    };
    let chunks = columns.par_iter().with_min_len(8).map(gather).collect::<Result<Vec<_>>>()?;
    table.with_one_block(instants.len(), columns.iter().copied().zip(chunks), &store)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Kind;

    #[test]
    fn a_pool_keeps_one_traces_rare_event_among_many() {
        let columns = [0];
        let choose = |table: &Table| choose::choose(table, &columns, &[], 64);
        let mut pool = Pool::new(&columns, 256);
        for trace in 0..100 {
            let values = (0..50u8).map(|at| if (trace, at) == (3, 20) { 99 } else { at % 7 }).collect_vec();
            let column = [(Kind::Integer, Column::from_integers(&values, None))];
            pool.add(Table::from_columns(&column, 64, &Store::scratch()).unwrap(), choose).unwrap();
        }
        let sample = pool.finish(choose).unwrap();
        assert_eq!((sample.instants(), sample.summary(0).integer_range()), (64, Some((0, 99))));
    }
}
