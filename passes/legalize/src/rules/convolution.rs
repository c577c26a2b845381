//! Paddings, dilations and groups that older kernels lack.

use regraft_pass::prelude::*;

use super::table::{GAPS, GROUPS};
use super::window::{Window, dense, unpadded};
use super::{Rule, Site, attr, limit};

const CONVOLUTIONS: &[&str] = &["Conv2D", "Conv3D", "DepthwiseConv2dNative"];

pub(super) const RULES: &[Rule] = &[
    limit(&["Conv2D", "Conv3D"], GROUPS, grouped, "a depthwise one, or one for each group")
        .unless("there are over 4096"),
    attr(CONVOLUTIONS, &["dilations"], dilated, "a dense one, between `SpaceToBatchND` and back"),
    attr(&["Conv2D", "DepthwiseConv2dNative"], &["padding", "explicit_paddings"], pad_first, "`Pad` first"),
    limit(
        &["Conv2D", "DepthwiseConv2dNative"],
        GAPS,
        pad_first,
        "`Pad` first, since old kernels misplace `SAME`",
    ),
    attr(
        &["MaxPool"],
        &["padding", "explicit_paddings"],
        pad_pool_first,
        "`PadV2` with the lowest value first",
    ),
];

/// The most groups that are written out as convolutions of their own.
pub(super) const MAX_GROUPS: i64 = 1 << 12;

fn window(site: &mut Site<'_, '_>) -> Outcome<(Value, Value, Window)> {
    let [input, filter] = site.operands()?;
    let shape = site.shape(input);
    Ok((input, filter, Window::of(site, shape, Some(filter))?))
}

fn pad_first(site: &mut Site<'_, '_>) -> Outcome {
    let (mut input, filter, window) = window(site)?;
    let paddings = window.all_paddings(site);
    if site.known_ints(paddings).is_none_or(|amounts| amounts.iter().any(|&amount| amount != 0)) {
        input = op!(site, Pad(input, paddings));
    }
    site.give_node(unpadded(site, [input, filter]))
}

fn pad_pool_first(site: &mut Site<'_, '_>) -> Outcome {
    let [input] = site.operands()?;
    let (shape, dtype) = (site.shape(input), site.dtype(input));
    let paddings = Window::of(site, shape, None)?.all_paddings(site);
    let lowest =
        site.number(dtype.integer_range().map_or(f64::NEG_INFINITY, |(least, _)| least as f64), dtype);
    let padded = op!(site, PadV2(input, paddings, lowest));
    site.give_node(unpadded(site, [padded]))
}

/// Moves each phase of the dilation into the batch, where it is an ordinary convolution.
/// Zeros in the filter would be simpler, but multiply the work and spread infinities as NaN.
fn dilated(site: &mut Site<'_, '_>) -> Outcome {
    let (input, filter, window) = window(site)?;
    let ([paddings, crops], count) = (window.phase_paddings(site), window.rates.len());
    let phases = op!(site, SpaceToBatchND(input, { window.rates.clone() }, paddings));
    // Whether the convolution is grouped shows only in the number of channels.
    let channels = site.ty(input).shape.size(count + 1).cloned();
    if let Some(ty) =
        site.node_mut(phases.node).results.first_mut().filter(|ty| ty.shape.size(count + 1).is_none())
    {
        ty.shape = Shape::new(std::iter::repeat_n(None, count + 1).chain([channels]));
    }
    let convolved = site.emit(dense(site, &window, [phases, filter]));
    let all = op!(site, BatchToSpaceND(convolved, { window.rates.clone() }, crops));
    site.rounds();
    if window.strides.iter().all(|&stride| stride == 1) {
        return site.give(all);
    }
    let origin = op!(site, [{ vec![0; count + 1] }]);
    give!(site, StridedSlice(all, origin, origin, [1, { window.strides }]; end_mask = (2i64 << count) - 1))
}

fn grouped(site: &mut Site<'_, '_>) -> Outcome {
    let (input, filter, window) = window(site)?;
    let last = window.strides.len() + 1;
    let (channels, read) = site
        .known_size(input, last)
        .zip(site.known_size(filter, last - 1))
        .or_skip("its channels are not known")?;
    site.rounds();
    if read == 1
        && last == 3
        && window.strides[0] == window.strides[1]
        && matches!(site.dtype(input), DType::F32 | DType::F64)
    {
        let sizes = site.dims(filter, 0..4);
        let each = op!(site, FloorDiv({ sizes[3] }, { channels as i32 }));
        let channels = site.dim(input, 3);
        let filter = site.reshape(filter, &[sizes[0], sizes[1], channels, each]);
        return site.give_node(site.as_op("DepthwiseConv2dNative", [input, filter]));
    }
    let count = channels
        .checked_div(read)
        .filter(|count| (2..=MAX_GROUPS).contains(count))
        .or_skip("it has too many groups")?;
    let [inputs, filters] =
        [input, filter].map(|value| op!(site, Split(last, value; num_split = count)).node);
    let part = |group| {
        let conv = site.as_op(site.op(), [inputs.result(group), filters.result(group)]);
        site.add(conv).result(0)
    };
    let parts: Vec<_> = (0..count as usize).map(part).collect();
    give!(site, { site.concat(&parts, last as i32) })
}
