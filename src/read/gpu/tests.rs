//! The kernels against the CPU's parser, on seeded random text.

use std::io::Cursor;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;
use itertools::Itertools;

use super::passage::Text;
use super::queue::Queue;
use super::self_test::kept_rightly;
use super::stop::Stop;
use super::*;
use crate::error::Result;
use crate::gpu::{Gpu, Limits, Options, Sabotage};
use crate::progress::Progress;
use crate::read::table::{Body, Layout};
use crate::read::{Decimal, ReadOptions, Reader, Reading, Source, Unknown};
use crate::trace::{Chunk, Store};

static GPU: LazyLock<Gpu> = LazyLock::new(|| open(None));

fn open(sabotage: Option<Sabotage>) -> Gpu {
    Gpu::open_with(
        None,
        Options { limits: Some(Limits::default()), sabotage, no_subgroups: true, small_work: false },
    )
    .unwrap()
}

fn read(text: &str, options: &ReadOptions, store: &Store, parser: Option<&GpuParser>) -> Result<Reading> {
    let reader =
        Reader { options, named: &[], only_named: false, reset: None, store, progress: &Progress::default() };
    let source = Source::stream("t", Cursor::new(text.to_owned()));
    reader.read_source(source, Path::new("-"), parser.map(|parser| parser as _))
}

fn chunks(reading: &Reading) -> Vec<Chunk> {
    reading.traces[0].table.blocks.iter().flat_map(|block| block.chunks.clone()).collect()
}

/// Asserts equal outcomes, and gives the kernels'. One store makes equal columns the same chunk.
#[track_caller]
fn assert_agrees(text: &str, options: &ReadOptions, parser: &GpuParser) -> Option<Reading> {
    // The budget makes blocks short.
    let store = Store::new(1 << 17);
    let context =
        || format!("{:?} bytes of {:?}", parser.passage_bytes, text.chars().take(2000).collect::<String>());
    match (read(text, options, &store, None), read(text, options, &store, Some(parser))) {
        (Ok(cpu), Ok(gpu)) => {
            let describe = |reading: &Reading| {
                let trace = &reading.traces[0];
                format!("{:?} {:?} {:?}", trace.signals, trace.left_out, reading.warnings)
            };
            assert_eq!(describe(&gpu), describe(&cpu), "{}", context());
            assert_eq!(chunks(&gpu).len(), chunks(&cpu).len(), "{}", context());
            for (ours, theirs) in chunks(&gpu).iter().zip(chunks(&cpu)) {
                assert!(*ours == theirs, "{:?}\n{:?}\n{}", ours.load(), theirs.load(), context());
            }
            let is_cut_off = cpu.warnings.iter().any(|warning| warning.contains("cut off"));
            assert_eq!(gpu.parsed_on_gpu, !is_cut_off, "{}", context());
            Some(gpu)
        }
        (cpu, gpu) => {
            assert_eq!(gpu.err(), cpu.err(), "{}", context());
            None
        }
    }
}

fn parser(gpu: &Gpu, passage_bytes: usize) -> GpuParser {
    // The length is random in most tests, and so then is the number in flight.
    let passages = Some(1 + passage_bytes % 5);
    GpuParser { passage_bytes: Some(passage_bytes), passages, ..GpuParser::new(gpu) }
}

fn pick<'a>(rng: &mut Rng, among: &[&'a str]) -> &'a str {
    among[rng.usize(..among.len())]
}

const STYLES: u8 = 11;

