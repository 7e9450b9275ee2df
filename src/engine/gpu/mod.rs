//! The GPU engine.
//!
//! [`plan`] sorts candidates into kernels, [`bundle`] groups those that share columns, and [`job`]
//! lays them out. [`rounds`] then runs them over the pages that [`sheet`] uploads. What no kernel
//! decides, the CPU engine settles.

mod bundle;
mod checks;
mod job;
mod plan;
mod planted;
mod room;
mod rounds;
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

use self::job::Pass;
use self::plan::{Planner, Work};
use self::planted::Planted;
use self::room::Room;
use self::rounds::{Resident, Rounds};
use super::{Cpu, Engine, Scan};
use crate::binding::{Batch, Verdict};
use crate::error::{Result, bail};
use crate::gpu::{Gpu, Pipeline, Sabotage};
use crate::progress::Progress;
use crate::trace::{ColumnId, Summary, Table};
use crate::wgsl::{self, ScanKernel};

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
    trusted: Vec<(Arc<ScanKernel>, Pipeline)>,
}

impl GpuEngine {
    /// Uses the shapes that `tune` stored, if any. `memory_budget` bounds what is on the device.
    pub fn new(gpu: Gpu, memory_budget: u64) -> Result<Self> {
        let shapes = Tuning::read().shapes(gpu.adapter());
        Self::with_shapes(gpu, memory_budget, shapes)
    }

    pub fn with_shapes(gpu: Gpu, memory_budget: u64, shapes: Shapes) -> Result<Self> {
        Ok(Self {
            room: Room::new(gpu.limits(), memory_budget),
            planner: Planner::new(shapes, gpu.limits().workgroup_bytes),
            compact: gpu.pipeline(&wgsl::compaction()?, "main")?,
            trusted: Vec::new(),
            gpu,
        })
    }

    /// Compiles a kernel, and tries it on candidates whose verdicts are known.
    fn trust(&mut self, kernel: &Arc<ScanKernel>) -> Result<()> {
        if self.pipeline(kernel).is_some() {
            return Ok(());
        }
        tracing::debug!("compiling {} for {} formulas", kernel.name(), kernel.formulas.len());
        let shader = kernel.shader(self.gpu.sabotage() == Some(Sabotage::WrongKernel))?;
        let planted = Planted::new(kernel, PLANTED_INSTANTS)?;
        self.trusted.push((kernel.clone(), self.gpu.pipeline(&shader, "main")?));
        let mut room = Room { kept_bytes: 0, ..self.room };
        let work = [planted.work(kernel.clone())];
        let found = self.run(&planted.table, &planted.batches, &work, &mut room, &Progress::default());
        if !found.as_ref().is_ok_and(|found| planted.accepts(kernel, found)) {
            self.trusted.pop();
            found?;
            bail!(
                "the GPU ({}) gave a wrong verdict on a planted candidate in kernel {}, so its driver cannot be \
                 trusted; use --engine cpu, and report what `mangrove doctor` prints",
                self.gpu.name(),
                kernel.name(),
            );
        }
        Ok(())
    }

    fn pipeline(&self, kernel: &Arc<ScanKernel>) -> Option<Pipeline> {
        self.trusted.iter().find(|(each, _)| Arc::ptr_eq(each, kernel)).map(|(_, pipeline)| pipeline.clone())
    }

    /// If the device has no room for the candidates of a pass, starts again with smaller passes.
    fn run(
        &self,
        table: &Table,
        batches: &[Batch],
        works: &[Work],
        room: &mut Room,
        progress: &Progress,
    ) -> Result<Findings> {
        let mut found: Findings = batches.iter().map(|batch| vec![None; batch.len()]).collect();
        let candidates: usize = works.iter().flat_map(|work| &work.members).map(Vec::len).sum();
        let mut meter = Meter { progress, total: table.instants(), done: 0.0, shown: 0 };
        loop {
            let mut refused = false;
            let outcome = Pass::for_each(works, batches, table.instants(), &room.clone(), |pass| {
                let Some(jobs) = self.upload(&pass)? else {
                    refused = true;
                    return Err(self.gpu.out_of_memory(room.candidate_bytes));
                };
                let share =
                    pass.jobs.iter().map(|job| job.members.len()).sum::<usize>() as f64 / candidates as f64;
                Rounds::new(&self.gpu, &self.compact, &pass, jobs).run(
                    table,
                    room,
                    |instants| meter.advance(share * instants as f64),
                    |member, verdict| found[member.batch as usize][member.index as usize] = Some(verdict),
                )
            });
            if !refused {
                meter.advance(f64::INFINITY);
                return outcome.map(|()| found);
            }
            sheet::shrink(&self.gpu, room)?;
        }
    }

    fn upload<'a>(&self, pass: &'a Pass) -> Result<Option<Vec<Resident<'a>>>> {
        let resident = |job: &'a job::Job| {
            tracing::debug!(
                "{}: {} candidates in {} entries and {} bundles",
                job.kernel.name(),
                job.members.len(),
                job.entries.len(),
                job.tallies.len(),
            );
            self.pipeline(&job.kernel).map_or(Ok(None), |scan| Resident::new(&self.gpu, job, scan))
        };
        pass.jobs.iter().map(resident).collect()
    }
}

impl Engine for GpuEngine {
    fn summarize(&mut self, table: &Table, columns: &[ColumnId]) -> Result<Vec<Summary>> {
        self.gpu.begin_pass();
        statistics::summarize(&self.gpu, table, columns, &mut self.room)
    }

    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan> {
        let works = self.planner.plan(table, batches);
        works.iter().try_for_each(|work| self.trust(&work.kernel))?;
        self.gpu.begin_pass();
        let mut room = self.room;
        let found = self.run(table, batches, &works, &mut room, progress)?;
        self.room = room;
        settle(table, batches, found)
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
