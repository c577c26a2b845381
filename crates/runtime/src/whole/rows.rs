//! The elements of a list or an array as the rows of one tensor.

use regraft_ops::LowerError;
use regraft_prim::{BinaryOp, Builder, Condition, Dims, Prim, Value};
use regraft_tensor::{DType, Shape, Size, Tensor};

use super::refusal::{Attempt, refuse};

/// The interpreter's limit.
const MAX_LENGTH: i64 = 1 << 24;

/// A fixed number of elements of one shape. Those that were not written are zeros.
#[derive(Clone)]
pub(super) struct Rows {
    pub(super) dtype: DType,
    pub(super) length: Size,
    /// What the model says of the elements' shape.
    pub(super) declared: Shape,
    /// `None` until a write tells their shape.
    table: Option<Value>,
    /// Whether any element has been written, as a boolean scalar. Until then, only `declared` can give a shape.
    pub(super) is_started: Value,
    /// Whether every element has been written, in every run.
    pub(super) is_full: bool,
}

impl Rows {
    pub(super) fn new(b: &mut Builder, dtype: DType, length: Size, declared: Shape) -> Attempt<Rows> {
        if dtype.is_handle() || dtype == DType::String {
            return refuse(format!("there is no native kernel for elements of type {dtype}"));
        }
        for (high, low) in [(length.clone(), Size::ZERO), (MAX_LENGTH.into(), length.clone())] {
            b.require(Condition::AtLeast(high, low), |_| format!("there cannot be {length} elements"))?;
        }
        let is_started = b.constant(Tensor::scalar(false));
        Ok(Rows { dtype, length, declared, table: None, is_started, is_full: false })
    }

    pub(super) fn values_mut(&mut self) -> Vec<&mut Value> {
        self.table.iter_mut().chain([&mut self.is_started]).collect()
    }

    pub(super) fn widen(&mut self, b: &mut Builder, other: &Rows, theirs: &Builder) -> Attempt<bool> {
        if (self.dtype, &self.length, &self.declared) != (other.dtype, &other.length, &other.declared) {
            return refuse("the run decides the length of a list, or the shape of its elements");
        }
        let before = (self.table, self.is_full);
        if let (None, Some(table)) = (self.table, other.table) {
            self.table = Some(zeros(b, self.dtype, &theirs.dims(table))?);
        }
        self.is_full &= other.is_full;
        Ok(before != (self.table, self.is_full))
    }

    pub(super) fn require_dtype(&self, dtype: DType) -> Attempt<()> {
        if dtype == self.dtype {
            Ok(())
        } else {
            refuse(format!("the elements are {}, not {dtype}", self.dtype))
        }
    }

    /// All the elements, whose shape has to agree with `stated`.
    pub(super) fn table(&self, b: &mut Builder, stated: &Shape) -> Attempt<Value> {
        if let Some(table) = self.table {
            require_shape(b, &b.dims(table)[1..], stated)?;
            return Ok(table);
        }
        let Some(element) = self.whole_shape(stated) else {
            return refuse(
                "nothing has been written, and the shape of the elements is too vague to give zeros",
            );
        };
        require_shape(b, &element, &self.declared)?;
        require_shape(b, &element, stated)?;
        zeros(b, self.dtype, &[std::slice::from_ref(&self.length), &element].concat())
    }

    /// The elements' shape, if the declared and the stated one together leave nothing open.
    pub(super) fn whole_shape(&self, stated: &Shape) -> Option<Vec<Size>> {
        let rank = self.declared.rank().or(stated.rank())?;
        (0..rank).map(|axis| self.declared.size(axis).or(stated.size(axis)).cloned()).collect()
    }

    /// The elements at a scalar or a vector of indices.
    pub(super) fn read(&self, b: &mut Builder, indices: Value, stated: &Shape) -> Attempt<Value> {
        let table = self.table(b, stated)?;
        if self.spans(b, indices) {
            return Ok(table);
        }
        // A gather of nothing checks no index.
        if b.dims(table)[1..].iter().any(|size| *size == 0) {
            return refuse("the elements are empty");
        }
        Ok(b.gather(table, indices, 0, 0)?)
    }