/// The first four styles are short integers, and the next ones ever stranger. Two more have the
/// longest tokens that come back in 8 and in 16 bits, and the last is any odd token.
fn token(rng: &mut Rng, style: u8) -> String {
    match style {
        0 => rng.u8(..2).to_string(),
        1 => rng.u8(..).to_string(),
        2 => (rng.i32(..) >> rng.u32(..32)).to_string(),
        3 => (rng.u32(..) >> rng.u32(..32)).to_string(),
        4 => pick(rng, &["0", "1", "true", "false", "TRUE", "False"]).into(),
        5 => (rng.i64(..) >> rng.u32(..64)).to_string(),
        6 => ((1u128 << [31, 32, 53, 63, 64][rng.usize(..5)]) - rng.u128(1..4)).to_string(),
        7 => match rng.u8(..4) {
            0 => format!("{:e}", f64::from_bits(rng.u64(..))),
            1 => format!("{:+.*E}", rng.usize(..22), rng.f64() - 0.5),
            2 => format!("{:.*}", rng.usize(..9), 2000.0 * rng.f64() - 1000.0),
            _ => format!("{}.0", (1 << 53) + rng.u64(..64)),
        },
        8 => rng.u8(..100).to_string(),
        9 => rng.i16(-999..10_000).to_string(),
        _ => {
            let odd = "-0 00 01 +1 -1 1. .5 -.0 0e999 1e400 1e-400 5e-324 2.2250738585072014e-308 \
                1.7976931348623157e308 -2147483648 -2147483649 4294967295 4294967296 4300000000 \
                -9223372036854775808 0000000000000000000000000000000000000007 inf NaN x - 0xff 8'd3 1_000 1.250";
            rng.choice(odd.split(' ').collect_vec()).unwrap().into()
        }
    }
}

/// Half of the tables hold one style alone, which keeps `convert_short` in play.
fn table(rng: &mut Rng, instants: usize) -> Vec<Vec<String>> {
    let shared = rng.bool().then(|| rng.u8(..STYLES));
    let column = |rng: &mut Rng| {
        let (style, stray) = (shared.unwrap_or_else(|| rng.u8(..STYLES)), rng.usize(..4 * instants));
        (0..instants).map(|instant| token(rng, if instant == stray { STYLES } else { style })).collect()
    };
    (0..rng.usize(1..6)).map(|_| column(rng)).collect()
}

fn mangrove(rng: &mut Rng, rows: &[Vec<String>]) -> String {
    let gaps: &[&str] = if rng.u8(..4) == 0 { &[" ", "  ", "\t", " \x0c\r "] } else { &[" "] };
    let ending = pick(rng, &["\n", " \n", "\r\n", " \r\n", "\n\n", "  \n \n"]);
    let row = |row: &Vec<String>| {
        row.iter().map(String::as_str).interleave((1..row.len()).map(|_| pick(rng, gaps))).join("")
    };
    let body = rows.iter().map(row).join(ending);
    format!("{} {}\n{body}{}", rows.len(), rows[0].len(), pick(rng, &[ending, ending, ""]))
}

fn csv(rng: &mut Rng, columns: &[Vec<String>]) -> String {
    let (delimiter, is_tidy) = (pick(rng, &[",", ",", ";", "\t", "|"]), rng.bool());
    let ending = pick(rng, &["\n", "\n", "\n", "\r\n", " \n", "\n\n", "$\n"]).replace('$', delimiter);
    let mut text = (0..columns.len()).map(|column| format!("c{column}")).join(delimiter);
    for instant in 0..columns[0].len() {
        text += if is_tidy || rng.u8(..20) > 0 { &ending } else { "\n \n" };
        let cell = |column: &Vec<String>| match rng.u8(..20) {
            0 if !is_tidy => " ".repeat(rng.usize(..3) * rng.usize(..20)),
            1 if !is_tidy => format!("  {} ", column[instant]),
            _ => column[instant].clone(),
        };
        text += &columns.iter().map(cell).join(delimiter);
    }
    let text = text + pick(rng, &[&ending, ""]);
    if delimiter == ";" && rng.bool() { text.replace('.', ",") } else { text }
}

fn text(rng: &mut Rng, instants: usize) -> String {
    let table = table(rng, instants);
    if rng.bool() { mangrove(rng, &table) } else { csv(rng, &table) }
}

fn options(rng: &mut Rng) -> ReadOptions {
    ReadOptions {
        unknown: [None, None, None, Some(Unknown::Zero), Some(Unknown::Fail)][rng.usize(..5)],
        exclude: if rng.u8(..4) == 0 { vec!["?1".into()] } else { Vec::new() },
        decimal: (rng.u8(..16) == 0).then_some(Decimal::Comma),
        ..ReadOptions::default()
    }
}

#[test]
fn columns_are_the_same_wherever_the_text_is_cut() {
    let mut rng = Rng::with_seed(1);
    let mut case = || {
        let instants = rng.usize(1..12);
        assert_agrees(&text(&mut rng, instants), &options(&mut rng), &parser(&GPU, rng.usize(1..80)))
            .is_some()
    };
    assert!((0..250).filter(|_| case()).count() > 180);
}

