use std::hash::{Hash, Hasher};

use regraft_pass::prelude::*;

use crate::Call;
use crate::families::{plain_call, public_functions};

/// Merges functions that are the same but for their own names and those of their nodes.
///
/// Calls, branches and loops go to one of them, and the others are removed. Functions that differ only in which of
/// two such twins they call are merged too. Attributes, devices and constants must agree, bit by bit.
///
/// A function stays, with its callers, if a SavedModel's objects, a dataset or `api_implements` names it, or if it
/// is used as an op, which may have a gradient of its own. So does one that is recursive, draws random numbers,
/// defines state without a `shared_name` or has a custom op, since its kernels may have state of their own.
#[derive(Deserialize, Describe)]
struct MergeFunctions;

inventory::submit! { PassInfo::module::<MergeFunctions>("merge-functions") }

/// For each function that goes, the one that takes its place.
type Heirs = FxHashMap<Name, Name>;

impl Pass for MergeFunctions {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut heirs = if cx.module().functions.len() > 1 { heirs(cx.module())? } else { Heirs::default() };
        if heirs.is_empty() {
            return Ok(());
        }
        let mut still_called = Vec::new();
        cx.edit_all(|editor| {
            for id in editor.graph().nodes_of(|op| Call::function_attrs(op).is_some()).collect::<Vec<_>>() {
                let old = &editor.graph()[id].attrs;
                let attrs = redirected(old, &heirs);
                if attrs == *old {
                    continue;
                }
                let change = editor.rewrite(id, |patch| {
                    patch.node_mut(id).attrs = attrs;
                    Ok(())
                })?;
                for (_, attr) in editor.graph()[id].attrs.iter().filter(|_| change.is_none()) {
                    attr.for_each_function(&mut |function| still_called.push(function.name.clone()));
                }
            }
            Ok(())
        })?;
        still_called.iter().for_each(|name| drop(heirs.remove(name)));
        if !heirs.is_empty() {
            cx.module_mut().functions.retain(|name, _| !heirs.contains_key(name));
        }
        Ok(())
    }
}

/// Callees are settled before their callers are compared, so one sweep finds everything.
fn heirs(module: &Module) -> Result<Heirs> {
    let public = public_functions(module);
    let size = |function: &ir::Function| (function.body.len(), function.body.interface().inputs.len());
    let mut counts = FxHashMap::<_, usize>::default();
    module.functions.values().for_each(|function| *counts.entry(size(function)).or_default() += 1);

    let (mut heirs, mut shareable, mut forms) =
        (Heirs::default(), FxHashSet::default(), FxHashMap::default());
    for name in callees_first(module) {
        let function = &module.functions[name];
        if !function.body.nodes().all(|(_, node)| can_be_shared(module, node, &shareable)) {
            continue;
        }
        shareable.insert(name);
        if counts[&size(function)] > 1 {
            let first = *forms.entry(Form::of(function, &heirs)?).or_insert(name);
            heirs.extend((first != name && !public.contains(name)).then(|| (name.clone(), first.clone())));
        }
    }
    Ok(heirs)
}

/// Leaves out the functions that lead to a cycle of calls.
fn callees_first(module: &Module) -> Vec<&Name> {
    let (mut callers, mut waits) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::default());
    let mut order = Vec::new();
    for (name, function) in &module.functions {
        let callees: Vec<_> = function.body.nodes().flat_map(|(_, node)| module.callees(node)).collect();
        order.extend(callees.is_empty().then_some(name));
        waits.insert(name, callees.len());
        callees.into_iter().for_each(|callee| callers.entry(callee).or_default().push(name));
    }
    let mut next = 0;
    while let Some(&callee) = order.get(next) {
        next += 1;
        for caller in callers.remove(callee).unwrap_or_default() {
            let count = waits.entry(caller).or_default();
            *count -= 1;
            order.extend((*count == 0).then_some(caller));
        }
    }
    order
}

/// Whether one node can do the work of two equal ones, in different functions.
fn can_be_shared(module: &Module, node: &Node, shareable: &FxHashSet<&Name>) -> bool {
    if node.op == Node::ARGUMENT {
        return true;
    }
    if module.functions.contains_key(&node.op) || plain_call(module, node).is_some() {
        return module.callees(node).into_iter().all(|name| shareable.contains(name));
    }
    let defines_state = ops::signature(&node.op).is_some_and(|op| op.attr_def("shared_name").is_some());
    let is_named =
        node.attrs.get("shared_name").and_then(Attr::to::<&str>).is_some_and(|name| !name.is_empty());
    (is_named || !defines_state) && !ops::effects(module, node).random
}

