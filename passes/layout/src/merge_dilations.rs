use ops::{DataFormat, Padding};
use regraft_pass::prelude::*;

use crate::elementwise::is_elementwise;
use crate::moves::{copy_of, ints, is_private, is_unit, may_be_overwritten, unit_axis};
use crate::window::{Margin, TF_1_14, Window, margins_tensor, pairs};

/// Turns a convolution between `SpaceToBatchND` and `BatchToSpaceND` into a dilated one.
///
/// It takes `Conv2D`, also between the `ExpandDims` and `Squeeze` of a 1-D convolution. A bias, a batch norm and
/// elementwise ops may come before the `BatchToSpaceND`. The paddings and crops may be computed from unknown sizes,
/// as long as they differ by a constant. That becomes the convolution's padding as in `merge-pads`, or else a `Pad`.
/// Results may be rounded differently.
///
/// The target must be 1.14 or later, or without a target the release that wrote the model. Depthwise and 3-D
/// convolutions stay, since CPU kernels ignore or refuse their dilations.
#[derive(Deserialize, Describe)]
struct MergeDilations;

inventory::submit! { PassInfo::rewrite::<MergeDilations>("merge-dilations") }

/// The most nodes between the convolution and the `BatchToSpaceND`.
const MAX_FOLLOWERS: usize = 16;

impl Rewrite for MergeDilations {
    type Root = ops::BatchToSpaceND;
    const NEEDS_SHAPES: bool = true;

    fn rewrite(&self, back: ops::BatchToSpaceND, patch: &mut Patch<'_>) -> Outcome {
        let graph = patch.graph();
        let (convolved, followers) = followers(graph, back.input)?;
        let conv = ops::Conv2D::from_node(&graph[convolved.node]).or_skip("the convolution is malformed")?;
        let is_dense = conv.strides == [1; 4] && conv.dilations == [1; 4] && conv.padding == Padding::Valid;
        (is_dense && conv.data_format == DataFormat::Nhwc)
            .or_skip("the convolution strides, dilates or pads")?;
        let had_it =
            patch.target().is_none() && graph[convolved.node].attrs.get("explicit_paddings").is_some();
        (had_it || TF_1_14.is_reached(patch)).or_skip("dilations need a newer `--target`")?;

        let expand = patch.producer::<ops::ExpandDims>(conv.input);
        let phases = expand.as_ref().map_or(conv.input, |expand| expand.input);
        let apart: ops::SpaceToBatchND = patch.producer(phases).or_skip("no `SpaceToBatchND` leads to it")?;
        (!may_be_overwritten(graph, apart.input)).or_skip("its image is a variable")?;
        let block = ints(graph, apart.block_shape)
            .filter(|block| ints(graph, back.block_shape).as_ref() == Some(block));
        let block = block.or_skip("the blocks are not the same constant")?;
        let rank = if expand.is_some() { 3 } else { 4 };
        let is_valid = |&rate: &i64| rate >= 1 && i32::try_from(rate).is_ok();
        (block.len() <= rank - 2 && block.iter().all(is_valid)).or_skip("the block is not spatial")?;
        let net = net_margins(graph, apart.paddings, back.crops).filter(|net| net.len() == block.len());
        let net = net.or_skip("the paddings do not exceed the crops by a constant")?;

        let (mut rates, mut margins) = (vec![1; rank], vec![[0, 0]; rank]);
        rates[1..=block.len()].copy_from_slice(&block);
        margins[1..=block.len()].copy_from_slice(&net);
        let mut image_margins = margins.clone();
        let squeezes = followers.iter().map(|&(id, _)| &graph[id]).filter(|node| node.op == "Squeeze");
        let squeezed: Vec<_> = squeezes.map(|node| unit_axis(graph, node)).collect();
        match (&expand, &squeezed[..]) {
            (None, []) => {}
            (Some(_), &[Some(axis @ (1 | 2))]) if unit_axis(graph, &graph[conv.input.node]) == Some(axis) => {
                rates.insert(axis, 1);
                image_margins.insert(axis, [0, 0]);
            }
            _ => return skip("its `ExpandDims` and `Squeeze` do not match"),
        }

        let dilated = graph[convolved.node].clone().with_attr("dilations", rates);
        let with_margins = Window::of(graph, &dilated)
            .and_then(|window| window.padded(&Shape::UNKNOWN, &image_margins, patch).ok());
        let mut image = apart.input;
        if with_margins.is_none() && net.iter().any(|margin| *margin != [0, 0]) {
            let paddings = patch.constant(margins_tensor(&margins));
            image = patch.build(ops::Pad { input: image, paddings });
        }
        let mut node = with_margins.unwrap_or_else(|| copy_of(&dilated));
        node.operands[0] =
            expand.map_or(image, |expand| patch.build(ops::ExpandDims { input: image, ..expand }));
        let mut result = patch.add(node).result(0);
        for &(id, index) in followers.iter().rev() {
            let mut node = copy_of(&graph[id]);
            node.operands[index] = result;
            result = patch.add(node).result(0);
        }
        patch.declare(Accuracy::Rounding);
        patch.replace_with_value(result)
    }
}

