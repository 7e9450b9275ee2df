//! Mining goes over the traces in rounds. Each trace gives a small result of its own, and those merge.
//!
//! So one trace at a time is enough to hold, and the traces of a round could be on different machines.

use crate::error::Result;
use crate::trace::Table;

/// The traces of a job, as tables with the same columns. None is empty.
pub trait Tables {
    fn each(&self, visit: &mut dyn FnMut(&Table) -> Result<()>) -> Result<()>;
}

impl Tables for Table {
    fn each(&self, visit: &mut dyn FnMut(&Table) -> Result<()>) -> Result<()> {
        visit(self)
    }
}

impl Tables for Vec<Table> {
    fn each(&self, visit: &mut dyn FnMut(&Table) -> Result<()>) -> Result<()> {
        self.iter().try_for_each(visit)
    }
}

/// What some traces say, which can take in what others say.
pub trait Merge {
    fn merge(&mut self, other: Self);
}

/// Results about the same things, in the same order.
impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(own, other)| own.merge(other));
    }
}

/// Does `work` on each trace, and merges the results. `None` if there is no trace.
pub fn round<T: Merge>(tables: &dyn Tables, mut work: impl FnMut(&Table) -> Result<T>) -> Result<Option<T>> {
    let mut total: Option<T> = None;
    tables.each(&mut |table| {
        let part = work(table)?;
        match &mut total {
            Some(total) => total.merge(part),
            None => total = Some(part),
        }
        Ok(())
    })?;
    Ok(total)
}
