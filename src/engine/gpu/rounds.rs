//! Runs a pass: round after round of compaction and scan, with the host a submission ahead.

use itertools::Itertools;

use super::compiler::Compiler;
use super::job::Pass;
use super::resident::Resident;
use super::room::{Room, WORK_PER_SUBMISSION};
use super::schedule::{Grid, Round, Schedule};
use super::sheet::{Pager, Sheet, View};
use crate::error::Result;
use crate::gpu::{Buffer, Gpu, Pending, Pipeline, Recording};
use crate::trace::Table;

/// As in `shaders/compact.wgsl`.
pub const COMPACTION_THREADS: u32 = 64;

/// The state of a pass that is under way. Jobs go by their position in it.
pub struct Rounds<'a> {
    gpu: &'a Gpu,
    compact: &'a Pipeline,
    compiler: &'a Compiler<'a>,
    pass: &'a Pass,
    residents: Vec<Resident>,
    schedules: Vec<Schedule<'a>>,
    recording: Recording,
    /// An upper bound on the operations in `recording`.
    work: u64,
    /// The job and the grid of each round in `recording`.
    grids: Vec<(usize, Buffer)>,
    /// The last submission, and the job of each grid that it reads.
    running: Option<(Pending, Vec<usize>)>,
}

impl<'a> Rounds<'a> {
    /// `None` if the device has no room for the candidates.
    pub fn new(
        gpu: &'a Gpu,
        compact: &'a Pipeline,
        compiler: &'a Compiler<'a>,
        pass: &'a Pass,
        room: &Room,
    ) -> Result<Option<Self>> {
        let residents: Option<_> = pass.jobs.iter().map(|job| Resident::new(gpu, job)).try_collect()?;
        Ok(residents.map(|residents| Self {
            gpu,
            compact,
            compiler,
            pass,
            residents,
            schedules: pass.jobs.iter().map(|job| Schedule::new(job, pass.columns.len(), room)).collect(),
            recording: Recording::default(),
            work: 0,
            grids: Vec::new(),
            running: None,
        }))
    }

    /// Tells `passed` of each sheet's instants, and stops early once nothing is live. It does not wait
    /// for the last submission, which reads the results, and gives `None` if there is no room for those.
    pub fn run(
        mut self,
        table: &Table,
        room: &mut Room,
        mut passed: impl FnMut(u64),
    ) -> Result<Option<Pending>> {
        let mut pager = Pager::new(self.gpu, View { table, columns: &self.pass.columns });
        while self.schedules.iter().any(|schedule| schedule.live > 0)
            && let Some(sheet) = pager.next(room)?
        {
            self.record_sheet(&sheet, room)?;
            if !pager.is_done() {
                self.submit()?;
            }
            passed(sheet.instants());
        }
        for resident in &self.residents {
            resident.read(&mut self.recording);
        }
        self.gpu.try_submit(self.recording)
    }

    /// The jobs take their rounds in step, so that their kernels can run side by side.
    fn record_sheet(&mut self, sheet: &Sheet, room: &Room) -> Result<()> {
        self.schedules.iter_mut().for_each(Schedule::begin_sheet);
        loop {
            let mut rounds = Vec::new();
            for job in 0..self.schedules.len() {
                let Some((round, work)) = self.schedules[job].next_round(&sheet.spans, room) else {
                    continue;
                };
                if self.work > 0 && self.work + work > WORK_PER_SUBMISSION {
                    self.record_rounds(&std::mem::take(&mut rounds), sheet)?;
                    self.submit()?;
                }
                self.work += work;
                rounds.push((job, round));
            }
            if rounds.is_empty() {
                return Ok(());
            }
            self.record_rounds(&rounds, sheet)?;
        }
    }

    /// A round each of some jobs: one compute pass of compactions, and one of scans. Jobs share no
    /// buffer that they write, so neither pass has a barrier in it.
    fn record_rounds(&mut self, rounds: &[(usize, Round)], sheet: &Sheet) -> Result<()> {
        let mut scans = Vec::new();
        for (job, round) in rounds {
            let this_round = self.gpu.upload(bytemuck::bytes_of(round))?;
            let grid = self.gpu.upload(bytemuck::bytes_of(&round.grid()))?;
            let mut buffers = vec![("this_round", &this_round), ("grid", &grid)];
            buffers.extend(self.residents[*job].buffers());
            let workgroups = (self.pass.jobs[*job].tallies.len() as u32).div_ceil(COMPACTION_THREADS);
            self.recording.dispatch(self.compact, &buffers, [workgroups, 1, 1]);
            scans.push((*job, this_round, grid));
        }
        self.recording.end_pass();

        for (job, this_round, grid) in scans {
            let scan = self.compiler.pipeline(&self.pass.jobs[job].kernel)?;
            let mut buffers = vec![("this_round", &this_round), ("grid", &grid)];
            buffers.extend([("page", sheet.page.buffer()), ("places", &sheet.places)]);
            buffers.extend(self.residents[job].buffers());
            self.recording.dispatch_indirect(&scan, &buffers, &grid);
            self.grids.push((job, grid));
        }
        self.recording.end_pass();
        Ok(())
    }

    /// Submits what is recorded, and only then waits for the submission before it.
    fn submit(&mut self) -> Result<()> {
        let mut recording = std::mem::take(&mut self.recording);
        let mut jobs = Vec::new();
        for (job, grid) in self.grids.drain(..) {
            recording.read(&grid, 0..size_of::<Grid>() as u64);
            jobs.push(job);
        }
        self.work = 0;

        if let Some((earlier, jobs)) = self.running.replace((self.gpu.submit(recording)?, jobs)) {
            for (job, words) in jobs.into_iter().zip(earlier.wait()?) {
                let Grid { bundles, stretches, .. } = *bytemuck::from_bytes(bytemuck::cast_slice(&words));
                tracing::debug!(
                    "{}: {bundles} bundles by {stretches} stretches",
                    self.pass.jobs[job].kernel.name()
                );
                self.schedules[job].live = bundles.into();
            }
        }
        Ok(())
    }
}
