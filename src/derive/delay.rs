//! Cuts a signal's recorded values into a column that is delayed, and has only some of the instants.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::Source;
use crate::bits;
use crate::error::Result;
use crate::trace::{Chunk, Column, Store, Table};
use crate::value::Kind;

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

    fn has(&self, block: usize, offset: usize) -> bool {
        self.0[block].as_ref().is_none_or(|chosen| bits::get(chosen, offset))
    }
}

/// A trace's columns as they were read, and the store for those that are made from them.
pub struct Recorded {
    pub table: Table,
    /// The instants, rising, that `past` cannot reach back from.
    pub gaps: Vec<u64>,
    pub store: Arc<Store>,
}

/// A stretch of a derived column: part of a recorded block, or that many unknowns.
struct Piece {
    block: Option<usize>,
    range: Range<usize>,
}

impl Recorded {
    pub fn kind(&self, source: Source) -> Kind {
        self.table.kinds[source.signal.index()]
    }

    /// A column for each source, over the `kept` instants. A delay reaches back through `live` ones only.
    pub fn derive(&self, sources: &[Source], live: &Instants, kept: &Instants) -> Result<Table> {
        let kinds = sources.iter().map(|&source| self.kind(source)).collect();
        let mut derived = Table { kinds, blocks: Vec::new() };
        let delays = sources.iter().map(|source| source.delay).unique().collect_vec();
        let looks_back = delays.iter().any(|&delay| delay > 0);
        let mut history = History { gaps: &self.gaps, depth: 0 };

        for (index, (block, len)) in self.table.blocks.iter().zip(kept.lengths(&self.table)).enumerate() {
            let depths = if looks_back { history.advance(&self.table, index, live) } else { Vec::new() };
            if len == 0 {
                continue;
            }
            let mut chunks =
                sources.iter().map(|source| block.chunks[source.signal.index()].clone()).collect_vec();
            for &delay in delays.iter().filter(|&&delay| delay > 0 || len < block.len) {
                let pieces = self.pieces(index, delay, &depths, kept);
                let blocks = pieces.iter().filter_map(|piece| piece.block).dedup().collect_vec();
                let recorded = |&column: &usize| {
                    let signal = sources[column].signal.index();
                    blocks.iter().map(|&block| &self.table.blocks[block].chunks[signal]).collect_vec()
                };
                // Equal signals, of which there are many, are cut once.
                let alike =
                    sources.iter().positions(|source| source.delay == delay).into_group_map_by(recorded);
                let cut = alike.into_par_iter().map(|(recorded, columns)| {
                    Ok((self.store.put(join(&pieces, &blocks, &recorded)?)?, columns))
                });
                for (chunk, columns) in cut.collect::<Result<Vec<_>>>()? {
                    columns.into_iter().for_each(|column| chunks[column] = chunk.clone());
                }
            }
            derived.push(len, chunks);
        }
        Ok(derived)
    }

    /// Where the values come from that the kept instants of a block had `delay` instants before.
    fn pieces(&self, index: usize, delay: usize, depths: &[usize], kept: &Instants) -> Vec<Piece> {
        let start = self.table.blocks[index].start;
        let mut pieces: Vec<Piece> = Vec::new();
        for offset in (0..self.table.blocks[index].len).filter(|&offset| kept.has(index, offset)) {
            let (block, at) = match offset.checked_sub(delay) {
                _ if delay > 0 && depths[offset] < delay => (None, 0),
                Some(at) => (Some(index), at),
                None => {
                    let (earlier, at) = self.table.locate(start + offset as u64 - delay as u64);
                    (Some(earlier), at)
                }
            };
            match pieces.last_mut() {
                Some(last) if last.block == block && (block.is_none() || last.range.end == at) => {
                    last.range.end += 1
                }
                _ => pieces.push(Piece { block, range: at..at + 1 }),
            }
        }
        pieces
    }
}

/// How far back `past` may reach, carried from block to block.
struct History<'a> {
    gaps: &'a [u64],
    depth: usize,
}

impl History<'_> {
    /// For each instant of the next block, the live instants that lead up to it without a gap.
    fn advance(&mut self, table: &Table, index: usize, live: &Instants) -> Vec<usize> {
        let block = &table.blocks[index];
        let depth = |offset: usize| {
            while self.gaps.first().is_some_and(|&gap| gap <= block.start + offset as u64) {
                self.gaps = &self.gaps[1..];
                self.depth = 0;
            }
            let next = if live.has(index, offset) { self.depth + 1 } else { 0 };
            std::mem::replace(&mut self.depth, next)
        };
        (0..block.len).map(depth).collect()
    }
}

/// `recorded` holds a signal's chunk in each of `blocks`.
fn join(pieces: &[Piece], blocks: &[usize], recorded: &[&Chunk]) -> Result<Column> {
    let columns: Vec<Arc<Column>> = recorded.iter().map(|chunk| chunk.load()).try_collect()?;
    let longest_gap = pieces.iter().filter(|piece| piece.block.is_none()).map(|piece| piece.range.end).max();
    let unknown = Column::unknown(longest_gap.unwrap_or(0));
    let stretch = |piece: &Piece| {
        let column =
            piece.block.map_or(&unknown, |block| &columns[blocks.partition_point(|&other| other < block)]);
        (column, piece.range.clone())
    };
    Ok(Column::join(&pieces.iter().map(stretch).collect_vec()))
}
