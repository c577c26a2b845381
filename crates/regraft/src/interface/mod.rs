//! Settles what a model's callers feed, fetch and run, from what they say and what the file does.

mod guess;

use regraft_ir::{Diagnostic, Graph, Interface, Module, Node, NodeId, Port, Result, Target, Type};
use regraft_ir::{Value, did_you_mean};
use regraft_pass::prelude::FxHashSet;

pub(crate) use self::guess::is_placeholder;
use crate::{LoadOptions, code};

/// An op without a signature is not believed to have more results than this.
const MAX_UNKNOWN_RESULTS: usize = 1024;

pub(crate) fn settle(graph: &mut Graph, options: &LoadOptions) -> Result<()> {
    give_results_to_unknown_ops(graph, options.inputs.iter().chain(&options.outputs))?;
    let stated = graph.interface().clone();
    let mut interface = stated.clone();
    let is_unstated = stated.outputs.is_empty() && stated.targets.is_empty();
    if !options.inputs.is_empty() {
        let ports = options.inputs.iter().map(|name| port(graph, &stated.inputs, name));
        interface.inputs = ports.collect::<Result<_>>()?;
        require_fed_once(graph, &interface.inputs)?;
        graph.set_interface(interface.clone());
    }
    if !options.outputs.is_empty() {
        (interface.outputs, interface.targets) = named_outputs(graph, &stated, &options.outputs)?;
    } else if let Some(node) = regraft_ops::datasets::return_node(graph).filter(|_| is_unstated) {
        interface.targets.push(Target { key: graph[node].name.clone(), node });
    } else if is_unstated {
        guess::outputs(graph, &mut interface);
    }
    graph.set_interface(interface.clone());
    if options.inputs.is_empty() {
        if !options.outputs.is_empty() {
            let used = needed_values(graph);
            interface.inputs.retain(|port| used.contains(&port.value));
        }
        guess::inputs(graph, &mut interface, options.outputs.is_empty() && is_unstated);
    }
    graph.set_interface(interface.clone());
    interface.initializers.extend(regraft_cleanup::unlisted_table_initializers(graph));
    graph.set_interface(interface);
    Ok(())
}

/// The value that a key of `stated`, or else a tensor's name, stands for.
pub(crate) fn port(graph: &Graph, stated: &[Port], name: &str) -> Result<Port> {
    stated.iter().find(|port| port.key == name).cloned().map_or_else(
        || {
            let is_node = graph.find(split_port(name).0).is_some();
            let keys = stated.iter().map(|port| port.key.as_str()).filter(|key| graph.resolve(key).is_err());
            graph.port(name).map_err(|error| error.maybe_help(did_you_mean(name, keys).filter(|_| !is_node)))
        },
        Ok,
    )
}

pub(crate) fn require_fed_once(graph: &Graph, inputs: &[Port]) -> Result<()> {
    let mut seen = FxHashSet::default();
    let Some(port) = inputs.iter().find(|port| !seen.insert(port.value)) else { return Ok(()) };
    let error = Diagnostic::new(code::FED_TWICE, format!("`{}` is fed twice", graph.value_name(port.value)));
    Err(error.at_node(graph[port.value.node].name.clone()).help("name each input once"))
}

pub(crate) fn require_outputs(module: &Module) -> Result<()> {
    let interface = module.main.interface();
    if !interface.outputs.is_empty() || !interface.targets.is_empty() {
        return Ok(());
    }
    let error = Diagnostic::new(code::NO_OUTPUTS, "no node of the model looks like an output");
    Err(module.locate(error.help("name the outputs with --outputs")))
}

/// The values that a call reads or fetches.
pub(crate) fn needed_values(graph: &Graph) -> FxHashSet<Value> {
    let needed = graph.needed_by_call();
    let nodes = graph.nodes().filter(|(id, _)| needed[id.index()]).map(|(_, node)| node);
    let read = nodes.flat_map(|node| {
        let awaited = node.controls.iter().filter(|&&control| is_placeholder(&graph[control]));
        node.operands.iter().copied().chain(awaited.map(|control| control.result(0)))
    });
    read.chain(graph.interface().outputs.iter().map(|port| port.value)).collect()
}

fn named_outputs(graph: &Graph, stated: &Interface, names: &[String]) -> Result<(Vec<Port>, Vec<Target>)> {
    let (mut outputs, mut targets, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for name in names.iter().filter(|name| seen.insert(*name)) {
        match graph.find(name) {
            Some(node) if graph[node].results.is_empty() => targets.push(Target { key: name.into(), node }),
            _ => outputs.push(port(graph, &stated.outputs, name)?),
        }
    }
    Ok((outputs, targets))
}

fn split_port(tensor: &str) -> (&str, usize) {
    tensor.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?))).unwrap_or((tensor, 0))
}

/// A file does not say how many results an op without a signature has, so the caller's word is taken.
fn give_results_to_unknown_ops<'a>(
    graph: &mut Graph,
    tensors: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let lacking = tensors.filter_map(|tensor| {
        let (name, port) = split_port(tensor);
        let id = graph.find(name).filter(|&id| regraft_ops::signature(&graph[id].op).is_none())?;
        (graph[id].results.len()..MAX_UNKNOWN_RESULTS).contains(&port).then_some((id, port + 1))
    });
    let lacking: Vec<(NodeId, usize)> = lacking.collect();
    if lacking.is_empty() {
        return Ok(());
    }
    // A graph that has just been read has no gaps among its ids, so they stay as they are.
    let mut nodes: Vec<Node> = graph.nodes().map(|(_, node)| node.clone()).collect();
    for (id, count) in lacking {
        let results = &mut nodes[id.index()].results;
        results.resize(count.max(results.len()), Type::UNKNOWN);
    }
    let interface = graph.interface().clone();
    *graph = Graph::from_nodes(nodes)?;
    graph.set_interface(interface);
    Ok(())
}
