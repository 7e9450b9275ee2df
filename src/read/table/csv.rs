//! A header, then a row of cells per instant.

use std::cell::Cell as Slot;

use fearless_simd::{Simd, dispatch};
use itertools::Itertools;
use rayon::prelude::*;

use super::body::{Body, BodyParser, Cells, Layout, decline, offer};
use super::cell::{Cell, objection};
use super::cutter::Cutter;
use super::dialect::Dialect;
use super::finish::Columns;
use super::heading::Heading;
use super::preamble::COMMENT;
use super::record::{OPEN_QUOTE, field};
use super::tally::{Exceptions, Tally};
use super::{flags, integers, total};
use crate::error::{Error, Result};
use crate::read::limits::{LONG_LINE, TOKEN};
use crate::read::pieces;
use crate::read::reader::{Reader, Reading};
use crate::read::source::Source;
use crate::read::text::{count_lines, counted, decode};
use crate::simd;
use crate::trace::{Column, Labels, Table, Timeline};

/// How much of a file's end is searched for a row of totals.
const TOTAL_BYTES: usize = 1 << 20;

thread_local! {
    /// A piece's values, row after row.
    static GRID: Slot<Vec<i64>> = const { Slot::new(Vec::new()) };
}

pub fn read_csv(
    reader: &Reader,
    source: &mut Source,
    mut parser: Option<&dyn BodyParser>,
) -> Result<Reading> {
    let file = source.name.clone();
    let mut dialect = Dialect::read(source, reader.options)?;
    let mut columns = Columns::new(reader, &file)?;
    columns.header_line = Some(dialect.header_line);
    columns.apply_radixes(&mut dialect.headings)?;
    columns.name(dialect.headings.clone())?;
    let wanted = columns.wanted();
    for (column, doubt) in &dialect.doubts {
        let heading = &dialect.headings[*column];
        if wanted[*column] && Some(*column) != columns.time && heading.radix.is_none() {
            columns.warnings.push(format!("{file}: {}", doubt.warning(&heading.name)));
        }
    }
    let unusual = match dialect.delimiter {
        b' ' => Some("spaces separate its cells"),
        _ => {
            (!dialect.headings.iter().all(Heading::is_decimal)).then_some("a column's digits are not decimal")
        }
    };
    if let Some(reason) = unusual.filter(|_| parser.is_some()) {
        return decline(&file, reason);
    }
    let layout = Layout::Csv { delimiter: dialect.delimiter, columns: wanted.len() };
    let body =
        Body { layout, notation: dialect.notation, wanted: &|column| wanted[column], line: dialect.line };
    if parser.is_some() {
        drop_empty_rows(source, dialect.delimiter)?;
        // Only the built-in parser looks for a row of totals.
        let tail = source.tail(TOTAL_BYTES)?;
        if total::labelled_row(&[tail.trim_ascii_end(), b"\n"].concat(), &dialect).is_some() {
            parser = None;
        }
    }
    let offered = offer(parser, reader, &body, source)?.filter(|cells| is_plain(cells, &dialect, &wanted));
    let parsed_on_gpu = offered.is_some();
    let mut parse =
        |wanted: &[bool]| Parser { dialect: &dialect, wanted, time: columns.time }.parse_all(reader, source);
    let parsed = match offered {
        Some(cells) if columns.time.is_none() => Parsed { cells, ..Parsed::default() },
        // Labels are text, which only this parser keeps.
        Some(cells) => Parsed { cells, ..parse(&vec![false; wanted.len()])? },
        None => parse(&wanted)?,
    };
    columns.warnings.extend(parsed.warnings);
    columns.may_end_in_sums = !parsed.has_labelled_total && !reader.only_named;
    Ok(Reading { parsed_on_gpu, ..columns.finish(parsed.cells, &wanted, parsed.timeline)? })
}

/// What the rows of a table gave.
#[derive(Default)]
struct Parsed {
    cells: Cells,
    timeline: Timeline,
    warnings: Vec<String>,
    has_labelled_total: bool,
}

