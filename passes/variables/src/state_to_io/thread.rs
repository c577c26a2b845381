//! Sends a variable's values through one graph, along the paths that its handle took.

use std::collections::BTreeMap;

use regraft_pass::prelude::*;

use super::order::Versions;
use super::{Job, updates};
use crate::draft::{Draft, first_free};
use crate::handles::{Call, CallKind, InstanceId, Site, StateId, Usage};
use crate::promotion::Promotion;
use crate::timing::{consumers, is_fetched, is_nested, is_view};

/// A function that takes values in place of handles. Unless it is part of a loop, it gives back, after its old
/// results, the last value of each variable that it is given.
pub(super) struct Purified {
    pub(super) name: Name,
    /// The variables that it may change.
    pub(super) writes: Vec<StateId>,
}

/// One variable in one graph.
struct Thread {
    versions: Versions,
    /// The value of each version so far.
    values: Vec<Value>,
}

pub(super) struct Threader<'a> {
    job: &'a Job<'a>,
    instance: InstanceId,
    graph: &'a Graph,
    purified: &'a FxHashMap<InstanceId, Purified>,
    order: Vec<NodeId>,
    is_nested: Vec<bool>,
    threads: BTreeMap<StateId, Thread>,
    pub(super) draft: Draft,
}

impl<'a> Threader<'a> {
    pub(super) fn new(
        job: &'a Job<'a>,
        instance: InstanceId,
        purified: &'a FxHashMap<InstanceId, Purified>,
    ) -> Result<Threader<'a>> {
        let graph = job.promotion.handles.graph(job.promotion.module, instance);
        let mut order = graph.topological_order()?;
        order.retain(|&node| job.running.contains(Site { instance, node }));
        let (is_nested, threads, draft) = (is_nested(graph)?, BTreeMap::new(), Draft::of(graph));
        Ok(Threader { job, instance, graph, purified, order, is_nested, threads, draft })
    }

    /// Says what a variable holds on entry.
    pub(super) fn start(&mut self, state: StateId, value: Value) {
        let writes = self.order.iter().copied().filter(|&id| self.writes(id, state)).collect();
        let thread = Thread { versions: Versions::new(self.graph, writes), values: vec![value] };
        self.threads.entry(state).or_insert(thread);
    }

    /// What a variable holds after all of its writes.
    pub(super) fn last(&self, state: StateId) -> Value {
        let Thread { versions, values } = &self.threads[&state];
        values[versions.writes.len()]
    }

    /// The function anew, with the variables that it writes; `None` if it is given none of them.
    pub(super) fn function(mut self) -> Result<Option<(ir::Function, Vec<StateId>)>> {
        let Promotion { module, handles, .. } = self.job.promotion;
        for port in &self.graph.interface().inputs {
            self.state_of(port.value).into_iter().for_each(|state| self.start(state, port.value));
        }
        let Some(original) = handles[self.instance].function.as_ref().filter(|_| !self.threads.is_empty())
        else {
            return Ok(None);
        };
        self.rewrite()?;
        for position in 0..self.draft.interface.outputs.len() {
            if let Some(state) = self.state_of(self.draft.interface.outputs[position].value) {
                self.draft.interface.outputs[position].value = self.last(state);
            }
        }
        let callers = handles[self.instance].callers.iter().filter(|&&site| self.job.running.contains(site));
        let kinds: Vec<_> =
            callers.map(|&site| (site, handles.call(module, site).map(|it| it.0.kind))).collect();
        let is_in_loop = |(_, kind): &(Site, _)| *kind == Some(CallKind::Loop);
        if !kinds.iter().any(is_in_loop) {
            for state in self.threads.keys().copied().collect::<Vec<_>>() {
                let ir::Interface { inputs, outputs, .. } = &self.draft.interface;
                let key = first_free("state", |key| inputs.iter().chain(outputs).any(|port| port.key == key));
                let value = self.last(state);
                self.draft.interface.outputs.push(ir::Port { key, value });
            }
        } else if let (Some(&(site, _)), Some(&state)) =
            (kinds.iter().find(|it| !is_in_loop(it)), self.threads.keys().next())
        {
            let why = "one function takes it both as a part of a loop and in another call";
            return Err(self.job.promotion.refuse(520, state, site, why).help("run `inline-calls` first"));
        }
        let written = self.threads.iter().filter(|(_, thread)| !thread.versions.writes.is_empty());
        let writes = written.map(|(&state, _)| state).collect();
        let mut attrs = module.functions[original].attrs.clone();
        // These describe the old signature, or let TensorFlow swap the function for another that has it.
        attrs.retain(|name, _| {
            !(name == "_input_shapes" || name.starts_with("api_") || name.ends_with("ward_function_name"))
        });
        Ok(Some((ir::Function { body: self.draft.finish()?, attrs, carried: BTreeMap::new() }, writes)))
    }

    pub(super) fn rewrite(&mut self) -> Result<()> {
        let mut aliases = FxHashMap::default();
        for id in std::mem::take(&mut self.order) {
            let node = &self.graph[id];
            let mut taken = Vec::new();
            for (position, &operand) in node.operands.iter().enumerate() {
                let named = self.state_of(operand).filter(|_| node.op != Node::ARGUMENT);
                let alias = aliases.get(&operand).copied().filter(|_| !self.graph.is_fed(operand));
                let Some(state) = named.or(alias) else { continue };
                let is_shared = self.graph.ty(operand).is_ref || alias.is_some();
                let passes_on = match is_shared && node.op == "Identity" {
                    true => aliases.insert(id.result(0), state).is_none(),
                    false => {
                        named.is_some()
                            && matches!(self.usage(id, position), Some(Usage::Forward | Usage::Hint))
                    }
                };
                self.check_order(id, state, passes_on, is_shared)?;
                self.supply(id, position, state)?;
                taken.extend(named.map(|state| (position, state)));
            }
            self.convert(id, &taken)?;
        }
        Ok(())
    }

    /// Refuses a node if the version that it meets is up to TensorFlow's scheduler.
    fn check_order(&self, id: NodeId, state: StateId, passes_on: bool, is_shared: bool) -> Result<()> {
        let versions = &self.threads[&state].versions;
        let mut readers = Vec::from_iter((!passes_on).then_some(id));
        if is_shared && !passes_on && is_view(&self.graph[id]) {
            readers.extend(consumers(self.graph, id));
        }
        readers.retain(|&node| self.job.running.contains(self.site(node)));
        let version = versions.met_by(id);
        if let Some((reader, write)) = readers.iter().find_map(|&it| Some((it, versions.rival(it, version)?)))
        {
            let (reader_name, write_name) = (&self.graph[reader].name, &self.graph[write].name);
            let why =
                format!("nothing makes `{reader_name}` run before the write `{write_name}`, or after it");
            let Promotion { module, handles, .. } = self.job.promotion;
            let are_signatures = self.site(reader).instance == handles.main()
                && [reader, write].iter().all(|&it| !module.callees(&self.graph[it]).is_empty());
            return Err((self.job.promotion.refuse(521, state, self.site(reader), &why))
                .maybe_help(
                    are_signatures.then(|| "if these are two signatures, take one with --signature".into()),
                )
                .help("order the two with `tf.control_dependencies`, and export the model again"));
        }
        // Callers get their tensors at the very end, and see whatever the variable's memory holds by then.
        let shows =
            |node: NodeId| is_view(&self.graph[node]) || self.graph[node].results.iter().any(|ty| ty.is_ref);
        let fetched =
            readers.into_iter().chain([id]).find(|&it| is_shared && shows(it) && is_fetched(self.graph, it));
        match (fetched, versions.writes.get(versions.left_by(id))) {
            (Some(output), Some(&write)) => {
                let why =
                    format!("an output shares its memory, which `{}` overwrites", self.graph[write].name);
                Err((self.job.promotion.refuse(521, state, self.site(output), &why)).help(
                    "fetch a value that is computed from the variable, or one that waits for the write",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Gives an operand the version that its node meets.
    fn supply(&mut self, id: NodeId, position: usize, state: StateId) -> Result<()> {
        let (Thread { versions, values }, old) = (&self.threads[&state], self.graph[id].operands[position]);
        let (wanted, is_definition) = (versions.met_by(id), is_variable(&self.graph[old.node]));
        if !is_definition && versions.left_by(old.node) == wanted {
            return Ok(());
        }
        if self.is_nested[old.node.index()] {
            return Err(self.in_frames(state, id, "it is written after it has entered"));
        }
        self.draft[id].operands[position] = values[wanted];
        if !is_definition && self.graph[old.node].op != Node::ARGUMENT {
            self.draft.wait_for(id, old.node);
        }
        Ok(())
    }

    /// Changes a node that took the handles at these positions, and now has their values.
    fn convert(&mut self, id: NodeId, taken: &[(usize, StateId)]) -> Result<()> {
        let node = &self.graph[id];
        if is_variable(node) {
            return match self.state_of(id.result(0)).filter(|_| is_fetched(self.graph, id)) {
                Some(state) => {
                    Err((self.job.promotion.refuse(520, state, self.site(id), "it is an output already"))
                        .help("leave it out of --outputs; it gets an output of its own"))
                }
                None => Ok(()),
            };
        }
        let mut passes_on = false;
        for value in (0..node.results.len()).map(|port| id.result(port)) {
            if let Some(state) = self.state_of(value) {
                self.draft.retype(value, Type::of(self.job.states[&state]));
                passes_on = true;
            }
        }
        let written: Vec<_> = self.threads.keys().copied().filter(|&state| self.writes(id, state)).collect();
        if let Some(&state) = written.first().filter(|_| self.is_nested[id.index()]) {
            return Err(self.in_frames(state, id, "it is written within"));
        }
        if let Some((call, callees)) =
            self.job.promotion.handles.call(self.job.promotion.module, self.site(id))
        {
            return self.convert_call(id, &call, callees, &written);
        }
        let mut usages =
            taken.iter().filter_map(|&(position, state)| Some((self.usage(id, position)?, state)));
        match usages.find(|(usage, _)| matches!(usage, Usage::Read | Usage::Write | Usage::Hint)) {
            Some((_, state)) => {
                let new = updates::on_tensor(&mut self.draft, id)?.ok_or_else(|| {
                    let why = format!("no ordinary op does what {} does", node.op);
                    self.job.promotion.refuse(522, state, self.site(id), &why).help(self.job.leave_out(state))
                })?;
                self.draft.replace(id, new)?;
                written.into_iter().for_each(|state| self.record(state, id.result(0)));
            }
            None if passes_on => {
                let node = &mut self.draft[id];
                node.op = node.op.trim_start_matches("Ref").into();
                let dtypes: Vec<_> = node.results.iter().map(|ty| ty.dtype).collect();
                node.attrs
                    .insert("T", if node.op == "IdentityN" { Attr::from(dtypes) } else { dtypes[0].into() });
            }
            None => {}
        }
        Ok(())
    }

    fn convert_call(
        &mut self,
        id: NodeId,
        call: &Call<'_>,
        callees: &[InstanceId],
        written: &[StateId],
    ) -> Result<()> {
        let Some(callees) = callees.iter().map(|it| self.purified.get(it)).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        let states: Vec<_> = call.arguments.iter().map(|&argument| self.state_of(argument)).collect();
        if call.kind == CallKind::Loop {
            if let Some(&state) = callees[0].writes.first() {
                let error =
                    self.job.promotion.refuse(522, state, self.site(id), "a loop's condition writes it");
                return Err(error.help("move the write into the loop's body"));
            }
            for &state in written {
                let port = states.iter().position(|&it| it == Some(state));
                port.into_iter().for_each(|port| self.record(state, id.result(port)));
            }
        } else {
            // A function that is used as an op may have more results than its call has listed.
            let body = &self.job.promotion.module.functions[call.functions[0]].body;
            let listed = self.draft[id].results.len();
            self.draft[id].results.extend(body.interface().outputs[listed..].iter().map(|_| Type::UNKNOWN));
            for state in states.iter().flatten().copied().collect::<std::collections::BTreeSet<_>>() {
                let value = id.result(self.draft[id].results.len());
                self.draft.retype(value, Type::of(self.job.states[&state]));
                if written.contains(&state) {
                    self.record(state, value);
                }
            }
        }
        let operands = &self.draft[id].operands[usize::from(call.kind == CallKind::Branch)..];
        let takes: Vec<_> = operands.iter().map(|&value| self.draft.ty(value).dtype).collect();
        retarget(&mut self.draft[id], &self.graph[id], &callees, &takes);
        Ok(())
    }

    fn record(&mut self, state: StateId, value: Value) {
        self.threads.entry(state).and_modify(|thread| thread.values.push(value));
    }

    fn writes(&self, id: NodeId, state: StateId) -> bool {
        let operands = self.graph[id].operands.iter().enumerate();
        let mut positions = operands.filter(|&(_, &operand)| self.state_of(operand) == Some(state));
        positions.any(|(position, _)| match self.usage(id, position) {
            Some(usage) => usage == Usage::Write,
            None => {
                let callees =
                    self.job.promotion.handles[self.instance].callees.get(&id).into_iter().flatten();
                callees.filter_map(|it| self.purified.get(it)).any(|callee| callee.writes.contains(&state))
            }
        })
    }

    /// `None` for a call.
    fn usage(&self, id: NodeId, position: usize) -> Option<Usage> {
        let node = &self.graph[id];
        Call::of(self.job.promotion.module, node).is_none().then(|| Usage::of(self.graph, node, position))
    }

    fn state_of(&self, value: Value) -> Option<StateId> {
        let names = self.job.promotion.handles.named_by(self.instance, value);
        names.iter().copied().find(|state| self.job.states.contains_key(state))
    }

    fn site(&self, node: NodeId) -> Site {
        Site { instance: self.instance, node }
    }

    fn in_frames(&self, state: StateId, id: NodeId, what: &str) -> Diagnostic {
        let why = format!("{what} a Switch branch or an Enter loop");
        (self.job.promotion.refuse(523, state, self.site(id), &why))
            .help("run `ref-to-resource` and `raise-control-flow` first, which make those into If and While")
    }
}

/// Points a call at its new functions, and lists the types that it now takes and gives.
fn retarget(node: &mut Node, old: &Node, callees: &[&Purified], takes: &[DType]) {
    node.attrs.remove("_read_only_resource_inputs");
    let Some((kind, attrs)) = Call::function_attrs(&node.op) else {
        node.op = callees[0].name.clone();
        return;
    };
    let (mut callees, gives) = (callees.iter(), node.results.clone());
    for &name in attrs {
        let Some(mut attr) = node.attrs.remove(name) else { continue };
        let items = match &mut attr {
            Attr::List(items) => &mut items[..],
            one => std::slice::from_mut(one),
        };
        for (item, callee) in items.iter_mut().zip(&mut callees) {
            if let Attr::Function(function) = item {
                function.name = callee.name.clone();
            }
        }
        node.attrs.insert(name, attr);
    }
    let (takes_attr, gives_attr) = if kind == CallKind::Loop { ("T", "T") } else { ("Tin", "Tout") };
    for (name, dtypes) in
        [(takes_attr, takes.to_vec()), (gives_attr, gives.iter().map(|ty| ty.dtype).collect())]
    {
        let listed = old.attrs.get(name).and_then(Attr::to::<Vec<DType>>).unwrap_or_default();
        // The type of an unknown op's result is known only from this list.
        let known =
            |(at, dtype)| listed.get(at).copied().filter(|_| dtype == DType::Unknown).unwrap_or(dtype);
        node.attrs.insert(name, dtypes.into_iter().enumerate().map(known).collect::<Vec<_>>());
    }
    let shapes = old.attrs.get("output_shapes").and_then(Attr::to::<Vec<Shape>>);
    if let Some(mut shapes) = shapes.filter(|shapes| !shapes.is_empty()) {
        shapes.resize(gives.len(), Shape::UNKNOWN);
        for ((shape, new), old) in shapes.iter_mut().zip(&gives).zip(&old.results) {
            if new.dtype != old.dtype {
                *shape = Shape::UNKNOWN;
            }
        }
        node.attrs.insert("output_shapes", shapes);
    }
}
