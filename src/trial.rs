//! Tests formulas that are bound to signals, for `check` and for what mining proposes one by one.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use crate::binding::{Batch, OwnedBinding, Verdict};
use crate::derive::Columns;
use crate::engine::Engine;
use crate::error::Result;
use crate::progress::Progress;
use crate::schema::Formula;
use crate::space::{Covers, Masks};
use crate::template::Program;
use crate::trace::Table;

pub struct Trial {
    /// The columns of the tables that it is given.
    pub columns: Columns,
    /// One for each formula.
    pub bindings: Vec<OwnedBinding>,
    batches: Vec<Batch>,
    /// For each candidate of the batches, the position of its formula.
    positions: Vec<usize>,
}

/// What the engine found on one trace.
pub struct Outcome {
    /// The positions of the formulas that fail, rising.
    pub failed: Vec<usize>,
    /// How many verdicts came from a kernel.
    pub on_gpu: u64,
}

impl Trial {
    pub fn new<'f>(formulas: impl Iterator<Item = &'f Formula> + Clone) -> Self {
        let columns = Columns::of_formulas(formulas.clone());
        let bindings = formulas.clone().map(|formula| columns.bind(formula)).collect_vec();
        let mut batches = Vec::new();
        let mut positions = Vec::new();
        let mut batch_of: HashMap<Arc<Program>, usize> = HashMap::default();
        for (position, (formula, binding)) in formulas.zip(&bindings).enumerate() {
            // Formulas that differ only in their numbers share a program, and so a kernel.
            let mut binding = binding.clone();
            let program = Arc::new(formula.program.with_literals_as(&mut binding.parameters));
            let batch = *batch_of.entry(program).or_insert_with_key(|program| {
                batches.push(Batch::new(program.clone()));
                positions.push(Vec::new());
                batches.len() - 1
            });
            batches[batch].push(binding.borrowed());
            positions[batch].push(position);
        }
        Self { columns, bindings, batches, positions: positions.concat() }
    }

    /// Adds to each formula's figure the instants of one trace at which it is tested.
    pub fn add_support(&self, table: &Table, support: &mut [u64]) -> Result<()> {
        let masks = Masks::of_table(table);
        let columns = self.bindings.iter().map(|binding| binding.columns.iter().copied());
        let covers = Covers::count(&masks, table, columns.clone())?;
        for (support, columns) in support.iter_mut().zip(columns) {
            *support += covers.support(covers.id(columns));
        }
        Ok(())
    }

    pub fn run(&self, engine: &mut dyn Engine, table: &Table, progress: &Progress) -> Result<Outcome> {
        if self.batches.is_empty() {
            return Ok(Outcome { failed: Vec::new(), on_gpu: 0 });
        }
        let scan = engine.scan(table, &self.batches, progress)?;
        let verdicts = self.positions.iter().zip(scan.verdicts.concat());
        let failed =
            verdicts.filter(|(_, verdict)| *verdict != Verdict::Holds).map(|(&position, _)| position);
        Ok(Outcome { failed: failed.sorted().collect(), on_gpu: scan.on_gpu })
    }
}
