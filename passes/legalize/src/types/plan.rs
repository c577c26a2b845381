//! Changes the types of many nodes at once, and converts on each edge whose ends then disagree.

use std::collections::BTreeMap;

use regraft_pass::Stats;
use regraft_pass::prelude::ir::Rewriter;
use regraft_pass::prelude::*;

use super::casts::Casts;
use super::numbers::cast_tensor;

/// New types for some nodes of a module. Calls and their functions have to agree, and so do a loop's ends.
#[derive(Default)]
pub(super) struct Plan {
    /// By function; `None` is the main graph.
    pub(super) graphs: BTreeMap<Option<Name>, GraphPlan>,
}

#[derive(Default)]
pub(super) struct GraphPlan {
    pub(super) nodes: FxHashMap<NodeId, Retyped>,
    /// The outputs, by position, that change type. The others keep theirs.
    pub(super) outputs: BTreeMap<usize, DType>,
}

/// A node's new attributes, and the types that it then takes and gives.
#[derive(Clone)]
pub(super) struct Retyped {
    pub(super) attrs: Attrs,
    pub(super) operands: Vec<DType>,
    pub(super) results: Vec<DType>,
}

impl Retyped {
    /// Fails if the op does not allow these attributes.
    pub(super) fn new(signature: &ops::Signature, attrs: Attrs) -> Result<Retyped> {
        signature.check_attrs(&attrs)?;
        let dtypes = |types: Vec<(DType, bool)>| types.into_iter().map(|(dtype, _)| dtype).collect();
        let (operands, results) = (signature.operand_types(&attrs)?, signature.result_types(&attrs)?);
        Ok(Retyped { attrs, operands: dtypes(operands), results: dtypes(results) })
    }

    /// `node` with one attribute changed.
    pub(super) fn with(node: &Node, attr: &str, dtype: DType) -> Option<Retyped> {
        let mut attrs = node.attrs.clone();
        attrs.insert(attr, dtype);
        Retyped::new(ops::signature(&node.op)?, attrs).ok()
    }
}

impl GraphPlan {
    /// The type that a value will have.
    pub(super) fn dtype(&self, graph: &Graph, value: Value) -> DType {
        let planned = self.nodes.get(&value.node).and_then(|node| node.results.get(value.port as usize));
        planned.copied().unwrap_or(graph.ty(value).dtype)
    }

    /// Makes constants and casts give `to` where none of their users is left with `from`, and makes casts take
    /// what their operands will be. Only for plans in which a value of the new type stands for the old one.
    pub(super) fn follow(
        &mut self,
        graph: &Graph,
        (from, to): (DType, DType),
        may_change: &dyn Fn(NodeId) -> bool,
    ) {
        let outputs = graph.interface().outputs.iter().enumerate();
        let unchanged: FxHashSet<_> = outputs
            .filter(|(at, _)| !self.outputs.contains_key(at))
            .map(|(_, port)| port.value.node)
            .collect();
        let is_free_cast = |id: NodeId| graph[id].op == "Cast" && may_change(id);
        for (id, node) in graph.nodes() {
            let attr = match node.op.as_str() {
                "Const" => "dtype",
                "Cast" => "DstT",
                _ => continue,
            };
            let takes_new = |edge: &ir::Use| match edge.edge {
                Edge::Control(_) => true,
                Edge::Operand(at) => {
                    is_free_cast(edge.user)
                        || self.nodes.get(&edge.user).is_some_and(|user| user.operands[at as usize] == to)
                }
            };
            let is_free = may_change(id) && !graph.is_fed(id.result(0)) && !unchanged.contains(&id);
            if is_free && node.results[0].dtype == from && graph.uses(id).iter().all(takes_new) {
                self.nodes.extend(Retyped::with(node, attr, to).map(|retyped| (id, retyped)));
            }
        }
        for (id, node) in graph.nodes().filter(|&(id, _)| is_free_cast(id)) {
            let (operand, result) = (node.operands[0], self.dtype(graph, id.result(0)));
            if (graph.ty(operand).dtype, self.dtype(graph, operand)) == (from, to) {
                let mut attrs = node.attrs.clone();
                attrs.insert("SrcT", to);
                attrs.insert("DstT", result);
                self.nodes.insert(id, Retyped { attrs, operands: vec![to], results: vec![result] });
            }
        }
    }
}

impl Plan {
    pub(super) fn is_empty(&self) -> bool {
        self.graphs.values().all(|graph| graph.nodes.is_empty() && graph.outputs.is_empty())
    }

