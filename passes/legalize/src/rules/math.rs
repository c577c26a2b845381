//! Activations and arithmetic, spelt out with older ops.

use regraft_pass::prelude::ops::DataFormat;
use regraft_pass::prelude::*;

use super::Site;
use super::site::Int;
use crate::has_named_later_result;

/// A selection, since `max(x, alpha * x)` is wrong for a slope above 1.
pub(super) fn leaky_relu(site: &mut Site<'_, '_>) -> Outcome {
    let ops::LeakyRelu { features: x, alpha } = site.view()?;
    let (zero, alpha) = (site.number(0.0, x)?, site.number(alpha.into(), x)?);
    let condition = site.build(ops::Greater { x, y: zero });
    let leaked = site.build(ops::Mul { x, y: alpha });
    site.replace_with(ops::Select { condition, t: x, e: leaked })
}

pub(super) fn selu(site: &mut Site<'_, '_>) -> Outcome {
    const SCALE: f64 = 1.0507009873554805;
    const SCALE_TIMES_ALPHA: f64 = 1.7580993408473768;
    let ops::Selu { features: x } = site.view()?;
    let (zero, scale, steeper) =
        (site.number(0.0, x)?, site.number(SCALE, x)?, site.number(SCALE_TIMES_ALPHA, x)?);
    let condition = site.build(ops::Less { x, y: zero });
    let elu = site.build(ops::Elu { features: x });
    let (t, e) = (site.build(ops::Mul { x: elu, y: steeper }), site.build(ops::Mul { x: elu, y: scale }));
    site.declare(Accuracy::Rounding);
    site.replace_with(ops::Select { condition, t, e })
}

pub(super) fn clip_by_value(site: &mut Site<'_, '_>) -> Outcome {
    let ops::ClipByValue { t, clip_value_min, clip_value_max } = site.view()?;
    let capped = site.build(ops::Minimum { x: t, y: clip_value_max });
    site.replace_with(ops::Maximum { x: capped, y: clip_value_min })
}

/// `DivNoNan`, `MulNoNan`, `Xdivy` and `Xlogy` give zero wherever one operand is zero.
pub(super) fn zero_guarded(site: &mut Site<'_, '_>) -> Outcome {
    let &[x, y] = &site.root_node().operands[..] else { return skip("the node is malformed") };
    let (plain, guard) = match site.root_node().op.as_str() {
        "DivNoNan" => (site.build(ops::RealDiv { x, y }), y),
        "MulNoNan" => (site.build(ops::Mul { x, y }), y),
        "Xdivy" => (site.build(ops::RealDiv { x, y }), x),
        _ => {
            let log = site.build(ops::Log { x: y });
            (site.build(ops::Mul { x, y: log }), x)
        }
    };
    // Comparing with zeros of the result's shape broadcasts the condition, which `Select` would not.
    let zeros = site.build(ops::ZerosLike { x: plain });
    let condition = site.build(ops::Equal::new(guard, zeros));
    site.replace_with(ops::Select { condition, t: zeros, e: plain })
}

/// `Softmax` and `LogSoftmax` once took only matrices.
pub(super) fn softmax_of_rows(site: &mut Site<'_, '_>) -> Outcome {
    let &logits = site.root_node().operands.first().or_skip("the node is malformed")?;
    let shape = site.shape_of(logits);
    // Not -1 for the rows: that is ambiguous when there are no columns.
    let (rows, columns) = match site.rank(logits) {
        Ok(rank @ 1..) => {
            let dims = site.dims(logits, 0..rank);
            (site.product(&dims[..rank - 1]), dims[rank - 1])
        }
        _ => [site.slice(shape, 0, Some(-1)), site.slice(shape, -1, None)]
            .map(|sizes| {
                let axis = site.scalar(Int::Known(0));
                Int::Computed(site.build(ops::Prod::new(sizes, axis)))
            })
            .into(),
    };
    let matrix = site.reshape(logits, &[rows, columns]);
    let node = Node::new(site.root_node().op.clone(), [matrix]);
    let tensor = site.add(node).result(0);
    site.replace_with(ops::Reshape { tensor, shape })
}

/// In training, a batch norm reads its `mean` and `variance` only to average them in. Old ones want them empty.
pub(super) fn forget_running_statistics(site: &mut Site<'_, '_>) -> Outcome {
    let (old, root) = (site.root_node(), site.root());
    (ops::attr(old, "exponential_avg_factor") == Some(&Attr::Float(1.0)))
        .or_skip("it keeps running averages")?;
    let &[_, _, _, mean, _] = &old.operands[..] else { return skip("the node is malformed") };
    let nothing = Tensor::zeros(site.ty(mean).dtype, &[0]).or_skip("it is not on floats")?;
    let nothing = site.constant(nothing);
    site.node_mut(root).operands[3..].fill(nothing);
    Ok(())
}

/// In inference, a batch norm's statistics are the ones that it is given. Old kernels leave them unwritten.
pub(super) fn pass_statistics_on(site: &mut Site<'_, '_>) -> Outcome {
    let &[_, _, _, mean, variance] = &site.root_node().operands[..] else {
        return skip("the node is malformed");
    };
    if site.uses_results_from(3) || has_named_later_result(site) {
        return skip("its later results are named by callers, or are private to the gradient");
    }
    let norm = site.copy();
    let y = site.add(norm).result(0);
    site.replace([y, mean, variance]);
    Ok(())
}

/// Goes back to the first `FusedBatchNorm` where that computes the same, and otherwise to arithmetic.
pub(super) fn batch_norm(site: &mut Site<'_, '_>) -> Outcome {
    let first = Node { op: "FusedBatchNorm".into(), ..site.copy() };
    let norm = ops::FusedBatchNorm::from_node(&first).or_skip("the node is malformed")?;
    if site.uses_results_from(3) {
        return skip("a result that is private to its gradient is in use");
    }
    let dtype = site.ty(norm.x).dtype;
    let x = site.cast(norm.x, site.ty(norm.scale).dtype);
    if matches!(norm.data_format, DataFormat::Nhwc | DataFormat::Nchw) {
        let id = site.add(ops::FusedBatchNorm { x, ..norm }.into_node());
        let y = site.cast(id.result(0), dtype);
        site.replace([y, id.result(1), id.result(2)]);
        site.declare(Accuracy::Rounding);
        return Ok(());
    }
    if norm.is_training || norm.data_format != DataFormat::Ndhwc || site.uses_results_from(1) {
        return skip("on volumes, only inference with the channels last has an older form");
    }
    let epsilon = site.number(norm.epsilon.into(), norm.variance)?;
    let variance = site.build(ops::Add { x: norm.variance, y: epsilon });
    let inverse = site.build(ops::Rsqrt { x: variance });
    let factor = site.build(ops::Mul { x: inverse, y: norm.scale });
    let centred = site.build(ops::Sub { x, y: norm.mean });
    let scaled = site.build(ops::Mul { x: centred, y: factor });
    let shifted = site.build(ops::Add { x: scaled, y: norm.offset });
    let y = site.cast(shifted, dtype);
    site.replace([y]);
    site.declare(Accuracy::Rounding);
    Ok(())
}
