//! Copies a function's body into another graph.

use regraft_pass::prelude::ir::FunctionRef;
use regraft_pass::prelude::*;

use crate::site::{Entry, Site};

const MAX_PREFIX_BYTES: usize = 1000;

/// A function with its attributes filled in, of which it is known what runs and what must be waited for.
pub(crate) struct Callee<'m> {
    body: &'m Graph,
    /// The results that are wanted.
    outputs: Vec<Value>,
    /// The nodes that run, but for the arguments, in order.
    nodes: Vec<(NodeId, Node)>,
    /// Once these have run, the call has no more effects.
    last_effects: Vec<NodeId>,
}

/// A body in its new place.
pub(crate) struct Copied {
    /// Each comes after the gate and after all of the body's effects.
    pub(crate) results: Vec<Value>,
    /// Comes after the same. It is there only for a copy without results.
    pub(crate) end: Option<NodeId>,
}

impl<'m> Callee<'m> {
    /// `awaits_reads` says that a later write must not overtake the body's reads.
    pub(crate) fn new(
        module: &'m Module,
        function: &FunctionRef,
        arguments: usize,
        results: impl IntoIterator<Item = usize>,
        awaits_reads: bool,
    ) -> Outcome<Callee<'m>> {
        let name = &function.name;
        let body = &module.functions.get(name).or_skip(format!("there is no function `{name}`"))?.body;
        (body.interface().inputs.len() == arguments).or_skip(format!("`{name}` takes a list of values"))?;
        let order = body.topological_order()?;
        let effects = |id: NodeId| match body[id].op.as_str() {
            Node::ARGUMENT => ops::Effects::NONE,
            _ => ops::effects(module, &body[id]),
        };
        let returned = &body.interface().outputs;
        let wanted: Option<Vec<_>> =
            results.into_iter().map(|index| Some(returned.get(index)?.value)).collect();
        let outputs = wanted.or_skip(format!("`{name}` gives a list of values"))?;
        // TensorFlow runs a function's stateful nodes whether or not its results need them.
        let stateful = order.iter().copied().filter(|&id| {
            ops::signature(&body[id].op).is_none_or(|op| op.is_stateful) && effects(id).is_observable()
        });
        let targets = body.interface().targets.iter().map(|target| target.node);
        let runs = body.needed_by(returned.iter().map(|port| port.value.node).chain(targets).chain(stateful));
        let matters = |id: NodeId| effects(id).is_observable() || awaits_reads && effects(id).reads;
        let last_effects = last_effects(body, &order, &runs, &matters)?;

