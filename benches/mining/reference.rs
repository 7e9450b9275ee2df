//! Mines with no inference and the scalar engine: slow, and plainly right.

use itertools::Itertools;
use mangrove::unstable::binding::{Batch, Binding, Verdict};
use mangrove::unstable::engine::{Engine, Reference};
use mangrove::unstable::progress::Progress;
use mangrove::unstable::read::{ReadOptions, Reader};
use mangrove::unstable::template::programs;
use mangrove::unstable::trace::{ColumnId, Store};

use crate::Result;
use crate::answers::{Answer, Answers};
use crate::workload::Written;

/// The reference gets only this many instants of a workload.
pub const PREFIX: u64 = 1000;

pub fn mine(trace: &Written) -> Result<Answers> {
    let (options, store, progress) = (&ReadOptions::default(), &Store::new(1 << 30), &Progress::default());
    let reading =
        Reader { options, named: &[], only_named: false, reset: None, store, progress }.read(&trace.path)?;
    let table = &reading.traces[0].table;
    let (kind, signals) = (table.kinds[0], table.kinds.len() as ColumnId);

    let mut answers = Answers::new();
    for (template, program) in programs(&["paper".into()])? {
        if program.inputs[0] != kind {
            continue;
        }
        let (arity, mut batch) = (program.inputs.len(), Batch::new(program.clone()));
        let interchangeable = Answer::first_interchangeable(&template).min(arity);
        for columns in (0..signals).permutations(arity).filter(|tuple| tuple[interchangeable..].is_sorted()) {
            // The pack's one mined constant is that of `constant`, which can only be the first value.
            let first = match program.parameters.is_empty() {
                true => None,
                false => table.blocks[0].chunks[columns[0] as usize].load()?.value(0, kind),
            };
            batch.push(Binding { columns: &columns, parameters: first.as_slice() });
        }
        let scan = Reference.scan(table, std::slice::from_ref(&batch), progress)?;
        for (candidate, _) in
            batch.iter().zip(&scan.verdicts[0]).filter(|(_, verdict)| **verdict == Verdict::Holds)
        {
            answers.insert(Answer::new(
                &template,
                candidate.columns.iter().map(|&column| column as usize).collect(),
            ));
        }
    }
    Ok(answers)
}
