//! Finds the regions of a module, and leaves the interpreter a module that calls them.
//!
//! A node's *level* counts the interpreted nodes on the longest path to it. No path between two nodes of one level
//! can then leave that level, so each level's computing nodes can run as one. Nodes that depend on constants alone
//! belong to no level: each region that needs them has its own copy, and so sees its weights as constants.

use std::collections::BTreeMap;
use std::sync::Arc;

use regraft_ir::{Attr, Graph, Interface, Module, Node, NodeId, Result, Value};
use regraft_ops::{Delegate, Interpreter, has_lowering};
use regraft_tensor::DType;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::{Engine, computes};
use crate::region::Region;

pub(crate) enum Partition {
    /// One region takes the interface's inputs and gives its outputs.
    Whole(Box<Region>),
    /// The module, with its regions as [`Delegate`] nodes.
    Mixed(Arc<Module>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// The call does not need it, or it stands for an input.
    Nowhere,
    Constant,
    Region(usize),
    /// In the interpreter, before the regions of this level.
    Before(usize),
    /// In or after a `Switch` or a loop's frame, where the interpreter has to decide node by node what runs.
    InFlow,
}

pub(crate) fn split(module: &Module, engine: &Arc<Engine>) -> Result<Partition> {
    let (graph, order) = (&module.main, module.main.topological_order()?);
    let places = place(module, graph, &order);
    let only_computes =
        places.iter().all(|place| matches!(place, Place::Nowhere | Place::Constant | Place::Region(_)));
    if only_computes && graph.interface().initializers.is_empty() {
        let nodes: Vec<_> = order.into_iter().filter(|id| places[id.index()] != Place::Nowhere).collect();
        let values = |ports: &[regraft_ir::Port]| ports.iter().map(|port| port.value).collect::<Vec<_>>();
        let (inputs, outputs) = (values(&graph.interface().inputs), values(&graph.interface().outputs));
        return Ok(Partition::Whole(Box::new(Region::new(engine, graph, &nodes, &inputs, &outputs))));
    }
    let mut outer = module.clone();
    for ((_, graph), (_, replaced)) in module.graphs().zip(outer.graphs_mut()) {
        *replaced = delegate(module, graph, engine)?;
    }
    Ok(Partition::Mixed(Arc::new(outer)))
}

/// The nodes that a call of a [`Partition::Mixed`] module leaves to the interpreter, with the reason.
pub(crate) fn interpreted(module: &Module) -> Vec<(&Node, String)> {
    let (mut found, mut seen, mut graphs) = (Vec::new(), FxHashSet::default(), vec![&module.main]);
    while let Some(graph) = graphs.pop() {
        let needed = graph.needed_by_call();
        for (_, node) in graph.nodes().filter(|(id, _)| needed[id.index()]) {
            let callees = module.callees(node).into_iter().filter(|&name| seen.insert(name));
            graphs.extend(callees.map(|name| &module.functions[name].body));
            let why = match has_lowering(&node.op) {
                true if node.results.iter().any(|ty| ty.dtype == DType::String) => {
                    "there is no native kernel for strings"
                }
                true => "it is in or after a Switch or a loop's frame, or takes a variable by reference",
                false => "there is no native kernel for this op",
            };
            found.push((node, why.into()));
        }
    }
    found
}

fn place(module: &Module, graph: &Graph, order: &[NodeId]) -> Vec<Place> {
    let (needed, initializing) =
        (graph.needed_by_call(), graph.needed_by(graph.interface().initializers.iter().copied()));
    let mut places = vec![Place::Nowhere; graph.id_bound()];
    for &id in order.iter().filter(|id| needed[id.index()]) {
        let node = &graph[id];
        let is_fed = (0..node.results.len()).any(|port| graph.is_fed(id.result(port)));
        if is_fed && !has_lowering(&node.op) && node.operands.is_empty() {
            continue;
        }
        let unfed = node.operands.iter().filter(|&&value| !graph.is_fed(value)).map(|value| value.node);
        let mut is_constant = node.operands.iter().all(|&value| !graph.is_fed(value));
        let (mut level, mut after_region, mut in_flow) = (0, 0, node.is_control_flow());
        for producer in unfed.chain(node.controls.iter().copied()) {
            let place = places[producer.index()];
            is_constant &= matches!(place, Place::Constant | Place::Nowhere);
            match place {
                Place::Region(own) => (level, after_region) = (level.max(own), after_region.max(own + 1)),
                Place::Before(own) => level = level.max(own),
                Place::InFlow => in_flow = true,
                Place::Nowhere | Place::Constant => {}
            }
        }
        let lowers = has_lowering(&node.op)
            && !is_fed
            && node.operands.iter().all(|&value| graph.is_fed(value) || !graph.ty(value).is_ref)
            && node.operands.iter().all(|&value| !graph.ty(value).dtype.is_handle())
            && (is_constant || node.results.iter().all(|ty| ty.dtype != DType::String))
            && node.attrs.iter().all(|(_, attr)| !matches!(attr, Attr::Placeholder(_)))
            && Interpreter::check(module, node).is_ok();
        places[id.index()] = match lowers {
            _ if in_flow => Place::InFlow,
            true if is_constant => Place::Constant,
            true if !initializing[id.index()] => Place::Region(level),
            _ => Place::Before(level.max(after_region)),
        };
    }
    places
}

/// A copy of the graph in which the users of each region take their values from a node that calls it.
fn delegate(module: &Module, graph: &Graph, engine: &Arc<Engine>) -> Result<Graph> {
    let order = graph.topological_order()?;
    let places = place(module, graph, &order);
    let mut levels: BTreeMap<usize, Vec<NodeId>> = BTreeMap::new();
    for &id in &order {
        if let Place::Region(level) = places[id.index()] {
            levels.entry(level).or_default().push(id);
        }
    }
    let position: FxHashMap<NodeId, usize> = order.iter().copied().zip(0..).collect();
    let mut nodes: Vec<Node> = order.iter().map(|&id| graph[id].clone()).collect();
    let (mut moved_values, mut moved_nodes) = (FxHashMap::default(), FxHashMap::default());
    for (level, mut members) in
        levels.into_iter().filter(|(_, members)| members.iter().any(|&id| computes(&graph[id])))
    {
        let is_inside = |id: NodeId| [Place::Constant, Place::Region(level)].contains(&places[id.index()]);
        let is_wanted = |value: &Value| {
            let fetched = graph.interface().outputs.iter().any(|port| port.value == *value);
            fetched
                || graph.users(*value).any(|user| !is_inside(user) && places[user.index()] != Place::Nowhere)
        };
        let results =
            members.iter().flat_map(|&id| (0..graph[id].results.len()).map(move |port| id.result(port)));
        let outputs: Vec<_> = results.filter(is_wanted).collect();
        let call = NodeId::new(nodes.len());
        moved_values.extend(outputs.iter().enumerate().map(|(port, &value)| (value, call.result(port))));
        moved_nodes.extend(members.iter().map(|&id| (id, call)));

        let (mut inputs, mut controls) = (Vec::new(), Vec::new());
        let (mut seen, mut next): (FxHashSet<_>, _) = (members.iter().copied().collect(), 0);
        while let Some(node) = members.get(next).map(|&id| &graph[id]) {
            let is_input = |value: &Value| graph.is_fed(*value) || !is_inside(value.node);
            inputs.extend(node.operands.iter().copied().filter(is_input));
            controls.extend(node.controls.iter().filter(|&&id| !is_inside(id)));
            let producers = node.operands.iter().filter(|value| !is_input(value)).map(|value| value.node);
            members.extend(
                producers.chain(node.controls.iter().copied()).filter(|&id| is_inside(id) && seen.insert(id)),
            );
            next += 1;
        }
        members.sort_by_key(|id| position[id]);
        inputs.sort();
        inputs.dedup();

        let region = Region::new(engine, graph, &members, &inputs, &outputs);
        let node = Delegate::node(move |operands| region.run(operands)).named(format!("<region {level}>"));
        let node = node.with_results(outputs.iter().map(|&value| graph.ty(value).clone()));
        nodes.push(Node { operands: inputs.into(), controls: controls.into(), ..node });
    }

    let renumbered = |id: NodeId| NodeId::new(position[&id]);
    let new_node = |id: NodeId| moved_nodes.get(&id).copied().unwrap_or_else(|| renumbered(id));
    let new_value = |value: Value| {
        moved_values.get(&value).copied().unwrap_or(Value { node: renumbered(value.node), ..value })
    };
    for node in &mut nodes {
        node.operands.iter_mut().for_each(|value| *value = new_value(*value));
        node.controls.iter_mut().for_each(|id| *id = new_node(*id));
    }
    let mut interface = Interface { kept: Vec::new(), ..graph.interface().clone() };
    interface
        .inputs
        .iter_mut()
        .chain(&mut interface.outputs)
        .for_each(|port| port.value = new_value(port.value));
    let targets = interface.targets.iter_mut().map(|target| &mut target.node);
    targets.chain(&mut interface.initializers).for_each(|id| *id = new_node(*id));
    let mut outer = Graph::from_nodes(nodes)?;
    outer.set_interface(interface);
    Ok(if graph.is_body() { outer.into_body() } else { outer })
}