        let needed =
            body.needed_by(outputs.iter().map(|value| value.node).chain(last_effects.iter().copied()));
        let copied = order.into_iter().filter(|&id| needed[id.index()] && body[id].op != Node::ARGUMENT);
        let nodes = copied.map(|id| Ok((id, instantiate(&body[id], &function.attrs)?)));
        Ok(Callee { body, outputs, nodes: nodes.collect::<Outcome<_>>()?, last_effects })
    }

    /// Whether a copy needs the argument at this position.
    pub(crate) fn takes(&self, position: usize) -> bool {
        let argument = self.body.interface().inputs[position].value;
        self.outputs.contains(&argument) || self.body.users(argument).next().is_some()
    }

    /// Adds the nodes under `prefix`.
    pub(crate) fn copy(&self, site: &mut Site<'_, '_>, prefix: &str, entry: &Entry) -> Outcome<Copied> {
        // Each node gets a copy of it.
        let prefix = &prefix[..prefix.floor_char_boundary(MAX_PREFIX_BYTES)];
        let outputs = &self.outputs[..];
        let parameters = self.body.interface().inputs.iter().map(|port| port.value.node);
        let arguments: FxHashMap<_, _> = parameters.zip(entry.arguments.iter().copied()).collect();
        // Ids come first, because a loop's Merge names a later node.
        let ids: FxHashMap<_, _> =
            self.nodes.iter().map(|(id, _)| (*id, site.patch.add(Node::new("NoOp", [])))).collect();
        let place = |old: Value| {
            arguments.get(&old.node).copied().unwrap_or_else(|| Value { node: ids[&old.node], ..old })
        };
        let is_gated = |old: Value| ids.contains_key(&old.node) || entry.gated.contains(&place(old));

        let mut frames = FxHashMap::default();
        for (id, old) in &self.nodes {
            let mut node = old.clone().named(format!("{prefix}/{}", old.name));
            node.operands = old.operands.iter().map(|&value| place(value)).collect();
            node.controls = old.controls.iter().filter_map(|control| ids.get(control).copied()).collect();
            if let Some(gate) = entry.gate {
                (node.op != "ControlTrigger")
                    .or_skip("a ControlTrigger would run even where the call does not")?;
                if node.is_merge() {
                    // A control edge does not make a Merge dead.
                    for (operand, _) in
                        node.operands.iter_mut().zip(&old.operands).filter(|(_, old)| !is_gated(**old))
                    {
                        *operand = site.identity(*operand, [gate])?;
                    }
                } else if node.controls.is_empty() && !old.operands.iter().any(|&value| is_gated(value)) {
                    node.controls.push(gate);
                }
            }
            if let Some(frame) =
                old.attrs.get("frame_name").and_then(Attr::to::<&str>).filter(|_| old.is_enter())
            {
                let renamed =
                    frames.entry(frame).or_insert_with(|| site.new_frame(&format!("{prefix}/{frame}")));
                node.attrs.insert("frame_name", renamed.clone());
            }
            if !site.patch.graph().is_body() && has_unnumbered_results(site.patch.module(), old) {
                return skip(format!("the order of the results of the custom op `{}` is not known", old.op));
            }
            self.move_colocation(&mut node, prefix, site.patch.graph());
            *site.patch.node_mut(ids[id]) = node;
        }

        let mut awaited: Vec<_> = self.last_effects.iter().map(|id| ids[id]).collect();
        if outputs.is_empty() {
            awaited.extend(entry.gate);
            return Ok(Copied { results: Vec::new(), end: Some(site.all_of("done", awaited)) });
        }
        if let [only] = outputs {
            let implied = self.body.needed_by([only.node]);
            awaited = self.last_effects.iter().filter(|id| !implied[id.index()]).map(|id| ids[id]).collect();
        }
        let done = (!awaited.is_empty()).then(|| site.all_of("done", awaited));
        let result = |&old: &Value| {
            let value = place(old);
            let after = done.or(entry.gate.filter(|_| !is_gated(old)));
            if after.is_some() || site.patch.ty(value).is_ref {
                site.identity(value, after)
            } else {
                Ok(value)
            }
        };
        Ok(Copied { results: outputs.iter().map(result).collect::<Outcome<_>>()?, end: None })
    }

    /// Keeps colocation among the copied nodes. Other names mean nothing in the new graph.
    fn move_colocation(&self, node: &mut Node, prefix: &str, graph: &Graph) {
        let Some(groups) = node.attrs.remove("_class") else { return };
        let names =
            groups.to::<Vec<&str>>().into_iter().flatten().filter_map(|group| group.strip_prefix("loc:@"));
        let moved =
            names.filter(|name| self.body.find(name).is_some()).map(|name| format!("{prefix}/{name}"));
        let groups: Vec<_> =
            moved.filter(|name| graph.find(name).is_none()).map(|name| format!("loc:@{name}")).collect();
        if !groups.is_empty() {
            node.attrs.insert("_class", groups);
        }
    }
}

/// A function's body names results and a graph numbers them, and only a signature relates the two.
fn has_unnumbered_results(module: &Module, node: &Node) -> bool {
    let is_custom = ops::signature(&node.op).is_none() && !module.functions.contains_key(&node.op);
    is_custom && node.carried.is_some() && !node.results.is_empty()
}

