//! Layouts of images that CPU kernels lack.

use regraft_pass::prelude::*;

use super::site::MALFORMED;
use super::table::{GAPS, GROUPS};
use super::{Rule, Site, attr, limit, missing};

pub(super) const RULES: &[Rule] = &[
    attr(
        &[
            "Conv2D",
            "Conv3D",
            "DepthwiseConv2dNative",
            "Conv2DBackpropInput",
            "Conv3DBackpropInputV2",
            "DepthwiseConv2dNativeBackpropInput",
            "FusedBatchNorm",
            "FusedBatchNormV2",
            "FusedBatchNormV3",
            "MaxPool",
            "MaxPoolV2",
            "AvgPool",
            "MaxPool3D",
            "AvgPool3D",
            "DepthToSpace",
            "SpaceToDepth",
        ],
        &["data_format"],
        channels_last,
        "channels last, between transposes",
    )
    .unless("it is `NCHW_VECT_C`"),
    attr(&["BiasAdd"], &["data_format"], bias_add, "`Add`"),
    missing(&["Conv"], general_convolution, "`Conv2D` or `Conv3D`, with one axis for the batch"),
];

const WINDOWS: &[&str] = &[
    "Conv2D",
    "Conv3D",
    "DepthwiseConv2dNative",
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
    "MaxPool",
];

/// The rules for windows need the channels last, even on a GPU that takes them first.
pub(super) const FOR_OTHER_RULES: &[Rule] = &[
    attr(
        WINDOWS,
        &["dilations", "padding", "explicit_paddings"],
        channels_last,
        "channels last, and then as above",
    ),
    limit(&["Conv2D", "Conv3D", "Conv2DBackpropInput"], GROUPS, channels_last, "the same"),
    limit(
        &["Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput"],
        GAPS,
        channels_last,
        "the same",
    ),
];

/// Runs an op with its channels last, between two transposes.
fn channels_last(site: &mut Site<'_, '_>) -> Outcome {
    let (format, rank) = match &*site.word("data_format") {
        "NCHW" => ("NHWC", 4),
        "NCDHW" => ("NDHWC", 5),
        _ => return skip("its layout has no equivalent"),
    };
    let inward: Vec<_> = [0].into_iter().chain(2..rank).chain([1]).collect();
    let outward: Vec<_> = [0, rank - 1].into_iter().chain(1..rank - 1).collect();
    let mut node = site.copy().with_attr("data_format", format);
    for (name, width) in [("strides", 1), ("ksize", 1), ("dilations", 1), ("explicit_paddings", 2)] {
        if let Some(Attr::List(items)) = site.root_node().attrs.get(name)
            && items.len() == rank * width
        {
            let moved = inward.iter().flat_map(|axis| &items[axis * width..][..width]);
            node.attrs.insert(name, Attr::List(moved.cloned().collect()));
        }
    }
    // Which operand is the image, and which have a number for each axis.
    let (image, lists) = match site.op() {
        "MaxPoolV2" => (0, 1..3),
        op if op.contains("BackpropInput") => (2, 0..1),
        _ => (0, 0..0),
    };
    (node.operands.len() > image && node.operands.len() >= lists.end).or_skip(MALFORMED)?;
    for list in &mut node.operands[lists] {
        // Two sizes are the height and the width.
        if site.known_size(*list, 0) != Some(2) {
            let order: Vec<_> = inward.iter().map(|&axis| axis as i32).collect();
            *list = op!(site, Gather({ site.sizes(*list) }, order));
        }
    }
    node.operands[image] = site.transpose(node.operands[image], &inward);
    let id = site.add(node);
    let mut results = vec![site.transpose(id.result(0), &outward)];
    results.extend(
        (1..site.root_node().results.len()).filter(|_| site.uses_results_from(1)).map(|port| id.result(port)),
    );
    site.give_all(&results)
}

pub(super) fn bias_add(site: &mut Site<'_, '_>) -> Outcome {
    let [x, bias] = site.operands()?;
    // Taking the size from `x` keeps a bias of one element from broadcasting.
    let pieces = match &*site.word("data_format") {
        "NCHW" => vec![site.dim(x, 1), op!(site, Fill([Sub(Rank(x), 2)], 1))],
        _ => vec![site.dim(x, -1)],
    };
    give!(site, Add(x, { site.reshape(bias, &pieces) }))
}

fn general_convolution(site: &mut Site<'_, '_>) -> Outcome {
    let [input, mut filter] = site.operands()?;
    let batch_axes = site.small_attr("batch_dims")?;
    let [mut strides, mut dilations, mut paddings] = ["strides", "dilations", "explicit_paddings"]
        .map(|name| site.attr::<Vec<i64>>(name).unwrap_or_default());
    let rank = strides.len();
    if dilations.is_empty() {
        dilations = vec![1; rank];
    }
    let is_sound =
        (3..=5).contains(&rank) && dilations.len() == rank && [0, 2 * rank].contains(&paddings.len());
    (is_sound && batch_axes >= 0).or_skip(MALFORMED)?;
    let is_first = site.word("data_format") == "CHANNELS_FIRST";
    let batch = site.shape_part(input, 0, Some(batch_axes));
    let mut sizes = vec![site.product(&[batch])];
    sizes.extend(site.dims(input, (0..rank - 1).map(|axis| axis + batch_axes as usize)));
    let height = 1 + usize::from(is_first);
    if rank == 3 {
        sizes.insert(height, site.int(1));
        filter = op!(site, ExpandDims(filter, 0));
        strides.insert(height, 1);
        dilations.insert(height, 1);
        if !paddings.is_empty() {
            paddings.splice(2 * height..2 * height, [0, 0]);
        }
    }
    let mut image = site.reshape(input, &sizes);
    let mut padding = site.word("padding");
    if padding == "EXPLICIT" {
        let amounts = super::site::small(&paddings).filter(|all| !all.is_empty()).or_skip(MALFORMED)?;
        image = op!(site, Pad(image, { Tensor::new(&[sizes.len(), 2], amounts) }));
        padding = "VALID".into();
    }
    let (op, formats) = if rank == 5 { ("Conv3D", ["NDHWC", "NCDHW"]) } else { ("Conv2D", ["NHWC", "NCHW"]) };
    let conv = Node::new(op, [image, filter]).with_attr("strides", strides).with_attr("dilations", dilations);
    let mut result = site
        .emit(conv.with_attr("padding", padding).with_attr("data_format", formats[usize::from(is_first)]));
    if rank == 3 {
        result = op!(site, Squeeze(result; squeeze_dims = vec![height as i64]));
    }
    if batch_axes != 1 {
        let rest = site.shape_part(result, 1, None);
        result = site.reshape(result, &[batch, rest]);
    }
    site.rounds();
    site.give(result)
}
