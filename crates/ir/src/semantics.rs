use regraft_tensor::Tensor;

use crate::{Node, Result, Type};

/// What the IR needs to know about ops.
pub trait Semantics: Sync {
    /// Finishes a node that is being built: fills in the type and count attributes that its operands
    /// determine, checks it, and sets its result types.
    fn complete(&self, node: &mut Node, operands: &[Operand<'_>]) -> Result<()>;

    /// Checks a node's attributes, operand types and result element types against its op's signature.
    /// An op without a signature passes.
    fn check(&self, node: &Node, operands: &[Operand<'_>]) -> Result<()>;

    /// How freely a node can be dropped, judged by the node alone: a call has [`Role::Effect`].
    fn role(&self, node: &Node) -> Role;
}

/// What is known of one operand.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// Its type.
    pub ty: &'a Type,
    /// Its value, if it is a constant.
    pub constant: Option<&'a Tensor>,
}

/// Whether running a node matters apart from its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It does not: it computes, reads state or draws random numbers.
    Value,
    /// It writes, asserts, does I/O, or may: what came after it must stay after it.
    Effect,
}

/// A typed picture of the nodes of one op, to match them and to build them.
pub trait View: Sized {
    /// The op's name.
    const OP: &'static str;

    /// `None` if the node is another op, or is malformed.
    fn from_node(node: &Node) -> Option<Self>;

    /// A node that [`Semantics::complete`] can finish.
    fn into_node(self) -> Node;
}
