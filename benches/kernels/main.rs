//! The scan kernels against simpler designs, and against other shapes, on one adapter.
//!
//!     cargo bench --bench kernels -F unstable [-- TRACE...]
//!
//! Times are the best of a few runs, with kernels compiled and columns on the device. The engine's
//! include its planning on the host.

mod rival;

use std::path::Path;
use std::time::Instant;

use itertools::Itertools;
use mangrove::Result;
use mangrove::unstable::engine::Cpu;
use mangrove::unstable::engine::gpu::{GpuEngine, Shapes, Workload, tune, tuning_workload};
use mangrove::unstable::gpu::{Gpu, silence_loader};
use mangrove::unstable::progress::Progress;
use mangrove::unstable::read::{ReadOptions, Reader, Unknown};
use mangrove::unstable::trace::{Column, ColumnId, Store, Table};
use mangrove::unstable::value::Kind;
use mangrove::unstable::wgsl::Bounds;
use rival::{Design, Rival};

const BLOCK_LENGTH: usize = 1 << 16;

fn main() -> Result<()> {
    // SAFETY: no other thread has started.
    unsafe { silence_loader() };
    let gpu = Gpu::open(None)?;
    println!("{} ({}, {})\n", gpu.name(), gpu.adapter().kind, gpu.adapter().driver);

    let mut shapes = Shapes::untuned(gpu.adapter());
    for (kind, best) in [(Kind::Boolean, &mut shapes.boolean), (Kind::Integer, &mut shapes.numeric)] {
        let tuned = tune(&gpu, &tuning_workload(&gpu, kind)?, &Progress::default())?;
        let times = tuned.timings.iter().map(|(_, time)| time.as_secs_f64()).collect_vec();
        let chosen = times[tuned.timings.iter().position(|(shape, _)| *shape == tuned.best).unwrap_or(0)];
        let (default, worst) = (times[0] / chosen, times.iter().copied().fold(0.0, f64::max) / chosen);
        println!("{kind}: {} is {default:.2}x the default shape, {worst:.2}x the worst tried", tuned.best);
        *best = tuned.best;
    }

    println!("\nSpeed-up over the rival at its best, and with the workgroups of 64 that a GPU would have:");
    println!("{:34} candidates  instants  engine ms  rival      rival ms    best   at 64", "workload");
    let mut bench = Bench { engine: GpuEngine::with_shapes(gpu.clone(), 8 << 30, shapes)?, gpu };
    for kind in [Kind::Boolean, Kind::Integer] {
        let short = Workload::generate(kind, 1 << 13)?;
        bench.compare(&format!("{kind}, whole dictionary"), &short, Design::Plain)?;
        bench.compare(
            &format!("{kind}, survivors"),
            &Workload::generate(kind, 1 << 18)?.survivors()?,
            Design::Plain,
        )?;
        let long = Workload::generate(kind, long(kind))?.survivors()?;
        bench.compare(&format!("{kind}, survivors"), &long, Design::PerEntry)?;
    }
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with('-')) {
        let path = Path::new(&path);
        let name = format!("{}, survivors", path.file_stem().unwrap_or_default().display());
        bench.compare(&name, &Workload::dictionary(tiled(path)?)?.survivors()?, Design::PerEntry)?;
    }
    Ok(())
}

fn long(kind: Kind) -> usize {
    if kind == Kind::Boolean { 1 << 24 } else { 1 << 19 }
}

struct Bench {
    gpu: Gpu,
    engine: GpuEngine,
}

impl Bench {
    fn compare(&mut self, name: &str, workload: &Workload, design: Design) -> Result<()> {
        let expected = workload.answers(&mut Cpu)?;
        if expected.is_empty() {
            println!("{name:34} none");
            return Ok(());
        }
        let ours = best_time(&expected, || workload.answers(&mut self.engine))?;
        let time = |threads| {
            let rival = Rival::new(&self.gpu, workload, design, threads)?;
            best_time(&expected, || rival.answers())
        };
        let usual = time(64)?;
        let best = usual.min(time(8)?).min(time(256)?);
        println!(
            "{name:34} {:10} {:9} {:10.1}  {:9} {:9.1} {:6.1}x {:6.1}x",
            expected.len(),
            workload.table.instants(),
            ours * 1e3,
            if design == Design::Plain { "plain" } else { "per entry" },
            best * 1e3,
            best / ours,
            usual / ours,
        );
        Ok(())
    }
}

/// In seconds, after a first run that compiles.
fn best_time(expected: &[bool], mut answers: impl FnMut() -> Result<Vec<bool>>) -> Result<f64> {
    assert!(answers()? == expected, "a kernel disagrees with the CPU");
    let mut times = Vec::new();
    while times.len() < 7 && times.iter().sum::<f64>() < 1.0 {
        let started = Instant::now();
        answers()?;
        times.push(started.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

/// The distinct, changing signals of a trace's commoner kind, repeated to a good length. The rivals
/// take neither unknowns nor more than 31 bits.
fn tiled(path: &Path) -> Result<Table> {
    let (store, progress) = (&Store::new(u64::MAX), &Progress::default());
    let options = &ReadOptions { unknown: Some(Unknown::Zero), ..ReadOptions::default() };
    let table = Reader { options, named: &[], only_named: false, reset: None, store, progress }
        .read(path)?
        .traces
        .remove(0)
        .table;
    let booleans = table.kinds.iter().filter(|&&kind| kind == Kind::Boolean).count();
    let kind = if 2 * booleans > table.kinds.len() { Kind::Boolean } else { Kind::Integer };
    let suits = |&column: &ColumnId| {
        let range = table.summary(column).range.filter(|(least, most)| least != most);
        table.kinds[column as usize] == kind
            && range.is_some_and(|(least, most)| Bounds::covering([&least, &most]).bits < 32)
    };
    let firsts = (0..table.kinds.len() as ColumnId)
        .filter(suits)
        .map(|column| &table.blocks[0].chunks[column as usize]);
    let columns: Vec<_> = firsts.unique().map(|chunk| chunk.load()).try_collect()?;
    let mut tiled = Table { kinds: vec![kind; columns.len()], blocks: Vec::new() };
    for start in (0..long(kind) / 2).step_by(BLOCK_LENGTH) {
        let block = |column: &Column| {
            let (len, skip) = (column.len(), start % column.len());
            let repeated = Column::join(&vec![(column, 0..len); BLOCK_LENGTH / len + 2]);
            store.put(Column::join(&[(&repeated, skip..skip + BLOCK_LENGTH)]))
        };
        tiled.push(BLOCK_LENGTH, columns.iter().map(|column| block(column)).try_collect()?);
    }
    Ok(tiled)
}
