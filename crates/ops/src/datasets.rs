//! What tf.data's ops have in common. Each gives a dataset: a scalar variant whose type holds those of an element.

use std::ops::Range;

use regraft_ir::{Graph, Node, NodeId, Type};
use regraft_tensor::{DType, Shape};

use crate::{attr, signature};

/// Whether a node is a source or a step of a pipeline.
pub fn makes_dataset(node: &Node) -> bool {
    node.op.contains("Dataset")
        && !matches!(node.op.as_str(), "ReduceDataset" | "DatasetToSingleElement")
        && matches!(&node.results[..], [result] if result.dtype == DType::Variant)
        && signature(&node.op).is_some()
}

/// An op's name without what its versions differ in: `ParallelMap` for `ParallelMapDatasetV2`.
pub fn stem(op: &str) -> &str {
    let name = op.strip_prefix("Experimental").unwrap_or(op);
    name.split_once("Dataset").map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

/// The types of the components of the elements that a step gives, if it states them.
pub fn element_types(node: &Node) -> Option<Vec<Type>> {
    let scalar = |dtype| Some(vec![Type::new(dtype, Shape::scalar())]);
    match stem(&node.op) {
        "TFRecord" | "TextLine" | "FixedLengthRecord" | "MatchingFiles" => scalar(DType::String),
        _ => {
            let dtypes: Vec<DType> =
                attr(node, "output_types").or_else(|| attr(node, "Toutput_types"))?.to()?;
            let shapes: Vec<Shape> = attr(node, "output_shapes")?.to()?;
            (dtypes.len() == shapes.len()).then(|| {
                dtypes.into_iter().zip(shapes).map(|(dtype, shape)| Type::new(dtype, shape)).collect()
            })
        }
    }
}

/// The positions of the operands that the op's signature calls `name`; none if it has no such.
pub fn operands_named(node: &Node, name: &str) -> Range<usize> {
    let is_named = |&position: &usize| {
        let arg = signature(&node.op).and_then(|signature| signature.operand_at(&node.attrs, position));
        arg.is_some_and(|(arg, _)| arg.name == name)
    };
    let mut positions = (0..node.operands.len()).filter(is_named);
    positions.next().map_or(0..0, |first| first..positions.next_back().unwrap_or(first) + 1)
}

/// The node by which a serialized pipeline names its last step.
pub fn return_node(graph: &Graph) -> Option<NodeId> {
    let gives_variant =
        |node: &Node| matches!(node.operands[..], [value] if graph.ty(value).dtype == DType::Variant);
    graph.nodes_of(|op| op == "_Retval").find(|&id| gives_variant(&graph[id]))
}
