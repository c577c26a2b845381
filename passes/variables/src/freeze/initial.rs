//! Computes what an initializer assigns.

use regraft_pass::prelude::*;

/// A value that needs nothing but constants and random numbers.
pub(super) struct Initial {
    pub(super) value: Tensor,
    /// Whether it is one of many that the original could have drawn. It is the same one every time.
    pub(super) is_drawn: bool,
}

/// `None` if the value depends on a feed, on state or on a condition, or cannot be computed.
pub(super) fn compute(graph: &Graph, value: Value) -> Option<Initial> {
    let library = Module::default();
    let (mut ids, mut positions) = (vec![value.node], FxHashMap::from_iter([(value.node, NodeId::new(0))]));
    let (mut nodes, mut is_drawn) = (Vec::new(), false);
    while let Some(&id) = ids.get(nodes.len()) {
        let is_random =
            ops::effects(&library, &graph[id]) == ops::Effects::RANDOM && !graph.is_fed(id.result(0));
        ((is_random || is_pure(graph, id)) && graph[id].controls.is_empty()).then_some(())?;
        is_drawn |= is_random;
        let mut node = graph[id].clone();
        node.attrs.remove("_class");
        for operand in &mut node.operands {
            operand.node = *positions.entry(operand.node).or_insert_with(|| {
                ids.push(operand.node);
                NodeId::new(ids.len() - 1)
            });
        }
        nodes.push(node);
    }
    let mut module = Module::new(Graph::from_nodes(nodes).ok()?);
    let output = ir::Port { key: "value".into(), value: Value { node: NodeId::new(0), ..value } };
    module.main.set_interface(ir::Interface { outputs: vec![output], ..ir::Interface::default() });
    ops::seed_random_ops(&mut module, 0).ok()?;
    let value = ops::Interpreter::shared(module.into()).ok()?.run(&[]).ok()?.pop()?;
    Some(Initial { value, is_drawn })
}
