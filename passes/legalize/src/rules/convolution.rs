//! Layouts, paddings, dilations and groups that older or CPU kernels lack.

use regraft_pass::prelude::ops::{DataFormat, Padding};
use regraft_pass::prelude::*;

use super::Site;
use super::site::Int;
use crate::limits::groups;

/// The most groups that are written out as convolutions of their own.
const MAX_GROUPS: i64 = 1 << 12;

/// Runs an op with its channels last, between two transposes.
pub(super) fn channels_last(site: &mut Site<'_, '_>) -> Outcome {
    let old = site.root_node();
    let &image = old.operands.first().or_skip("the node is malformed")?;
    let (format, rank) = match ops::attr(old, "data_format").and_then(Attr::to) {
        Some(DataFormat::Nchw) if old.op == "BiasAdd" => (DataFormat::Nhwc, site.rank(image)?),
        Some(DataFormat::Nchw) => (DataFormat::Nhwc, 4),
        Some(DataFormat::Ncdhw) => (DataFormat::Ndhwc, 5),
        _ => return skip("its layout has no equivalent"),
    };
    if rank < 2 {
        return skip("the node is malformed");
    }
    let inward: Vec<_> = [0].into_iter().chain(2..rank).chain([1]).collect();
    let outward: Vec<_> = [0, rank - 1].into_iter().chain(1..rank - 1).collect();
    let mut node = site.copy().with_attr("data_format", format);
    for (name, width) in [("strides", 1), ("ksize", 1), ("dilations", 1), ("explicit_paddings", 2)] {
        if let Some(Attr::List(items)) = old.attrs.get(name)
            && items.len() == rank * width
        {
            let moved = inward.iter().flat_map(|axis| &items[axis * width..][..width]);
            node.attrs.insert(name, Attr::List(moved.cloned().collect()));
        }
    }
    node.operands[0] = site.transpose(image, &inward);
    let id = site.add(node);
    let image = site.transpose(id.result(0), &outward);
    let others = (1..old.results.len()).filter(|_| site.uses_results_from(1)).map(|port| id.result(port));
    let results: Vec<_> = [image].into_iter().chain(others).collect();
    site.replace(results);
    Ok(())
}

/// Pads with zeros first, for a convolution.
pub(super) fn explicit_padding(site: &mut Site<'_, '_>) -> Outcome {
    let mut conv = site.copy().with_attr("padding", Padding::Valid);
    let amounts: Option<Vec<i64>> = conv.attrs.remove("explicit_paddings").and_then(|amounts| amounts.to());
    let amounts = small(&amounts.unwrap_or_default()).filter(|amounts| amounts.len() == 8);
    let paddings = site.constant(Tensor::new(&[4, 2], amounts.or_skip("its paddings are malformed")?));
    let input = conv.operands.first_mut().or_skip("the node is malformed")?;
    *input = site.build(ops::Pad { input: *input, paddings });
    site.replace_with_node(conv);
    Ok(())
}

/// Old kernels take `SAME` to mean a negative padding, and start inside the image, when strides leave gaps.
pub(super) fn spelt_out_padding(site: &mut Site<'_, '_>) -> Outcome {
    let old = site.root_node();
    let strides =
        ops::attr(old, "strides").and_then(Attr::to::<Vec<i64>>).and_then(|strides| small(&strides));
    let (&[input, filter], Some(&[1, down, across, 1])) = (&old.operands[..], strides.as_deref()) else {
        return skip("the node is malformed");
    };
    let (sizes, windows) = (site.dims(input, 1..3), site.dims(filter, 0..2));
    let mut amounts = [Int::Known(0); 8];
    for (axis, stride) in [down, across].into_iter().enumerate() {
        let total = same_padding(site, sizes[axis], windows[axis], Int::Known(1), Int::Known(stride));
        amounts[2 + 2 * axis..][..2].copy_from_slice(&halves(site, total));
    }
    let mut conv = site.copy().with_attr("padding", Padding::Valid);
    if amounts != [Int::Known(0); 8] {
        let paddings = site.tensor(&[4, 2], &amounts);
        conv.operands[0] = site.build(ops::Pad { input, paddings });
    }
    site.replace_with_node(conv);
    Ok(())
}

