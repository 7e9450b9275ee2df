//! Reads small texts every way that they can be cut and carried, and compares what comes out.

use std::fmt::Write as _;
use std::io::{Cursor, Write as _};

use clap::Parser;

use super::pieces::FORCED_LENGTH;
use super::*;
use crate::progress::Progress;
use crate::trace::Store;
use crate::value::Value;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: ReadOptions,
}

/// `length` is that of a piece.
fn read_as(source: Source, flags: &str, length: Option<usize>) -> Result<Reading> {
    let options = Flags::parse_from(std::iter::once("").chain(flags.split_whitespace())).options;
    // The budget makes blocks short.
    let (store, progress) =
        (Store::new(if length.is_some() { 1 << 12 } else { 1 << 30 }), Progress::default());
    FORCED_LENGTH.set(length);
    let reader = Reader {
        options: &options,
        named: &[],
        only_named: false,
        reset: None,
        store: &store,
        progress: &progress,
    };
    reader.read_source(source.unpacked()?, Path::new("-"), None)
}

fn stream(bytes: impl AsRef<[u8]>) -> Source {
    Source::stream("t", Cursor::new(bytes.as_ref().to_vec()))
}

pub fn read(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Reading> {
    read_as(stream(bytes), flags, None)
}

pub fn values(trace: &Trace, signal: usize) -> Vec<Option<Value>> {
    let columns = trace.table.chunks(signal as u32).map(|chunk| chunk.load().unwrap());
    let kind = trace.signals[signal].kind;
    columns.flat_map(|column| (0..column.len()).map(move |index| column.value(index, kind))).collect()
}

/// A line for each signal with its kind's initial and its values, then the warnings; or the error.
fn describe(reading: Result<Reading>) -> String {
    let reading = match reading {
        Ok(reading) => reading,
        Err(error) => return format!("error: {error}"),
    };
    let mut text = String::new();
    for trace in &reading.traces {
        trace.point.iter().for_each(|point| writeln!(text, "{point}").unwrap());
        for (index, signal) in trace.signals.iter().enumerate() {
            let spell =
                |value: Value| signal.text(&value).map_or(value.to_string(), |text| format!("{text:?}"));
            let mut values = values(trace, index).into_iter().map(|value| value.map_or("?".into(), spell));
            writeln!(text, "{} {:.1}: {}", signal.name, signal.kind, values.join(" ")).unwrap();
        }
        if !trace.gaps.is_empty() {
            writeln!(text, "gaps: {:?}", trace.gaps).unwrap();
        }
    }
    reading.warnings.iter().for_each(|warning| writeln!(text, "warning: {warning}").unwrap());
    text.trim_end().to_owned()
}

/// What the bytes hold, which must not depend on how they are cut, or on whether they are a file.
#[track_caller]
pub fn content(bytes: impl AsRef<[u8]>, flags: &str) -> String {
    let bytes = bytes.as_ref();
    let whole = describe(read(bytes, flags));
    let lengths: &[usize] = if bytes.len() < 1000 { &[1, 2, 7, 33] } else { &[257, 3001] };
    for &length in lengths {
        let mut file = stream(bytes);
        file.spool().unwrap();
        assert_eq!(describe(read_as(file, flags, Some(length))), whole, "file in pieces of {length}");
        assert_eq!(
            describe(read_as(stream(bytes), flags, Some(length))),
            whole,
            "stream in pieces of {length}"
        );
    }
    whole
}

#[track_caller]
pub fn assert_says(bytes: impl AsRef<[u8]>, flags: &str, part: &str) {
    let content = content(bytes, flags);
    assert!(content.contains(part), "no {part:?} in {content:?}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
}

fn samples() -> Vec<&'static [u8]> {
    vec![
        super::wave::tests::SAMPLE.as_bytes(),
        super::daikon::tests::SAMPLE.as_bytes(),
        b"title\n\nt;\"a \"\"b\"\"\";logic [3:0] c;d\r\n0;1,5;4'hf;TRUE\r\n1;\"-2\n\";0x1;\r\n",
        b"3 4\n0 1 1 0 \n-5 18446744073709551615 x 2 \n1.5 2e3 0 1\n",
    ]
}

#[test]
fn compressed_text_reads_as_the_plain_text_in_one_frame_or_several() {
    for sample in samples() {
        let (plain, (front, back)) = (content(sample, ""), sample.split_at(20));
        assert!(!plain.starts_with("error"), "{plain}");
        for pack in [gzip, zstd] {
            assert_eq!(content(pack(sample), ""), plain);
            assert_eq!(content([pack(front), pack(back)].concat(), ""), plain);
        }
    }
}

#[test]
fn compressed_text_that_is_cut_off_is_never_taken_for_whole() {
    for (sample, pack) in samples().into_iter().cartesian_product([gzip, zstd]) {
        let packed = pack(sample);
        for len in 4..packed.len() {
            let content = describe(read(&packed[..len], ""));
            assert!(content.starts_with("error") || content.contains("cut off"), "{len}: {content}");
        }
    }
}

#[test]
fn no_cut_and_no_damaged_byte_panics() {
    let mut rng = fastrand::Rng::with_seed(4);
    let packed = samples().into_iter().flat_map(|sample| [sample.to_vec(), gzip(sample), zstd(sample)]);
    for (sample, flags) in
        packed.cartesian_product(["", "--clock clk --split-wide --signed * --unknown zero"])
    {
        for at in 0..sample.len() {
            describe(read(&sample[..at], flags));
            for byte in [rng.u8(..), *rng.choice(b"\n \"$#b019-[:]").unwrap()] {
                let mut damaged = sample.clone();
                damaged[at] = byte;
                describe(read(damaged, flags));
            }
        }
    }
}

#[test]
fn a_file_that_is_no_trace_is_refused() {
    assert_eq!(content("", ""), "error: t:1: the file is empty");
    assert_says(b"\x7fELF\x02\x01\x01\0\0", "", "not a trace");
    assert_says(b"PK\x03\x04\x14\0", "", "save the table as CSV");
}
