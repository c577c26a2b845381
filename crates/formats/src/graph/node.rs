//! A node apart from its edges, which graphs and function bodies spell differently.

use regraft_ir::{Diagnostic, Graph, Node, NodeId, Result};
use regraft_proto::node_def::ExperimentalDebugInfo;
use regraft_proto::op_def::ArgDef;
use regraft_proto::{FullTypeDef, NodeDef};

use super::{Budget, attr, carry, uncarry};
use crate::code;

/// What a node carries. The numbers are part of the `.rg` form, and must not change.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Extras {
    #[prost(message, optional, tag = "1")]
    debug_info: Option<ExperimentalDebugInfo>,
    #[prost(message, optional, tag = "2")]
    full_type: Option<FullTypeDef>,
    /// In a function, where no signature tells: what follows the node's name to name each result, as `:y:0`.
    /// The order is then ours, and need not be TensorFlow's.
    #[prost(string, repeated, tag = "3")]
    pub(super) result_names: Vec<String>,
    /// An argument's definition, less its name and type.
    #[prost(message, optional, tag = "4")]
    pub(super) argument: Option<ArgDef>,
    /// Arguments with the same id are the same resource.
    #[prost(uint32, optional, tag = "5")]
    pub(super) resource_id: Option<u32>,
    /// Whether the file gives the argument a set of attributes that is empty.
    #[prost(bool, tag = "6")]
    pub(super) empty_attrs: bool,
}

impl Extras {
    pub(super) fn of(node: &Node) -> Result<Extras> {
        uncarry(node.carried.as_deref()).map_err(|error| error.at_node(node.name.clone()))
    }

    pub(super) fn attach_to(&self, node: &mut Node) {
        node.carried = carry(self).map(Box::new);
    }
}

/// Everything but edges and results.
pub(super) fn import(def: NodeDef, budget: &Budget) -> Result<Node> {
    if def.name.is_empty() {
        let message = format!("a node whose op is `{}` has no name", def.op);
        return Err(Diagnostic::new(code::BAD_NODE, message).help("give it a `name`"));
    }
    if def.op.is_empty() {
        let message = format!("`{}` has no op", def.name);
        return Err(Diagnostic::new(code::BAD_NODE, message).at_node(def.name).help("give it an `op`"));
    }
    let attrs = attr::import_all(def.attr, budget).map_err(|error| error.at_node(&def.name))?;
    let mut node = Node { attrs, device: def.device.into(), ..Node::new(def.op, []).named(def.name) };
    let (debug_info, full_type) = (def.experimental_debug_info, def.experimental_type);
    Extras { debug_info, full_type, ..Extras::default() }.attach_to(&mut node);
    Ok(node)
}

/// Everything but inputs.
pub(super) fn export(node: &Node) -> Result<NodeDef> {
    let extras = Extras::of(node)?;
    Ok(NodeDef {
        name: node.name.as_str().into(),
        op: node.op.as_str().into(),
        input: Vec::with_capacity(node.operands.len() + node.controls.len()),
        device: node.device.as_str().into(),
        attr: attr::export_all(&node.attrs).map_err(|error| error.at_node(node.name.clone()))?,
        experimental_debug_info: extras.debug_info,
        experimental_type: extras.full_type,
    })
}

/// The file's own order while the graph is as it was read. After that, producers come first, as older
/// TensorFlows need to infer shapes and as other programs' importers expect.
pub(crate) fn order(graph: &Graph) -> Result<Vec<NodeId>> {
    if graph.is_rewritten() {
        graph.topological_order()
    } else {
        Ok(graph.nodes().map(|(id, _)| id).collect())
    }
}
