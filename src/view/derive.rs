//! Makes the columns that programs read: delayed copies of signals, at the instants that are kept.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::recording::Recording;
use crate::bits;
use crate::error::Result;
use crate::trace::{Chunk, Column, Store, Table};

/// Some of a recording's instants: for each block its set bits, or `None` for all of it.
#[derive(Clone, Debug)]
pub struct Instants(pub Vec<Option<Vec<u64>>>);

impl Instants {
    pub fn all(table: &Table) -> Self {
        Self(vec![None; table.blocks.len()])
    }

    fn has(&self, block: usize, offset: usize) -> bool {
        self.0[block].as_ref().is_none_or(|chosen| bits::get(chosen, offset))
    }
}

/// A stretch of a derived column: part of a block of the recording, or that many unknowns.
type Piece = (Option<usize>, Range<usize>);

/// A column for each `(signal, delay)`, over the `kept` instants. A delay reaches back through
/// `live` instants only. Also gives the recording's block that each block came from.
pub fn derive(
    recording: &Recording,
    operands: &[(usize, usize)],
    live: &Instants,
    kept: &Instants,
    store: &Store,
) -> Result<(Table, Vec<usize>)> {
    let source = &recording.table;
    let mut table = Table {
        kinds: operands.iter().map(|&(signal, _)| source.kinds[signal]).collect(),
        blocks: Vec::new(),
    };
    let delays = operands.iter().map(|&(_, delay)| delay).unique().collect_vec();
    let (mut origins, mut history) = (Vec::new(), History { gaps: &recording.gaps, depth: 0 });
    for (index, block) in source.blocks.iter().enumerate() {
        let depths = if delays.iter().any(|&delay| delay > 0) {
            history.advance(source, index, live)
        } else {
            Vec::new()
        };
        let len = kept.0[index].as_ref().map_or(block.len, |kept| bits::count(kept) as usize);
        if len == 0 {
            continue;
        }
        let mut chunks: Vec<Chunk> =
            operands.iter().map(|&(signal, _)| block.chunks[signal].clone()).collect();
        for &delay in delays.iter().filter(|&&delay| delay > 0 || len < block.len) {
            let plan = plan(source, index, delay, &depths, kept);
            let blocks = plan.iter().filter_map(|(block, _)| *block).dedup().collect_vec();
            // Equal signals, of which there are many, are cut once.
            let sources = |&column: &usize| {
                blocks.iter().map(|&block| &source.blocks[block].chunks[operands[column].0]).collect_vec()
            };
            let groups = operands.iter().positions(|operand| operand.1 == delay).into_group_map_by(sources);
            let cut = groups
                .into_par_iter()
                .map(|(sources, columns)| Ok((store.put(cut(&plan, &blocks, &sources)?)?, columns)));
            for (chunk, columns) in cut.collect::<Result<Vec<_>>>()? {
                columns.into_iter().for_each(|column| chunks[column] = chunk.clone());
            }
        }
        table.push(len, chunks);
        origins.push(index);
    }
    Ok((table, origins))
}

/// How far back `past` may reach, carried from block to block.
struct History<'a> {
    gaps: &'a [u64],
    depth: usize,
}

impl History<'_> {
    /// For each instant of the next block, the live instants that lead up to it without a gap.
    fn advance(&mut self, source: &Table, index: usize, live: &Instants) -> Vec<usize> {
        let block = &source.blocks[index];
        let depth = |offset: usize| {
            while let Some((_, later)) =
                self.gaps.split_first().filter(|(gap, _)| **gap <= block.start + offset as u64)
            {
                (self.gaps, self.depth) = (later, 0);
            }
            let next = if live.has(index, offset) { self.depth + 1 } else { 0 };
            std::mem::replace(&mut self.depth, next)
        };
        (0..block.len).map(depth).collect()
    }
}

fn plan(source: &Table, index: usize, delay: usize, depths: &[usize], kept: &Instants) -> Vec<Piece> {
    let block = &source.blocks[index];
    let mut pieces: Vec<Piece> = Vec::new();
    for offset in (0..block.len).filter(|&offset| kept.has(index, offset)) {
        let (from, at) = match offset.checked_sub(delay) {
            _ if delay > 0 && depths[offset] < delay => (None, 0),
            Some(at) => (Some(index), at),
            None => {
                let (earlier, at) = source.locate(block.start + offset as u64 - delay as u64);
                (Some(earlier), at)
            }
        };
        match pieces.last_mut() {
            Some((last, range)) if *last == from && (from.is_none() || range.end == at) => range.end += 1,
            _ => pieces.push((from, at..at + 1)),
        }
    }
    pieces
}

/// `sources` holds a signal's chunk in each of `blocks`.
fn cut(plan: &[Piece], blocks: &[usize], sources: &[&Chunk]) -> Result<Column> {
    let columns: Vec<Arc<Column>> = sources.iter().map(|chunk| chunk.load()).try_collect()?;
    let unknown = Column::unknown(
        plan.iter().filter(|(block, _)| block.is_none()).map(|(_, range)| range.end).max().unwrap_or(0),
    );
    let piece = |(block, range): &Piece| {
        (
            block.map_or(&unknown, |block| &columns[blocks.partition_point(|&other| other < block)]),
            range.clone(),
        )
    };
    Ok(Column::join(&plan.iter().map(piece).collect_vec()))
}
