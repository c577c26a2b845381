//! Which variables keep the shape that they declare. An assignment that does not validate may change it.

use regraft_ir::{Graph, Module, Name, Node, NodeId, Type, Value};
use regraft_tensor::{DType, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::attr;

pub(super) struct Variables {
    /// The nodes that take a reference or a resource handle.
    users: Vec<NodeId>,
    /// By shared name. `None` once no variable is trusted.
    resized: Option<FxHashSet<Name>>,
}

impl Variables {
    pub(super) fn new(graph: &Graph) -> Variables {
        let uses_state = |node: &Node| node.operands.iter().any(|&value| is_state(graph.ty(value)));
        // A body's variables may be shared with graphs that are not in sight.
        let resized = (!graph.is_body()).then(FxHashSet::default);
        Variables {
            users: graph.nodes().filter(|(_, node)| uses_state(node)).map(|(id, _)| id).collect(),
            resized,
        }
    }

    pub(super) fn trust_none(&mut self) {
        self.resized = None;
    }

    /// What is believed of the result of a node that defines a variable.
    pub(super) fn ty(&self, node: &Node) -> Type {
        let trusted = self.resized.as_ref().is_some_and(|resized| !resized.contains(&shared_name(node)));
        let declared = attr(node, "shape").and_then(|shape| shape.to::<Shape>()).filter(|_| trusted);
        // The first `Variable` op could not tell a scalar from an unknown shape.
        let shape =
            declared.filter(|shape| node.op != "Variable" || shape.rank() != Some(0)).unwrap_or_default();
        let contents =
            Type::new(attr(node, "dtype").and_then(|dtype| dtype.to()).unwrap_or(DType::Unknown), shape);
        match node.op.as_str() {
            "VarHandleOp" => {
                Type { held: Some([contents].into()), ..Type::new(DType::Resource, Shape::scalar()) }
            }
            _ => contents,
        }
    }

    /// Stops trusting the variables that the graph, as now typed, may resize; returns whether there were any.
    pub(super) fn review(&mut self, graph: &Graph, resizers: &FxHashSet<Name>) -> bool {
        let Some(resized) = &mut self.resized else { return false };
        let state_of =
            |id: NodeId| graph[id].operands.iter().copied().filter(|&value| is_state(graph.ty(value)));
        let may_resize = |id: &NodeId| match assignment(graph, &graph[*id]) {
            Some((target, value)) => !keeps_shape(graph.ty(target), graph.ty(value)),
            None => calls_any(&graph[*id], resizers),
        };
        let mut pending: Vec<_> = self.users.iter().copied().filter(may_resize).flat_map(state_of).collect();
        let (mut seen, before) = (FxHashSet::default(), resized.len());
        while let Some(Value { node: id, .. }) = pending.pop() {
            if seen.insert(id) {
                let node = &graph[id];
                resized.extend(node.operands.is_empty().then(|| shared_name(node)));
                pending.extend(state_of(id));
            }
        }
        resized.len() > before
    }
}

/// The functions that make an unchecked assignment, and those that call them.
pub(super) fn resizing_functions(module: &Module) -> FxHashSet<Name> {
    let (mut callers, mut pending) = (FxHashMap::<&Name, Vec<&Name>>::default(), Vec::new());
    for (name, function) in &module.functions {
        for (_, node) in function.body.nodes() {
            pending.extend(assignment(&function.body, node).map(|_| name));
            module.callees(node).into_iter().for_each(|callee| callers.entry(callee).or_default().push(name));
        }
    }
    let mut resizers = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if resizers.insert(name.clone()) {
            pending.extend(callers.get(name).into_iter().flatten());
        }
    }
    resizers
}

fn is_state(ty: &Type) -> bool {
    ty.is_ref || ty.dtype == DType::Resource
}

fn shared_name(node: &Node) -> Name {
    let shared = node.attrs.get("shared_name").and_then(|name| name.to::<&str>());
    shared.filter(|name| !name.is_empty()).map_or_else(|| node.name.clone(), Name::from)
}

/// The target and value of an assignment that takes any shape. Restoring a variable is taken to keep its shape.
fn assignment(graph: &Graph, node: &Node) -> Option<(Value, Value)> {
    let ("Assign" | "AssignVariableOp", &[target, value]) = (node.op.as_str(), &node.operands[..]) else {
        return None;
    };
    let source = match &graph[value.node] {
        Node { op, operands, .. } if op == "Identity" && operands.len() == 1 => &graph[operands[0].node],
        source => source,
    };
    let restores = node.op == "AssignVariableOp" && source.op == "RestoreV2";
    let validates = attr(node, "validate_shape").and_then(|flag| flag.to()) == Some(true);
    (!restores && !validates).then_some((target, value))
}

/// Whether a value provably has the shape that is believed of a variable.
fn keeps_shape(variable: &Type, value: &Type) -> bool {
    match variable.held.as_deref() {
        Some([contents]) => contents.shape.join(&value.shape) == contents.shape,
        // The handle has lost track of its variable, of which more may be believed.
        _ if !variable.is_ref => false,
        _ => variable.shape.to_known().is_some() && variable.shape == value.shape,
    }
}

fn calls_any(node: &Node, functions: &FxHashSet<Name>) -> bool {
    let mut found = functions.contains(&node.op);
    node.attrs
        .iter()
        .for_each(|(_, attr)| attr.for_each_function(&mut |f| found |= functions.contains(&f.name)));
    found
}