/// Whether another parser's cells can stand. Only the built-in one knows comments and declared
/// types, so it reads a table again in which those may be at work.
fn is_plain(cells: &Cells, dialect: &Dialect, wanted: &[bool]) -> bool {
    wanted.iter().positions(|&wanted| wanted).zip(0..).all(|(column, stored)| {
        let may_hold_comment = dialect.has_comments && cells.tallies[column].words > 0;
        let declared = dialect.headings[column].range.as_ref();
        let fits = |range| cells.table.chunks(stored).all(|chunk| chunk.summary().is_within(range));
        !may_hold_comment && declared.is_none_or(fits)
    })
}

/// The end of the last line that has more than delimiters and spaces, if there is one.
fn content_end(text: &[u8], delimiter: u8) -> Option<usize> {
    let last = text.iter().rposition(|&byte| byte != delimiter && !byte.is_ascii_whitespace())?;
    Some(memchr::memchr(b'\n', &text[last..]).map_or(text.len(), |end| last + end + 1))
}

/// Ends the source before the empty rows that a spreadsheet leaves below a table.
fn drop_empty_rows(source: &mut Source, delimiter: u8) -> Result<()> {
    source.spool()?;
    let mut len = 4096;
    loop {
        let tail = source.tail(len)?;
        match content_end(&tail, delimiter) {
            None if tail.len() == len && len < TOKEN => len *= 16,
            None if tail.len() == len => return Ok(()),
            end => {
                source.shorten(tail.len() - end.unwrap_or(0));
                return Ok(());
            }
        }
    }
}

/// What a piece holds. Lines count from 0 at its start.
#[derive(Default)]
struct Rows {
    len: usize,
    /// The wanted ones.
    columns: Vec<Column>,
    tallies: Vec<Tally>,
    labels: Vec<u8>,
    lines: u64,
    fault: Option<Fault>,
}

struct Fault {
    line: u64,
    cause: String,
    /// Whether the row merely stops early.
    is_short: bool,
}

struct Parser<'a> {
    dialect: &'a Dialect,
    wanted: &'a [bool],
    time: Option<usize>,
}

