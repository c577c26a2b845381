//! The reference meaning of each primitive.

use regraft_tensor::Tensor;

use crate::{Bindings, Error, Prim, Result, Type};

/// Computes one primitive that is not a parameter, a region or a region's result.
pub(crate) fn apply(prim: &Prim, _operands: &[&Tensor], ty: &Type, _bindings: &Bindings) -> Result<Tensor> {
    match prim {
        Prim::Constant(tensor) => Ok(tensor.clone()),
        _ => Err(Error::unsupported(format!("cannot compute a tensor of type {ty}"))),
    }
}
