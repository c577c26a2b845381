//! Transposed convolutions. Each rule is the one for a convolution, run backwards.

use regraft_pass::prelude::*;

use super::convolution::MAX_GROUPS;
use super::table::{GAPS, GROUPS, SHORT};
use super::window::{Window, dense, unpadded};
use super::{Rule, Site, attr, limit};

const ALL: &[&str] = &["Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"];
const FLAT: &[&str] = &["Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput"];

pub(super) const RULES: &[Rule] = &[
    limit(&["Conv2DBackpropInput"], GROUPS, grouped, "one for each group").unless("there are over 4096"),
    attr(ALL, &["dilations"], dilated, "a dense one, between `SpaceToBatchND` and back"),
    attr(FLAT, &["padding", "explicit_paddings"], crop_after, "a larger one, and `Slice`"),
    limit(FLAT, GAPS, crop_after, "the same"),
    limit(&["Conv2DBackpropInput"], SHORT, all_sizes, "the same with all four sizes"),
];

struct Transposed {
    filter: Value,
    source: Value,
    batch: Value,
    channels: Value,
    window: Window,
}

fn read(site: &mut Site<'_, '_>) -> Outcome<Transposed> {
    let [sizes, filter, source] = site.operands()?;
    let mut shape = site.sizes(sizes);
    // The sizes may be just the height and the width.
    if site.op() == "Conv2DBackpropInput" && site.known_size(shape, 0) != Some(4) {
        let spelt_out = op!(site, [{ site.dim(source, 0) }, shape, { site.dim(filter, 2) }]);
        shape = op!(site, Slice(spelt_out, [FloorDiv(Sub(Size(shape), 2), 2)], [4]));
    }
    let window = Window::of(site, shape, Some(filter))?;
    let (batch, channels) =
        (op!(site, Gather(shape, 0)), op!(site, Gather(shape, { window.sizes.len() + 1 })));
    Ok(Transposed { filter, source, batch, channels, window })
}

fn all_sizes(site: &mut Site<'_, '_>) -> Outcome {
    let Transposed { filter, source, batch, channels, window } = read(site)?;
    let sizes = op!(site, [batch, { &window.sizes[..] }, channels]);
    site.give_node(site.as_op(site.op(), [sizes, filter, source]))
}

fn crop_after(site: &mut Site<'_, '_>) -> Outcome {
    let Transposed { filter, source, batch, channels, window } = read(site)?;
    let padded = op!(site, [batch, { &window.padded(site)[..] }, channels]);
    let whole = site.emit(unpadded(site, [padded, filter, source]));
    let origin: Vec<_> = window.paddings.iter().map(|[before, _]| *before).collect();
    give!(site, Slice(whole, [0, { &origin[..] }, 0], [batch, { &window.sizes[..] }, channels]))
}

fn dilated(site: &mut Site<'_, '_>) -> Outcome {
    let Transposed { filter, mut source, batch, channels, window } = read(site)?;
    let mut sizes = vec![op!(site, Mul(batch, Prod({ window.rates.clone() }, 0)))];
    for (axis, padded) in window.padded(site).into_iter().enumerate() {
        let (stride, rate) = (window.strides[axis], window.rates[axis]);
        sizes.push(op!(site, FloorDiv(Add(padded, { rate - 1 }), rate)));
        if stride > 1 {
            // A stride leaves positions out, which add nothing.
            let places = op!(site, Range(0, Add(Sub(padded, { window.spans[axis] }), 1), 1));
            source = site.along(source, axis + 1, |site, blocks| {
                let padded = op!(site, Pad(blocks, { Tensor::new(&[3, 2], vec![0, 0, 1, 0, 0, 0]) }));
                let is_used = op!(site, Equal(FloorMod(places, stride), 0));
                op!(
                    site,
                    GatherV2(padded, Select(is_used, Add(FloorDiv(places, stride), 1), ZerosLike(places)), 1)
                )
            });
        }
    }
    let [paddings, crops] = window.phase_paddings(site);
    let phases = op!(site, SpaceToBatchND(source, { window.rates.clone() }, crops));
    let sizes = op!(site, [{ &sizes[..] }, channels]);
    let spread = site.emit(dense(site, &window, [sizes, filter, phases]));
    site.rounds();
    give!(site, BatchToSpaceND(spread, { window.rates }, paddings))
}

fn grouped(site: &mut Site<'_, '_>) -> Outcome {
    let Transposed { filter, source, batch, channels, window } = read(site)?;
    let count = site
        .known_int(channels)
        .zip(site.known_size(filter, 2))
        .and_then(|(all, each)| all.checked_div(each));
    let count = count.filter(|count| (2..=MAX_GROUPS).contains(count)).or_skip("it has too many groups")?;
    let sizes = op!(site, [batch, { &window.sizes[..] }, { site.dim(filter, 2) }]);
    let [filters, sources] = [filter, source].map(|value| op!(site, Split(3, value; num_split = count)).node);
    let part = |group| {
        let conv = site.as_op(site.op(), [sizes, filters.result(group), sources.result(group)]);
        site.add(conv).result(0)
    };
    let parts: Vec<_> = (0..count as usize).map(part).collect();
    site.rounds();
    give!(site, { site.concat(&parts, 3) })
}
