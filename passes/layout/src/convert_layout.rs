use ops::DataFormat;
use regraft_pass::prelude::*;

use crate::moves::{axes_tensor, copy_of, ints, inverse, transposed};
use crate::simplify_layout::{Freedom, simplify};

/// Gives every op that has a `data_format` its channels last, or first.
///
/// It takes convolutions in two and three dimensions, also depthwise and transposed ones, pools, batch norms,
/// `BiasAdd`, `DepthToSpace`, `SpaceToDepth` and their gradients. Each is put between transposes, which then cancel as
/// in `simplify-layout`, across reductions too. Inputs and outputs keep their layout. Results may be rounded
/// differently. Few of TensorFlow's own CPU kernels take channels first, so `--target` may convert them back.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct ConvertLayout {
    /// `NHWC`, the default, or `NCHW`. Ops in three dimensions get `NDHWC` or `NCDHW`.
    to: Channels,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum Channels {
    #[default]
    #[serde(rename = "NHWC", alias = "nhwc")]
    Last,
    #[serde(rename = "NCHW", alias = "nchw")]
    First,
}

inventory::submit! { PassInfo::module::<ConvertLayout>("convert-layout") }

impl Pass for ConvertLayout {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let strays = |graph: &Graph| {
            let is_stray = |&id: &NodeId| channels(&graph[id]) != Some(self.to);
            graph.nodes_of(|op| Operands::of(op).is_some()).filter(is_stray).collect::<Vec<_>>()
        };
        if cx.module().graphs().all(|(_, graph)| strays(graph).is_empty()) {
            return Ok(());
        }
        // A transpose does not sink through the `Squeeze` and `ExpandDims` between 1-D layers, so those go first.
        let freedom = Freedom { rounding: true, formats: false };
        simplify(cx, freedom)?;
        cx.infer_types()?;
        cx.edit_all(|editor| {
            let has_loops = editor.graph().ops().any(|op| op == "Enter");
            let mut strays = strays(editor.graph()).into_iter();
            strays.try_for_each(|id| editor.rewrite(id, |patch| convert(self.to, has_loops, patch)).map(drop))
        })?;
        simplify(cx, freedom)
    }
}

/// Which of an op's operands depend on the layout.
struct Operands {
    images: &'static [usize],
    /// These have a number for each axis.
    lists: &'static [usize],
    /// Whether the first result is an image.
    gives_image: bool,
}

impl Operands {
    fn of(op: &str) -> Option<Operands> {
        let (images, lists, gives_image): (&[_], &[_], _) = match op {
            "Conv2D" | "Conv3D" | "DepthwiseConv2dNative" | "BiasAdd" => (&[0], &[], true),
            "MaxPool" | "MaxPool3D" | "AvgPool" | "AvgPool3D" | "DepthToSpace" | "SpaceToDepth" => {
                (&[0], &[], true)
            }
            "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" => (&[0], &[], true),
            "MaxPoolV2" => (&[0], &[1, 2], true),
            "Conv2DBackpropInput" | "Conv3DBackpropInputV2" | "DepthwiseConv2dNativeBackpropInput" => {
                (&[2], &[0], true)
            }
            "Conv2DBackpropInputV2" => (&[0, 2], &[], true),
            "Conv2DBackpropFilter" | "Conv2DBackpropFilterV2" => (&[0, 2], &[], false),
            "Conv3DBackpropFilterV2" | "DepthwiseConv2dNativeBackpropFilter" => (&[0, 2], &[], false),
            "AvgPoolGrad" | "AvgPool3DGrad" => (&[1], &[0], true),
            "MaxPoolGrad" | "MaxPoolGradGrad" | "MaxPool3DGrad" | "MaxPool3DGradGrad" => {
                (&[0, 1, 2], &[], true)
            }
            "MaxPoolGradV2" | "MaxPoolGradGradV2" => (&[0, 1, 2], &[3, 4], true),
            "FusedBatchNormGrad" | "FusedBatchNormGradV2" | "FusedBatchNormGradV3" => (&[0, 1], &[], true),
            "BiasAddGrad" => (&[0], &[], false),
            _ => return None,
        };
        Some(Operands { images, lists, gives_image })
    }
}

fn format(node: &Node) -> Option<DataFormat> {
    ops::attr(node, "data_format")?.to()
}

fn channels(node: &Node) -> Option<Channels> {
    match format(node)? {
        DataFormat::Nhwc | DataFormat::Ndhwc => Some(Channels::Last),
        DataFormat::Nchw | DataFormat::Ncdhw => Some(Channels::First),
        DataFormat::NchwVectC => None,
    }
}

