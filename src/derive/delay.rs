//! Cuts the values of a signal or a monitor into a column that is delayed, and has only some of the instants.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::flow::{Flow, Instants, Step};
use super::monitors::{Input, Run};
use super::truth::Columns;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::schema::{Monitor, Source, Stream};
use crate::trace::{Chunk, Column, Store, Table};
use crate::value::Kind;

/// A trace's columns as they were read, and the store for those that are made from them.
pub struct Recorded {
    pub table: Table,
    /// The instants, rising, that come after a pause in the recording, and after a reset that no instant saw.
    pub gaps: Vec<u64>,
    pub resets: Vec<u64>,
    pub store: Arc<Store>,
}

/// A stretch of a derived column: part of a recorded block, or that many unknowns.
struct Piece {
    block: Option<usize>,
    range: Range<usize>,
}

impl Recorded {
    pub fn kind(&self, source: &Source) -> Kind {
        match &source.stream {
            Stream::Signal(signal) => self.table.kinds[signal.index()],
            Stream::Monitor(monitor) => monitor.kind,
        }
    }

    pub fn flow<'a>(&'a self, live: &'a Instants) -> Flow<'a> {
        Flow::new(&self.gaps, &self.resets, live)
    }

    /// A column for each source, over the `kept` instants. A delay reaches back through `live` ones only.
    pub fn derive(&self, sources: &[Source], live: &Instants, kept: &Instants) -> Result<Table> {
        let kinds = sources.iter().map(|source| self.kind(source)).collect();
        let mut derived = Table { kinds, blocks: Vec::new() };
        let outputs = self.run_monitors(sources, live)?;
        let outputs = sources.iter().map(|source| outputs.get(&**source.stream.monitor()?)).collect_vec();
        let chunk = |column: usize, block: usize| match (outputs[column], &sources[column].stream) {
            (Some(chunks), _) => &chunks[block],
            (None, stream) => &self.table.blocks[block].chunks[stream.signals()[0].index()],
        };
        let by_delay = (0..sources.len()).into_group_map_by(|&column| sources[column].delay);
        let looks_back = by_delay.keys().any(|&delay| delay > 0);
        let mut flow = self.flow(live);

        for (index, (block, len)) in self.table.blocks.iter().zip(kept.lengths(&self.table)).enumerate() {
            let steps = if looks_back { flow.advance(&self.table, index) } else { Vec::new() };
            if len == 0 {
                continue;
            }
            let mut chunks = (0..sources.len()).map(|column| chunk(column, index).clone()).collect_vec();
            let to_cut = by_delay.par_iter().filter(|&(&delay, _)| delay > 0 || len < block.len);
            let cut = to_cut.map(|(&delay, columns)| {
                let pieces = self.pieces(index, delay, &steps, kept);
                let blocks = pieces.iter().filter_map(|piece| piece.block).dedup().collect_vec();
                let recorded =
                    |&column: &usize| blocks.iter().map(|&block| chunk(column, block)).collect_vec();
                // Equal signals, of which there are many, are cut once.
                let alike = columns.iter().copied().into_group_map_by(recorded);
                let cut = alike.into_par_iter().map(|(recorded, columns)| {
                    Ok((self.store.put(join(&pieces, &blocks, &recorded)?)?, columns))
                });
                cut.collect::<Result<Vec<_>>>()
            });
            for (chunk, columns) in cut.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
                columns.into_iter().for_each(|column| chunks[column] = chunk.clone());
            }
            derived.push(len, chunks);
        }
        Ok(derived)
    }

    /// The output of each monitor that the sources read, as a chunk for each recorded block.
    fn run_monitors<'s>(
        &self,
        sources: &'s [Source],
        live: &Instants,
    ) -> Result<HashMap<&'s Monitor, Vec<Chunk>>> {
        let monitors = sources.iter().filter_map(|source| source.stream.monitor());
        let monitors = monitors.map(|monitor| &**monitor).unique().collect_vec();
        if monitors.is_empty() {
            return Ok(HashMap::default());
        }
        let columns = Columns::of_formulas(monitors.iter().flat_map(|monitor| &monitor.args));
        let table = self.derive(&columns.sources, live, &Instants::all(&self.table))?;
        let mut runs = monitors.iter().map(|monitor| Run::new(monitor)).collect_vec();
        let mut flow = self.flow(live);
        for index in 0..table.blocks.len() {
            let steps = flow.advance(&table, index);
            let input = Input { table: &table, columns: &columns, index, steps: &steps, store: &self.store };
            // Few at a time, as a machine keeps the columns that it has loaded.
            runs.par_chunks_mut(16).try_for_each(|runs| {
                let mut machine = Machine::new(&table);
                runs.iter_mut().try_for_each(|run| run.advance(&mut machine, &input))
            })?;
        }
        Ok(monitors.into_iter().zip(runs.into_iter().map(|run| run.chunks)).collect())
    }

    /// Where the values come from that the kept instants of a block had `delay` instants before.
    fn pieces(&self, index: usize, delay: usize, steps: &[Step], kept: &Instants) -> Vec<Piece> {
        let start = self.table.blocks[index].start;
        let mut pieces: Vec<Piece> = Vec::new();
        for offset in (0..self.table.blocks[index].len).filter(|&offset| kept.has(index, offset)) {
            let (block, at) = match offset.checked_sub(delay) {
                _ if delay > 0 && steps[offset].depth() < Some(delay) => (None, 0),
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
