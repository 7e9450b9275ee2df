//! The bytes of a trace, whatever they were packed in.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use super::limits::{LONG_LINE, TOKEN};
use crate::error::{Error, Result};
use crate::trace::read_at;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const UTF8_MARK: &[u8] = &[0xef, 0xbb, 0xbf];

/// How much is read at a time.
const GULP: usize = 64 << 10;

/// Input with a position, and as much look-ahead as is asked for.
pub struct Source {
    /// The file, as messages name it.
    pub name: String,
    buffer: Vec<u8>,
    /// How much of `buffer` is consumed.
    taken: usize,
    /// How much of the input is consumed.
    offset: u64,
    origin: Origin,
    cut_short: bool,
}

enum Origin {
    File { file: File, len: u64 },
    Stream(Box<dyn Read + Send>),
}

impl Source {
    /// Opens a file, or standard input for `-`, and undoes gzip and zstd.
    pub fn open(path: &Path) -> Result<Self> {
        if path == "-" {
            return Self::stream("standard input", io::stdin()).unpacked();
        }
        let name = path.display().to_string();
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
        match opened.map_err(|cause| Error::io("read", path, &cause))? {
            (about, file) if about.is_file() && about.len() > 0 => {
                Self::new(name, Origin::File { file, len: about.len() }).unpacked()
            }
            (_, pipe) => Self::stream(name, pipe).unpacked(),
        }
    }

    pub fn stream(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self::new(name.into(), Origin::Stream(Box::new(reader)))
    }

    fn new(name: String, origin: Origin) -> Self {
        Self { name, buffer: Vec::new(), taken: 0, offset: 0, origin, cut_short: false }
    }

