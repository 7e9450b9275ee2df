//! FST and GHW, which wellen decodes.
//!
//! The decoder writes a VCD header to a pipe, is told which codes are wanted, and writes their
//! changes: so these formats are named, selected and sampled by the code that reads VCD. The command
//! and the Python package run it as a [`process`]. The Rust library has no program to start, and runs it on a thread.

mod blackouts;
mod decoder;
mod guard;
mod handle;
mod hierarchy;
mod process;

pub use process::serve_if_asked;

use std::io::{self, BufReader, Write};
use std::path::Path;

use foldhash::HashSet;

use super::body::read_body;
use super::header::Header;
use super::plan::Plan;
use crate::error::{Error, Result, bail};
use crate::launcher::launcher;
use crate::read::reader::{Reader, Reading};
use crate::read::source::Source;
use handle::{Decoder, Failure};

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
    // A name under /dev may mean another file to another process.
    let shared =
        source.file().and_then(|_| path.canonicalize().ok()).filter(|path| !path.starts_with("/dev"));
    let decoder = match launcher() {
        Some(launcher) => process::start(launcher, shared.as_deref()),
        None => start_thread(shared.as_deref()),
    };
    let failure = match decoder {
        Ok(Decoder { requests, dump, wait }) => {
            // Both pipes close when this returns, and that ends a decoder which is still at work.
            let reading =
                converse(reader, shared.is_none().then_some(source), requests, Source::stream(&file, dump));
            match wait() {
                Ok(()) => return reading,
                Err(failure) => failure,
            }
        }
        Err(cause) => Failure::NotStarted(cause.to_string()),
    };
    match failure {
        Failure::NotStarted(cause) => bail!("cannot start the {format} decoder for {file}: {cause}"),
        Failure::Stopped(cause) => bail!("the {format} decoder for {file} was stopped: {cause}"),
        Failure::BadFile(cause) => {
            bail!("{file}: this {format} file is damaged, cut off or of a kind that cannot be read: {cause}")
        }
    }
}

fn start_thread(path: Option<&Path>) -> io::Result<Decoder> {
    let path = path.map(Path::to_owned);
    let (requested, requests) = io::pipe()?;
    let (dump, dumped) = io::pipe()?;
    let serve = move || decoder::serve(path.as_deref(), BufReader::new(requested), dumped, drop);
    let thread =
        std::thread::Builder::new().name("waveform decoder".into()).stack_size(16 << 20).spawn(serve)?;
    let wait = || thread.join().unwrap_or_else(|_| Err(decoder::NO_SENSE.into())).map_err(Failure::BadFile);
    Ok(Decoder { requests: Box::new(requests), dump: Box::new(dump), wait: Box::new(wait) })
}

fn converse(
    reader: &Reader,
    unshared: Option<&mut Source>,
    mut requests: impl Write,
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
    read_body(reader, &mut dump, &[], &header, plan, warnings)
}
