mod implied;
mod relays;

use regraft_pass::prelude::*;

use crate::carried::Carriers;

/// One step opens the way for another, and real graphs are done after two or three rounds.
const MAX_ROUNDS: usize = 16;

/// Removes control edges that order nothing, and the nodes that only relay them.
///
/// An edge goes if a nearby path of other edges implies it. No path counts that leads through a `Merge`, a
/// `ControlTrigger`, a call, a fed value or the border of a loop. An edge from a node that only computes goes too,
/// or moves to the effect, the read, the branch or the loop that this node follows. A `NoOp` hands its edges to
/// its users where that makes no more of them.
///
/// Assertions, writes and reads still run, in their order. A computation that only a control edge needed does not
/// run any more, and so cannot fail.
#[derive(Deserialize, Describe)]
struct PruneControls;

inventory::submit! { PassInfo::module::<PruneControls>("prune-controls") }

/// New control inputs for some nodes. Each entry is right whether or not the others are applied.
type Plan = Vec<(NodeId, Vec<NodeId>)>;

/// Plans for the nodes that it is given, which are all that have control inputs and may change.
type Step = fn(&Graph, &[NodeId]) -> Result<Plan>;

impl Pass for PruneControls {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.edit_all(|editor| {
            let steps: [Step; 3] = [forward, implied::plan, relays::plan];
            let (mut waiting, mut idle_steps) = (waiting_nodes(editor.graph()), 0);
            for step in steps.iter().cycle().take(steps.len() * MAX_ROUNDS) {
                waiting.retain(|&id| editor.graph().get(id).is_some_and(|node| !node.controls.is_empty()));
                if waiting.is_empty() || idle_steps == steps.len() {
                    break;
                }
                let plan = step(editor.graph(), &waiting)?;
                idle_steps = if apply(editor, plan)? { 0 } else { idle_steps + 1 };
            }
            Ok(())
        })
    }
}

/// Leaves out groups such as `init`, which no output needs and callers may run by name.
fn waiting_nodes(graph: &Graph) -> Vec<NodeId> {
    let waiting = graph.nodes().filter(|(_, node)| !node.controls.is_empty());
    let mut waiting: Vec<_> = waiting.map(|(id, _)| id).collect();
    if !graph.is_body() && waiting.iter().any(|&id| graph[id].op == "NoOp") {
        let needed = graph.needed_by(graph.interface().nodes());
        waiting.retain(|&id| needed[id.index()] || graph[id].op != "NoOp");
    }
    waiting
}

fn apply(editor: &mut Editor<'_>, plan: Plan) -> Result<bool> {
    let mut has_changed = false;
    for (id, mut controls) in plan {
        let mut seen = FxHashSet::default();
        controls.retain(|&control| seen.insert(control));
        if editor.graph().get(id).is_some_and(|node| node.controls[..] != controls[..]) {
            let change = editor.rewrite(id, |patch| {
                patch.order_by_hand();
                patch.node_mut(id).controls = controls.into();
                Ok(())
            })?;
            has_changed |= change.is_some();
        }
    }
    Ok(has_changed)
}

/// Moves each edge to the node that carries its meaning.
fn forward(graph: &Graph, waiting: &[NodeId]) -> Result<Plan> {
    let controls = |id: NodeId| graph[id].controls.iter().copied();
    let carriers = Carriers::of(graph, waiting.iter().flat_map(|&id| controls(id)))?;
    let moved = |id: NodeId| controls(id).filter_map(|control| carriers.of_node(control)).collect();
    Ok(waiting.iter().map(|&id| (id, moved(id))).collect())
}