    /// Carries the plan out as one change, since the module is not valid halfway.
    pub(super) fn apply(&self, cx: &mut Context<'_>, casts: Casts, accuracy: Accuracy) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut module = std::mem::take(cx.module_mut());
        for (function, graph) in module.graphs_mut() {
            if let Some(plan) = self.graphs.get(&function.cloned()) {
                let located = |error| function.cloned().into_iter().fold(error, Diagnostic::in_function);
                apply(graph, plan, casts).map_err(located)?;
            }
        }
        let mut stats = Stats::default();
        stats.accuracy = accuracy;
        cx.adopt(module, &stats);
        cx.infer_types()
    }
}

fn apply(graph: &mut Graph, plan: &GraphPlan, casts: Casts) -> Result<()> {
    let mut order = graph.topological_order()?;
    // No edge may borrow a constant that is yet to change.
    order.sort_by_key(|&id| graph[id].op != "Const");
    let as_it_is = |node: &Node| Retyped {
        attrs: Attrs::new(),
        operands: node.operands.iter().map(|&value| graph.ty(value).dtype).collect(),
        results: node.results.iter().map(|ty| ty.dtype).collect(),
    };
    let before: Vec<_> = order.iter().map(|&id| (id, as_it_is(&graph[id]))).collect();
    let outputs = graph.interface().outputs.iter().enumerate();
    let wanted: Vec<_> = outputs
        .map(|(at, port)| (port.value, *plan.outputs.get(&at).unwrap_or(&graph.ty(port.value).dtype)))
        .collect();
    let named: FxHashMap<_, _> = wanted.iter().copied().filter(|_| !graph.is_body()).collect();

    let (shared, inner) = Default::default();
    let mut work = Work { rewriter: Rewriter::new(graph, &ops::TensorFlow), plan, casts, shared, inner };
    for (id, old) in &before {
        // A constant or a cast may have lost its last user by now.
        if work.rewriter.graph().get(*id).is_some() {
            work.node(*id, old, plan.nodes.get(id), &named)?;
        }
    }
    for (id, _) in before.iter().filter(|(id, _)| plan.nodes.contains_key(id)) {
        work.drop_idle_cast(*id)?;
    }
    let mut interface = work.rewriter.graph().interface().clone();
    for (port, (_, dtype)) in interface.outputs.iter_mut().zip(wanted) {
        if work.rewriter.graph().is_body() && work.rewriter.graph().ty(port.value).dtype != dtype {
            work.rewriter.edit(port.value.node, |patch| port.value = casts.cast(patch, port.value, dtype))?;
        }
    }
    drop(work);
    graph.set_interface(interface);
    Ok(())
}

struct Work<'a> {
    rewriter: Rewriter<'a>,
    plan: &'a GraphPlan,
    casts: Casts,
    /// The casts that edges have been given, for other edges to share.
    shared: FxHashMap<(Value, DType), Value>,
    /// For an output that is cast for its callers, the value that its users take.
    inner: FxHashMap<Value, Value>,
}

