use std::hash::{Hash, Hasher};

use regraft_pass::prelude::*;

/// Merges nodes that compute the same thing.
///
/// Two nodes are the same if their op, operands, control inputs, device and attributes are. Constants
/// are compared bit by bit, so `0.0` and `-0.0` stay apart. Nodes that draw random numbers, touch state
/// or take part in control flow are never merged, and inputs and outputs keep their own nodes.
#[derive(Deserialize, Describe)]
struct Cse;

inventory::submit! { PassInfo::module::<Cse>("cse") }

impl Pass for Cse {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if updates_in_place(cx) {
            return Ok(());
        }
        cx.edit_all(|editor| {
            // Operands are merged before their users are compared, so one sweep finds everything.
            let mut earlier = FxHashMap::<u64, NodeId>::default();
            earlier.reserve(editor.graph().len());
            for &id in editor.analysis::<analysis::Order>()?.nodes() {
                let graph = editor.graph();
                let Some(node) = graph.get(id).filter(|_| is_pure(graph, id)) else { continue };
                // A node whose key is taken by another has the next one.
                let mut key = fingerprint(node);
                let twin = loop {
                    let found = *earlier.entry(key).or_insert(id);
                    if found == id || graph.get(found).is_some_and(|twin| are_same(twin, node)) {
                        break found;
                    }
                    key = key.wrapping_add(1);
                };
                if twin == id {
                    continue;
                }
                editor.rewrite(id, |patch| {
                    (!patch.graph().is_pinned(id)).or_skip("callers know it by name")?;
                    (!is_default(patch.graph(), id)).or_skip("it is an input's default")?;
                    let count = patch.root_node().results.len();
                    patch.replace((0..count).map(|port| twin.result(port)));
                    Ok(())
                })?;
            }
            Ok(())
        })
    }
}

/// Callers fetch a default by its name, as they do the first state that `state-to-io` leaves.
fn is_default(graph: &Graph, id: NodeId) -> bool {
    let mut users = graph.uses(id).iter().map(|edge| edge.user);
    users.any(|user| graph[user].op == "PlaceholderWithDefault" && graph.is_fed(user.result(0)))
}

fn fingerprint(node: &Node) -> u64 {
    let mut hasher = FxHasher::default();
    (&node.op, &node.operands, &node.device, controls(node)).hash(&mut hasher);
    attrs(node).for_each(|attr| attr.hash(&mut hasher));
    hasher.finish()
}

fn are_same(a: &Node, b: &Node) -> bool {
    (&a.op, &a.operands, &a.device) == (&b.op, &b.operands, &b.device)
        && controls(a) == controls(b)
        && attrs(a).eq(attrs(b))
}

fn controls(node: &Node) -> Vec<NodeId> {
    let mut controls = node.controls.to_vec();
    controls.sort_unstable();
    controls.dedup();
    controls
}

/// All but the annotations that have no bearing on the result.
fn attrs(node: &Node) -> impl Iterator<Item = (&Name, &Attr)> {
    node.attrs.iter().filter(|(name, _)| !matches!(name.as_str(), "_class" | "_output_shapes"))
}
