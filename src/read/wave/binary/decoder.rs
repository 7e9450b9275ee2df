//! Turns FST or GHW into VCD.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use wellen::viewers::{self, HeaderResult};
use wellen::{FileFormat, LoadOptions, Signal, SignalValueRef, WellenError};

use super::blackouts::blackouts;
use super::hierarchy::{self, Outcome, code, signal_of};

const UNFINISHED: &str = "its writer never finished it, and no .fst.hier file lies beside it";
/// Why decoding failed, if it panicked.
pub const NO_SENSE: &str = "its content makes no sense to the decoder";

/// Writes the file's header to `dump`, reads a line of wanted codes from `requests`, and writes
/// their changes. With no `path`, the file comes first in `requests`, in parts that each start with
/// their length.
///
/// `guard` is given the file's size before anything is decoded, and its result is kept while wellen works.
pub fn serve<G>(
    path: Option<&Path>,
    requests: impl BufRead,
    dump: impl Write,
    guard: impl FnOnce(u64) -> G,
) -> Result<(), String> {
    match open_and_decode(path, requests, dump, guard) {
        // The reader has an error of its own, and has hung up.
        Err(cause) if is_hangup(&*cause) => Ok(()),
        outcome => outcome.map_err(|cause| cause.to_string()),
    }
}

fn is_hangup(cause: &(dyn Error + 'static)) -> bool {
    cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

fn open_and_decode<G>(
    path: Option<&Path>,
    mut requests: impl BufRead,
    dump: impl Write,
    guard: impl FnOnce(u64) -> G,
) -> Outcome {
    let options = LoadOptions { multi_thread: false, remove_scopes_with_empty_name: true };
    if let Some(path) = path {
        let guard = guard(path.metadata()?.len());
        let header = viewers::read_header_from_file(path, &options).map_err(|cause| match cause {
            WellenError::Io(cause) if cause.kind() == io::ErrorKind::NotFound => UNFINISHED.into(),
            cause => Box::<dyn Error>::from(cause),
        })?;
        let open = |path| File::open(path).map(BufReader::new);
        // A simulator that was killed leaves the hierarchy in a file of its own.
        let spare_hierarchy = open(path.with_extension("fst.hier")).ok();
        return decode(header, open(path.to_owned())?, spare_hierarchy, requests, dump, guard);
    }
    let mut bytes = Vec::new();
    loop {
        let mut len = [0; 8];
        requests.read_exact(&mut len).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))?;
        if requests.by_ref().take(u64::from_le_bytes(len)).read_to_end(&mut bytes)? == 0 {
            break;
        }
    }
    let guard = guard(bytes.len() as u64);
    let file = Cursor::new(Arc::<[u8]>::from(bytes));
    decode(viewers::read_header(file.clone(), &options)?, file, None, requests, dump, guard)
}

fn decode<R: BufRead + Seek + Send + Sync + 'static, G>(
    header: HeaderResult<R>,
    mut file: R,
    spare_hierarchy: Option<R>,
    mut requests: impl BufRead,
    dump: impl Write,
    guard: G,
) -> Outcome {
    let mut out = BufWriter::with_capacity(64 << 10, dump);
    let mut pauses = Vec::new();
    hierarchy::write_timescale(&header.hierarchy, &mut out)?;
    if header.file_format == FileFormat::Fst {
        pauses = blackouts(&mut file)?;
        file.rewind()?;
        hierarchy::write_fst(file, spare_hierarchy, &mut out)?;
    } else {
        hierarchy::write_ghw(&header.hierarchy, header.hierarchy.items(), "", &mut out)?;
    }
    writeln!(out, "$enddefinitions $end")?;
    out.flush()?;

    let mut request = Vec::new();
    if requests.read_until(b'\n', &mut request)? == 0 {
        return Ok(());
    }
    let wanted = request.split(u8::is_ascii_whitespace).filter_map(signal_of).collect_vec();
    let mut body = viewers::read_body(header.body, &header.hierarchy, None)?;
    let signals = if wanted.is_empty() {
        Vec::new()
    } else {
        body.source.load_signals(&wanted, &header.hierarchy, false)
    };
    drop(guard);
    write_changes(&signals, &body.time_table, &pauses, &mut out)?;
    Ok(out.flush()?)
}

