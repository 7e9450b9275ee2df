//! Samples a table on one of its columns, as a logic analyser's export needs.

use itertools::Itertools;
use rayon::prelude::*;

use crate::error::Result;
use crate::read::reader::{Reader, no_edge};
use crate::read::reset::Unsampled;
use crate::trace::{Chunk, Column, ColumnId, Edge, Table, Time, Timeline, Times, Trace};
use crate::value::{Kind, Value};

/// Keeps the row before each edge of the trace's clock, whose values are `clock`.
pub fn sample(trace: &mut Trace, clock: &[Chunk], reader: &Reader) -> Result<()> {
    let store = reader.store;
    let Some((signal, edge)) = &trace.clock else { return Ok(()) };
    let levels = [*edge != Edge::Rising, *edge == Edge::Rising].map(|level| Some(Value::int(level)));
    let mut table = Table { kinds: trace.table.kinds.clone(), blocks: Vec::new() };
    let mut rows = Times::default();
    let names = trace.signals.iter().map(|signal| &*signal.name);
    let reset_signals = reader.reset.map(|reset| reset.reads(names)).unwrap_or_default();
    let mut unsampled = Unsampled::new();
    let mut gaps = Vec::new();
    for (number, block) in trace.table.blocks.iter().enumerate() {
        let (here, next) = (clock[number].load()?, clock.get(number + 1).map(Chunk::load).transpose()?);
        let pieces = [(&*here, 0..block.len)].into_iter().chain(next.as_deref().map(|next| (next, 0..1)));
        let ticks = Column::join(&pieces.collect_vec());
        let is_edge = |&row: &usize| [row, row + 1].map(|row| ticks.value(row, Kind::Integer)) == levels;
        let picked = (0..ticks.len() - 1).filter(is_edge).collect_vec();
        let instants_before =
            |row: usize| table.instants() + picked.partition_point(|&kept| kept < row) as u64;
        let gaps_here = trace.gaps.iter().filter_map(|gap| gap.checked_sub(block.start));
        gaps.extend(gaps_here.filter(|&row| row < block.len as u64).map(|row| instants_before(row as usize)));
        if !reset_signals.is_empty() {
            let columns: Vec<_> =
                reset_signals.iter().map(|&signal| block.chunks[signal].load()).try_collect()?;
            for row in 0..block.len {
                let values = columns.iter().zip(&reset_signals);
                let state = values.map(|(column, &signal)| column.value(row, table.kinds[signal]));
                unsampled.observe(state.collect_vec(), instants_before(row));
            }
        }

        let chunks = block.chunks.par_iter().map(|chunk| store.put(chunk.load()?.pick(&picked)));
        table.push(picked.len(), chunks.collect::<Result<_>>()?);
        let edges = picked.iter().map(|&row| Time { steps: block.start + row as u64 + 1, billionths: 0 });
        rows.extend(&edges.collect_vec(), store)?;
    }
    if table.instants() == 0 {
        return Err(no_edge(&trace.path, signal, *edge));
    }
    // Equal columns share their chunks. A copy of the clock is still read, as a list may name it.
    for (column, signal) in trace.signals.iter_mut().enumerate() {
        signal.mined &= trace.table.chunks(column as ColumnId).ne(clock);
    }
    trace.gaps = gaps.into_iter().filter(|&gap| 0 < gap && gap < table.instants()).dedup().collect();
    trace.table = table;
    if let Some(reset) = reader.reset {
        reset.add_resets(trace, unsampled, |state, signal| {
            state[reset_signals.iter().position(|&read| read == signal)?].clone()
        });
    }
    trace.timeline = Timeline::Sampled { rows, of: Box::new(std::mem::take(&mut trace.timeline)) };
    Ok(())
}
