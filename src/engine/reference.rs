//! The plainest engine: one candidate and one instant at a time. The others are tested against it.

use super::{Engine, Scan};
use crate::binding::{Batch, Binding, Verdict};
use crate::error::Result;
use crate::progress::Progress;
use crate::template::Program;
use crate::trace::Table;
use crate::value::Value;

pub struct Reference;

impl Engine for Reference {
    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan> {
        let scan = |batch: &Batch| {
            batch.iter().map(|candidate| verdict(table, batch.program(), candidate)).collect()
        };
        let verdicts = batches.iter().map(scan).collect::<Result<_>>()?;
        progress.advance(table.instants());
        Ok(Scan { verdicts, on_gpu: 0 })
    }
}

fn verdict(table: &Table, program: &Program, candidate: Binding<'_>) -> Result<Verdict> {
    for block in &table.blocks {
        let columns = candidate.columns.iter().map(|&column| block.chunks[column as usize].load());
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for offset in 0..block.len {
            let row = columns.iter().zip(&program.inputs).map(|(column, &kind)| column.value(offset, kind));
            let row: Option<Vec<Value>> = row.collect();
            if row.is_some_and(|row| !program.holds(&row, candidate.parameters)) {
                return Ok(Verdict::Fails(block.start + offset as u64));
            }
        }
    }
    Ok(Verdict::Holds)
}
