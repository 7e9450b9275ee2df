//! A dictionary to try on a sample: every binding of up to three variables, each with all choices for one flag.

use std::sync::Arc;

use crate::template::Program;
use crate::trace::{Column, ColumnId};

pub struct Sifting<'a> {
    pub program: &'a Arc<Program>,
    /// For each of the program's inputs.
    pub inputs: Vec<Reading>,
    /// For each of its parameters, the variable whose width that is.
    pub widths: Vec<usize>,
    /// The sample.
    pub len: usize,
    pub columns: &'a [Arc<Column>],
    pub variables: Vec<Choices>,
    /// Whether the last variable is a flag that is read at one delay or two. All its choices are then tried at once.
    pub ends_in_flag: bool,
    /// With more than this, an engine leaves the work to its caller.
    pub most_survivors: usize,
}

/// What one input of a program reads.
pub struct Reading {
    pub variable: usize,
    /// For each choice of that variable.
    pub columns: Vec<ColumnId>,
}

/// What one variable may be bound to. Each list has an item for each choice.
pub struct Choices {
    pub widths: Vec<u32>,
    /// The instants at which it is worth testing. Its columns are known at all of them.
    pub open: Vec<Vec<u64>>,
    /// For each earlier variable, and each choice of that: the choices of this one that go with it, as set bits.
    pub partners: Vec<Vec<Vec<u64>>>,
}

impl Sifting<'_> {
    /// Besides the flag.
    pub const MOST_VARIABLES: usize = 3;
}

impl Choices {
    pub fn len(&self) -> usize {
        self.widths.len()
    }
}
