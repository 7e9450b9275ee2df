//! Where the columns of some signals lie in a table: all of them now, then all at the next delay, and so on.

use index_vec::{Idx, IndexVec};
use itertools::Itertools;

use crate::binding::OwnedBinding;
use crate::template::Lowered;
use crate::trace::ColumnId;
use crate::value::Value;

/// `I` numbers what variables are bound to.
#[derive(Clone, Debug)]
pub struct Layout<I: Idx> {
    pub widths: IndexVec<I, u32>,
    /// Rising, from 0.
    pub delays: Vec<usize>,
}

impl<I: Idx> Layout<I> {
    pub fn new(widths: IndexVec<I, u32>, delays: Vec<usize>) -> Self {
        Self { widths, delays }
    }

    /// `delay` is one of the layout's.
    pub fn column(&self, index: I, delay: usize) -> ColumnId {
        let layer = self.delays.partition_point(|&other| other < delay);
        (layer * self.widths.len() + index.index()) as ColumnId
    }

    /// What each column holds, in order.
    pub fn columns(&self) -> impl Iterator<Item = (I, usize)> {
        self.delays.iter().cartesian_product(self.widths.indices()).map(|(&delay, index)| (index, delay))
    }

    /// The columns that a formula reads when its variables are these.
    pub fn operands(&self, formula: &Lowered, variables: &[I]) -> impl Iterator<Item = ColumnId> + Clone {
        formula.operands.iter().map(|operand| self.column(variables[operand.variable], operand.delay))
    }

    pub fn bind(&self, formula: &Lowered, variables: &[I], constants: &[Value]) -> OwnedBinding {
        OwnedBinding {
            columns: self.operands(formula, variables).collect(),
            parameters: formula.arguments(constants, |variable| self.widths[variables[variable]]),
        }
    }
}
