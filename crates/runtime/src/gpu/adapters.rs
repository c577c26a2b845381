//! Finds adapters, and picks one.

use regraft_codegen::gpu::Gpu;
use regraft_ir::{Diagnostic, Result};
use wgpu::DeviceType;

use crate::Adapter;

/// In the order that they are preferred, each with a guess at how many workgroups it computes at once.
const KINDS: [(DeviceType, &str, usize); 5] = [
    (DeviceType::DiscreteGpu, "discrete", 64),
    (DeviceType::IntegratedGpu, "integrated", 16),
    (DeviceType::VirtualGpu, "virtual", 32),
    (DeviceType::Other, "other", 32),
    (DeviceType::Cpu, "software", 4),
];

const LIST: &str = "`regraft devices` lists them";

/// In the order that they are preferred.
pub(crate) fn adapters() -> Vec<(wgpu::Adapter, Adapter)> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let mut found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    found.sort_by_key(|adapter| kind(&adapter.get_info()));
    found.into_iter().map(|adapter| (adapter.clone(), describe(&adapter))).collect()
}

/// `wanted` is a position in the list, or a part of a name.
pub(super) fn choose(wanted: Option<&str>) -> Result<(wgpu::Adapter, Adapter)> {
    let all = adapters();
    if all.is_empty() {
        return Err(Diagnostic::new(610, "there is no GPU adapter")
            .help("install the GPU's Vulkan, Metal or DirectX 12 driver, or use `--backend cpu`"));
    }
    let position = match wanted
        .map(|wanted| (wanted.parse::<usize>().ok().filter(|&at| at < all.len()), wanted))
    {
        None => all.iter().position(|(_, adapter)| adapter.obstacle.is_none()).unwrap_or(0),
        Some((Some(position), _)) => position,
        Some((None, part)) => {
            // A short number is a position, though `4090` may be part of a name.
            let is_position = part.parse::<u8>().is_ok();
            let has_part =
                |adapter: &Adapter| adapter.to_string().to_lowercase().contains(&part.to_lowercase());
            let found = all.iter().position(|(_, adapter)| !is_position && has_part(adapter));
            found.ok_or_else(|| Diagnostic::new(610, format!("there is no adapter `{part}`")).help(LIST))?
        }
    };
    let (adapter, described) = all[position].clone();
    match &described.obstacle {
        Some(why) => Err(Diagnostic::new(610, format!("{described} cannot be used: {why}")).help(LIST)),
        None => Ok((adapter, described)),
    }
}

/// What schedules need to know of a device with these limits.
pub(super) fn target(info: &wgpu::AdapterInfo, limits: &wgpu::Limits) -> Gpu {
    Gpu {
        units: KINDS[kind(info)].2,
        shared_bytes: limits.max_compute_workgroup_storage_size as usize,
        most_buffers: (limits.max_storage_buffers_per_shader_stage as usize).min(30).saturating_sub(1),
        most_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) / 16 * 16,
        cuts_loops: info.device_type == DeviceType::Cpu,
        ..Gpu::WEBGPU
    }
}

fn kind(info: &wgpu::AdapterInfo) -> usize {
    KINDS.iter().position(|known| known.0 == info.device_type).unwrap_or(0)
}

fn describe(adapter: &wgpu::Adapter) -> Adapter {
    let (info, limits) = (adapter.get_info(), adapter.limits());
    let gpu = target(&info, &limits);
    let threads = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    let obstacles = [
        (threads < 256, "its workgroups have fewer than 256 threads"),
        (gpu.shared_bytes < Gpu::WEBGPU.shared_bytes, "its workgroups have less than 16 KiB of memory"),
        (gpu.most_buffers < 4, "its kernels can bind fewer than 5 buffers"),
    ];
    Adapter {
        api: format!("{:?}", info.backend),
        driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
        kind: KINDS[kind(&info)].1,
        buffer_bytes: gpu.most_bytes,
        workgroup_bytes: limits.max_compute_workgroup_storage_size,
        obstacle: obstacles.into_iter().find(|obstacle| obstacle.0).map(|obstacle| obstacle.1.into()),
        name: info.name,
    }
}
