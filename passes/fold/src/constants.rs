use regraft_pass::prelude::*;

use crate::cost::{MAX_SPLAT_BYTES, TOO_LARGE, is_shape, require_affordable};
use crate::exactness::{is_elementwise, is_exact};

/// Computes ahead of time the nodes whose results are the same in every call.
///
/// These are nodes whose operands are all constants, also where those come through a `Switch` or an `Enter`,
/// and integers that follow from known shapes. A `Reshape` to a computed shape with one unknown size gets a
/// constant shape with `-1` in its place. A folded constant stays in its branch or loop.
///
/// Fed values, defaults of placeholders, random numbers, state and handles are never folded, nor is a node
/// that fails to evaluate, or might take much time or memory. The file does not grow by much: a tensor of one
/// repeated value is stored as that value, and a large constant is neither copied nor cast to a wider type.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct FoldConstants {
    /// By how many bytes a node's results may outgrow its operands. The default is 1024. An operand with
    /// more than four users counts only in part, and so does a large one that has to stay for another user.
    max_growth: usize,
    /// Leave the nodes whose last bit depends on the runtime, such as an `Exp` or a `Sum` of floats.
    exact: bool,
}

impl Default for FoldConstants {
    fn default() -> Self {
        FoldConstants { max_growth: 1024, exact: false }
    }
}

inventory::submit! { PassInfo::module::<FoldConstants>("fold-constants") }

/// An operand that has more users than this counts only in part, since each of them might keep a copy.
const MAX_COPIES: usize = 4;

/// The most that is copied of a constant that stays in the file.
const MAX_COPIED_BYTES: usize = 64 << 10;

/// How many nodes to look through to tell where a value comes from.
const LOOK_THROUGH: usize = 32;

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
        if node.operands.is_empty()
            || node.operands.iter().any(|&value| constant_behind(graph, value).is_none())
            || marks_a_place(graph, node)
        {
            return Ok(());
        }
        is_pure(graph, patch.root()).or_skip("its result does not follow from its operands alone")?;
        let operands: Vec<_> =
            node.operands.iter().filter_map(|&value| constant_behind(graph, value).cloned()).collect();
        if !is_exact(node, &operands) {
            (!self.exact).or_skip("its bits depend on the runtime")?;
            patch.declare(Accuracy::Rounding);
        }
        let distinct: FxHashSet<_> = node.operands.iter().copied().collect();
        let freed = distinct.into_iter().map(|value| freed_bytes(graph, value));
        let allowed = freed.fold(self.max_growth, usize::saturating_add);
        let results = match repeated(node, &operands) {
            Some(result) => vec![result],
            None => {
                require_affordable(node, &operands, allowed)?;
                ops::evaluate(node, &operands)
                    .or_else(|error| skip(format!("it cannot be evaluated: {}", error.message())))?
            }
        };
        let results: Vec<_> = results.into_iter().map(compacted).collect();
        (results.iter().map(Tensor::stored_bytes).sum::<usize>() <= allowed).or_skip(TOO_LARGE)?;
        replace_with_constants(results, patch)
    }
}

/// The constant that a value is, wherever a branch or a loop has taken it.
pub(crate) fn constant_behind(graph: &Graph, mut value: Value) -> Option<&Tensor> {
    for _ in 0..LOOK_THROUGH {
        let node = &graph[value.node];
        let passes_on = match node.op.as_str() {
            "Enter" | "Switch" => true,
            "Identity" => marks_a_place(graph, node),
            _ => return graph.constant(value),
        };
        value = *node.operands.first().filter(|_| passes_on && !graph.is_fed(value))?;
    }
    None
}

/// Whether a node takes values into a branch or a loop, or is the `Identity` that constants there hang from.
fn marks_a_place(graph: &Graph, node: &Node) -> bool {
    node.is_control_flow()
        || node.op == "Identity"
            && node
                .operands
                .iter()
                .map(|value| &graph[value.node])
                .any(|source| source.is_switch() || has_effect(source))
}

/// How much of an operand a result may take the place of.
fn freed_bytes(graph: &Graph, value: Value) -> usize {
    let Some(tensor) = graph.constant(value) else { return 0 };
    let uses = graph.uses(value.node);
    let share = tensor.stored_bytes() * MAX_COPIES / uses.len().max(MAX_COPIES);
    let stays = || {
        graph.is_pinned(value.node)
            || uses.len() > 1
                && !uses.iter().take(LOOK_THROUGH).all(|edge| follows_from_constants(graph, edge.user))
    };
    if share > MAX_COPIED_BYTES && stays() { MAX_COPIED_BYTES } else { share }
}

fn follows_from_constants(graph: &Graph, id: NodeId) -> bool {
    let (mut pending, mut seen) = (vec![id], FxHashSet::default());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            if seen.len() > LOOK_THROUGH || !is_pure(graph, id) {
                return false;
            }
            pending.extend(graph[id].operands.iter().map(|value| value.node));
        }
    }
    true
}

/// The result of a `Fill`, or of arithmetic on repeated values, without writing anything out.
fn repeated(node: &Node, operands: &[Tensor]) -> Option<Tensor> {
    let result = if let ("Fill", [dims, value]) = (node.op.as_str(), operands) {
        (is_shape(dims) && dims.rank() == 1 && value.rank() == 0).then_some(())?;
        let dims = dims.to_i64s().ok()?.into_iter().map(|size| usize::try_from(size).ok());
        value.splat(&dims.collect::<Option<Vec<_>>>()?).ok()?
    } else {
        let dims = operands.iter().find(|tensor| tensor.is_splat() && is_elementwise(&node.op))?.dims();
        let singles = operands
            .iter()
            .map(|tensor| tensor.single().filter(|_| tensor.rank() == 0 || tensor.dims() == dims));
        ops::evaluate(node, &singles.collect::<Option<Vec<_>>>()?).ok()?.pop()?.splat(dims).ok()?
    };
    let bytes = result.len().checked_mul(result.dtype().byte_size()?)?;
    (bytes <= MAX_SPLAT_BYTES && !is_shape(&result)).then_some(result)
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
        if node.operands.is_empty() || marks_a_place(graph, node) {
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

fn measures(op: &str) -> bool {
    matches!(op, "Shape" | "ShapeN" | "Size" | "Rank")
}
