//! Samples a table on one of its columns, as a logic analyser's export needs.

use itertools::Itertools;
use rayon::prelude::*;

use crate::error::Result;
use crate::read::no_edge;
use crate::trace::{Chunk, Column, Edge, Store, Table, Time, Timeline, Times, Trace};
use crate::value::{Kind, Value};

/// Keeps the row before each edge of the trace's clock, whose values are `clock`.
pub fn sample(trace: &mut Trace, clock: &[Chunk], store: &Store) -> Result<()> {
    let Some((signal, edge)) = &trace.clock else { return Ok(()) };
    let levels = [*edge != Edge::Rising, *edge == Edge::Rising].map(|level| Some(Value::int(level)));
    let mut table = Table { kinds: trace.table.kinds.clone(), blocks: Vec::new() };
    let mut rows = Times::default();
    for (number, block) in trace.table.blocks.iter().enumerate() {
        let (here, next) = (clock[number].load()?, clock.get(number + 1).map(Chunk::load).transpose()?);
        let pieces = [(&*here, 0..block.len)].into_iter().chain(next.as_deref().map(|next| (next, 0..1)));
        let ticks = Column::join(&pieces.collect_vec());
        let is_edge = |&row: &usize| [row, row + 1].map(|row| ticks.value(row, Kind::Integer)) == levels;
        let picked = (0..ticks.len() - 1).filter(is_edge).collect_vec();
        let chunks = block.chunks.par_iter().map(|chunk| store.put(chunk.load()?.pick(&picked)));
        table.push(picked.len(), chunks.collect::<Result<_>>()?);
        let edges = picked.iter().map(|&row| Time { steps: block.start + row as u64 + 1, billionths: 0 });
        rows.extend(&edges.collect_vec(), store)?;
    }
    if table.instants() == 0 {
        return Err(no_edge(&trace.path, signal, *edge));
    }
    trace.table = table;
    trace.timeline = Timeline::Sampled { rows, of: Box::new(std::mem::take(&mut trace.timeline)) };
    Ok(())
}
