use regraft_pass::prelude::ir::Port;
use regraft_pass::prelude::*;

use crate::nesting::{Nesting, Scope};

/// Cuts out the part of the model that lies between any tensors.
///
/// Each of `inputs` becomes a `Placeholder` with its inferred shape. That takes the node's name, or `node_1` for
/// `node:1`, and `node_0` if the node's other results are in use. The model's own inputs stay as far as the part needs them.
/// The rest goes, as in `dce`. A cut that would leave half a conditional or loop is refused.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct Extract {
    /// The tensors to feed, such as `conv1/Relu` or `split:1`.
    inputs: Vec<String>,
    /// The tensors to fetch, in place of the model's outputs and targets.
    outputs: Vec<String>,
}

inventory::submit! { PassInfo::module::<Extract>("extract") }

impl Pass for Extract {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.infer_types()?;
        let graph = &cx.module().main;
        let (mut interface, nesting) = (graph.interface().clone(), Nesting::of(graph)?);
        if !self.outputs.is_empty() {
            interface.outputs = self.outputs.iter().map(|name| graph.port(name)).collect::<Result<_>>()?;
            interface.targets.clear();
        }
        let mut cuts = Vec::new();
        for name in &self.inputs {
            // An earlier run may have made the cut, and removed the node.
            let stand_in = name.replace(':', "_");
            if interface
                .inputs
                .iter()
                .any(|port| port.key == name || port.key == stand_in && graph.resolve(name).is_err())
            {
                continue;
            }
            let port = graph.port(name)?;
            if interface.inputs.iter().all(|other| other.value != port.value) {
                cuts.push((port.value, nesting.of_value(graph, port.value) != Scope::ROOT));
                interface.inputs.push(port);
            }
        }
        if interface != *graph.interface() {
            cx.module_mut().main.set_interface(interface.clone());
            let graph = &cx.module().main;
            require_whole(graph, &cuts)?;
            let needed = graph.needed_by_call();
            let is_used = |value: Value| {
                graph.users(value).any(|user| needed[user.index()])
                    || interface.outputs.iter().any(|port| port.value == value)
            };
            if let Some(&(value, _)) = cuts.iter().find(|(value, _)| !is_used(*value)) {
                return Err(
                    refusal(graph, value, "is not on the way to any output").help("take it out of `inputs`")
                );
            }
            let inputs =
                interface.inputs.iter().filter(|port| is_used(port.value) || needed[port.value.node.index()]);
            let inputs = inputs.cloned().collect();
            cx.module_mut().main.set_interface(ir::Interface { inputs, ..interface });
        }
        cuts.into_iter().try_for_each(|(value, _)| cut(cx, value))?;
        regraft_cleanup::dce(cx)?;
        cx.infer_types()
    }
}

fn refusal(graph: &Graph, value: Value, problem: &str) -> Diagnostic {
    Diagnostic::new(441, format!("`{}` {problem}", graph.value_name(value)))
        .at_node(graph[value.node].name.clone())
}

/// `cuts` are the new inputs, each with whether it was in a branch or a loop.
fn require_whole(graph: &Graph, cuts: &[(Value, bool)]) -> Result<()> {
    let help = "cut before its `Switch` or `Enter` nodes, or after its `Merge` or `Exit` nodes";
    let (nesting, needed) = (Nesting::of(graph)?, graph.needed_by_call());
    for &(value, _) in cuts.iter().filter(|(_, is_nested)| *is_nested) {
        let (mut stack, mut seen) = (graph.users(value).collect::<Vec<_>>(), FxHashSet::default());
        while let Some(id) = stack.pop() {
            if needed[id.index()] && seen.insert(id) {
                if graph[id].is_merge() || nesting.runs_in(id) != Scope::ROOT {
                    return Err(
                        refusal(graph, value, "is inside a conditional or a loop that would stay").help(help)
                    );
                }
                stack.extend(graph.uses(id).iter().map(|edge| edge.user));
            }
        }
    }
    let mut outputs = graph.interface().outputs.iter().map(|port| port.value);
    match outputs.find(|&value| nesting.is_in_loop(nesting.of_value(graph, value))) {
        Some(value) => Err(refusal(graph, value, "is inside a loop, so it cannot be fetched").help(help)),
        None => Ok(()),
    }
}

/// Makes a fed value the result of a placeholder.
fn cut(cx: &mut Context<'_>, value: Value) -> Result<()> {
    let graph = &cx.module().main;
    let (old, ty) = (&graph[value.node], graph.ty(value));
    if old.op == "Placeholder" {
        return Ok(());
    }
    if ty.is_ref || ty.dtype == DType::Unknown {
        let problem = if ty.is_ref { "is a reference to a variable" } else { "has a type that is not known" };
        return Err(refusal(graph, value, problem).help("cut after the node that uses it"));
    }
    let shape = ty.shape.without_symbols();
    let placeholder = ops::Placeholder { dtype: ty.dtype, shape: shape.clone() }.into_node();
    let placeholder =
        Node { device: old.device.clone(), ..placeholder.with_results([Type::new(ty.dtype, shape)]) };
    let users: Vec<_> = graph.users(value).collect();
    let is_alone =
        value.port == 0 && !(1..old.results.len()).any(|port| graph.is_used(value.node.result(port)));
    let (old_name, name) = (old.name.clone(), format!("{}_{}", old.name, value.port));
    let change = cx.edit(None, |editor| {
        editor.rewrite(value.node, |patch| {
            patch.order_by_hand();
            if is_alone {
                *patch.node_mut(value.node) = placeholder.named(old_name);
                return Ok(());
            }
            let fed = patch.add(placeholder.named(name)).result(0);
            for user in users {
                patch
                    .node_mut(user)
                    .operands
                    .iter_mut()
                    .filter(|old| **old == value)
                    .for_each(|old| *old = fed);
            }
            Ok(())
        })
    })?;
    if let Some(&added) = change.iter().flat_map(|change| &change.added).next() {
        let main = &cx.module().main;
        cx.notice(format!("the placeholder `{}` stands for `{}`", main[added].name, main.value_name(value)));
        let (mut interface, key) = (main.interface().clone(), main[added].name.clone());
        let ports = interface.inputs.iter_mut().chain(&mut interface.outputs);
        ports
            .filter(|port| port.value == value)
            .for_each(|port| *port = Port { key: key.clone(), value: added.result(0) });
        cx.module_mut().main.set_interface(interface);
    }
    Ok(())
}
