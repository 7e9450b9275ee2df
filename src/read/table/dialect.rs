//! Tells a CSV's delimiter, header and notation from its first rows.

use clap::ValueEnum;
use itertools::Itertools;

use super::cell::{Cell, Notation, decimal_of, is_number, is_word};
use super::heading::Heading;
use super::preamble::{COMMENT, Comments, holds_units, take_description};
use super::record::{OPEN_QUOTE, Record, records};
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
    /// The columns whose digits may not be decimal.
    pub doubts: Vec<(usize, Doubt)>,
    /// For each column, whether most of its first cells are numbers.
    pub holds_numbers: Vec<bool>,
    /// Whether a line that starts with [`COMMENT`] is one.
    pub has_comments: bool,
    pub header_line: u64,
    /// The line on which the rows start.
    pub line: u64,
    /// The length of a row, roughly.
    pub row_bytes: usize,
}

/// A column whose cells are padded with zeros, as `%b` and `%x` print them.
pub enum Doubt {
    Binary { bits: usize },
    Hexadecimal,
}

impl Doubt {
    pub fn warning(&self, name: &str) -> String {
        match self {
            Self::Binary { bits } => format!(
                "`{name}` looks binary, but is read as decimal; head such a column `logic [{}:0] {name}` or `int {name}`, or give --radix '{name}=2'",
                bits - 1
            ),
            Self::Hexadecimal => format!(
                "`{name}` is padded with zeros, as hexadecimal is, but is read as decimal; give --radix '{name}=16' or --radix '{name}=10'"
            ),
        }
    }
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
        let may_comment = options.header_line.is_none() && told != Some(COMMENT);
        let comments = if may_comment { Comments::read(source, above)? } else { Comments::default() };
        above += comments.lines;

        let (sample, held) = sample(source, above)?;
        let delimiter = told.unwrap_or_else(|| guess_delimiter(&sample));
        let all = records(&sample, delimiter).collect_vec();
        let first_filled = all.iter().position(|row| filled(row) > 0).unwrap_or(0);
        let channels = all.get(first_filled).and_then(|first| comments.headings(first));
        let header = match all.first() {
            None if !sample.trim_ascii().is_empty() => {
                return Err(Error::at_line(&file, above + 1, OPEN_QUOTE));
            }
            Some(_) if options.header_line.is_some() => 0,
            Some(_) if channels.is_some() => first_filled,
            _ => find_header(&all).map_err(|(line, cause)| Error::at_line(&file, above + line, cause))?,
        };
        let header_line = above + all[header].lines.0;
        if all[header].cells.iter().any(|cell| cell.len() > NAME) {
            return Err(Error::at_line(&file, header_line, LONG_NAME));
        }
        // Where the comments name the columns, the values may come at once.
        let has_header = channels.is_none() || !all[header].cells.iter().all(|cell| is_number(cell));
        let mut headings = channels.unwrap_or_else(|| headings(&all[header]));
        if headings.is_empty() {
            return Err(Error::at_line(&file, header_line, "the header names no column"));
        }
        let mut first_row = header + usize::from(has_header);
        if take_description(&mut headings, &all[first_row..]) {
            tracing::info!("{file}: line {} describes the columns", above + all[first_row].lines.0);
            first_row += 1;
        }
        let (head, rows) = all.split_at(first_row);
        for (column, heading) in headings.iter_mut().enumerate() {
            // As many digits as the declared bits can only be binary.
            heading.binary = heading.width > Some(1)
                && bit_count(rows, column) == heading.width.map(|width| width as usize);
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
        let head_end = head.last().map_or(0, |last| last.end);
        source.consume(head_end.min(held));
        let doubt = |(column, heading)| Some((column, doubt(heading, rows, column)?));
        Ok(Self {
            delimiter,
            notation,
            doubts: headings.iter().enumerate().filter_map(doubt).collect(),
            holds_numbers: (0..headings.len()).map(|column| holds_numbers(rows, column)).collect(),
            has_comments: comments.lines > 0 && delimiter != COMMENT,
            headings,
            header_line,
            line: above + head.last().map_or(0, |last| last.lines.1) + 1,
            row_bytes: (sample.len() - head_end) / rows.len().max(1),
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
    if let Some(header) = header_below_settings(rows, width).filter(|&header| header > values) {
        return Ok(header);
    }
    let names = |row: &Record| row.cells.iter().any(|cell| is_word(cell));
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

/// An oscilloscope lists its settings first, in rows such as `Record Length,10000` that pass for
/// values. Each starts with a word, and each sample with its time, so the header is where that changes.
fn header_below_settings(rows: &[Record], width: usize) -> Option<usize> {
    let starts_with_number = |row: &Record| row.cells.first().is_some_and(|cell| is_number(cell));
    let samples = rows.iter().position(starts_with_number)?;
    let above = samples.checked_sub(1)?;
    let has_units = holds_units(&rows[above], width, &rows[samples..]);
    let header = above.checked_sub(usize::from(has_units))?;

    let is_setting = |row: &Record| filled(row) == 0 || is_word(&row.cells[0]);
    let is_sample = |row: &Record| row.cells.iter().all(|cell| !is_word(cell));
    let names = &rows[header];
    let has_names = filled(names) > 1
        && filled(names) + 1 >= width
        && names.cells.iter().any(|cell| is_word(cell) && !cell.iter().all(u8::is_ascii_hexdigit))
        && !names.cells.iter().any(|cell| is_number(cell));
    let is_in_order = rows[..header].iter().all(is_setting) && rows[samples..].iter().all(is_sample);
    (has_names && is_in_order).then_some(header)
}

fn headings(header: &Record) -> Vec<Heading> {
    let mut headings = header.cells.iter().map(|cell| Heading::parse(&decode(cell))).collect_vec();
    // NumPy writes its header as a comment.
    if let Some(first) =
        headings.first_mut().filter(|first| first.name.starts_with("# ") && !first.name.starts_with("# of "))
    {
        *first = Heading::parse(&first.name[2..]);
    }
    while headings.pop_if(|last| last.name.is_empty()).is_some() {}
    headings
}

fn doubt(heading: &Heading, rows: &[Record], column: usize) -> Option<Doubt> {
    // A type such as `int` says that the digits are decimal, and a width says nothing.
    if heading.binary || (heading.kind != Kind::Boolean && heading.width.is_none()) {
        return None;
    }
    if let Some(bits) = padded_bits(rows, column).filter(|_| heading.kind == Kind::Boolean) {
        return Some(Doubt::Binary { bits });
    }
    let cells = rows.iter().filter_map(|row| row.cells.get(column)).filter(|cell| is_number(cell));
    let is_padded = cells.clone().any(|cell| matches!(cell[..], [b'0', b'0'..=b'9' | b'e' | b'E', ..]));
    let differs = cells.clone().any(|cell| cell.iter().skip_while(|&&digit| digit == b'0').count() > 1);
    let is_hexadecimal = cells.clone().all(|cell| cell.iter().all(u8::is_ascii_hexdigit));
    (is_padded && differs && is_hexadecimal).then_some(Doubt::Hexadecimal)
}

fn holds_numbers(rows: &[Record], column: usize) -> bool {
    let cells = rows.iter().filter_map(|row| row.cells.get(column));
    let numbers = cells.clone().filter(|cell| is_number(cell)).count();
    numbers > 0 && numbers >= cells.filter(|cell| is_word(cell)).count()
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
