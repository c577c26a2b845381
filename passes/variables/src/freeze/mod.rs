mod refusals;

use regraft_pass::prelude::*;

use crate::handles::{Access, Variable, Variables};

/// Replaces variables with constants that hold their values from the checkpoint.
///
/// It takes reference and resource variables, also where they are read inside `Switch` branches and `Enter`
/// loops. What else uses them goes: the saver, the optimizer and the initializers.
///
/// It refuses, naming the variable, if the checkpoint lacks a value that is needed, if a call or an initializer
/// writes to the variable, or if its handle is passed to a function or to an unknown op.
#[derive(Deserialize, Describe)]
struct Freeze;

inventory::submit! { PassInfo::module::<Freeze>("freeze") }

impl Pass for Freeze {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let variables = cx.analysis::<Variables>()?;
        let graph = &cx.module().main;
        let initializers = useful_initializers(graph, &variables);
        let interface = ir::Interface { initializers, kept: Vec::new(), ..graph.interface().clone() };
        let running = graph.needed_by(interface.nodes());
        refusals::check(cx.module(), &variables, &running)?;
        if variables.0.is_empty() {
            return Ok(());
        }
        let in_use =
            variables.0.iter().filter(|variable| variable.accesses.iter().any(|(id, _)| running[id.index()]));
        let values = in_use.map(|variable| Ok((variable, refusals::saved_value(cx.module(), variable)?)));
        let values = values.collect::<Result<Vec<_>>>()?;
        let obsolete = downstream_of_variables(graph);

        let module = cx.module_mut();
        module.main.set_interface(interface);
        module.saved = None;
        cx.edit(None, |editor| {
            editor.retain(|id| running[id.index()] || !obsolete[id.index()])?;
            values.iter().try_for_each(|(variable, value)| substitute(variable, value, editor))
        })
    }
}

/// The initializers, without those that only set a variable which nothing else uses.
fn useful_initializers(graph: &Graph, variables: &Variables) -> Vec<NodeId> {
    let (mut steps, mut seen) = (Vec::new(), FxHashSet::default());
    let mut groups: Vec<_> = graph.interface().initializers.iter().rev().copied().collect();
    while let Some(id) = groups.pop() {
        match graph[id].op.as_str() {
            _ if !seen.insert(id) => {}
            "NoOp" => groups.extend(graph[id].controls.iter().rev()),
            _ => steps.push(id),
        }
    }
    let assigns = |id: NodeId| matches!(graph[id].op.as_str(), "Assign" | "AssignVariableOp");
    let others = ir::Interface {
        initializers: steps.iter().copied().filter(|&id| !assigns(id)).collect(),
        kept: Vec::new(),
        ..graph.interface().clone()
    };
    let used = graph.needed_by(others.nodes());
    let unused =
        variables.0.iter().filter(|variable| !variable.accesses.iter().any(|(id, _)| used[id.index()]));
    let accesses = unused.flat_map(|variable| &variable.accesses);
    let idle: FxHashSet<_> =
        accesses.filter(|(_, access)| *access == Access::Write).map(|&(id, _)| id).collect();
    if steps.iter().any(|id| idle.contains(id)) {
        steps.into_iter().filter(|id| !idle.contains(id)).collect()
    } else {
        graph.interface().initializers.clone()
    }
}

/// By [`NodeId::index`], whether a node is a variable or depends on one.
fn downstream_of_variables(graph: &Graph) -> Vec<bool> {
    let mut reached = vec![false; graph.id_bound()];
    let mut stack: Vec<_> = graph.nodes().filter(|(_, node)| is_variable(node)).map(|(id, _)| id).collect();
    while let Some(id) = stack.pop() {
        if !std::mem::replace(&mut reached[id.index()], true) {
            stack.extend(graph.uses(id).iter().map(|edge| edge.user));
        }
    }
    reached
}

/// Sends the value along every path that the handle took. Each node is ill-typed until its turn comes.
fn substitute(variable: &Variable, value: &Tensor, editor: &mut Editor<'_>) -> Result<()> {
    for &(id, access) in &variable.accesses {
        if editor.graph().get(id).is_none() {
            continue;
        }
        editor.rewrite(id, |patch| {
            match access {
                Access::Define => {
                    let Node { op, attrs, results, .. } = Node::constant(value.clone());
                    let node = patch.node_mut(id);
                    (node.op, node.attrs, node.results, node.carried) = (op, attrs, results, None);
                }
                Access::Forward => forward(patch.node_mut(id), value.dtype()),
                Access::Read => read(patch),
                Access::Dereference | Access::Write | Access::Escape => {}
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn forward(node: &mut Node, dtype: DType) {
    node.op = node.op.trim_start_matches("Ref").into();
    // The annotations describe the handle.
    node.attrs.retain(|name, _| !name.starts_with('_'));
    node.carried = None;
    node.attrs.insert("T", dtype);
    node.results.fill(Type::of(dtype));
}

/// Replaces an op that reads through a handle with the oldest op that does the same to a tensor.
fn read(patch: &mut Patch<'_>) {
    let old = patch.root_node();
    let like = |op| Node::new(op, old.operands.iter().copied());
    let batch_dims = old.attrs.get("batch_dims").and_then(Attr::to::<i64>).unwrap_or(0);
    let new = match old.op.as_str() {
        "ReadVariableOp" => like("Identity"),
        "ResourceGather" if batch_dims == 0 => like("Gather"),
        "ResourceGather" => {
            let axis = patch.constant(Tensor::scalar(batch_dims as i32));
            Node::new("GatherV2", old.operands.iter().copied().chain([axis]))
                .with_attr("batch_dims", batch_dims)
        }
        "ResourceGatherNd" => {
            let policy = old.attrs.iter().filter(|(name, _)| *name == "bad_indices_policy");
            policy.fold(like("GatherNd"), |node, (name, value)| node.with_attr(name.clone(), value.clone()))
        }
        "VariableShape" => like("Shape").with_attr("out_type", old.results[0].dtype),
        // What is left asks whether the variable is initialized.
        _ => Node::constant(Tensor::scalar(true)),
    };
    patch.replace_with_node(new);
}
