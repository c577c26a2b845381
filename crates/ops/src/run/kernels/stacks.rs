//! Stacks, in which the gradient of a loop keeps each iteration's values.

use std::sync::{Arc, Mutex};

use regraft_ir::{Node, Result};
use regraft_tensor::{DType, Tensor};

use super::elements::{integer, require_dtype, setting};
use super::{Kernel, State, bad_operand, lock};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("Stack", create),
    Kernel::new("StackV2", create),
    Kernel::new("StackPush", push),
    Kernel::new("StackPushV2", push),
    Kernel::new("StackPop", pop),
    Kernel::new("StackPopV2", pop),
    Kernel::new("StackClose", close),
    Kernel::new("StackCloseV2", close),
];

struct Stack {
    dtype: DType,
    limit: Option<usize>,
    /// `None` once it is closed.
    elements: Mutex<Option<Vec<Tensor>>>,
}

impl Stack {
    fn of(handle: &Tensor) -> Result<&Stack> {
        let found = || format!("expected a stack, found {}{}", handle.dtype(), handle.shape());
        handle.handle().ok_or_else(|| bad_operand(found()))
    }

    fn change(
        &self,
        dtype: DType,
        work: impl FnOnce(&mut Vec<Tensor>) -> Result<Tensor>,
    ) -> Result<Vec<Tensor>> {
        require_dtype("the stack", self.dtype, dtype)?;
        Ok(vec![work(lock(&self.elements).as_mut().ok_or_else(|| bad_operand("the stack is closed"))?)?])
    }
}

fn create(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let limit = operands.first().map(|limit| integer(limit, "`max_size`")).transpose()?;
    let stack = Stack {
        dtype: setting(node, "elem_type")?,
        limit: limit.and_then(|limit| limit.try_into().ok()),
        elements: Mutex::new(Some(Vec::new())),
    };
    Ok(vec![Tensor::from_handle(DType::Resource, Arc::new(stack))])
}

fn push(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (stack, element) = (Stack::of(&operands[0])?, &operands[1]);
    stack.change(element.dtype(), |elements| {
        if stack.limit == Some(elements.len()) {
            return Err(bad_operand(format!("the stack is full, with {} element(s)", elements.len())));
        }
        elements.push(element.clone());
        Ok(element.clone())
    })
}

fn pop(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Stack::of(&operands[0])?.change(setting(node, "elem_type")?, |elements| {
        elements.pop().ok_or_else(|| bad_operand("cannot pop from an empty stack"))
    })
}

fn close(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    *lock(&Stack::of(&operands[0])?.elements) = None;
    Ok(Vec::new())
}
