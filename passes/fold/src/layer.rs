//! Linear layers with constant weights, which can take over a scale and a shift for each output channel.

use ops::DataFormat;
use regraft_pass::prelude::*;

/// Scaling writes out weights that are stored as one repeated value, so there is a limit to those.
const MAX_SPLAT_LEN: usize = 1 << 20;

/// A `Conv2D`, `DepthwiseConv2dNative` or `MatMul`, with or without a bias, that has one user.
pub(crate) struct Layer<'a> {
    node: &'a Node,
    weights: &'a Tensor,
    /// How many weights in a row belong to one channel.
    run: usize,
    pub(crate) channels: Channels,
    pub(crate) bias: Option<Vec<f64>>,
}

/// Where the channels of a layer's result are.
#[derive(Clone, Copy)]
pub(crate) struct Channels {
    count: usize,
    rank: usize,
    pub(crate) format: DataFormat,
}

impl Channels {
    /// A value for each channel, from a vector of as many.
    pub(crate) fn listed(self, tensor: &Tensor) -> Option<Vec<f64>> {
        (tensor.dims() == [self.count]).then(|| tensor.to_f64s().ok())?
    }

    /// A value for each channel, from a tensor that broadcasts over every other axis of the result.
    pub(crate) fn broadcast(self, tensor: &Tensor) -> Option<Vec<f64>> {
        let axis = if self.format == DataFormat::Nchw { 1 } else { self.rank - 1 };
        let mut sizes = (self.rank.checked_sub(tensor.rank())?..).zip(tensor.dims());
        sizes.all(|(at, &size)| size == 1 || (at, size) == (axis, self.count)).then_some(())?;
        Some(tensor.to_f64s().ok()?.into_iter().cycle().take(self.count).collect())
    }
}

impl<'a> Layer<'a> {
    /// The layer that computes `value`. `None` if there is none, and a skip if it cannot be changed.
    pub(crate) fn behind(value: Value, graph: &'a Graph) -> Outcome<Option<Layer<'a>>> {
        let outer = &graph[value.node];
        let (product, bias) = match (outer.op.as_str(), &outer.operands[..]) {
            ("Add" | "AddV2", &[bias, product]) if graph.constant(bias).is_some() => (product, Some(bias)),
            ("BiasAdd" | "Add" | "AddV2", &[product, bias]) => (product, Some(bias)),
            _ => (value, None),
        };
        let node = &graph[product.node];
        let ("Conv2D" | "DepthwiseConv2dNative" | "MatMul", &[_, weights]) =
            (node.op.as_str(), &node.operands[..])
        else {
            return Ok(None);
        };
        let weights = graph.constant(weights).or_skip("the layer's weights are not constant")?;
        let is_private = |value: Value| graph.uses(value.node).len() == 1 && !graph.is_pinned(value.node);
        (is_private(value) && is_private(product)).or_skip("the layer's result has other users")?;
        matches!(weights.dtype(), DType::F32 | DType::F64)
            .or_skip("the weights would lose too much precision")?;
        (!weights.is_splat() || weights.len() <= MAX_SPLAT_LEN).or_skip("the weights would grow")?;
        let (channels, run) = layout(node, weights).or_skip("the layer's layout is not supported")?;
        let per_channel = |bias: Value| match ops::BiasAdd::from_node(outer) {
            Some(add) => {
                channels.listed(graph.constant(bias).filter(|_| add.data_format == channels.format)?)
            }
            None => channels.broadcast(graph.constant(bias)?),
        };
        let bias =
            bias.map(|bias| per_channel(bias).or_skip("the layer's bias is not a constant for each channel"));
        Ok(Some(Layer { node, weights, run, channels, bias: bias.transpose()? }))
    }

    /// Replaces the patch's root with `layer * scale + shift`. The weights are copied, as others may share them.
    pub(crate) fn absorb(
        self,
        scale: Option<&[f64]>,
        shift: Option<&[f64]>,
        patch: &mut Patch<'_>,
    ) -> Outcome {
        const NOT_FINITE: &str = "the folded weights would not be finite";
        let mut node = self.node.clone().named("");
        if let Some(scale) = scale {
            node.operands[1] = patch.constant(self.scaled_weights(scale).or_skip(NOT_FINITE)?);
        }
        let mut result = patch.add(node).result(0);
        if self.bias.is_some() || shift.is_some() {
            let at = |values: Option<&[f64]>, channel: usize, neutral| {
                values.map_or(neutral, |values| values[channel])
            };
            let bias: Vec<_> = (0..self.channels.count)
                .map(|channel| {
                    at(self.bias.as_deref(), channel, 0.0) * at(scale, channel, 1.0) + at(shift, channel, 0.0)
                })
                .collect();
            let bias = Tensor::from_f64s(self.weights.dtype(), &[bias.len()], &bias).ok();
            let bias = bias
                .filter(|bias| bias.to_f64s().is_ok_and(|bias| bias.iter().all(|value| value.is_finite())));
            let bias = patch.constant(bias.or_skip(NOT_FINITE)?);
            result = patch.build(ops::BiasAdd { value: result, bias, data_format: self.channels.format });
        }
        patch.declare(Accuracy::Rounding);
        patch.replace_with_value(result)
    }

    fn scaled_weights(&self, scale: &[f64]) -> Option<Tensor> {
        match self.weights.dtype() {
            DType::F32 => self.scaled_as(scale, |product| product as f32),
            _ => self.scaled_as(scale, |product| product),
        }
    }

    fn scaled_as<T: tensor::Element + Into<f64>>(
        &self,
        scale: &[f64],
        round: impl Fn(f64) -> T,
    ) -> Option<Tensor> {
        let weights = self.weights.values::<T>().ok()?;
        let mut scaled = Vec::with_capacity(weights.len());
        let times = |(&weight, &factor): (&T, &f64)| round(weight.into() * factor);
        if self.run == 1 {
            weights.chunks(scale.len()).for_each(|row| scaled.extend(row.iter().zip(scale).map(times)));
        } else {
            for (run, factor) in weights.chunks(self.run).zip(scale) {
                scaled.extend(run.iter().map(|weight| times((weight, factor))));
            }
        }
        // Without an early exit, the check is vectorised.
        let is_finite = scaled.iter().fold(true, |all, &weight| all & weight.into().is_finite());
        is_finite.then(|| Tensor::new(self.weights.dims(), scaled))
    }
}

/// The result's channels, and how many weights in a row belong to one of them.
fn layout(node: &Node, weights: &Tensor) -> Option<(Channels, usize)> {
    let format = ops::attr(node, "data_format").map_or(Some(DataFormat::Nhwc), Attr::to)?;
    let (count, run) = match (node.op.as_str(), weights.dims()) {
        ("Conv2D", &[_, _, _, outputs]) => (outputs, 1),
        ("DepthwiseConv2dNative", &[_, _, inputs, multiplier]) => (inputs * multiplier, 1),
        ("MatMul", &[outputs, inputs]) if ops::MatMul::from_node(node)?.transpose_b => (outputs, inputs),
        ("MatMul", &[_, outputs]) => (outputs, 1),
        _ => return None,
    };
    (matches!(format, DataFormat::Nhwc | DataFormat::Nchw) && !weights.is_empty())
        .then_some((Channels { count, rank: weights.rank(), format }, run))
}
