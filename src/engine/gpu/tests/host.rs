//! What the host asks of the device. These counts, unlike timings, are the same on a software adapter.

use super::super::job::Job;
use super::super::room::HARDWARE_THREADS;
use super::super::rounds::COMPACTION_THREADS;
use super::super::schedule::{Grid, Schedule};
use super::super::sheet::Span;
use super::*;
use crate::gpu::Recording;

#[test]
fn kernels_share_their_submissions_passes_and_one_wait() {
    let mut workload = Workload::generate(Kind::Integer, 5000).unwrap().survivors().unwrap();
    for formula in ["nVar0 >= 2", "nVar0 + nVar1 == nVar2 + nVar3"] {
        let mut batch = Batch::new(Program::parse(formula, &[]).unwrap());
        let columns = (0..batch.program().inputs.len() as ColumnId).collect_vec();
        batch.push(Binding { columns: &columns, parameters: &[] });
        workload.batches.push(batch);
    }
    let expected = workload.answers(&mut Cpu).unwrap();
    let mut engine = usual_engine();
    engine.room.threads = HARDWARE_THREADS;

    // The trace and the planted candidates each take an upload, and a round of two passes.
    assert_eq!(workload.answers(&mut engine).unwrap(), expected);
    let counts = engine.gpu.take_counts();
    assert!(engine.trusted.len() >= 4);
    assert_eq!((counts.submissions, counts.compute_passes, counts.waits), (4, 4, 1));

    assert_eq!(workload.answers(&mut engine).unwrap(), expected);
    let counts = engine.gpu.take_counts();
    assert_eq!((counts.submissions, counts.compute_passes, counts.waits), (1, 2, 1));
}

#[test]
fn pages_that_pass_through_take_turns_in_two_pairs_of_buffers() {
    const PAGES: usize = 8;
    let instants = PAGES << 16;
    let mut rng = Rng::with_seed(1);
    let left = (0..instants).map(|_| rng.u32(..)).collect_vec();
    let mut right = left.iter().map(|value| !value).collect_vec();
    right[instants - 1] ^= 1;
    let columns = [left, right].map(|values| (Kind::Integer, Column::from_integers(&values, None)));
    let table = Table::from_columns(&columns, 1 << 16, &Store::new(u64::MAX)).unwrap();
    let mut batch = Batch::new(Program::parse("nVar0 + nVar1 == 4294967295", &[]).unwrap());
    batch.push(Binding { columns: &[0, 1], parameters: &[] });
    let batches = [batch];

    let mut engine = usual_engine();
    engine.room.page_bytes = 2 * (4 << 16);
    engine.room.kept_bytes = 0;
    // The first scan also has a page of planted candidates.
    for buffers in [(2, 3), (0, 2)] {
        assert_eq!(scan(&mut engine, &table, &batches).verdicts, [[Verdict::Fails(instants as u64 - 1)]]);
        let counts = engine.gpu.take_counts();
        assert!(counts.submissions >= 2 * PAGES as u64, "{counts:?}");
        assert_eq!((counts.staging_buffers, counts.page_buffers), buffers);
    }
}

#[test]
fn a_round_fills_a_large_card_however_few_bundles_are_live() {
    let gpu = Gpu::open(None).unwrap();
    let compact = gpu.pipeline(&wgsl::compaction().unwrap(), "main").unwrap();
    let setting = Setting { shape: Shape::HARDWARE, wide: false, unknowns: false };
    let kernel = setting.kernels(&[Program::parse("nVar0 < nVar1", &[]).unwrap()]).remove(0);
    let room = Room::new(Limits::default(), PLENTY, PLENTY);
    let wanted = room.wanted_workgroups(kernel.shape.threads);
    let spans = (0..1024).map(|block| Span { block, range: 0..1 << 16 }).collect_vec();

    // In the third round, the host does not yet know how many bundles the first has left.
    for (bundles, live_one_in, round) in [(3u32, 1, 0), (30, 1, 0), (30, 1, 2), (5000, 1, 0), (5000, 100, 2)]
    {
        let mut job = Job::new(kernel.clone());
        job.tallies = (0..bundles).map(|bundle| [u32::from(bundle % live_one_in == 0), 0]).collect();
        job.entries = vec![1; bundles as usize];
        let mut schedule = Schedule::new(&job, 2, &room);
        let (round, _) = std::iter::from_fn(|| schedule.next_round(&spans, &room)).nth(round).unwrap();

        let this_round = gpu.upload(bytemuck::bytes_of(&round)).unwrap();
        let grid = gpu.upload(bytemuck::bytes_of(&round.grid())).unwrap();
        let tallies = gpu.upload(bytemuck::cast_slice(&job.tallies)).unwrap();
        let worklist = gpu.buffer(4 * u64::from(bundles)).unwrap();
        let buffers =
            [("this_round", &this_round), ("grid", &grid), ("tallies", &tallies), ("worklist", &worklist)];
        let mut recording = Recording::default();
        recording.dispatch(&compact, &buffers, [bundles.div_ceil(COMPACTION_THREADS), 1, 1]);
        recording.read(&grid, 0..grid.size());
        recording.read(&worklist, 0..worklist.size());
        let read = gpu.submit(recording).unwrap().wait().unwrap();

        let grid: Grid = bytemuck::cast_slice(&read[0])[0];
        let listed = read[1][..grid.bundles as usize].iter().copied().sorted().collect_vec();
        assert_eq!(listed, (0..bundles).step_by(live_one_in as usize).collect_vec());
        let workgroups = grid.bundles * grid.stretches;
        assert!(workgroups >= wanted, "{grid:?} of {round:?}");
        assert!(workgroups <= 2 * wanted || grid.stretch_length == kernel.stretch_length(), "{grid:?}");
    }
}
