//! A dump that goes on in numbered files with no header, as Verilator's `rolloverSize` makes:
//! `run_cat0000.vcd`, `run_cat0001.vcd` and so on.

use std::path::{Path, PathBuf};

use super::header::is_vcd;
use crate::read::source::Source;
use crate::read::text::digits;

/// The files that continue the dump in `first`, in order.
pub fn later_pieces(first: &Path) -> Vec<PathBuf> {
    let numbered = std::iter::successors(next_name(first), |piece| next_name(piece));
    let mut pieces = numbered.take_while(|path| has_head(path, starts_with_timestamp)).peekable();
    if pieces.peek().is_some() && has_head(first, is_vcd) { pieces.collect() } else { Vec::new() }
}

/// Whether `head` starts with a VCD's timestamps and values, where its header should be.
pub fn lacks_header(head: &[u8]) -> bool {
    // A table may start with a comment such as `#1`, but its header is no change of a value.
    let is_change = |line: &[u8]| match line {
        [b'0' | b'1' | b'x' | b'z', code @ ..] => {
            (1..5).contains(&code.len()) && !code.iter().any(|byte| b",;\t".contains(byte))
        }
        [b'b', b'0' | b'1' | b'x' | b'z', ..] | [b'r', b'0'..=b'9' | b'-', ..] => line.contains(&b' '),
        _ => line.starts_with(b"$dump") || starts_with_timestamp(line),
    };
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    starts_with_timestamp(head) && lines.nth(1).is_some_and(is_change)
}

fn starts_with_timestamp(text: &[u8]) -> bool {
    let first = text.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    first.strip_prefix(b"#").and_then(digits).is_some()
}

fn has_head(path: &Path, is_wanted: fn(&[u8]) -> bool) -> bool {
    // Looking into a pipe would use up its content.
    if !path.is_file() {
        return false;
    }
    let source = Source::open(path).and_then(Source::into_text);
    source.is_ok_and(|mut source| source.peek(4096).is_ok_and(|head| is_wanted(head.trim_ascii_start())))
}

/// The path with the last number of its file name raised by one, in as many digits.
fn next_name(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let (front, back) = name.split_at(name.rfind(|c: char| c.is_ascii_digit())? + 1);
    let stem = front.trim_end_matches(|c: char| c.is_ascii_digit());
    let width = front.len() - stem.len();
    let next = front[stem.len()..].parse::<u64>().ok()?.checked_add(1)?;
    Some(path.with_file_name(format!("{stem}{next:0width$}{back}")))
}
