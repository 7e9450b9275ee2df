//! The paper's text: a line `SIGNALS INSTANTS`, then a row of values per signal.

use std::path::Path;

use fearless_simd::{Simd, dispatch};
use itertools::Itertools;
use rayon::prelude::*;

use super::body::{Body, BodyParser, Cells, Layout, offer};
use super::cell::{Cell, Notation, objection};
use super::cutter::Cutter;
use super::finish::Columns;
use super::heading::Heading;
use super::naturals::{Natural, Repeats};
use super::tally::{Exceptions, Tally};
use super::{flags, integers, naturals};
use crate::error::{Error, Result, bail};
use crate::read::limits::{LONG_NAME, LONG_TOKEN, NAME, TOKEN};
use crate::read::reader::{Reader, Reading};
use crate::read::source::Source;
use crate::read::text::{counted, decode, digits};
use crate::read::{Decimal, Unknown, pieces};
use crate::simd;
use crate::trace::{Chunk, Column, Integer, Table, Timeline};

/// Values are narrowed this many at a time, while they are still in the cache.
const STRETCH: usize = 8192;

/// The counts of signals and instants, if `line` is a `.mangrove` file's first.
pub fn mangrove_counts(line: &[u8]) -> Option<(u64, u64)> {
    let (signals, instants) =
        line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect_tuple()?;
    digits(signals).zip(digits(instants))
}

pub fn read_mangrove(
    reader: &Reader,
    source: &mut Source,
    path: &Path,
    parser: Option<&dyn BodyParser>,
) -> Result<Reading> {
    let file = source.name.clone();
    let (mut line, mut text) = (1, Vec::new());
    while source.read_line(line, &mut text)? && text.trim_ascii().is_empty() {
        line += 1;
    }
    let Some((signals @ 1.., instants @ 1..)) = mangrove_counts(&text) else {
        return Err(Error::at_line(
            &file,
            line,
            "expected the numbers of signals and of instants, both above 0",
        ));
    };
    let names = names_beside(path, signals)?;
    let name = |row: usize| names.as_ref().map_or_else(|| format!("v{row}"), |names| names[row].clone());
    let mut columns = Columns::new(reader, &file)?;
    if !reader.options.radix.is_empty() {
        columns.warnings.push(format!("{file}: --radix is ignored, since a .mangrove file is decimal"));
    }
    // Which column labels or clocks the instants is settled once all names are known.
    let keeps_all = reader.options.time.is_some() || reader.options.clock().is_some();
    let wanted = |row: usize| keeps_all || columns.selects(&name(row));
    let notation = Notation {
        decimal: reader.options.decimal.or(Some(Decimal::Point)),
        doubts_points: false,
        unknown_is_zero: reader.options.unknown == Some(Unknown::Zero),
    };
    let body =
        Body { layout: Layout::Mangrove { signals, instants }, notation, wanted: &wanted, line: line + 1 };
    let offered = offer(parser, reader, &body, source)?;
    let parsed_on_gpu = offered.is_some();
    let (mut cells, any_number) = match offered {
        Some(cells) => (cells, false),
        None => RowGatherer::new(reader, &file, &body, signals, instants).parse(source)?,
    };
    // One number anywhere makes every signal numeric.
    let numeric = any_number
        || cells.tallies.iter().any(|tally| tally.numeric || tally.real)
        || cells
            .table
            .blocks
            .iter()
            .flat_map(|block| &block.chunks)
            .any(|chunk| !chunk.summary().fits_bits());
    cells.tallies.iter_mut().for_each(|tally| tally.numeric = numeric);
    let kept = (0..cells.tallies.len()).map(wanted).collect_vec();
    columns.name((0..kept.len()).map(|row| Heading::plain(name(row))).collect())?;
    let reading = columns.finish(cells, &kept, Timeline::Unlabelled)?;
    Ok(Reading { parsed_on_gpu, ..reading })
}

/// Instants per block, for a number of signals that is only the file's claim.
pub fn block_length(reader: &Reader, signals: u64) -> usize {
    reader.store.block_length(signals.min(1 << 24) as usize)
}

/// A table from the blocks of one row after another.
pub fn table_of_rows(chunks: &[Chunk], instants: u64, block_length: usize) -> Table {
    let (blocks, mut table) = (instants.div_ceil(block_length as u64) as usize, Table::default());
    for block in 0..blocks {
        let len = (instants - table.instants()).min(block_length as u64);
        table.push(len as usize, chunks.iter().skip(block).step_by(blocks).cloned().collect());
    }
    table
}

