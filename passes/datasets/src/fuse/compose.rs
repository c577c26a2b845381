//! Builds the function of a fused step. It takes an element, then the first step's captures, then the second's.

use regraft_pass::prelude::ir::{Function, FunctionRef, Interface, Port, Target};
use regraft_pass::prelude::*;

/// The function of one step.
#[derive(Clone, Copy)]
pub(super) struct Stage<'a> {
    pub(super) name: &'a Name,
    pub(super) function: &'a Function,
    pub(super) captures: usize,
}

impl<'a> Stage<'a> {
    /// The nodes of the arguments: for an element's components, and for the captures.
    fn arguments(self) -> Result<[Vec<&'a Node>; 2], Declined> {
        let body = &self.function.body;
        let mut all: Vec<_> = body.interface().inputs.iter().map(|port| &body[port.value.node]).collect();
        let captures = all.split_off(all.len().checked_sub(self.captures).or_skip(MISFIT)?);
        Ok([all, captures])
    }
}

const MISFIT: &str = "a function does not fit its step";

#[derive(Default)]
struct Body {
    nodes: Vec<Node>,
    interface: Interface,
}

impl Body {
    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId::new(self.nodes.len() - 1)
    }

    fn arguments(&mut self, like: &[&Node]) -> Vec<Value> {
        let mut argument = |like: &&Node| {
            let index = self.interface.inputs.len();
            let mut node = (*like).clone().named(format!("args_{index}"));
            if node.attrs.get("index").is_some() {
                node.attrs.insert("index", index as i64);
            }
            let port = Port { key: node.name.clone(), value: self.add(node).result(0) };
            self.interface.inputs.push(port.clone());
            port.value
        };
        like.iter().map(&mut argument).collect()
    }

    /// Copies a function's nodes into a scope, and gives its results.
    fn inline(&mut self, scope: &str, body: &Graph, arguments: &[Value]) -> Result<Vec<Value>, Declined> {
        let ports = &body.interface().inputs;
        (ports.len() == arguments.len()).or_skip(MISFIT)?;
        let given: FxHashMap<_, _> =
            ports.iter().map(|port| port.value.node).zip(arguments.iter().copied()).collect();
        let own = || body.nodes().filter(|(id, _)| !given.contains_key(id));
        let copies: FxHashMap<_, _> =
            own().map(|(id, _)| id).zip((self.nodes.len()..).map(NodeId::new)).collect();
        let value = |old: Value| {
            given.get(&old.node).copied().unwrap_or_else(|| Value { node: copies[&old.node], ..old })
        };
        for (_, node) in own() {
            let mut copy = node.clone().named(format!("{scope}/{}", node.name));
            copy.attrs.remove("_class");
            copy.operands.iter_mut().for_each(|operand| *operand = value(*operand));
            copy.controls.iter_mut().for_each(|id| *id = value(id.result(0)).node);
            self.add(copy);
        }
        for target in &body.interface().targets {
            let node = value(target.node.result(0)).node;
            self.interface.targets.push(Target { key: self.nodes[node.index()].name.clone(), node });
        }
        Ok(body.interface().outputs.iter().map(|port| value(port.value)).collect())
    }

    fn finish(mut self, results: &[Value]) -> Result<Function, Declined> {
        let port = |(index, &value)| Port { key: format!("result_{index}").into(), value };
        self.interface.outputs = results.iter().enumerate().map(port).collect();
        let mut body = Graph::from_nodes(self.nodes)?;
        body.set_interface(self.interface);
        let attrs = Attrs::from_iter([("_tf_data_function", true)]);
        Ok(Function { body: body.into_body(), attrs, carried: Default::default() })
    }
}

/// A body with the fused step's arguments, and their values: the element, and each step's captures.
fn start([first, second]: [Stage<'_>; 2]) -> Result<(Body, [Vec<Value>; 3]), Declined> {
    let ([element, early], [_, late], mut body) = (first.arguments()?, second.arguments()?, Body::default());
    let values = [element, early, late].map(|like| body.arguments(&like));
    Ok((body, values))
}

/// `second(first(element))`
pub(super) fn in_turn(stages: [Stage<'_>; 2]) -> Result<Function, Declined> {
    let (mut body, [element, early, late]) = start(stages)?;
    let between = body.inline("first", &stages[0].function.body, &[element, early].concat())?;
    let results = body.inline("second", &stages[1].function.body, &[between, late].concat())?;
    body.finish(&results)
}

/// `first(element) and second(element)` as the function `name`, with the branch `never` that it needs.
pub(super) fn both_hold(
    stages: [Stage<'_>; 2],
    name: Name,
    never: Name,
) -> Result<Vec<(Name, Function)>, Declined> {
    let (mut body, [element, early, late]) = start(stages)?;
    let holds = body.inline("first", &stages[0].function.body, &[&element[..], &early].concat())?;
    (holds.len() == 1).or_skip(MISFIT)?;
    let arguments = [element, late].concat();
    let dtypes = arguments.iter().map(|value| body.nodes[value.node.index()].results[0].dtype);
    let branch = |name: &Name| FunctionRef { name: name.clone(), attrs: Attrs::new() };
    let choice = Node::new("If", [holds, arguments.clone()].concat())
        .named("second")
        .with_attr("Tcond", DType::Bool)
        .with_attr("Tin", Vec::from_iter(dtypes))
        .with_attr("Tout", vec![DType::Bool])
        .with_attr("then_branch", branch(stages[1].name))
        .with_attr("else_branch", branch(&never))
        .with_results([Type::of(DType::Bool)]);
    let both = body.add(choice).result(0);

    let mut refusal = Body::default();
    refusal.arguments(&stages[1].arguments()?.concat());
    let no = refusal.add(Node::constant(Tensor::scalar(false)).named("no")).result(0);
    Ok(vec![(name, body.finish(&[both])?), (never, refusal.finish(&[no])?)])
}
