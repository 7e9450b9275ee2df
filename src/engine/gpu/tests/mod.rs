//! The engine against the reference, on a real adapter.

mod arithmetic;
mod host;
mod kernels;

use fastrand::Rng;

use super::*;
use crate::binding::Binding;
use crate::gpu::{Limits, Options, Page, Piece, Place, Sabotage};
use crate::template::Program;
use crate::testing;
use crate::trace::{Column, Store};
use crate::value::{Kind, Value};
use crate::wgsl::{Keep, Shape};

const PLENTY: u64 = 1 << 30;

fn engine(options: Options, budget: u64, shape: Shape) -> GpuEngine {
    let gpu = Gpu::open_with(None, options).unwrap();
    let shape = Shape { subgroups: shape.subgroups && gpu.has_subgroups(), ..shape };
    GpuEngine::with_shapes(gpu, budget, Shapes::all(shape)).unwrap()
}

fn usual_engine() -> GpuEngine {
    engine(Options::default(), PLENTY, Shape { slots: 4, ..Shape::HARDWARE })
}

fn scan(engine: &mut GpuEngine, table: &Table, batches: &[Batch]) -> Scan {
    engine.scan(table, batches, &Progress::default()).unwrap()
}

/// `MANGROVE_SEEDS=100` makes a longer run of it.
fn agrees_on_random_programs(mut engine: GpuEngine, first_seed: u64) {
    let seeds = std::env::var("MANGROVE_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    for seed in (first_seed << 32..).take(seeds) {
        let rng = &mut Rng::with_seed(seed);
        let len = testing::length(rng);
        let table = testing::table(rng, len);
        let batches = testing::batches(rng, &table, 16);
        testing::assert_agrees(&mut engine, &table, &batches);
    }
}

#[test]
fn random_programs_agree_with_subgroups() {
    let engine = engine(Options::default(), PLENTY, Shape::HARDWARE);
    if let Ok(size) = std::env::var("EXPECTED_SUBGROUP") {
        assert_eq!(engine.gpu.adapter().subgroups.unwrap().1.to_string(), size);
    }
    agrees_on_random_programs(engine, 1);
}

#[test]
fn random_programs_agree_without_subgroups_within_default_limits() {
    let options = Options { no_subgroups: true, limits: Some(Limits::default()), sabotage: None };
    agrees_on_random_programs(engine(options, PLENTY, Shape { threads: 256, ..Shape::HARDWARE }), 2);
}

#[test]
fn random_programs_agree_without_barriers() {
    agrees_on_random_programs(engine(Options::default(), PLENTY, Shape::SOFTWARE), 3);
}

#[test]
fn subgroups_of_other_sizes_agree() {
    if !cfg!(target_arch = "x86_64") || !Gpu::open(None).unwrap().name().starts_with("llvmpipe") {
        return;
    }
    for size in [4, 16] {
        let run = std::process::Command::new(std::env::current_exe().unwrap())
            .args([
                "random_programs_agree_with_subgroups",
                "a_lone_counterexample_is_found_at_every_boundary",
            ])
            .env("LP_NATIVE_VECTOR_WIDTH", (32 * size).to_string())
            .env("EXPECTED_SUBGROUP", size.to_string())
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&run.stdout);
        assert!(run.status.success() && report.contains("2 passed"), "{report}");
    }
}

#[test]
fn a_lone_counterexample_is_found_at_every_boundary() {
    let mut engine = engine(Options::default(), PLENTY, Shape::HARDWARE);
    let lengths =
        [1, 4, 32, 64, 128, 256, 1024, 8192, 16384].into_iter().flat_map(|len| [len, len + 1, 2 * len - 1]);
    for (len, (kind, formula)) in
        lengths.cartesian_product([(Kind::Boolean, "bVar0 == bVar1"), (Kind::Integer, "nVar0 == nVar1")])
    {
        let places = [Some(0), Some(len / 2), Some(len - 1), None];
        let scale = if kind == Kind::Boolean { 1 } else { 70_000 };
        let column = |flipped| {
            (0..len).map(|at| scale * u32::from((at % 3 == 0) != (Some(at) == flipped))).collect_vec()
        };
        let columns = places.map(|flipped| (kind, Column::from_integers(&column(flipped), None)));
        let table = Table::from_columns(&columns, 10_000, &Store::new(u64::MAX)).unwrap();
        let mut batch = Batch::new(Program::parse(formula, &[]).unwrap());
        (0..4).for_each(|column| batch.push(Binding { columns: &[column, 3], parameters: &[] }));
        let found = scan(&mut engine, &table, &[batch]);
        let expected = places.map(|place| place.map_or(Verdict::Holds, |at| Verdict::Fails(at as u64)));
        assert_eq!((&found.verdicts[0][..], found.on_gpu), (&expected[..], 4), "{formula} on {len}");
    }
}

#[test]
fn any_dictionary_and_length_fit_tiny_limits_and_scarce_memory() {
    let tiny = Limits { buffer_bytes: 1 << 14, workgroups: 3, ..Limits::default() };
    let settings = [
        (Options { limits: Some(tiny), ..Options::default() }, PLENTY),
        (Options::default(), 0),
        (Options { sabotage: Some(Sabotage::OutOfMemory(40_000)), ..Options::default() }, PLENTY),
    ];
    let mut workload = Workload::generate(Kind::Integer, 1500).unwrap();
    workload.batches.retain(|batch| batch.program().inputs.len() == 2);
    let (expected, columns) = (workload.answers(&mut Cpu).unwrap(), (0..32).collect_vec());
    for (options, budget) in settings {
        let mut engine = engine(options, budget, Shape { slots: 4, ..Shape::HARDWARE });
        assert_eq!(workload.answers(&mut engine).unwrap(), expected);
        assert_eq!(scan(&mut engine, &workload.table, &workload.batches).on_gpu, expected.len() as u64);
        assert_eq!(engine.summarize(&workload.table, &columns), Cpu.summarize(&workload.table, &columns));
        assert!(engine.room.page_bytes <= 40_000);
    }
}