impl Work<'_> {
    /// Updates a node whose producers have been. `named` has the types that callers expect.
    fn node(
        &mut self,
        id: NodeId,
        old: &Retyped,
        new: Option<&Retyped>,
        named: &FxHashMap<Value, DType>,
    ) -> Result<()> {
        let mut patch = self.rewriter.patch(id);
        let (graph, types) = (patch.graph(), new.unwrap_or(old));
        let mut operands = graph[id].operands.clone();
        for (value, &dtype) in operands.iter_mut().zip(&types.operands) {
            *value = *self.inner.get(value).unwrap_or(value);
            let found = graph.ty(*value).dtype;
            if found != dtype
                && ![found, dtype].contains(&DType::Unknown)
                && !graph[value.node].is_back_edge()
            {
                // A constant that was asked to change is not copied back.
                *value = if graph.constant(*value).is_some() && self.plan.nodes.contains_key(&value.node) {
                    self.casts.cast(&mut patch, *value, dtype)
                } else {
                    edge(&mut patch, self.casts, &mut self.shared, *value, dtype)
                };
            }
        }
        let expected = |port: usize| named.get(&id.result(port)).copied();
        let disagrees = |port: usize| expected(port).is_some_and(|dtype| dtype != types.results[port]);
        let needs_cast = (0..types.results.len()).any(disagrees);
        if new.is_none() && !needs_cast && operands == graph[id].operands {
            return Ok(());
        }
        let mut node = Node { operands, ..graph[id].clone() };
        if let Some(new) = new {
            retype(&mut node, new)?;
        }
        if !needs_cast {
            *patch.node_mut(id) = node;
            return self.rewriter.apply(patch.into_edit()).map(drop);
        }

        // The name goes to a cast. A replacement has the old types, so a new one takes a second step.
        let name = std::mem::take(&mut node.name);
        let new_output = expected(0).filter(|&dtype| dtype != old.results[0]);
        let added = patch.add(node);
        let mut values: Vec<_> = (0..old.results.len()).map(|port| added.result(port)).collect();
        for (port, value) in values.iter_mut().enumerate() {
            if types.results[port] != old.results[port] {
                let outer = self.casts.cast(&mut patch, *value, old.results[port]);
                self.inner.insert(outer, std::mem::replace(value, outer));
            } else if port == 0 && new_output.is_some() {
                *value = patch.add(Node::new("Identity", [*value])).result(0);
            }
        }
        patch.replace(values);
        self.rewriter.apply(patch.into_edit())?;
        let Some(dtype) = new_output else { return Ok(()) };
        let holder = self.rewriter.graph().resolve_node(&name)?;
        self.inner.insert(holder.result(0), added.result(0));
        let attrs: Attrs = [("SrcT", types.results[0]), ("DstT", dtype)].into_iter().collect();
        let into_cast = |patch: &mut ir::Patch<'_>| {
            let node = patch.node_mut(holder);
            (node.op, node.attrs, node.operands[0]) = ("Cast".into(), attrs, added.result(0));
            node.results[0] = Type::of(dtype);
        };
        self.rewriter.edit(holder, into_cast).map(drop)
    }

    fn drop_idle_cast(&mut self, id: NodeId) -> Result<()> {
        let graph = self.rewriter.graph();
        match graph.get(id).and_then(ops::Cast::from_node) {
            Some(ops::Cast { x, to, .. }) if graph.ty(x).dtype == to && !graph.is_fed(id.result(0)) => {
                self.rewriter.edit(id, |patch| patch.replace([x])).map(drop)
            }
            _ => Ok(()),
        }
    }
}

/// Converts an operand of the patch's root.
fn edge(
    patch: &mut ir::Patch<'_>,
    casts: Casts,
    shared: &mut FxHashMap<(Value, DType), Value>,
    value: Value,
    to: DType,
) -> Value {
    let (graph, root) = (patch.graph(), &patch.graph()[patch.root()]);
    if graph.ty(value).is_ref {
        // The cast now reads the variable, so it has to wait for what the node waits for.
        let mut read = Node::new("Identity", [value]);
        read.controls = root.controls.clone();
        let read = if read.controls.is_empty() { value } else { patch.add(read).result(0) };
        return casts.cast(patch, read, to);
    }
    // The rewriter keeps no orderings for a `Merge`, so its operands may not skip a node.
    if root.is_merge() && graph.constant(value).is_none() {
        return casts.cast(patch, value, to);
    }
    let is_usable = |cast: &Value| match graph.get(cast.node) {
        Some(node) => node.controls.is_empty() && node.device == root.device,
        None => cast.node.index() >= graph.id_bound(),
    };
    super::casts::without_cast(patch, value, to)
        .or_else(|| shared.get(&(value, to)).copied().filter(is_usable))
        .unwrap_or_else(|| {
            let cast = casts.cast(patch, value, to);
            shared.insert((value, to), cast);
            cast
        })
}

fn retype(node: &mut Node, new: &Retyped) -> Result<()> {
    let literal = node.literal().cloned();
    node.attrs = new.attrs.clone();
    if let Some(tensor) = literal {
        let (from, to) = (tensor.dtype(), new.results[0]);
        let error = || {
            Diagnostic::new(220, format!("there is no cast from {from} to {to}")).at_node(node.name.clone())
        };
        node.attrs.insert("value", cast_tensor(&tensor, to).ok_or_else(error)?);
    }
    // A full type says what a list holds.
    if node.results.iter().any(|ty| ty.dtype == DType::Variant) {
        node.carried = None;
    }
    for (ty, &dtype) in node.results.iter_mut().zip(&new.results).filter(|(ty, dtype)| ty.dtype != **dtype) {
        *ty = Type::new(dtype, ty.shape.clone());
    }
    Ok(())
}
