//! An open device, and the buffers and pipelines that it makes.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use wgpu::BufferUsages as Usage;

use super::adapter::{self, Adapter, Limits};
use super::columns::Cache;
use super::fault::{Faults, Sabotage, without_panic};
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
                "default-limits" => options.limits = Some(Limits::default()),
                "scarce-memory" => options.sabotage = Some(Sabotage::OutOfMemory(1 << 20)),
                "lost-device" => options.sabotage = Some(Sabotage::LostDevice),
                "wrong-kernel" => options.sabotage = Some(Sabotage::WrongKernel),
                _ => bail!(
                    "MANGROVE_GPU holds `{word}`; it takes no-subgroups, default-limits, scarce-memory, \
                     lost-device and wrong-kernel"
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
    adapter: Adapter,
    sabotage: Option<Sabotage>,
    /// By source and entry point.
    pipelines: Mutex<HashMap<(String, String), Pipeline>>,
}

/// Device memory, zero at first, that a kernel can bind in any way. Clones share it.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer(pub(super) wgpu::Buffer);

impl Buffer {
    pub fn size(&self) -> u64 {
        self.0.size()
    }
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
        Self::open_with(adapter, Options::from_environment()?)
    }

    pub fn open_with(adapter: Option<&str>, options: Options) -> Result<Self> {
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
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter
                .subgroups
                .map_or(wgpu::Features::empty(), |_| wgpu::Features::SUBGROUP),
            required_limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = without_panic(|| pollster::block_on(handle.request_device(&descriptor)))
            .and_then(|opened| opened.map_err(|cause| cause.to_string()))
            .map_err(|cause| Error::new(format!("cannot open the GPU ({}): {cause}", adapter.name)))?;
        tracing::info!("opened {} ({}, {}, {})", adapter.name, adapter.kind, adapter.backend, adapter.driver);
        Ok(Self(Arc::new(Shared {
            faults: Faults::watch(&device, &adapter.name),
            device,
            queue,
            columns: Mutex::default(),
            adapter,
            sabotage: options.sabotage,
            pipelines: Mutex::default(),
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

    pub fn sabotage(&self) -> Option<Sabotage> {
        self.0.sabotage
    }

    /// Compiles an entry point, once per device. Its buffers must be in group 0.
    pub fn pipeline(&self, shader: &Shader, entry: &str) -> Result<Pipeline> {
        let key = (shader.source.clone(), entry.to_owned());
        if let Some(pipeline) = lock(&self.0.pipelines).get(&key) {
            return Ok(pipeline.clone());
        }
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
                cache: None,
            })
        })?;
        Ok(lock(&self.0.pipelines).entry(key).or_insert(Pipeline { compiled, bindings }).clone())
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