#[test]
fn columns_are_the_same_across_workgroups_and_blocks_and_on_the_device() {
    let (mut rng, gpu, mut kept) = (Rng::with_seed(2), open(None), Vec::new());
    for _ in 0..120 {
        let instants = [512, 1023, 1024, 1025, 2048, 5000][rng.usize(..6)];
        let parser = GpuParser { overlap: rng.bool(), ..parser(&gpu, rng.usize(2000..70_000)) }
            .keeping_columns(1 << 30);
        for chunk in
            assert_agrees(&text(&mut rng, instants), &options(&mut rng), &parser).iter().flat_map(chunks)
        {
            let is_right = kept_rightly(&gpu, &chunk).unwrap();
            assert_ne!(is_right, Some(false));
            kept.extend(is_right.map(|_| crate::gpu::Piece { range: 0..chunk.len(), chunk }.width()));
        }
        gpu.drop_pages();
    }
    assert_eq!(kept.into_iter().sorted().dedup().collect_vec(), [1, 8, 16, 32, 64]);
}

#[test]
fn the_longest_passages_give_the_same_columns() {
    let mut rng = Rng::with_seed(6);
    // A digit and a space are as many tokens as a row can hold.
    let period = (0..4099).map(|_| format!("{} ", rng.u8(..10))).join("");
    let repeats = crate::read::limits::TOKEN / period.len() + 1;
    let text = format!("1 {}\n{}\n", 4099 * repeats, period.repeat(repeats));
    let parser = parser(&GPU, crate::read::limits::TOKEN);
    assert!(assert_agrees(&text, &ReadOptions::default(), &parser).is_some());
}

#[test]
fn a_passage_takes_one_submission() {
    let gpu = open(None);
    for token in ["12 ", "-123 ", "1234567 ", "0.5 "] {
        let text = format!("1 1000\n{}", token.repeat(1000));
        assert!(assert_agrees(&text, &ReadOptions::default(), &parser(&gpu, 100 * token.len())).is_some());
        assert_eq!(gpu.take_counts().submissions, 10, "{token}");
    }
}

#[test]
fn damage_gets_the_same_error() {
    let (mut rng, mut errors) = (Rng::with_seed(3), 0);
    for case in 0..400 {
        let instants = if case % 8 == 0 { 600 } else { rng.usize(2..12) };
        let flags = vec![(0..instants).map(|_| token(&mut rng, 0)).collect_vec(); 3];
        let mut text = if case % 16 == 0 { mangrove(&mut rng, &flags) } else { text(&mut rng, instants) };
        // Damage to the first line could make a table of a kind that the kernels decline.
        let at = rng.usize(text.find('\n').unwrap() + 1..text.len());
        let damage = pick(
            &mut rng,
            &["", " ", "\n", ",", "-", "+", "e", ".", "q", "2", "\x0b", "\r", "é", " 7", "1,234"],
        );
        text.replace_range(at..if rng.u8(..8) == 0 { text.len() } else { at + rng.usize(..2) }, damage);
        let parser = parser(&GPU, rng.usize(instants..40 * instants));
        errors += usize::from(assert_agrees(&text, &options(&mut rng), &parser).is_none());
    }
    assert!((100..350).contains(&errors), "{errors}");
}

#[test]
fn reals_round_as_the_standard_library_does() {
    let mut rng = Rng::with_seed(4);
    let real = |_| format!("{}e{}", rng.u64(..) >> rng.u32(..64), rng.i32(-350..290));
    let tokens = (0..200_000).map(real).collect_vec();
    let text = format!("1 {}\n{}\n", tokens.len(), tokens.join(" "));
    let reading =
        read(&text, &ReadOptions::default(), &Store::new(1 << 30), Some(&parser(&GPU, 2 << 20))).unwrap();
    assert!(reading.parsed_on_gpu);
    for (value, token) in crate::read::tests::values(&reading.traces[0], 0).into_iter().zip_eq(tokens) {
        assert_eq!(value.unwrap().to_real(), token.parse::<f64>().unwrap(), "{token}");
    }
}

