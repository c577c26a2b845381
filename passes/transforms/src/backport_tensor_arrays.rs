use regraft_pass::prelude::*;

use crate::edit::redirect;

/// Turns the `TensorArray` ops of version 3 into those of version 2, for runtimes from before TensorFlow 1.0.
///
/// An array's handle becomes a string, in its branches and loops too. An array stays if its handle is fetched, or
/// reaches a function or any other op. TensorFlow refuses the old ops in a graph of version 26 or later, so the
/// graph then declares 25.
#[derive(Deserialize, Describe)]
struct BackportTensorArrays;

inventory::submit! { PassInfo::module::<BackportTensorArrays>("backport-tensor-arrays") }

/// The last GraphDef version in which version 2 of the ops is allowed.
const LAST_VERSION: i32 = 25;

impl Pass for BackportTensorArrays {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut has_changed = false;
        cx.edit_all(|editor| {
            for array in editor.graph().nodes_of(|op| op == "TensorArrayV3").collect::<Vec<_>>() {
                has_changed |= backport(editor, array)?;
            }
            Ok(())
        })?;
        if has_changed && cx.module().producer() > LAST_VERSION {
            cx.module_mut().versions.get_or_insert_default().producer = LAST_VERSION;
        }
        Ok(())
    }
}

fn backport(editor: &mut Editor<'_>, array: NodeId) -> Result<bool> {
    let members = match reach(editor.graph(), array) {
        Ok(members) => members,
        Err(reason) => return editor.rewrite(array, |_| Err(reason)).map(|_| false),
    };
    for &id in &members {
        if has_handle_and_flow(&editor.graph()[id]) {
            replace_flow(editor, id)?;
        }
    }
    let change = editor.rewrite(array, |patch| {
        members.iter().for_each(|&id| to_version_2(patch.node_mut(id)));
        Ok(())
    })?;
    Ok(change.is_some())
}

fn has_handle_and_flow(node: &Node) -> bool {
    matches!(node.op.as_str(), "TensorArrayV3" | "TensorArrayGradV3")
}

fn passes_on(node: &Node) -> bool {
    matches!(node.op.as_str(), "Enter" | "Identity" | "Switch")
}

/// The array, and all the nodes that take its handle.
fn reach(graph: &Graph, array: NodeId) -> Outcome<Vec<NodeId>> {
    let (mut members, mut pending) = (Vec::new(), vec![array]);
    while let Some(id) = pending.pop() {
        let node = &graph[id];
        members.push(id);
        if passes_on(node) || has_handle_and_flow(node) {
            (!graph.is_pinned(id)).or_skip("callers feed or fetch it")?;
            let handles = node.results.iter().enumerate().filter(|(_, ty)| ty.dtype == DType::Resource);
            pending.extend(handles.flat_map(|(port, _)| graph.users(id.result(port))));
        } else if !(node.op.starts_with("TensorArray") && node.op.ends_with("V3")) {
            return skip(format!("its handle reaches the `{}` `{}`", node.op, node.name));
        }
    }
    Ok(members)
}

/// Version 2 gives no flow. Any float does, as long as it comes after the node.
fn replace_flow(editor: &mut Editor<'_>, id: NodeId) -> Result<()> {
    let users: Vec<_> = editor.graph().users(id.result(1)).collect();
    if users.is_empty() {
        return Ok(());
    }
    let change = editor.rewrite(id, |patch| {
        let name = format!("{}/flow", patch.root_node().name);
        patch.add(Node {
            controls: [id].into_iter().collect(),
            ..Node::constant(Tensor::scalar(0f32)).named(name)
        });
        Ok(())
    })?;
    change.map_or(Ok(()), |change| redirect(editor, users, id.result(1), change.added[0].result(0)))
}

fn to_version_2(node: &mut Node) {
    if has_handle_and_flow(node) {
        node.results.truncate(1);
        node.attrs.retain(|name, _| !matches!(name.as_str(), "identical_element_shapes" | "_output_shapes"));
        node.results[0] = Type::of(DType::String);
    }
    if passes_on(node) {
        node.attrs.insert("T", DType::String);
        node.results.fill(Type::of(DType::String));
    } else {
        node.op = node.op.replace("V3", "V2").into();
    }
}
