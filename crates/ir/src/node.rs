use regraft_tensor::{Bytes, Tensor};
use smallvec::SmallVec;

use crate::{Attr, Attrs, Type};

/// A name that is cheap to clone.
pub type Name = smol_str::SmolStr;

/// A node of one [`Graph`](crate::Graph). Ids are dense, and never used again after a removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The id of the node at this position in [`Graph::from_nodes`](crate::Graph::from_nodes).
    pub fn new(index: usize) -> NodeId {
        NodeId(index.try_into().expect("a graph has fewer than 2^32 nodes"))
    }

    /// An index for side tables, below [`Graph::id_bound`](crate::Graph::id_bound).
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// One of this node's results.
    pub fn result(self, port: usize) -> Value {
        Value { node: self, port: port.try_into().unwrap_or(u32::MAX) }
    }
}

/// One result of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value {
    /// The node that defines the value.
    pub node: NodeId,
    /// Which of its results, counted over all of the op's outputs.
    pub port: u32,
}

/// One operation. Unknown and custom ops are nodes like any other.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// Unique within its graph.
    pub name: Name,
    /// TensorFlow's name for the op, or the name of a function to call.
    pub op: Name,
    /// The values that it computes from.
    pub operands: SmallVec<[Value; 2]>,
    /// Nodes that must have run before this one does.
    pub controls: SmallVec<[NodeId; 4]>,
    /// Its attributes.
    pub attrs: Attrs,
    /// The device that it is pinned to, or empty.
    pub device: Name,
    /// The type of each result. An op without a signature has as many as the graph uses.
    pub results: SmallVec<[Type; 1]>,
    /// Encoded fields of the file that the IR does not model, kept so that they are written back.
    pub carried: Option<Box<Bytes>>,
}

impl Node {
    /// The op of the nodes that stand for a function's arguments.
    pub const ARGUMENT: &str = "_Arg";

    /// A node without a name, attributes or results.
    pub fn new(op: impl Into<Name>, operands: impl IntoIterator<Item = Value>) -> Node {
        Node { op: op.into(), operands: operands.into_iter().collect(), ..Node::default() }
    }

    /// A `Const` node.
    pub fn constant(value: Tensor) -> Node {
        let ty = Type::of_tensor(&value);
        Node::new("Const", []).with_attr("dtype", value.dtype()).with_attr("value", value).with_results([ty])
    }

    /// Sets the name.
    pub fn named(self, name: impl Into<Name>) -> Node {
        Node { name: name.into(), ..self }
    }

    /// Sets an attribute.
    pub fn with_attr(mut self, name: impl Into<Name>, value: impl Into<Attr>) -> Node {
        self.attrs.insert(name, value);
        self
    }

    /// Sets the result types.
    pub fn with_results(self, results: impl IntoIterator<Item = Type>) -> Node {
        Node { results: results.into_iter().collect(), ..self }
    }

    /// The tensor of a `Const` node. A fed `Const` is no constant: see [`Graph::constant`](crate::Graph::constant).
    pub fn literal(&self) -> Option<&Tensor> {
        if self.op == "Const" { self.attrs.get("value")?.to() } else { None }
    }

    /// The nodes of its operands, then its controls; with repeats.
    pub fn predecessors(&self) -> impl Iterator<Item = NodeId> {
        self.operands.iter().map(|operand| operand.node).chain(self.controls.iter().copied())
    }

    /// Whether its result feeds the next iteration of a loop: the only edges that may close a cycle.
    pub fn is_back_edge(&self) -> bool {
        matches!(self.op.as_str(), "NextIteration" | "RefNextIteration")
    }

    /// Whether it passes on whichever operand is live.
    pub fn is_merge(&self) -> bool {
        matches!(self.op.as_str(), "Merge" | "RefMerge" | "_XlaMerge")
    }

    /// Whether only one of its results is live, so that a control edge from it does not say which.
    pub fn is_switch(&self) -> bool {
        matches!(self.op.as_str(), "Switch" | "RefSwitch" | "_SwitchN")
    }

    /// Whether it carries a value into a loop's frame.
    pub fn is_enter(&self) -> bool {
        matches!(self.op.as_str(), "Enter" | "RefEnter")
    }

    /// Whether it is one of the ops that dataflow conditionals and loops are made of.
    pub fn is_control_flow(&self) -> bool {
        self.is_back_edge()
            || self.is_merge()
            || self.is_switch()
            || self.is_enter()
            || matches!(self.op.as_str(), "Exit" | "RefExit" | "LoopCond" | "ControlTrigger")
    }
}
