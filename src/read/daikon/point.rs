//! The table of one program point, which grows by a row per sample.

use std::io::Write;

use foldhash::HashMap;

use super::decls::{Holds, Variable};
use crate::error::Result;
use crate::read::Unknown;
use crate::read::reader::Reader;
use crate::read::select::{Choice, Selection};
use crate::read::table::Exceptions;
use crate::read::table::cell::Cell;
use crate::trace::{Column, Labels, LeftOut, Shape, Signal, Timeline, Trace};
use crate::value::Kind;

pub struct Point {
    trace: Trace,
    /// For each name, its signal, unless it is left out.
    columns: HashMap<String, Option<usize>>,
    /// The rows that are in no block yet, by signal.
    open: Vec<(Vec<i64>, Exceptions)>,
    rows: usize,
    /// Where those rows stand in the file.
    lines: Vec<u8>,
    labels: Labels,
}

impl Point {
    pub fn new(file: &str, name: String) -> Self {
        let trace = Trace { point: Some(name), ..Trace::new(file, Shape::Table) };
        let (columns, open, lines, labels) = Default::default();
        Self { trace, columns, open, rows: 0, lines, labels }
    }

    /// The signal of this name, which is added if it is new: numbered exits need not declare the same ones.
    pub fn column(
        &mut self,
        name: String,
        variable: &Variable,
        selection: &Selection,
        reader: &Reader,
    ) -> Result<Option<usize>> {
        let kind = match variable.holds {
            Holds::Number(Kind::Boolean) if selection.numeric.matches(&name) => Ok(Kind::Integer),
            Holds::Number(kind) => Ok(kind),
            Holds::Array => Ok(Kind::Integer),
            Holds::Pointer => Err(LeftOut::NoValue),
            Holds::Text => Err(LeftOut::Text),
        };
        if let Some(&column) = self.columns.get(&name) {
            let (Some(column), Ok(kind)) = (column, kind) else { return Ok(None) };
            self.trace.signals[column].kind = self.trace.signals[column].kind.max(kind);
            return Ok(Some(column));
        }
        let choice = selection.choose(&[&name]);
        let column = match if choice == Choice::Skipped { Err(LeftOut::NotSelected) } else { kind } {
            Ok(kind) => {
                self.seal(reader)?;
                for block in &mut self.trace.table.blocks {
                    block.chunks.push(reader.store.put(Column::unknown(block.len))?);
                }
                let (mined, comparability) = (choice == Choice::Mined, variable.comparability);
                self.trace.signals.push(Signal { mined, comparability, ..Signal::new(&name, kind) });
                self.open.push(Default::default());
                Some(self.open.len() - 1)
            }
            Err(reason) => {
                self.trace.left_out.push((name.clone(), reason));
                None
            }
        };
        self.columns.insert(name, column);
        Ok(column)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let signals = self.trace.signals.iter().map(|signal| &*signal.name);
        signals.chain(self.trace.left_out.iter().map(|(name, _)| &**name))
    }

    /// Adds the sample on `line`; the signals that it lacks are unknown.
    pub fn push(
        &mut self,
        line: u64,
        cells: impl Iterator<Item = (usize, Cell)>,
        block_length: usize,
        reader: &Reader,
    ) -> Result<()> {
        let mut row = vec![Cell::Unknown; self.open.len()];
        cells.for_each(|(column, cell)| row[column] = cell);
        for ((values, exceptions), cell) in self.open.iter_mut().zip(row) {
            values.push(exceptions.add(self.rows, cell, b"", line));
        }
        let _ = writeln!(self.lines, "line {line}");
        self.rows += 1;
        if self.rows >= block_length { self.seal(reader) } else { Ok(()) }
    }

    fn seal(&mut self, reader: &Reader) -> Result<()> {
        if self.rows > 0 {
            let columns = self.open.iter_mut().map(std::mem::take);
            let chunks = columns.map(|(values, exceptions)| reader.store.put(exceptions.column(&values)));
            self.trace.table.push(std::mem::take(&mut self.rows), chunks.collect::<Result<_>>()?);
            self.labels.extend(&std::mem::take(&mut self.lines), reader.store)?;
        }
        Ok(())
    }

    pub fn finish(mut self, reader: &Reader) -> Result<Trace> {
        self.seal(reader)?;
        let mut trace = Trace { timeline: Timeline::Labels(self.labels), ..self.trace };
        let zero = reader.options.unknown == Some(Unknown::Zero);
        for column in (0..trace.signals.len()).rev() {
            let kind = trace.signals[column].kind;
            if kind != Kind::Real && !crate::read::table::fits_integers(trace.table.chunks(column as u32)) {
                trace.table.blocks.iter_mut().for_each(|block| drop(block.chunks.remove(column)));
                trace.left_out.push((trace.signals.remove(column).name, LeftOut::TooWide));
                continue;
            }
            for chunk in trace.table.blocks.iter_mut().map(|block| &mut block.chunks[column]) {
                *chunk = crate::read::table::conform(chunk.clone(), kind, zero, reader.store)?;
            }
        }
        trace.table.kinds = trace.signals.iter().map(|signal| signal.kind).collect();
        Ok(trace)
    }
}
