//! What the shapes of a convolution or a pooling say about its groups and gaps.

use regraft_pass::prelude::ops::DataFormat;
use regraft_pass::prelude::*;

/// The same for a convolution of any rank, forward or transposed.
pub(super) fn is_grouped(graph: &Graph, node: &Node) -> Option<bool> {
    let (input, filter) = (graph.ty(*node.operands.first()?), graph.ty(*node.operands.get(1)?));
    let rank = filter.shape.rank().filter(|&rank| rank > 2)?;
    let axis = if is_channels_first(node) { 1 } else { rank - 1 };
    let channels = match node.op.contains("BackpropInput") {
        // Two sizes are those of the image alone.
        true if input.shape.size(0)?.known()? == 2 => return Some(false),
        true => input.elements.as_ref()?.get(axis)?.as_ref()?.known()?,
        false => input.shape.size(axis)?.known()?,
    };
    Some(channels > filter.shape.size(rank - 2)?.known()?)
}

/// Whether a window's last position may leave two or more elements unread. Unknown sizes are taken at their worst.
pub(super) fn may_leave_gaps(graph: &Graph, node: &Node) -> bool {
    let list = |name| ops::attr(node, name).and_then(Attr::to::<Vec<i64>>);
    let size = |operand: usize, axis| graph.ty(*node.operands.get(operand)?).shape.size(axis)?.known();
    let first_spatial = if is_channels_first(node) { 2 } else { 1 };
    let (strides, ksize) = (list("strides").unwrap_or_default(), list("ksize").or_else(|| list("ksizes")));
    strides.iter().enumerate().skip(first_spatial).filter(|&(_, &stride)| stride > 0).any(
        |(axis, &stride)| {
            let window = ksize
                .as_ref()
                .map_or_else(|| size(1, axis - first_spatial), |ksize| ksize.get(axis).copied());
            let from_last_position = size(0, axis).map_or(stride, |size| (size - 1) % stride + 1);
            from_last_position.saturating_sub(window.unwrap_or(1)) >= 2
        },
    )
}

pub(super) fn has_wide_strides(node: &Node) -> bool {
    let list = |name| ops::attr(node, name).and_then(Attr::to::<Vec<i64>>).unwrap_or_default();
    list("strides").into_iter().zip(list("ksize")).any(|(stride, window)| stride > window)
}

fn is_channels_first(node: &Node) -> bool {
    matches!(ops::attr(node, "data_format").and_then(Attr::to), Some(DataFormat::Nchw | DataFormat::Ncdhw))
}
