//! Exporters write "to the end" as the greatest `i64`. Where sizes are `i32`, the greatest of those says the same.

use regraft_pass::prelude::*;

/// No slice names more axes.
const MAX_ENDS: usize = 64;

/// A slice's constant ends within the range of `i32`, if they are not already. They keep their type.
pub(super) fn clamped(graph: &Graph, value: Value) -> Option<Tensor> {
    let ends = graph.constant(value).filter(|ends| ends.rank() == 1 && ends.len() <= MAX_ENDS)?;
    Interval::of_tensor(ends).filter(|range| !range.fits(DType::I32))?;
    let ends = ends.to_i64s().ok()?.into_iter().map(|end| end.clamp(i32::MIN.into(), i32::MAX.into()));
    Some(Tensor::vector(ends.collect::<Vec<_>>()))
}

/// For a target without `i64`.
pub(super) struct ClampSliceEnds;

impl Rewrite for ClampSliceEnds {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (root, node) = (patch.root(), patch.root_node());
        for at in [1, 2].into_iter().filter(|_| node.op == "StridedSlice") {
            if let Some(ends) = clamped(patch.graph(), node.operands[at]) {
                patch.node_mut(root).operands[at] = patch.constant(ends);
            }
        }
        Ok(())
    }
}
