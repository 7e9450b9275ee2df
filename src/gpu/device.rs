//! An open device, and the buffers and pipelines that it makes.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use wgpu::BufferUsages as Usage;

use super::adapter::{self, Adapter, Limits};
use super::buffer::{Buffer, Ring};
use super::fault::{Faults, Sabotage, without_panic};
use super::memory;
use super::page::Cache;
use super::pipeline_cache::{PipelineCache, cache_folder};
use crate::audit;
use crate::error::{Error, Result, bail};
use crate::wgsl::Shader;

/// Ways to make a device lesser than it is, for tests and bug reports.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub no_subgroups: bool,
    /// Keep to these, and to wgpu's defaults for all others.
    pub limits: Option<Limits>,
    pub sabotage: Option<Sabotage>,
    /// Whether kernels also get the work that the CPU would finish before they had started.
    pub small_work: bool,
}

impl Options {
    /// Reads `MANGROVE_GPU`, a list of words with commas between.
    pub fn from_environment() -> Result<Self> {
        let mut options = Self::default();
        let words = std::env::var_os("MANGROVE_GPU").unwrap_or_default();
        for word in words.to_string_lossy().split(',').map(str::trim) {
            match word {
                "" => {}
                "no-subgroups" => options.no_subgroups = true,
                "small-work" => options.small_work = true,
                "default-limits" => options.limits = Some(Limits::default()),
                "scarce-memory" => options.sabotage = Some(Sabotage::OutOfMemory(1 << 20)),
                "lost-device" => options.sabotage = Some(Sabotage::LostDevice),
                "wrong-kernel" => options.sabotage = Some(Sabotage::WrongKernel),
                _ => bail!(
                    "MANGROVE_GPU holds `{word}`; it takes no-subgroups, default-limits, small-work, \
                     scarce-memory, lost-device and wrong-kernel"
                ),
            }
        }
        Ok(options)
    }
}

/// A device. Clones share it, with its pipelines and columns.
#[derive(Clone, Debug)]
pub struct Gpu(pub(super) Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub faults: Faults,
    pub columns: Mutex<Cache>,
    pub ring: Mutex<Ring>,
    adapter: Adapter,
    sabotage: Option<Sabotage>,
    small_work: bool,
    /// Of the device's memory when it was opened, if the driver tells.
    free_bytes: Option<u64>,
    /// By source and entry point.
    pipelines: Mutex<HashMap<(String, String), Compilation>>,
    pipeline_cache: Option<PipelineCache>,
    counts: Mutex<Counts>,
}

/// One thread does it, and any other that wants the same pipeline waits.
type Compilation = Arc<OnceLock<Result<Pipeline>>>;

impl Drop for Shared {
    fn drop(&mut self) {
        tracing::debug!("closing the GPU after {:?}", lock(&self.counts));
        if let Some(cache) = self.pipeline_cache.as_ref().filter(|_| !lock(&self.pipelines).is_empty()) {
            // What a driver compiled before it failed is not worth keeping.
            _ = self.faults.guard(|| cache.save());
        }
    }
}

/// What the host has asked of a device. Each costs about the same on any amount of data, and so
/// matters more the faster the device is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub submissions: u64,
    pub compute_passes: u64,
    /// For work that was not yet known to be done.
    pub waits: u64,
    pub staging_buffers: u64,
    pub page_buffers: u64,
}

/// An entry point, compiled.
#[derive(Clone, Debug)]
pub struct Pipeline {
    pub(super) compiled: wgpu::ComputePipeline,
    pub(super) bindings: Arc<[(String, u32)]>,
}

impl Gpu {
    /// Opens the best adapter, or the best whose name, back end or kind holds `adapter`.
    pub fn open(adapter: Option<&str>) -> Result<Self> {
        let options = Options::from_environment()?;
        let folder = cache_folder().filter(|_| options.sabotage.is_none());
        Self::open_in(adapter, options, folder.as_deref())
    }

    /// It keeps nothing on disk.
    #[cfg(any(test, feature = "unstable"))]
    pub fn open_with(adapter: Option<&str>, options: Options) -> Result<Self> {
        Self::open_in(adapter, options, None)
    }

    fn open_in(adapter: Option<&str>, options: Options, cache_folder: Option<&Path>) -> Result<Self> {
        let (mut adapter, handle) = adapter::choose(adapter)?;
        let mut required_limits = handle.limits();
        if let Some(limits) = options.limits {
            required_limits = wgpu::Limits {
                max_storage_buffer_binding_size: limits.buffer_bytes,
                max_compute_workgroups_per_dimension: limits.workgroups,
                max_compute_invocations_per_workgroup: limits.threads,
                max_compute_workgroup_storage_size: limits.workgroup_bytes,
                ..Default::default()
            }
            .or_worse_values_from(&required_limits);
        }
        adapter.limits = Limits::of(&required_limits);
        adapter.subgroups = adapter.subgroups.filter(|_| !options.no_subgroups);
        let mut required_features = handle.features() & wgpu::Features::PIPELINE_CACHE;
        required_features.set(wgpu::Features::SUBGROUP, adapter.subgroups.is_some());
        let descriptor = wgpu::DeviceDescriptor {
            required_features,
            required_limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = without_panic(|| pollster::block_on(handle.request_device(&descriptor)))
            .and_then(|opened| opened.map_err(|cause| cause.to_string()))
            .map_err(|cause| Error::new(format!("cannot open the GPU ({}): {cause}", adapter.name)))?;
        tracing::info!("opened {} ({}, {}, {})", adapter.name, adapter.kind, adapter.backend, adapter.driver);
        let faults = Faults::watch(&device, &adapter.name);
        let free_bytes = faults.guard(|| memory::free_bytes(&handle))?;
        let pipeline_cache = faults.guard(|| PipelineCache::open(&device, &adapter, cache_folder?))?;
        Ok(Self(Arc::new(Shared {
            faults,
            device,
            queue,
            columns: Mutex::default(),
            ring: Mutex::default(),
            adapter,
            sabotage: options.sabotage,
            small_work: options.small_work,
            free_bytes,
            pipelines: Mutex::default(),
            pipeline_cache,
            counts: Mutex::default(),
        })))
    }

    /// The adapter, with the features and limits that the device was opened with.
    pub fn adapter(&self) -> &Adapter {
        &self.0.adapter
    }

    pub fn name(&self) -> &str {
        &self.adapter().name
    }

    pub fn is_software(&self) -> bool {
        !self.adapter().is_hardware()
    }

    pub fn has_subgroups(&self) -> bool {
        self.adapter().subgroups.is_some()
    }

    pub fn limits(&self) -> Limits {
        self.adapter().limits
    }

    pub fn takes_small_work(&self) -> bool {
        self.0.small_work
    }

    pub fn sabotage(&self) -> Option<Sabotage> {
        self.0.sabotage
    }

    /// The bytes that a job may hold on the device, if it may hold `host_budget` on the host.
    pub fn budget(&self, host_budget: u64) -> u64 {
        memory::budget(self.adapter().kind, self.0.free_bytes, host_budget)
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut lock(&self.0.counts));
    }