/// Moves each phase of the dilation into the batch, where it is an ordinary convolution.
/// Zeros in the filter would be simpler, but multiply the work and spread infinities as NaN.
pub(super) fn dilated(site: &mut Site<'_, '_>) -> Outcome {
    let conv: ops::Conv2D = site.view()?;
    if conv.data_format != DataFormat::Nhwc {
        return channels_last(site);
    }
    let spatial = |values: &[i64]| match small(values)?[..] {
        [1, height, width, 1] if height > 0 && width > 0 => Some([height, width]),
        _ => None,
    };
    let (rates, strides) = spatial(&conv.dilations)
        .zip(spatial(&conv.strides))
        .or_skip("it steps over the batch or the channels")?;
    let (sizes, windows) = (site.dims(conv.input, 1..3), site.dims(conv.filter, 0..2));
    let (mut paddings, mut crops) = (Vec::new(), Vec::new());
    for axis in 0..2 {
        let (size, rate) = (sizes[axis], Int::Known(rates[axis]));
        let total = match conv.padding {
            Padding::Same => same_padding(site, size, windows[axis], rate, Int::Known(strides[axis])),
            Padding::Valid => Int::Known(0),
            Padding::Explicit => return explicit_padding(site),
        };
        let [before, after] = halves(site, total);
        let padded = site.arithmetic(ops::Add::new, i32::checked_add, size, total);
        let extra = up_to_multiple(site, padded, rate);
        paddings.extend([before, site.arithmetic(ops::Add::new, i32::checked_add, after, extra)]);
        crops.extend([Int::Known(0), extra]);
    }
    let block_shape = site.constant(Tensor::vector(rates));
    let (paddings, crops) = (site.tensor(&[2, 2], &paddings), site.tensor(&[2, 2], &crops));
    let phases = site.build(ops::SpaceToBatchND { input: conv.input, block_shape, paddings });
    // Whether the convolution is grouped shows only in the number of channels.
    let channels = site.ty(conv.input).shape.size(3).cloned();
    if let Some(ty) = site.node_mut(phases.node).results.first_mut().filter(|ty| ty.shape.size(3).is_none()) {
        ty.shape = Shape::new([None, None, None, channels]);
    }
    let input = site.build(ops::Conv2D::new(phases, conv.filter, vec![1; 4], Padding::Valid));
    let dense = ops::BatchToSpaceND { input, block_shape, crops };
    site.declare(Accuracy::Rounding);
    if strides == [1, 1] {
        return site.replace_with(dense);
    }
    let dense = site.build(dense);
    let [origin, steps] =
        [[0; 3], [1, strides[0], strides[1]]].map(|ints| site.constant(Tensor::vector(ints)));
    site.replace_with(ops::StridedSlice {
        end_mask: 0b111,
        ..ops::StridedSlice::new(dense, origin, origin, steps)
    })
}

/// `max((window - 1) * rate + 1 - stride + (-size mod stride), 0)`, on both sides together.
fn same_padding(site: &mut Site<'_, '_>, size: Int, window: Int, rate: Int, stride: Int) -> Int {
    let gaps = site.arithmetic(ops::Sub::new, i32::checked_sub, window, Int::Known(1));
    let reach = site.product(&[gaps, rate]);
    if stride == Int::Known(1) {
        return reach;
    }
    let short = up_to_multiple(site, size, stride);
    let unused = site.arithmetic(ops::Sub::new, i32::checked_sub, stride, Int::Known(1));
    let needed = site.arithmetic(ops::Add::new, i32::checked_add, reach, short);
    let total = site.arithmetic(ops::Sub::new, i32::checked_sub, needed, unused);
    site.arithmetic(ops::Maximum::new, |a, b| Some(a.max(b)), total, Int::Known(0))
}

/// Before and after, where an odd element goes after.
fn halves(site: &mut Site<'_, '_>, total: Int) -> [Int; 2] {
    let before = site.arithmetic(ops::FloorDiv::new, i32::checked_div_euclid, total, Int::Known(2));
    [before, site.arithmetic(ops::Sub::new, i32::checked_sub, total, before)]
}

/// What `size` lacks of a multiple of `step`.
fn up_to_multiple(site: &mut Site<'_, '_>, size: Int, step: Int) -> Int {
    let negated = site.arithmetic(ops::Sub::new, i32::checked_sub, Int::Known(0), size);
    site.arithmetic(ops::FloorMod::new, i32::checked_rem_euclid, negated, step)
}

/// One convolution for each group of channels.
pub(super) fn grouped(site: &mut Site<'_, '_>) -> Outcome {
    let conv: ops::Conv2D = site.view()?;
    if conv.data_format != DataFormat::Nhwc {
        return channels_last(site);
    }
    let num_split =
        groups(site.graph(), &conv).filter(|&count| count <= MAX_GROUPS).or_skip("it has too many groups")?;
    let split_dim = site.scalar(Int::Known(3));
    let [inputs, filters] = [conv.input, conv.filter]
        .map(|value| site.add(ops::Split { split_dim, value, num_split }.into_node()));
    let part = |group| {
        site.build(ops::Conv2D { input: inputs.result(group), filter: filters.result(group), ..conv.clone() })
    };
    let values = (0..num_split as usize).map(part).collect();
    site.declare(Accuracy::Rounding);
    site.replace_with(ops::ConcatV2 { values, axis: split_dim })
}

fn small(values: &[i64]) -> Option<Vec<i32>> {
    values.iter().map(|&value| i32::try_from(value).ok()).collect()
}
