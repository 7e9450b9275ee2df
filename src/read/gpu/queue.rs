//! The device as one file's parsing uses it, from any thread: buffers, checked submissions, and their times.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::kernels::{self, Job, Status, finding};
use super::stop::Stop;
use crate::error::{Error, Result};
use crate::gpu::{Buffer, Gpu, Pending, Recording};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// With the host's census of the text.
    Read,
    Upload,
    Count,
    PrefixSum,
    Convert,
    /// With narrowing the values first.
    ReadBack,
    /// The host's making of columns.
    Columns,
    /// Packing them for the engine.
    Keep,
}

pub type Times = BTreeMap<Stage, Duration>;

/// A buffer that is used again once its last holder lets go. It may hold anything at first.
pub type Scratch = Arc<Buffer>;

pub struct Queue {
    pub gpu: Gpu,
    /// If not, each step is waited for, so that its time is its own.
    overlap: bool,
    pool: Mutex<Vec<Scratch>>,
    /// Host memory for text, which is slow to touch for the first time.
    spare_bytes: Mutex<Vec<Vec<u8>>>,
    times: Mutex<Times>,
}

/// Kernels that share their parameters and their status, and go to the device together.
pub struct Submission<'a> {
    queue: &'a Queue,
    pub recording: Recording,
    job: Scratch,
    status: Scratch,
    workgroups: u32,
}

/// A submission that the device may still be working on.
pub struct Started {
    stage: Stage,
    workgroups: u32,
    pending: Pending,
}

impl Queue {
    pub fn new(gpu: &Gpu, overlap: bool) -> Self {
        Self {
            gpu: gpu.clone(),
            overlap,
            pool: Mutex::default(),
            spare_bytes: Mutex::default(),
            times: Mutex::default(),
        }
    }

    pub fn timed<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        *lock(&self.times).entry(stage).or_default() += start.elapsed();
        outcome
    }

    /// What each stage took, summed over the threads.
    pub fn times(&self) -> Times {
        lock(&self.times).clone()
    }

    /// Host memory that holds what it held when it was recycled, or else nothing.
    pub fn spare_bytes(&self) -> Vec<u8> {
        lock(&self.spare_bytes).pop().unwrap_or_default()
    }

    pub fn recycle(&self, bytes: Vec<u8>) {
        lock(&self.spare_bytes).push(bytes);
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer, Stop> {
        if bytes as u64 > self.gpu.limits().buffer_bytes {
            return Err(Stop::NoRoom);
        }
        self.gpu.try_buffer(bytes as u64)?.ok_or(Stop::NoRoom)
    }

    pub fn scratch(&self, bytes: usize) -> Result<Scratch, Stop> {
        // Sizes come in steps, so that the next passage finds what it needs.
        let bytes = bytes.next_multiple_of((bytes.next_power_of_two() / 4).max(256));
        let is_free = |buffer: &Scratch| Arc::strong_count(buffer) == 1;
        let fitting =
            |buffer: &&Scratch| is_free(buffer) && (bytes..2 * bytes).contains(&(buffer.size() as usize));
        let mut pool = lock(&self.pool);
        if let Some(buffer) = pool.iter().find(fitting) {
            return Ok(buffer.clone());
        }
        if pool.iter().filter(|buffer| is_free(buffer)).count() > 16 {
            pool.retain(|buffer| !is_free(buffer));
        }
        let buffer = Arc::new(self.buffer(bytes)?);
        pool.push(buffer.clone());
        Ok(buffer)
    }

    pub fn free_scratch(&self) {
        lock(&self.pool).clear();
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<Scratch, Stop> {
        let buffer = self.scratch(bytes.len())?;
        self.gpu.write(&buffer, 0, bytes)?;
        Ok(buffer)
    }

    pub fn upload_text(&self, bytes: &[u8]) -> Result<Scratch, Stop> {
        self.timed(Stage::Upload, || {
            let buffer = self.upload(bytes)?;
            if !self.overlap {
                self.submit(Recording::default())?.wait()?;
            }
            Ok(buffer)
        })
    }

    fn submit(&self, recording: Recording) -> Result<Pending, Stop> {
        self.gpu.try_submit(recording)?.ok_or(Stop::NoRoom)
    }

    /// Begins a submission. It clears the [`Status`] that `status` starts with, and leaves the rest.
    pub fn begin(&self, job: Job, status: Scratch) -> Result<Submission<'_>, Stop> {
        let job = self.upload(bytemuck::bytes_of(&job))?;
        self.gpu.write(&status, 0, &[0; size_of::<Status>()])?;
        Ok(Submission { queue: self, recording: Recording::default(), job, status, workgroups: 0 })
    }

    /// The status and the reads of a submission, if each of its workgroups proved that it finished.
    pub fn finish(&self, started: Started) -> Result<(Status, Vec<Vec<u32>>)> {
        let mut reads = self.timed(started.stage, || started.pending.wait())?;
        match reads.pop().as_deref().map(bytemuck::cast_slice::<_, Status>) {
            Some(&[status])
                if status.workgroups == started.workgroups && status.findings & finding::UNFINISHED == 0 =>
            {
                Ok((status, reads))
            }
            _ => Err(self.distrust("left a kernel unfinished")),
        }
    }

    pub fn distrust(&self, what: &str) -> Error {
        Error::new(format!(
            "the GPU ({}) {what} while parsing; --parser cpu does without it",
            self.gpu.name()
        ))
    }
}

impl Submission<'_> {
    /// Adds a kernel. The caller holds any scratch among `buffers` until [`Self::start`].
    pub fn dispatch(
        &mut self,
        stage: Stage,
        entry: &str,
        workgroups: usize,
        buffers: &[(&str, &Buffer)],
    ) -> Result<(), Stop> {
        let queue = self.queue;
        if workgroups > queue.gpu.limits().workgroups as usize {
            return Err(Stop::NoRoom);
        }
        let pipeline = queue.gpu.pipeline(kernels::shader()?, entry)?;
        let buffers = [&[("parameters", &*self.job), ("status", &*self.status)], buffers].concat();
        self.recording.dispatch(&pipeline, &buffers, [workgroups as u32, 1, 1]);
        self.workgroups += workgroups as u32;
        if !queue.overlap {
            let recording = std::mem::take(&mut self.recording);
            queue.timed(stage, || Ok::<_, Stop>(queue.submit(recording)?.wait()?))?;
        }
        Ok(())
    }

    /// Starts the kernels, and then the reading back of so many words of each buffer.
    pub fn start(mut self, stage: Stage, reads: &[(&Buffer, usize)]) -> Result<Started, Stop> {
        for (buffer, words) in reads {
            self.recording.read(buffer, 0..4 * *words as u64);
        }
        self.recording.read(&self.status, 0..size_of::<Status>() as u64);
        let pending = self.queue.timed(stage, || self.queue.submit(self.recording))?;
        Ok(Started { stage, workgroups: self.workgroups, pending })
    }
}

/// What these locks guard is sound at every step, so a panic elsewhere cannot spoil it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