/// The fewest nodes that run on every call, and after which all that `matters` has run.
fn last_effects(
    body: &Graph,
    order: &[NodeId],
    runs: &[bool],
    matters: &dyn Fn(NodeId) -> bool,
) -> Outcome<Vec<NodeId>> {
    // How many branches and loops a node is in, and whether it has an effect in them that nothing outside awaits yet.
    let (mut depths, mut pending) = (vec![0u32; body.id_bound()], vec![false; body.id_bound()]);
    let has_effects = order.iter().any(|&id| runs[id.index()] && matters(id));
    let (mut outer, mut inner) = (Vec::new(), Vec::new());
    for &id in order.iter().filter(|id| runs[id.index()]) {
        let node = &body[id];
        let depth = node.predecessors().map(|input| depths[input.index()]).max().unwrap_or(0);
        let heads_loop = node.operands.iter().any(|value| body[value.node].is_back_edge());
        depths[id.index()] = match node.op.as_str() {
            "Exit" | "RefExit" => depth.saturating_sub(2),
            _ if node.is_merge() && !heads_loop => depth.saturating_sub(1),
            _ => depth + u32::from(node.is_switch() || node.is_enter()),
        };
        let own = matters(id);
        // An effect in a loop reaches the Exit nodes only along the back edges.
        let follows = heads_loop && has_effects || node.predecessors().any(|input| pending[input.index()]);
        if depths[id.index()] > 0 {
            pending[id.index()] = own || follows;
            inner.extend(own.then_some(id));
        } else if own || follows {
            outer.push(id);
        }
    }
    let covered = body.needed_by(outer.iter().flat_map(|&id| body[id].predecessors()));
    if let Some(&stray) = inner.iter().find(|id| !covered[id.index()]) {
        return skip(format!(
            "nothing could wait for `{}`, which is in a branch or a loop",
            body[stray].name
        ));
    }
    outer.retain(|id| !covered[id.index()]);
    Ok(outer)
}

/// A node of a body as it is for a caller that gives these attributes.
fn instantiate(old: &Node, given: &Attrs) -> Outcome<Node> {
    let (mut node, signature) = (old.clone(), ops::signature(&old.op));
    node.results.iter_mut().for_each(|ty| *ty = portable(ty));
    if let Some(name) = substitute(&mut node.attrs, given) {
        return skip(format!("the call does not give the attribute `{name}`"));
    }
    if let Some(signature) = signature.filter(|_| node.attrs != old.attrs) {
        let mut lists =
            signature.operands.iter().chain(&signature.results).filter_map(|arg| arg.length_attr());
        lists
            .all(|length| node.attrs.get(length) == old.attrs.get(length))
            .or_skip(format!("the caller decides how many values `{}` has", old.name))?;
        let types = signature.result_types(&node.attrs)?.into_iter();
        node.results = types.map(|(dtype, is_ref)| Type { is_ref, ..Type::of(dtype) }).collect();
    }
    keep_state_name(&mut node);
    Ok(node)
}

/// State without a `shared_name` may go by its node's name, which is about to change.
pub(crate) fn keep_state_name(node: &mut Node) {
    if is_variable(node) || node.attrs.get("use_node_name_sharing") == Some(&Attr::Bool(true)) {
        let name = state_name(node).1.to_owned();
        node.attrs.insert("shared_name", name);
    }
}

/// A type without its graph's symbols.
pub(crate) fn portable(ty: &Type) -> Type {
    let held = ty.held.as_ref().map(|held| held.iter().map(portable).collect());
    Type { shape: ty.shape.without_symbols(), held, elements: None, ..*ty }
}

/// Fills in placeholders, and returns one that `given` lacks.
fn substitute(attrs: &mut Attrs, given: &Attrs) -> Option<Name> {
    fn fill(attr: &mut Attr, given: &Attrs) -> Option<Name> {
        match attr {
            Attr::Placeholder(name) => match given.get(name) {
                Some(value) => *attr = value.clone(),
                None => return Some(name.clone()),
            },
            Attr::Function(function) => return substitute(&mut function.attrs, given),
            Attr::List(items) => return items.iter_mut().find_map(|item| fill(item, given)),
            _ => {}
        }
        None
    }
    let mut missing = None;
    attrs.retain(|_, attr| {
        missing = fill(attr, given).or(missing.take());
        true
    });
    missing
}
