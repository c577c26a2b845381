use regraft_pass::prelude::*;

/// Decides each `Switch` whose predicate is a constant, and removes the branch that is never taken.
///
/// A graph is left as it is if that would remove an input or an output, or change which operand a `Merge`
/// reports. A notice then names the node.
#[derive(Deserialize, Describe)]
struct FoldBranches;

inventory::submit! { PassInfo::module::<FoldBranches>("fold-branches") }

impl Pass for FoldBranches {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.edit_all(|editor| {
            if !editor.graph().ops().any(|op| op.ends_with("Switch")) {
                return Ok(());
            }
            let branches = Branches::of(editor)?;
            let Some((id, reason)) = branches.obstacle(editor.graph()) else { return branches.fold(editor) };
            editor.notice(format!("no branch is folded, because of `{}`: {reason}", editor.graph()[id].name));
            editor.rewrite(id, |_| skip(reason)).map(drop)
        })
    }
}

/// What the constant predicates of one graph imply.
#[derive(Default)]
struct Branches {
    /// The one live result of each decided `Switch`.
    taken: FxHashMap<NodeId, u32>,
    /// The nodes that never run.
    dead: FxHashSet<NodeId>,
    /// The live nodes that have dead inputs, in order.
    joins: Vec<NodeId>,
}

impl Branches {
    fn of(editor: &Editor<'_>) -> Result<Branches> {
        let (order, constants) =
            (editor.analysis::<analysis::Order>()?, editor.analysis::<analysis::Constants>()?);
        let (graph, mut branches) = (editor.graph(), Branches::default());
        for &id in order.nodes() {
            let node = &graph[id];
            if branches.never_runs(graph, node) {
                branches.dead.insert(id);
                continue;
            }
            if let ("Switch" | "RefSwitch", &[_, predicate]) = (node.op.as_str(), &node.operands[..])
                && !graph.is_pinned(id)
                && let Some(predicate) = constants.get(graph, predicate).filter(|tensor| tensor.rank() == 0)
                && let Ok(truth) = predicate.values::<bool>()
            {
                branches.taken.insert(id, truth[0].into());
            }
        }
        let is_join = |id: &NodeId| !branches.dead.contains(id) && branches.has_dead_input(&graph[*id]);
        branches.joins = order.nodes().iter().copied().filter(is_join).collect();
        Ok(branches)
    }

    fn is_dead(&self, value: Value) -> bool {
        self.dead.contains(&value.node) || self.taken.get(&value.node).is_some_and(|&port| port != value.port)
    }

    fn has_dead_input(&self, node: &Node) -> bool {
        node.operands.iter().any(|&value| self.is_dead(value))
            || node.controls.iter().any(|id| self.dead.contains(id))
    }

    fn never_runs(&self, graph: &Graph, node: &Node) -> bool {
        if node.is_merge() {
            node.operands.iter().all(|&value| self.is_dead(value) || graph[value.node].is_back_edge())
        } else {
            node.op != "ControlTrigger" && self.has_dead_input(node)
        }
    }

    fn obstacle(&self, graph: &Graph) -> Option<(NodeId, &'static str)> {
        if let Some(id) = graph.interface().nodes().find(|id| self.dead.contains(id)) {
            return Some((id, "callers name it, but it is in a branch that is never taken"));
        }
        self.joins.iter().filter(|&&id| graph[id].is_merge()).find_map(|&id| {
            if graph[id].operands.iter().any(|value| graph[value.node].is_back_edge()) {
                return Some((id, "only a part of its loop would be left"));
            }
            graph.is_used(id.result(1)).then_some((id, "the index of its live operand is used"))
        })
    }

    fn fold(self, editor: &mut Editor<'_>) -> Result<()> {
        // Each rewrite also removes what only its root needed, which may be a later one's root.
        for &id in &self.joins {
            if editor.graph().get(id).is_some() {
                editor.rewrite(id, |patch| self.drop_dead_inputs(patch))?;
            }
        }
        editor.retain(|id| !self.dead.contains(&id))?;
        for &id in editor.analysis::<analysis::Order>()?.nodes() {
            if let Some(&port) = self.taken.get(&id).filter(|_| editor.graph().get(id).is_some()) {
                editor.rewrite(id, |patch| pass_through(port, patch))?;
            }
        }
        Ok(())
    }

    fn drop_dead_inputs(&self, patch: &mut Patch<'_>) -> Outcome {
        let mut node = patch.root_node().clone();
        node.operands.retain(|value| !self.is_dead(*value));
        node.controls.retain(|control| !self.dead.contains(control));
        // A Merge runs even if a control input is dead, which an Identity would not.
        if let ("Merge", &[only], []) =
            (node.op.as_str(), &node.operands[..], &patch.root_node().controls[..])
        {
            return patch.replace_with_value(only);
        }
        if node.is_merge() {
            node.attrs.insert("N", node.operands.len() as i64);
        }
        let root = patch.root();
        *patch.node_mut(root) = node;
        Ok(())
    }
}

fn pass_through(port: u32, patch: &mut Patch<'_>) -> Outcome {
    let switch = patch.root_node();
    let op = if switch.op == "RefSwitch" { "RefIdentity" } else { "Identity" };
    let data = patch.add(Node::new(op, [switch.operands[0]])).result(0);
    patch.replace((0..=port).map(|_| data));
    Ok(())
}
