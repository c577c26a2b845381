//! What a rule works on: a patch around one illegal node.

use std::ops::{Deref, DerefMut};

use regraft_pass::prelude::ir::FromAttr;
use regraft_pass::prelude::*;

use crate::{Cause, has_named_later_result};

pub(super) const MALFORMED: &str = "the node is malformed";

/// An illegal node that is being rewritten.
pub(super) struct Site<'a, 'p> {
    pub(super) patch: &'a mut ir::Patch<'p>,
    pub(super) causes: &'a [Cause],
}

impl<'p> Deref for Site<'_, 'p> {
    type Target = ir::Patch<'p>;

    fn deref(&self) -> &ir::Patch<'p> {
        self.patch
    }
}

impl<'p> DerefMut for Site<'_, 'p> {
    fn deref_mut(&mut self) -> &mut ir::Patch<'p> {
        self.patch
    }
}

impl<'p> Site<'_, 'p> {
    /// The node as it was.
    pub(super) fn root_node(&self) -> &'p Node {
        &self.graph()[self.root()]
    }

    pub(super) fn op(&self) -> &'p str {
        &self.root_node().op
    }

    /// The first operands.
    pub(super) fn operands<const N: usize>(&self) -> Outcome<[Value; N]> {
        self.root_node().operands.first_chunk().copied().or_skip(MALFORMED)
    }

    pub(super) fn attr<T: FromAttr<'p>>(&self, name: &str) -> Outcome<T> {
        ops::attr(self.root_node(), name).and_then(Attr::to).or_skip(MALFORMED)
    }

    /// Whether the node has this attribute, and it is true.
    pub(super) fn flag(&self, name: &str) -> bool {
        self.attr(name).unwrap_or(false)
    }

    /// A string attribute; empty if the op has none of this name.
    pub(super) fn word(&self, name: &str) -> String {
        self.attr(name).unwrap_or_default()
    }

    pub(super) fn small_attr(&self, name: &str) -> Outcome<i32> {
        i32::try_from(self.attr::<i64>(name)?).or_skip(MALFORMED)
    }

    pub(super) fn dtype(&self, value: Value) -> DType {
        self.ty(value).dtype
    }

    pub(super) fn result_dtype(&self, port: usize) -> DType {
        self.dtype(self.root().result(port))
    }

    /// The first operand, for a rule that holds only for real floats.
    pub(super) fn float_operand(&self) -> Outcome<Value> {
        let [x] = self.operands()?;
        self.dtype(x).is_float().then_some(x).or_skip("it is not on real floats")
    }

    /// Whether a result from `port` on is in use.
    pub(super) fn uses_results_from(&self, port: usize) -> bool {
        (port..self.root_node().results.len()).any(|port| self.graph().is_used(self.root().result(port)))
    }

    /// The node without its name, edges of control and annotations, to be changed and added.
    pub(super) fn copy(&self) -> Node {
        self.as_op(self.op(), self.root_node().operands.iter().copied())
    }

    /// A node of another op, with those of the root's attributes that this op has too.
    pub(super) fn as_op(&self, op: &str, operands: impl IntoIterator<Item = Value>) -> Node {
        let mut attrs = self.root_node().attrs.clone();
        attrs.retain(|name, _| match name.strip_prefix('_') {
            Some(annotation) => annotation != "output_shapes",
            None => op == self.op() || ops::signature(op).is_some_and(|other| other.attr_def(name).is_some()),
        });
        Node { attrs, ..Node::new(op, operands) }
    }

    pub(super) fn rank(&self, value: Value) -> Outcome<usize> {
        self.ty(value).shape.rank().or_skip("an operand's rank is not known")
    }

    pub(super) fn known_size(&self, value: Value, axis: usize) -> Option<i64> {
        self.ty(value).shape.size(axis)?.known()
    }

    /// Whether two values have one shape in every run.
    pub(super) fn same_shape(&self, a: Value, b: Value) -> bool {
        a == b || self.ty(a).shape.to_sizes().is_some_and(|sizes| Some(sizes) == self.ty(b).shape.to_sizes())
    }

    /// The integers of a value that is the same in every run.
    pub(super) fn known_ints(&self, value: Value) -> Option<Vec<i64>> {
        match self.constant_value(value) {
            Some(tensor) if tensor.len() <= 1 << 10 => tensor.to_i64s().ok(),
            _ => self.ty(value).elements.as_ref()?.iter().map(|element| element.as_ref()?.known()).collect(),
        }
    }

    /// The one element of an integer value that is the same in every run.
    pub(super) fn known_int(&self, value: Value) -> Option<i64> {
        self.known_ints(value).filter(|ints| ints.len() == 1)?.pop()
    }

    pub(super) fn known_float(&self, value: Value) -> Option<f64> {
        self.constant_value(value).filter(|tensor| tensor.len() == 1)?.to_f64s().ok()?.pop()
    }

    /// `value`, in a run that fails unless all of `condition` holds: for the checks that a kernel made.
    pub(super) fn require(&mut self, condition: Value, complaint: &str, value: Value) -> Outcome<Value> {
        let flat = self.flat(condition);
        let holds = op!(self, All(flat, 0));
        if self.constant_value(holds) == Some(&Tensor::scalar(true)) {
            return Ok(value);
        }
        let message = self.text(format!("{}: {complaint}", self.op()).as_bytes())?;
        let check = self.add(Node::new("Assert", [holds, message]));
        Ok(self
            .add(Node { controls: [check].into_iter().collect(), ..Node::new("Identity", [value]) })
            .result(0))
    }

    pub(super) fn text(&mut self, bytes: &[u8]) -> Outcome<Value> {
        Ok(self.constant(Tensor::from_strings(&[], vec![bytes.to_vec().into()]).or_skip(MALFORMED)?))
    }

    pub(super) fn rounds(&mut self) {
        self.declare(Accuracy::Rounding);
    }

    /// Replaces the node's only result.
    pub(super) fn give(&mut self, value: Value) -> Outcome {
        self.replace([value]);
        Ok(())
    }

    /// Replaces the node's first results with values from several nodes.
    pub(super) fn give_all(&mut self, values: &[Value]) -> Outcome {
        if has_named_later_result(self) {
            return skip("callers name one of its later results, and no older op could carry that name");
        }
        (!self.uses_results_from(values.len()))
            .or_skip("a result that is private to its gradient is in use")?;
        self.replace(values.iter().copied());
        Ok(())
    }

    pub(super) fn give_node(&mut self, node: Node) -> Outcome {
        self.replace_with_node(node);
        Ok(())
    }
}

pub(super) fn small(values: &[i64]) -> Option<Vec<i32>> {
    values.iter().map(|&value| i32::try_from(value).ok()).collect()
}
