//! Lets a backend take over parts of a graph, while the interpreter keeps the state and the order.

use std::sync::Arc;

use regraft_ir::{Node, Result};
use regraft_tensor::{DType, Tensor};

const OP: &str = "_Delegate";
const ATTR: &str = "function";

type Function = dyn Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync;

/// A function from operands to results that the [`Interpreter`](super::Interpreter) calls in place of an op.
#[derive(Clone)]
pub struct Delegate(Arc<Function>);

impl Delegate {
    /// A node that calls `function`, still without a name, inputs or result types. No file can hold one.
    pub fn node(function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static) -> Node {
        Node::new(OP, [])
            .with_attr(ATTR, Tensor::from_handle(DType::Variant, Arc::new(Delegate(Arc::new(function)))))
    }

    /// What a node calls, if [`Delegate::node`] made it.
    pub fn of(node: &Node) -> Option<&Delegate> {
        if node.op == OP { node.attrs.get(ATTR)?.to::<&Tensor>()?.handle() } else { None }
    }

    /// Calls the function.
    pub fn call(&self, operands: &[Tensor]) -> Result<Vec<Tensor>> {
        (self.0)(operands)
    }
}
