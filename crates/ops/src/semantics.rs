use regraft_ir::{Diagnostic, Node, Operand, Result, Role, Semantics};
use regraft_prim::{Builder, Folding};

use crate::effects::own_effects;
use crate::infer::result_types;
use crate::signature;

/// The meaning of TensorFlow's ops, as the IR asks for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct TensorFlow;

impl Semantics for TensorFlow {
    /// A custom op or a call has no signature, so it must come with its results' element types.
    fn complete(&self, node: &mut Node, operands: &[Operand<'_>]) -> Result<()> {
        match signature(&node.op) {
            Some(signature) => signature.complete(node, operands)?,
            None if node.results.is_empty() => {
                return Err(Diagnostic::new(304, format!("there is no op named `{}`", node.op))
                    .maybe_help(regraft_ir::did_you_mean(&node.op, crate::evaluated_ops()))
                    .help("to build a custom op or a call, give the node its result types"));
            }
            None => {}
        }
        if let Some(results) = result_types(node, operands, &mut Builder::new(Folding::Small)) {
            node.results = results;
        }
        Ok(())
    }

    fn check(&self, node: &Node, operands: &[Operand<'_>]) -> Result<()> {
        signature(&node.op).map_or(Ok(()), |signature| signature.check(node, operands))
    }

    fn role(&self, node: &Node) -> Role {
        let mut calls = false;
        node.attrs.iter().for_each(|(_, attr)| attr.for_each_function(&mut |_| calls = true));
        if calls || own_effects(&node.op).is_observable() { Role::Effect } else { Role::Value }
    }
}
