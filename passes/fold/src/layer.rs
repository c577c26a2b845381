//! Linear layers with constant weights, which can take over a scale and a shift for each output channel.

use ops::DataFormat;
use regraft_pass::prelude::*;

use crate::affine::{self, Affine, Channels};
use crate::weights::{self, NOT_FINITE};

/// Each takes its weights as its second operand.
pub(crate) const PRODUCTS: &[&str] = &[
    "Conv2D",
    "Conv3D",
    "DepthwiseConv2dNative",
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "MatMul",
    "BatchMatMul",
    "BatchMatMulV2",
];

/// Ops that may move the elements of their first operand without mixing its channels.
const WRAPPERS: &[&str] = &["Squeeze", "ExpandDims", "Reshape", "Transpose", "BatchToSpaceND"];

const MAX_WRAPPERS: usize = 8;

/// Scaling writes out weights that are stored as one repeated value, and copies those that others share.
const MAX_ADDED_BYTES: usize = 4 << 20;

/// Whether only shapes tell where the channels of an op's result are.
pub(crate) fn needs_shapes(op: &str) -> bool {
    op == "Reshape" || PRODUCTS.contains(&op) && (op.starts_with("Batch") || op.contains("Backprop"))
}

/// A product, then wrappers, with at most one bias among them. Each has one user.
pub(crate) struct Layer<'a> {
    graph: &'a Graph,
    product: &'a Node,
    wrappers: Vec<&'a Node>,
    weights: &'a Tensor,
    /// How many weights in a row belong to one channel.
    run: usize,
    pub(crate) channels: Channels,
    pub(crate) bias: Option<Vec<f64>>,
}

