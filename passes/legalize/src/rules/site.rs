//! What a rule works on: a patch around one illegal node, with helpers for sizes that only a run may know.

use std::ops::{Deref, DerefMut};

use regraft_pass::prelude::*;

use crate::Cause;

/// An illegal node that is being rewritten.
pub(crate) struct Site<'a, 'p> {
    pub(crate) patch: &'a mut Patch<'p>,
    pub(crate) causes: &'a [Cause],
}

/// An `i32` scalar. Arithmetic on known ones adds no nodes, so fixed shapes give plain constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Int {
    Known(i32),
    Computed(Value),
}

impl<'p> Deref for Site<'_, 'p> {
    type Target = Patch<'p>;

    fn deref(&self) -> &Patch<'p> {
        self.patch
    }
}

impl<'p> DerefMut for Site<'_, 'p> {
    fn deref_mut(&mut self) -> &mut Patch<'p> {
        self.patch
    }
}

impl Site<'_, '_> {
    pub(super) fn view<V: View>(&self) -> Outcome<V> {
        V::from_node(self.root_node()).or_skip("the node is malformed")
    }

    /// Whether a result from `port` on is in use.
    pub(super) fn uses_results_from(&self, port: usize) -> bool {
        (port..self.root_node().results.len()).any(|port| self.graph().is_used(self.root().result(port)))
    }

    /// The node without its name, edges of control and annotations, to be changed and added.
    pub(super) fn copy(&self) -> Node {
        let mut node = Node {
            attrs: self.root_node().attrs.clone(),
            ..Node::new(self.root_node().op.clone(), self.root_node().operands.clone())
        };
        node.attrs.remove("_output_shapes");
        node
    }

    pub(super) fn rank(&self, value: Value) -> Outcome<usize> {
        self.ty(value).shape.rank().or_skip("an operand's rank is not known")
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

    /// A scalar of the element type of `like`.
    pub(super) fn number(&mut self, number: f64, like: Value) -> Outcome<Value> {
        let tensor =
            Tensor::from_f64s(self.ty(like).dtype, &[], &[number]).ok().or_skip("it is not on floats")?;
        Ok(self.constant(tensor))
    }

    pub(super) fn cast(&mut self, value: Value, dtype: DType) -> Value {
        if self.ty(value).dtype == dtype { value } else { self.build(ops::Cast::new(value, dtype)) }
    }

    pub(super) fn shape_of(&mut self, value: Value) -> Value {
        let known = self.ty(value).shape.to_known();
        match known
            .and_then(|dims| dims.into_iter().map(|dim| i32::try_from(dim).ok()).collect::<Option<Vec<_>>>())
        {
            Some(dims) => self.constant(Tensor::vector(dims)),
            None => self.build(ops::Shape::new(value)),
        }
    }

    /// The sizes of a value's axes `axes`.
    pub(super) fn dims(&mut self, value: Value, axes: impl IntoIterator<Item = usize>) -> Vec<Int> {
        let mut shape = None;
        let size = |axis| {
            let known = self.ty(value).shape.size(axis).and_then(|size| i32::try_from(size.known()?).ok());
            known.map(Int::Known).unwrap_or_else(|| {
                let shape = *shape.get_or_insert_with(|| self.shape_of(value));
                let axis = self.constant(Tensor::scalar(axis as i32));
                Int::Computed(self.build(ops::Gather::new(shape, axis)))
            })
        };
        axes.into_iter().map(size).collect()
    }

    /// `vector[begin..end]`, where negative bounds count from the end.
    pub(super) fn slice(&mut self, vector: Value, begin: i32, end: Option<i32>) -> Value {
        let [first, last, step] =
            [begin, end.unwrap_or(0), 1].map(|bound| self.constant(Tensor::vector([bound])));
        self.build(ops::StridedSlice {
            end_mask: end.is_none().into(),
            ..ops::StridedSlice::new(vector, first, last, step)
        })
    }

    pub(super) fn concat(&mut self, values: Vec<Value>, axis: i32) -> Value {
        let axis = self.constant(Tensor::scalar(axis));
        self.build(ops::ConcatV2 { values, axis })
    }

    pub(super) fn reshape(&mut self, tensor: Value, dims: &[Int]) -> Value {
        let shape = self.vector(dims);
        let reshaped = self.build(ops::Reshape { tensor, shape });
        // Later rules, and the final check, need at least the rank.
        if let Some(ty) =
            self.node_mut(reshaped.node).results.first_mut().filter(|ty| ty.shape.rank().is_none())
        {
            ty.shape = Shape::of_rank(dims.len());
        }
        reshaped
    }

    pub(super) fn transpose(&mut self, x: Value, axes: &[usize]) -> Value {
        if axes.is_sorted() {
            return x;
        }
        let perm = self.constant(Tensor::vector(axes.iter().map(|&axis| axis as i32).collect::<Vec<_>>()));
        self.build(ops::Transpose { x, perm })
    }

    pub(super) fn scalar(&mut self, int: Int) -> Value {
        match int {
            Int::Known(number) => self.constant(Tensor::scalar(number)),
            Int::Computed(value) => value,
        }
    }

    pub(super) fn vector(&mut self, ints: &[Int]) -> Value {
        self.tensor(&[ints.len()], ints)
    }

    pub(super) fn tensor(&mut self, dims: &[usize], ints: &[Int]) -> Value {
        let known = ints.iter().map(|int| if let Int::Known(number) = int { Some(*number) } else { None });
        if let Some(numbers) = known.collect() {
            return self.constant(Tensor::new::<i32>(dims, numbers));
        }
        let values = match dims {
            [_, inner @ ..] if !inner.is_empty() => {
                ints.chunks(inner.iter().product()).map(|row| self.tensor(inner, row)).collect()
            }
            _ => ints.iter().map(|&int| self.scalar(int)).collect(),
        };
        self.build(ops::Pack::new(values))
    }

    pub(super) fn product(&mut self, ints: &[Int]) -> Int {
        let multiply = |a, b| match (a, b) {
            (Int::Known(1), other) | (other, Int::Known(1)) => other,
            _ => self.arithmetic(ops::Mul::new, i32::checked_mul, a, b),
        };
        ints.iter().copied().fold(Int::Known(1), multiply)
    }

    /// `known` of two known integers, and otherwise a node made by `op`.
    pub(super) fn arithmetic<V: View>(
        &mut self,
        op: fn(Value, Value) -> V,
        known: fn(i32, i32) -> Option<i32>,
        a: Int,
        b: Int,
    ) -> Int {
        if let (Int::Known(a), Int::Known(b)) = (a, b)
            && let Some(number) = known(a, b)
        {
            return Int::Known(number);
        }
        let (a, b) = (self.scalar(a), self.scalar(b));
        Int::Computed(self.build(op(a, b)))
    }
}
