//! Computes instructions over constants as they are built.

use regraft_tensor::{DType, Tensor, element_count};

use super::{Builder, MAX_TRACKED_ELEMENTS};
use crate::{Bindings, Prim, Result, Type, Value, interpret};

/// Steps of arithmetic in one instruction. What takes more is left to the kernels.
const MAX_FOLDED_WORK: usize = 1 << 26;
const MAX_FOLDED_STRING_BYTES: usize = 1 << 16;

/// Which instructions over constants a [`Builder`] computes on the spot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    /// Those on tensors small enough to be shapes: for type inference.
    Small,
    /// Those whose result is not much larger than their operands: for compiling.
    Compact,
    /// All, and a failure is an error: building is then evaluating.
    All,
}

impl Builder {
    pub(super) fn fold(&self, prim: &Prim, operands: &[Value], ty: &Type) -> Result<Option<Tensor>> {
        if matches!(prim, Prim::If { .. } | Prim::While { .. } | Prim::Result(_)) {
            return Ok(None);
        }
        let tensors =
            operands.iter().map(|&operand| self.constant_value(operand)).collect::<Option<Vec<_>>>();
        let Some(tensors) = tensors else { return Ok(None) };
        let Some(count) = ty.known_dims().and_then(|dims| element_count(&dims)) else { return Ok(None) };
        let stored =
            tensors.iter().map(|tensor| if tensor.is_splat() { 1 } else { tensor.len() }).sum::<usize>();
        let largest = tensors.iter().map(|tensor| tensor.len()).fold(count, usize::max);
        let copies_nothing = matches!(prim, Prim::Reshape) || matches!(prim, Prim::Broadcast) && stored == 1;
        let worthwhile = match self.folding {
            Folding::Small | Folding::Compact if string_bytes(&tensors) > MAX_FOLDED_STRING_BYTES => false,
            Folding::Small if work(prim, &tensors, count) > MAX_TRACKED_ELEMENTS.pow(2) => false,
            Folding::Small => largest <= MAX_TRACKED_ELEMENTS,
            Folding::Compact if matches!(prim, Prim::Broadcast) => count <= 1,
            Folding::Compact if work(prim, &tensors, count) > MAX_FOLDED_WORK => false,
            Folding::Compact => largest <= stored.saturating_mul(2).max(1 << 16),
            Folding::All => true,
        };
        if !worthwhile && !copies_nothing {
            return Ok(None);
        }
        match interpret::apply(prim, &tensors, ty, &Bindings::default()) {
            Err(error) if self.folding == Folding::All => Err(error),
            // Left in the program, the failure happens only in the runs that reach it.
            folded => Ok(folded.ok()),
        }
    }
}

/// For the primitives that combine many elements into each of their `count`; else zero.
fn work(prim: &Prim, operands: &[&Tensor], count: usize) -> usize {
    let last = |operand: &Tensor| operand.dims().last().map_or(1, |&size| size.max(1));
    count.saturating_mul(match prim {
        Prim::MatMul => last(operands[0]),
        Prim::Conv { .. } => operands[1].len() / last(operands[1]),
        Prim::Pool(_, window) => window.iter().fold(1, |taps, axis| taps.saturating_mul(axis.size)),
        _ => 0,
    })
}

fn string_bytes(operands: &[&Tensor]) -> usize {
    let strings = operands.iter().filter(|tensor| tensor.dtype() == DType::String);
    let bytes = |tensor: &&Tensor| {
        tensor.stored_bytes().saturating_mul(if tensor.is_splat() { tensor.len() } else { 1 })
    };
    strings.map(bytes).fold(0, usize::saturating_add)
}
