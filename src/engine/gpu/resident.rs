//! A pass's candidates on the device, and the verdicts that come back.

use super::job::{Job, Pass};
use super::plan::Member;
use crate::binding::Verdict;
use crate::error::{Result, bail};
use crate::gpu::{Buffer, Gpu, Pending, Recording};
use crate::trace::Table;

/// The buffers of a job, by their names in `shaders/scan.wgsl`.
pub struct Resident {
    worklist: Buffer,
    bundles: Buffer,
    entries: Buffer,
    tallies: Buffer,
    failures: Buffer,
    parameters: Buffer,
}

impl Resident {
    /// `None` if the device has no room.
    pub fn new(gpu: &Gpu, job: &Job) -> Result<Option<Self>> {
        tracing::debug!(
            "{}: {} candidates in {} entries and {} bundles",
            job.kernel.name(),
            job.members.len(),
            job.entries.len(),
            job.tallies.len(),
        );
        let upload = |words: &[u32]| gpu.try_upload(bytemuck::cast_slice(words));
        let zeros = |words: usize| gpu.try_buffer(4 * words as u64);
        let Some(worklist) = zeros(job.tallies.len())? else { return Ok(None) };
        let Some(bundles) = upload(&job.bundles)? else { return Ok(None) };
        let Some(entries) = upload(&job.entries)? else { return Ok(None) };
        let Some(tallies) = upload(job.tallies.as_flattened())? else { return Ok(None) };
        let Some(failures) = zeros(job.failure_words())? else { return Ok(None) };
        let Some(parameters) = upload(&job.parameters)? else { return Ok(None) };
        Ok(Some(Self { worklist, bundles, entries, tallies, failures, parameters }))
    }

    pub fn buffers(&self) -> [(&'static str, &Buffer); 6] {
        [
            ("worklist", &self.worklist),
            ("bundles", &self.bundles),
            ("entries", &self.entries),
            ("tallies", &self.tallies),
            ("failures", &self.failures),
            ("parameters", &self.parameters),
        ]
    }

    /// Adds the reads that [`Readout`] expects of each job.
    pub fn read(&self, recording: &mut Recording) {
        for buffer in [&self.entries, &self.tallies, &self.failures] {
            recording.read(buffer, 0..buffer.size());
        }
    }
}

/// The last submission of a pass, which reads all its jobs back.
pub struct Readout {
    pub pass: Pass,
    pub pending: Pending,
}

impl Readout {
    /// Waits, and passes on what the kernels have shown. Candidates that they have not are in doubt.
    pub fn collect(self, gpu: &Gpu, table: &Table, mut decided: impl FnMut(Member, Verdict)) -> Result<()> {
        let reads = self.pending.wait()?;
        for (job, [entries, tallies, failures]) in self.pass.jobs.iter().zip(reads.as_chunks().0) {
            let formulas = &job.kernel.formulas;
            for &(member, bundle, entry, formula) in &job.members {
                let formula = usize::from(formula);
                let is_live = entries[entry as usize] >> formula & 1 == 1;
                let passed = tallies[2 * bundle as usize + 1];
                if !is_live {
                    let at = 2 * (entry as usize * formulas.len() + formula);
                    decided(member, Verdict::Fails(instant(gpu, table, failures[at], failures[at + 1])?));
                } else if formulas[formula].exact && passed == table.instants() as u32 {
                    decided(member, Verdict::Holds);
                }
            }
        }
        Ok(())
    }
}

/// The instant at `offset` in a block, which kernels number from 1.
fn instant(gpu: &Gpu, table: &Table, block: u32, offset: u32) -> Result<u64> {
    match table.blocks.get((block as usize).wrapping_sub(1)) {
        Some(block) if (offset as usize) < block.len => Ok(block.start + u64::from(offset)),
        _ => bail!("the GPU ({}) named an instant that does not exist; run `mangrove doctor`", gpu.name()),
    }
}
