//! A trace in stretches whose ends depend on its length alone.
//!
//! Blocks are cut to suit the memory budget, so nothing that reaches a result may be counted by block.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use crate::engine::bulk::LONGEST_STRETCH;
use crate::error::Result;
use crate::trace::{Column, ColumnId, Table};
use crate::value::Value;

/// Some columns over one stretch of a trace. The table's other columns are there too, but empty.
pub struct Segment {
    /// The number of instants before it.
    pub start: u64,
    pub len: usize,
    pub columns: Vec<Arc<Column>>,
    /// For each column, the instants at which it differs from the one before. A trace's first is one.
    pub changes: Vec<Vec<u64>>,
}

impl Segment {
    /// For each column, whether its first instant is a change.
    pub fn starts_anew(&self) -> Vec<bool> {
        self.changes.iter().map(|changes| changes.first().is_some_and(|word| word & 1 == 1)).collect()
    }
}

/// Gives a table's segments in order.
pub struct Segments<'a> {
    table: &'a Table,
    cursors: Vec<Cursor>,
    count: u64,
    done: u64,
}

/// How far one column has been read.
struct Cursor {
    column: ColumnId,
    /// The latest block and its values, as the next segment most often starts in it.
    block: Option<(usize, Arc<Column>)>,
    /// The last value of the segment before, with 0 for an unknown, as a column stores it.
    last: Option<Value>,
}

impl<'a> Segments<'a> {
    pub fn new(table: &'a Table, columns: impl IntoIterator<Item = ColumnId>) -> Self {
        let cursors = columns.into_iter().map(|column| Cursor { column, block: None, last: None }).collect();
        Self { table, cursors, count: table.instants().div_ceil(LONGEST_STRETCH as u64), done: 0 }
    }

    fn read(&mut self, instants: Range<u64>) -> Result<Segment> {
        let table = self.table;
        let read = self.cursors.par_iter_mut().with_min_len(16).map(|cursor| cursor.read(table, &instants));
        let read = read.collect::<Result<Vec<_>>>()?;
        let mut segment = Segment {
            start: instants.start,
            len: (instants.end - instants.start) as usize,
            columns: std::iter::repeat_n(Arc::new(Column::unknown(0)), table.kinds.len()).collect(),
            changes: vec![Vec::new(); table.kinds.len()],
        };
        for (cursor, (values, changes)) in self.cursors.iter().zip(read) {
            segment.columns[cursor.column as usize] = values;
            segment.changes[cursor.column as usize] = changes;
        }
        Ok(segment)
    }
}

impl Iterator for Segments<'_> {
    type Item = Result<Segment>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.done == self.count {
            return None;
        }
        // Equal lengths, as a short last segment would give poor rates.
        let end = |done: u64| {
            (u128::from(self.table.instants()) * u128::from(done) / u128::from(self.count)) as u64
        };
        let instants = end(self.done)..end(self.done + 1);
        self.done += 1;
        Some(self.read(instants))
    }
}

impl Cursor {
    /// The column's values at `instants`, and its changes.
    fn read(&mut self, table: &Table, instants: &Range<u64>) -> Result<(Arc<Column>, Vec<u64>)> {
        let mut pieces = Vec::new();
        for index in table.locate(instants.start).0..=table.locate(instants.end - 1).0 {
            let block = &table.blocks[index];
            let values = match self.block.take() {
                Some((loaded, values)) if loaded == index => values,
                _ => block.chunks[self.column as usize].load()?,
            };
            self.block = Some((index, values.clone()));
            let first = instants.start.saturating_sub(block.start) as usize;
            pieces.push((values, first..block.len.min((instants.end - block.start) as usize)));
        }
        let values = match &pieces[..] {
            [(whole, range)] if range.len() == whole.len() => whole.clone(),
            _ => Arc::new(Column::join(
                &pieces.iter().map(|(values, range)| (&**values, range.clone())).collect_vec(),
            )),
        };

        let kind = table.kinds[self.column as usize];
        let stored = |at: usize| values.value(at, kind).unwrap_or(Value::Bool(false));
        let mut changes = values.changes();
        if self.last.replace(stored(values.len() - 1)).is_some_and(|last| last.compare(&stored(0)).is_eq()) {
            changes[0] &= !1;
        }
        Ok((values, changes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bits;
    use crate::trace::Store;
    use crate::value::Kind;

    #[test]
    fn segments_and_their_changes_do_not_depend_on_blocks() {
        let values = (0..9000u32).map(|at| at / 1500).collect_vec();
        let columns = [(Kind::Integer, Column::from_integers(&values, None))];
        for block_length in [700, 3000, 1 << 16] {
            let table = Table::from_columns(&columns, block_length, &Store::scratch()).unwrap();
            let segments = Segments::new(&table, [0]).map(Result::unwrap);
            let found =
                segments.map(|it| (it.start, it.len, bits::ones(it.changes[0].clone()).collect_vec()));
            let expected = [0, 3000, 6000].map(|start| (start, 3000, vec![0, 1500]));
            assert_eq!(found.collect_vec(), expected);
        }
        let idle = [(Kind::Integer, Column::from_integers(&[7u8; 9000], None))];
        let table = Table::from_columns(&idle, 1024, &Store::scratch()).unwrap();
        assert_eq!(Segments::new(&table, [0]).map(|it| bits::count(&it.unwrap().changes[0])).sum::<u64>(), 1);
    }
}
