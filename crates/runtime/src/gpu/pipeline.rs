//! A kernel as the device takes it.

use regraft_codegen::BufferId;
use regraft_codegen::gpu::Call;
use regraft_prim::Bindings;
use regraft_tensor::Size;
use rustc_hash::FxHashMap;
use wgpu::{BufferBindingType, BufferUsages};

use super::context::Context;
use super::memory::Memory;
use crate::device::Failure;

/// By source.
pub(super) type Pipelines = FxHashMap<String, (wgpu::ComputePipeline, wgpu::BindGroupLayout)>;

pub(super) struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    /// Without its source.
    pub(super) call: Call,
}

/// A kernel with the sizes and the buffers of a run.
pub(super) struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    buffers: wgpu::BindGroup,
    grid: [u32; 2],
}

impl Kernel {
    pub(super) fn new(context: &Context, mut call: Call, built: &mut Pipelines) -> Kernel {
        let source = std::mem::take(&mut call.source);
        let (pipeline, layout) =
            built.entry(source).or_insert_with_key(|source| build(context, source, &call.buffers)).clone();
        Kernel { pipeline, layout, call }
    }

    /// By kernel, its dispatch, or else why it must not be reached. There is none without workgroups.
    pub(super) fn bind_all(
        kernels: &[Kernel],
        context: &Context,
        memory: &Memory,
        bindings: &Bindings,
    ) -> Result<Vec<Result<Option<Dispatch>, Failure>>, Failure> {
        let stride = context.limits.min_uniform_buffer_offset_alignment as usize / 4;
        let mut words = Vec::new();
        let mut place = |kernel: &Kernel| {
            let word = |size: &Size| {
                let beyond =
                    |_| Failure::Beyond("a size needs more than the 32 bits of a GPU's indices".into());
                i32::try_from(bindings.size(size).map_err(|_| Failure::Rejected)?).map_err(beyond)
            };
            let (start, sizes) =
                (words.len(), kernel.call.sizes.iter().map(word).collect::<Result<Vec<_>, _>>()?);
            words.extend(sizes);
            words.resize(words.len().next_multiple_of(stride), 0);
            Ok(start)
        };
        let starts: Vec<Result<usize, Failure>> = kernels.iter().map(&mut place).collect();
        let sizes = context.buffer(4 * words.len(), BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
        context.write(&sizes, bytemuck::cast_slice(&words));
        let bind = |(kernel, start): (&Kernel, Result<usize, Failure>)| {
            let (start, bytes) = (start?, 16 * kernel.call.sizes.len().div_ceil(4) as u64);
            let own =
                wgpu::BufferBinding { buffer: &sizes, offset: 4 * start as u64, size: bytes.try_into().ok() };
            let groups = u32::try_from(words[start]).ok().filter(|&groups| groups > 0);
            groups.map(|groups| kernel.bind(context, memory, own, groups)).transpose()
        };
        Ok(kernels.iter().zip(starts).map(bind).collect())
    }

    fn bind(
        &self,
        context: &Context,
        memory: &Memory,
        sizes: wgpu::BufferBinding<'_>,
        groups: u32,
    ) -> Result<Dispatch, Failure> {
        let most = context.limits.max_compute_workgroups_per_dimension;
        let rows = groups.div_ceil(most);
        if rows > most {
            return Err(Failure::Beyond(format!(
                "a kernel needs {groups} workgroups, which is more than this GPU takes"
            )));
        }
        let mut resources = vec![wgpu::BindingResource::Buffer(sizes), memory.status.as_entire_binding()];
        for &(buffer, _) in &self.call.buffers {
            resources.push(memory.buffer(buffer)?.as_entire_binding());
        }
        let entries =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let buffers = context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries: &Vec::from_iter(entries),
        });
        Ok(Dispatch { pipeline: self.pipeline.clone(), buffers, grid: [groups.div_ceil(rows), rows] })
    }
}

impl Dispatch {
    pub(super) fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.buffers, &[]);
        pass.dispatch_workgroups(self.grid[0], self.grid[1], 1);
    }
}

fn build(
    context: &Context,
    source: &str,
    buffers: &[(BufferId, bool)],
) -> (wgpu::ComputePipeline, wgpu::BindGroupLayout) {
    tracing::trace!(target: "regraft::source", "{source}");
    let device = &context.device;
    let checks = wgpu::ShaderRuntimeChecks {
        bounds_checks: false,
        force_loop_bounding: false,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    let module =
        wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
    // SAFETY: every loop of a generated kernel is counted. It runs only with sizes that meet the program's
    // requirements, which keep it within its buffers, and it checks each index that comes from data.
    let module = unsafe { device.create_shader_module_trusted(module, checks) };

    let storage = |is_written: bool| BufferBindingType::Storage { read_only: !is_written };
    let types =
        [BufferBindingType::Uniform, storage(true)].into_iter().chain(buffers.iter().map(|it| storage(it.1)));
    let entries = (0..).zip(types).map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    });
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &Vec::from_iter(entries),
    });
    let layouts =
        wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&layout)], ..Default::default() };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&layouts)),
        module: &module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    });
    (pipeline, layout)
}
