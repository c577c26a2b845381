//! Builds expressions that run exactly when the node that they replace would have.

use std::cell::RefCell;

use regraft_pass::prelude::*;

/// Every node that it adds comes after the gate, and so is in the gate's branch and loop.
pub(super) struct Builder<'a, 'p> {
    patch: RefCell<&'a mut Patch<'p>>,
    gate: Option<NodeId>,
    /// Nodes from this index on come after the gate already.
    first_gated: usize,
    constants: RefCell<Vec<(Tensor, Value)>>,
}

impl<'a, 'p> Builder<'a, 'p> {
    /// A builder whose gate waits for `values` and `controls`.
    pub(super) fn after(patch: &'a mut Patch<'p>, values: &[Value], controls: &[NodeId]) -> Self {
        let mut awaited = controls.to_vec();
        for &value in values {
            let node = patch.node(value.node);
            if node.is_switch() || patch.graph().is_fed(value) || node.op == Node::ARGUMENT {
                awaited.push(patch.build(ops::Identity { input: value }).node);
            } else if node.op != "Const" || !node.controls.is_empty() {
                awaited.push(value.node);
            }
        }
        awaited.sort();
        awaited.dedup();
        let gate = match awaited[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(patch.add(Node { controls: awaited.into(), ..Node::new("NoOp", []) })),
        };
        let first_gated = patch.graph().id_bound().max(gate.map_or(0, |gate| gate.index() + 1));
        Builder { patch: RefCell::new(patch), gate, first_gated, constants: RefCell::default() }
    }

    pub(super) fn add(&self, mut node: Node) -> NodeId {
        if node.operands.iter().all(|operand| operand.node.index() < self.first_gated) {
            node.controls.extend(self.gate);
        }
        self.patch.borrow_mut().add(node)
    }

    pub(super) fn op(&self, op: &str, operands: impl IntoIterator<Item = Value>) -> Value {
        self.add(Node::new(op, operands)).result(0)
    }

    /// A value of any origin as one that comes after the gate.
    pub(super) fn gated(&self, value: Value) -> Value {
        if value.node.index() < self.first_gated { self.op("Identity", [value]) } else { value }
    }

    pub(super) fn ty(&self, value: Value) -> Type {
        self.patch.borrow().ty(value).clone()
    }

    /// The integers of a constant.
    pub(super) fn known(&self, value: Value) -> Option<(usize, Vec<i32>)> {
        let patch = self.patch.borrow();
        let tensor = patch.constant_value(value).filter(|tensor| tensor.len() < 256)?;
        let numbers = tensor.to_i64s().ok()?.into_iter().map(|number| i32::try_from(number).ok());
        Some((tensor.rank(), numbers.collect::<Option<_>>()?))
    }

    pub(super) fn constant(&self, tensor: Tensor) -> Value {
        let earlier = self.constants.borrow().iter().find(|(other, _)| *other == tensor).map(|it| it.1);
        earlier.unwrap_or_else(|| {
            let value = self.add(Node::constant(tensor.clone())).result(0);
            self.constants.borrow_mut().push((tensor, value));
            value
        })
    }

    pub(super) fn zeros(&self, dtype: DType, dims: &[usize]) -> Value {
        self.constant(Tensor::zeros(dtype, dims).expect("a family with a form holds plain elements"))
    }

    pub(super) fn int(&self, number: i32) -> Value {
        self.constant(Tensor::scalar(number))
    }

    pub(super) fn ints(&self, numbers: &[i32]) -> Value {
        self.constant(Tensor::vector(numbers))
    }

    pub(super) fn cast(&self, value: Value, dtype: DType) -> Value {
        if self.ty(value).dtype == dtype {
            return value;
        }
        self.add(ops::Cast::new(value, dtype).into_node()).result(0)
    }

    pub(super) fn plus(&self, value: Value, number: i32) -> Value {
        self.op("Add", [value, self.int(number)])
    }

    pub(super) fn pack(&self, scalars: &[Value]) -> Value {
        self.op("Pack", scalars.iter().copied())
    }

