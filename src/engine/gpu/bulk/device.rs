//! The device as these kernels use it, where a lack of room only leaves the work to the CPU.

use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytemuck::Pod;
use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::gpu::{Buffer, Gpu, Pending, Pipeline, Recording, Sabotage};
use crate::wgsl::{BulkKernels, Shader};

/// Why the device gives no answer.
#[derive(Clone, Debug)]
pub enum Stop {
    /// The CPU can do the work instead.
    Unfit(&'static str),
    Fault(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

impl Stop {
    /// For a caller that insists on the device.
    pub fn into_error(self) -> Error {
        match self {
            Self::Unfit(reason) => Error::new(reason),
            Self::Fault(error) => error,
        }
    }
}

const NO_ROOM: Stop = Stop::Unfit("the device has no room");

pub struct Device {
    gpu: Gpu,
    pub kernels: BulkKernels,
}

pub struct Kernel {
    name: String,
    pub pipeline: Pipeline,
    /// Whether it has got a planted case right.
    is_trusted: AtomicBool,
}

/// Makes each value once. Different ones are made side by side.
pub struct Cache<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(make).clone()
    }
}

impl Kernel {
    pub fn is_trusted(&self) -> bool {
        self.is_trusted.load(Relaxed)
    }
}

impl Device {
    pub fn new(gpu: Gpu) -> Self {
        let wrong = gpu.sabotage() == Some(Sabotage::WrongKernel);
        Self { kernels: BulkKernels { subgroups: gpu.has_subgroups(), wrong }, gpu }
    }

    pub fn compile(&self, shader: Result<Shader>) -> Result<Kernel> {
        let shader = shader?;
        tracing::debug!("compiling {}", shader.name);
        let pipeline = self.gpu.pipeline(&shader, "main")?;
        Ok(Kernel { name: shader.name, pipeline, is_trusted: false.into() })
    }

    /// Takes the outcome of a planted case that these kernels ran.
    pub fn judge(&self, kernels: &[&Kernel], is_right: bool) -> Result<()> {
        if is_right {
            kernels.iter().for_each(|kernel| kernel.is_trusted.store(true, Relaxed));
            return Ok(());
        }
        let suspect = kernels.iter().find(|kernel| !kernel.is_trusted()).or(kernels.first());
        let name = suspect.map_or("", |kernel| &kernel.name);
        Err(self.distrust(&format!("gave a wrong answer on a planted case in kernel {name}")))
    }

    pub fn distrust(&self, fault: &str) -> Error {
        Error::new(format!(
            "the GPU ({}) {fault}, so its driver cannot be trusted; use --engine cpu, and report what \
             `mangrove doctor` prints",
            self.gpu.name()
        ))
    }

    pub fn upload<T: Pod>(&self, items: &[T]) -> Result<Buffer, Stop> {
        let bytes: &[u8] = bytemuck::cast_slice(items);
        let buffer = self.zeros(bytes.len().div_ceil(4))?;
        self.gpu.write(&buffer, 0, bytes)?;
        Ok(buffer)
    }

    pub fn zeros(&self, words: usize) -> Result<Buffer, Stop> {
        // A binding must hold one item of its array, even if none is read.
        let bytes = (4 * words as u64).max(32).next_multiple_of(16);
        if bytes > self.gpu.limits().buffer_bytes {
            return Err(NO_ROOM);
        }
        self.gpu.try_buffer(bytes)?.ok_or(NO_ROOM)
    }

    pub fn submit(&self, recording: Recording) -> Result<Pending, Stop> {
        self.gpu.try_submit(recording)?.ok_or(NO_ROOM)
    }

    /// Workgroups for at least so many threads.
    pub fn grid(&self, threads: usize) -> [u32; 3] {
        let groups = threads.div_ceil(BulkKernels::THREADS as usize).max(1) as u32;
        let rows = groups.div_ceil(self.most_workgroups());
        [groups.div_ceil(rows), rows, 1]
    }

    /// In one dimension.
    pub fn most_workgroups(&self) -> u32 {
        self.gpu.limits().workgroups
    }
}
