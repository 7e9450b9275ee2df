//! Checks that tokens form the rows of a table, and gathers them into blocks.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::passage::Text;
use super::queue::Stage;
use super::resident::Part;
use super::session::Session;
use super::stop::Stop;
use super::tokenize;
use super::tokens::{Stretch, Tokens};
use crate::error::Result;
use crate::read::table::{Cells, Cutter, Layout, Tally, block_length, table_of_rows};
use crate::trace::{Chunk, Column, Table};

pub fn parse(session: &mut Session, text: &Text) -> Result<Cells, Stop> {
    let (store, body) = (session.reader.store, session.body);
    let cells = match body.layout {
        Layout::Mangrove { signals, instants } => {
            let cutter = Cutter::new(block_length(session.reader, signals));
            let (chunks, tallies) = Default::default();
            let mut rows = BySignal { signals, instants, line: body.line, count: 0, cutter, chunks, tallies };
            tokenize::each_passage(session, text, |session, tokens| rows.absorb(session, tokens))?;
            rows.finish()?
        }
        Layout::Csv { columns, .. } => {
            let wanted = (0..columns).filter(|&column| (body.wanted)(column)).collect_vec();
            let cutter = Cutter::new(store.block_length(wanted.len()));
            let cells = Cells { table: Table::default(), tallies: vec![Tally::default(); columns] };
            let mut rows = ByInstant { wanted, line: body.line, cutter, cells };
            tokenize::each_passage(session, text, |session, tokens| rows.absorb(session, tokens))?;
            rows.cutter.cut();
            rows.store_full(session)?;
            rows.cells
        }
    };
    session.resident.settle(session.queue, 0)?;
    Ok(cells)
}

/// Stores the chunk that each list of parts makes, and leaves it on the device too.
fn store_chunks(session: &mut Session, parts: &[Vec<Part>]) -> Result<Vec<Chunk>> {
    let store = session.reader.store;
    let chunks = parts.par_iter().map(|parts| {
        store.put(match &parts[..] {
            [(stretch, range)] => stretch.column.slice(range.clone()).into_owned(),
            _ => Column::join(
                &parts.iter().map(|(stretch, range)| (&stretch.column, range.clone())).collect_vec(),
            ),
        })
    });
    let chunks = session.queue.timed(Stage::Columns, || chunks.collect::<Result<Vec<_>>>())?;
    session.resident.keep(session.queue, session.job, &chunks, parts)?;
    Ok(chunks)
}

/// The rows of a `.mangrove` file.
struct BySignal {
    signals: u64,
    instants: u64,
    line: u64,
    /// How many values the open row has.
    count: u64,
    cutter: Cutter<Stretch>,
    /// The blocks of one wanted row after another.
    chunks: Vec<Chunk>,
    tallies: Vec<Tally>,
}

/// Tokens of one row that stay within one block.
struct Span {
    row: usize,
    line: u64,
    tokens: Range<usize>,
    ends_row: bool,
}

impl BySignal {
    fn absorb(&mut self, session: &mut Session, tokens: &Tokens) -> Result<(), Stop> {
        let mut spans = Vec::new();
        for line in tokens.lines() {
            self.extend_row(line, &mut spans)?;
            if self.count != 0 && self.count != self.instants {
                return Err(Stop::Malformed);
            }
            (self.line, self.count) = (self.line + 1, 0);
        }
        self.extend_row(tokens.line_ends.last().map_or(0, |&end| end as usize)..tokens.count, &mut spans)?;

        let body = session.body;
        let stretches = spans.par_iter().map(|span| tokens.stretch(body, span.tokens.clone(), |_| span.line));
        let stretches: Vec<_> = session.queue.timed(Stage::Columns, || stretches.collect());
        for (span, (stretch, mut notes)) in spans.iter().zip(stretches) {
            if notes.tally.words > 0 {
                return Err(Stop::Malformed);
            }
            notes.tally.numeric |= !stretch.column.summary().fits_bits();
            self.tallies[span.row].merge(notes.tally, 0);
            if (body.wanted)(span.row) {
                self.cutter.push(stretch, span.tokens.len());
            }
            if span.ends_row {
                self.cutter.cut();
            }
        }
        let full = self.cutter.take_full();
        let parts = full
            .iter()
            .map(|parts| parts.iter().map(|(stretch, range)| (&**stretch, range.clone())).collect());
        self.chunks.extend(store_chunks(session, &parts.collect_vec())?);
        Ok(())
    }