/// Merges the signals' changes by time. `pauses` has the times at which dumping went on or off.
fn write_changes(
    signals: &[Signal],
    times: &[u64],
    pauses: &[(u64, bool)],
    out: &mut impl Write,
) -> io::Result<()> {
    const NONE: u32 = u32::MAX;
    // Each time has a linked list of the signals that next change at it.
    let (mut first, mut next) = (vec![NONE; times.len()], vec![NONE; signals.len()]);
    let enlist = |first: &mut [u32], next: &mut [u32], signal: usize, time: Option<&u32>| {
        if let Some(head) = time.and_then(|&time| first.get_mut(time as usize)) {
            next[signal] = std::mem::replace(head, signal as u32);
        }
    };
    for (number, signal) in signals.iter().enumerate() {
        enlist(&mut first, &mut next, number, signal.time_indices().first());
    }
    let codes = signals.iter().map(|signal| code(signal.signal_ref())).collect_vec();
    let (mut written, mut pauses, mut text) = (vec![0; signals.len()], pauses.iter().peekable(), Vec::new());
    for (index, &time) in times.iter().enumerate() {
        text.clear();
        text.extend([&b"#"[..], itoa::Buffer::new().format(time).as_bytes(), b"\n"].into_iter().flatten());
        while first[index] != NONE {
            let number = first[index] as usize;
            first[index] = next[number];
            spell(signals[number].data().get_value_at(written[number]), &codes[number], &mut text)?;
            written[number] += 1;
            enlist(&mut first, &mut next, number, signals[number].time_indices().get(written[number]));
        }
        while let Some((_, is_on)) = pauses.next_if(|(at, _)| *at <= time) {
            if !is_on {
                text.extend(b"$dumpoff $end\n");
                continue;
            }
            // The file repeats no value that is as it was before the pause.
            for (number, last) in
                written.iter().enumerate().filter_map(|(number, count)| Some((number, count.checked_sub(1)?)))
            {
                spell(signals[number].data().get_value_at(last), &codes[number], &mut text)?;
            }
        }
        out.write_all(&text)?;
    }
    Ok(())
}

fn spell(value: SignalValueRef, code: &str, text: &mut Vec<u8>) -> io::Result<()> {
    match value {
        SignalValueRef::BitVec(bits) => {
            text.push(b'b');
            match bits.be_bytes() {
                Some(bytes) => {
                    let start = text.len();
                    // The product has a bit at the top of each byte, the highest first.
                    let digits = |&byte: &u8| {
                        (u64::from(byte).wrapping_mul(0x8040_2010_0804_0201) >> 7 & 0x0101_0101_0101_0101
                            | 0x3030_3030_3030_3030)
                            .to_le_bytes()
                    };
                    bytes.iter().for_each(|byte| text.extend(digits(byte)));
                    text.drain(start..start + 8 * bytes.len() - bits.width() as usize);
                }
                None => text.extend(bits.iter_msb_to_lsb().map(|bit| bit.as_ascii() as u8)),
            }
        }
        SignalValueRef::Real(real) => write!(text, "r{real:?}")?,
        SignalValueRef::String(string) => {
            text.push(b's');
            // A string of fixed length is padded. Any other space would end the token.
            for byte in string.trim_matches([' ', '\0']).bytes() {
                if byte.is_ascii_graphic() && byte != b'\\' {
                    text.push(byte);
                } else {
                    write!(text, "\\{byte:03o}")?;
                }
            }
        }
        SignalValueRef::Event => text.push(b's'),
    }
    text.push(b' ');
    text.extend(code.as_bytes());
    text.push(b'\n');
    Ok(())
}
