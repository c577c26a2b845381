use regraft_pass::prelude::*;

/// Computes ahead of time the nodes whose results are the same in every call.
///
/// These are nodes whose operands are all constants, and integers that follow from known shapes. A
/// `Reshape` to a computed shape with one unknown size gets a constant shape with `-1` in its place.
///
/// Fed values, defaults of placeholders, random numbers, state and handles are never folded, nor is a node
/// that fails to evaluate. A folded constant stays in its branch or loop. A tensor of one repeated value
/// is stored as that value.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct FoldConstants {
    /// By how many bytes a node's results may outgrow its operands. The default is 1024. An operand with
    /// more than four users counts only in part.
    max_growth: usize,
}

impl Default for FoldConstants {
    fn default() -> Self {
        FoldConstants { max_growth: 1024 }
    }
}

inventory::submit! { PassInfo::module::<FoldConstants>("fold-constants") }

/// The most that a repeated value may take once written out, since a runtime holds every constant in memory.
const MAX_SPLAT_BYTES: usize = 64 << 20;

/// An operand that has more users than this counts only in part, since each of them might keep a copy.
const MAX_COPIES: usize = 4;

const TOO_LARGE: &str = "its result is larger than its operands; raise `max-growth` to fold it";

impl Pass for FoldConstants {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if updates_in_place(cx) {
            return Ok(());
        }
        // Inference costs more than the rest of the pass, and helps only where a graph asks for shapes.
        if cx.module().graphs().any(|(_, graph)| graph.ops().any(|op| measures(op))) {
            cx.rewrite(&[self, &KnownIntegers, &ReshapeWithWildcard])
        } else {
            cx.rewrite(&[self])
        }
    }
}

impl Rewrite for FoldConstants {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, node) = (patch.graph(), patch.root_node());
        if node.operands.is_empty() || node.operands.iter().any(|&value| graph.constant(value).is_none()) {
            return Ok(());
        }
        is_pure(graph, patch.root()).or_skip("its result does not follow from its operands alone")?;
        let operands: Vec<_> =
            node.operands.iter().filter_map(|&value| graph.constant(value).cloned()).collect();
        let distinct: FxHashMap<_, _> = node.operands.iter().zip(&operands).collect();
        let share = |(value, tensor): (&Value, &Tensor)| {
            tensor.stored_bytes() * MAX_COPIES / graph.uses(value.node).len().max(MAX_COPIES)
        };
        let allowed = distinct.into_iter().map(share).sum::<usize>().saturating_add(self.max_growth);

        // Exact ops take linear time. A product of two splats could take hours, for a few bytes of file.
        let splat_limit = if is_exact(node) { MAX_SPLAT_BYTES } else { MAX_SPLAT_BYTES >> 8 };
        let operands_fit = operands.iter().all(|tensor| !tensor.is_splat() || tensor.len() <= splat_limit);
        operands_fit.or_skip("an operand would be too large once written out")?;
        let may_repeat = operands.iter().all(|tensor| tensor.single().is_some() || is_shape(tensor));
        let written_out = if may_repeat { allowed.max(splat_limit) } else { allowed };
        (expected_bytes(graph, node) <= written_out).or_skip(TOO_LARGE)?;

        let results = ops::evaluate(node, &operands)
            .or_else(|error| skip(format!("it cannot be evaluated: {}", error.message())))?;
        let results: Vec<_> = results.into_iter().map(compacted).collect();
        (results.iter().map(Tensor::stored_bytes).sum::<usize>() <= allowed).or_skip(TOO_LARGE)?;
        if !is_exact(node)
            && operands.iter().any(|tensor| tensor.dtype().is_float() || tensor.dtype().is_complex())
        {
            patch.declare(Accuracy::Rounding);
        }
        replace_with_constants(results, patch)
    }
}

/// Folds the integers that inference has worked out.
struct KnownIntegers;

impl Rewrite for KnownIntegers {
    type Root = AnyNode;
    const NEEDS_SHAPES: bool = true;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
        let known = |ty: &Type| {
            let elements = ty.elements.as_ref()?.iter().map(|element| element.as_ref()?.known());
            let elements: Vec<_> = elements.collect::<Option<_>>()?;
            let (least, most) = ty.dtype.integer_range()?;
            elements.iter().all(|&element| (least..=most).contains(&element.into())).then_some(())?;
            Tensor::from_i64s(ty.dtype, &ty.shape.to_known()?, &elements).ok()
        };
        if node.operands.is_empty() {
            return Ok(());
        }
        match node.results.iter().map(known).collect::<Option<Vec<_>>>() {
            Some(results) if is_pure(graph, root) => replace_with_constants(results, patch),
            _ => Ok(()),
        }
    }
}

