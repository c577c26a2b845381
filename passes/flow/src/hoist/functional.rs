//! Hoists out of the body of a `While`, which gets each result as further state that it passes on.

use std::collections::BTreeMap;

use ir::Semantics;
use regraft_cleanup::follows_reference;
use regraft_pass::prelude::*;

use super::safety;
use crate::callee::portable;
use crate::families::{Family, Host, graph_of};
use crate::lower::passes_on;
use crate::signature::{
    ARGUMENT_SHAPES, ORIGINAL_STATE, RESULT_SHAPES, edit_list, forget_positions, redirect,
};

/// Returns whether anything moved. Each of `loops` has one node.
pub(super) fn hoist(cx: &mut Context<'_>, loops: &[Family]) -> Result<bool> {
    let mut hosts = BTreeMap::<&Host, Vec<_>>::new();
    for family in loops {
        let (host, body) = (&family.sites[0].0, family.bodies.first().expect("a loop has a body"));
        if !family.functions().any(|name| Some(name) == host.as_ref())
            && has_work(&cx.module().functions[body].body)
        {
            hosts.entry(host).or_default().push((family, body));
        }
    }
    if hosts.is_empty() {
        return Ok(false);
    }
    cx.infer_types()?;
    let mut has_changed = false;
    for (host, loops) in hosts {
        let is_timed = follows_reference(graph_of(cx.module(), host));
        let mut plans = Vec::new();
        for (family, body) in loops {
            let (graph, id) = (graph_of(cx.module(), host), family.sites[0].1);
            let known = |&value: &Value| (!is_timed[value.node.index()]).then(|| Known::of(graph, value));
            let operands: Vec<_> = graph[id].operands.iter().map(known).collect();
            let plan = cx.edit(Some(body), |editor| Plan::of(editor, operands))?;
            plans.extend((!plan.leaving.is_empty()).then_some((family, body, plan)));
        }
        let mut moved = Vec::new();
        cx.edit(host.as_ref(), |editor| {
            for (family, body, plan) in plans {
                let (id, mut types) = (family.sites[0].1, Vec::new());
                let graph = &editor.module().functions[body].body;
                let change = editor.rewrite(id, |patch| {
                    types = plan.copy_out(graph, patch);
                    Ok(())
                })?;
                moved.extend(change.map(|_| (family, plan.leaving, types)));
            }
            Ok(())
        })?;
        for (family, leaving, types) in moved {
            has_changed = true;
            for name in family.functions() {
                let function =
                    cx.module_mut().functions.get_mut(name).expect("the function is in the library");
                let arguments = add_arguments(function, &types)?;
                if family.bodies.contains(name) {
                    take_from_arguments(&mut function.body, &leaving, &arguments)?;
                }
            }
        }
    }
    Ok(has_changed)
}

/// Whether any node could move first, which takes no shapes to tell.
fn has_work(body: &Graph) -> bool {
    let inputs = body.interface().inputs.iter().enumerate();
    let unchanged: FxHashSet<_> =
        inputs.filter(|(at, _)| passes_on(body, *at)).map(|(_, port)| port.value).collect();
    let may_be_invariant = |&value: &Value| {
        unchanged.contains(&value) || body.constant(value).is_some() || body[value.node].op == "Identity"
    };
    body.nodes_of(safety::is_movable).any(|id| body[id].operands.iter().all(may_be_invariant))
}

/// What is known outside the loop of a value that is the same in every iteration.
#[derive(Clone)]
struct Known {
    ty: Type,
    constant: Option<Tensor>,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Origin {
    Literal,
    Argument,
    Computed,
}

impl Known {
    fn of(graph: &Graph, value: Value) -> Known {
        Known {
            ty: graph.ty(value).clone(),
            constant: graph.constant(value).cloned(),
            origin: Origin::Argument,
        }
    }
}

struct Plan {
    /// The nodes to copy, each after its inputs.
    nodes: Vec<NodeId>,
    /// Their results that the rest of the body uses.
    leaving: Vec<Value>,
}

impl Plan {
    fn of(editor: &mut Editor<'_>, operands: Vec<Option<Known>>) -> Result<Plan> {
        let body = editor.graph();
        let arguments = body.interface().inputs.iter().zip(operands).enumerate();
        let unchanged = arguments.filter(|(position, _)| passes_on(body, *position));
        let mut known: FxHashMap<_, _> =
            unchanged.filter_map(|(_, (port, it))| Some((port.value, it?))).collect();
        let (mut nodes, mut skips) = (Vec::new(), Vec::new());
        for id in body.topological_order()? {
            let node = &body[id];
            let is_candidate =
                matches!(node.op.as_str(), "Const" | "Identity") || safety::is_movable(&node.op);
            if !(is_candidate && node.controls.is_empty() && editor.is_in_scope(id) && is_pure(body, id)) {
                continue;
            }
            let operands: Option<Vec<_>> = node.operands.iter().map(|value| known.get(value)).collect();
            match operands.map(|operands| results(node, &operands)) {
                Some(Ok(results)) => {
                    known.extend(results.into_iter().enumerate().map(|(port, it)| (id.result(port), it)));
                    nodes.push(id);
                }
                Some(Err(reason)) => skips.push((id, reason)),
                None => {}
            }
        }
        let moving: FxHashSet<_> = nodes.iter().copied().collect();
        let staying =
            body.nodes().filter(|(id, _)| !moving.contains(id)).flat_map(|(_, node)| &node.operands);
        let mut leaving: Vec<_> =
            staying.chain(body.interface().outputs.iter().map(|port| &port.value)).copied().collect();
        leaving.retain(|value| known.get(value).is_some_and(|it| it.origin == Origin::Computed));
        leaving.sort();
        leaving.dedup();
        let needed = body.needed_by(leaving.iter().map(|value| value.node));
        nodes.retain(|id| needed[id.index()]);
        for (id, reason) in skips {
            editor.rewrite(id, |_| Err(reason))?;
        }
        Ok(Plan { nodes, leaving })
    }

