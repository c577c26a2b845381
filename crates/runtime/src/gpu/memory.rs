//! A plan's buffers on the device.

use regraft_codegen::{BufferId, Plan, Storage};
use regraft_prim::{Bindings, Type};
use rustc_hash::FxHashMap;
use wgpu::BufferUsages;

use super::context::Context;
use super::pipeline::Kernel;
use crate::device::Failure;

/// Weights pass through memory of the host, which is given back after every so many bytes.
const MOST_BYTES_IN_FLIGHT: usize = 32 << 20;

const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);
pub(super) const READABLE: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// By position in the plan.
pub(super) type Weights = FxHashMap<usize, wgpu::Buffer>;

/// For one set of sizes.
pub(super) struct Memory {
    /// By position in the plan. An error says why the device cannot have one.
    buffers: FxHashMap<usize, Result<wgpu::Buffer, Failure>>,
    pub(super) status: wgpu::Buffer,
}

/// The constants that the kernels read.
pub(super) fn upload_weights(context: &Context, plan: &Plan, kernels: &[Kernel]) -> Result<Weights, Failure> {
    let _span = tracing::info_span!("uploading weights").entered();
    let (mut weights, mut in_flight) = (Weights::default(), 0);
    for slot in kernels.iter().flat_map(|kernel| &kernel.call.buffers).map(|(buffer, _)| buffer.index()) {
        let (Storage::Constant(tensor), false) = (&plan.buffers()[slot].storage, weights.contains_key(&slot))
        else {
            continue;
        };
        let bytes = tensor.bytes().map_err(|_| Failure::OutOfMemory)?;
        let words = context.gpu.encode(tensor.dtype(), &bytes).ok_or(Failure::OutOfMemory)?;
        let buffer = context.buffer(words.len(), STORAGE)?;
        context.write(&buffer, &words);
        weights.insert(slot, buffer);
        in_flight += words.len();
        if in_flight > MOST_BYTES_IN_FLIGHT {
            context.finish(context.device.create_command_encoder(&Default::default()), &[])?;
            in_flight = 0;
        }
    }
    Ok(weights)
}

/// What a tensor takes in a buffer.
pub(super) fn bytes_of(context: &Context, ty: &Type, bindings: &Bindings) -> Result<usize, Failure> {
    let (dims, most) =
        (bindings.dims(ty).map_err(|_| Failure::Rejected)?, context.gpu.most_elements(ty.dtype));
    match dims.iter().product::<usize>() {
        count if count <= most => Ok(count * context.gpu.element_bytes(ty.dtype)),
        _ => Err(Failure::Beyond(format!(
            "a tensor has the shape {dims:?}, but one buffer of this GPU holds {most} elements"
        ))),
    }
}

impl Memory {
    pub(super) fn new(
        context: &Context,
        plan: &Plan,
        weights: &Weights,
        bindings: &Bindings,
    ) -> Result<Memory, Failure> {
        let mut buffers: FxHashMap<_, _> =
            weights.iter().map(|(&slot, buffer)| (slot, Ok(buffer.clone()))).collect();
        for block in plan.blocks(|_| false) {
            // One that cannot exist may belong to a branch that is not taken.
            let sizes: Vec<_> =
                block.iter().map(|&slot| bytes_of(context, &plan.buffers()[slot].ty, bindings)).collect();
            let buffer = context.buffer(sizes.iter().flatten().copied().max().unwrap_or(0), STORAGE)?;
            buffers.extend(
                block.into_iter().zip(sizes).map(|(slot, size)| (slot, size.map(|_| buffer.clone()))),
            );
        }
        Ok(Memory { buffers, status: context.buffer(4, STORAGE)? })
    }

    pub(super) fn buffer(&self, buffer: BufferId) -> Result<&wgpu::Buffer, Failure> {
        self.at(buffer.index())
    }

    pub(super) fn at(&self, slot: usize) -> Result<&wgpu::Buffer, Failure> {
        self.buffers[&slot].as_ref().map_err(Clone::clone)
    }
}
