//! Runs a tape as kernels, with a separate test in every bit of every thread.

use itertools::Itertools;
use rayon::prelude::*;

use super::{Batch, Hit, Program};
use crate::error::{Result, bail};
use crate::gpu::{Buffer, Gpu, Pipeline, Recording, Sabotage};
use crate::netlist::Deadline;
use crate::wgsl::SimulationKernels;

/// The dispatches between two looks at the clock. A driver gives up on a submission that takes seconds.
const DISPATCHES: usize = 128;
/// The statements of one kernel. The time that lavapipe takes to compile one grows faster than their square.
const PART_LENGTH: usize = 2048;
const SOFTWARE_PART_LENGTH: usize = 48;

pub struct Kernels {
    gpu: Gpu,
    start: Pipeline,
    /// One cycle.
    parts: Vec<Pipeline>,
    rows: Buffer,
    /// The bytes of one thread's state, and the threads that run at once.
    state_bytes: u64,
    most_threads: u32,
}

impl Kernels {
    /// `None` if the deadline came while they were compiled.
    pub fn new(gpu: Gpu, program: &Program, budget: u64, deadline: &Deadline) -> Result<Option<Self>> {
        let part_length = if gpu.is_software() { SOFTWARE_PART_LENGTH } else { PART_LENGTH };
        Self::with_part_length(gpu, program, part_length, budget, deadline)
    }

    pub fn with_part_length(
        gpu: Gpu,
        program: &Program,
        part_length: usize,
        budget: u64,
        deadline: &Deadline,
    ) -> Result<Option<Self>> {
        let source = SimulationKernels::new(&program.tape, program.checks, part_length);
        let state_bytes = 4 * source.slots() as u64;
        let room = gpu.limits().buffer_bytes.min(gpu.budget(budget));
        let workgroups = (room / state_bytes).min(SimulationKernels::MOST_THREADS.into()) as u32
            / SimulationKernels::WORKGROUP;
        if workgroups == 0 {
            bail!("the design's state does not fit the memory of {}; use --engine cpu", gpu.name());
        }
        let compile = |part: usize| {
            (!deadline.has_passed()).then(|| gpu.pipeline(&source.part(part)?, "main")).transpose()
        };
        let parts: Option<Vec<Pipeline>> =
            (0..source.parts()).into_par_iter().map(compile).collect::<Result<_>>()?;
        let Some(parts) = parts else { return Ok(None) };
        Ok(Some(Self {
            start: gpu.pipeline(&source.start()?, "main")?,
            parts,
            rows: gpu.upload(bytemuck::cast_slice(&program.rows))?,
            state_bytes,
            most_threads: workgroups * SimulationKernels::WORKGROUP,
            gpu,
        }))
    }

    /// The first hit of each check. At the deadline it gives those so far.
    pub fn run(&self, program: &Program, batch: Batch, deadline: &Deadline) -> Result<Vec<Option<Hit>>> {
        let mut hits = vec![None; program.checks];
        for first in
            (0..batch.threads).step_by(self.most_threads as usize).take_while(|_| !deadline.has_passed())
        {
            let threads = (batch.threads - first).min(self.most_threads);
            hits = Hit::earliest(hits, self.run_threads(program, batch, first, threads, deadline)?);
        }
        Ok(hits)
    }

    fn run_threads(
        &self,
        program: &Program,
        batch: Batch,
        first: u32,
        threads: u32,
        deadline: &Deadline,
    ) -> Result<Vec<Option<Hit>>> {
        let gpu = &self.gpu;
        let hit_bytes = 4 * program.checks as u64;
        let seed = batch.seed ^ u32::from(gpu.sabotage() == Some(Sabotage::WrongKernel));
        let parameters = gpu.upload(bytemuck::cast_slice(&[seed, first, threads]))?;
        let state = gpu.buffer(self.state_bytes * u64::from(threads))?;
        let hits = gpu.buffer(hit_bytes)?;
        let buffers = [("batch", &parameters), ("rows", &self.rows), ("state", &state), ("hits", &hits)];
        let grid = [threads.div_ceil(SimulationKernels::WORKGROUP), 1, 1];

        let cycles = (0..batch.cycles).take_while(|_| !deadline.has_passed()).flat_map(|_| &self.parts);
        let mut running = None;
        for pipelines in &std::iter::once(&self.start).chain(cycles).chunks(DISPATCHES) {
            let mut recording = Recording::default();
            pipelines.for_each(|pipeline| recording.dispatch(pipeline, &buffers, grid));
            recording.read(&hits, 0..hit_bytes);
            // The next submission is recorded while this one runs.
            if let Some(earlier) = running.replace(gpu.submit(recording)?) {
                earlier.wait()?;
            }
        }
        let codes = running.map(|last| last.wait()).transpose()?.unwrap_or_default().concat();
        let hit = |[cycle, thread, bit]: [u32; 3]| Hit { cycle, thread: first + thread, bit };
        Ok(codes.into_iter().map(|code| SimulationKernels::decode(code).map(hit)).collect())
    }
}
