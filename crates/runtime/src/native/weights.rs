//! Lays out a plan's constants in the order that its kernels read them.

use regraft_codegen::cpu::Code;
use regraft_codegen::{Plan, Storage};
use regraft_tensor::Bytes;

use super::memory::{Block, Table, aligned_bytes};

const CACHE_LINE: usize = 64;

/// A larger constant that is not packed, such as an embedding table, is read where it lies.
const MOST_BYTES_TO_COPY: usize = 1 << 20;

pub(super) struct Weights {
    /// Points at each constant that a kernel reads; the other slots are null.
    pub(super) table: Table,
    _block: Block,
    _in_place: Vec<Bytes>,
}

impl Weights {
    /// `None` if there is no memory for them.
    pub(super) fn new(plan: &Plan, code: &Code) -> Option<Weights> {
        let _span = tracing::info_span!("packing weights").entered();
        let buffers = plan.buffers();
        let mut table = Table(vec![std::ptr::null_mut(); buffers.len() + code.packed.len()]);
        let (mut placed, mut in_place, mut total) = (Vec::new(), Vec::new(), 0usize);
        let mut seen = vec![false; table.0.len()];
        for slot in code.calls.iter().flat_map(|call| &call.slots).map(|&slot| slot as usize) {
            let bytes = match buffers.get(slot).map(|buffer| &buffer.storage) {
                _ if std::mem::replace(&mut seen[slot], true) => continue,
                None => 4 * code.packed[slot - buffers.len()].floats(),
                Some(Storage::Constant(tensor)) if tensor.stored_bytes() <= MOST_BYTES_TO_COPY => {
                    tensor.stored_bytes()
                }
                Some(Storage::Constant(tensor)) => {
                    in_place.push(aligned_bytes(tensor)?);
                    table.0[slot] = in_place.last()?.as_ptr().cast_mut();
                    continue;
                }
                Some(_) => continue,
            };
            placed.push((slot, total..total + bytes));
            total = total.checked_add(bytes.next_multiple_of(CACHE_LINE))?;
        }
        let mut block = Block::new(total)?;
        for (slot, range) in &placed {
            let destination = &mut block.bytes_mut()[range.clone()];
            match buffers.get(*slot).map(|buffer| &buffer.storage) {
                Some(Storage::Constant(tensor)) => destination.copy_from_slice(&tensor.bytes().ok()?),
                _ => code.packed[slot - buffers.len()].write(bytemuck::cast_slice_mut(destination)),
            }
        }
        let base = block.bytes_mut().as_mut_ptr();
        placed.into_iter().for_each(|(slot, range)| table.0[slot] = base.wrapping_add(range.start));
        Some(Weights { table, _block: block, _in_place: in_place })
    }
}