    /// Undoes gzip and zstd.
    pub fn unpacked(mut self) -> Result<Self> {
        let name = self.name.clone();
        Ok(match self.peek(4)? {
            head if head.starts_with(GZIP) => Self::stream(name, flate2::read::MultiGzDecoder::new(self)),
            // The second form is a skippable frame, which parallel compressors start with.
            head if head.starts_with(ZSTD) || matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) => {
                Self::stream(name, super::zstd::Frames::new(self))
            }
            _ => self,
        })
    }

    /// The input as bytes that spell ASCII as ASCII, with no byte-order mark, and lines that end in `\n`.
    pub fn into_text(mut self) -> Result<Self> {
        let name = self.name.clone();
        let encoding = crate::text::utf16_order(self.peek(4)?);
        if encoding.is_some() {
            let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
            self = Self::stream(&name, decoder.encoding(encoding).bom_override(true).build(self));
        }
        while self.peek(UTF8_MARK.len())?.starts_with(UTF8_MARK) {
            self.consume(UTF8_MARK.len());
        }
        let head = self.peek(GULP)?;
        if !head.contains(&b'\n') && head.split_last().is_some_and(|(_, most)| most.contains(&b'\r')) {
            self = Self::stream(name, ReturnsAsNewlines(self));
        }
        Ok(self)
    }

    /// Moves what is left of a stream to a temporary file, so that [`Self::file`] has an answer.
    pub fn spool(&mut self) -> Result<()> {
        if self.file().is_some() {
            return Ok(());
        }
        let failed = |cause| Error::io("copy the trace to", &std::env::temp_dir(), &cause);
        let (mut file, start) = (tempfile::tempfile().map_err(failed)?, self.offset);
        while let bytes @ [_, ..] = self.peek(1)? {
            let len = bytes.len();
            file.write_all(bytes).map_err(failed)?;
            self.consume(len);
        }
        (self.origin, self.offset) = (Origin::File { file, len: self.offset - start }, 0);
        Ok(())
    }

    /// The file and the range of it that is still to be read, unless this is a stream.
    pub fn file(&self) -> Option<(&File, std::ops::Range<u64>)> {
        match &self.origin {
            Origin::File { file, len } => Some((file, self.offset..*len)),
            Origin::Stream(_) => None,
        }
    }

    /// The last `len` bytes of a file, or as many as are still to be read.
    pub fn tail(&self, len: usize) -> Result<Vec<u8>> {
        let Some((file, range)) = self.file() else { return Ok(Vec::new()) };
        let mut tail = vec![0; (range.end - range.start).min(len as u64) as usize];
        let start = range.end - tail.len() as u64;
        read_at(file, &mut tail, start).map_err(|cause| Error::io("read", Path::new(&self.name), &cause))?;
        Ok(tail)
    }

    /// Leaves the last `bytes` of a file out.
    pub fn shorten(&mut self, bytes: usize) {
        if let Origin::File { len, .. } = &mut self.origin {
            *len -= bytes as u64;
            self.buffer.truncate(self.taken);
        }
    }

    /// Whether compressed data ended before its end mark.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
    }

    /// The coming bytes: at least `len` of them, unless the input ends first.
    #[inline]
    pub fn peek(&mut self, len: usize) -> Result<&[u8]> {
        if self.buffer.len() - self.taken < len {
            self.fill(len).map_err(|cause| Error::io("read", Path::new(&self.name), &cause))?;
        }
        Ok(&self.buffer[self.taken..])
    }

    /// Moves past bytes that [`Self::peek`] has shown.
    #[inline]
    pub fn consume(&mut self, len: usize) {
        self.taken += len;
        self.offset += len as u64;
    }

    /// Undoes the [`Self::consume`] that came last, with no peek since.
    pub fn put_back(&mut self, len: usize) {
        self.taken -= len;
        self.offset -= len as u64;
    }

    /// The bytes before the next one that `ends` accepts, or before the end of the input. It looks
    /// only a little further than `limit`, so a longer answer is incomplete.
    #[inline]
    pub fn peek_until(&mut self, limit: usize, ends: impl Fn(u8) -> bool) -> Result<&[u8]> {
        let mut len = 0;
        loop {
            let unseen = &self.peek(len + 1)?[len..];
            let end = unseen.iter().position(|&byte| ends(byte));
            len += end.unwrap_or(unseen.len());
            if end.is_some() || unseen.is_empty() || len > limit {
                return Ok(&self.buffer[self.taken..self.taken + len]);
            }
        }
    }

    /// Reads line number `line`, and tells whether a newline ended it rather than the input.
    pub fn read_line(&mut self, line: u64, text: &mut Vec<u8>) -> Result<bool> {
        self.peek_until(TOKEN, |byte| byte == b'\n')?.clone_into(text);
        if text.len() > TOKEN {
            return Err(Error::at_line(&self.name, line, LONG_LINE));
        }
        let len = self.peek(text.len() + 1)?.len().min(text.len() + 1);
        self.consume(len);
        Ok(len > text.len())
    }

    fn fill(&mut self, len: usize) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        let mut held = self.buffer.len();
        self.buffer.resize(len.max(held + GULP), 0);
        let mut outcome = Ok(());
        while held < len {
            let room = &mut self.buffer[held..];
            let read = match &mut self.origin {
                Origin::File { file, len } => {
                    let offset = self.offset + held as u64;
                    let left = len.saturating_sub(offset).min(room.len() as u64);
                    read_at(file, &mut room[..left as usize], offset)
                }
                Origin::Stream(stream) => stream.read(room),
            };
            match read {
                Ok(more @ 1..) => held += more,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                end => {
                    self.cut_short |=
                        end.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::UnexpectedEof);
                    outcome = if self.cut_short { Ok(()) } else { end.map(drop) };
                    // A terminal would wait for a second end of input.
                    if let Origin::Stream(stream) = &mut self.origin {
                        *stream = Box::new(io::empty());
                    }
                    break;
                }
            }
        }
        self.buffer.truncate(held);
        outcome
    }
}

impl Read for Source {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.buffer.len() {
            self.fill(1)?;
        }
        let len = (&self.buffer[self.taken..]).read(target)?;
        self.consume(len);
        if len == 0 && self.cut_short { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(len) }
    }
}

impl io::BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1).map_err(io::Error::other)
    }

    fn consume(&mut self, len: usize) {
        Source::consume(self, len);
    }
}

/// The file that has the stem of a trace, compressed or not, and this extension, if there is one.
pub fn beside(trace: &Path, extension: &str) -> Option<PathBuf> {
    let path = without_packing(trace).with_extension(extension);
    (trace != "-" && path != trace && path.is_file()).then_some(path)
}

/// The path without the extension that compression added.
pub fn without_packing(path: &Path) -> PathBuf {
    let is_packed =
        path.extension().is_some_and(|packing| packing == "gz" || packing == "zst" || packing == "zstd");
    if is_packed { path.with_extension("") } else { path.to_owned() }
}

/// For text whose lines end in a lone carriage return.
struct ReturnsAsNewlines(Source);

impl Read for ReturnsAsNewlines {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(target)?;
        target[..len].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(len)
    }
}
