//! Positions that have to be kept within a tensor.

use std::collections::BTreeMap;

use regraft_prim::{Comparison, WindowAxis};
use regraft_tensor::{DType, Size};

use crate::loops::{Builder, Expr};
use crate::{BufferId, Plan};

/// The range of an output's taps that are not padding.
pub(crate) fn valid_taps(b: &mut Builder, axis: &WindowAxis, size: &Size, output: &Size) -> (Size, Size) {
    if axis.low == 0 && axis.high == 0 {
        return (Size::ZERO, axis.size.into());
    }
    let before = &axis.low - output * axis.stride;
    let end = (size + &before).ceil_div(axis.dilation).lesser(axis.size).greater(0);
    (b.index(before.ceil_div(axis.dilation).greater(0)), b.index(end))
}

/// For adjacent outputs: by distance from the first one's first tap, the outputs and the taps that read that input.
pub(crate) fn readers(axis: &WindowAxis, outputs: usize) -> BTreeMap<usize, Vec<(usize, usize)>> {
    let mut readers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (output, tap) in (0..outputs).flat_map(|output| (0..axis.size).map(move |tap| (output, tap))) {
        readers.entry(output * axis.stride + tap * axis.dilation).or_default().push((output, tap));
    }
    readers
}

/// Loads an index, and gives it to `body` if it is below `size`. If not, the kernel fails.
pub(crate) fn with_index(
    b: &mut Builder,
    plan: &Plan,
    (indices, at): (BufferId, Size),
    size: &Size,
    body: impl FnOnce(&mut Builder, Size),
) {
    let index = plan.load(b, indices, at);
    // As unsigned, a negative index is too large.
    let [unsigned, size] =
        [index, b.compute(Expr::Index(size.clone()))].map(|x| b.compute(Expr::Convert(x, DType::U64)));
    let in_range = b.compute(Expr::Compare(Comparison::Less, unsigned, size));
    b.fail_unless(in_range);
    b.if_holds(in_range, |b| {
        let index = b.index_from(index);
        body(b, index);
    });
}
