//! Bundles as the words that a kernel reads, cut into jobs and passes that fit the device.

use std::sync::Arc;

use foldhash::HashMap;

use super::bundle::{Bundle, Bundler};
use super::plan::{Member, Work};
use super::room::{Room, WORK_PER_SUBMISSION};
use crate::binding::Batch;
use crate::error::Result;
use crate::trace::ColumnId;
use crate::wgsl::ScanKernel;

/// The bundles that one dispatch can take. `shaders/scan.wgsl` describes the words.
#[derive(Debug)]
pub struct Job {
    pub kernel: Arc<ScanKernel>,
    pub bundles: Vec<u32>,
    pub entries: Vec<u32>,
    pub tallies: Vec<[u32; 2]>,
    pub parameters: Vec<u32>,
    /// Each candidate, with its bundle, its entry and its formula.
    pub members: Vec<(Member, u32, u32, u8)>,
}

impl Job {
    pub fn new(kernel: Arc<ScanKernel>) -> Self {
        let (bundles, entries, parameters) = Default::default();
        Self { kernel, bundles, entries, parameters, tallies: Vec::new(), members: Vec::new() }
    }

    pub fn failure_words(&self) -> usize {
        self.entries.len() * self.kernel.formulas.len() * 2
    }

    /// What a bundle of so many entries takes on the device.
    fn bytes(kernel: &ScanKernel, entries: usize) -> u64 {
        let per_entry = 1 + 2 * kernel.formulas.len() + kernel.parameter_words();
        4 * (kernel.shape.slots as usize + 5 + entries * per_entry) as u64
    }

    /// Even one tile of all its bundles must not keep the device for long.
    fn is_full(&self, room: &Room) -> bool {
        let tile = self.entries.len() as u64 * self.kernel.cost() * u64::from(self.kernel.shape.threads);
        self.tallies.len() >= room.workgroups as usize || tile >= WORK_PER_SUBMISSION
    }
}

/// The jobs that share one pass over the table.
#[derive(Debug, Default)]
pub struct Pass {
    /// Bundles name a column by its position here.
    pub columns: Vec<ColumnId>,
    positions: HashMap<ColumnId, u32>,
    pub jobs: Vec<Job>,
    bytes: u64,
}

impl Pass {
    /// Gives `run` one pass after another, each within `room` unless it is a single bundle.
    pub fn for_each(
        works: &[Work],
        batches: &[Batch],
        instants: u64,
        room: &Room,
        mut run: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let mut pass = Self::default();
        for work in works {
            let mut bundler = Bundler::new(work, batches, instants);
            while let Some(bundle) = bundler.next() {
                let bytes = Job::bytes(&work.kernel, bundle.entries.len());
                let columns = pass.columns.len() + bundle.columns.len();
                if (pass.bytes + bytes > room.candidate_bytes || columns > room.columns()) && pass.bytes > 0 {
                    run(std::mem::take(&mut pass))?;
                }
                let open =
                    pass.jobs.pop_if(|job| Arc::ptr_eq(&job.kernel, &work.kernel) && !job.is_full(room));
                let mut job = open.unwrap_or_else(|| Job::new(work.kernel.clone()));
                pass.add(&mut job, &bundle, &bundler, batches);
                pass.jobs.push(job);
                pass.bytes += bytes;
            }
        }
        if pass.jobs.is_empty() { Ok(()) } else { run(pass) }
    }

    fn add(&mut self, job: &mut Job, bundle: &Bundle<'_>, bundler: &Bundler<'_>, batches: &[Batch]) {
        let kernel = &job.kernel;
        job.bundles.extend([job.entries.len() as u32, bundle.entries.len() as u32]);
        for slot in 0..kernel.shape.slots as usize {
            let column = *bundle.columns.get(slot).unwrap_or(&bundle.columns[0]);
            job.bundles.push(*self.positions.entry(column).or_insert_with(|| {
                self.columns.push(column);
                self.columns.len() as u32 - 1
            }));
        }
        for entry in &bundle.entries {
            let parameters = job.parameters.len();
            job.parameters.resize(parameters + kernel.parameter_words(), 0);
            for (formula, member) in bundler.members(entry) {
                job.members.push((member, job.tallies.len() as u32, job.entries.len() as u32, formula as u8));
                if !kernel.formulas[formula].bounds.is_empty() {
                    let words = &mut job.parameters[parameters + kernel.parameter_offset(formula)..];
                    kernel.formulas[formula].encode(member.of(batches).parameters, words);
                }
            }
            let slot = |column| bundle.columns.iter().position(|each| each == column).unwrap_or(0) as u32;
            let slots = entry.columns.iter().rev().fold(0, |slots, column| slots << 4 | slot(column));
            job.entries.push(if kernel.shares_columns() { slots << 16 | entry.live } else { entry.live });
        }
        job.tallies.push([bundle.entries.iter().map(|entry| entry.live.count_ones()).sum(), 0]);
    }
}
