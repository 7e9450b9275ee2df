//! Work for the device as plain data, its submission, and what comes back.

use std::fmt::Display;
use std::ops::Range;
use std::sync::mpsc;

use wgpu::BufferUsages as Usage;

use super::buffer::{Buffer, Mapping};
use super::device::{Gpu, Pipeline};
use super::fault::Sabotage;
use crate::error::{Error, Result};

/// Steps that run in order, each seeing what those before it wrote.
///
/// Offsets and lengths are in bytes, and multiples of 4.
#[derive(Debug, Default)]
pub struct Recording {
    steps: Vec<Step>,
    /// Whether the next dispatch starts a compute pass even if it follows another.
    has_ended_pass: bool,
}

#[derive(Debug)]
enum Step {
    /// One compute pass.
    Dispatches(Vec<Dispatch>),
    Copy {
        from: Buffer,
        range: Range<u64>,
        to: Buffer,
        offset: u64,
    },
    Read(Buffer, Range<u64>),
}

#[derive(Debug)]
struct Dispatch {
    pipeline: Pipeline,
    buffers: Vec<(String, Buffer)>,
    grid: Grid,
}

#[derive(Debug)]
enum Grid {
    Direct([u32; 3]),
    Indirect(Buffer),
}

impl Recording {
    /// `buffers` go by their names in the WGSL. Those that the entry point does not use are ignored.
    pub fn dispatch(&mut self, pipeline: &Pipeline, buffers: &[(&str, &Buffer)], workgroups: [u32; 3]) {
        self.push_dispatch(pipeline, buffers, Grid::Direct(workgroups));
    }

    /// The workgroup counts are the first three words of `grid`, and must be within the limits.
    pub fn dispatch_indirect(&mut self, pipeline: &Pipeline, buffers: &[(&str, &Buffer)], grid: &Buffer) {
        self.push_dispatch(pipeline, buffers, Grid::Indirect(grid.clone()));
    }

    fn push_dispatch(&mut self, pipeline: &Pipeline, buffers: &[(&str, &Buffer)], grid: Grid) {
        let buffers = buffers.iter().map(|&(name, buffer)| (name.to_owned(), buffer.clone())).collect();
        let dispatch = Dispatch { pipeline: pipeline.clone(), buffers, grid };
        match self.steps.last_mut() {
            Some(Step::Dispatches(pass)) if !self.has_ended_pass => pass.push(dispatch),
            _ => self.steps.push(Step::Dispatches(vec![dispatch])),
        }
        self.has_ended_pass = false;
    }

    /// Dispatches that follow each other share a compute pass until this is called. It changes no
    /// result. Within a pass, wgpu puts a barrier before each dispatch that depends on an earlier
    /// one. Between passes it puts just one, so the dispatches after that can overlap.
    pub fn end_pass(&mut self) {
        self.has_ended_pass = true;
    }

    /// The buffers must differ.
    pub fn copy(&mut self, from: &Buffer, range: Range<u64>, to: &Buffer, offset: u64) {
        self.steps.push(Step::Copy { from: from.clone(), range, to: to.clone(), offset });
    }

    /// Brings a range back to the host. Returns its position among what [`Pending::wait`] gives.
    pub fn read(&mut self, buffer: &Buffer, range: Range<u64>) -> usize {
        self.steps.push(Step::Read(buffer.clone(), range));
        self.read_lengths().count() - 1
    }

    fn read_lengths(&self) -> impl Iterator<Item = u64> {
        self.steps.iter().filter_map(|step| match step {
            Step::Read(_, range) => Some(range.end - range.start),
            _ => None,
        })
    }
}

/// Work that the device may still be doing.
#[derive(Debug)]
pub struct Pending {
    gpu: Gpu,
    lengths: Vec<u64>,
    readback: Mapping,
}

impl Gpu {
    /// Starts the work and returns at once. Submissions run in order.
    pub fn submit(&self, recording: Recording) -> Result<Pending> {
        let bytes = recording.read_lengths().sum();
        self.try_submit(recording)?.ok_or_else(|| self.out_of_memory(bytes))
    }

    /// Does nothing, and gives `None`, if there is no room for what the work reads back.
    pub fn try_submit(&self, recording: Recording) -> Result<Option<Pending>> {
        let lengths: Vec<u64> = recording.read_lengths().collect();
        let bytes = lengths.iter().sum::<u64>().max(4);
        let readback = self.allocate(bytes, Usage::MAP_READ | Usage::COPY_DST)?;
        let Some(readback) = readback else { return Ok(None) };
        let readback = self.submit_and_map(&recording, readback, wgpu::MapMode::Read)?;
        Ok(Some(Pending { gpu: self.clone(), lengths, readback }))
    }

    /// The recording's reads, if it has any, go to `buffer`.
    pub(super) fn submit_and_map(
        &self,
        recording: &Recording,
        buffer: wgpu::Buffer,
        mode: wgpu::MapMode,
    ) -> Result<Mapping> {
        self.count(|counts| counts.submissions += 1);
        let commands = self.0.faults.guard(|| self.encode(recording, &buffer))??;
        let (sender, mapped) = mpsc::channel();
        let submission = self.0.faults.guard(|| {
            let submission = self.0.queue.submit([commands]);
            buffer.map_async(mode, .., move |outcome| drop(sender.send(outcome)));
            if self.sabotage() == Some(Sabotage::LostDevice) {
                self.0.device.destroy();
                // A real loss is reported at once, but this one only when the queue has drained.
                _ = self.0.device.poll(wgpu::PollType::wait_indefinitely());
            }
            submission
        })?;
        Ok(Mapping { buffer, submission, mapped })
    }

