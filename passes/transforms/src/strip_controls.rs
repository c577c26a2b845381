use regraft_pass::prelude::*;

/// Removes control edges, so that assertions and logging no longer run, and `dce` can remove them.
///
/// An edge stays if results depend on it: if it comes from within a branch or a loop, or orders a write to state with
/// another use of state. So do the edges into a target or an initializer, which are what that runs.
/// `prune-controls` removes only those that order nothing at all.
#[derive(Deserialize, Describe)]
struct StripControls;

inventory::submit! { PassInfo::module::<StripControls>("strip-controls") }

/// What has run by the time that a node has.
#[derive(Clone, Copy, Default)]
struct Past {
    /// How many `Switch` and `Enter` nodes are not yet closed.
    depth: usize,
    uses_state: bool,
    writes: bool,
}

impl Pass for StripControls {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.edit_all(|editor| {
            let graph = editor.graph();
            let waiting = graph.nodes().filter(|(_, node)| !node.controls.is_empty());
            let waiting: Vec<_> = waiting.map(|(id, _)| id).collect();
            if waiting.is_empty() {
                return Ok(());
            }
            let pasts = pasts(graph, editor.module())?;
            let has_writes = pasts.iter().any(|past| past.writes);
            let is_needed = |control: &NodeId| {
                let past = pasts[control.index()];
                past.depth > 0 || past.uses_state && has_writes
            };
            for id in waiting {
                if editor.graph().get(id).is_none() {
                    continue;
                }
                editor.rewrite(id, |patch| {
                    let node = patch.root_node();
                    (!node.results.is_empty() || !patch.graph().is_pinned(id))
                        .or_skip("callers run it for them")?;
                    (!node.controls.iter().all(is_needed))
                        .or_skip("they place it in a branch or a loop, or order the uses of state")?;
                    patch.order_by_hand();
                    patch.node_mut(id).controls.retain(|control| is_needed(control));
                    Ok(())
                })?;
            }
            Ok(())
        })
    }
}

fn pasts(graph: &Graph, module: &Module) -> Result<Vec<Past>> {
    let mut pasts = vec![Past::default(); graph.id_bound()];
    for id in graph.topological_order()? {
        let node = &graph[id];
        let writes = ops::effects(module, node).writes;
        let touches = |value: &Value| graph.ty(*value).is_ref || graph.ty(*value).dtype == DType::Resource;
        let own = Past { depth: 0, uses_state: writes || node.operands.iter().any(touches), writes };
        let mut past = node.predecessors().map(|earlier| pasts[earlier.index()]).fold(own, |a, b| Past {
            depth: a.depth.max(b.depth),
            uses_state: a.uses_state || b.uses_state,
            writes: a.writes || b.writes,
        });
        past.depth = match node.op.as_str() {
            _ if node.is_switch() || node.is_enter() => past.depth + 1,
            // It closes its loop's `Enter` and `Switch`.
            "Exit" | "RefExit" => past.depth.saturating_sub(2),
            _ if node.is_merge() && !node.predecessors().any(|earlier| graph[earlier].is_back_edge()) => {
                past.depth.saturating_sub(1)
            }
            _ => past.depth,
        };
        pasts[id.index()] = past;
    }
    Ok(pasts)
}
