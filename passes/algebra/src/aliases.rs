//! A reference variable is overwritten in place, and many ops pass their operand's memory on. So `v * 1` is a copy
//! that a later assignment leaves alone, and it matters when each reader runs.

use regraft_pass::prelude::*;

/// Ops that are known to write their results to memory of their own.
const COMPUTING: &[&str] = &[
    "Add",
    "AddV2",
    "BatchMatMul",
    "BatchMatMulV2",
    "BiasAdd",
    "Conv2D",
    "Conv2DBackpropInput",
    "Conv3D",
    "DepthwiseConv2dNative",
    "Gather",
    "GatherV2",
    "MatMul",
    "Mul",
    "Neg",
    "RealDiv",
    "Rsqrt",
    "Shape",
    "Square",
    "Sub",
];

pub(crate) fn makes_reference(op: &str) -> bool {
    matches!(op, "Variable" | "VariableV2" | "TemporaryVariable" | "AutoReloadVariable")
}

/// The nodes with an operand that may share a reference's memory, as any argument of a function may.
pub(crate) fn readers_of_references(graph: &Graph) -> FxHashSet<NodeId> {
    let mut sharing: Vec<_> = graph.nodes_of(|op| makes_reference(op) || op == Node::ARGUMENT).collect();
    let mut readers = FxHashSet::default();
    while let Some(id) = sharing.pop() {
        for edge in graph.uses(id).iter().filter(|edge| matches!(edge.edge, Edge::Operand(_))) {
            if readers.insert(edge.user) && !COMPUTING.contains(&graph[edge.user].op.as_str()) {
                sharing.push(edge.user);
            }
        }
    }
    readers
}
