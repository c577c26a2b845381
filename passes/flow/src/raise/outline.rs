//! Copies the nodes that compute some values into a function.

use regraft_pass::prelude::ir::{Function, Interface, Port};
use regraft_pass::prelude::*;

use super::Survey;
use crate::callee::{keep_state_name, portable};

/// Where an input of a copied node comes from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// A node that is copied too.
    Inner(Value),
    /// An argument, known by a value of the old graph.
    Argument(Value),
    /// A control edge that the call as a whole takes over.
    Awaited(NodeId),
}

/// Where one function ends.
pub(super) trait Border {
    fn operand(&self, value: Value) -> Outcome<Source>;
    fn control(&self, id: NodeId) -> Outcome<Source>;
}

/// What some values are computed from, within a [`Border`].
#[derive(Default)]
pub(super) struct Outline {
    /// The nodes, each with the sources of its operands and of its controls.
    pub(super) nodes: FxHashMap<NodeId, (Vec<Source>, Vec<Source>)>,
    pub(super) arguments: Vec<Value>,
    pub(super) awaited: Vec<NodeId>,
    results: Vec<Source>,
}

impl Outline {
    /// Extends the outline to give one more result.
    pub(super) fn give(&mut self, survey: &Survey<'_>, border: &dyn Border, result: Source) -> Outcome {
        self.results.push(result);
        let mut stack = vec![result];
        while let Some(source) = stack.pop() {
            match source {
                Source::Argument(value) => self.arguments.push(value),
                Source::Awaited(id) => self.awaited.push(id),
                Source::Inner(Value { node: id, .. }) if !self.nodes.contains_key(&id) => {
                    let node = &survey.graph[id];
                    require_movable(survey.module, node)?;
                    let operands = node
                        .operands
                        .iter()
                        .map(|&value| border.operand(value))
                        .collect::<Outcome<Vec<_>>>()?;
                    let controls =
                        node.controls.iter().map(|&id| border.control(id)).collect::<Outcome<Vec<_>>>()?;
                    stack.extend(operands.iter().chain(&controls));
                    self.nodes.insert(id, (operands, controls));
                }
                Source::Inner(_) => {}
            }
        }
        Ok(())
    }

    /// The function. `arguments` must hold all of the outline's.
    pub(super) fn function(&self, survey: &Survey<'_>, arguments: &[Value]) -> Outcome<Function> {
        let graph = survey.graph;
        let mut interface = Interface::default();
        let mut nodes = Vec::new();
        for (index, &value) in arguments.iter().enumerate() {
            let mut key = format!("arg{index}");
            while graph.find(&key).is_some_and(|id| self.nodes.contains_key(&id)) {
                key.push('_');
            }
            let ty = Type { is_ref: false, ..portable(graph.ty(value)) };
            (ty.dtype != DType::Unknown)
                .or_skip(format!("the type of `{}` is not known", graph.value_name(value)))?;
            let argument = Node::new(Node::ARGUMENT, []).named(&key).with_attr("T", ty.dtype);
            nodes.push(argument.with_attr("index", index as i64).with_results([ty]));
            interface.inputs.push(Port { key: key.into(), value: NodeId::new(index).result(0) });
        }
        let positions: FxHashMap<_, _> =
            arguments.iter().zip(&interface.inputs).map(|(&old, port)| (old, port.value)).collect();
        let copied: Vec<_> =
            survey.nesting.order.iter().copied().filter(|id| self.nodes.contains_key(id)).collect();
        let ids: FxHashMap<_, _> = copied.iter().copied().zip((arguments.len()..).map(NodeId::new)).collect();
        let place = |source: &Source| match *source {
            Source::Inner(value) => Some(Value { node: ids[&value.node], ..value }),
            Source::Argument(value) => Some(positions[&value]),
            Source::Awaited(_) => None,
        };
        for id in copied {
            let (mut node, (operands, controls)) = (graph[id].clone(), &self.nodes[&id]);
            node.operands = operands.iter().filter_map(place).collect();
            let inner = controls.iter().filter(|source| matches!(source, Source::Inner(_)));
            node.controls = inner.filter_map(place).map(|value| value.node).collect();
            node.results.iter_mut().for_each(|ty| *ty = portable(ty));
            node.attrs.remove("_class");
            if node.op == "NextIteration" {
                node.op = "Identity".into();
            }
            keep_state_name(&mut node);
            nodes.push(node);
        }
        let results = self.results.iter().filter_map(place).enumerate();
        interface.outputs =
            results.map(|(index, value)| Port { key: format!("result{index}").into(), value }).collect();
        let mut body = Graph::from_nodes(nodes)?.into_body();
        body.set_interface(interface);
        Ok(Function { body, attrs: Attrs::new(), carried: <_>::default() })
    }
}

fn require_movable(module: &Module, node: &Node) -> Outcome {
    let is_generic = node.attrs.iter().any(|(_, attr)| matches!(attr, Attr::Placeholder(_)));
    let problem = if node.is_control_flow() && node.op != "NextIteration" {
        "is part of another conditional or loop, which is not raised"
    } else if node.op.starts_with("Placeholder") {
        "is a placeholder"
    } else if node.results.iter().any(|ty| ty.is_ref) {
        "gives a reference to a variable, which a function cannot hold"
    } else if ops::signature(&node.op).is_none() && !module.functions.contains_key(&node.op) {
        "is a custom op, whose results a function could not name"
    } else if is_generic {
        "depends on its function's attributes"
    } else {
        return Ok(());
    };
    skip(format!("`{}` {problem}", node.name))
}

/// An argument that stands for a value which is no reference.
pub(super) fn argument(graph: &Graph, seen_as: Value, known_by: Value) -> Outcome<Source> {
    let name = &graph[seen_as.node].name;
    (!graph.ty(seen_as).is_ref)
        .or_skip(format!("`{name}` passes a reference to a variable, which a function cannot take"))?;
    Ok(Source::Argument(known_by))
}

pub(super) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