/// The names in the `.variables` file of the same stem, if there is one.
fn names_beside(path: &Path, signals: u64) -> Result<Option<Vec<String>>> {
    let Some(path) = crate::read::source::beside(path, "variables") else { return Ok(None) };
    let mut source = Source::open(&path)?.into_text()?;
    let (mut names, mut text) = (Vec::new(), Vec::new());
    for line in 1.. {
        let goes_on = source.read_line(line, &mut text)?;
        match text.trim_ascii() {
            [] => {}
            long if long.len() > NAME => return Err(Error::at_line(&source.name, line, LONG_NAME)),
            name => names.push(decode(name).into_owned()),
        }
        if !goes_on {
            break;
        }
    }
    if names.len() as u64 != signals {
        let (names, signals) = (counted(names.len() as u64, "name"), counted(signals, "signal"));
        bail!("{}: there are {names} here, but the trace declares {signals}", source.name);
    }
    Ok(Some(names))
}

/// What a piece holds, in order.
enum Item {
    Values(Column, Box<Tally>),
    LineEnd,
    /// An objection to the next value.
    Fault(String),
}

/// The ways to convert a row's values, from the fastest to the one that takes any token.
#[derive(Clone, Copy)]
enum Route {
    FourDigits,
    EightDigits,
    AnyToken,
}

#[inline(always)]
fn parse<S: Simd>(simd: S, text: &[u8], notation: Notation) -> (Vec<Item>, usize) {
    let end = text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |last| last + 1);
    let mut piece = Piece { text: &text[..end], at: 0, items: Vec::new() };
    let mut values = [0i64; STRETCH + integers::SLACK];
    // What stopped a fast path tends to come again, so it gets its next try on the next row.
    let mut route = Route::FourDigits;
    while piece.at < end {
        piece.take_flags(simd);
        piece.take_repeats(simd);
        let buffer = &mut values[..];
        route = match route {
            Route::FourDigits if piece.take_naturals::<S, u16>(simd, buffer) => Route::FourDigits,
            Route::FourDigits if naturals::compresses_at_once(simd) => Route::EightDigits,
            Route::EightDigits if piece.take_naturals::<S, u32>(simd, buffer) => Route::EightDigits,
            Route::FourDigits | Route::EightDigits => Route::AnyToken,
            Route::AnyToken => {
                piece.take_any(simd, notation, buffer);
                match piece.items.last() {
                    Some(Item::Fault(_)) => break,
                    Some(Item::LineEnd) => Route::FourDigits,
                    _ => Route::AnyToken,
                }
            }
        };
    }
    (piece.items, end)
}

/// Whole tokens, as far as they have been parsed.
struct Piece<'a> {
    text: &'a [u8],
    at: usize,
    items: Vec<Item>,
}

impl Piece<'_> {
    /// Fewer values are not worth a stretch of their own.
    const FEWEST: usize = 512;

    #[inline(always)]
    fn take_flags<S: Simd>(&mut self, simd: S) {
        let words = flags::along_row(simd, &self.text[self.at..]);
        let count = 64 * words.len();
        if count >= Self::FEWEST {
            self.at += 2 * count;
            self.items.push(Item::Values(Column::from_bits(count, words, None), Box::default()));
        }
    }

    #[inline(always)]
    fn take_repeats<S: Simd>(&mut self, simd: S) {
        if let Some(Repeats { value, count, bytes }) = naturals::repeats(simd, &self.text[self.at..])
            && count >= Self::FEWEST
        {
            self.at += bytes;
            self.items.push(Item::Values(Column::repeating(value, count), Box::default()));
        }
    }

    /// Takes a stretch of numbers that fit `T`, and tells whether more of them may follow.
    #[inline(always)]
    fn take_naturals<S: Simd, T: Natural + Integer>(&mut self, simd: S, buffer: &mut [i64]) -> bool {
        // Half the buffer fits the fastest cache.
        let values: &mut [T] = bytemuck::cast_slice_mut(&mut buffer[..STRETCH / 2]);
        let (end, count) = naturals::scan(simd, self.text, self.at, values);
        if count >= Self::FEWEST {
            self.at = end;
            self.items.push(Item::Values(Column::from_integers(&values[..count], None), Box::default()));
        }
        count + naturals::SLACK > values.len()
    }

    /// Takes a stretch of tokens of any kind, and the line's end or the fault that cuts it short.
    #[inline(always)]
    fn take_any<S: Simd>(&mut self, simd: S, notation: Notation, values: &mut [i64]) {
        let text = self.text;
        let mut at = self.at;
        let mut count = 0;
        let mut exceptions = Exceptions::default();
        let mut after = None;
        while count < STRETCH && at < text.len() && after.is_none() {
            let scanned = integers::scan(simd, text, at, b' ', &mut values[count..]);
            at = scanned.at;
            count += scanned.count;
            if scanned.ended_line {
                after = Some(Item::LineEnd);
            } else if count < STRETCH && at < text.len() {
                let token = text[at..].split(u8::is_ascii_whitespace).next().unwrap_or_default();
                at += token.len() + 1;
                after = (text[at - 1] == b'\n').then_some(Item::LineEnd);
                match notation.read(token) {
                    _ if token.is_empty() => {}
                    _ if token.len() > TOKEN => after = Some(Item::Fault(LONG_TOKEN.into())),
                    cell @ (Cell::Word | Cell::Ambiguous) => {
                        after = Some(Item::Fault(objection(token, cell)))
                    }
                    cell => {
                        values[count] = exceptions.add(count, cell, token, 0);
                        count += 1;
                    }
                }
            }
        }
        self.at = at;
        if count > 0 {
            let column = exceptions.column(&values[..count]);
            exceptions.note_inexact(&values[..count], &column, |_| 0);
            self.items.push(Item::Values(column, Box::new(exceptions.tally)));
        }
        self.items.extend(after);
    }
}