    /// Waits for the mapping's submission, but not for later ones.
    pub(super) fn wait_for(&self, Mapping { buffer, submission, mapped }: Mapping) -> Result<wgpu::Buffer> {
        // A wait for a later submission has often mapped it already.
        let outcome = match mapped.try_recv() {
            Ok(outcome) => outcome,
            Err(_) => {
                self.count(|counts| counts.waits += 1);
                let wait = wgpu::PollType::Wait { submission_index: submission, timeout: None };
                self.0.faults.guard(|| self.0.device.poll(wait))?.map_err(|cause| self.lost(cause))?;
                // Another thread's wait may be the one that runs the callback.
                mapped.recv().map_err(|cause| self.lost(cause))?
            }
        };
        outcome.map(|()| buffer).map_err(|cause| self.lost(cause))
    }

    fn lost(&self, cause: impl Display) -> Error {
        self.0.faults.record(format!("the device was lost: {cause}"))
    }

    fn encode(&self, recording: &Recording, readback: &wgpu::Buffer) -> Result<wgpu::CommandBuffer> {
        let mut encoder = self.0.device.create_command_encoder(&Default::default());
        let mut read = 0;
        for step in &recording.steps {
            match step {
                Step::Dispatches(dispatches) => {
                    self.count(|counts| counts.compute_passes += 1);
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    for Dispatch { pipeline, buffers, grid } in dispatches {
                        pass.set_pipeline(&pipeline.compiled);
                        pass.set_bind_group(0, &self.bind(pipeline, buffers)?, &[]);
                        match *grid {
                            Grid::Direct([x, y, z]) => pass.dispatch_workgroups(x, y, z),
                            Grid::Indirect(ref grid) => pass.dispatch_workgroups_indirect(&grid.0, 0),
                        }
                    }
                }
                Step::Copy { from, range, to, offset } => {
                    encoder.copy_buffer_to_buffer(
                        &from.0,
                        range.start,
                        &to.0,
                        *offset,
                        range.end - range.start,
                    );
                }
                Step::Read(from, range) => {
                    encoder.copy_buffer_to_buffer(
                        &from.0,
                        range.start,
                        readback,
                        read,
                        range.end - range.start,
                    );
                    read += range.end - range.start;
                }
            }
        }
        Ok(encoder.finish())
    }

    fn bind(&self, pipeline: &Pipeline, buffers: &[(String, Buffer)]) -> Result<wgpu::BindGroup> {
        let entries = pipeline.bindings.iter().map(|(wanted, binding)| {
            let found = buffers.iter().find(|(name, _)| name == wanted);
            let (_, buffer) =
                found.ok_or_else(|| Error::new(format!("a kernel lacks its buffer {wanted}")))?;
            Ok(wgpu::BindGroupEntry { binding: *binding, resource: buffer.0.as_entire_binding() })
        });
        let entries = &entries.collect::<Result<Vec<_>>>()?;
        let layout = &pipeline.compiled.get_bind_group_layout(0);
        Ok(self.0.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }))
    }
}

impl Pending {
    /// Waits for this submission, but not for later ones. Returns the words of each read.
    pub fn wait(self) -> Result<Vec<Vec<u32>>> {
        let Self { gpu, lengths, readback } = self;
        let readback = gpu.wait_for(readback)?;
        let view = gpu.0.faults.guard(|| readback.get_mapped_range(..))?.map_err(|cause| gpu.lost(cause))?;
        let mut rest = &view[..];
        let take = |length: u64| {
            let bytes;
            (bytes, rest) = rest.split_at(length as usize);
            bytemuck::pod_collect_to_vec(bytes)
        };
        Ok(lengths.into_iter().map(take).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::Options;
    use crate::wgsl::Shader;

    const DOUBLE: &str = "
        @group(0) @binding(3) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { words[id.x] *= 2u; }";

    fn double(gpu: &Gpu, name: &str, workgroups: u32) -> Result<Vec<Vec<u32>>> {
        let pipeline = gpu.pipeline(&Shader::new("double", DOUBLE)?, "main")?;
        let words = gpu.upload(&[1, 0, 0, 0, 2, 0, 0, 0, 3])?;
        let mut recording = Recording::default();
        recording.read(&words, 4..8);
        recording.dispatch(&pipeline, &[(name, &words)], [workgroups, 1, 1]);
        recording.read(&words, 0..16);
        gpu.submit(recording)?.wait()
    }

    #[test]
    fn steps_run_in_order_and_misuse_is_an_error() {
        let gpu = Gpu::open(None).unwrap();
        assert_eq!(double(&gpu, "words", 3).unwrap(), [vec![2], vec![2, 4, 6, 0]]);
        assert!(double(&gpu, "other", 3).unwrap_err().to_string().contains("lacks its buffer words"));
        assert!(double(&gpu, "words", u32::MAX).unwrap_err().to_string().contains("failed"));
    }

    #[test]
    fn a_lost_device_is_an_error() {
        let options = Options { sabotage: Some(Sabotage::LostDevice), ..Options::default() };
        let error = double(&Gpu::open_with(None, options).unwrap(), "words", 3).unwrap_err();
        assert!(error.to_string().contains("the device was lost"), "{error}");
    }
}
