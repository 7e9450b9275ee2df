//! How much of an adapter's memory a job may use. wgpu does not tell, so the driver is asked.

use super::adapter::AdapterKind;

/// For a card whose driver does not tell. A refused allocation corrects the guess.
const ASSUMED_BYTES: u64 = 2 << 30;

/// `free` is what the driver reports, and `host_budget` what the job may use of the host's memory.
pub(super) fn budget(kind: AdapterKind, free: Option<u64>, host_budget: u64) -> u64 {
    match kind {
        AdapterKind::Discrete => free.unwrap_or(ASSUMED_BYTES),
        // Any other kind may keep its buffers in the host's memory.
        _ => free.map_or(host_budget, |free| free.min(host_budget)),
    }
}

/// The bytes of the adapter's own memory that this process can still have.
pub(super) fn free_bytes(adapter: &wgpu::Adapter) -> Option<u64> {
    match adapter.get_info().backend {
        #[cfg(any(windows, target_os = "linux"))]
        wgpu::Backend::Vulkan => ask_vulkan(adapter),
        #[cfg(windows)]
        wgpu::Backend::Dx12 => ask_direct3d(adapter),
        _ => None,
    }
}

#[cfg(any(windows, target_os = "linux"))]
fn ask_vulkan(adapter: &wgpu::Adapter) -> Option<u64> {
    use ash::vk;

    // SAFETY: the handles are only read from, and not kept.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let instance = adapter.shared_instance();
    let device = adapter.raw_physical_device();
    let capabilities = adapter.physical_device_capabilities();
    let version = instance.instance_api_version().min(capabilities.properties().api_version);
    let has_budget =
        version >= vk::API_VERSION_1_1 && capabilities.supports_extension(ash::ext::memory_budget::NAME);

    // SAFETY: the device belongs to the instance, and `adapter` keeps both alive.
    let memory = unsafe { instance.raw_instance().get_physical_device_memory_properties(device) };
    let heaps = memory.memory_heaps_as_slice().iter().enumerate();
    let local = heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let (index, heap) = local.max_by_key(|(_, heap)| heap.size)?;
    if !has_budget {
        return Some(heap.size);
    }

    // Unlike a heap's size, its budget leaves out what other processes hold.
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
    // SAFETY: as above, and `has_budget` shows that the call and the extension are supported.
    unsafe { instance.raw_instance().get_physical_device_memory_properties2(device, &mut properties) };
    Some(budget.heap_budget[index].saturating_sub(budget.heap_usage[index]))
}

#[cfg(windows)]
fn ask_direct3d(adapter: &wgpu::Adapter) -> Option<u64> {
    // SAFETY: the handle is only read from, and not kept.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Dx12>() }?;
    // The default group of memory segments is number 0, the adapter's own.
    let memory = adapter.raw_adapter().query_video_memory_info(Default::default()).ok()?;
    Some(memory.Budget.saturating_sub(memory.CurrentUsage))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_card_of_its_own_is_free_of_the_hosts_budget() {
        assert_eq!(budget(AdapterKind::Discrete, Some(80 << 30), 1 << 20), 80 << 30);
        assert_eq!(budget(AdapterKind::Discrete, Some(1 << 30), 64 << 30), 1 << 30);
        assert_eq!(budget(AdapterKind::Discrete, None, 64 << 30), ASSUMED_BYTES);
        assert_eq!(budget(AdapterKind::Integrated, Some(1 << 30), 64 << 30), 1 << 30);
        assert_eq!(budget(AdapterKind::Software, Some(2 << 30), 1 << 20), 1 << 20);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_driver_tells_how_much_is_free() {
        let (_, adapter) = crate::gpu::adapter::choose(None).unwrap();
        assert!(free_bytes(&adapter).unwrap() >= 1 << 20);
    }
}
