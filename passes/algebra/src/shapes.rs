//! Laws that follow from shapes.

use regraft_pass::prelude::*;

use crate::law::{Law, Site, is_common};
use crate::subnormals;

const RESIZING: &[&str] = &["Slice", "StridedSlice", "Pad", "PadV2", "MirrorPad", "Tile", "BroadcastTo"];
const REDUCTIONS: &[&str] = &["Sum", "Prod", "Mean", "Max", "Min", "All", "Any"];

/// Ops that work on each element of one operand, and cannot fail.
const ELEMENTWISE: &[&str] = &[
    "Abs",
    "Cast",
    "Ceil",
    "Elu",
    "Exp",
    "Floor",
    "LeakyRelu",
    "Log",
    "LogicalNot",
    "Neg",
    "OnesLike",
    "Relu",
    "Relu6",
    "Rsqrt",
    "Selu",
    "Sigmoid",
    "Sign",
    "Softplus",
    "Sqrt",
    "Square",
    "StopGradient",
    "Tanh",
    "ZerosLike",
];

/// A runtime holds each constant in memory for good, however it is stored.
const MAX_FILLED_ELEMENTS: usize = 1 << 20;

pub(crate) const LAWS: &[Law] = &[
    Law::new("same size", RESIZING, same_size).with_shapes_if(may_keep_size),
    Law::new("nothing to reduce", REDUCTIONS, nothing_to_reduce).with_shapes(),
    Law::new("nothing to reverse", &["ReverseV2"], nothing_to_reverse).with_shapes(),
    Law::new("needless check", &["EnsureShape"], needless_check).with_shapes(),
    Law::new("shape of elements", &["Shape", "Size"], shape_of_elements),
    Law::new("known fill", &["ZerosLike", "OnesLike"], known_fill).with_shapes(),
    Law::new("zeros of a shape", &["Fill"], zeros_of_a_shape),
];

/// Whether the root, should its result have its operand's shape, leaves each element in its place and cannot fail.
fn may_keep_size(site: Site<'_>) -> bool {
    let all = |operand: usize, test: fn(i64) -> bool| {
        let list = site.node.operands.get(operand).and_then(|&value| site.integers(value));
        list.is_some_and(|list| list.into_iter().all(test))
    };
    match site.op() {
        "StridedSlice" => all(3, |stride| stride > 0),
        "Tile" => all(1, |multiple| multiple == 1),
        "BroadcastTo" => true,
        _ => all(1, |offset| offset == 0),
    }
}

/// A slice of everything, a pad of nothing, and a tile or a broadcast to the same shape.
fn same_size(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let x = site.node.operands[0];
    if site.has_shape_of(x) && may_keep_size(site) { patch.replace_with_value(x) } else { Ok(()) }
}

/// The axes that the root's second operand lists, if each has one element.
fn unit_axes(site: Site<'_>) -> Option<Vec<i64>> {
    let &[x, axes] = &site.node.operands[..] else { return None };
    site.shape(site.result()).rank()?;
    site.integers(axes).filter(|axes| axes.iter().all(|&axis| site.size(x, axis) == Some(1)))
}

fn nothing_to_reduce(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some(squeeze_dims) = unit_axes(site) else { return Ok(()) };
    let input = site.node.operands[0];
    if site.op() == "Mean" {
        // It may divide by one.
        if site.dtype(input).is_complex() {
            return Ok(());
        }
        subnormals::require_unseen(site, input, patch)?;
    }
    if site.shape(input).rank() == site.shape(site.result()).rank() {
        patch.replace_with_value(input)
    } else {
        patch.replace_with(ops::Squeeze { input, squeeze_dims })
    }
}

fn nothing_to_reverse(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let x = site.node.operands[0];
    if unit_axes(site).is_some() && site.has_shape_of(x) { patch.replace_with_value(x) } else { Ok(()) }
}

/// An `EnsureShape` that cannot fail.
fn needless_check(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some(ops::EnsureShape { input, shape }) = ops::EnsureShape::from_node(site.node) else {
        return Ok(());
    };
    let holds = |wanted: &[tensor::Dim]| {
        let found = site.shape(input).dims().filter(|found| found.len() == wanted.len());
        found.is_some_and(|found| {
            wanted.iter().zip(found).all(|(wanted, found)| wanted.is_none() || wanted == found)
        })
    };
    shape.dims().is_none_or(holds).or_skip("the shape may be another")?;
    patch.replace_with_value(input)
}

/// What is computed only for its shape need not be.
fn shape_of_elements(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let source = site.private(site.node.operands[0], ELEMENTWISE).and_then(|node| node.operands.first());
    let Some(&input) = source else { return Ok(()) };
    let out_type = site.dtype(site.result());
    if site.op() == "Shape" {
        patch.replace_with(ops::Shape { input, out_type })
    } else {
        patch.replace_with(ops::Size { input, out_type })
    }
}

fn known_fill(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let x = site.node.operands[0];
    let Some(dims) = site.shape(x).to_known() else { return Ok(()) };
    let element = match site.dtype(x) {
        DType::Bool => Ok(Tensor::scalar(site.op() == "OnesLike")),
        dtype => Tensor::from_i64s(dtype, &[], &[(site.op() == "OnesLike").into()]),
    };
    let Ok(filled) = element.and_then(|element| element.splat(&dims)) else { return Ok(()) };
    (filled.len() <= MAX_FILLED_ELEMENTS).or_skip("it is too large for a constant")?;
    let filled = patch.constant(filled);
    patch.replace_with_value(filled)
}

/// `Fill(Shape(x), 0)` is `ZerosLike(x)`.
fn zeros_of_a_shape(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[dims, value] = &site.node.operands[..] else { return Ok(()) };
    let is_zero = site.scalar(value).is_some_and(|number| number.to_bits() == 0);
    match site.under(dims, &["Shape"]) {
        Some(x) if is_zero && site.dtype(x) == site.dtype(value) && is_common(site.dtype(x)) => {
            patch.replace_with(ops::ZerosLike { x })
        }
        _ => Ok(()),
    }
}
