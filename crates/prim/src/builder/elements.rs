//! Partly known integer tensors: what lets `Shape → Slice → Concat → Reshape` resolve with an unknown batch.

use std::sync::Arc;

use regraft_tensor::{DType, Dim, Size, Tensor};

use crate::{
    BinaryOp, Bindings, Builder, Condition, Prim, ReduceOp, Result, Type, UnaryOp, Value, interpret,
};

/// The most elements that a tensor may have for them to be followed one by one.
pub const MAX_TRACKED_ELEMENTS: usize = 64;

/// Heavier expressions are forgotten, since each product may square their weight.
const MAX_WEIGHT: usize = 128;

fn tracked_count(ty: &Type) -> Option<usize> {
    let integer = matches!(ty.dtype, DType::I32 | DType::I64);
    integer.then(|| ty.count().to_usize()).flatten().filter(|&count| count <= MAX_TRACKED_ELEMENTS)
}

impl Builder {
    /// The elements of a small `i32` or `i64` tensor in row-major order, if any are known.
    pub fn elements(&self, value: Value) -> Option<Arc<[Dim]>> {
        tracked_count(self.ty(value))?;
        match self.constant_value(value) {
            Some(tensor) => {
                Some(tensor.to_i64s().ok()?.into_iter().map(|number| Some(number.into())).collect())
            }
            None => self.elements[value.index()].clone(),
        }
    }

    /// The elements of an integer tensor in row-major order, if all are known or symbolic.
    pub fn to_sizes(&self, value: Value) -> Option<Vec<Size>> {
        match self.constant_value(value) {
            Some(tensor) => Some(tensor.to_i64s().ok()?.into_iter().map(Size::new).collect()),
            None => self.elements(value)?.iter().cloned().collect(),
        }
    }

    /// States what the caller knows of a parameter's elements.
    pub fn assume_elements(&mut self, value: Value, elements: Arc<[Dim]>) {
        if tracked_count(self.ty(value)) == Some(elements.len()) && elements.iter().any(Option::is_some) {
            self.elements[value.index()] = Some(elements);
        }
    }

    /// An integer tensor of these sizes. Numbers wrap to the type; symbolic sizes are required to fit it.
    pub fn sizes(&mut self, dtype: DType, dims: &[usize], sizes: &[Size]) -> Result<Value> {
        if let Some(numbers) = sizes.iter().map(Size::known).collect::<Option<Vec<_>>>() {
            return Ok(self.constant(Tensor::from_i64s(dtype, dims, &numbers)?));
        }
        let ty = Type::new(dtype, dims.iter().copied());
        self.require_that(dtype.is_integer() && ty.count() == sizes.len() as i64, || {
            format!("{} sizes do not make a tensor of type {ty}", sizes.len())
        })?;
        let (least, most) = dtype.integer_range().unwrap_or_default();
        let [least, most] = [least, most].map(|end| Size::new(end.min(i64::MAX.into()) as i64));
        for size in sizes.iter().filter(|size| size.known().is_none()) {
            for condition in [
                Condition::AtLeast(most.clone(), size.clone()),
                Condition::AtLeast(size.clone(), least.clone()),
            ] {
                self.require(condition, |_| format!("the size {size} does not fit in {dtype}"))?;
            }
        }
        let value = self.push(Prim::Sizes(sizes.into()), &[], ty);
        self.assume_elements(value, sizes.iter().map(|size| fitted(size.clone(), dtype)).collect());
        Ok(value)
    }

