//! The context that lowerings and shape rules are written on.

mod shorthand;

use std::ops::{Deref, DerefMut};

use regraft_ir::{FromAttr, Node, Operand};
use regraft_prim::{Builder, Condition, Dims, Type, Value};
use regraft_tensor::{Dim, Shape, Size, Symbol};

use crate::{LowerError, Lowered, attr, signature};

/// Symbols from here up stand, within one node's inference, for sizes that have no name.
const FIRST_STAND_IN: u32 = 1 << 31;

/// The most elements that an operand may have to be read as sizes or axes.
const MAX_SIZES: usize = 1 << 20;

/// One node's operands and attributes, and the [`Builder`] that its primitives go to.
///
/// During type inference only the results' shapes are kept. What is unknown of an operand is then made up
/// where that cannot change them, so that a lowering yields all that can be known of them.
pub struct Lowering<'a> {
    node: &'a Node,
    builder: &'a mut Builder,
    source: Source<'a>,
    next_stand_in: u32,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Values(&'a [Value]),
    Types(&'a [Operand<'a>]),
}

/// Rejects the node unless the condition holds, with a message written as for `format!`.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::LowerError::invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Whether a size means anything outside the node whose inference gave it.
pub(crate) fn is_named(size: &Size) -> bool {
    let mut named = true;
    size.for_each_symbol(&mut |symbol| named &= symbol.0 < FIRST_STAND_IN);
    named
}

impl<'a> Lowering<'a> {
    pub(crate) fn over_values(node: &'a Node, operands: &'a [Value], builder: &'a mut Builder) -> Self {
        Lowering { node, builder, source: Source::Values(operands), next_stand_in: FIRST_STAND_IN }
    }

    pub(crate) fn over_types(node: &'a Node, operands: &'a [Operand<'a>], builder: &'a mut Builder) -> Self {
        Lowering { node, builder, source: Source::Types(operands), next_stand_in: FIRST_STAND_IN }
    }

    /// The node's op.
    pub fn op(&self) -> &'a str {
        &self.node.op
    }