#[test]
fn a_full_device_gets_shorter_passages() {
    let mut rng = Rng::with_seed(5);
    let gpu = open(Some(Sabotage::OutOfMemory(100_000)));
    for style in [0, 1, 7] {
        let rows = (0..3).map(|_| (0..40_000).map(|_| token(&mut rng, style)).join(" ")).join("\n");
        let parser = parser(&gpu, 1 << 20).keeping_columns(1 << 30);
        assert!(assert_agrees(&format!("3 40000\n{rows}\n"), &ReadOptions::default(), &parser).is_some());
    }
    let cramped = parser(&open(Some(Sabotage::OutOfMemory(1000))), 1 << 20);
    let error = read("1 1\n5\n", &ReadOptions::default(), &Store::new(1 << 20), Some(&cramped)).unwrap_err();
    assert!(error.to_string().contains("no room"), "{error}");
}

#[test]
fn rounding_and_declared_types_are_refused_as_on_the_cpu() {
    let parser = parser(&open(None), 64);
    let padding = "1,2\n".repeat(40);
    let texts = [
        format!("a,b\n0.5,1\n{padding}9007199254740993,1\n"),
        format!("a,b\n-9007199254740993,1\n{padding}0.5,1\n"),
        format!("a,unsigned char b\n{padding}1,256\n"),
        "1 3\n0.5 18446744073709551615 1\n".to_owned(),
    ];
    for text in texts {
        assert!(assert_agrees(&text, &ReadOptions::default(), &parser).is_none(), "{text}");
    }
}

#[test]
fn quotes_are_declined() {
    let (text, options, store) = ("a,b\n1,\"2\"\n", ReadOptions::default(), Store::new(1 << 20));
    let error = read(text, &options, &store, Some(&GpuParser::new(&GPU))).unwrap_err();
    assert!(error.to_string().contains("it has quoted cells"), "{error}");
}

#[test]
fn a_kernel_that_cannot_prove_that_it_finished_is_an_error() {
    let (options, store, progress) = (ReadOptions::default(), Store::new(1 << 20), Progress::default());
    let reader = Reader {
        options: &options,
        named: &[],
        only_named: false,
        reset: None,
        store: &store,
        progress: &progress,
    };
    let mut source = Source::stream("t", Cursor::new("5\n"));
    source.spool().unwrap();
    let (file, range) = source.file().unwrap();
    let layout = Layout::Mangrove { signals: 1, instants: 1 };
    let (body, parser) =
        (Body { layout, notation: Default::default(), wanted: &|_| true, line: 2 }, parser(&GPU, 64));
    let queue = Queue::new(&GPU, true);
    let text = Text { name: "t", file, range };
    let mut session = parser.session(&queue, &reader, &body, &text);
    // The last loop then runs once, as it does when Mesa's limit is spent.
    session.job.two = 1;
    let outcome = parser.cells(&mut session, &text);
    assert!(matches!(outcome, Err(Stop::Failed(error)) if error.to_string().contains("unfinished")));
}

#[test]
fn a_loop_that_the_driver_cuts_short_is_noticed() {
    let long = "@compute @workgroup_size(1) fn long() {
        job = parameters;
        var laps = 0u;
        var state = 1u;
        for (; laps < 50000u * job.two; laps++) { state = state * state + 1u; }
        status.totals = vec2(laps, state);
        conclude(0u, 0u);
    }";
    let shader = crate::wgsl::Shader::new("long", [kernels::SOURCE, long].concat()).unwrap();
    let job = kernels::Job::new(Layout::Mangrove { signals: 1, instants: 1 }, Default::default());
    let (job, status) = (GPU.upload(bytemuck::bytes_of(&job)).unwrap(), GPU.buffer(32).unwrap());
    let mut recording = crate::gpu::Recording::default();
    recording.dispatch(
        &GPU.pipeline(&shader, "long").unwrap(),
        &[("parameters", &job), ("status", &status)],
        [1; 3],
    );
    recording.read(&status, 0..12);
    let [workgroups, findings, laps] = GPU.submit(recording).unwrap().wait().unwrap()[0][..] else {
        panic!()
    };
    assert_eq!(
        (workgroups, findings),
        if laps == 100_000 { (1, 0) } else { (0, kernels::finding::UNFINISHED) }
    );
}

#[test]
fn the_self_test_passes() {
    self_test(&open(None)).unwrap();
}
