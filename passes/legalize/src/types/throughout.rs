//! Plans the change of one type to another all through a module: functions, control flow and lists included.
//! Variables, tables, queues and ops without a class keep their types, between casts.

use std::collections::BTreeSet;

use regraft_pass::prelude::ops::signature::AttrKind;
use regraft_pass::prelude::*;

use super::classes::{self, Class};
use super::plan::{GraphPlan, Plan, Retyped};
use crate::blockers::called_functions;

/// A change of every `from` to `to`.
pub(super) struct Throughout<'a> {
    pub(super) from: DType,
    pub(super) to: DType,
    /// Whether the model's inputs and outputs change too.
    pub(super) interface: bool,
    /// Whether a node, in the function of this name, is to keep its types. A loop's state cannot.
    pub(super) stays: &'a dyn Fn(Option<&Name>, NodeId) -> bool,
}

impl Throughout<'_> {
    pub(super) fn plan(&self, module: &Module) -> Plan {
        let sealed = self.sealed_functions(module);
        let changes_containers = self.can_change_containers(module);
        let mut plan = Plan::default();
        for (function, graph) in module.graphs() {
            let is_open = function.map_or(self.interface, |name| !sealed.contains(name));
            let stays = |id| (self.stays)(function, id) && !is_loop_state(graph, id);
            let changes = |id: NodeId, node: &Node| match node.op.as_str() {
                Node::ARGUMENT => is_open,
                "Placeholder" | "PlaceholderV2" | "PlaceholderWithDefault" => is_open && !stays(id),
                _ if (0..node.results.len()).any(|port| graph.is_fed(id.result(port))) => false,
                _ if is_plain_call(module, node) => {
                    module.callees(node).iter().all(|name| !sealed.contains(*name))
                }
                // Its results could not be gathered under its name: one of them is dead.
                _ if node.is_switch() && graph.is_pinned(id) && !graph.is_body() && !is_open => false,
                // It only holds the name of an output that has been cast for its callers.
                "Identity"
                    if graph.is_pinned(id) && !is_open && graph[node.operands[0].node].op == "Cast" =>
                {
                    false
                }
                _ if is_container(node) => changes_containers,
                _ => !stays(id) && (is_plumbing(node) || self.is_classed(graph, node)),
            };
            let planned =
                graph.nodes().filter(|&(id, node)| mentions(graph, node, self.from) && changes(id, node));
            let nodes = planned.filter_map(|(id, node)| Some((id, self.retyped(graph, node)?))).collect();
            let mut part = GraphPlan { nodes, ..GraphPlan::default() };
            let outputs = &graph.interface().outputs;
            for (at, port) in outputs.iter().enumerate().filter(|_| is_open) {
                // A cast can take over the name of a first result alone.
                let has_sibling = || {
                    outputs.iter().any(|other| other.value.node == port.value.node && other.value.port > 0)
                };
                let can_cast = graph.is_body() || !has_sibling() && !graph.is_fed(port.value);
                if graph.ty(port.value).dtype == self.from
                    && (can_cast || part.dtype(graph, port.value) == self.to)
                {
                    part.outputs.insert(at, self.to);
                }
            }
            part.follow(graph, (self.from, self.to), &|id| !stays(id));
            plan.graphs.insert(function.cloned(), part);
        }
        plan
    }

    /// `None` if the op does not allow the new type, or takes the old one whatever its attributes say.
    pub(super) fn retyped(&self, graph: &Graph, node: &Node) -> Option<Retyped> {
        let swap = |dtype| if dtype == self.from { self.to } else { dtype };
        let swap_attr = |attr: &Attr| attr.to().map_or_else(|| attr.clone(), |dtype| swap(dtype).into());
        let mut attrs = node.attrs.clone();
        let Some(signature) = ops::signature(&node.op).filter(|_| node.op != Node::ARGUMENT) else {
            if node.op == Node::ARGUMENT {
                attrs.insert("T", self.to);
            }
            let operands = node.operands.iter().map(|&value| swap(graph.ty(value).dtype)).collect();
            return Some(Retyped {
                attrs,
                operands,
                results: node.results.iter().map(|ty| swap(ty.dtype)).collect(),
            });
        };
        for def in signature.attrs.iter().filter(|def| def.kind == AttrKind::Type) {
            let old = signature.value(&node.attrs, def.name)?;
            let new = match old {
                Attr::List(items) => Attr::List(items.iter().map(swap_attr).collect()),
                one => swap_attr(one),
            };
            if new != *old {
                attrs.insert(def.name, new);
            }
        }
        Retyped::new(signature, attrs).ok().filter(|retyped| retyped.attrs != node.attrs)
    }

    /// Whether every attribute that names the old type has a class.
    fn is_classed(&self, graph: &Graph, node: &Node) -> bool {
        let Some(signature) = ops::signature(&node.op) else { return false };
        let mut defs = signature
            .attrs
            .iter()
            .filter(|def| signature.value(&node.attrs, def.name) == Some(&self.from.into()));
        // Another rounding of a quotient is just what a change of precision asks for.
        let is_division = classes::of_op(&node.op) == Some(Class::Divides) && !node.op.ends_with("Range");
        node.operands.iter().all(|&value| graph.ty(value).dtype != DType::Unknown)
            && defs.all(|def| is_division || classes::of_attr(signature, def, self.from).is_some())
    }

    /// The functions whose signatures must stay, since some caller cannot follow.
    fn sealed_functions(&self, module: &Module) -> BTreeSet<Name> {
        let called = called_functions(module);
        let is_generic = |body: &Graph| {
            let mut ports = body.interface().inputs.iter().chain(&body.interface().outputs);
            ports.any(|port| body.ty(port.value).dtype == DType::Unknown)
        };
        let functions = module.functions.iter();
        let mut sealed: BTreeSet<Name> = functions
            .filter(|(name, function)| !called.contains(*name) || is_generic(&function.body))
            .map(|(name, _)| name.clone())
            .collect();
        let mut groups = Vec::new();
        for (function, graph) in module.graphs() {
            for (id, node) in graph.nodes() {
                let callees = module.callees(node);
                let is_fed = (0..node.results.len()).any(|port| graph.is_fed(id.result(port)));
                let is_untyped = node.results.iter().any(|ty| ty.dtype == DType::Unknown);
                if !is_plain_call(module, node) || is_fed || is_untyped || (self.stays)(function, id) {
                    sealed.extend(callees.into_iter().cloned());
                } else if callees.len() > 1 {
                    groups.push(callees);
                }
            }
        }
        // The branches of one node, or the two halves of a loop, share a signature.
        while let Some(at) = groups.iter().position(|group| group.iter().any(|name| sealed.contains(*name))) {
            sealed.extend(groups.swap_remove(at).into_iter().cloned());
        }
        sealed
    }

    /// Lists change all together or not at all, since a handle does not say what it holds.
    fn can_change_containers(&self, module: &Module) -> bool {
        let main = module.main.interface();
        let is_public =
            main.inputs.iter().chain(&main.outputs).any(|port| module.main.ty(port.value).dtype.is_handle());
        let is_in_hand = |function, graph: &Graph, id: NodeId| {
            let node = &graph[id];
            if is_container(node) {
                let is_fed = (0..node.results.len()).any(|port| graph.is_fed(id.result(port)));
                return !mentions(graph, node, self.from) || !is_fed && !(self.stays)(function, id);
            }
            !mentions(graph, node, DType::Variant)
                || node.op == Node::ARGUMENT
                || is_plumbing(node)
                || is_plain_call(module, node)
                || classes::of_op(&node.op).is_some()
        };
        !is_public
            && module
                .graphs()
                .all(|(function, graph)| graph.nodes().all(|(id, _)| is_in_hand(function, graph, id)))
    }
}