    /// An attribute, or its default.
    pub fn attr<T: FromAttr<'a>>(&self, name: &str) -> Lowered<T> {
        let value = attr(self.node, name).and_then(|value| value.to());
        value.ok_or_else(|| {
            LowerError::invalid(format!("the attribute `{name}` is missing or of the wrong kind"))
        })
    }

    /// An attribute that only some of the ops that share a lowering have.
    pub fn attr_or<T: FromAttr<'a>>(&self, name: &str, absent: T) -> Lowered<T> {
        if attr(self.node, name).is_some() { self.attr(name) } else { Ok(absent) }
    }

    /// The number of operands.
    pub fn operand_count(&self) -> usize {
        match self.source {
            Source::Values(values) => values.len(),
            Source::Types(operands) => operands.len(),
        }
    }

    /// An operand, whose rank must be known.
    pub fn operand(&mut self, index: usize) -> Lowered<Value> {
        self.fetch(index, None)
    }

    /// The first `N` operands.
    pub fn operands<const N: usize>(&mut self) -> Lowered<[Value; N]> {
        let mut values = [self.operand(0)?; N];
        for (index, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.operand(index)?;
        }
        Ok(values)
    }

    /// An operand that is rejected unless it has this rank.
    pub fn ranked(&mut self, index: usize, rank: usize) -> Lowered<Value> {
        let value = self.fetch(index, Some(rank))?;
        ensure!(
            self.rank(value) == rank,
            "{} must have rank {rank}, not {}",
            self.name(index),
            self.ty(value)
        );
        Ok(value)
    }

    /// An operand whose own shape does not decide the result's, so that its rank need not be known.
    pub fn any_rank(&mut self, index: usize) -> Lowered<Value> {
        self.fetch(index, Some(1))
    }

    /// An operand of one element, as a scalar. Many kernels take `[x]` for `x`.
    pub fn single(&mut self, index: usize) -> Lowered<Value> {
        let value = self.fetch(index, Some(0))?;
        let (name, count) = (self.name(index), self.ty(value).count());
        self.unify(&count, &Size::ONE, |b| format!("{name} must be a scalar, not {}", b.ty(value)))?;
        Ok(self.reshape(value, &[])?)
    }

    /// What is known of an operand's shape.
    pub fn shape(&self, index: usize) -> Shape {
        match self.source {
            Source::Values(values) => values.get(index).map(|&value| Shape::of_sizes(&self.ty(value).dims)),
            Source::Types(operands) => operands.get(index).map(|operand| operand.ty.shape.clone()),
        }
        .unwrap_or_default()
    }

    /// What is known of the shape of the tensor that a handle holds.
    pub fn held_shape(&self, index: usize) -> Shape {
        let Source::Types(operands) = self.source else { return Shape::UNKNOWN };
        match operands.get(index).and_then(|operand| operand.ty.held.as_deref()) {
            Some([held]) => held.shape.clone(),
            _ => Shape::UNKNOWN,
        }
    }

    /// The elements of an integer tensor, as far as they are known. Their number must be.
    pub fn partial(&self, value: Value) -> Lowered<Vec<Dim>> {
        let count = self.number(&self.ty(value).count(), "the length of a list of sizes or axes")?;
        ensure!(count <= MAX_SIZES, "{} is too long for a list of sizes or axes", self.ty(value));
        Ok(match self.to_sizes(value) {
            Some(sizes) => sizes.into_iter().map(Some).collect(),
            None => self.elements(value).map_or_else(|| vec![None; count], |elements| elements.to_vec()),
        })
    }

    /// The elements of an integer tensor, which must be numbers.
    pub fn integers(&self, value: Value, what: &str) -> Lowered<Vec<i64>> {
        let numbers: Option<_> = self.partial(value)?.into_iter().map(|element| element?.known()).collect();
        numbers.ok_or_else(|| LowerError::NotStatic(what.into()))
    }

    /// The number in an operand of one element.
    pub fn integer(&mut self, index: usize) -> Lowered<i64> {
        let value = self.single(index)?;
        Ok(self.integers(value, &self.name(index))?[0])
    }

    /// The elements of an integer tensor, none of which may be negative.
    pub fn extents(&mut self, value: Value, what: &str) -> Lowered<Dims> {
        let mut extents = Dims::new();
        for element in self.partial(value)? {
            let size = element.map_or_else(|| self.unknown_size(what), Ok)?;
            self.at_least(&size, 0, || format!("{what} must not be negative, but holds {size}"))?;
            extents.push(size);
        }
        Ok(extents)
    }

    /// A size that has to be a number.
    pub fn number(&self, size: &Size, what: &str) -> Lowered<usize> {
        size.to_usize().ok_or_else(|| LowerError::NotStatic(what.into()))
    }

    /// A size, never negative, that only the data decides. Inference goes on without it; compiling cannot.
    pub fn unknown_size(&mut self, what: &str) -> Lowered<Size> {
        self.only_for_shapes(what)?;
        self.next_stand_in += 1;
        Ok(Symbol(self.next_stand_in - 1).into())
    }

    /// Fails as not static, unless only the results' shapes are wanted.
    pub fn only_for_shapes(&self, what: &str) -> Lowered<()> {
        match self.source {
            Source::Values(_) => Err(LowerError::NotStatic(what.into())),
            Source::Types(_) => Ok(()),
        }
    }

    /// Whether a size is never negative: provably, or because it is the size of an operand's axis.
    pub fn is_natural(&self, size: &Size) -> bool {
        let has =
            |index| self.shape(index).dims().is_some_and(|dims| dims.iter().flatten().any(|dim| dim == size));
        size.is_at_least(0) || (0..self.operand_count()).any(has)
    }

    /// Rejects the runs in which `size` is below `least`.
    pub fn at_least(
        &mut self,
        size: &Size,
        least: impl Into<Size>,
        why: impl FnOnce() -> String,
    ) -> Lowered<()> {
        Ok(self.require(Condition::AtLeast(size.clone(), least.into()), |_| why())?)
    }

    fn name(&self, index: usize) -> String {
        match signature(self.op()).and_then(|signature| signature.operand_at(&self.node.attrs, index)) {
            Some((arg, _)) => format!("operand `{}`", arg.name),
            None => format!("operand {index}"),
        }
    }

    fn fetch(&mut self, index: usize, assumed_rank: Option<usize>) -> Lowered<Value> {
        ensure!(index < self.operand_count(), "{} is missing", self.name(index));
        let Operand { ty, constant } = match self.source {
            Source::Values(values) => return Ok(values[index]),
            Source::Types(operands) => operands[index],
        };
        // No shape depends on weights, and folding them would be wasted.
        if let Some(tensor) = constant.filter(|tensor| tensor.dtype().is_integer() || tensor.rank() == 0) {
            return Ok(self.constant(tensor.clone()));
        }
        if let Some(elements) = &ty.elements
            && let Some(sizes) = elements.iter().cloned().collect::<Option<Vec<_>>>()
            && let Some(dims) = ty.shape.to_known()
        {
            return Ok(self.sizes(ty.dtype, &dims, &sizes)?);
        }
        let shape =
            if ty.shape.rank().is_some() { Some(ty.shape.clone()) } else { assumed_rank.map(Shape::of_rank) };
        let Some(dims) = shape.as_ref().and_then(Shape::dims) else {
            return Err(LowerError::NotStatic("an operand's rank".into()));
        };
        let dims = dims.iter().map(|dim| dim.clone().map_or_else(|| self.unknown_size("a size"), Ok));
        let dims = dims.collect::<Lowered<_>>()?;
        let value = self.parameter(Type { dtype: ty.dtype, dims });
        if let Some(elements) = &ty.elements {
            self.assume_elements(value, elements.clone());
        }
        Ok(value)
    }
}

impl Deref for Lowering<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Lowering<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}
