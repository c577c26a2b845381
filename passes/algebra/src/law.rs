//! What a law is, and how it looks at the graph.

use regraft_pass::prelude::*;

/// A rewrite of the nodes of some ops. It replaces its root, and looks no further than its operands' operands.
pub(crate) struct Law {
    name: &'static str,
    pub(crate) ops: &'static [&'static str],
    apply: fn(Site<'_>, &mut Patch<'_>) -> Outcome,
    /// A cheap test of whether shapes could let it apply. Inference runs only if some node passes one.
    pub(crate) wants_shapes: Option<fn(Site<'_>) -> bool>,
}

impl Law {
    pub(crate) const fn new(
        name: &'static str,
        ops: &'static [&'static str],
        apply: fn(Site<'_>, &mut Patch<'_>) -> Outcome,
    ) -> Law {
        Law { name, ops, apply, wants_shapes: None }
    }

    pub(crate) const fn with_shapes(self) -> Law {
        self.with_shapes_if(|_| true)
    }

    pub(crate) const fn with_shapes_if(self, test: fn(Site<'_>) -> bool) -> Law {
        Law { wants_shapes: Some(test), ..self }
    }
}

/// A law in one run over one graph.
pub(crate) struct Applied<'a> {
    pub(crate) law: &'a Law,
    pub(crate) has_shapes: bool,
    pub(crate) fast_math: bool,
    /// The nodes that may read a reference variable's memory.
    pub(crate) readers: &'a FxHashSet<NodeId>,
}

impl Rule for Applied<'_> {
    fn name(&self) -> &str {
        self.law.name
    }

    fn needs_shapes(&self) -> bool {
        false
    }

    fn is_for(&self, op: &str) -> bool {
        self.law.ops.contains(&op)
    }

    fn attempt(&self, patch: &mut Patch<'_>) -> Outcome {
        let site = Site::new(patch.graph(), patch.root(), self.has_shapes, self.fast_math);
        let Site { graph, id, node, .. } = site;
        let is_fed = graph.is_pinned(id) && (0..node.results.len()).any(|port| graph.is_fed(id.result(port)));
        let mut near = node.operands.iter().map(|value| value.node).chain([id]);
        if is_fed
            || node.operands.is_empty()
            || node.results.first().is_none_or(|ty| ty.dtype == DType::Unknown)
            || !self.readers.is_empty() && near.any(|id| self.readers.contains(&id))
        {
            return Ok(());
        }
        (self.law.apply)(site, patch)?;
        patch.mistake().is_none().or_skip("the simpler op does not take this element type")
    }
}

/// The node that a law is tried on.
#[derive(Clone, Copy)]
pub(crate) struct Site<'g> {
    pub(crate) graph: &'g Graph,
    pub(crate) id: NodeId,
    pub(crate) node: &'g Node,
    pub(crate) fast_math: bool,
    has_shapes: bool,
}

/// Longer constants are no lists of axes or positions.
const MAX_INTEGERS: usize = 64;

impl<'g> Site<'g> {
    pub(crate) fn new(graph: &'g Graph, id: NodeId, has_shapes: bool, fast_math: bool) -> Site<'g> {
        Site { graph, id, node: &graph[id], fast_math, has_shapes }
    }

    pub(crate) fn op(self) -> &'g str {
        &self.node.op
    }

    pub(crate) fn result(self) -> Value {
        self.id.result(0)
    }

    pub(crate) fn dtype(self, value: Value) -> DType {
        self.graph.ty(value).dtype
    }

    /// The node that computes a value, if it is one of `ops`.
    pub(crate) fn producer(self, value: Value, ops: &[&str]) -> Option<&'g Node> {
        Some(&self.graph[value.node])
            .filter(|node| ops.contains(&node.op.as_str()) && !self.graph.is_fed(value))
    }

    /// The same, if nothing but the root needs that node, so that it would go too.
    pub(crate) fn private(self, value: Value, ops: &[&str]) -> Option<&'g Node> {
        self.producer(value, ops)
            .filter(|_| self.graph.uses(value.node).len() == 1 && !self.graph.is_pinned(value.node))
    }

    /// The operand of the op of one operand that computes a value.
    pub(crate) fn under(self, value: Value, ops: &[&str]) -> Option<Value> {
        self.producer(value, ops)?.operands.first().copied()
    }

    /// The number that each element of a constant is.
    pub(crate) fn uniform(self, value: Value) -> Option<f64> {
        let tensor = self.graph.constant(value)?;
        let element = tensor.single().or_else(|| {
            let (width, bytes) = (tensor.dtype().byte_size()?, tensor.bytes().ok()?);
            (bytes.get(width..)? == &bytes[..bytes.len() - width]).then_some(())?;
            Tensor::from_bytes(tensor.dtype(), &[], bytes.slice(..width)).ok()
        });
        element?.to_f64s().ok()?.pop()
    }

    /// The number that a constant without axes is.
    pub(crate) fn scalar(self, value: Value) -> Option<f64> {
        self.graph.constant(value).filter(|tensor| tensor.rank() == 0).and_then(|_| self.uniform(value))
    }

    /// The elements of a short constant list.
    pub(crate) fn integers(self, value: Value) -> Option<Vec<i64>> {
        self.graph.constant(value).filter(|tensor| tensor.len() <= MAX_INTEGERS)?.to_i64s().ok()
    }

    /// The one element of a constant.
    pub(crate) fn integer(self, value: Value) -> Option<i64> {
        self.integers(value).filter(|all| all.len() == 1)?.pop()
    }

    /// Unknown unless this pass has had it inferred. The result of a node that is sure to fail has none either.
    pub(crate) fn shape(self, value: Value) -> &'g Shape {
        static UNKNOWN: Shape = Shape::UNKNOWN;
        if self.has_shapes { &self.graph.ty(value).shape } else { &UNKNOWN }
    }

    /// The size of an axis, which may count from the end.
    pub(crate) fn size(self, value: Value, axis: i64) -> Option<usize> {
        let shape = self.shape(value);
        shape.size(position(axis, shape.rank()?)?)?.to_usize()
    }

    /// Whether the root's result has the shape of a value in every run.
    pub(crate) fn has_shape_of(self, value: Value) -> bool {
        let shape = self.shape(value);
        shape == self.shape(self.result())
            && shape.dims().is_some_and(|dims| dims.iter().all(Option::is_some))
    }
}

/// The place among `length` of an index that may count from the end.
pub(crate) fn position(index: i64, length: usize) -> Option<usize> {
    let from_start = if index < 0 { index.checked_add_unsigned(length as u64)? } else { index };
    usize::try_from(from_start).ok().filter(|&place| place < length)
}

/// Whether every release has all the usual arithmetic for a type, and rounds each op in that type.
pub(crate) fn is_common(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F64 | DType::I32 | DType::I64)
}

/// Replaces the root with an op that has no attributes but its types.
pub(crate) fn replace<const N: usize>(patch: &mut Patch<'_>, op: &str, operands: [Value; N]) -> Outcome {
    patch.replace_with_node(Node::new(op, operands));
    Ok(())
}
