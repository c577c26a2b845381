//! Optionals, in which the branches of an `If` hand out what only its gradient needs.

use std::sync::Arc;

use regraft_ir::{Node, Result};
use regraft_tensor::{DType, Shape, Tensor};

use super::elements::{merge, require_dtype, setting};
use super::{Kernel, State, bad_operand};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("OptionalNone", |_, _, _| Ok(Optional(None).into_results())),
    Kernel::new("OptionalFromValue", |_, _, operands| Ok(Optional(Some(operands.to_vec())).into_results())),
    Kernel::new("OptionalHasValue", |_, _, operands| {
        Ok(vec![Tensor::scalar(contents(&operands[0])?.is_some())])
    }),
    Kernel::new("OptionalGetValue", get_value),
];

struct Optional(Option<Vec<Tensor>>);

impl Optional {
    fn into_results(self) -> Vec<Tensor> {
        vec![Tensor::from_handle(DType::Variant, Arc::new(self))]
    }
}

fn contents(tensor: &Tensor) -> Result<Option<&[Tensor]>> {
    let found = || format!("expected an optional, found {}{}", tensor.dtype(), tensor.shape());
    Ok(tensor.handle::<Optional>().ok_or_else(|| bad_operand(found()))?.0.as_deref())
}

fn get_value(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let values = contents(&operands[0])?.ok_or_else(|| bad_operand("the optional has no value"))?;
    let (dtypes, shapes): (Vec<DType>, Vec<Shape>) =
        (setting(node, "output_types")?, setting(node, "output_shapes")?);
    for (value, (dtype, shape)) in values.iter().zip(dtypes.into_iter().zip(shapes)) {
        require_dtype("the optional", value.dtype(), dtype)?;
        merge(&shape, &value.shape())?;
    }
    Ok(values.to_vec())
}
