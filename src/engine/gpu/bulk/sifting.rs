//! Sifts a dictionary on the device. Both passes compact their survivors there, and only the last come back.

use std::sync::Arc;

use itertools::Itertools;

use super::atlas::{self, Atlas};
use super::device::{Cache, Device, Kernel, Stop};
use super::planted::PlantedSifting;
use super::task::{self, RECORD, Task};
use crate::engine::bulk::Sifting;
use crate::error::Result;
use crate::gpu::{Buffer, Recording};
use crate::template::Program;
use crate::wgsl::{Bounds, BulkKernels, Formula, Lanes, SieveInputs};

/// The threads of a dispatch. One that probes takes tens of steps, and one that does not may take thousands.
const PROBED_TOGETHER: u32 = 1 << 20;
const CONFIRMED_TOGETHER: u32 = 1 << 16;
/// Those of a parameter, which is a signal's width.
pub const WIDTH: Bounds = Bounds { bits: 7, signed: false };

type MaybeKernel = Result<Option<Arc<Kernel>>>;

#[derive(Default)]
pub struct Sieve {
    kernels: Cache<(Arc<Program>, Lanes, SieveInputs), MaybeKernel>,
}

/// A sifting on the device.
struct ResidentSifting<'a> {
    device: &'a Device,
    kernel: &'a Kernel,
    task: Task,
    /// Of the choices of all survivors.
    most_words: usize,
    buffers: [(&'static str, Buffer); 4],
}

/// Records that a kernel appends to.
struct List {
    records: Buffer,
    count: Buffer,
    room: u32,
}

impl Sieve {
    pub fn survivors(&self, device: &Device, sifting: &Sifting<'_>) -> Result<Vec<u32>, Stop> {
        const NO_KERNEL: Stop = Stop::Unfit("no kernel computes its formula exactly");
        let program = sifting.program;
        let inputs = task::inputs(sifting).ok_or(NO_KERNEL)?;
        let read = sifting.inputs.iter().enumerate().flat_map(|(input, reading)| {
            reading.columns.iter().map(move |&column| (input, &*sifting.columns[column as usize]))
        });
        let lanes = atlas::lanes(program, read).ok_or(NO_KERNEL)?;
        let mut widths = sifting.widths.iter().flat_map(|&variable| &sifting.variables[variable].widths);
        widths.all(|width| width >> WIDTH.bits == 0).then_some(()).ok_or(NO_KERNEL)?;
        let compile = || {
            let formula = Formula::new(program, lanes, vec![WIDTH; program.parameters.len()]);
            let Some(formula) = formula.filter(|formula| formula.exact) else { return Ok(None) };
            Ok(Some(Arc::new(device.compile(device.kernels.sieve(&formula, &inputs))?)))
        };
        let kernel = self.kernels.get((program.clone(), lanes, inputs.clone()), compile)?.ok_or(NO_KERNEL)?;

        if !kernel.is_trusted() {
            let planted = PlantedSifting::new(program, lanes, &inputs);
            let planted = planted.sifting();
            let found = ResidentSifting::new(device, &kernel, &planted)?.survivors()?;
            let found = found.chunks(planted.variables.len()).sorted().collect_vec();
            device.judge(&[&kernel], found == PlantedSifting::survivors(&planted))?;
        }
        ResidentSifting::new(device, &kernel, sifting)?.survivors()
    }
}

impl<'a> ResidentSifting<'a> {
    fn new(device: &'a Device, kernel: &'a Kernel, sifting: &Sifting<'_>) -> Result<Self, Stop> {
        let task = Task::new(sifting);
        let atlas = Atlas::new(
            sifting.columns,
            sifting.inputs.iter().flat_map(|input| input.columns.iter().copied()),
        );
        let buffers = [
            ("page", device.upload(&atlas.page)?),
            ("places", device.upload(&atlas.places)?),
            ("tables", device.upload(&task.tables)?),
            ("flags", device.upload(&task.flags)?),
        ];
        let most_words = sifting.most_survivors.saturating_mul(sifting.variables.len());
        Ok(Self { device, kernel, task, most_words, buffers })
    }

    fn survivors(&self) -> Result<Vec<u32>, Stop> {
        let threads = self.task.threads().ok_or(Stop::Unfit("it has too many bindings"))?;
        let most = PROBED_TOGETHER.min(self.device.most_workgroups().saturating_mul(BulkKernels::THREADS));
        let no_suspects = self.device.zeros(RECORD)?;
        let room = threads.min(most);
        let records = self.device.zeros(RECORD * room as usize)?;
        let mut found = Vec::new();
        for first in (0..threads).step_by(most as usize) {
            let suspects = List { records: records.clone(), count: self.device.zeros(1)?, room };
            let mut recording =
                self.record(first, most.min(threads - first), true, &no_suspects, &suspects)?;
            recording.read(&suspects.count, 0..4);
            let count = self.device.submit(recording)?.wait()?[0][0];
            self.confirm(&suspects, count, &mut found)?;
        }
        Ok(found)
    }

    /// Takes the first `count` suspects through the whole sample.
    fn confirm(&self, suspects: &List, count: u32, found: &mut Vec<u32>) -> Result<(), Stop> {
        let device = self.device;
        let impossible = || Stop::Fault(device.distrust("named a candidate that does not exist"));
        if count > suspects.room {
            return Err(impossible());
        }
        let most = CONFIRMED_TOGETHER.min(suspects.room);
        let start = |first: u32| {
            let room = most.min(count - first);
            let list = List { records: device.zeros(RECORD * room as usize)?, count: device.zeros(1)?, room };
            let mut recording = self.record(first, room, false, &suspects.records, &list)?;
            recording.read(&list.count, 0..4);
            recording.read(&list.records, 0..4 * RECORD as u64 * u64::from(room));
            device.submit(recording)
        };
        let running: Vec<_> = (0..count).step_by(most as usize).map(start).try_collect()?;
        for pending in running {
            let read = pending.wait()?;
            let records = read[1].get(..RECORD * read[0][0] as usize).ok_or_else(impossible)?;
            // Threads append in no order, and neighbours in a dictionary share their work later.
            for record in records.chunks(RECORD).sorted_unstable_by_key(|record| record[0]) {
                self.task.decode(record, found).then_some(()).ok_or_else(impossible)?;
                if found.len() > self.most_words {
                    return Err(Stop::Unfit("it has too many survivors to hold at once"));
                }
            }
        }
        Ok(())
    }

    fn record(
        &self,
        first: u32,
        count: u32,
        probes: bool,
        suspects: &Buffer,
        out: &List,
    ) -> Result<Recording, Stop> {
        let task = self.device.upload(&self.task.uniform(first, count, probes))?;
        let own = [
            ("task", &task),
            ("suspects", suspects),
            ("survivors", &out.records),
            ("survivor_count", &out.count),
        ];
        let buffers = self.buffers.iter().map(|(name, buffer)| (*name, buffer)).chain(own).collect_vec();
        let mut recording = Recording::default();
        recording.dispatch(&self.kernel.pipeline, &buffers, [count.div_ceil(BulkKernels::THREADS), 1, 1]);
        Ok(recording)
    }
}
