//! Which functions may change their signatures, and what must change with them.

use std::collections::BTreeSet;

use regraft_pass::prelude::*;

use crate::{Call, CallKind};

/// Attributes by which TensorFlow finds a function to run in another's place, or for its gradient.
const TWIN_ATTRS: [&str; 2] = ["forward_function_name", "backward_function_name"];
const INTERFACE_ATTRS: [&str; 2] = ["api_implements", "_implements"];

/// A function's name, or `None` for the main graph.
pub(crate) type Host = Option<Name>;

pub(crate) fn graph_of<'m>(module: &'m Module, host: &Host) -> &'m Graph {
    host.as_ref().map_or(&module.main, |name| &module.functions[name].body)
}

pub(crate) fn graph_mut<'m>(module: &'m mut Module, host: &Host) -> &'m mut Graph {
    match host {
        Some(name) => &mut module.functions.get_mut(name).expect("the function is in the library").body,
        None => &mut module.main,
    }
}

/// The functions that are known by name to more than the calls, branches and loops that a pass can change: to a
/// SavedModel's objects, to a dataset, or to TensorFlow. One that is used as an op may have a gradient on file.
pub(crate) fn public_functions(module: &Module) -> FxHashSet<Name> {
    fn twins(attrs: &Attrs) -> impl Iterator<Item = Name> {
        TWIN_ATTRS.iter().filter_map(|attr| attrs.get(attr)?.to::<&str>()).map(Name::from)
    }
    let mut public = FxHashSet::default();
    for (name, ir::Function { body, attrs, .. }) in &module.functions {
        let is_marked = TWIN_ATTRS.iter().chain(&INTERFACE_ATTRS).any(|attr| attrs.get(attr).is_some());
        public.extend((is_marked || !body.interface().kept.is_empty()).then(|| name.clone()));
        public.extend(twins(attrs));
    }
    for (_, node) in module.graphs().flat_map(|(_, graph)| graph.nodes()) {
        let callees = module.callees(node);
        if callees.is_empty() {
            continue;
        }
        public.extend(twins(&node.attrs));
        if plain_call(module, node).is_none_or(|call| call.functions.len() != callees.len()) {
            public.extend(callees.into_iter().cloned());
        }
    }
    public
}

/// A call that names its functions in attributes.
pub(crate) fn plain_call<'a>(module: &Module, node: &'a Node) -> Option<Call<'a>> {
    Call::function_attrs(&node.op).and_then(|_| Call::of(module, node))
}

/// Functions that share a signature, because some node runs several of them, with every node that runs any.
pub(crate) struct Family {
    pub(crate) kind: CallKind,
    /// Those whose results are the nodes' results.
    pub(crate) bodies: BTreeSet<Name>,
    pub(crate) conditions: BTreeSet<Name>,
    pub(crate) sites: Vec<(Host, NodeId)>,
}

impl Family {
    /// The families whose signatures the pass may change.
    pub(crate) fn all(cx: &mut Context<'_>) -> Result<Vec<Family>> {
        if cx.module().functions.is_empty() {
            return Ok(Vec::new());
        }
        let (mut fixed, mut sites) = (public_functions(cx.module()), Vec::new());
        cx.edit_all(|editor| {
            let (graph, host) = (editor.graph(), editor.function().cloned());
            if !graph.interface().inputs.iter().all(|port| editor.is_in_scope(port.value.node)) {
                fixed.extend(host.clone());
            }
            let calls = graph.nodes_of(|op| Call::function_attrs(op).is_some());
            sites.extend(calls.map(|id| (host.clone(), id, editor.is_in_scope(id))));
            Ok(())
        })?;
        let module = cx.module();
        let (mut calls, mut callers) = (Vec::new(), FxHashMap::<&Name, Vec<usize>>::default());
        for (host, id, is_in_scope) in sites {
            let Some(call) = plain_call(module, &graph_of(module, &host)[id]) else { continue };
            fixed.extend(call.functions.iter().filter(|_| !is_in_scope).map(|&name| name.clone()));
            call.functions.iter().for_each(|&name| callers.entry(name).or_default().push(calls.len()));
            calls.push(Some((host, id, call)));
        }

        let mut families = Vec::new();
        for first in 0..calls.len() {
            let Some(kind) = calls[first].as_ref().map(|(.., call)| call.kind) else { continue };
            let (bodies, conditions, sites) = Default::default();
            let (mut family, mut pending, mut is_uniform) =
                (Family { kind, bodies, conditions, sites }, vec![first], true);
            while let Some(index) = pending.pop() {
                let Some((host, id, call)) = calls[index].take() else { continue };
                let results = graph_of(module, &host)[id].results.len();
                is_uniform &= call.kind == kind && !call.functions.is_empty();
                for (position, &name) in call.functions.iter().enumerate() {
                    pending.extend(callers.remove(name).into_iter().flatten());
                    if call.kind == CallKind::Loop && position == 0 {
                        family.conditions.insert(name.clone());
                    } else {
                        is_uniform &= module.functions[name].body.interface().outputs.len() == results;
                        family.bodies.insert(name.clone());
                    }
                }
                family.sites.push((host, id));
            }
            let is_free = family.functions().all(|name| !fixed.contains(name));
            if is_uniform && is_free && family.bodies.is_disjoint(&family.conditions) {
                families.push(family);
            }
        }
        Ok(families)
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = &Name> {
        self.conditions.iter().chain(&self.bodies)
    }

    /// Where the functions' arguments begin among a node's operands.
    pub(crate) fn first_argument(&self) -> usize {
        usize::from(self.kind == CallKind::Branch)
    }

    /// The signature that the bodies share.
    pub(crate) fn interface<'m>(&self, module: &'m Module) -> &'m ir::Interface {
        module.functions[self.bodies.first().expect("a call runs a function")].body.interface()
    }
}