    /// Those since the last call.
    #[cfg(test)]
    pub fn take_counts(&self) -> Counts {
        std::mem::take(&mut lock(&self.0.counts))
    }

    /// Compiles an entry point, once per device. Its buffers must be in group 0. Threads may compile
    /// side by side.
    pub fn pipeline(&self, shader: &Shader, entry: &str) -> Result<Pipeline> {
        let key = (shader.source.clone(), entry.to_owned());
        let compilation = lock(&self.0.pipelines).entry(key).or_default().clone();
        compilation.get_or_init(|| self.compile(shader, entry)).clone()
    }

    fn compile(&self, shader: &Shader, entry: &str) -> Result<Pipeline> {
        audit::check_barriers(&shader.module, &shader.source)?;
        let bindings = shader.bindings(entry)?.into();
        let compiled = self.0.faults.guard(|| {
            let label = Some(shader.name.as_str());
            let source = wgpu::ShaderSource::Wgsl(shader.source.as_str().into());
            // Counters that bound loops only guard against hostile shaders, and slow ours.
            let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..Default::default() };
            let descriptor = wgpu::ShaderModuleDescriptor { label, source };
            // SAFETY: bounds checks stay on, and every loop in our kernels ends.
            let module = unsafe { self.0.device.create_shader_module_trusted(descriptor, checks) };
            self.0.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &module,
                entry_point: Some(entry),
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: shader.needs_zeroing,
                    ..Default::default()
                },
                cache: self.0.pipeline_cache.as_ref().map(|cache| &cache.handle),
            })
        })?;
        Ok(Pipeline { compiled, bindings })
    }

    /// At least `bytes` of zeros, or `None` if the device has no room for them.
    pub fn try_buffer(&self, bytes: u64) -> Result<Option<Buffer>> {
        let usage = Usage::STORAGE | Usage::UNIFORM | Usage::INDIRECT | Usage::COPY_SRC | Usage::COPY_DST;
        // An empty binding is invalid, and one of vec4s needs a whole one.
        Ok(self.allocate(bytes.max(1).next_multiple_of(16), usage)?.map(Buffer))
    }

    /// At least `bytes` of zeros.
    pub fn buffer(&self, bytes: u64) -> Result<Buffer> {
        self.try_buffer(bytes)?.ok_or_else(|| self.out_of_memory(bytes))
    }

    /// A new buffer that holds `bytes`, then zeros, or `None` if the device has no room for it.
    pub fn try_upload(&self, bytes: &[u8]) -> Result<Option<Buffer>> {
        let buffer = self.try_buffer(bytes.len() as u64)?;
        buffer.map(|buffer| self.write(&buffer, 0, bytes).map(|()| buffer)).transpose()
    }

    /// A new buffer that holds `bytes`, then zeros.
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        self.try_upload(bytes)?.ok_or_else(|| self.out_of_memory(bytes.len() as u64))
    }

    /// Takes effect after all that was submitted, and before the next submission. `offset` is a
    /// multiple of 4, and `bytes` are padded to one with zeros.
    pub fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        let (words, rest) = bytes.split_at(bytes.len() & !3);
        self.0.faults.guard(|| {
            self.0.queue.write_buffer(&buffer.0, offset, words);
            if !rest.is_empty() {
                let mut last = [0; 4];
                last[..rest.len()].copy_from_slice(rest);
                self.0.queue.write_buffer(&buffer.0, offset + words.len() as u64, &last);
            }
        })
    }

    pub fn out_of_memory(&self, bytes: u64) -> Error {
        let name = self.name();
        Error::new(format!(
            "the GPU ({name}) has no room for {bytes} more bytes; --engine cpu does without it"
        ))
    }

    /// A buffer that the host writes comes mapped.
    pub(super) fn allocate(&self, size: u64, usage: Usage) -> Result<Option<wgpu::Buffer>> {
        if matches!(self.sabotage(), Some(Sabotage::OutOfMemory(most)) if size > most) {
            return Ok(None);
        }
        let mapped_at_creation = usage.contains(Usage::MAP_WRITE);
        self.0.faults.guard(|| {
            let scope = self.0.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
            let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation };
            let buffer = self.0.device.create_buffer(&descriptor);
            pollster::block_on(scope.pop()).is_none().then_some(buffer)
        })
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
