//! Finding adapters, and choosing among them.

use std::fmt::{self, Display};

use itertools::Itertools;
use serde::Serialize;

use super::fault::without_panic;
use crate::error::{Result, bail};

pub const INSTALL_ADVICE: &str = if cfg!(any(windows, target_os = "macos")) {
    "update the graphics driver, or use --engine cpu"
} else {
    "install a Vulkan driver (on Debian and Ubuntu, mesa-vulkan-drivers also brings the software adapter \
     lavapipe), or use --engine cpu"
};

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    Discrete,
    Integrated,
    Virtual,
    Other,
    Software,
}

impl Display for AdapterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discrete => "discrete GPU",
            Self::Integrated => "integrated GPU",
            Self::Virtual => "virtual GPU",
            Self::Other => "unknown kind",
            Self::Software => "software",
        })
    }
}

/// The limits that kernels must be fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Limits {
    /// The largest buffer that a kernel can bind.
    pub buffer_bytes: u64,
    /// Workgroups along each dimension of a dispatch.
    pub workgroups: u32,
    /// Threads in a workgroup.
    pub threads: u32,
    /// Memory that a workgroup's threads share.
    pub workgroup_bytes: u32,
}

impl Limits {
    pub(super) fn of(limits: &wgpu::Limits) -> Self {
        Self {
            // Kernels address bytes with 32 bits.
            buffer_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31),
            workgroups: limits.max_compute_workgroups_per_dimension,
            threads: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
        }
    }
}

/// What every adapter offers.
impl Default for Limits {
    fn default() -> Self {
        Self::of(&wgpu::Limits::default())
    }
}

/// What an adapter says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Adapter {
    pub name: String,
    pub kind: AdapterKind,
    pub backend: &'static str,
    pub driver: String,
    /// The least and the greatest size of a subgroup, if kernels may use them.
    pub subgroups: Option<(u32, u32)>,
    pub limits: Limits,
}

impl Adapter {
    pub fn is_hardware(&self) -> bool {
        self.kind < AdapterKind::Other
    }

    fn describe(adapter: &wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        let subgroups = adapter.features().contains(wgpu::Features::SUBGROUP);
        Self {
            kind: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
                wgpu::DeviceType::VirtualGpu => AdapterKind::Virtual,
                wgpu::DeviceType::Other => AdapterKind::Other,
                wgpu::DeviceType::Cpu => AdapterKind::Software,
            },
            backend: info.backend.to_str(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            subgroups: subgroups.then_some((info.subgroup_min_size, info.subgroup_max_size)),
            limits: Limits::of(&adapter.limits()),
            name: info.name,
        }
    }

    /// Any part of the name, the back end or the kind selects an adapter.
    fn answers_to(&self, wanted: &str) -> bool {
        let lavapipe = if self.name.starts_with("llvmpipe") { "lavapipe" } else { "" };
        let names = format!("{} {} {} {lavapipe}", self.name, self.backend, self.kind);
        names.to_lowercase().contains(&wanted.to_lowercase())
    }
}

/// Keeps Mesa's device-selection layer, which complains where there is no display, from loading.
///
/// # Safety
///
/// It sets an environment variable, so no other thread may be running.
pub unsafe fn silence_loader() {
    if cfg!(target_os = "linux") && std::env::var_os("NODEVICE_SELECT").is_none() {
        // SAFETY: the caller has ruled out other threads.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// The adapters, best first. No device is opened.
pub fn adapters() -> Vec<Adapter> {
    enumerate().into_iter().map(|(adapter, _)| adapter).collect()
}

pub(super) fn choose(wanted: Option<&str>) -> Result<(Adapter, wgpu::Adapter)> {
    let mut all = enumerate();
    if all.is_empty() {
        bail!("no GPU adapter was found: {INSTALL_ADVICE}");
    }
    let wanted = wanted.unwrap_or_default();
    let Some(position) = all.iter().position(|(adapter, _)| adapter.answers_to(wanted)) else {
        let names = all.iter().map(|(adapter, _)| format!("{} ({})", adapter.name, adapter.backend));
        bail!("no GPU adapter matches `{wanted}`; found {}", names.format(", "));
    };
    Ok(all.swap_remove(position))
}

fn enumerate() -> Vec<(Adapter, wgpu::Adapter)> {
    let found = without_panic(|| {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        // No validation layers unless asked for, and no kernel of wgpu's to check indirect dispatches.
        descriptor.flags = wgpu::InstanceFlags::empty();
        let instance = wgpu::Instance::new(descriptor.with_env());
        pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
    });
    let found =
        found.inspect_err(|cause| tracing::info!("cannot list adapters: {cause}")).unwrap_or_default();
    let described = found.into_iter().map(|adapter| (Adapter::describe(&adapter), adapter));
    described.sorted_by_key(|(adapter, _)| (adapter.kind, adapter.subgroups.is_none())).collect()
}