/// Runs the root in the other layout, between transposes.
fn convert(to: Channels, has_loops: bool, patch: &mut Patch<'_>) -> Outcome {
    let (graph, root, old) = (patch.graph(), patch.root(), patch.root_node());
    let Some(Operands { images, lists, gives_image }) = Operands::of(&old.op) else { return Ok(()) };
    (images.iter().chain(lists).all(|&index| index < old.operands.len())).or_skip("it lacks operands")?;
    (!(0..old.results.len()).any(|port| graph.is_fed(root.result(port)))).or_skip("it is fed")?;
    let (format, mut rank) = match format(old) {
        Some(DataFormat::Nchw) => (DataFormat::Nhwc, 4),
        Some(DataFormat::Nhwc) => (DataFormat::Nchw, 4),
        Some(DataFormat::Ncdhw) => (DataFormat::Ndhwc, 5),
        Some(DataFormat::Ndhwc) => (DataFormat::Ncdhw, 5),
        _ => return skip("its layout has no equivalent"),
    };
    let known_rank = graph.ty(old.operands[images[0]]).shape.rank();
    if old.op.starts_with("BiasAdd") {
        rank = known_rank.filter(|&rank| rank >= 2).or_skip("its rank is not known")?;
        (to == Channels::Last || rank >= 4).or_skip("it is not of an image")?;
    }
    known_rank.is_none_or(|known| known == rank).or_skip("its rank is not that of its format")?;
    let to_last: Vec<_> = [0].into_iter().chain(2..rank).chain([1]).collect();
    let inward = if to == Channels::Last { to_last } else { inverse(&to_last) };

    let mut node = copy_of(old).with_attr("data_format", format);
    for (name, width) in [("strides", 1), ("ksize", 1), ("dilations", 1), ("explicit_paddings", 2)] {
        if let Some(Attr::List(items)) = old.attrs.get(name).filter(|attr| **attr != Attr::List(Vec::new())) {
            (items.len() == rank * width).or_skip("its window has another rank")?;
            let moved = inward.iter().flat_map(|axis| &items[axis * width..][..width]);
            node.attrs.insert(name, Attr::List(moved.cloned().collect()));
        }
    }
    for &index in lists {
        node.operands[index] = reordered(old.operands[index], &inward, &old.op, patch)?;
    }
    for &index in images {
        node.operands[index] = transposed(patch, old.operands[index], &inward);
    }
    let id = patch.add(node);
    patch.mistake().is_none().or_skip("it is malformed")?;
    let first = if gives_image { transposed(patch, id.result(0), &inverse(&inward)) } else { id.result(0) };
    let last_used = (1..old.results.len()).rfind(|&port| graph.is_used(root.result(port))).unwrap_or(0);
    patch.replace([first].into_iter().chain((1..=last_used).map(|port| id.result(port))));
    if has_loops {
        anchor_constants(images[0], patch);
    }
    if !matches!(old.op.as_str(), "BiasAdd" | "DepthToSpace" | "SpaceToDepth") {
        patch.declare(Accuracy::Rounding);
    }
    Ok(())
}

/// Puts the new constants into the root's loop by what holds the nodes before it there. The rewriter would make them
/// wait for the image, whose transpose could then never go.
fn anchor_constants(image: usize, patch: &mut Patch<'_>) {
    const MAX_STEPS: usize = 64;
    let (graph, root) = (patch.graph(), patch.root_node());
    let unfed = |value: &Value| (!graph.is_fed(*value)).then_some(value.node);
    let anchors = |id: NodeId| {
        let node = &graph[id];
        let is_pivot =
            node.op == "Identity" && node.operands.iter().any(|value| graph[value.node].is_switch());
        match node.literal() {
            Some(_) => Some(node.controls.clone()).filter(|controls| !controls.is_empty()),
            None => (is_pivot || node.is_enter()).then(|| [id].into_iter().collect()),
        }
    };
    let before = |id: &NodeId| graph[*id].operands.first().and_then(unfed);
    let path = std::iter::successors(unfed(&root.operands[image]), before).take(MAX_STEPS);
    let path = path.take_while(|&id| !graph[id].is_control_flow()).map(|id| &graph[id]);
    let mut operands = [root].into_iter().chain(path).flat_map(|node| node.operands.iter().take(MAX_STEPS));
    let Some(controls) = operands.find_map(|value| anchors(unfed(value)?)) else { return };
    for index in 0..patch.added().len() {
        let node = patch.node_mut(NodeId::new(graph.id_bound() + index));
        if node.operands.is_empty() {
            node.controls.clone_from(&controls);
        }
    }
}

/// An operand that has a number for each axis, in the new order.
fn reordered(list: Value, order: &[usize], op: &str, patch: &mut Patch<'_>) -> Outcome<Value> {
    let (graph, ty) = (patch.graph(), patch.graph().ty(list));
    match ty.shape.to_known().as_deref() {
        // This op alone also takes just the height and the width.
        Some([2]) if op == "Conv2DBackpropInput" => return Ok(list),
        None if op != "Conv2DBackpropInput" => {}
        sizes => (sizes == Some(&[order.len()][..])).or_skip("it is not known how many sizes it is given")?,
    }
    let Some(numbers) = ints(graph, list) else {
        let indices = patch.constant(axes_tensor(order));
        return Ok(patch.build(ops::Gather::new(list, indices)));
    };
    let moved: Vec<_> = order.iter().map(|&axis| numbers[axis]).collect();
    Ok(patch
        .constant(Tensor::from_i64s(ty.dtype, &[moved.len()], &moved).or_skip("its sizes are not integers")?))
}