/// The `Conv2D` behind `value`, and the nodes from `value` back to it, each with its operand that leads there.
fn followers(graph: &Graph, mut value: Value) -> Outcome<(Value, Vec<(NodeId, usize)>)> {
    let mut followers = Vec::new();
    while followers.len() <= MAX_FOLLOWERS && value.port == 0 {
        let node = &graph[value.node];
        is_private(graph, value.node).or_skip("a value between the reorderings has other users")?;
        match node.op.as_str() {
            "Conv2D" => return Ok((value, followers)),
            "DepthwiseConv2dNative" | "Conv3D" => return skip("CPU kernels do not dilate this convolution"),
            _ => {}
        }
        let Some(index) = image_operand(graph, node).filter(|&index| index < node.operands.len()) else {
            break;
        };
        followers.push((value.node, index));
        value = node.operands[index];
    }
    skip("it does not follow a convolution by ops that treat all pixels alike")
}

/// The one operand that has pixels, if the node treats each of them alike and by itself.
fn image_operand(graph: &Graph, node: &Node) -> Option<usize> {
    let has_channels_last = || ops::attr(node, "data_format").and_then(Attr::to) == Some(DataFormat::Nhwc);
    match node.op.as_str() {
        "Squeeze" => Some(0),
        "BiasAdd" => has_channels_last().then_some(0),
        "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" => {
            (has_channels_last() && ops::attr(node, "is_training") == Some(&Attr::Bool(false))).then_some(0)
        }
        op if is_elementwise(op) && op != "AddN" && op != "ClipByValue" => {
            let rank = node.results.first()?.shape.rank()?;
            let is_for_channels = |index: usize| {
                let dims = graph.ty(node.operands[index]).shape.dims();
                dims.is_some_and(|dims| dims.iter().rev().skip(1).all(is_unit))
            };
            let mut images = (0..node.operands.len()).filter(|&index| !is_for_channels(index));
            let index = images.next().filter(|_| images.next().is_none())?;
            (graph.ty(node.operands[index]).shape.rank()? == rank).then_some(index)
        }
        _ => None,
    }
}

/// What is left of the paddings after the crops.
fn net_margins(graph: &Graph, paddings: Value, crops: Value) -> Option<Vec<Margin>> {
    let amounts = |value: Value| match ints(graph, value) {
        Some(numbers) => Some(numbers.into_iter().map(Size::new).collect::<Vec<_>>()),
        None => graph.ty(value).elements.as_ref()?.iter().cloned().collect(),
    };
    let (paddings, crops) = (amounts(paddings)?, amounts(crops)?);
    (paddings.len() == crops.len()).then_some(())?;
    pairs(
        &paddings
            .iter()
            .zip(crops)
            .map(|(padding, crop)| (padding - crop).known())
            .collect::<Option<Vec<_>>>()?,
    )
}
