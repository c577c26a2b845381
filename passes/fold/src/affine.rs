//! A scale and a shift for each channel, in all the ways that a graph can spell them.

use ops::DataFormat;
use regraft_pass::prelude::*;

pub(crate) const BATCH_NORMS: &[&str] =
    &["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "BatchNormWithGlobalNormalization"];

/// Where the channels of a value are.
#[derive(Clone, Copy)]
pub(crate) struct Channels {
    pub(crate) count: usize,
    pub(crate) axis: usize,
    pub(crate) rank: usize,
}

impl Channels {
    pub(crate) fn are_last(self) -> bool {
        self.axis + 1 == self.rank
    }

    /// Whether they are where a node's `data_format` says.
    fn are_in_format_of(self, node: &Node) -> bool {
        match ops::attr(node, "data_format").map_or(Some(DataFormat::Nhwc), Attr::to) {
            Some(DataFormat::Nhwc | DataFormat::Ndhwc) => self.are_last(),
            // At other ranks, releases disagree on which axis a BiasAdd means.
            Some(DataFormat::Nchw) => self.axis == 1 && self.rank == 4,
            Some(DataFormat::Ncdhw) => self.axis == 1,
            _ => false,
        }
    }

    /// A value for each channel, from a vector of as many.
    fn listed(self, tensor: &Tensor) -> Option<Vec<f64>> {
        (tensor.dims() == [self.count]).then(|| tensor.to_f64s().ok())?
    }

    /// A value for each channel, from a tensor that broadcasts over every other axis.
    fn broadcast(self, tensor: &Tensor) -> Option<Vec<f64>> {
        let mut sizes = (self.rank.checked_sub(tensor.rank())?..).zip(tensor.dims());
        sizes.all(|(at, &size)| size == 1 || (at, size) == (self.axis, self.count)).then_some(())?;
        Some(tensor.to_f64s().ok()?.into_iter().cycle().take(self.count).collect())
    }
}

/// `x * scale + shift`.
#[derive(Default)]
pub(crate) struct Affine {
    pub(crate) scale: Option<Vec<f64>>,
    pub(crate) shift: Option<Vec<f64>>,
}

/// The `x` of a node that may be an [`Affine`], and the constant unless it is a batch norm.
pub(crate) fn operands<'g>(graph: &'g Graph, node: &Node) -> Option<(Value, Option<&'g Tensor>)> {
    let with = |x, constant| Some((x, Some(graph.constant(constant)?)));
    match (node.op.as_str(), &node.operands[..]) {
        ("Add" | "AddV2" | "Sub" | "Mul", &[x, y]) => with(x, y).or_else(|| with(y, x)),
        ("BiasAdd" | "BiasAddV1" | "RealDiv" | "Div", &[x, y]) => with(x, y),
        (op, &[x, _, _, _, _]) if BATCH_NORMS.contains(&op) => Some((x, None)),
        _ => None,
    }
}

impl Affine {
    /// What a node for which there are [`operands`] does to an `x` with these channels.
    pub(crate) fn of(graph: &Graph, id: NodeId, channels: Channels) -> Outcome<Affine> {
        let node = &graph[id];
        let Some((x, Some(constant))) = operands(graph, node) else { return batch_norm(graph, id, channels) };
        let values = match node.op.as_str() {
            "BiasAdd" | "BiasAddV1" => channels.listed(constant).filter(|_| channels.are_in_format_of(node)),
            _ => channels.broadcast(constant),
        };
        let values = values.or_skip("the constant is not one value for each channel")?;
        let each = |map: fn(f64) -> f64| Some(values.iter().copied().map(map).collect());
        Ok(match node.op.as_str() {
            "Mul" => Affine { scale: Some(values), shift: None },
            "RealDiv" | "Div" => Affine { scale: each(f64::recip), shift: None },
            "Sub" if node.operands[0] == x => Affine { scale: None, shift: each(|value| -value) },
            "Sub" => Affine { scale: each(|_| -1.0), shift: Some(values) },
            _ => Affine { scale: None, shift: Some(values) },
        })
    }
}

fn batch_norm(graph: &Graph, id: NodeId, channels: Channels) -> Outcome<Affine> {
    let node = &graph[id];
    let attr = |name| ops::attr(node, name);
    let is_fused = node.op.starts_with("Fused");
    (!is_fused || attr("is_training") == Some(&false.into()))
        .or_skip("it uses the statistics of the batch")?;
    (!(1..node.results.len()).any(|port| graph.is_used(id.result(port))))
        .or_skip("its statistics are used")?;
    (channels.rank >= 4 && channels.are_in_format_of(node)).or_skip("its layout is not the layer's")?;
    let (positions, epsilon) =
        if is_fused { ([1, 2, 3, 4], "epsilon") } else { ([4, 3, 1, 2], "variance_epsilon") };
    let epsilon = attr(epsilon).and_then(Attr::to::<f32>).or_skip("its epsilon is not a number")?;
    let [Some(mut gamma), Some(beta), Some(mean), Some(variance)] =
        positions.map(|position| channels.listed(graph.constant(node.operands[position])?))
    else {
        return skip("its parameters are not constants for each channel");
    };
    if attr("scale_after_normalization") == Some(&false.into()) {
        gamma.fill(1.0);
    }
    let scale =
        gamma.iter().zip(variance).map(|(gamma, variance)| gamma / (variance + f64::from(epsilon)).sqrt());
    let scale: Vec<_> = scale.collect();
    let shift = beta.iter().zip(mean).zip(&scale).map(|((beta, mean), scale)| beta - mean * scale).collect();
    Ok(Affine { scale: Some(scale), shift: Some(shift) })
}
