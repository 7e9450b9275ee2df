//! Tells a CSV's delimiter, header and notation from its first rows.

use clap::ValueEnum;
use itertools::Itertools;

use super::cell::{Cell, Notation, decimal_of};
use super::heading::Heading;
use super::record::{Record, records};
use crate::error::{Error, Result, bail};
use crate::read::limits::{LONG_LINE, LONG_NAME, NAME, TOKEN};
use crate::read::source::Source;
use crate::read::text::{count_lines, decode};
use crate::read::{Delimiter, ReadOptions, Unknown};
use crate::value::Kind;

/// The sample is this many lines, as far as [`SAMPLE_BYTES`] or the first two reach.
const SAMPLE_LINES: u64 = 200;
const SAMPLE_BYTES: usize = 256 << 10;

pub struct Dialect {
    pub delimiter: u8,
    pub notation: Notation,
    pub headings: Vec<Heading>,
    /// The untyped columns whose digits may be binary, and how many each cell has.
    pub doubts: Vec<(usize, usize)>,
    pub header_line: u64,
    /// The line on which the rows start.
    pub line: u64,
    /// The length of a row, roughly.
    pub row_bytes: usize,
}

impl Dialect {
    /// Reads through the header.
    pub fn read(source: &mut Source, options: &ReadOptions) -> Result<Self> {
        let file = source.name.clone();
        // What stands above a header that the user points at is not even split.
        let mut above = 0;
        while options.header_line.is_some_and(|line| above + 1 < line.get()) {
            above += 1;
            if !source.read_line(above, &mut Vec::new())? {
                bail!("{file}: --header-line is past the end of the file");
            }
        }
        // Excel reads and writes a first line such as `sep=;`.
        let mut told = options.delimiter.map(|delimiter| delimiter as u8);
        if let &[b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = source.peek(6)?
            && Delimiter::value_variants().iter().any(|known| *known as u8 == delimiter)
        {
            above += 1;
            source.read_line(above, &mut Vec::new())?;
            told = told.or(Some(delimiter));
        }
        let (sample, held) = sample(source, above)?;
        let delimiter = told.unwrap_or_else(|| guess_delimiter(&sample));
        let rows = records(&sample, delimiter).collect_vec();
        let header = match (rows.first(), options.header_line) {
            (None, _) if !sample.trim_ascii().is_empty() => {
                return Err(Error::at_line(&file, above + 1, super::csv::OPEN_QUOTE));
            }
            (Some(_), Some(_)) => 0,
            _ => find_header(&rows).map_err(|(line, cause)| Error::at_line(&file, above + line, cause))?,
        };
        let (header, rows) = (&rows[header], &rows[header + 1..]);
        let header_line = above + header.lines.0;
        if header.cells.iter().any(|cell| cell.len() > NAME) {
            return Err(Error::at_line(&file, header_line, LONG_NAME));
        }
        let headings = headings(header, rows);
        if headings.is_empty() {
            return Err(Error::at_line(&file, header_line, "the header names no column"));
        }
        let marks = rows.iter().flat_map(|row| &row.cells).filter_map(|cell| decimal_of(cell));
        let notation = Notation {
            decimal: options.decimal.or_else(|| marks.dedup().exactly_one().ok()),
            doubts_points: delimiter == b';',
            unknown_is_zero: options.unknown == Some(Unknown::Zero),
        };
        tracing::info!(
            "{file}: the header is on line {header_line}, and {:?} separates cells",
            char::from(delimiter)
        );
        tracing::debug!("{file}: {notation:?}");
        source.consume(header.end.min(held));
        let row_bytes = (sample.len() - header.end) / rows.len().max(1);
        let untyped = headings.iter().positions(|heading| heading.kind == Kind::Boolean);
        let doubts = untyped.filter_map(|column| Some((column, padded_bits(rows, column)?))).collect();
        Ok(Self {
            delimiter,
            notation,
            headings,
            doubts,
            header_line,
            line: above + header.lines.1 + 1,
            row_bytes,
        })
    }
}

/// The first lines, each with its newline, and how many of those bytes are the source's own.
fn sample(source: &mut Source, above: u64) -> Result<(Vec<u8>, usize)> {
    let file = source.name.clone();
    let mut wanted = SAMPLE_BYTES;
    loop {
        let head = source.peek(wanted)?;
        let (head, is_all) = (&head[..head.len().min(wanted)], head.len() < wanted);
        if is_all || count_lines(head) >= 2 || wanted > TOKEN {
            let ends = memchr::memchr_iter(b'\n', head).take(SAMPLE_LINES as usize).map(|end| end + 1);
            return match ends.enumerate().last() {
                Some((line, end)) if !is_all || line as u64 + 1 == SAMPLE_LINES || end == head.len() => {
                    Ok((head[..end].to_vec(), end))
                }
                _ if is_all => Ok(([head, b"\n"].concat(), head.len())),
                _ => Err(Error::at_line(file, above + 1, LONG_LINE)),
            };
        }
        wanted = (4 * wanted).min(TOKEN + 1);
    }
}

/// The delimiter that gives the most lines one number of cells, header and rows alike.
fn guess_delimiter(sample: &[u8]) -> u8 {
    let score = |delimiter: Delimiter| {
        let rows = records(sample, delimiter as u8)
            .take_while(|row| row.end < 4 * SAMPLE_BYTES || row.lines.0 < 3)
            .collect_vec();
        let (width, count) = usual_width(&rows);
        // In one column of decimal commas or of words, only the header lacks the delimiter.
        let header = find_header(&rows).ok().map(|header| &rows[header]);
        let is_split = header.is_none_or(|header| header.cells.len() > 1);
        let has_values =
            rows.iter().any(|row| row.cells.len() > 1 && row.cells.iter().any(|cell| is_number(cell)));
        (width > 1 && is_split && (has_values || delimiter != Delimiter::Space)).then_some(count)
    };
    let scores = |among: &[Delimiter]| {
        let scored = among.iter().rev().filter_map(|&delimiter| Some((score(delimiter)?, delimiter)));
        scored.max_by_key(|(count, _)| *count).map(|(_, delimiter)| delimiter as u8)
    };
    let (usual, rare) = Delimiter::value_variants().split_at(3);
    // With one column, a comma in a row can only be a decimal one.
    let lone =
        || if records(sample, b',').next().is_some_and(|row| row.cells.len() == 1) { b'\t' } else { b',' };
    scores(usual).or_else(|| scores(rare)).unwrap_or_else(lone)
}

fn is_number(cell: &[u8]) -> bool {
    !matches!(Notation::default().read(cell), Cell::Word | Cell::Unknown)
}

fn filled(row: &Record) -> usize {
    row.cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// The commonest number of cells in a row, and how many rows have it. A tie goes to the later.
fn usual_width(rows: &[Record]) -> (usize, usize) {
    let widths = rows.iter().filter(|row| filled(row) > 0).map(|row| row.cells.len());
    let counts = widths.clone().counts();
    widths.map(|width| (width, counts[&width])).max_by_key(|(_, count)| *count).unwrap_or_default()
}

/// The row that names the columns: the first of full width in the paragraph just above the values.
fn find_header(rows: &[Record]) -> Result<usize, (u64, &'static str)> {
    let width = usual_width(rows).0;
    let numbers = |row: &Record| row.cells.iter().filter(|cell| is_number(cell)).count();
    let is_wide = |row: &Record| 2 * filled(row) > width && row.cells.len() + usize::from(width > 2) >= width;
    // Above the header a number may stand in a title, but a row of little else is values.
    let holds_values = |row: &Record| {
        let all_numbers = numbers(row) == filled(row);
        numbers(row) > 0 && (is_wide(row) || all_numbers) && !row.cells[0].starts_with(b"# ")
    };
    let Some(first) = rows.iter().position(|row| filled(row) > 0) else {
        return Err((1, "the file is empty"));
    };
    let values = rows.iter().position(holds_values).unwrap_or(rows.len());
    let names = |row: &Record| row.cells.iter().any(|cell| Notation::default().read(cell) == Cell::Word);
    let is_comment = |row: &Record| row.cells[0].starts_with(b"# ") || row.cells[0].starts_with(b"//");
    // A name such as `x` also spells an unknown, so only a row that follows names is taken for values.
    let above = &rows[..values];
    let Some(mut last) = above.iter().rposition(|row| filled(row) > 0) else {
        return match rows.get(first + 1) {
            // Columns may be numbered, under a first one that has a name.
            Some(next) if names(&rows[first]) && !names(next) => Ok(first),
            _ => Err((
                rows[first].lines.0,
                "expected the columns' names, found values; if these are names, give --header-line",
            )),
        };
    };
    let is_unknowns =
        |row: &Record| !names(row) && !row.cells.iter().filter(|cell| !cell.is_empty()).all_unique();
    while last > first
        && (filled(&above[last]) == 0
            || is_unknowns(&above[last])
            || (!names(&above[last]) && is_wide(&above[last - 1])))
    {
        last -= 1;
    }
    let paragraph = (0..=last).rev().take_while(|&row| filled(&above[row]) > 0);
    let candidates = paragraph.filter(|&row| is_wide(&above[row]) && !is_comment(&above[row]));
    Ok(candidates.last().unwrap_or(last))
}

fn headings(header: &Record, rows: &[Record]) -> Vec<Heading> {
    let mut headings = header.cells.iter().map(|cell| Heading::parse(&decode(cell))).collect_vec();
    // NumPy writes its header as a comment.
    if let Some(first) =
        headings.first_mut().filter(|first| first.name.starts_with("# ") && !first.name.starts_with("# of "))
    {
        *first = Heading::parse(&first.name[2..]);
    }
    while headings.pop_if(|last| last.name.is_empty()).is_some() {}
    for (column, heading) in headings.iter_mut().enumerate() {
        // As many digits as the declared bits can only be binary.
        heading.binary =
            heading.width > Some(1) && bit_count(rows, column) == heading.width.map(|width| width as usize);
    }
    headings
}

/// The length of a column's known cells, if they are all bits and equally long.
fn bit_count(rows: &[Record], column: usize) -> Option<usize> {
    let cells = rows.iter().filter_map(|row| row.cells.get(column));
    let known = cells.filter(|cell| Notation::default().read(cell) != Cell::Unknown);
    let mut lengths =
        known.map(|cell| cell.iter().all(|digit| b"01xXzZ".contains(digit)).then_some(cell.len()));
    lengths.all_equal_value().ok()?
}

/// The same, if some cell has a leading zero, as `%b` prints, and some would be another number in binary.
fn padded_bits(rows: &[Record], column: usize) -> Option<usize> {
    let count = bit_count(rows, column)?;
    let cells = || rows.iter().filter_map(|row| row.cells.get(column)).filter(|cell| cell.len() == count);
    (cells().any(|cell| cell[0] == b'0') && cells().any(|cell| cell[..count - 1].contains(&b'1')))
        .then_some(count)
}
