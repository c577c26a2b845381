//! Sends the name of each state forward from its definitions until nothing more is learnt.

use regraft_pass::prelude::*;

use super::{Access, Call, CallKind, Handles, Instance, InstanceId, Site, State, StateId, StateKind, Usage};

/// Handles that go into deeper calls escape.
const MAX_DEPTH: usize = 64;

/// How many nodes of functions may be looked at, as a multiple of their number. A few functions that
/// shuffle their arguments have exponentially many instances.
const MAX_LOOKS: usize = 1000;

/// The shared name that asks for a new resource each time.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

type Names = Vec<StateId>;

/// Definitions with equal identities give handles to the same state.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    /// A table and a variable never share, nor do a reference and a resource variable.
    Shared {
        is_variable: bool,
        is_ref: bool,
        name: (&'a str, &'a str),
    },
    Own(Option<&'a Name>, Value),
}

struct Tracer<'a> {
    module: &'a Module,
    handles: Handles,
    identities: FxHashMap<Identity<'a>, StateId>,
    instantiated: FxHashMap<(&'a Name, Vec<Names>), InstanceId>,
    stack: Vec<&'a Name>,
    budget: usize,
}

pub(super) fn trace(module: &Module) -> Result<Handles> {
    let size: usize = module.graphs().map(|(_, graph)| graph.len() + 1).sum();
    let (identities, instantiated, stack) = Default::default();
    let handles = Handles { states: Vec::new(), instances: Vec::new() };
    let mut tracer = Tracer { module, handles, identities, instantiated, stack, budget: size * MAX_LOOKS };
    for (id, node) in module.main.nodes().filter(|(_, node)| is_variable(node) && !node.results.is_empty()) {
        tracer.define(None, node, id.result(0));
    }
    tracer.look_at(None, &module.main, &[])?;

    // A loop leaves instances behind from before all that its body may be given was known.
    let mut handles = tracer.handles;
    let reach = handles.reach(vec![true; module.main.id_bound()]);
    for instance in reach.instances().collect::<Vec<_>>().into_iter().rev() {
        record(&mut handles, module, instance);
    }
    Ok(handles)
}

impl<'a> Tracer<'a> {
    fn look_at(
        &mut self,
        function: Option<&'a Name>,
        graph: &'a Graph,
        arguments: &[Names],
    ) -> Result<InstanceId> {
        let (callees, callers, names) = Default::default();
        let mut here = Instance { function: function.cloned(), callees, callers, names };
        let given = graph.interface().inputs.iter().zip(arguments).filter(|(_, names)| !names.is_empty());
        here.names.extend(given.map(|(port, names)| (port.value, names.clone())));
        let order = graph.topological_order()?;
        loop {
            let mut comes_round = false;
            for &id in &order {
                comes_round |= self.step(function, graph, id, &mut here)? && graph[id].is_back_edge();
            }
            if !comes_round {
                self.handles.instances.push(here);
                return Ok(InstanceId(self.handles.instances.len() - 1));
            }
        }
    }

    /// Names a node's results, and tells whether that was news.
    fn step(
        &mut self,
        function: Option<&'a Name>,
        graph: &'a Graph,
        id: NodeId,
        here: &mut Instance,
    ) -> Result<bool> {
        let node = &graph[id];
        let mut results = vec![Names::new(); node.results.len()];
        if let Some(call) = Call::of(self.module, node) {
            here.callees.remove(&id);
            if let Some(callees) = self.call(&call, graph, here, &mut results)? {
                here.callees.insert(id, callees);
            }
        } else {
            for (position, &operand) in node.operands.iter().enumerate() {
                let names = here.named_by(operand);
                let Some(usage) = (!names.is_empty()).then(|| Usage::of(graph, node, position)) else {
                    continue;
                };
                for port in (0..results.len()).filter(|&port| usage.carries(node, position, port)) {
                    unite(&mut results[port], names);
                }
            }
            // Their arguments are unknown, but they may find variables by shared name.
            for name in self.module.callees(node) {
                if let Some(callee) = self.instantiate(name, &[])? {
                    here.callees.entry(id).or_default().push(callee);
                }
            }
        }
        let mut is_news = false;
        for (port, (mut names, ty)) in results.into_iter().zip(&node.results).enumerate() {
            let value = id.result(port);
            if names.is_empty()
                && (ty.is_ref || ty.dtype == DType::Resource)
                && here.named_by(value).is_empty()
            {
                names.push(self.define(function, node, value));
            }
            is_news |= !names.is_empty() && unite(here.names.entry(value).or_default(), &names);
        }
        Ok(is_news)
    }

