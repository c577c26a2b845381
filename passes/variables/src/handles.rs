//! Which handle names which variable, and what is done with it. A reference counts as a handle.

use regraft_pass::prelude::*;

/// The main graph's variables, in the order of their nodes.
pub(crate) struct Variables(pub(crate) Vec<Variable>);

/// One variable, and every node that its handle reaches.
pub(crate) struct Variable {
    /// The name of the first node that defines it.
    pub(crate) name: Name,
    /// Each node comes after the one that gave it the handle.
    pub(crate) accesses: Vec<(NodeId, Access)>,
}

/// What a node does with a variable's handle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Makes it. Several nodes may, under one shared name.
    Define,
    /// Passes it on, as each of its results.
    Forward,
    /// Takes a reference as the value behind it.
    Dereference,
    /// Reads through it, with an op that is made for that.
    Read,
    /// Changes the variable.
    Write,
    /// Takes it where this analysis does not follow: into a call, around a loop or to an unknown op.
    Escape,
}

impl Analysis for Variables {
    fn compute(cx: &Context<'_>) -> Result<Variables> {
        let module = cx.module();
        let (mut variables, mut positions) = (Vec::new(), FxHashMap::default());
        for (id, node) in module.main.nodes().filter(|(_, node)| is_variable(node)) {
            let position = *positions.entry(state_name(node)).or_insert_with(|| {
                variables.push(Variable { name: node.name.clone(), accesses: Vec::new() });
                variables.len() - 1
            });
            follow(module, id, &mut variables[position].accesses);
        }
        Ok(Variables(variables))
    }
}

fn follow(module: &Module, definition: NodeId, accesses: &mut Vec<(NodeId, Access)>) {
    accesses.push((definition, Access::Define));
    // A forwarding node takes one handle, so no node is reached twice.
    let mut holders = vec![definition];
    while let Some(holder) = holders.pop() {
        for edge in module.main.uses(holder) {
            let Edge::Operand(position) = edge.edge else { continue };
            let access = classify(module, &module.main[edge.user], position as usize);
            accesses.push((edge.user, access));
            holders.extend((access == Access::Forward).then_some(edge.user));
        }
    }
}

fn classify(module: &Module, node: &Node, position: usize) -> Access {
    let op = node.op.as_str();
    if module.main.ty(node.operands[position]).is_ref {
        let operand = ops::signature(op).and_then(|signature| signature.operand_at(&node.attrs, position));
        return match (operand.map(|(operand, _)| operand.is_ref), op) {
            (Some(false), _) => Access::Dereference,
            (None, _) if module.functions.contains_key(op) => Access::Dereference,
            (_, "RefIdentity" | "RefSwitch" | "RefEnter") => Access::Forward,
            (_, "IsVariableInitialized") => Access::Read,
            (None, _) | (_, "RefMerge" | "RefNextIteration" | "RefExit" | "RefSelect") => Access::Escape,
            (Some(true), _) => Access::Write,
        };
    }
    match (op, position) {
        ("Identity" | "Switch" | "Enter", 0) => Access::Forward,
        (
            "ReadVariableOp" | "ResourceGather" | "ResourceGatherNd" | "VariableShape" | "VarIsInitializedOp",
            0,
        ) => Access::Read,
        _ if op.starts_with("Assign") || op.starts_with("Resource") || op == "DestroyResourceOp" => {
            Access::Write
        }
        _ => Access::Escape,
    }
}
