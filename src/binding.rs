//! Candidates as an engine takes them: a program, and many bindings of its inputs.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::template::Program;
use crate::trace::ColumnId;
use crate::value::Value;

/// A candidate's columns and parameters. A column may be bound to more than one input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binding<'a> {
    pub columns: &'a [ColumnId],
    pub parameters: &'a [Value],
}

/// A [`Binding`] that owns its columns and parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct OwnedBinding {
    pub columns: SmallVec<[ColumnId; 6]>,
    pub parameters: SmallVec<[Value; 2]>,
}

impl OwnedBinding {
    pub fn borrowed(&self) -> Binding<'_> {
        Binding { columns: &self.columns, parameters: &self.parameters }
    }
}

/// Candidates that share a program.
#[derive(Clone, Debug)]
pub struct Batch {
    program: Arc<Program>,
    columns: Vec<ColumnId>,
    parameters: Vec<Value>,
}

impl Batch {
    pub fn new(program: Arc<Program>) -> Self {
        Self { program, columns: Vec::new(), parameters: Vec::new() }
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    pub fn push(&mut self, candidate: Binding<'_>) {
        debug_assert_eq!(candidate.columns.len(), self.program.inputs.len());
        debug_assert_eq!(candidate.parameters.len(), self.program.parameters.len());
        self.columns.extend_from_slice(candidate.columns);
        self.parameters.extend_from_slice(candidate.parameters);
    }

    pub fn len(&self) -> usize {
        self.columns.len() / self.program.inputs.len()
    }

    pub fn get(&self, index: usize) -> Binding<'_> {
        let (inputs, parameters) = (self.program.inputs.len(), self.program.parameters.len());
        Binding {
            columns: &self.columns[index * inputs..][..inputs],
            parameters: &self.parameters[index * parameters..][..parameters],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Binding<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// What a scan found out about a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// True wherever all its inputs are known, even if that is nowhere.
    Holds,
    /// False at this instant of the table, which need not be the first such.
    Fails(u64),
}