    /// Stages the nodes before the loop, and the values as its further state. Returns their types.
    fn copy_out(&self, body: &Graph, patch: &mut Patch<'_>) -> Vec<Type> {
        let (root, old) = (patch.root(), patch.root_node());
        let arguments = body.interface().inputs.iter().map(|port| port.value);
        let mut places: FxHashMap<_, _> = arguments.zip(old.operands.iter().copied()).collect();
        for &id in &self.nodes {
            let mut node = safety::detached(&body[id]).named(format!("{}/{}", old.name, body[id].name));
            node.operands = body[id].operands.iter().map(|value| places[value]).collect();
            let copy = patch.add(node);
            places.extend((0..body[id].results.len()).map(|port| (id.result(port), copy.result(port))));
        }
        let values: Vec<_> = self.leaving.iter().map(|value| places[value]).collect();
        let types: Vec<_> = values.iter().map(|&value| portable(patch.ty(value))).collect();
        let (node, count) = (patch.node_mut(root), old.operands.len());
        node.operands.extend(values);
        node.results.extend(types.iter().cloned());
        edit_list(&mut node.attrs, "T", count, |items| {
            items.extend(types.iter().map(|ty| Attr::from(ty.dtype)))
        });
        RESULT_SHAPES.iter().for_each(|name| add_shapes(&mut node.attrs, name, count, &types));
        if node.attrs.get(ORIGINAL_STATE).is_some() {
            // Gradients flow only through that much of the state.
            node.attrs.insert(ORIGINAL_STATE, node.operands.len() as i64);
        }
        forget_positions(node);
        types
    }
}

/// What a node gives if it runs before the loop.
fn results(node: &Node, known: &[&Known]) -> Outcome<Vec<Known>> {
    (!node.attrs.iter().any(|(_, attr)| matches!(attr, Attr::Placeholder(_))))
        .or_skip("the caller completes it")?;
    if let Some(tensor) = node.literal() {
        return Ok(vec![Known {
            ty: Type::of_tensor(tensor),
            constant: Some(tensor.clone()),
            origin: Origin::Literal,
        }]);
    }
    if let ("Identity", &[only]) = (node.op.as_str(), known) {
        return Ok(vec![only.clone()]);
    }
    let operands: Vec<_> =
        known.iter().map(|it| ir::Operand { ty: &it.ty, constant: it.constant.as_ref() }).collect();
    safety::check(node, &operands)?;
    let mut node = node.clone();
    ops::TensorFlow.complete(&mut node, &operands).or_skip("its operands do not fit")?;
    // What only constants go into is for `fold-constants`.
    let is_literal = known.iter().all(|it| it.origin == Origin::Literal);
    let origin = if is_literal { Origin::Literal } else { Origin::Computed };
    Ok(node.results.into_iter().map(|ty| Known { ty, constant: None, origin }).collect())
}

fn add_shapes(attrs: &mut Attrs, name: &str, count: usize, types: &[Type]) {
    edit_list(attrs, name, count, |items| items.extend(types.iter().map(|ty| Attr::from(ty.shape.clone()))));
}

fn add_arguments(function: &mut ir::Function, types: &[Type]) -> Result<Vec<ir::Port>> {
    let mut interface = function.body.interface().clone();
    let (count, beside) = (interface.inputs.len(), interface.inputs[0].value.node);
    add_shapes(&mut function.attrs, ARGUMENT_SHAPES, count, types);
    let taken: FxHashSet<_> =
        interface.inputs.iter().chain(&interface.outputs).map(|port| port.key.clone()).collect();
    let keys = (0..).map(|number| Name::from(format!("invariant_{number}")));
    let is_free = |key: &Name| {
        !taken.contains(key) && !taken.contains(&result_key(key)) && function.body.find(key).is_none()
    };
    let keys: Vec<_> = keys.filter(is_free).take(types.len()).collect();
    ir::Rewriter::new(&mut function.body, &ops::TensorFlow).edit(beside, |patch| {
        patch.order_by_hand();
        for (key, ty) in keys.into_iter().zip(types) {
            let id = patch.add(Node::new("NoOp", []));
            *patch.node_mut(id) = Node::new(Node::ARGUMENT, [])
                .named(key.clone())
                .with_attr("T", ty.dtype)
                .with_attr("index", interface.inputs.len() as i64)
                .with_results([ty.clone()]);
            interface.inputs.push(ir::Port { key, value: id.result(0) });
        }
    })?;
    let added = interface.inputs[count..].to_vec();
    function.body.set_interface(interface);
    Ok(added)
}

fn result_key(argument: &Name) -> Name {
    format!("{argument}_out").into()
}

fn take_from_arguments(body: &mut Graph, values: &[Value], arguments: &[ir::Port]) -> Result<()> {
    let mut interface = body.interface().clone();
    interface
        .outputs
        .extend(arguments.iter().map(|port| ir::Port { key: result_key(&port.key), value: port.value }));
    body.set_interface(interface);
    redirect(body, &values.iter().copied().zip(arguments.iter().map(|port| port.value)).collect())?;
    // The rewriter has removed what the body's nodes let go of, but not what its results did.
    let others =
        body.nodes().filter(|&(id, node)| !is_pure(body, id) && node.op != "NoOp" || body.is_pinned(id));
    let needed = body.needed_by(others.map(|(id, _)| id));
    ir::Rewriter::new(body, &ops::TensorFlow).retain(|id| needed[id.index()]).map(drop)
}
