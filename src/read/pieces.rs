//! Parses text in pieces on all cores, and hands the results over in order.
//!
//! A piece is cut at a line's end and parsed on the guess that nothing is open there, such as a
//! quote or a comment. Where the guess is wrong, the piece before leaves text unparsed, and the
//! piece is parsed again behind that text. So the cuts never change a result.

use std::cell::Cell;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::limits::TOKEN;
use super::reader::Reader;
use super::source::Source;
use crate::error::{Error, Result};
use crate::trace::read_at;

/// A piece's usual length: it and what is made of it stay in one core's cache.
const PIECE: usize = 256 << 10;

/// How much text a batch has for each thread.
const SHARE: usize = 1 << 20;

const PAGE: usize = 4096;

/// A cut is looked for in this share of a piece's length.
const REACH: usize = 32;

thread_local! {
    /// Reads land here rather than in a map of the file, whose pages would count as resident, and
    /// whose truncation would kill the process.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

#[cfg(any(test, feature = "unstable"))]
thread_local! {
    /// Lets a test or a fuzzer put cuts everywhere.
    pub static FORCED_LENGTH: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Parses the rest of `source`, in pieces of about `least` bytes if that is more than is usual.
///
/// `parse` also returns how many bytes it took: all but a last item that may go on. `absorb` gets
/// the results a batch at a time. What is returned is the text that was never taken; if that is
/// longer than a token may be, reading stopped there.
pub fn parse_all<T: Send>(
    reader: &Reader,
    source: &mut Source,
    least: usize,
    parse: impl Fn(&[u8]) -> (T, usize) + Sync,
    mut absorb: impl FnMut(Vec<T>) -> Result<()> + Send,
) -> Result<Vec<u8>> {
    let length = least.clamp(PIECE, TOKEN / 2);
    #[cfg(any(test, feature = "unstable"))]
    let length = FORCED_LENGTH.get().unwrap_or(length);
    // Two batches are held at once, and a result may be many times the size of its text.
    let threads = rayon::current_num_threads();
    let affordable = (reader.store.budget() / 64).max(2 << 20) / length as u64;
    let batch = affordable.clamp(2, (threads * SHARE.div_ceil(length.max(PIECE))).max(2) as u64) as usize;
    let progress = reader.progress;
    progress.begin("reading", source.file().map(|(_, range)| range.end - range.start));

    let (mut done, mut unparsed, mut ready) = (0, Vec::new(), Vec::new());
    let mut next_batch = || {
        progress.go_on()?;
        if unparsed.len() > TOKEN {
            return Ok(Vec::new());
        }
        let name = source.name.clone();
        let pieces = cut(source, length, done..done + batch)?;
        done += batch;
        let parse_behind = |before: &[u8], piece: &Piece| {
            let parsed = piece.with_text(|text| {
                let joined = (!before.is_empty()).then(|| [before, text].concat());
                let text = joined.as_deref().unwrap_or(text);
                let (result, taken) = parse(text);
                (result, text[taken..].to_vec())
            });
            parsed.map_err(|cause| Error::io("read", Path::new(&name), &cause))
        };
        let guesses: Vec<_> =
            pieces.par_iter().with_max_len(1).map(|piece| parse_behind(&[], piece)).collect();
        let mut results = Vec::with_capacity(batch);
        for (piece, guess) in pieces.iter().zip(guesses) {
            let result;
            (result, unparsed) = if unparsed.is_empty() { guess } else { parse_behind(&unparsed, piece) }?;
            results.push(result);
            progress.advance(piece.len());
            if unparsed.len() > TOKEN {
                break;
            }
        }
        Ok(results)
    };
    loop {
        let (absorbed, next): (_, Result<_>) = rayon::join(|| absorb(ready), &mut next_batch);
        absorbed?;
        ready = next?;
        if ready.is_empty() {
            return Ok(unparsed);
        }
    }
}

enum Piece<'a> {
    /// The text from the cut after `span.start` to the cut after `span.end`.
    InFile {
        file: &'a File,
        body: Range<u64>,
        span: Range<u64>,
        reach: usize,
    },
    Held(Vec<u8>),
}

/// The pieces with these numbers, as far as there are any.
fn cut(source: &mut Source, length: usize, numbers: Range<usize>) -> Result<Vec<Piece<'_>>> {
    let reach = length.div_ceil(REACH);
    if source.file().is_none() {
        let mut pieces = Vec::new();
        while pieces.len() < numbers.len()
            && let text @ [_, ..] = source.peek(length + reach)?
        {
            let end = cut_after(text, length, reach);
            pieces.push(Piece::Held(text[..end].to_vec()));
            source.consume(end);
        }
        return Ok(pieces);
    }
    let piece = |number: usize| {
        let (file, body) = source.file()?;
        let start = body.start + number as u64 * length as u64;
        let span = start..body.end.min(start + length as u64);
        (!span.is_empty()).then_some(Piece::InFile { file, body, span, reach })
    };
    Ok(numbers.map_while(piece).collect())
}

/// The end of the first line, or else word, within `reach` of `at`.
fn cut_after(text: &[u8], at: usize, reach: usize) -> usize {
    let at = at.min(text.len());
    let near = &text[at..text.len().min(at + reach)];
    at + memchr::memchr(b'\n', near).or_else(|| memchr::memchr2(b' ', b'\t', near)).map_or(0, |end| end + 1)
}

impl Piece<'_> {
    fn len(&self) -> u64 {
        match self {
            Self::InFile { span, .. } => span.end - span.start,
            Self::Held(text) => text.len() as u64,
        }
    }

    fn with_text<T>(&self, job: impl FnOnce(&[u8]) -> T) -> std::io::Result<T> {
        let (file, body, span, reach) = match self {
            Self::InFile { file, body, span, reach } => (file, body, span, *reach),
            Self::Held(text) => return Ok(job(text)),
        };
        let len = (body.end.min(span.end + reach as u64) - span.start) as usize;
        let mut buffer = BUFFER.take();
        buffer.resize(buffer.len().max(len + PAGE), 0);
        // The kernel's copy is several times slower, on some processors, unless the source and
        // the target lie alike in their pages.
        let skew = (span.start as usize).wrapping_sub(buffer.as_ptr().addr()) % PAGE;
        let text = &mut buffer[skew..skew + len];
        if read_at(file, text, span.start)? < len {
            return Err(std::io::Error::other("the file shrank while it was read"));
        }
        let start = if span.start == body.start { 0 } else { cut_after(text, 0, reach) };
        let result = job(&text[start..cut_after(text, self.len() as usize, reach)]);
        BUFFER.set(buffer);
        Ok(result)
    }
}
