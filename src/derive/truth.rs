//! Evaluates formulas over the columns of a table.

use foldhash::HashMap;

use super::flow::Step;
use crate::binding::{Binding, OwnedBinding};
use crate::bits;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::schema::{Formula, Source};
use crate::trace::{Block, Column, ColumnId};

/// A column for each source that some formulas read.
#[derive(Default)]
pub struct Columns {
    pub sources: Vec<Source>,
    ids: HashMap<Source, ColumnId>,
}

impl Columns {
    pub fn of_formulas<'f>(formulas: impl IntoIterator<Item = &'f Formula>) -> Self {
        let mut columns = Self::default();
        formulas.into_iter().flat_map(|formula| &formula.sources).for_each(|source| _ = columns.add(source));
        columns
    }

    pub fn add(&mut self, source: &Source) -> ColumnId {
        *self.ids.entry(source.clone()).or_insert_with(|| {
            self.sources.push(source.clone());
            self.sources.len() as ColumnId - 1
        })
    }

    /// `source` has been added.
    pub fn of(&self, source: &Source) -> ColumnId {
        self.ids[source]
    }

    pub fn bind(&self, formula: &Formula) -> OwnedBinding {
        OwnedBinding {
            columns: formula.sources.iter().map(|source| self.of(source)).collect(),
            parameters: formula.parameters.iter().cloned().collect(),
        }
    }

    /// What to ask a view for.
    pub fn wanted(&self) -> Vec<Option<Source>> {
        self.sources.iter().cloned().map(Some).collect()
    }
}

/// The instants at which a formula is true, and those at which it is false. At the rest it is unknown.
#[derive(Clone, Debug, Default)]
pub struct Truth {
    pub yes: Vec<u64>,
    pub no: Vec<u64>,
}

impl Truth {
    pub fn unknown(len: usize) -> Self {
        Self { yes: vec![0; bits::words(len)], no: vec![0; bits::words(len)] }
    }

    pub fn of(
        machine: &mut Machine<'_>,
        block: &Block,
        formula: &Formula,
        columns: &Columns,
    ) -> Result<Self> {
        let binding = columns.bind(formula);
        let mut truth = Self::default();
        let mut in_tile = Vec::new();
        machine.load(block, binding.columns.iter().copied())?;
        for tile in Machine::tiles(block, formula.program.nodes.len(), false) {
            machine.set_tile(tile);
            machine.successes(&formula.program, binding.borrowed(), &mut in_tile);
            truth.yes.extend_from_slice(&in_tile);
            machine.known(binding.columns.iter().copied(), &mut in_tile);
            machine.retain(formula.program.root(), false, &mut in_tile);
            truth.no.extend_from_slice(&in_tile);
        }
        Ok(truth)
    }

    /// Over the machine's tile. Its columns are the formula's sources, in order.
    pub fn on_tile(machine: &mut Machine<'_>, formula: &Formula) -> Self {
        let columns: Vec<ColumnId> = (0..formula.sources.len() as ColumnId).collect();
        let mut truth = Self::default();
        machine.successes(
            &formula.program,
            Binding { columns: &columns, parameters: &formula.parameters },
            &mut truth.yes,
        );
        machine.known(columns, &mut truth.no);
        machine.retain(formula.program.root(), false, &mut truth.no);
        truth
    }

    pub fn of_column(column: &Column) -> Self {
        let mut no = column.known().map_or_else(|| bits::full(column.len()), <[u64]>::to_vec);
        no.iter_mut().zip(column.words()).for_each(|(known, yes)| *known &= !yes);
        Self { yes: column.words().to_vec(), no }
    }

    pub fn at(&self, instant: usize) -> Option<bool> {
        let yes = bits::get(&self.yes, instant);
        (yes || bits::get(&self.no, instant)).then_some(yes)
    }

    pub fn into_column(mut self, len: usize) -> Column {
        bits::include(&mut self.no, &self.yes);
        Column::from_bits(len, self.yes, Some(self.no))
    }

    /// False, and not unknown, where the formula would look back further than there are instants.
    pub(super) fn false_without_history(mut self, steps: &[Step], depth: usize) -> Self {
        for (at, step) in steps.iter().enumerate().filter(|_| depth > 0) {
            if step.depth().is_some_and(|own| own < depth) {
                bits::set(&mut self.no, at);
            }
        }
        self
    }
}