/// Gathers the pieces into rows.
struct RowGatherer<'a> {
    reader: &'a Reader<'a>,
    file: &'a str,
    body: &'a Body<'a>,
    signals: u64,
    instants: u64,
    line: u64,
    /// How many values the open row has.
    count: u64,
    is_wanted: bool,
    any_number: bool,
    cutter: Cutter<Column>,
    /// The blocks of one wanted row after another.
    chunks: Vec<Chunk>,
    tallies: Vec<Tally>,
}

impl<'a> RowGatherer<'a> {
    fn new(reader: &'a Reader, file: &'a str, body: &'a Body, signals: u64, instants: u64) -> Self {
        let cutter = Cutter::new(block_length(reader, signals));
        let (chunks, tallies) = Default::default();
        Self {
            reader,
            file,
            body,
            signals,
            instants,
            line: body.line,
            count: 0,
            is_wanted: false,
            any_number: false,
            cutter,
            chunks,
            tallies,
        }
    }

    /// Also tells whether any value, wanted or not, is other than 0 and 1.
    fn parse(mut self, source: &mut Source) -> Result<(Cells, bool)> {
        let notation = self.body.notation;
        let parse = |text: &[u8]| dispatch!(simd::level(), simd => parse(simd, text, notation));
        let rest = pieces::parse_all(self.reader, source, 0, parse, |batch| self.absorb(batch))?;
        let last_line = self.line - u64::from(self.count == 0 && rest.is_empty());
        self.absorb(vec![parse(&[&rest[..], b"\n"].concat()).0])?;
        if (self.tallies.len() as u64) < self.signals {
            let cause = format!(
                "the file ends after {} of the {} declared",
                counted(self.tallies.len() as u64, "row"),
                self.signals
            );
            return Err(Error::at_line(self.file, last_line, cause));
        }
        let table = table_of_rows(&self.chunks, self.instants, self.cutter.block_length());
        Ok((Cells { table, tallies: self.tallies }, self.any_number))
    }

    fn absorb(&mut self, batch: Vec<Vec<Item>>) -> Result<()> {
        for item in batch.into_iter().flatten() {
            self.take(item).map_err(|cause| Error::at_line(self.file, self.line, cause))?;
        }
        let store = self.reader.store;
        let blocks = self.cutter.take_full().into_par_iter().map(|parts| {
            store.put(Column::join(
                &parts.iter().map(|(column, range)| (&**column, range.clone())).collect_vec(),
            ))
        });
        self.chunks.extend(blocks.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    fn take(&mut self, item: Item) -> Result<(), String> {
        if self.count == 0 && !matches!(item, Item::LineEnd) {
            if self.tallies.len() as u64 == self.signals {
                return Err(format!("there are more rows than the {} declared", self.signals));
            }
            self.is_wanted = (self.body.wanted)(self.tallies.len());
            self.tallies.push(Tally::default());
        }
        let too_many = || format!("the row has more values than the {} declared", self.instants);
        match item {
            Item::Values(column, tally) => {
                let len = column.len();
                self.count += len as u64;
                if self.count > self.instants {
                    return Err(too_many());
                }
                self.any_number |= !column.summary().fits_bits();
                self.tallies
                    .last_mut()
                    .into_iter()
                    .zip([*tally])
                    .for_each(|(row, tally)| row.merge(tally, self.line));
                if self.is_wanted {
                    self.cutter.push(column, len);
                }
            }
            Item::LineEnd if self.count == 0 || self.count == self.instants => {
                self.cutter.cut();
                (self.line, self.count) = (self.line + 1, 0);
            }
            Item::LineEnd => {
                return Err(format!(
                    "the row has {}, not the {} declared",
                    counted(self.count, "value"),
                    self.instants
                ));
            }
            Item::Fault(cause) => return Err(format!("column {}: {cause}", self.count + 1)),
        }
        Ok(())
    }
}