impl Parser<'_> {
    fn parse_all(&self, reader: &Reader, source: &mut Source) -> Result<Parsed> {
        let (file, store) = (source.name.clone(), reader.store);
        let kept = self.wanted.iter().filter(|&&wanted| wanted).count();
        let mut cutter = Cutter::new(store.block_length(kept));
        let mut cells = Cells { table: Table::default(), tallies: vec![Tally::default(); self.wanted.len()] };
        let (mut labels, mut line) = (Labels::default(), self.dialect.line);
        let mut absorb = |batch: Vec<Rows>, line: &mut u64, is_last: bool| {
            for rows in batch {
                if let Some(fault) = rows.fault {
                    return Err(Error::at_line(&file, *line + fault.line, fault.cause));
                }
                cells.tallies.iter_mut().zip(rows.tallies).for_each(|(tally, more)| tally.merge(more, *line));
                if !rows.labels.is_empty() {
                    labels.extend(&rows.labels, store)?;
                }
                cutter.push(rows.columns, rows.len);
                *line += rows.lines;
            }
            if is_last {
                cutter.cut();
            }
            for parts in cutter.take_full() {
                let chunks = (0..kept).into_par_iter().map(|column| {
                    store.put(Column::join(
                        &parts.iter().map(|(rows, range)| (&rows[column], range.clone())).collect_vec(),
                    ))
                });
                cells
                    .table
                    .push(parts.iter().map(|(_, range)| range.len()).sum(), chunks.collect::<Result<_>>()?);
            }
            Ok(())
        };
        // Each piece has a vector per column, which should not be tiny.
        let least = 256 * self.dialect.row_bytes;
        let rest = pieces::parse_all(
            reader,
            source,
            least,
            |text| self.parse(self.before_total(text)),
            |batch| absorb(batch, &mut line, false),
        )?;
        let mut ending = [&rest[..], b"\n"].concat();
        let mut warnings = Vec::new();
        let total = total::labelled_row(self.rows_of(&ending), self.dialect);
        if let Some(total) = &total {
            let line = line + count_lines(&ending[..total.start]);
            let fate = if total.is_among_numbers { "and is left out" } else { total::IS_KEPT };
            warnings.push(format!("{file}:{line}: the last row is labelled as a total, {fate}"));
            if total.is_among_numbers {
                ending.truncate(total.start);
            }
        }
        let (mut last, taken) = self.parse(&ending);
        if ending[taken..].contains(&b'"') {
            return Err(Error::at_line(&file, line + last.lines, OPEN_QUOTE));
        } else if rest.len() > TOKEN {
            return Err(Error::at_line(&file, line, LONG_LINE));
        }
        if let Some(fault) = last.fault.take_if(|fault| fault.is_short && rest.last() != Some(&b'\n')) {
            let line = line + fault.line;
            warnings.push(format!("{file}:{line}: the table is cut off here, and is read up to this line"));
            last = Rows::default();
        }
        absorb(vec![last], &mut line, true)?;
        let timeline = if self.time.is_some() { Timeline::Labels(labels) } else { Timeline::Unlabelled };
        Ok(Parsed { cells, timeline, warnings, has_labelled_total: total.is_some() })
    }

    /// The whole lines of `text`. Empty rows are instants only if a row with content follows.
    fn rows_of<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        let lines = &text[..memchr::memrchr(b'\n', text).map_or(0, |last| last + 1)];
        &lines[..content_end(lines, self.dialect.delimiter).unwrap_or(0)]
    }

    /// A row of totals is held back in the same way, since it may turn out to be the last.
    fn before_total<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        let rows = self.rows_of(text);
        &rows[..total::labelled_row(rows, self.dialect).map_or(rows.len(), |total| total.start)]
    }

    /// The complete rows of `text`, and how many bytes they take.
    fn parse(&self, text: &[u8]) -> (Rows, usize) {
        let mut text = self.rows_of(text);
        let mut grid = GRID.take();
        let rows = loop {
            let flags = dispatch!(simd::level(), simd => self.flags(simd, text));
            match flags
                .map_or_else(|| dispatch!(simd::level(), simd => self.cells(simd, text, &mut grid)), Ok)
            {
                Ok(rows) => break rows,
                // That row's cells are in the tallies already, so start afresh without it.
                Err(open_row) => text = &text[..open_row],
            }
        };
        GRID.set(grid);
        (rows, text.len())
    }

    #[inline(always)]
    fn flags<S: Simd>(&self, simd: S, text: &[u8]) -> Option<Rows> {
        if self.time.is_some() {
            return None;
        }
        let (len, words) = flags::down_columns(simd, text, self.dialect.delimiter, self.wanted.len())?;
        let kept = words.into_iter().zip(self.wanted).filter(|(_, wanted)| **wanted);
        let columns = kept.map(|(words, _)| Column::from_bits(len, words, None)).collect();
        Some(Rows { len, columns, lines: len as u64, ..Rows::default() })
    }

    /// Fails with the start of a row in which a quote is still open.
    #[inline(always)]
    fn cells<S: Simd>(&self, simd: S, text: &[u8], grid: &mut Vec<i64>) -> Result<Rows, usize> {
        let Dialect { delimiter, notation, headings, .. } = self.dialect;
        let width = headings.len();
        let is_decimal = headings.iter().all(Heading::is_decimal);
        // The line on which each row starts.
        let mut lines = Vec::new();
        let mut exceptions = vec![Exceptions::default(); width];
        let (mut rows, mut at) = (Rows::default(), 0);
        while at < text.len() {
            if self.dialect.has_comments && text[at] == COMMENT {
                at = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
                rows.lines += 1;
                continue;
            }
            let (start, line, room) =
                (at, rows.lines, rows.len * width..(rows.len + 1) * width + integers::SLACK);
            if grid.len() < room.end {
                grid.resize(room.end + room.end / 4, 0);
            }
            let row = &mut grid[room];
            // `filled` counts up to the last cell that is not empty.
            let (mut count, mut filled) = (0, 0);
            loop {
                if is_decimal && count < width {
                    let scanned = integers::scan(simd, text, at, *delimiter, &mut row[count..]);
                    (at, count) = (scanned.at, count + scanned.count);
                    filled = if scanned.count > 0 { count } else { filled };
                    if scanned.ended_line {
                        break;
                    }
                }
                let field = field(text, at, *delimiter).ok_or(start)?;
                if field.quoted {
                    rows.lines += count_lines(&text[at..field.next - 1]);
                }
                at = field.next;
                let is_blank = field.text.is_empty() && !field.quoted;
                // A blank line has no cell, and nor do spaces that line columns up.
                if !(is_blank && field.ends_record && (count == 0 || *delimiter == b' ')) {
                    if count < width && self.wanted[count] {
                        let cell = headings[count].read(*notation, &field.text);
                        if cell == Cell::Ambiguous {
                            let cause = format!("column {}: {}", count + 1, objection(&field.text, cell));
                            return Ok(Rows { fault: Some(Fault { line, cause, is_short: false }), ..rows });
                        }
                        row[count] = exceptions[count].add(rows.len, cell, &field.text, line);
                    }
                    count += 1;
                    filled = if is_blank { filled } else { count };
                }
                if field.ends_record {
                    break;
                }
            }
            rows.lines += 1;
            if count == 0 {
                continue;
            }
            if count < width || filled > width {
                let (cells, is_short) =
                    (counted(if count < width { count } else { filled } as u64, "cell"), count < width);
                let cause = format!(
                    "the row has {cells}, but the header on line {} has {width}",
                    self.dialect.header_line
                );
                return Ok(Rows { fault: Some(Fault { line, cause, is_short }), ..rows });
            }
            if let Some(time) = self.time {
                self.label(text, start, time, &mut rows.labels);
            }
            lines.push(line);
            rows.len += 1;
        }
        rows.columns = self.columns(&grid[..rows.len * width], &mut exceptions, &lines);
        rows.tallies = exceptions.into_iter().map(|column| column.tally).collect();
        Ok(rows)
    }

    fn label(&self, text: &[u8], row: usize, column: usize, labels: &mut Vec<u8>) {
        let delimiter = self.dialect.delimiter;
        let mut fields =
            std::iter::successors(field(text, row, delimiter), |before| field(text, before.next, delimiter));
        if let Some(label) = fields.nth(column) {
            labels.extend(decode(&label.text).bytes().map(|byte| byte.max(b' ')));
        }
        labels.push(b'\n');
    }

    /// Turns the grid on its side, as many columns at a time as share a cache line.
    #[inline(always)]
    fn columns(&self, grid: &[i64], exceptions: &mut [Exceptions], lines: &[u64]) -> Vec<Column> {
        const STRIP: usize = 8;
        let (width, len) = (exceptions.len(), grid.len() / exceptions.len());
        let (mut strip, mut columns) = (vec![0; STRIP.min(width) * len], Vec::new());
        for (number, wanted) in
            self.wanted.chunks(STRIP).enumerate().filter(|(_, wanted)| wanted.contains(&true))
        {
            let first = number * STRIP;
            for (top, band) in grid.chunks(64 * width).enumerate() {
                for column in 0..wanted.len() {
                    let target = strip[column * len + 64 * top..].iter_mut();
                    target
                        .zip(band.chunks_exact(width))
                        .for_each(|(value, row)| *value = row[first + column]);
                }
            }
            for place in (0..wanted.len()).filter(|&place| wanted[place]) {
                let array = &strip[place * len..][..len];
                let exceptions = &mut exceptions[first + place];
                let column = exceptions.column(array);
                exceptions.note_inexact(array, &column, |row| lines[row]);
                if let Some(declared) = &self.dialect.headings[first + place].range {
                    exceptions.note_misfit(array, &column, declared, |row| lines[row]);
                }
                columns.push(column);
            }
        }
        columns
    }
}