#[test]
fn a_device_with_no_memory_to_spare_is_an_error() {
    let options = Options { sabotage: Some(Sabotage::OutOfMemory(100)), ..Options::default() };
    let table = testing::table(&mut Rng::with_seed(1), 100);
    let error = engine(options, PLENTY, Shape::HARDWARE).summarize(&table, &[0]).unwrap_err();
    assert!(error.to_string().contains("has no room"), "{error}");
}

#[test]
fn summaries_are_exact_but_for_reals_rounded_outward() {
    let mut engine = usual_engine();
    for rng in &mut (0..60).map(Rng::with_seed).collect_vec() {
        let len = testing::length(rng);
        let table = testing::table(rng, len);
        let columns = (0..table.kinds.len() as ColumnId).collect_vec();
        for (mut found, column) in engine.summarize(&table, &columns).unwrap().into_iter().zip(0..) {
            let expected = checks::rounded_outward(table.summary(column));
            if table.kinds[column as usize] != Kind::Boolean {
                found.ones = expected.ones;
            }
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn a_page_from_a_parser_is_scanned_in_place_or_copied_from() {
    let columns = [[5i64, -7], [5, -7], [6, -8], [5, -8]]
        .map(|ints| (Kind::Integer, Column::from_integers(&ints, None)));
    let table = Table::from_columns(&columns, 2, &Store::new(u64::MAX)).unwrap();
    let chunks = &table.blocks[0].chunks;
    let mut engine = usual_engine();

    // The page holds other values than the host, which shows whose were scanned.
    let mut words = [u32::MAX; 96];
    (words[0], words[1], words[32]) = (5, -8i32 as u32, 0);
    words[64] = 5 | (-8i32 as u32) << 16;
    let buffer = engine.gpu.upload(bytemuck::cast_slice(&words)).unwrap();
    let page =
        Page::new(buffer, [(&chunks[0], Place::at(0, 64, 2).0), (&chunks[2], Place::at(256, 16, 2).0)]);
    engine.gpu.keep(Arc::new(page), PLENTY);
    for (columns, verdict) in
        [([0, 2], Verdict::Holds), ([2, 3], Verdict::Holds), ([0, 3], Verdict::Fails(1))]
    {
        let mut batch = Batch::new(Program::parse("nVar0 == nVar1", &[]).unwrap());
        batch.push(Binding { columns: &columns, parameters: &[] });
        assert_eq!(scan(&mut engine, &table, &[batch]).verdicts, [[verdict]], "{columns:?}");
    }
}

#[test]
fn kept_pages_stay_within_the_budget_and_favour_the_start() {
    let workload = Workload::generate(Kind::Integer, 1 << 18).unwrap();
    let (table, columns) = (&workload.table, [5, 6]);
    let mut engine = engine(Options::default(), 8 * 2 * (4 << 16) * 2, Shape::HARDWARE);
    engine.room.kept_bytes = 2 * engine.room.page_bytes;
    for _ in 0..2 {
        engine.summarize(table, &columns).unwrap();
        let is_kept = |block: &crate::trace::Block| {
            engine.gpu.kept_page(&[Piece { chunk: block.chunks[6].clone(), range: 0..block.len }]).is_some()
        };
        assert_eq!(table.blocks.iter().map(is_kept).collect_vec(), [true, true, false, false]);
    }
}

#[test]
fn many_inputs_take_a_kernel_and_too_many_the_cpu() {
    let mut engine = usual_engine();
    for (inputs, on_gpu) in [(24, 2), (70, 0)] {
        let program =
            crate::template::programs(&[(0..inputs).map(|at| format!("s{at}")).join(" + ") + " < 3"])
                .unwrap();
        let columns = [0u8, 1].map(|last| (Kind::Integer, Column::from_integers(&[0, 0, last], None)));
        let table = Table::from_columns(&columns, 3, &Store::new(u64::MAX)).unwrap();
        let mut batch = Batch::new(program[0].1.clone());
        for ones in [2, 3] {
            let columns = (0..inputs).map(|at| u32::from(at >= inputs - ones)).collect_vec();
            batch.push(Binding { columns: &columns, parameters: &[] });
        }
        let found = scan(&mut engine, &table, &[batch]);
        assert_eq!(
            (found.verdicts.concat(), found.on_gpu),
            (vec![Verdict::Holds, Verdict::Fails(2)], on_gpu)
        );
    }
}

#[test]
fn planted_candidates_stop_a_wrong_kernel() {
    let options = Options { sabotage: Some(Sabotage::WrongKernel), ..Options::default() };
    let mut engine = engine(options, PLENTY, Shape::HARDWARE);
    let workload = Workload::generate(Kind::Boolean, 100).unwrap();
    for _ in 0..2 {
        let error = workload.answers(&mut engine).unwrap_err();
        assert!(error.to_string().contains("wrong verdict on a planted candidate"), "{error}");
    }
}
