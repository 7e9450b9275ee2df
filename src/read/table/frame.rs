//! A table that is given in memory, a column at a time.
//!
//! Its columns are named, selected and typed as those of a CSV are, so both give the same trace. Where a message on
//! a CSV has a line, here it has a row, counted from 0 as instants are.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::body::Cells;
use super::cell::Cell;
use super::finish::Columns;
use super::heading::Heading;
use super::{Exceptions, Tally};
use crate::bits;
use crate::error::{Result, bail};
use crate::read::reader::{Reader, Reading};
use crate::read::text::counted;
use crate::trace::{Column, Labels, Store, Timeline, Values};
use crate::value::{Kind, Value};

#[derive(Clone, Debug)]
pub struct Frame {
    /// What messages call it.
    pub name: String,
    /// Each under what would be its cell in a CSV's header.
    pub columns: Vec<(String, Arc<Series>)>,
}

/// The values of one column.
#[derive(Debug)]
pub enum Series {
    /// Those that no 64-bit type holds are rounded to reals.
    Integers(Column),
    Reals(Column),
    Texts(Vec<String>),
}

pub fn read_frame(reader: &Reader, frame: &Frame) -> Result<Reading> {
    let rows = frame.rows()?;
    let headings = frame.columns.iter().map(|(name, _)| Heading::parse(name)).collect_vec();
    let mut columns = Columns::new(reader, &frame.name)?;
    columns.name(headings.clone())?;
    let wanted = columns.wanted();

    let kept = wanted.iter().positions(|&wanted| wanted).collect_vec();
    let mut cells = Cells { tallies: vec![Tally::default(); wanted.len()], ..Cells::default() };
    let mut labels = Labels::default();
    let block_length = reader.store.block_length(kept.len());
    for start in (0..rows).step_by(block_length) {
        reader.progress.go_on()?;
        let block = start..rows.min(start + block_length);
        let parts = kept.par_iter().map(|&column| {
            let (values, tally) = frame.columns[column].1.part(block.clone(), &headings[column]);
            Ok((reader.store.put(values)?, tally))
        });
        let (chunks, tallies): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
        for (&column, tally) in kept.iter().zip(tallies) {
            cells.tallies[column].merge(tally, start as u64);
        }
        cells.table.push(block.len(), chunks);
        if let Some(time) = columns.time {
            frame.columns[time].1.label(block, &mut labels, reader.store)?;
        }
    }
    let timeline = if columns.time.is_some() { Timeline::Labels(labels) } else { Timeline::Unlabelled };
    columns.finish(cells, &wanted, timeline)
}

impl Frame {
    /// The length that all its columns have.
    fn rows(&self) -> Result<usize> {
        let Some((first, series)) = self.columns.first() else {
            bail!("{}: the table has no columns", self.name)
        };
        let rows = series.len();
        if let Some((other, series)) = self.columns.iter().find(|(_, series)| series.len() != rows) {
            let values = counted(rows as u64, "value");
            bail!("{}: `{first}` has {values}, but `{other}` has {}", self.name, series.len());
        }
        Ok(rows)
    }
}

impl Series {
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(column) | Self::Reals(column) => column.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    /// Some rows, and what decides their type. The tally counts rows from the first of these.
    fn part(&self, rows: Range<usize>, heading: &Heading) -> (Column, Tally) {
        let (Self::Integers(column) | Self::Reals(column)) = self else {
            return (Column::unknown(rows.len()), Tally { words: rows.len() as u64, ..Tally::default() });
        };
        let part = Column::join(&[(column, rows)]);
        let is_real = matches!(self, Self::Reals(_));
        if !is_real && matches!(part.values(), Values::Real(_)) {
            let first_inexact = Some((0, "of over 64 bits".to_owned()));
            return (part, Tally { first_inexact, ..Tally::default() });
        }
        if heading.range.is_some() || heading.kind == Kind::Real {
            return as_declared(&part, heading);
        }
        let first_unknown =
            part.known().and_then(|known| (0..part.len()).find(|&row| !bits::get(known, row)));
        let tally = Tally {
            real: is_real && part.summary().known > 0,
            first_unknown: first_unknown.map(|row| row as u64),
            ..Tally::default()
        };
        (part, tally)
    }

    /// Appends these rows as the labels of their instants.
    fn label(&self, rows: Range<usize>, labels: &mut Labels, store: &Store) -> Result<()> {
        let mut lines = String::new();
        for row in rows {
            match self {
                Self::Texts(texts) => lines += &texts[row].replace('\n', " "),
                Self::Integers(column) | Self::Reals(column) => {
                    if let Some(value) = column.value(row, Kind::Integer) {
                        _ = write!(lines, "{value}");
                    }
                }
            }
            lines.push('\n');
        }
        labels.extend(lines.as_bytes(), store)
    }
}

/// Holds each value against the type that its heading declares.
fn as_declared(part: &Column, heading: &Heading) -> (Column, Tally) {
    let cell = |row: usize| match part.value(row, Kind::Integer) {
        None => Cell::Unknown,
        Some(Value::Real(real)) => heading.conform(Cell::Real(real)),
        Some(value) => match value.to_int().and_then(|int| i128::try_from(int).ok()) {
            Some(flag @ (0 | 1)) => Cell::Flag(flag == 1),
            int => int.map_or(Cell::Unknown, Cell::Int),
        },
    };
    let mut exceptions = Exceptions::default();
    // A cell's text matters only if it is a word or too wide, and none of these is.
    let add = |row: usize| exceptions.add(row, cell(row), b"", row as u64);
    let array = (0..part.len()).map(add).collect_vec();
    let column = exceptions.column(&array);
    exceptions.note_inexact(&array, &column, |row| row as u64);
    if let Some(declared) = &heading.range {
        exceptions.note_misfit(&array, &column, declared, |row| row as u64);
    }
    (column, exceptions.tally)
}