    fn extend_row(&mut self, mut tokens: Range<usize>, spans: &mut Vec<Span>) -> Result<(), Stop> {
        if self.count == 0 && !tokens.is_empty() {
            self.tallies.push(Tally::default());
        }
        if self.tallies.len() as u64 > self.signals || self.count + tokens.len() as u64 > self.instants {
            return Err(Stop::Malformed);
        }
        let block_length = self.cutter.block_length();
        while !tokens.is_empty() {
            let len = tokens.len().min(block_length - (self.count % block_length as u64) as usize);
            self.count += len as u64;
            let (row, ends_row) = (self.tallies.len() - 1, self.count == self.instants);
            spans.push(Span { row, line: self.line, tokens: tokens.start..tokens.start + len, ends_row });
            tokens.start += len;
        }
        Ok(())
    }

    fn finish(self) -> Result<Cells, Stop> {
        if (self.tallies.len() as u64) < self.signals {
            return Err(Stop::Malformed);
        }
        let table = table_of_rows(&self.chunks, self.instants, self.cutter.block_length());
        Ok(Cells { table, tallies: self.tallies })
    }
}

/// The rows of a CSV.
struct ByInstant {
    wanted: Vec<usize>,
    line: u64,
    /// A stretch for each wanted column.
    cutter: Cutter<Vec<Stretch>>,
    cells: Cells,
}

impl ByInstant {
    fn absorb(&mut self, session: &mut Session, tokens: &Tokens) -> Result<(), Stop> {
        let (body, width) = (session.body, self.cells.tallies.len());
        // Each row's first token and line.
        let mut rows = Vec::with_capacity(tokens.line_ends.len());
        for (cells, line) in tokens.lines().zip(self.line..) {
            if cells.len() == 1 && tokens.is_blank(body, cells.start) {
                continue;
            }
            if cells.len() < width || !cells.clone().skip(width).all(|extra| tokens.is_blank(body, extra)) {
                return Err(Stop::Malformed);
            }
            rows.push((cells.start, line));
        }
        self.line += tokens.line_ends.len() as u64;

        let job = tokens.job;
        let is_transposed = rows.iter().enumerate().all(|(row, &(first, _))| first == row * job.columns());
        let stretches = self.wanted.par_iter().map(|&column| match is_transposed && width <= job.columns() {
            true => {
                tokens.stretch(body, job.place(column)..job.place(column) + rows.len(), |row| rows[row].1)
            }
            false => tokens.gather(body, rows.iter().map(|&(first, line)| (job.place(first + column), line))),
        });
        let (stretches, notes): (Vec<_>, Vec<_>) = session.queue.timed(Stage::Columns, || stretches.unzip());
        for (&column, notes) in self.wanted.iter().zip(notes) {
            if notes.any_ambiguous {
                return Err(Stop::Malformed);
            }
            self.cells.tallies[column].merge(notes.tally, 0);
        }
        self.cutter.push(stretches, rows.len());
        Ok(self.store_full(session)?)
    }

    fn store_full(&mut self, session: &mut Session) -> Result<()> {
        for block in self.cutter.take_full() {
            let parts =
                |column: usize| block.iter().map(|(all, range)| (&all[column], range.clone())).collect();
            let chunks = store_chunks(session, &(0..self.wanted.len()).map(parts).collect_vec())?;
            self.cells.table.push(block.iter().map(|(_, range)| range.len()).sum(), chunks);
        }
        Ok(())
    }
}