    pub(super) fn concat(&self, parts: &[Value], axis: i32) -> Value {
        self.op("ConcatV2", parts.iter().copied().chain([self.int(axis)]))
    }

    pub(super) fn flat(&self, value: Value) -> Value {
        self.op("Reshape", [value, self.ints(&[-1])])
    }

    pub(super) fn expand(&self, value: Value, axis: i32) -> Value {
        self.op("ExpandDims", [value, self.int(axis)])
    }

    /// `vector[index]`
    pub(super) fn at(&self, vector: Value, index: i32) -> Value {
        self.op("Gather", [vector, self.int(index)])
    }

    /// `value[begin..]` along each axis; a size of -1 takes all the rest.
    pub(super) fn slice(&self, value: Value, begin: &[i32], size: &[i32]) -> Value {
        self.op("Slice", [value, self.ints(begin), self.ints(size)])
    }

    /// `vector[1..]`
    pub(super) fn rest(&self, vector: Value) -> Value {
        self.slice(vector, &[1], &[-1])
    }

    pub(super) fn size(&self, value: Value, axis: i32) -> Value {
        self.at(self.op("Shape", [value]), axis)
    }

    pub(super) fn range(&self, limit: Value) -> Value {
        self.op("Range", [self.int(0), limit, self.int(1)])
    }

    /// Reduces the first axis.
    pub(super) fn reduce(&self, op: &str, value: Value) -> Value {
        self.op(op, [value, self.int(0)])
    }

    /// The greatest of a vector's elements and a scalar.
    pub(super) fn greatest(&self, vector: Value, least: Value) -> Value {
        self.reduce("Max", self.concat(&[vector, self.pack(&[least])], 0))
    }

    /// A matrix that is cut, or filled up with zeros, to `size` along an axis. `Pad` takes no strings.
    pub(super) fn fit(&self, matrix: Value, axis: usize, size: Value) -> Value {
        let sizes = self.add(ops::Unpack::new(self.op("Shape", [matrix]), 2).into_node());
        let with = |new: Value| self.pack(&[0, 1].map(|at| if at == axis { new } else { sizes.result(at) }));
        let lack = self.op("Maximum", [self.op("Sub", [size, sizes.result(axis)]), self.int(0)]);
        let zeros = self.op("Fill", [with(lack), self.zeros(self.ty(matrix).dtype, &[])]);
        self.op("Slice", [self.concat(&[matrix, zeros], axis as i32), self.ints(&[0, 0]), with(size)])
    }

    /// A matrix whose rows start with consecutive parts of a vector, of these sizes.
    pub(super) fn cut(&self, vector: Value, sizes: Value) -> Value {
        let sums = ops::Cumsum { exclusive: true, ..ops::Cumsum::new(sizes, self.int(0)) };
        let starts = self.expand(self.add(sums.into_node()).result(0), 1);
        let places = self.op("Add", [starts, self.range(self.greatest(sizes, self.int(0)))]);
        self.op("Gather", [vector, self.op("Minimum", [places, self.plus(self.op("Size", [vector]), -1)])])
    }

    /// Reshapes to `sizes`, with what `known` says of them spelt out, since later rules need ranks and channels.
    pub(super) fn reshape(&self, value: Value, sizes: Value, known: &Shape) -> Value {
        let Some(dims) = known.dims() else { return self.op("Reshape", [value, sizes]) };
        let dims: Vec<_> = dims.iter().map(|dim| i32::try_from(dim.as_ref()?.known()?).ok()).collect();
        let sizes = match dims.iter().copied().collect::<Option<Vec<_>>>() {
            Some(all) => self.ints(&all),
            None => {
                let each = (0..)
                    .zip(dims)
                    .map(|(axis, dim)| dim.map_or_else(|| self.at(sizes, axis), |it| self.int(it)));
                self.pack(&each.collect::<Vec<_>>())
            }
        };
        self.op("Reshape", [value, sizes])
    }
}
