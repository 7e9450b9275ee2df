//! The device as one file's parsing uses it: buffers, checked submissions, and their times.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::kernels::{self, Job, Status, finding};
use super::resident::Resident;
use super::{GpuParser, Stop};
use crate::error::{Error, Result};
use crate::gpu::{Buffer, Gpu, Pending, Recording};
use crate::read::Reader;
use crate::read::table::Body;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Read,
    Upload,
    Count,
    PrefixSum,
    /// With reading the values back.
    Convert,
    /// The host's making of columns.
    Columns,
    /// Packing them for the engine.
    Keep,
}

pub type Times = BTreeMap<Stage, Duration>;

/// A buffer that is used again once its last holder lets go. It may hold anything at first.
pub type Scratch = Arc<Buffer>;

pub struct Session<'a> {
    pub gpu: &'a Gpu,
    pub reader: &'a Reader<'a>,
    pub body: &'a Body<'a>,
    pub job: Job,
    pub passage_bytes: usize,
    pub resident: Resident,
    pub times: Times,
    overlap: bool,
    pool: Vec<Scratch>,
}

/// A kernel that was started.
pub struct Started {
    stage: Stage,
    workgroups: u32,
    work: Work,
}

enum Work {
    Pending(Pending),
    Done(Vec<Vec<u32>>),
}

/// One dispatch, between what prepares it and the reading of its results.
pub struct Dispatch<'a> {
    pub stage: Stage,
    pub entry: &'a str,
    pub workgroups: usize,
    pub job: Job,
    pub status: &'a Buffer,
    pub buffers: &'a [(&'a str, &'a Buffer)],
    /// Each buffer to bring back, with a length in words.
    pub reads: &'a [(&'a Buffer, usize)],
}

impl<'a> Session<'a> {
    pub fn new(parser: &'a GpuParser, reader: &'a Reader, body: &'a Body, passage_bytes: usize) -> Self {
        Self {
            gpu: &parser.gpu,
            reader,
            body,
            job: Job::new(body.layout, body.notation),
            passage_bytes,
            resident: Resident::new(parser.resident_bytes),
            times: Times::new(),
            overlap: parser.overlap,
            pool: Vec::new(),
        }
    }

    pub fn timed<T>(&mut self, stage: Stage, work: impl FnOnce(&mut Self) -> T) -> T {
        let start = Instant::now();
        let outcome = work(self);
        *self.times.entry(stage).or_default() += start.elapsed();
        outcome
    }

    /// Repeats `attempt`, which must resume where it stopped, with ever shorter passages while the
    /// device lacks room.
    pub fn shrinking<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        loop {
            match attempt(self) {
                Err(Stop::NoRoom) if self.passage_bytes > kernels::TILE_BYTES / 16 => {
                    self.passage_bytes /= 2;
                    self.pool.clear();
                    self.resident.give_up(self.gpu);
                    tracing::info!(
                        "the device is full, so text goes up {} bytes at a time",
                        self.passage_bytes
                    );
                }
                outcome => return outcome,
            }
        }
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer, Stop> {
        if bytes as u64 > self.gpu.limits().buffer_bytes {
            return Err(Stop::NoRoom);
        }
        self.gpu.try_buffer(bytes as u64)?.ok_or(Stop::NoRoom)
    }

    pub fn scratch(&mut self, bytes: usize) -> Result<Scratch, Stop> {
        // Sizes come in steps, so that the next passage finds what it needs.
        let bytes = bytes.next_multiple_of((bytes.next_power_of_two() / 4).max(256));
        let is_free = |buffer: &Scratch| Arc::strong_count(buffer) == 1;
        let fitting =
            |buffer: &&Scratch| is_free(buffer) && (bytes..2 * bytes).contains(&(buffer.size() as usize));
        if let Some(buffer) = self.pool.iter().find(fitting) {
            return Ok(buffer.clone());
        }
        if self.pool.iter().filter(|buffer| is_free(buffer)).count() > 16 {
            self.pool.retain(|buffer| !is_free(buffer));
        }
        let buffer = Arc::new(self.buffer(bytes)?);
        self.pool.push(buffer.clone());
        Ok(buffer)
    }

    pub fn upload(&mut self, bytes: &[u8]) -> Result<Scratch, Stop> {
        let buffer = self.scratch(bytes.len())?;
        self.gpu.write(&buffer, 0, bytes)?;
        Ok(buffer)
    }

    pub fn upload_text(&mut self, bytes: &[u8]) -> Result<Scratch, Stop> {
        self.timed(Stage::Upload, |session| {
            let buffer = session.upload(bytes)?;
            if !session.overlap {
                session.submit(Recording::default())?.wait()?;
            }
            Ok(buffer)
        })
    }

    fn submit(&self, recording: Recording) -> Result<Pending, Stop> {
        self.gpu.try_submit(recording)?.ok_or(Stop::NoRoom)
    }

    /// Adds a dispatch to `recording`, and starts it all.
    pub fn start(&mut self, mut recording: Recording, dispatch: Dispatch) -> Result<Started, Stop> {
        let Dispatch { stage, entry, workgroups, job, status, buffers, reads } = dispatch;
        let workgroups = workgroups as u32;
        self.timed(stage, |session| {
            let pipeline = session.gpu.pipeline(kernels::shader()?, entry)?;
            let job = session.upload(bytemuck::bytes_of(&job))?;
            session.gpu.write(status, 0, &[0; size_of::<Status>()])?;
            recording.dispatch(
                &pipeline,
                &[&[("parameters", &*job), ("status", status)], buffers].concat(),
                [workgroups, 1, 1],
            );
            for (buffer, words) in reads {
                recording.read(buffer, 0..4 * *words as u64);
            }
            recording.read(status, 0..size_of::<Status>() as u64);
            let pending = session.submit(recording)?;
            let work = if session.overlap { Work::Pending(pending) } else { Work::Done(pending.wait()?) };
            Ok(Started { stage, workgroups, work })
        })
    }

    /// The status and the reads of a kernel, if each of its workgroups proved that it finished.
    pub fn finish(&mut self, started: Started) -> Result<(Status, Vec<Vec<u32>>)> {
        let mut reads = match started.work {
            Work::Pending(pending) => self.timed(started.stage, |_| pending.wait())?,
            Work::Done(reads) => reads,
        };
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
