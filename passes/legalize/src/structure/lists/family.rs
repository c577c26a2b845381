//! Finds the nodes that pass one list or optional among them, and the form that can stand for it.

use std::ops::Range;

use regraft_pass::prelude::*;

/// What a node does with a list or an optional.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Makes,
    Changes,
    Reads,
    /// It changes the list, and gives an element as its second result.
    Pops,
    Forwards,
}

impl Role {
    pub(super) fn of(node: &Node) -> Option<Role> {
        Some(match node.op.strip_prefix("TensorList").unwrap_or(&node.op) {
            "Identity" | "StopGradient" | "Snapshot" | "Switch" | "Merge" | "Enter" | "Exit"
            | "NextIteration" => Role::Forwards,
            "EmptyTensorList" | "OptionalFromValue" | "OptionalNone" => Role::Makes,
            "OptionalHasValue" | "OptionalGetValue" => Role::Reads,
            _ if !node.op.starts_with("TensorList") => return None,
            "Reserve" | "FromTensor" | "Scatter" | "ScatterV2" | "Split" => Role::Makes,
            "SetItem" | "PushBack" | "Resize" | "ScatterIntoExistingList" | "ConcatLists" => Role::Changes,
            "GetItem" | "Stack" | "Gather" | "Concat" | "ConcatV2" | "Length" | "ElementShape" => Role::Reads,
            "PopBack" => Role::Pops,
            _ => return None,
        })
    }
}

/// The operands that are the list itself, and not its elements.
pub(super) fn own_operands(node: &Node) -> Range<usize> {
    match Role::of(node) {
        None | Some(Role::Makes) => 0..0,
        _ if node.is_merge() || node.op == "TensorListConcatLists" => 0..node.operands.len(),
        _ => 0..1,
    }
}

/// Likewise the results.
pub(super) fn own_results(node: &Node) -> Range<usize> {
    match Role::of(node) {
        None | Some(Role::Reads) => 0..0,
        _ if node.is_switch() => 0..2,
        _ => 0..1,
    }
}

/// The plain tensors that stand for each value of a family.
#[derive(Clone, PartialEq)]
pub(super) enum Form {
    /// Nothing reads it, so one flag keeps its place in branches, loops and control edges.
    Unread,
    /// Nothing changes it, so it stays the tensor that it was made from.
    Whole,
    /// Any other list, with its element type: see [`Table`](super::table::Table).
    Table(DType),
    /// Whether it has a value, then the components of these types.
    Optional(Vec<DType>),
}

/// Nodes that must all change to one form together.
#[derive(Default)]
pub(super) struct Family {
    pub(super) members: Vec<NodeId>,
    /// The nodes that put it into another list or optional.
    pub(super) stores: Vec<NodeId>,
    /// Where it comes from or goes, if that cannot be followed.
    pub(super) escape: Option<String>,
}

impl Family {
    /// All that have an op for lists or optionals, in the graph's order.
    pub(super) fn all(graph: &Graph) -> Vec<Family> {
        let mut seen = FxHashSet::default();
        let seeds =
            graph.nodes().filter(|(_, node)| Role::of(node).is_some_and(|role| role != Role::Forwards));
        seeds.flat_map(|(id, _)| seen.insert(id).then(|| Family::around(graph, id, &mut seen))).collect()
    }

    fn around(graph: &Graph, seed: NodeId, seen: &mut FxHashSet<NodeId>) -> Family {
        let (mut family, mut pending) = (Family::default(), vec![seed]);
        while let Some(id) = pending.pop() {
            let node = &graph[id];
            family.members.push(id);
            if graph.is_pinned(id) && Role::of(node) != Some(Role::Reads) {
                family.escape = Some(format!("callers name `{}`", node.name));
            }
            for value in node.operands.iter().take(own_operands(node).end) {
                if own_results(&graph[value.node]).contains(&(value.port as usize)) {
                    pending.extend(seen.insert(value.node).then_some(value.node));
                } else {
                    family.escape = Some(format!("it comes from `{}`", graph[value.node].name));
                }
            }
            for edge in graph.uses(id) {
                let (Edge::Operand(position), Some(value)) = (edge.edge, graph.used_value(edge)) else {
                    continue;
                };
                let user = &graph[edge.user];
                if !own_results(node).contains(&(value.port as usize)) {
                    continue;
                } else if own_operands(user).contains(&(position as usize)) {
                    pending.extend(seen.insert(edge.user).then_some(edge.user));
                } else if matches!(Role::of(user), Some(Role::Makes | Role::Changes)) {
                    family.stores.push(edge.user);
                } else {
                    family.escape = Some(format!("it goes to `{}`", user.name));
                }
            }
        }
        family
    }

    pub(super) fn has_reader(&self, graph: &Graph) -> bool {
        self.members.iter().any(|&id| matches!(Role::of(&graph[id]), Some(Role::Reads | Role::Pops)))
    }

    /// The form of a family that is read. `is_stored` says whether a list or optional that holds it is read.
    pub(super) fn form(&self, graph: &Graph, is_stored: bool) -> Outcome<Form> {
        if let Some(escape) = &self.escape {
            return skip(escape.clone());
        }
        (!is_stored).or_skip("it is put in another list or optional that is read")?;
        let nodes = self.members.iter().map(|&id| &graph[id]);
        let nodes: Vec<_> = nodes.filter(|node| Role::of(node) != Some(Role::Forwards)).collect();
        let is_optional = nodes[0].op.starts_with("Optional");
        let mut stated = nodes.iter().filter_map(|node| {
            let list = ["Toutput_types", "output_types"].iter().find_map(|name| node.attrs.get(name)?.to());
            list.or_else(|| Some(vec![node.attrs.get("element_dtype")?.to::<DType>()?]))
        });
        let dtypes = stated.next().unwrap_or_default();
        let agree = stated.all(|other| other == dtypes)
            && nodes.iter().all(|node| node.op.starts_with("Optional") == is_optional);
        agree.or_skip("its ops disagree on what it holds")?;
        (!dtypes.iter().any(|dtype| dtype.is_handle())).or_skip("it holds lists or other handles")?;
        let leaves_whole = |node: &&Node| {
            let op = node.op.trim_start_matches("TensorList");
            matches!(op, "FromTensor" | "GetItem" | "Gather" | "Stack" | "Length")
        };
        match dtypes[..] {
            _ if is_optional => Ok(Form::Optional(dtypes)),
            _ if nodes.iter().all(leaves_whole) => Ok(Form::Whole),
            [dtype] => Ok(Form::Table(dtype)),
            _ => skip("its element type is not known"),
        }
    }
}
