//! The GPU engine.
//!
//! [`plan`] sorts candidates into kernels, [`bundle`] groups those that share columns, and [`job`]
//! lays them out, while [`compiler`] compiles. [`rounds`] then runs them, as [`schedule`] says, over
//! the pages that [`sheet`] uploads. What no kernel decides, the CPU engine settles.
//! [`bulk`] has the kernels for all work but the scan.

mod bulk;
mod bundle;
mod checks;
mod compiler;
mod job;
mod plan;
mod planted;
mod resident;
mod room;
mod rounds;
mod schedule;
mod shapes;
mod sheet;
mod specimen;
mod statistics;
#[cfg(test)]
mod tests;
mod tune;
mod tuning;
mod workload;

use std::sync::Arc;

use itertools::Itertools;

pub use checks::{CHECKS, Check};
pub use shapes::Shapes;
pub use specimen::{Setting, specimens};
pub use tune::{Tuned, tune, tuning_workload};
pub use tuning::{Crossover, Tuning};
#[cfg(any(test, feature = "unstable"))]
pub use workload::Workload;

use self::bulk::GpuBulk;
use self::compiler::{Compiled, Compiler};
use self::job::Pass;
use self::plan::{Planner, Work};
use self::planted::Planted;
use self::resident::Readout;
use self::room::Room;
use self::rounds::Rounds;
use super::bulk::Bulk;
use super::{Cpu, Engine, Scan};
use crate::binding::{Batch, Verdict};
use crate::error::{Result, bail};
use crate::gpu::{Gpu, Pipeline};
use crate::progress::Progress;
use crate::trace::{ColumnId, Summary, Table};
use crate::wgsl::{self, ScanKernel, Shader};

/// More than a word of packed booleans, and not a whole number of quads.
const PLANTED_INSTANTS: usize = 161;

/// For each batch, what a kernel has shown of each candidate.
type Findings = Vec<Vec<Option<Verdict>>>;

pub struct GpuEngine {
    gpu: Gpu,
    room: Room,
    planner: Planner,
    compact: Pipeline,
    /// The kernels that have got their planted candidates right.
    trusted: Vec<Compiled>,
    bulk: Arc<GpuBulk>,
}

impl GpuEngine {
    /// Uses the shapes that `tune` stored, if any. `memory_budget` is the host's; a card has its own.
    pub fn new(gpu: Gpu, memory_budget: u64) -> Result<Self> {
        let shapes = Tuning::read().shapes(gpu.adapter());
        Self::with_shapes(gpu, memory_budget, shapes)
    }

    pub fn with_shapes(gpu: Gpu, memory_budget: u64, shapes: Shapes) -> Result<Self> {
        Ok(Self {
            room: Room::of(&gpu, memory_budget),
            planner: Planner::new(shapes, gpu.limits().workgroup_bytes),
            compact: gpu.pipeline(&wgsl::compaction()?, "main")?,
            trusted: Vec::new(),
            bulk: GpuBulk::new(gpu.clone()).into(),
            gpu,
        })
    }

    /// Compiles the kernels that every job needs, for an engine that is made later. That engine
    /// reports any fault.
    pub fn warm_up(gpu: &Gpu) {
        let compile = |shader: Result<Shader>| drop(shader.and_then(|shader| gpu.pipeline(&shader, "main")));
        rayon::join(|| compile(wgsl::compaction()), || compile(wgsl::statistics()));
    }

    fn is_trusted(&self, kernel: &Arc<ScanKernel>) -> bool {
        self.trusted.iter().any(|(each, _)| Arc::ptr_eq(each, kernel))
    }

    /// Tries the `new` kernels on candidates whose verdicts are known. These join the device's queue
    /// behind a scan that has been started, so one wait serves both.
    fn verify(&self, new: &[Arc<ScanKernel>], compiler: &Compiler<'_>, room: Room) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let planted = Planted::new(new, PLANTED_INSTANTS)?;
        let Planted { table, batches, works, .. } = &planted;
        let mut room = Room { kept_bytes: 0, ..room };
        let started = self.start(table, batches, works, compiler, &mut room, &Progress::default())?;
        match planted.wrong_kernel(&started.finish()?) {
            None => Ok(()),
            Some(kernel) => bail!(
                "the GPU ({}) gave a wrong verdict on a planted candidate in kernel {}, so its driver cannot be \
                 trusted; use --engine cpu, and report what `mangrove doctor` prints",
                self.gpu.name(),
                kernel.name(),
            ),
        }
    }

