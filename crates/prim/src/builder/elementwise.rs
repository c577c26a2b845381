//! Elementwise primitives. Their operands broadcast as in NumPy.

use regraft_tensor::{DType, Size};

use crate::{BinaryOp, Builder, Comparison, Dims, Error, Prim, Result, Type, UnaryOp, Value};

impl Builder {
    /// A function of one operand.
    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Result<Value> {
        let dtype = match (op, self.dtype(x)) {
            (UnaryOp::Abs, DType::C64) => DType::F32,
            (UnaryOp::Abs, DType::C128) => DType::F64,
            (_, dtype) => dtype,
        };
        self.emit(Prim::Unary(op), &[x], Type { dtype, dims: self.dims(x) })
    }

    /// A function of two operands of one type.
    pub fn binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Result<Value> {
        let dtype = self.require_same_dtype(x, y)?;
        self.elementwise(Prim::Binary(op), &[x, y], dtype)
    }

    /// Compares two operands of one type.
    pub fn compare(&mut self, comparison: Comparison, x: Value, y: Value) -> Result<Value> {
        self.require_same_dtype(x, y)?;
        self.elementwise(Prim::Compare(comparison), &[x, y], DType::Bool)
    }

    /// Takes each element from one of two operands.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Result<Value> {
        self.require_boolean(condition)?;
        let dtype = self.require_same_dtype(if_true, if_false)?;
        self.elementwise(Prim::Select, &[condition, if_true, if_false], dtype)
    }

    /// Converts to another element type.
    pub fn convert(&mut self, x: Value, dtype: DType) -> Result<Value> {
        if self.dtype(x) == dtype {
            Ok(x)
        } else {
            self.emit(Prim::Convert, &[x], Type { dtype, dims: self.dims(x) })
        }
    }

    /// The same bytes as another type.
    pub fn bitcast(&mut self, x: Value, ty: Type) -> Result<Value> {
        let bytes = |ty: &Type| ty.dtype.byte_size().map(|width| ty.count() * width);
        let message = |b: &Builder| format!("the bytes of {} do not make {ty}", b.ty(x));
        let (from, to) = bytes(self.ty(x)).zip(bytes(&ty)).ok_or_else(|| Error::invalid(message(self)))?;
        self.unify(&from, &to, message)?;
        self.emit(Prim::Bitcast, &[x], ty)
    }

    /// `x`, in the runs where every element of `condition` holds; the others fail with `message`.
    pub fn check(&mut self, x: Value, condition: Value, message: &str) -> Result<Value> {
        self.require_boolean(condition)?;
        let known = self.constant_value(condition).and_then(|tensor| tensor.values::<bool>().ok());
        match known.map(|all| all.iter().all(|&holds| holds)) {
            Some(true) => Ok(x),
            _ => self.emit(Prim::Check(message.into()), &[x, condition], self.ty(x).clone()),
        }
    }

    /// The shape that two shapes broadcast to.
    pub fn broadcast_dims(a: &[Size], b: &[Size]) -> Result<Dims> {
        let rank = a.len().max(b.len());
        let size = |dims: &[Size], axis: usize| {
            (axis + dims.len()).checked_sub(rank).map_or(Size::ONE, |at| dims[at].clone())
        };
        let dims: Option<Dims> = (0..rank).map(|axis| size(a, axis).broadcast(size(b, axis))).collect();
        dims.ok_or_else(|| Error::invalid(format!("the shapes {a:?} and {b:?} do not broadcast")))
    }

    pub(super) fn require_boolean(&self, condition: Value) -> Result<()> {
        let dtype = self.dtype(condition);
        self.require_that(dtype == DType::Bool, || format!("a condition has the type {dtype}, not bool"))
    }

    fn elementwise(&mut self, prim: Prim, operands: &[Value], dtype: DType) -> Result<Value> {
        let mut dims = self.dims(operands[0]);
        for &operand in &operands[1..] {
            dims = Builder::broadcast_dims(&dims, &self.ty(operand).dims)?;
        }
        let spread =
            operands.iter().map(|&operand| self.broadcast(operand, &dims)).collect::<Result<Vec<_>>>()?;
        let ty = Type { dtype, dims };
        match self.fold_through_broadcasts(&prim, &spread, &ty)? {
            Some(folded) => Ok(folded),
            None => self.emit(prim, &spread, ty),
        }
    }

    /// Folds weights that are scaled by a broadcast constant, though that broadcast alone is not worth folding.
    fn fold_through_broadcasts(
        &mut self,
        prim: &Prim,
        operands: &[Value],
        ty: &Type,
    ) -> Result<Option<Value>> {
        let source = |&operand: &Value| match self.instruction(operand) {
            crate::Instruction { prim: Prim::Broadcast, operands, .. } => self.constant_value(operands[0]),
            _ => self.constant_value(operand),
        };
        let Some(sources) = operands.iter().map(source).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let fills =
            |tensor: &&regraft_tensor::Tensor| !tensor.is_splat() && ty.count() == tensor.len() as i64;
        if self.folding != super::Folding::Compact || ty.dtype == DType::String || !sources.iter().any(fills)
        {
            return Ok(None);
        }
        let mut eager = Builder::new(super::Folding::All);
        let sources: Vec<_> = sources.into_iter().map(|tensor| eager.constant(tensor.clone())).collect();
        let folded = eager.elementwise(prim.clone(), &sources, ty.dtype).ok();
        Ok(folded.and_then(|value| eager.constant_value(value)).map(|tensor| self.constant(tensor.clone())))
    }
}
