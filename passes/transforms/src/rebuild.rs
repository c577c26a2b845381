//! A rewrite can change neither a node's name nor its place, so those changes make a graph anew.

use regraft_pass::prelude::*;

/// Puts a graph's nodes in topological order, and gives some of them new names.
pub(crate) fn rebuild(
    cx: &mut Context<'_>,
    function: Option<&Name>,
    names: &FxHashMap<Name, Name>,
) -> Result<()> {
    let module = cx.module_mut();
    let graph = match function.and_then(|name| module.functions.get_mut(name)) {
        Some(function) => &mut function.body,
        None => &mut module.main,
    };
    *graph = rebuilt(graph, names)?;
    Ok(())
}

fn rebuilt(graph: &Graph, names: &FxHashMap<Name, Name>) -> Result<Graph> {
    let order = graph.topological_order()?;
    let mut places = vec![NodeId::new(0); graph.id_bound()];
    order.iter().enumerate().for_each(|(place, id)| places[id.index()] = NodeId::new(place));
    let renumber = |id: &mut NodeId| *id = places[id.index()];

    let copy = |&id: &NodeId| {
        let mut node = graph[id].clone();
        node.operands.iter_mut().map(|value| &mut value.node).chain(&mut node.controls).for_each(renumber);
        node.name = names.get(&node.name).unwrap_or(&node.name).clone();
        if let Some(Attr::List(groups)) = node.attrs.get("_class") {
            let renamed = |group: &Attr| {
                let name = group.to::<&str>().and_then(|group| names.get(group.strip_prefix("loc:@")?));
                name.map_or_else(|| group.clone(), |name| format!("loc:@{name}").into())
            };
            let groups: Vec<_> = groups.iter().map(renamed).collect();
            node.attrs.insert("_class", groups);
        }
        node
    };
    // The file formats know a changed graph by its added or removed nodes, so one comes and goes.
    let (mark, marker) = (NodeId::new(order.len()), Node::new("NoOp", []).named("^"));
    let mut result = Graph::from_nodes(order.iter().map(copy).chain([marker]).collect())?;
    ir::Rewriter::new(&mut result, &ops::TensorFlow).retain(|id| id != mark)?;

    let mut interface = graph.interface().clone();
    let ports = interface.inputs.iter_mut().chain(&mut interface.outputs);
    let ports = ports.map(|port| (&mut port.key, &mut port.value.node));
    for (key, id) in
        ports.chain(interface.targets.iter_mut().map(|target| (&mut target.key, &mut target.node)))
    {
        let old = &graph[*id].name;
        if let (Some(new), Some(port), false) = (names.get(old), port_in(key, old), graph.is_body()) {
            *key = format!("{new}{port}").into();
        }
        renumber(id);
    }
    interface.initializers.iter_mut().chain(&mut interface.kept).for_each(renumber);
    result.set_interface(interface);
    Ok(if graph.is_body() { result.into_body() } else { result })
}

/// What follows the node's name in a key such as `split:1`. `None` if the key is not a name of that node's tensors.
pub(crate) fn port_in<'a>(key: &'a str, node: &str) -> Option<&'a str> {
    key.strip_prefix(node).filter(|rest| rest.is_empty() || rest.starts_with(':'))
}

/// Whether a node defines a variable, a table or a queue, which a checkpoint may know by the node's name.
pub(crate) fn names_state(node: &Node) -> bool {
    ops::signature(&node.op).is_some_and(|op| op.attr_def("shared_name").is_some())
}
