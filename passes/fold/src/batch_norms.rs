use regraft_pass::prelude::*;

use crate::layer::Layer;

/// Folds batch normalization into the weights and bias of the layer before it.
///
/// The layer is a `Conv2D`, `DepthwiseConv2dNative` or `MatMul` with constant `f32` or `f64` weights, with
/// or without a bias. It takes over a `FusedBatchNorm` that uses saved statistics, and also the form that is
/// written out: a `Mul` and then an `Add`, each by a constant for every channel. Weights that several layers
/// share are copied. Results are rounded differently.
#[derive(Deserialize, Describe)]
struct FoldBatchNorms;

inventory::submit! { PassInfo::rewrite::<FoldBatchNorms>("fold-batch-norms") }

impl Rewrite for FoldBatchNorms {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, node) = (patch.graph(), patch.root_node());
        match (node.op.as_str(), &node.operands[..]) {
            (
                "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3",
                &[x, scale, offset, mean, variance],
            ) => fused(x, [scale, offset, mean, variance], patch),
            ("Mul" | "Add" | "AddV2", &[x, y]) => match (graph.constant(x), graph.constant(y)) {
                (None, Some(constant)) => written_out(x, constant, patch),
                (Some(constant), None) => written_out(y, constant, patch),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}

fn fused(x: Value, parameters: [Value; 4], patch: &mut Patch<'_>) -> Outcome {
    let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
    let attr = |name| ops::attr(node, name);
    (attr("is_training") == Some(&Attr::Bool(false))).or_skip("it uses the statistics of the batch")?;
    (!(1..node.results.len()).any(|port| graph.is_used(root.result(port))))
        .or_skip("its statistics are used")?;
    let layer = Layer::behind(x, graph)?.or_skip("it does not follow a convolution")?;
    (attr("data_format") == Some(&layer.channels.format.into())).or_skip("its layout is not the layer's")?;
    let epsilon = attr("epsilon").and_then(Attr::to::<f32>).or_skip("its epsilon is not a number")?;
    let [Some(gamma), Some(beta), Some(mean), Some(variance)] =
        parameters.map(|value| layer.channels.listed(graph.constant(value)?))
    else {
        return skip("its parameters are not constants for each channel");
    };
    let scale =
        gamma.iter().zip(variance).map(|(gamma, variance)| gamma / (variance + f64::from(epsilon)).sqrt());
    let scale: Vec<_> = scale.collect();
    let shift: Vec<_> =
        beta.iter().zip(mean).zip(&scale).map(|((beta, mean), scale)| beta - mean * scale).collect();
    layer.absorb(Some(&scale), Some(&shift), patch)
}

fn written_out(x: Value, constant: &Tensor, patch: &mut Patch<'_>) -> Outcome {
    let Some(layer) = Layer::behind(x, patch.graph())? else { return Ok(()) };
    let values =
        layer.channels.broadcast(constant).or_skip("the constant is not one value for each channel")?;
    if patch.root_node().op == "Mul" {
        return layer.absorb(Some(&values), None, patch);
    }
    if layer.bias.is_none() {
        return Ok(());
    }
    (constant.len() > 1).or_skip("a scalar may be an epsilon, which the bias would swallow")?;
    layer.absorb(None, Some(&values), patch)
}
