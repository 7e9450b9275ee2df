//! FST and GHW, which wellen decodes in a process of its own.
//!
//! On a damaged file wellen may panic, print, spin or ask for terabytes, and only a process can
//! contain all four. The decoder is this program, started again. It writes a VCD header to a pipe,
//! is told which codes are wanted, and writes their changes: so these formats are named, selected
//! and sampled by the code that reads VCD. The pipe is its standard error, since wellen prints to
//! standard output; the last line there says why the decoder failed.

mod blackouts;
mod decoder;
mod guard;
mod hierarchy;

pub use decoder::serve_if_asked;

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};

use foldhash::HashSet;

use super::header::Header;
use super::plan::Plan;
use crate::error::{Error, Result, bail};
use crate::read::source::Source;
use crate::read::{Reader, Reading};

/// The first argument of a decoder. The second is a path, or is missing if the file comes on
/// standard input, in parts that each start with their length.
const ARGUMENT: &str = "--decode-waveform";

/// The name of the format, if `head` starts an FST or a GHW file.
pub fn binary_format(head: &[u8]) -> Option<&'static str> {
    match head {
        // A header block of 329 bytes, or a whole file wrapped in gzip.
        [0, 0, 0, 0, 0, 0, 0, 1, 73, ..] | [254, 0, 0, 0, ..] => Some("FST"),
        _ => head.starts_with(b"GHDLwave\n").then_some("GHW"),
    }
}

pub fn read_binary(reader: &Reader, source: &mut Source, path: &Path, format: &str) -> Result<Reading> {
    let file = source.name.clone();
    let cannot_start = |cause| Error::io("start a decoder for", path, &cause);
    if !decoder::is_offered() {
        bail!("{file}: only the `mangrove` program reads {format}");
    }
    // A name under /dev may mean another file to another process.
    let shared =
        source.file().and_then(|_| path.canonicalize().ok()).filter(|path| !path.starts_with("/dev"));
    let mut command = Command::new(std::env::current_exe().map_err(cannot_start)?);
    command.arg(ARGUMENT).args(&shared).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(cannot_start)?;
    let (Some(requests), Some(chatter), Some(dump)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    let last_words = std::thread::spawn(|| BufReader::new(chatter).split(b'\n').map_while(Result::ok).last());
    // Both pipes close when this returns, and that ends a decoder which is still at work.
    let reading = converse(reader, shared.is_none().then_some(source), requests, Source::stream(&file, dump));
    if child.wait().map_err(cannot_start)?.success() {
        return reading;
    }
    let last_words = last_words.join().ok().flatten().unwrap_or_default();
    let cause =
        last_words.strip_prefix(decoder::FAILURE.as_bytes()).unwrap_or(b"the decoder ran out of memory");
    bail!(
        "{file}: this {format} file is damaged, cut off or of a kind that cannot be read: {}",
        String::from_utf8_lossy(cause)
    )
}

fn converse(
    reader: &Reader,
    unshared: Option<&mut Source>,
    mut requests: ChildStdin,
    mut dump: Source,
) -> Result<Reading> {
    let file = dump.name.clone();
    let lost = |cause: io::Error| Error::new(format!("{file}: the decoder stopped: {cause}"));
    if let Some(source) = unshared {
        loop {
            let part = source.peek(1)?;
            let len = part.len();
            requests
                .write_all(&(len as u64).to_le_bytes())
                .and_then(|()| requests.write_all(part))
                .map_err(lost)?;
            source.consume(len);
            if len == 0 {
                break;
            }
        }
    }
    let mut warnings = Vec::new();
    let header = Header::read(&mut dump)?;
    let plan = Plan::new(reader, &file, &header, &mut warnings)?;
    let nets: HashSet<usize> = plan.words.iter().map(|(net, _)| *net).collect();
    let codes = header.codes.iter().filter(|(_, net)| nets.contains(net));
    let line: Vec<u8> = codes.flat_map(|(code, _)| code.iter().chain(b" ")).chain(b"\n").copied().collect();
    requests.write_all(&line).map_err(lost)?;
    super::read_body(reader, &mut dump, &header, plan, warnings)
}
