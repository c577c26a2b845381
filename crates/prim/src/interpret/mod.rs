//! The reference meaning of each primitive.

mod binary;
mod complex;
mod convert;
mod movement;
mod number;
mod product;
mod reduce;
mod run;
mod storage;
mod strides;
mod subnormal;
#[cfg(test)]
mod tests;
mod unary;
mod window;

use regraft_tensor::{Complex64, DType, Tensor};

use self::convert::convert;
use self::number::Number;
use self::storage::{collect, lacks};
pub use self::subnormal::flush_subnormals;
use crate::{BinaryOp, Bindings, Error, Prim, ReduceOp, Result, Type};

/// Computes one primitive that is not a parameter, a region or a region's result.
pub(crate) fn apply(prim: &Prim, operands: &[&Tensor], ty: &Type, bindings: &Bindings) -> Result<Tensor> {
    let dims = bindings.dims(ty)?;
    match prim {
        Prim::Constant(tensor) => Ok(tensor.clone()),
        Prim::Reshape => Ok(operands[0].reshape(&dims)?),
        Prim::Check(message) => {
            let condition = operands[1].single().unwrap_or_else(|| operands[1].clone());
            if condition.values::<bool>()?.contains(&false) {
                return Err(Error::invalid(&**message));
            }
            Ok(operands[0].clone())
        }
        Prim::Scatter(_) if dims.contains(&0) => {
            movement::positions(operands[1], dims[0]).map(|_| operands[0].clone())
        }
        _ if dims.contains(&0) => Ok(Tensor::zeros(ty.dtype, &dims)?),
        Prim::Sizes(sizes) => {
            let numbers = sizes.iter().map(|size| bindings.size(size)).collect::<Result<Vec<_>>>()?;
            Ok(Tensor::from_i64s(ty.dtype, &dims, &numbers)?)
        }
        Prim::Iota => convert(&collect(&dims, 0..dims[0] as i64)?, ty.dtype),
        Prim::Bitcast => convert::bitcast(operands[0], ty.dtype, &dims),
        Prim::Unary(_) | Prim::Binary(_) | Prim::Compare(_) | Prim::Convert => {
            match operands.iter().map(|operand| operand.single()).collect::<Option<Vec<_>>>() {
                Some(singles) if operands[0].is_splat() => {
                    let singles: Vec<_> = singles.iter().collect();
                    Ok(compute(prim, &singles, ty.dtype, &[], bindings)?.splat(&dims)?)
                }
                _ => compute(prim, operands, ty.dtype, &dims, bindings),
            }
        }
        Prim::Select
        | Prim::Broadcast
        | Prim::Transpose(_)
        | Prim::Slice(_)
        | Prim::Pad(_)
        | Prim::Concat(_)
        | Prim::Gather { .. }
        | Prim::Scatter(None) => movement::apply(prim, operands, ty.dtype, &dims, bindings),
        Prim::Scatter(Some(_))
        | Prim::Reduce(..)
        | Prim::ArgReduce(..)
        | Prim::Scan(..)
        | Prim::ArgSort(_)
        | Prim::MatMul
        | Prim::Conv { .. }
        | Prim::Pool(..) => compute(prim, operands, ty.dtype, &dims, bindings),
        Prim::Parameter(_) | Prim::If { .. } | Prim::While { .. } | Prim::Result(_) => {
            Err(Error::unsupported("parameters, branches and loops have values only in a run"))
        }
    }
}

/// Does arithmetic with subnormal numbers as zeros.
fn compute(
    prim: &Prim,
    operands: &[&Tensor],
    dtype: DType,
    dims: &[usize],
    bindings: &Bindings,
) -> Result<Tensor> {
    if !subnormal::flushes(prim, operands[0].dtype(), dtype) {
        return compute_widened(prim, operands, dtype, dims, bindings);
    }
    let flushed = operands.iter().map(|operand| flush_subnormals(operand)).collect::<Result<Vec<_>>>()?;
    flush_subnormals(&compute_widened(prim, &flushed.iter().collect::<Vec<_>>(), dtype, dims, bindings)?)
}

/// Does arithmetic in the operands' working type, and rounds the result to `dtype`.
fn compute_widened(
    prim: &Prim,
    operands: &[&Tensor],
    dtype: DType,
    dims: &[usize],
    bindings: &Bindings,
) -> Result<Tensor> {
    let given = operands[0].dtype();
    let working = match (prim, given) {
        (Prim::Convert, _) => return convert(operands[0], dtype),
        (Prim::Compare(comparison), DType::String) => {
            return binary::compare_strings(*comparison, operands[0], operands[1]);
        }
        (Prim::Binary(BinaryOp::Add), DType::String) => {
            return binary::join_strings(operands[0], operands[1]);
        }
        (Prim::Scatter(Some(ReduceOp::Sum)), DType::String) => {
            return reduce::scatter_strings(operands[0], operands[1], operands[2]);
        }
        (_, DType::F16 | DType::BF16) => DType::F32,
        (_, DType::C64) => DType::C128,
        _ => convert::numeric_type(given),
    };
    let compute_as = match working {
        DType::Bool => compute_as::<bool>,
        DType::I8 => compute_as::<i8>,
        DType::I16 => compute_as::<i16>,
        DType::I32 => compute_as::<i32>,
        DType::I64 => compute_as::<i64>,
        DType::U8 => compute_as::<u8>,
        DType::U16 => compute_as::<u16>,
        DType::U32 => compute_as::<u32>,
        DType::U64 => compute_as::<u64>,
        DType::F32 => compute_as::<f32>,
        DType::F64 => compute_as::<f64>,
        DType::C128 => compute_as::<Complex64>,
        _ => return Err(lacks(given)),
    };
    let widen = |x: &&Tensor| if x.dtype() == given { convert(x, working) } else { Ok((*x).clone()) };
    let operands = operands.iter().map(widen).collect::<Result<Vec<_>>>()?;
    let result = compute_as(prim, &operands, dims, bindings)
        .map_err(|error| if error.unsupported { lacks(given) } else { error })?;
    convert(&result, dtype)
}

fn compute_as<T: Number>(
    prim: &Prim,
    operands: &[Tensor],
    dims: &[usize],
    bindings: &Bindings,
) -> Result<Tensor> {
    let x = &operands[0];
    match prim {
        Prim::Unary(op) => T::unary(*op, x),
        Prim::Binary(op) => T::binary(*op, x, &operands[1]),
        Prim::Compare(comparison) => binary::compare::<T>(*comparison, x, &operands[1]),
        Prim::Scatter(Some(op)) => reduce::scatter::<T>(*op, x, &operands[1], &operands[2]),
        Prim::Reduce(op, _) => reduce::reduce::<T>(*op, x, dims),
        Prim::ArgReduce(extreme, axis) => reduce::arg_reduce::<T>(*extreme, x, *axis, dims),
        Prim::Scan(op, axis) => reduce::scan::<T>(*op, x, *axis),
        Prim::ArgSort(first) => reduce::arg_sort::<T>(*first, x),
        Prim::MatMul => product::matmul::<T>(x, &operands[1], dims),
        Prim::Conv { window, groups } => {
            let windows = window::Windows::new(window, x.dims(), dims, bindings)?;
            window::conv::<T>(x, &operands[1], windows, *groups, dims)
        }
        Prim::Pool(op, window) => {
            window::pool::<T>(*op, x, window::Windows::new(window, x.dims(), dims, bindings)?, dims)
        }
        _ => unreachable!("`apply` sends only arithmetic here"),
    }
}
