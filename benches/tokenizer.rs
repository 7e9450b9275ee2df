//! The GPU parser's speed by stage, with and without overlap, against a plain byte loop.
//!
//! `cargo bench --bench tokenizer -F unstable [-- NAME]`

use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;
use mangrove::unstable::gpu::Gpu;
use mangrove::unstable::progress::Progress;
use mangrove::unstable::read::gpu::GpuParser;
use mangrove::unstable::read::{ReadOptions, Reader};
use mangrove::unstable::trace::Store;

const SIGNALS: usize = 32;
const TRIES: usize = 5;

struct Case {
    name: &'static str,
    instants: usize,
    is_csv: bool,
    token: fn(&mut Rng) -> String,
}

const CASES: [Case; 6] = [
    Case { name: "booleans", instants: 2 << 20, is_csv: false, token: |rng| rng.u8(..2).to_string() },
    Case { name: "integers", instants: 1 << 19, is_csv: false, token: |rng| rng.u16(..).to_string() },
    Case { name: "uneven", instants: 1 << 19, is_csv: false, token: uneven },
    Case { name: "csv", instants: 1 << 19, is_csv: true, token: uneven },
    Case { name: "64-bit", instants: 1 << 16, is_csv: false, token: |rng| rng.u64(..).to_string() },
    Case { name: "reals", instants: 1 << 17, is_csv: true, token: |rng| format!("{:.6}", rng.f64() * 100.0) },
];

/// An integer of any length up to 32 bits.
fn uneven(rng: &mut Rng) -> String {
    (rng.u32(..) >> rng.u32(..32)).to_string()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let gpu = Gpu::open(None)?;
    println!(
        "{}{}; MB/s, best of {TRIES}",
        gpu.name(),
        if gpu.is_software() { " (a software adapter)" } else { "" }
    );
    for case in CASES.iter().filter(|case| only.as_ref().is_none_or(|only| only == case.name)) {
        let text = case.text();
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&text)?;
        let rate = |time: Duration| text.len() as f64 / time.as_secs_f64() / 1e6;

        let overlapped = GpuParser::new(&gpu);
        let keeping = GpuParser::new(&gpu).keeping_columns(u64::MAX);
        let mut serial = GpuParser::new(&gpu);
        serial.overlap = false;
        let (mut best, mut stages) = ([Duration::MAX; 5], std::collections::BTreeMap::new());
        let mut values = Vec::new();
        // Each try times every rival, so that a busy machine slows them alike.
        for _ in 0..TRIES {
            let parsers = [Some(&overlapped), Some(&serial), Some(&keeping), None];
            for (best, parser) in best.iter_mut().zip(parsers) {
                *best = read(file.path(), parser)?.min(*best);
                gpu.drop_pages();
            }
            let start = Instant::now();
            byte_loop(black_box(&text), &mut values);
            black_box(&values);
            best[4] = start.elapsed().min(best[4]);
            for (stage, time) in serial.take_times() {
                stages.entry(stage).and_modify(|best| *best = time.min(*best)).or_insert(time);
            }
        }
        let [overlapped, serial, keeping, cpu, plain] = best.map(rate);
        println!("\n{} ({} MB)", case.name, text.len() / 1_000_000);
        println!(
            "  stages: {}",
            stages.iter().map(|(stage, &time)| format!("{stage:?} {:.0}", rate(time))).join(", ")
        );
        println!(
            "  whole: {overlapped:.0}, which is {:.2}x that without overlap ({serial:.0})",
            overlapped / serial
        );
        println!("  whole, also packing columns for the engine: {keeping:.0}");
        println!(
            "  a byte loop over text in memory: {plain:.0}, of which the whole is {:.2}x",
            overlapped / plain
        );
        println!("  the CPU's parser: {cpu:.0}");
    }
    Ok(())
}

impl Case {
    fn text(&self) -> Vec<u8> {
        let mut rng = Rng::with_seed(1);
        let (head, rows, length, between) = match self.is_csv {
            true => ((0..SIGNALS).map(|signal| format!("c{signal}")).join(","), self.instants, SIGNALS, ","),
            false => (format!("{SIGNALS} {}", self.instants), SIGNALS, self.instants, " "),
        };
        let body = (0..rows).map(|_| (0..length).map(|_| (self.token)(&mut rng)).join(between)).join("\n");
        format!("{head}\n{body}\n").into_bytes()
    }
}

/// The time from a file to a trace.
fn read(path: &Path, parser: Option<&GpuParser>) -> mangrove::Result<Duration> {
    let (options, store, progress) = (ReadOptions::default(), Store::new(4 << 30), Progress::default());
    let reader = Reader {
        options: &options,
        named: &[],
        only_named: false,
        reset: None,
        store: &store,
        progress: &progress,
    };
    let start = Instant::now();
    let reading = reader.read_with(path, parser.map(|parser| parser as _))?;
    assert_eq!(reading.parsed_on_gpu, parser.is_some());
    Ok(start.elapsed())
}

/// Runs of digits as integers, on one thread, with no check of any kind.
fn byte_loop(text: &[u8], values: &mut Vec<u32>) {
    values.clear();
    let (mut value, mut in_token) = (0u32, false);
    for &byte in text {
        if byte.is_ascii_digit() {
            (value, in_token) = (value.wrapping_mul(10).wrapping_add(u32::from(byte - b'0')), true);
        } else if in_token {
            values.push(value);
            (value, in_token) = (0, false);
        }
    }
}