/// Whether a node takes, gives or names a type.
pub(super) fn mentions(graph: &Graph, node: &Node, dtype: DType) -> bool {
    node.results.iter().chain(node.operands.iter().map(|&value| graph.ty(value))).any(|ty| ty.dtype == dtype)
        || node.attrs.iter().any(|(_, attr)| attr.to() == Some(dtype))
}

/// Whether a node passes its operands to functions, and gives their results.
pub(super) fn is_plain_call(module: &Module, node: &Node) -> bool {
    let op = node.op.strip_prefix("Stateless").or(node.op.strip_prefix("Stateful")).unwrap_or(&node.op);
    let mut is_instantiated = false;
    for (_, attr) in node.attrs.iter() {
        attr.for_each_function(&mut |function| {
            is_instantiated |= !module.functions.contains_key(&function.name)
                || function.attrs.iter().any(|(name, _)| !name.starts_with('_'));
        });
    }
    module.functions.contains_key(&node.op)
        || matches!(op, "PartitionedCall" | "If" | "Case" | "While") && !is_instantiated
}

/// Whether a node hands values on, or shows them, without computing.
pub(super) fn is_plumbing(node: &Node) -> bool {
    node.is_control_flow() && !node.op.starts_with("Ref")
        || matches!(node.op.as_str(), "Assert" | "FakeParam" | "IdentityN" | "Print")
}

/// Whether a node works on a list, an array, a stack or an optional, all of which end with the call.
pub(super) fn is_container(node: &Node) -> bool {
    let prefixes = ["TensorList", "EmptyTensorList", "TensorArray", "Stack", "Optional"];
    prefixes.iter().any(|prefix| node.op.starts_with(prefix)) && ops::signature(&node.op).is_some()
}

/// Whether a node carries a value around a dataflow loop, where no cast may come between.
pub(super) fn is_loop_state(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    let takes = |test: fn(&Node) -> bool| node.operands.iter().any(|value| test(&graph[value.node]));
    node.is_back_edge()
        || node.op == "Exit"
        || node.is_enter() && ops::attr(node, "is_constant") != Some(&true.into())
        || node.is_merge() && takes(Node::is_back_edge)
        || node.is_switch() && takes(|node| node.op == "LoopCond")
}