    /// Submits all passes, and waits for all but the last. If the device has no room for the
    /// candidates of one, it starts again with smaller passes.
    fn start<'a>(
        &'a self,
        table: &'a Table,
        batches: &[Batch],
        works: &[Work],
        compiler: &Compiler<'_>,
        room: &mut Room,
        progress: &Progress,
    ) -> Result<Started<'a>> {
        let found = batches.iter().map(|batch| vec![None; batch.len()]).collect();
        let mut started = Started { gpu: &self.gpu, table, found, last: None };
        let candidates: usize = works.iter().flat_map(|work| &work.members).map(Vec::len).sum();
        let mut meter = Meter { progress, total: table.instants(), done: 0.0, shown: 0 };
        loop {
            let mut refused = false;
            let outcome = Pass::for_each(works, batches, table.instants(), &room.clone(), |pass| {
                // The device scanned the pass before while this one was laid out.
                started.collect()?;
                let share =
                    pass.jobs.iter().map(|job| job.members.len()).sum::<usize>() as f64 / candidates as f64;
                let pending = match Rounds::new(&self.gpu, &self.compact, compiler, &pass, room)? {
                    Some(rounds) => {
                        rounds.run(table, room, |instants| meter.advance(share * instants as f64))?
                    }
                    None => None,
                };
                refused = pending.is_none();
                let pending = pending.ok_or_else(|| self.gpu.out_of_memory(room.candidate_bytes))?;
                started.last = Some(Readout { pass, pending });
                Ok(())
            });
            if !refused {
                meter.advance(f64::INFINITY);
                return outcome.map(|()| started);
            }
            sheet::shrink(&self.gpu, room)?;
        }
    }
}

/// A scan whose last pass may still be on the device.
struct Started<'a> {
    gpu: &'a Gpu,
    table: &'a Table,
    found: Findings,
    last: Option<Readout>,
}

impl Started<'_> {
    fn collect(&mut self) -> Result<()> {
        let Some(last) = self.last.take() else { return Ok(()) };
        last.collect(self.gpu, self.table, |member, verdict| {
            self.found[member.batch as usize][member.index as usize] = Some(verdict);
        })
    }

    fn finish(mut self) -> Result<Findings> {
        self.collect().map(|()| self.found)
    }
}

impl Engine for GpuEngine {
    fn summarize(&mut self, table: &Table, columns: &[ColumnId]) -> Result<Vec<Summary>> {
        self.gpu.begin_pass();
        statistics::summarize(&self.gpu, table, columns, &mut self.room)
    }

    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan> {
        let works = self.planner.plan(table, batches);
        let kernels = works.iter().map(|work| work.kernel.clone());
        let new = kernels.filter(|kernel| !self.is_trusted(kernel)).collect_vec();
        let compiler = Compiler::new(&self.gpu, &self.trusted, &new);
        let mut room = self.room;
        self.gpu.begin_pass();
        let found = compiler.beside(|| {
            let started = self.start(table, batches, &works, &compiler, &mut room, progress)?;
            self.verify(&new, &compiler, room)?;
            started.finish()
        })?;

        let pipelines: Vec<_> = new.iter().map(|kernel| compiler.pipeline(kernel)).try_collect()?;
        self.trusted.extend(new.into_iter().zip(pipelines));
        self.room = room;
        settle(table, batches, found)
    }

    fn bulk(&self) -> Arc<dyn Bulk> {
        self.bulk.clone()
    }
}

/// Has the CPU decide the candidates that are in doubt.
fn settle(table: &Table, batches: &[Batch], found: Findings) -> Result<Scan> {
    let doubtful = |(batch, found): (&Batch, &Vec<Option<Verdict>>)| {
        let mut doubtful = Batch::new(batch.program().clone());
        found.iter().positions(Option::is_none).for_each(|index| doubtful.push(batch.get(index)));
        (doubtful.len() > 0).then_some(doubtful)
    };
    let doubtful = batches.iter().zip(&found).filter_map(doubtful).collect_vec();
    let mut settled = Vec::new();
    if !doubtful.is_empty() {
        settled = Cpu.scan(table, &doubtful, &Progress::default())?.verdicts.concat();
        tracing::info!("the CPU settled {} candidates that the kernels left in doubt", settled.len());
    }
    let on_gpu = (found.iter().map(Vec::len).sum::<usize>() - settled.len()) as u64;
    let mut settled = settled.into_iter();
    let verdicts = |found: Vec<Option<Verdict>>| {
        found.into_iter().filter_map(|found| found.or_else(|| settled.next())).collect()
    };
    Ok(Scan { verdicts: found.into_iter().map(verdicts).collect(), on_gpu })
}

/// Advances progress by the table's instants in all, however many passes there are.
struct Meter<'a> {
    progress: &'a Progress,
    total: u64,
    done: f64,
    shown: u64,
}

impl Meter<'_> {
    fn advance(&mut self, instants: f64) {
        self.done += instants;
        let shown = std::mem::replace(&mut self.shown, self.total.min(self.done as u64));
        self.progress.advance(self.shown - shown);
    }
}
