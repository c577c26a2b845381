use regraft_pass::prelude::*;

use crate::affine::{self, Affine, BATCH_NORMS};
use crate::layer::{self, Layer, PRODUCTS};

/// Folds batch normalization into the weights and bias of the layer before it.
///
/// The layer is a convolution, which may be 3-D, depthwise or transposed, or a product with a matrix. It has
/// constant `f32` or `f64` weights, with or without a bias. Ops that keep its channels apart may follow it:
/// `Squeeze`, `ExpandDims`, `Reshape`, `Transpose` and `BatchToSpaceND`. It takes over a `FusedBatchNorm` that
/// uses saved statistics, a `BatchNormWithGlobalNormalization`, and the forms that are written out: any chain of
/// `Mul`, `RealDiv`, `Add`, `Sub` and `BiasAdd` by a constant for every channel. A bias of zeros goes.
///
/// Results are rounded differently. Nothing is folded if weights would overflow or underflow, if a bias would
/// swallow an epsilon, or if the copies of weights that several layers share would take more than 4 MiB.
#[derive(Deserialize, Describe)]
struct FoldBatchNorms;

inventory::submit! { PassInfo::module::<FoldBatchNorms>("fold-batch-norms") }

/// A term that is this much smaller than another loses a part of its digits in their sum.
const EPSILON_RATIO: f64 = 1.0 / 128.0;

impl Pass for FoldBatchNorms {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let has =
            |test: fn(&str) -> bool| cx.module().graphs().any(|(_, graph)| graph.ops().any(|op| test(op)));
        if !has(|op| PRODUCTS.contains(&op)) {
            return Ok(());
        }
        if has(layer::needs_shapes) {
            cx.infer_types()?;
        }
        cx.rewrite(&[self])
    }
}

impl Rewrite for FoldBatchNorms {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root) = (patch.graph(), patch.root());
        let Some((x, _)) = affine::operands(graph, &graph[root]) else { return Ok(()) };
        let is_batch_norm = BATCH_NORMS.contains(&graph[root].op.as_str());
        let Some(layer) = Layer::behind(x, graph)? else {
            return (!is_batch_norm).or_skip("it does not follow a convolution");
        };
        let step = Affine::of(graph, root, layer.channels)?;
        if let Some(shift) = step.shift.as_ref().filter(|_| !is_batch_norm) {
            match &layer.bias {
                Some(bias) => (!swallows(bias, shift) && !swallows(shift, bias))
                    .or_skip("one term may be an epsilon, which the other would swallow")?,
                // It is the layer's bias already.
                None if step.scale.is_none() && shift.iter().any(|&value| value != 0.0) => return Ok(()),
                None => {}
            }
        }
        layer.absorb(step, patch)
    }
}

/// Whether `small` is one number for all channels, and far smaller than `large` in any of them.
fn swallows(large: &[f64], small: &[f64]) -> bool {
    let is_uniform = small.iter().all(|&value| value != 0.0 && value == small[0]);
    is_uniform && large.iter().any(|value| small[0].abs() < value.abs() * EPSILON_RATIO)
}
