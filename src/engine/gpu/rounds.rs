//! Runs a pass: round after round of compaction and scan, with the host a submission ahead.

use super::job::{Job, Pass};
use super::plan::Member;
use super::room::{Room, WORK_PER_SUBMISSION};
use super::sheet::{Pager, Sheet, View};
use crate::binding::Verdict;
use crate::error::{Result, bail};
use crate::gpu::{Buffer, Gpu, Pending, Pipeline, Recording};
use crate::trace::Table;

/// Most false candidates fail at once, so rounds start at one tile, and grow by this.
const GROWTH: u64 = 16;

/// A job on the device.
pub struct Resident<'a> {
    job: &'a Job,
    scan: Pipeline,
    worklist: Buffer,
    bundles: Buffer,
    entries: Buffer,
    tallies: Buffer,
    failures: Buffer,
    parameters: Buffer,
    grid: Buffer,
    /// No fewer than the bundles that are still live.
    live: u64,
    /// The instants that the next round may take.
    reach: u64,
}

impl<'a> Resident<'a> {
    /// `None` if the device has no room.
    pub fn new(gpu: &Gpu, job: &'a Job, scan: Pipeline) -> Result<Option<Self>> {
        let upload = |words: &[u32]| gpu.try_upload(bytemuck::cast_slice(words));
        let zeros = |words: usize| gpu.try_buffer(4 * words as u64);
        let buffers = [
            zeros(job.tallies.len())?,
            upload(&job.bundles)?,
            upload(&job.entries)?,
            upload(job.tallies.as_flattened())?,
            zeros(job.failure_words())?,
            upload(&job.parameters)?,
            zeros(3)?,
        ];
        let [
            Some(worklist),
            Some(bundles),
            Some(entries),
            Some(tallies),
            Some(failures),
            Some(parameters),
            Some(grid),
        ] = buffers
        else {
            return Ok(None);
        };
        let (live, reach) = (job.tallies.len() as u64, job.kernel.tile_length().into());
        Ok(Some(Self {
            job,
            scan,
            worklist,
            bundles,
            entries,
            tallies,
            failures,
            parameters,
            grid,
            live,
            reach,
        }))
    }

    /// An upper bound on the operations that one quad of all live bundles takes.
    fn work_per_quad(&self) -> u64 {
        let entries = (self.live * self.job.kernel.most_entries() as u64).min(self.job.entries.len() as u64);
        entries.max(1) * self.job.kernel.cost()
    }

    /// The instants of the next round, in whole tiles.
    fn next_reach(&mut self, room: &Room) -> u64 {
        let kernel = &self.job.kernel;
        let (tile, quad) = (u64::from(kernel.tile_length()), u64::from(kernel.class.lanes.quad_length()));
        let most = (WORK_PER_SUBMISSION / self.work_per_quad() * quad)
            .min(u64::from(kernel.stretch_length()) * u64::from(room.workgroups));
        let reach = (self.reach.min(most) / tile).max(1) * tile;
        self.reach = reach * GROWTH;
        reach
    }

    /// Passes on what the kernel has shown. Candidates that it has not are in doubt.
    fn collect(&self, gpu: &Gpu, table: &Table, mut decided: impl FnMut(Member, Verdict)) -> Result<()> {
        let mut recording = Recording::default();
        for buffer in [&self.entries, &self.tallies, &self.failures] {
            recording.read(buffer, 0..buffer.size());
        }
        let read = gpu.submit(recording)?.wait()?;
        let (entries, tallies, failures) = (&read[0], &read[1], &read[2]);
        let formulas = &self.job.kernel.formulas;
        for &(member, bundle, entry, formula) in &self.job.members {
            let (bundle, entry, formula) = (bundle as usize, entry as usize, usize::from(formula));
            if entries[entry] >> formula & 1 == 0 {
                let at = 2 * (entry * formulas.len() + formula);
                let (block, offset) = ((failures[at] as usize).wrapping_sub(1), failures[at + 1]);
                let Some(block) = table.blocks.get(block).filter(|block| (offset as usize) < block.len)
                else {
                    bail!(
                        "the GPU ({}) named an instant that does not exist; run `mangrove doctor`",
                        gpu.name()
                    );
                };
                decided(member, Verdict::Fails(block.start + u64::from(offset)));
            } else if formulas[formula].exact && tallies[2 * bundle + 1] == table.instants() as u32 {
                decided(member, Verdict::Holds);
            }
        }
        Ok(())
    }
}