    /// Replaces the element at a scalar index, or those at a vector of indices.
    pub(super) fn write(&mut self, b: &mut Builder, indices: Value, elements: Value) -> Attempt<()> {
        self.require_dtype(b.dtype(elements))?;
        let (indices, elements) = match (b.rank(indices), b.rank(elements)) {
            (0, _) => {
                let row: Dims = [Size::ONE].into_iter().chain(b.dims(elements)).collect();
                (b.reshape(indices, &[Size::ONE])?, b.reshape(elements, &row)?)
            }
            (1, 1..) => (indices, elements),
            _ => return refuse("the indices or the elements have the wrong rank"),
        };
        if self.spans(b, indices) {
            return self.fill(b, elements);
        }
        let dims = b.dims(elements);
        require_shape(b, &dims[1..], &self.declared)?;
        let table = self.table(b, &Shape::of_sizes(&dims[1..]))?;
        self.table = Some(b.scatter(None, table, indices, elements)?);
        self.start(b, &dims[0])
    }

    /// Replaces every element.
    pub(super) fn fill(&mut self, b: &mut Builder, elements: Value) -> Attempt<()> {
        self.require_dtype(b.dtype(elements))?;
        let mut dims = b.dims(elements);
        let Some((count, element)) = dims.split_first_mut() else { return refuse("a scalar has no rows") };
        require_shape(b, element, &self.declared)?;
        b.unify(count, &self.length, |_| format!("{count} rows are not {} elements", self.length))?;
        *count = self.length.clone();
        (self.table, self.is_full) = (Some(b.reshape(elements, &dims)?), true);
        self.start(b, &dims[0])
    }

    /// Notes that this many elements were written.
    fn start(&mut self, b: &mut Builder, count: &Size) -> Attempt<()> {
        let any = is_positive(b, count)?;
        self.is_started =
            if count.is_at_least(1) { any } else { b.binary(BinaryOp::Or, self.is_started, any)? };
        Ok(())
    }

    /// Whether the indices are the vector of all positions, in order.
    pub(super) fn spans(&self, b: &Builder, indices: Value) -> bool {
        *b.dims(indices) == [self.length.clone()] && counts_up(b, indices)
    }
}

pub(super) fn zeros(b: &mut Builder, dtype: DType, dims: &[Size]) -> Attempt<Value> {
    let zero = b.scalar(dtype, 0.0)?;
    Ok(b.broadcast(zero, dims)?)
}

/// A boolean scalar.
pub(super) fn is_positive(b: &mut Builder, count: &Size) -> Attempt<Value> {
    let count = b.sizes(DType::I64, &[], &[count.lesser(1)])?;
    Ok(b.convert(count, DType::Bool)?)
}

/// The size that an integer scalar holds.
pub(super) fn size_in(b: &Builder, scalar: Value) -> Attempt<Size> {
    match b.to_sizes(scalar).filter(|_| b.rank(scalar) == 0) {
        Some(mut sizes) => Ok(sizes.remove(0)),
        None => Err(LowerError::NotStatic("the number of elements".into()).into()),
    }
}

pub(super) fn ranked(b: &Builder, value: Value, rank: usize) -> Attempt<Value> {
    if b.rank(value) == rank { Ok(value) } else { refuse(format!("{} should have rank {rank}", b.ty(value))) }
}

fn require_shape(b: &mut Builder, dims: &[Size], shape: &Shape) -> Attempt<()> {
    let message =
        |_: &Builder| format!("the elements cannot have both the shape {dims:?} and the shape {shape}");
    if shape.rank().is_some_and(|rank| rank != dims.len()) {
        return Err(LowerError::invalid(message(b)).into());
    }
    for (size, stated) in dims.iter().zip(shape.dims().unwrap_or_default()) {
        stated.iter().try_for_each(|stated| b.unify(size, stated, message).map(drop))?;
    }
    Ok(())
}

/// Whether a vector is 0, 1, 2, ...
fn counts_up(b: &Builder, vector: Value) -> bool {
    let instruction = b.instruction(vector);
    match (&instruction.prim, &instruction.operands[..]) {
        (Prim::Iota, _) => true,
        (Prim::Binary(BinaryOp::Add), &[x, y]) => is_all(b, y, 0) && counts_up(b, x),
        (Prim::Binary(BinaryOp::Mul), &[x, y]) => is_all(b, y, 1) && counts_up(b, x),
        _ => b.to_sizes(vector).is_some_and(|sizes| sizes.iter().zip(0i64..).all(|(size, at)| *size == at)),
    }
}

fn is_all(b: &Builder, value: Value, number: i64) -> bool {
    let instruction = b.instruction(value);
    match &instruction.prim {
        Prim::Broadcast => is_all(b, instruction.operands[0], number),
        Prim::Constant(tensor) => {
            tensor.single().is_some_and(|one| one.to_i64s().is_ok_and(|one| one == [number]))
        }
        _ => false,
    }
}
