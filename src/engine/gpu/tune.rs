//! Times kernel shapes, changing one choice at a time from the best so far.

use std::time::{Duration, Instant};

use super::GpuEngine;
use super::shapes::{Shapes, suits};
use super::workload::Workload;
use crate::engine::Cpu;
use crate::error::{Result, bail};
use crate::gpu::Gpu;
use crate::progress::Progress;
use crate::value::Kind;
use crate::wgsl::{Keep, Shape};

const MEMORY: u64 = 2 << 30;
const RUNS: usize = 3;
/// A shape must beat the best so far by more than timings waver.
const MARGIN: f64 = 0.97;

/// The timings of one family of kernels.
#[derive(Debug)]
pub struct Tuned {
    /// The untuned shape first.
    pub timings: Vec<(Shape, Duration)>,
    pub best: Shape,
}

/// The surviving candidates of a trace of `kind` that keeps the adapter busy for a while.
pub fn tuning_workload(gpu: &Gpu, kind: Kind) -> Result<Workload> {
    let instants = if kind == Kind::Boolean { 1 << 23 } else { 1 << 17 };
    Workload::generate(kind, if gpu.is_software() { instants } else { 8 * instants })?.survivors()
}

/// Fails if any shape gives another answer than the CPU.
pub fn tune(gpu: &Gpu, workload: &Workload, progress: &Progress) -> Result<Tuned> {
    let expected = workload.answers(&mut Cpu)?;
    let time = |shape: Shape| {
        let mut engine = GpuEngine::with_shapes(gpu.clone(), MEMORY, Shapes::all(shape))?;
        let mut fastest = Duration::MAX;
        // The first run compiles and uploads.
        for _ in 0..=RUNS {
            let started = Instant::now();
            if workload.answers(&mut engine)? != expected {
                bail!("the GPU ({}) gave wrong verdicts with {shape}; run `mangrove doctor`", gpu.name());
            }
            fastest = fastest.min(started.elapsed());
        }
        progress.advance(1);
        Ok((shape, fastest))
    };
    let choices: [fn(Shape) -> Vec<Shape>; _] = [
        |shape| [Keep::Workgroup, Keep::Registers, Keep::Thread].map(|keep| Shape { keep, ..shape }).into(),
        |shape| [false, true].map(|subgroups| Shape { subgroups, ..shape }).into(),
        |shape| [4, 8, 16].map(|slots| Shape { slots, ..shape }).into(),
        |shape| [8, 32, 64, 128, 256].map(|threads| Shape { threads, ..shape }).into(),
        |shape| [1, 4, 16, 64].map(|loads| Shape { loads, ..shape }).into(),
    ];
    let untuned = Shapes::untuned(gpu.adapter()).numeric;
    progress
        .begin("tuning", Some(1 + choices.iter().map(|vary| vary(untuned).len() as u64 - 1).sum::<u64>()));
    let mut best = time(untuned)?;
    let mut timings = vec![best];
    for vary in choices {
        let from = best.0;
        for shape in vary(from).into_iter().filter(|&shape| shape != from && suits(shape, gpu.adapter())) {
            let timing = time(shape)?;
            if timing.1 < best.1.mul_f64(MARGIN) {
                best = timing;
            }
            timings.push(timing);
        }
    }
    Ok(Tuned { timings, best: best.0 })
}
