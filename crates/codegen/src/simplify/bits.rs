//! A bit cast between types of different widths, as shifts around casts that keep the width.

use regraft_prim::{BinaryOp, Builder, ReduceOp, Result, Type, Value};
use regraft_tensor::{DType, Size, Tensor};

/// The result has the elements of `ty`, in any shape.
pub(super) fn cast(b: &mut Builder, x: Value, ty: &Type) -> Result<Value> {
    let [from, to] = [b.dtype(x), ty.dtype].map(|dtype| dtype.byte_size().unwrap_or(1));
    if from == to {
        return recast(b, x, ty.dtype);
    }
    let (narrow, wide) = (from.min(to), from.max(to));
    let shifts: Vec<_> = (0..wide).step_by(narrow).map(|byte| 8 * byte as i64).collect();
    let shifts = b.constant(Tensor::from_i64s(unsigned(wide), &[shifts.len()], &shifts)?);
    let bits = recast(b, x, unsigned(from))?;
    let bits = if from > to {
        let column = b.reshape(bits, &[b.ty(x).count(), Size::ONE])?;
        let parts = b.binary(BinaryOp::ShiftRight, column, shifts)?;
        b.convert(parts, unsigned(to))?
    } else {
        let parts = b.reshape(bits, &[ty.count(), (to / from).into()])?;
        let parts = b.convert(parts, unsigned(to))?;
        let parts = b.binary(BinaryOp::ShiftLeft, parts, shifts)?;
        b.reduce(ReduceOp::Sum, parts, &[1])?
    };
    recast(b, bits, ty.dtype)
}

fn recast(b: &mut Builder, x: Value, dtype: DType) -> Result<Value> {
    b.bitcast(x, Type { dtype, dims: b.dims(x) })
}

fn unsigned(bytes: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][bytes.ilog2() as usize]
}