    pub(super) fn derive_elements(&self, prim: &Prim, operands: &[Value], ty: &Type) -> Option<Vec<Dim>> {
        tracked_count(ty)?;
        if let Prim::Sizes(sizes) = prim {
            return Some(sizes.iter().cloned().map(Some).collect());
        }
        let first = || self.elements(*operands.first()?);
        let elements = match prim {
            Prim::Convert | Prim::Reshape => first()?.to_vec(),
            Prim::Unary(UnaryOp::Neg) => first()?.iter().map(|x| x.as_ref().map(|x| -x)).collect(),
            Prim::Binary(op) => {
                let (xs, ys) = (first()?, self.elements(operands[1])?);
                xs.iter().zip(&*ys).map(|(x, y)| arithmetic(*op, x.as_ref()?, y.as_ref()?)).collect()
            }
            Prim::Reduce(op, _) if ty.count() == 1 => {
                let op = match op {
                    ReduceOp::Sum => BinaryOp::Add,
                    ReduceOp::Product => BinaryOp::Mul,
                    ReduceOp::Min => BinaryOp::Min,
                    ReduceOp::Max => BinaryOp::Max,
                };
                vec![first()?.iter().cloned().reduce(|x, y| arithmetic(op, &x?, &y?))?]
            }
            Prim::Broadcast | Prim::Transpose(_) | Prim::Slice(_) | Prim::Pad(_) | Prim::Concat(_) => {
                self.moved_elements(prim, operands, ty, None)?
            }
            Prim::Gather { .. } => self.moved_elements(prim, operands, ty, Some(1))?,
            Prim::Select => self.moved_elements(prim, operands, ty, Some(0))?,
            _ => return None,
        };
        Some(elements.into_iter().map(|element| fitted(element?, ty.dtype)).collect())
    }

    /// Sends the operands' positions through a primitive that only moves elements, as the constant operand
    /// `steering` directs.
    fn moved_elements(
        &self,
        prim: &Prim,
        operands: &[Value],
        ty: &Type,
        steering: Option<usize>,
    ) -> Option<Vec<Dim>> {
        let (mut sources, mut tensors) = (Vec::new(), Vec::new());
        for (index, &operand) in operands.iter().enumerate() {
            if steering == Some(index) {
                tensors.push(self.constant_value(operand)?.clone());
                continue;
            }
            let (start, count) = (sources.len(), tracked_count(self.ty(operand))?);
            sources.extend(self.elements(operand).map_or_else(|| vec![None; count], |known| known.to_vec()));
            tensors.push(Tensor::new(
                &self.ty(operand).known_dims()?,
                (start as i64..sources.len() as i64).collect(),
            ));
        }
        let positions = Type { dtype: DType::I64, dims: ty.dims.clone() };
        let moved =
            interpret::apply(prim, &tensors.iter().collect::<Vec<_>>(), &positions, &Bindings::default());
        Some(
            moved
                .ok()?
                .to_i64s()
                .ok()?
                .into_iter()
                .map(|position| sources[position as usize].clone())
                .collect(),
        )
    }
}

fn fitted(size: Size, dtype: DType) -> Dim {
    match size.known() {
        Some(number) if dtype == DType::I32 => Some(Size::from(number as i32)),
        // A large factor or offset is an id or a hash rather than a size, and may well be meant to wrap.
        None if dtype == DType::I32 && !is_size_like(&size) => None,
        _ => Some(size).filter(|size| size.weight() <= MAX_WEIGHT),
    }
}

fn is_size_like(size: &Size) -> bool {
    let (terms, constant) = size.parts();
    terms.iter().map(|term| term.coefficient).chain([constant]).all(|number| number.unsigned_abs() < 1 << 28)
}

fn arithmetic(op: BinaryOp, x: &Size, y: &Size) -> Dim {
    // Dividing by zero has to fail when it runs.
    let divides = y.is_at_least(1) || y.known().is_some_and(|y| y != 0);
    let rounds_alike = x.is_at_least(0) && y.is_at_least(1);
    let result = match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::Min => x.lesser(y),
        BinaryOp::Max => x.greater(y),
        BinaryOp::FloorDiv if divides => x.floor_div(y),
        BinaryOp::FloorMod if divides => x.floor_mod(y),
        BinaryOp::Div if rounds_alike => x.floor_div(y),
        BinaryOp::Rem if rounds_alike => x.floor_mod(y),
        _ => return None,
    };
    Some(result).filter(|result| result.weight() <= MAX_WEIGHT)
}
