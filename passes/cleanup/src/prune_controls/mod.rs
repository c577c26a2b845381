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
/// its users where that makes no more of them. A function no longer has to run nodes that only compute.
///
/// Assertions, writes and reads still run, in their order. A computation that only a control edge needed does not
/// run any more, and so cannot fail.
#[derive(Deserialize, Describe)]
struct PruneControls;

inventory::submit! { PassInfo::module::<PruneControls>("prune-controls") }

/// New control inputs for some nodes. Each entry is right whether or not the others are applied.
type Plan = Vec<(NodeId, Vec<NodeId>)>;

/// Plans for the nodes that it is given, which are all that have control inputs and may change.
type Step = fn(&Editor<'_>, &[NodeId]) -> Result<Plan>;

impl Pass for PruneControls {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        release_idle_targets(cx)?;
        cx.edit_all(|editor| {
            let steps: [Step; 3] = [forward, implied::plan, relays::plan];
            let (mut waiting, mut idle_steps) = (waiting_nodes(editor.graph()), 0);
            for step in steps.iter().cycle().take(steps.len() * MAX_ROUNDS) {
                waiting.retain(|&id| editor.graph().get(id).is_some_and(|node| !node.controls.is_empty()));
                if waiting.is_empty() || idle_steps == steps.len() {
                    break;
                }
                let plan = step(editor, &waiting)?;
                idle_steps = if apply(editor, plan)? { 0 } else { idle_steps + 1 };
            }
            Ok(())
        })
    }
}

/// A function lists its reads among the nodes that it must run, and still does once they have been frozen.
fn release_idle_targets(cx: &mut Context<'_>) -> Result<()> {
    let functions = cx.module().functions.iter().filter(|(_, it)| !it.body.interface().targets.is_empty());
    for name in functions.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        let trimmed = cx.edit(Some(&name), |editor| {
            let (body, mut interface) = (editor.graph(), editor.graph().interface().clone());
            let carriers = Carriers::of(body, editor.module(), interface.targets.iter().map(|it| it.node))?;
            interface
                .targets
                .retain(|it| carriers.of_node(it.node).is_some() || !editor.is_in_scope(it.node));
            Ok((interface != *body.interface()).then_some(interface))
        })?;
        if let Some(interface) = trimmed {
            cx.module_mut().functions.entry(name).and_modify(|it| it.body.set_interface(interface));
        }
    }
    Ok(())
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
fn forward(editor: &Editor<'_>, waiting: &[NodeId]) -> Result<Plan> {
    let graph = editor.graph();
    let controls = |id: NodeId| graph[id].controls.iter().copied();
    let carriers = Carriers::of(graph, editor.module(), waiting.iter().flat_map(|&id| controls(id)))?;
    let moved = |id: NodeId| controls(id).filter_map(|control| carriers.of_node(control)).collect();
    Ok(waiting.iter().map(|&id| (id, moved(id))).collect())
}
