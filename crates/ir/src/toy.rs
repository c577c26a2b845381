//! A few ops for the tests of the text form and the verifier.

use regraft_tensor::DType;

use crate::{Diagnostic, Node, Operand, Result, Role, Semantics, Type};

/// Knows `Const`, and some ops whose operands all have the type `T` and whose result is like the first.
pub(crate) struct Toy;

fn is_uniform(node: &Node) -> bool {
    matches!(node.op.as_str(), "Add" | "Neg" | "Merge" | "NextIteration")
}

impl Semantics for Toy {
    fn complete(&self, node: &mut Node, operands: &[Operand<'_>]) -> Result<()> {
        if let Some(value) = node.literal() {
            node.results = [Type::of_tensor(value)].into();
        } else if let Some(first) = operands.first().filter(|_| is_uniform(node)) {
            node.attrs.insert("T", first.ty.dtype);
            node.results = [first.ty.clone()].into();
        }
        self.check(node, operands)
    }

    fn check(&self, node: &Node, operands: &[Operand<'_>]) -> Result<()> {
        let declared = node.attrs.get("T").and_then(|attr| attr.to());
        let differs = |dtype| dtype != DType::Unknown && Some(dtype) != declared;
        match operands.iter().find(|operand| is_uniform(node) && differs(operand.ty.dtype)) {
            Some(operand) => Err(Diagnostic::new(383, format!("`T` is not {}", operand.ty.dtype))),
            None => Ok(()),
        }
    }

    fn role(&self, _: &Node) -> Role {
        Role::Value
    }
}
