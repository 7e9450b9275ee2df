//! Splits CSV text into cells, as RFC 4180 does, but forgiving spaces and stray quotes.

use std::borrow::Cow;

use crate::read::text::count_lines;

pub const OPEN_QUOTE: &str = "a quote opens here and never closes";

pub struct Field<'a> {
    /// Without its quotes, and the spaces around them.
    pub text: Cow<'a, [u8]>,
    /// Where the next field starts.
    pub next: usize,
    pub ends_record: bool,
    pub quoted: bool,
}

/// The field at `at`, or `None` if `text` ends inside it.
#[inline]
pub fn field(text: &[u8], mut at: usize, delimiter: u8) -> Option<Field<'_>> {
    while *text.get(at)? == b' ' {
        at += 1;
    }
    let mut unquoted = None;
    if text[at] == b'"' {
        let (open, mut doubled) = (at + 1, false);
        loop {
            at += 1 + memchr::memchr(b'"', &text[at + 1..])? + 1;
            if *text.get(at)? != b'"' {
                break;
            }
            doubled = true;
        }
        let inside = &text[open..at - 1];
        unquoted = Some(if doubled { undouble(inside).into() } else { Cow::from(inside) });
    }
    let end = at + text[at..].iter().position(|&byte| byte == delimiter || byte == b'\n')?;
    let (quoted, bare) = (unquoted.is_some(), text[at..end].trim_ascii());
    let content = match unquoted {
        None => bare.into(),
        Some(inside) if bare.is_empty() => inside,
        Some(inside) => [&inside, bare].concat().into(),
    };
    Some(Field { text: content, next: end + 1, ends_record: text[end] == b'\n', quoted })
}

fn undouble(inside: &[u8]) -> Vec<u8> {
    let mut keep = true;
    let first_of_pair = |byte: &u8| {
        keep ^= *byte == b'"';
        *byte != b'"' || keep
    };
    inside.iter().copied().filter(first_of_pair).collect()
}

pub struct Record<'a> {
    pub cells: Vec<Cow<'a, [u8]>>,
    /// The first and the last line, counted from 1.
    pub lines: (u64, u64),
    pub end: usize,
}

/// The complete records of `text`.
pub fn records(text: &[u8], delimiter: u8) -> impl Iterator<Item = Record<'_>> {
    let (mut at, mut line) = (0, 1);
    std::iter::from_fn(move || {
        let (start, first, mut cells) = (at, line, Vec::new());
        loop {
            let field = field(text, at, delimiter)?;
            at = field.next;
            // Columns that are lined up with spaces may have more of them at the line's end.
            if delimiter != b' ' || !field.text.is_empty() || field.quoted {
                cells.push(field.text);
            }
            if field.ends_record {
                line += count_lines(&text[start..at]);
                return Some(Record { cells, lines: (first, line - 1), end: at });
            }
        }
    })
}
