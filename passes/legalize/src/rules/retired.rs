//! Ops that new releases have retired, or have kept without a kernel.

use regraft_pass::prelude::*;

use super::versions::rename;
use super::{Rule, Site, missing};

pub(super) const RULES: &[Rule] = &[
    missing(
        &[
            "BatchCholesky",
            "BatchMatrixBandPart",
            "BatchMatrixDeterminant",
            "BatchMatrixDiag",
            "BatchMatrixDiagPart",
            "BatchMatrixInverse",
            "BatchMatrixSetDiag",
            "BatchMatrixSolve",
            "BatchMatrixSolveLs",
            "BatchMatrixTriangularSolve",
            "BatchSelfAdjointEigV2",
            "BatchSvd",
            "BatchFFT",
            "BatchFFT2D",
            "BatchFFT3D",
            "BatchIFFT",
            "BatchIFFT2D",
            "BatchIFFT3D",
        ],
        |site| rename(site, site.op().trim_start_matches("Batch")),
        "the op without `Batch`",
    ),
    missing(&["Inv"], |site| rename(site, "Reciprocal"), "`Reciprocal`"),
    missing(&["PlaceholderV2"], |site| rename(site, "Placeholder"), "`Placeholder`"),
    missing(&["TopK"], top_k, "`TopKV2`"),
    missing(&["BatchNormWithGlobalNormalization"], global_batch_norm, "arithmetic"),
    missing(&["AdjustContrast"], adjust_contrast, "`AdjustContrastv2`, clipped"),
    missing(&["QuantizeAndDequantize"], quantize_and_dequantize, "`V2`"),
    missing(&["SelfAdjointEig", "BatchSelfAdjointEig"], eigen, "`SelfAdjointEigV2`, stacked"),
    missing(&["Conv3DBackpropInput", "Conv3DBackpropFilter"], backprop_3d, "`V2`"),
    missing(&["TileGrad"], tile_grad, "`Sum`"),
    missing(
        &["RandomPoisson"],
        |site| site.give_node(site.as_op("RandomPoissonV2", site.operands::<2>()?)),
        "`V2`",
    ),
    missing(&["CompareAndBitpack"], compare_and_bitpack, "a weighted sum of comparisons"),
];

fn top_k(site: &mut Site<'_, '_>) -> Outcome {
    let ([x], k) = (site.operands()?, site.small_attr("k")?);
    let k = site.int(k);
    site.give_node(site.as_op("TopKV2", [x, k]))
}

fn global_batch_norm(site: &mut Site<'_, '_>) -> Outcome {
    let [x, mean, variance, offset, scale] = site.operands()?;
    let mut factor = op!(site, Rsqrt(Add(variance, { f64::from(site.attr::<f32>("variance_epsilon")?) })));
    if site.flag("scale_after_normalization") {
        factor = op!(site, Mul(factor, scale));
    }
    site.rounds();
    give!(site, Add(Mul(Sub(x, mean), factor), offset))
}

fn adjust_contrast(site: &mut Site<'_, '_>) -> Outcome {
    let [images, factor, least, most] = site.operands()?;
    site.rounds();
    give!(site, Maximum(Minimum(AdjustContrastv2({ site.cast(images, DType::F32) }, factor), most), least))
}

fn quantize_and_dequantize(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    let range = [site.attr::<f32>("input_min")?, site.attr("input_max")?];
    let [least, most] = range.map(|bound| site.number(bound.into(), site.dtype(x)));
    site.give_node(site.as_op("QuantizeAndDequantizeV2", [x, least, most]))
}

/// The first row holds the values, and each further row a vector.
fn eigen(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    let values = op!(site, SelfAdjointEigV2(x));
    let row_axis = op!(site, Sub(Rank(x), 2));
    let swap = op!(site, [{ site.iota(row_axis) }, Add(row_axis, 1), row_axis]);
    site.rounds();
    give!(site, ConcatV2(ExpandDims(values, row_axis), Transpose({ values.node.result(1) }, swap), row_axis))
}

/// These took a whole tensor for its shape.
fn backprop_3d(site: &mut Site<'_, '_>) -> Outcome {
    let (mut operands, at) = (site.operands::<3>()?, usize::from(site.op().ends_with("Filter")));
    operands[at] = site.shape(operands[at]);
    site.give_node(site.as_op(&format!("{}V2", site.op()), operands))
}

fn tile_grad(site: &mut Site<'_, '_>) -> Outcome {
    let [x, counts] = site.operands()?;
    let sizes = op!(site, Pack(counts, FloorDiv(Shape(x), counts); axis = 1i64));
    site.rounds();
    give!(site, Sum(Reshape(x, { site.flat(sizes) }), Range(0, Size(sizes), 2)))
}

fn compare_and_bitpack(site: &mut Site<'_, '_>) -> Outcome {
    let [x, threshold] = site.operands()?;
    let bits = if site.dtype(x) == DType::Bool { x } else { op!(site, Greater(x, threshold)) };
    let sizes = op!(site, [{ site.shape_part(x, 0, Some(-1)) }, FloorDiv({ site.dim(x, -1) }, 8), 8]);
    let bytes = op!(
        site,
        Sum(Mul(Reshape({ site.cast(bits, DType::I32) }, sizes), [128, 64, 32, 16, 8, 4, 2, 1]), { -1 })
    );
    give!(site, Cast(bytes; DstT = DType::U8))
}