/// The state of a pass that is under way.
pub struct Rounds<'a> {
    gpu: &'a Gpu,
    compact: &'a Pipeline,
    pass: &'a Pass,
    jobs: Vec<Resident<'a>>,
    recording: Recording,
    /// The work in `recording`, and the jobs whose live counts it reads.
    recorded: (u64, Vec<usize>),
    running: Option<(Pending, Vec<usize>)>,
}

impl<'a> Rounds<'a> {
    pub fn new(gpu: &'a Gpu, compact: &'a Pipeline, pass: &'a Pass, jobs: Vec<Resident<'a>>) -> Self {
        Self {
            gpu,
            compact,
            pass,
            jobs,
            recording: Recording::default(),
            recorded: (0, Vec::new()),
            running: None,
        }
    }

    /// Tells `passed` of each sheet's instants, and stops early once nothing is live.
    pub fn run(
        mut self,
        table: &Table,
        room: &mut Room,
        mut passed: impl FnMut(u64),
        mut decided: impl FnMut(Member, Verdict),
    ) -> Result<()> {
        let mut pager = Pager::new(self.gpu, View { table, columns: &self.pass.columns });
        while self.jobs.iter().any(|job| job.live > 0)
            && let Some(sheet) = pager.next(room)?
        {
            for job in 0..self.jobs.len() {
                self.record_sheet(job, &sheet, room)?;
            }
            self.submit()?;
            passed(sheet.instants());
        }
        self.jobs.iter().try_for_each(|job| job.collect(self.gpu, table, &mut decided))
    }

    fn record_sheet(&mut self, number: usize, sheet: &Sheet, room: &Room) -> Result<()> {
        let length = |span: usize| sheet.spans[span].range.len() as u64;
        let (mut span, mut start) = (0, 0);
        while span < sheet.spans.len() && self.jobs[number].live > 0 {
            let job = &mut self.jobs[number];
            let (reach, kernel) = (job.next_reach(room), &job.job.kernel);
            // A part of one span, or as many whole ones as are in reach.
            let (mut spans, mut end) = (span..span + 1, length(span).min(start + reach));
            while start == 0 && spans.end < sheet.spans.len() {
                let (count, longest) = (spans.len() as u64 + 1, end.max(length(spans.end)).max(length(span)));
                let stretches = count * longest.div_ceil(kernel.stretch_length().into());
                if count * longest > reach || stretches > room.workgroups.into() {
                    break;
                }
                (spans.end, end) = (spans.end + 1, longest);
            }
            let quads = spans.len() as u64 * (end - start).div_ceil(kernel.class.lanes.quad_length().into());
            let work = quads * job.work_per_quad();
            let round = job.job.round(spans.clone(), start as u32, end as u32, self.pass.columns.len());
            if self.recorded.0 > 0 && self.recorded.0 + work > WORK_PER_SUBMISSION {
                self.submit()?;
            }
            self.record_round(number, sheet, &round)?;
            self.recorded.0 += work;
            (span, start) = if end < length(span) { (span, end) } else { (spans.end, 0) };
        }
        Ok(())
    }

    fn record_round(&mut self, number: usize, sheet: &Sheet, round: &[u32]) -> Result<()> {
        let job = &self.jobs[number];
        let round = self.gpu.upload(bytemuck::cast_slice(round))?;
        let buffers = [
            ("page", sheet.page.buffer()),
            ("places", &sheet.places),
            ("this_round", &round),
            ("tallies", &job.tallies),
            ("worklist", &job.worklist),
            ("grid", &job.grid),
            ("bundles", &job.bundles),
            ("entries", &job.entries),
            ("failures", &job.failures),
            ("parameters", &job.parameters),
        ];
        self.recording.dispatch(self.compact, &buffers, [1, 1, 1]);
        self.recording.dispatch_indirect(&job.scan, &buffers, &job.grid);
        if self.recorded.1.last() != Some(&number) {
            self.recorded.1.push(number);
        }
        Ok(())
    }

    /// Submits what is recorded, and only then waits for the submission before it.
    fn submit(&mut self) -> Result<()> {
        let (mut recording, (_, jobs)) =
            (std::mem::take(&mut self.recording), std::mem::take(&mut self.recorded));
        for &job in &jobs {
            recording.read(&self.jobs[job].grid, 0..4);
        }
        if let Some((earlier, jobs)) = self.running.replace((self.gpu.submit(recording)?, jobs)) {
            for (job, live) in jobs.into_iter().zip(earlier.wait()?) {
                self.jobs[job].live = live[0].into();
            }
        }
        Ok(())
    }
}
