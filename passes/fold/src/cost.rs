//! What evaluating a node would take, told beforehand. A few bytes of file can ask for terabytes, or for hours.

use regraft_pass::prelude::*;

use crate::exactness::{is_among, is_elementwise, moves_elements};

pub(crate) const TOO_LARGE: &str = "its result is larger than its operands; raise `max-growth` to fold it";

/// The most that a repeated value may take once written out, since a runtime holds every constant in memory.
pub(crate) const MAX_SPLAT_BYTES: usize = 64 << 20;

/// About how many multiplications one node may take.
const MAX_WORK: usize = 1 << 28;

/// Text can grow with the square of its length, as in a join, and with the numbers in attributes.
const MAX_TEXT: usize = 4096;

/// Ops whose data decides the size of their results, which is at most a small multiple of their operands'.
const SELECTING: &str = "BroadcastArgs BroadcastGradientArgs DecodeRaw DynamicPartition ListDiff SparseReorder \
    SparseReshape StringSplit StringSplitV2 UnicodeDecode Unique UniqueV2 UniqueWithCounts Where";

/// Ops whose results have as many rows as their greatest index says.
const INDEXED: &str =
    "DynamicStitch ParallelDynamicStitch SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum";

/// Parts of the names of the ops that may take time in the square of their size.
const QUADRATIC: &str = "Conv Pool Dilation Einsum Cholesky Determinant Inverse Solve Eig Svd Qr Lu MatrixLog \
    MatrixExp MatrixSquare NonMax EditDistance LRN LSTM GRU Patches Resize ScaleAnd Spectrogram Mfcc MatMul";

/// Checks that a node can be evaluated in little time, and in about as much memory as its results are `allowed`.
pub(crate) fn require_affordable(node: &Node, operands: &[Tensor], allowed: usize) -> Outcome {
    let op = node.op.as_str();
    if is_elementwise(op) && op != "Cast" && are_alike(operands) {
        return Ok(());
    }
    let is_linear = is_elementwise(op) || moves_elements(op);
    let splat_limit = if is_linear { MAX_SPLAT_BYTES } else { MAX_SPLAT_BYTES >> 8 };
    (operands.iter().all(|tensor| !tensor.is_splat() || written_out(tensor) <= splat_limit))
        .or_skip("an operand would be too large once written out")?;
    let taken = operands.iter().map(written_out).fold(0, usize::saturating_add);

    let results = result_types(node, operands)?;
    let counts: Option<Vec<_>> =
        results.iter().map(|ty| tensor::element_count(&ty.shape.to_known()?)).collect();
    let Some(counts) = counts else {
        return is_bounded(op, operands, taken).or_skip("the size of its result cannot be told beforehand");
    };
    let bytes = results.iter().zip(&counts).map(|(ty, count)| count.saturating_mul(width(ty.dtype)));
    let may_repeat = operands.iter().all(|tensor| tensor.single().is_some() || is_shape(tensor));
    let room = if may_repeat { allowed.max(splat_limit) } else { allowed };
    (bytes.fold(0, usize::saturating_add) <= room).or_skip(TOO_LARGE)?;

    let makes_text = !moves_elements(op) && results.iter().any(|ty| ty.dtype == DType::String);
    (!makes_text || taken.max(attribute_extent(node)) <= MAX_TEXT).or_skip("its text could grow too long")?;
    (is_linear || work(node, operands, &counts) <= MAX_WORK).or_skip("it would take too long")
}

/// Whether operands are numbers that are written out already, and of one shape.
fn are_alike(operands: &[Tensor]) -> bool {
    let is_dense = |tensor: &Tensor| !tensor.is_splat() && tensor.dtype() != DType::String;
    operands.iter().all(|tensor| is_dense(tensor) && tensor.dims() == operands[0].dims())
}

pub(crate) fn is_shape(tensor: &Tensor) -> bool {
    tensor.dtype().is_integer() && tensor.len() <= 16
}

/// A string takes at least its length in a file.
fn width(dtype: DType) -> usize {
    dtype.byte_size().unwrap_or(1)
}

fn written_out(tensor: &Tensor) -> usize {
    match tensor.dtype() {
        DType::String if tensor.is_splat() => tensor.len().saturating_mul(tensor.stored_bytes() + 1),
        DType::String => tensor.len() + tensor.stored_bytes(),
        dtype => tensor.len().saturating_mul(width(dtype)),
    }
}

fn result_types(node: &Node, operands: &[Tensor]) -> Outcome<Vec<Type>> {
    let types: Vec<_> = operands.iter().map(Type::of_tensor).collect();
    let typed = types.iter().zip(operands).map(|(ty, tensor)| ir::Operand { ty, constant: Some(tensor) });
    let (typed, mut completed): (Vec<_>, _) = (typed.collect(), node.clone());
    let mut failure = ir::Semantics::complete(&ops::TensorFlow, &mut completed, &typed).err();
    if failure.is_none() && completed.results.iter().any(|ty| ty.shape.rank().is_none()) {
        failure = ops::objection(node, &typed);
    }
    match failure {
        Some(error) => skip(format!("it cannot be evaluated: {}", error.message())),
        None => Ok(completed.results.into_vec()),
    }
}

fn is_bounded(op: &str, operands: &[Tensor], taken: usize) -> bool {
    let rows = || {
        let numbers = operands.iter().filter_map(|tensor| tensor.to_i64s().ok()).flatten();
        numbers.max().and_then(|most| usize::try_from(most).ok()).unwrap_or(0).saturating_add(1)
    };
    let limit = MAX_SPLAT_BYTES >> 6;
    taken <= limit
        && (is_among(SELECTING, op) || is_among(INDEXED, op) && taken.saturating_mul(rows()) <= limit)
}

/// The most that an attribute could make an op repeat: a width, the length of a text, or the size of a window.
fn attribute_extent(node: &Node) -> usize {
    fn extent(attr: &Attr) -> usize {
        match attr {
            Attr::Int(number) => usize::try_from(*number).unwrap_or(1).max(1),
            Attr::String(text) => text.len(),
            Attr::List(items) => items.iter().map(extent).fold(1, usize::saturating_mul),
            _ => 1,
        }
    }
    let own = node.attrs.iter().filter(|(name, _)| !name.starts_with('_'));
    own.map(|(_, attr)| extent(attr)).max().unwrap_or(1)
}

/// An upper estimate of the steps that a node takes beyond reading and writing its tensors.
fn work(node: &Node, operands: &[Tensor], counts: &[usize]) -> usize {
    let largest = operands.iter().map(Tensor::len).chain(counts.iter().copied()).max().unwrap_or(0);
    match (node.op.as_str(), operands) {
        ("MatMul" | "BatchMatMul" | "BatchMatMulV2", [a, _]) => {
            let is_turned =
                ["transpose_a", "adj_x"].iter().any(|name| node.attrs.get(name) == Some(&true.into()));
            let depth = a.dims().iter().rev().nth(is_turned.into()).copied().unwrap_or(1);
            counts.iter().fold(depth, |work, &count| work.saturating_mul(count))
        }
        (op, _) if QUADRATIC.split(' ').any(|part| op.contains(part)) => {
            // Windows are written out, so these are held to a sixteenth.
            largest.saturating_mul(largest.max(attribute_extent(node))).saturating_mul(16)
        }
        _ => 0,
    }
}