fn redirected(attrs: &Attrs, heirs: &Heirs) -> Attrs {
    fn redirect(attr: &mut Attr, heirs: &Heirs) {
        match attr {
            Attr::Function(function) => {
                function.name = heirs.get(&function.name).unwrap_or(&function.name).clone()
            }
            Attr::List(items) => items.iter_mut().for_each(|item| redirect(item, heirs)),
            _ => {}
        }
    }
    let mut attrs = attrs.clone();
    attrs.retain(|_, attr| {
        redirect(attr, heirs);
        true
    });
    attrs
}

/// A function without names. Its nodes are numbered in an order that follows from its structure.
#[derive(PartialEq, Eq, Hash)]
struct Form<'m> {
    attrs: &'m Attrs,
    carried: &'m std::collections::BTreeMap<Name, tensor::Bytes>,
    nodes: Vec<(Label<'m>, Vec<Value>, Vec<NodeId>)>,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
    targets: Vec<NodeId>,
}

/// A node without its name and its edges.
#[derive(PartialEq, Eq, Hash)]
struct Label<'m> {
    op: &'m Name,
    device: &'m Name,
    attrs: Attrs,
    /// What is stated of an argument. All other types follow from these.
    stated: Option<(&'m [Type], Option<&'m tensor::Bytes>)>,
}

impl<'m> Label<'m> {
    fn of(node: &'m Node, heirs: &Heirs) -> Self {
        let mut attrs = redirected(&node.attrs, heirs);
        attrs.remove("_user_specified_name");
        if crate::inline_calls::is_partitioned_call(node) {
            // Python numbers these as it goes, and gives each call a new one when it loads a model.
            attrs.remove("_gradient_op_type");
        }
        let stated = (node.op == Node::ARGUMENT).then(|| (&node.results[..], node.carried.as_deref()));
        Label { op: &node.op, device: &node.device, attrs, stated }
    }
}

impl<'m> Form<'m> {
    fn of(function: &'m ir::Function, heirs: &Heirs) -> Result<Self> {
        let (body, interface) = (&function.body, function.body.interface());
        let order = canonical_order(body, heirs)?;
        let mut numbers = vec![NodeId::new(0); body.id_bound()];
        order.iter().enumerate().for_each(|(number, id)| numbers[id.index()] = NodeId::new(number));
        let value = |old: &Value| Value { node: numbers[old.node.index()], port: old.port };
        let set = |ids: &mut dyn Iterator<Item = NodeId>| {
            Vec::from_iter(ids.map(|id| numbers[id.index()]).collect::<std::collections::BTreeSet<_>>())
        };
        let node = |&id: &NodeId| {
            let node = &body[id];
            (
                Label::of(node, heirs),
                node.operands.iter().map(value).collect(),
                set(&mut node.controls.iter().copied()),
            )
        };
        Ok(Form {
            attrs: &function.attrs,
            carried: &function.carried,
            nodes: order.iter().map(node).collect(),
            inputs: interface.inputs.iter().map(|port| value(&port.value)).collect(),
            outputs: interface.outputs.iter().map(|port| value(&port.value)).collect(),
            targets: set(&mut interface.targets.iter().map(|target| target.node)),
        })
    }
}

/// The nodes as a walk back from the results meets them. Where the file's order means nothing, a hash of all that
/// a node follows decides. A tie can only keep twins apart.
fn canonical_order(body: &Graph, heirs: &Heirs) -> Result<Vec<NodeId>> {
    let mut hashes = vec![0u64; body.id_bound()];
    for id in body.topological_order()? {
        let (node, mut hasher) = (&body[id], FxHasher::default());
        Label::of(node, heirs).hash(&mut hasher);
        let forward = node.operands.iter().filter(|value| !body[value.node].is_back_edge());
        forward.for_each(|value| (hashes[value.node.index()], value.port).hash(&mut hasher));
        node.controls
            .iter()
            .fold(0u64, |sum, control| sum.wrapping_add(hashes[control.index()]))
            .hash(&mut hasher);
        hashes[id.index()] = hasher.finish();
    }
    let by_hash = |mut ids: Vec<NodeId>| {
        ids.sort_by_key(|id| hashes[id.index()]);
        ids
    };
    let mut pending = by_hash(body.nodes().map(|(id, _)| id).collect());
    pending.extend(body.interface().outputs.iter().map(|port| port.value.node));
    let (mut order, mut is_met) = (Vec::new(), vec![false; body.id_bound()]);
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_met[id.index()], true) {
            order.push(id);
            pending.extend(by_hash(body[id].controls.to_vec()));
            pending.extend(body[id].operands.iter().map(|value| value.node));
        }
    }
    Ok(order)
}