impl<'a> Layer<'a> {
    /// The layer that computes `value`. `None` if there is none, and a skip if it cannot be changed.
    pub(crate) fn behind(mut value: Value, graph: &'a Graph) -> Outcome<Option<Layer<'a>>> {
        let (mut path, mut has_bias) = (Vec::new(), false);
        while !PRODUCTS.contains(&graph[value.node].op.as_str()) {
            let node = &graph[value.node];
            let inner = match node.op.as_str() {
                op if WRAPPERS.contains(&op) && path.len() < MAX_WRAPPERS => node.operands.first().copied(),
                "Add" | "AddV2" | "Sub" | "BiasAdd" | "BiasAddV1" if !has_bias => {
                    has_bias = true;
                    affine::operands(graph, node).map(|(x, _)| x)
                }
                _ => None,
            };
            let Some(inner) = inner else { return Ok(None) };
            path.push(value.node);
            value = inner;
        }
        let product = &graph[value.node];
        let weights = product.operands.get(1).and_then(|&weights| graph.constant(weights));
        let weights = weights.or_skip("the layer's weights are not constant")?;
        let is_private = |&id: &NodeId| graph.uses(id).len() == 1 && !graph.is_pinned(id);
        path.iter().chain([&value.node]).all(is_private).or_skip("the layer's result has other users")?;
        matches!(weights.dtype(), DType::F32 | DType::F64)
            .or_skip("the weights would lose too much precision")?;
        let (channels, run) = layout(product, weights).or_skip("the layer's layout is not supported")?;
        let mut layer = Layer { graph, product, wrappers: Vec::new(), weights, run, channels, bias: None };
        for id in path.into_iter().rev() {
            if WRAPPERS.contains(&graph[id].op.as_str()) {
                layer.channels =
                    moved(graph, &graph[id], layer.channels).or_skip("the channels may get mixed")?;
                layer.wrappers.push(&graph[id]);
            } else {
                let Affine { scale, shift } = Affine::of(graph, id, layer.channels)?;
                scale.is_none().or_skip("the layer's result is negated")?;
                layer.bias = shift;
            }
        }
        Ok(Some(layer))
    }

    /// Replaces the patch's root with this layer, scaled and shifted. A bias of zeros is left out.
    pub(crate) fn absorb(self, Affine { scale, shift }: Affine, patch: &mut Patch<'_>) -> Outcome {
        let mut product = self.product.clone().named("");
        if let Some(scale) = &scale {
            let sharers = self.graph.uses(product.operands[1].node).len() - 1;
            let bytes = self.weights.len().saturating_mul(self.weights.dtype().byte_size().unwrap_or(1));
            let added = bytes.saturating_mul(sharers + usize::from(self.weights.is_splat()));
            (added <= MAX_ADDED_BYTES).or_skip("the weights would have to be copied, and are large")?;
            product.operands[1] = patch.constant(weights::scaled(self.weights, self.run, scale)?);
        }
        let mut result = patch.add(product).result(0);
        for &wrapper in &self.wrappers {
            let mut wrapper = wrapper.clone().named("");
            wrapper.operands[0] = result;
            let known = wrapper.results.clone();
            result = patch.add(wrapper).result(0);
            patch.node_mut(result.node).results = known;
        }
        let at = |values: &Option<Vec<f64>>, channel: usize, neutral| {
            values.as_ref().map_or(neutral, |values| values[channel])
        };
        let bias: Vec<_> = (0..self.channels.count)
            .map(|channel| at(&self.bias, channel, 0.0) * at(&scale, channel, 1.0) + at(&shift, channel, 0.0))
            .collect();
        if bias.iter().any(|&value| value != 0.0) {
            result = self.add_bias(result, &bias, patch)?;
        }
        patch.declare(Accuracy::Rounding);
        patch.replace_with_value(result)
    }

    fn add_bias(&self, value: Value, bias: &[f64], patch: &mut Patch<'_>) -> Outcome<Value> {
        let Channels { count, axis, rank } = self.channels;
        let data_format = match (axis, rank) {
            (_, 2..=5) if self.channels.are_last() => Some(DataFormat::Nhwc),
            // A model whose product takes channels last may be for a CPU, where this layout has no kernel.
            (1, 4) if ops::attr(self.product, "data_format").and_then(Attr::to) == Some(DataFormat::Nchw) => {
                Some(DataFormat::Nchw)
            }
            _ => None,
        };
        let mut dims = vec![1; if data_format.is_some() { 1 } else { rank - axis }];
        dims[0] = count;
        let is_finite =
            |bias: &Tensor| bias.to_f64s().is_ok_and(|all| all.iter().all(|value| value.is_finite()));
        let bias = Tensor::from_f64s(self.weights.dtype(), &dims, bias).ok().filter(is_finite);
        let bias = patch.constant(bias.or_skip(NOT_FINITE)?);
        Ok(match data_format {
            Some(data_format) => patch.build(ops::BiasAdd { value, bias, data_format }),
            None => patch.build(ops::Add { x: value, y: bias }),
        })
    }
}

/// The channels of a product's result, and how many weights in a row belong to one of them.
fn layout(node: &Node, weights: &Tensor) -> Option<(Channels, usize)> {
    let is_turned = ["transpose_b", "adj_y"].iter().any(|name| node.attrs.get(name) == Some(&true.into()));
    let (count, run) = match (node.op.as_str(), weights.dims()) {
        ("Conv2D", &[_, _, _, outputs]) | ("Conv3D", &[_, _, _, _, outputs]) => (outputs, 1),
        ("DepthwiseConv2dNative", &[_, _, inputs, multiplier]) => (inputs.checked_mul(multiplier)?, 1),
        ("Conv2DBackpropInput", &[_, _, outputs, inputs]) => (outputs, inputs),
        ("Conv3DBackpropInputV2", &[_, _, _, outputs, inputs]) => (outputs, inputs),
        (op, &[outputs, inputs]) if op.contains("MatMul") && is_turned => (outputs, inputs),
        (op, &[_, outputs]) if op.contains("MatMul") => (outputs, 1),
        _ => return None,
    };
    let shape = &node.results.first()?.shape;
    let rank = if node.op.starts_with("Batch") { shape.rank()? } else { weights.rank() };
    let axis = match ops::attr(node, "data_format").map_or(Some(DataFormat::Nhwc), Attr::to)? {
        DataFormat::Nhwc | DataFormat::Ndhwc => rank.checked_sub(1)?,
        DataFormat::Nchw | DataFormat::Ncdhw => 1,
        DataFormat::NchwVectC => return None,
    };
    // A transposed convolution in groups has more channels than its filter shows.
    let is_grouped = node.op.contains("Backprop") && shape.size(axis).and_then(Size::to_usize) != Some(count);
    let is_sane = !weights.is_empty() && (!weights.is_splat() || count <= MAX_ADDED_BYTES);
    (is_sane && !is_grouped).then_some((Channels { count, axis, rank }, run))
}

/// Where a wrapper takes the channels.
fn moved(graph: &Graph, node: &Node, Channels { count, axis, rank }: Channels) -> Option<Channels> {
    let list = || graph.constant(*node.operands.get(1)?).filter(|list| list.len() <= 16)?.to_i64s().ok();
    let place = |index: i64, rank: usize| {
        usize::try_from(if index < 0 { index + rank as i64 } else { index })
            .ok()
            .filter(|&place| place < rank)
    };
    let (axis, rank) = match node.op.as_str() {
        "Squeeze" => {
            let listed =
                ops::Squeeze::from_node(node)?.squeeze_dims.into_iter().map(|index| place(index, rank));
            let gone: FxHashSet<_> = listed.collect::<Option<_>>()?;
            (!gone.is_empty() && !gone.contains(&axis)).then_some(())?;
            (axis - gone.iter().filter(|&&other| other < axis).count(), rank - gone.len())
        }
        "ExpandDims" => (axis + usize::from(place(*list()?.first()?, rank + 1)? <= axis), rank + 1),
        "Transpose" => {
            let order = list().filter(|order| order.len() == rank)?;
            (order.iter().position(|&source| source == axis as i64)?, rank)
        }
        "BatchToSpaceND" => (axis > list()?.len()).then_some((axis, rank))?,
        _ => {
            let shape = &node.results.first()?.shape;
            let last = shape.rank()?.checked_sub(1)?;
            (axis + 1 == rank && shape.size(last)?.to_usize()? == count).then_some((last, last + 1))?
        }
    };
    Some(Channels { count, axis, rank })
}