/// `Reshape(x, [batch, 8])` becomes `Reshape(x, [-1, 8])`.
struct ReshapeWithWildcard;

impl Rewrite for ReshapeWithWildcard {
    type Root = ops::Reshape;
    const NEEDS_SHAPES: bool = true;

    fn rewrite(&self, reshape: ops::Reshape, patch: &mut Patch<'_>) -> Outcome {
        let graph = patch.graph();
        let Type { dtype, elements: Some(elements), .. } = graph.ty(reshape.shape) else { return Ok(()) };
        // A size of zero beside the wildcard would leave it undecided.
        let positive = |element: &Option<Size>| element.as_ref()?.known().filter(|&size| size > 0);
        let sizes: Vec<_> = elements.iter().map(|element| positive(element).unwrap_or(-1)).collect();
        // Unless the operand's sizes are known too, inference could not tell what the wildcard stands for.
        if graph.constant(reshape.shape).is_some()
            || graph.is_fed(reshape.shape)
            || graph.ty(reshape.shape).shape.rank() != Some(1)
            || sizes.iter().filter(|&&size| size == -1).count() != 1
            || graph.ty(reshape.tensor).shape.to_sizes().is_none()
        {
            return Ok(());
        }
        let shape =
            Tensor::from_i64s(*dtype, &[sizes.len()], &sizes).or_skip("its shape is not of integers")?;
        let shape = patch.constant(shape);
        patch.replace_with(ops::Reshape { shape, ..reshape })
    }
}

fn replace_with_constants(results: Vec<Tensor>, patch: &mut Patch<'_>) -> Outcome {
    let is_named = patch.graph().is_pinned(patch.root());
    (results.len() == 1 || !is_named).or_skip("callers fetch its results under one name")?;
    let mut pairs = patch.root_node().results.iter().zip(&results);
    pairs
        .all(|(ty, result)| ty.shape.admits(result.dims()))
        .or_skip("its result is not of its stated shape")?;
    let values: Vec<_> = results.into_iter().map(|result| patch.constant(result)).collect();
    patch.replace(values);
    Ok(())
}

/// The size of a node's results, as far as it can be told without computing them.
fn expected_bytes(graph: &Graph, node: &Node) -> usize {
    let operands: Vec<_> = node.operands.iter().map(|&value| graph.operand(value)).collect();
    let mut node = node.clone();
    if ir::Semantics::complete(&ops::TensorFlow, &mut node, &operands).is_err() {
        return 0;
    }
    let bytes = |ty: &Type| {
        let width = ty.dtype.byte_size().unwrap_or(1);
        Some(ty.shape.to_known()?.into_iter().fold(width, usize::saturating_mul))
    };
    node.results.iter().filter_map(bytes).fold(0, usize::saturating_add)
}

/// A splat, if every element is the same.
fn compacted(tensor: Tensor) -> Tensor {
    let splat = || {
        let width = tensor.dtype().byte_size().filter(|_| tensor.single().is_none() && !is_shape(&tensor))?;
        let bytes = tensor.bytes().ok().filter(|bytes| bytes.len() > width)?;
        (bytes[width..] == bytes[..bytes.len() - width]).then_some(())?;
        Tensor::from_bytes(tensor.dtype(), &[], bytes[..width].to_vec().into())
            .ok()?
            .splat(tensor.dims())
            .ok()
    };
    splat().unwrap_or(tensor)
}

fn is_shape(tensor: &Tensor) -> bool {
    tensor.dtype().is_integer() && tensor.len() <= 16
}

fn measures(op: &str) -> bool {
    matches!(op, "Shape" | "ShapeN" | "Size" | "Rank")
}

/// Whether every implementation of the op gives the same floats: it moves them, or IEEE 754 fixes its rounding.
fn is_exact(node: &Node) -> bool {
    const EXACT: &str = "Abs Add AddV2 BiasAdd BroadcastTo Cast ConcatV2 ExpandDims Fill Gather GatherV2 Identity \
        Mul Neg OnesLike Pack Pad Rank RealDiv Reshape Shape Size Slice Split Square Squeeze StridedSlice Sub Tile \
        Transpose Unpack ZerosLike";
    EXACT.split(' ').any(|op| op == node.op)
}