    /// The instances that a call runs, unless it cannot be followed.
    fn call(
        &mut self,
        call: &Call<'a>,
        graph: &Graph,
        here: &Instance,
        results: &mut [Names],
    ) -> Result<Option<Vec<InstanceId>>> {
        let passed =
            |&value: &Value| if graph.ty(value).is_ref { Vec::new() } else { here.named_by(value).into() };
        let mut arguments: Vec<Names> = call.arguments.iter().map(passed).collect();
        if call.kind == CallKind::Loop {
            loop {
                let Some(body) = self.instantiate(call.functions[1], &arguments)? else { return Ok(None) };
                if !self.unite_returned(&mut arguments, body) {
                    break;
                }
            }
            results.clone_from_slice(&arguments);
        }
        let callees = call.functions.iter().map(|name| self.instantiate(name, &arguments));
        let callees = callees.collect::<Result<Option<Vec<_>>>>()?;
        for &callee in callees.iter().flatten().filter(|_| call.kind != CallKind::Loop) {
            self.unite_returned(results, callee);
        }
        Ok(callees)
    }

    fn unite_returned(&self, all: &mut [Names], callee: InstanceId) -> bool {
        let body = self.handles.graph(self.module, callee);
        let pairs = all.iter_mut().zip(&body.interface().outputs);
        let handles = pairs.filter(|(_, port)| !body.ty(port.value).is_ref);
        handles
            .fold(false, |grew, (names, port)| unite(names, self.handles.named_by(callee, port.value)) | grew)
    }

    /// `None` for a recursive call.
    fn instantiate(&mut self, name: &'a Name, arguments: &[Names]) -> Result<Option<InstanceId>> {
        let key = (name, arguments.to_vec());
        if let Some(&instance) = self.instantiated.get(&key) {
            return Ok(Some(instance));
        }
        if self.stack.contains(&name) {
            return Ok(None);
        }
        if self.stack.len() == MAX_DEPTH {
            // Down there, a function could reach a variable by its shared name, with no handle passed.
            let mut bodies = self.module.functions.values().map(|function| &function.body);
            let may_hide = bodies.any(|body| body.nodes().any(|(_, node)| is_variable(node)));
            return if may_hide { Err(gives_up(name, "too deeply")) } else { Ok(None) };
        }
        let body = &self.module.functions[name].body;
        let left = self.budget.checked_sub(body.len() + 1);
        self.budget = left.ok_or_else(|| gives_up(name, "with too many different handles"))?;
        self.stack.push(name);
        let instance = self.look_at(Some(name), body, arguments)?;
        self.stack.pop();
        self.instantiated.insert(key, instance);
        Ok(Some(instance))
    }

    fn define(&mut self, function: Option<&'a Name>, node: &'a Node, value: Value) -> StateId {
        let name = state_name(node);
        let kind = match name.1 {
            ANONYMOUS => StateKind::Other,
            _ if is_variable(node) => StateKind::Variable,
            _ if node.op.contains("HashTable") => StateKind::Table,
            _ => StateKind::Other,
        };
        let identity = match kind {
            StateKind::Other => Identity::Own(function, value),
            _ => Identity::Shared { is_variable: is_variable(node), is_ref: node.results[0].is_ref, name },
        };
        let states = &mut self.handles.states;
        *self.identities.entry(identity).or_insert_with(|| {
            let name = if function.is_none() { node.name.clone() } else { name.1.into() };
            states.push(State { name, kind, accesses: Vec::new() });
            StateId(states.len() - 1)
        })
    }
}

fn gives_up(function: &str, how: &str) -> Diagnostic {
    Diagnostic::new(504, format!("cannot follow the variables: `{function}` is called {how}"))
        .help("run `inline-calls` first, or use a pipeline that leaves variables alone")
}

/// Adds to a sorted set, and tells whether it grew.
fn unite(names: &mut Names, more: &[StateId]) -> bool {
    let before = names.len();
    names.extend(more);
    names.sort();
    names.dedup();
    names.len() > before
}

/// Lists an instance's accesses with their states, and its calls with their callees.
fn record(handles: &mut Handles, module: &Module, instance: InstanceId) {
    let (graph, here) = (handles.graph(module, instance), &handles[instance]);
    let (mut accesses, mut calls) = (Vec::new(), Vec::new());
    for (id, node) in graph.nodes() {
        let site = Site { instance, node: id };
        let callees = here.callees.get(&id);
        calls.extend(callees.into_iter().flatten().map(|&callee| (callee, site)));
        let is_call = Call::of(module, node).is_some();
        let mut taken = FxHashSet::default();
        for (position, &operand) in node.operands.iter().enumerate() {
            for &state in here.named_by(operand) {
                let usage = match callees {
                    _ if !is_call => Usage::of(graph, node, position),
                    _ if graph.ty(operand).is_ref => Usage::Dereference,
                    Some(_) => Usage::Forward,
                    None => Usage::Escape,
                };
                taken.insert(state);
                accesses.push((state, Access { site, usage }));
            }
        }
        let is_passed = node.op == Node::ARGUMENT || is_call && callees.is_some();
        let usage = if is_passed { Usage::Forward } else { Usage::Define };
        let given = (0..node.results.len()).flat_map(|port| here.named_by(id.result(port)));
        accesses.extend(
            given.filter(|&&state| taken.insert(state)).map(|&state| (state, Access { site, usage })),
        );
    }
    accesses.into_iter().for_each(|(state, access)| handles.states[state.0].accesses.push(access));
    calls.into_iter().for_each(|(callee, site)| handles.instances[callee.0].callers.push(site));
}
