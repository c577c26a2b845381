//! Proves that a change of type throughout a module changes no value, or finds where it might.
//!
//! If every node that makes new values makes only such as both types hold, then all the values that calls, loops
//! and lists hand on are such too. So each node is judged on the assumption that its operands are.

use std::collections::BTreeSet;

use regraft_pass::prelude::analysis::Ranges;
use regraft_pass::prelude::ir::FunctionRef;
use regraft_pass::prelude::*;

use super::classes::{Class, INDEX_ARITHMETIC};
use super::numbers::{embeds, holds_tensor};
use super::plan::{GraphPlan, Plan};
use super::stand_ins::Slot;
use super::throughout::{is_container, is_plain_call, is_plumbing};
use super::{graph_of, misfit, place};

/// Deeper calls are judged without what their callers know.
const MAX_DEPTH: usize = 32;
/// A function is judged for so many sets of arguments, and then once for any.
const MAX_CONTEXTS: usize = 8;

type Bounds = Vec<Option<Interval>>;

/// The nodes whose values `plan` may change. An integer that is known not to fit is an error.
pub(super) fn doubts(module: &Module, plan: &Plan, from: DType, to: DType) -> Result<Vec<String>> {
    let both = Interval::of_type(from).zip(Interval::of_type(to)).map(|(a, b)| clipped(a, b));
    let (judged, doubts) = Default::default();
    let mut proof = Proof { module, plan, from, to, both, judged, doubts };
    proof.graph(None, &[], 0)?;
    while let Some(name) = module.functions.keys().find(|name| !proof.judged.contains_key(name)) {
        proof.function(name, Vec::new(), 0)?;
    }
    Ok(proof.doubts.into_iter().collect())
}

struct Proof<'a> {
    module: &'a Module,
    plan: &'a Plan,
    from: DType,
    to: DType,
    /// The numbers that both types hold, if they are integers.
    both: Option<Interval>,
    /// For each function, bounds on its arguments with those on its results that follow.
    judged: FxHashMap<&'a Name, Vec<(Bounds, Bounds)>>,
    doubts: BTreeSet<String>,
}

impl<'a> Proof<'a> {
    fn function(&mut self, name: &Name, mut arguments: Bounds, depth: usize) -> Result<Bounds> {
        let Some((name, _)) = self.module.functions.get_key_value(name) else { return Ok(Vec::new()) };
        let contexts = self.judged.entry(name).or_default();
        if contexts.len() >= MAX_CONTEXTS || depth >= MAX_DEPTH {
            arguments.clear();
        }
        if let Some((_, results)) = contexts.iter().find(|(earlier, _)| *earlier == arguments) {
            return Ok(results.clone());
        }
        // A recursive call finds nothing known of the results.
        let at = contexts.len();
        contexts.push((arguments.clone(), Vec::new()));
        let results =
            self.graph(Some(name), &arguments, depth + 1).map_err(|error| error.in_function(name.clone()))?;
        self.judged.entry(name).or_default()[at].1.clone_from(&results);
        Ok(results)
    }

    fn graph(
        &mut self,
        function: Option<&'a Name>,
        arguments: &[Option<Interval>],
        depth: usize,
    ) -> Result<Bounds> {
        let module = self.module;
        let graph = graph_of(module, function);
        let (plan, ranges) = (&self.plan.graphs[&function.cloned()], Ranges::default());
        let range = |value| ranges.get(graph, value);
        let inputs = graph.interface().inputs.iter().map(|port| port.value);
        let given: FxHashMap<_, _> = inputs.zip(arguments.iter().copied()).collect();
        let mut doubted = Vec::new();
        for id in graph.topological_order()? {
            let node = &graph[id];
            let returned = self.call(graph, node, &range, depth)?;
            if let Some(retyped) = plan.nodes.get(&id) {
                for (&value, &dtype) in node.operands.iter().zip(&retyped.operands) {
                    if plan.dtype(graph, value) != dtype && !self.fits(graph, value, &range)? {
                        doubted.push(value.node);
                    }
                }
                doubted.extend((!self.makes_what_fits(graph, plan, id, &range)?).then_some(id));
            }
            for port in 0..node.results.len() {
                let value = id.result(port);
                let Some(all) = Interval::of_type(graph.ty(value).dtype) else { continue };
                let is_changed = plan.dtype(graph, value) != graph.ty(value).dtype;
                let all = self.both.filter(|_| is_changed).unwrap_or(all);
                let known = match given.get(&value).or(returned.get(port)) {
                    Some(&known) => known,
                    None if node.is_merge() && node.operands.iter().any(|v| graph[v.node].is_back_edge()) => {
                        None
                    }
                    None if node.is_switch() && port == 1 && !graph.is_fed(value) => {
                        let limit = limit_of(graph, node.operands[0], node.operands[1]).and_then(range);
                        range(value).map(|own| below(own, limit))
                    }
                    None => range(value),
                };
                ranges.assume(value, known.map_or(all, |known| clipped(known, all)));
            }
        }
        let outputs = &graph.interface().outputs;
        for (&at, &dtype) in &plan.outputs {
            let value = outputs[at].value;
            if plan.dtype(graph, value) != dtype && !self.fits(graph, value, &range)? {
                doubted.push(value.node);
            }
        }
        self.doubts.extend(doubted.into_iter().map(|id| place(function, &graph[id])));
        Ok(outputs.iter().map(|port| range(port.value)).collect())
    }

    /// Judges the functions that a node runs, and gives bounds on its results.
    fn call(
        &mut self,
        graph: &Graph,
        node: &Node,
        range: &dyn Fn(Value) -> Option<Interval>,
        depth: usize,
    ) -> Result<Bounds> {
        let module = self.module;
        let callees = module.callees(node);
        let mut arguments: Bounds = match is_plain_call(module, node) {
            true => node.operands.iter().map(|&value| range(value)).collect(),
            false => Vec::new(),
        };
        let half = |attr| Some(&node.attrs.get(attr)?.to::<&FunctionRef>()?.name);
        if let (Some(cond), Some(body), false) = (half("cond"), half("body"), arguments.is_empty()) {
            let (test, step) = (&module.functions[cond].body, &module.functions[body].body);
            for (at, state) in arguments.iter_mut().enumerate().filter(|(at, _)| !is_invariant(step, *at)) {
                let dtype = graph.ty(node.operands[at]).dtype;
                *state = Interval::of_type(dtype);
            }
            self.function(cond, arguments.clone(), depth)?;
            let state = arguments.clone();
            let inputs = &test.interface().inputs;
            for (port, argument) in inputs.iter().zip(&mut arguments) {
                let limit = test
                    .interface()
                    .outputs
                    .first()
                    .and_then(|go_on| limit_of(test, port.value, go_on.value));
                let limit = limit.and_then(|limit| {
                    let passed =
                        inputs.iter().position(|port| port.value == limit).and_then(|at| *state.get(at)?);
                    let known = passed.or_else(|| Ranges::default().get(test, limit))?;
                    // Only a limit that changes too is sure to lie within the new type.
                    let is_changed =
                        self.plan.graphs[&Some(cond.clone())].dtype(test, limit) != test.ty(limit).dtype;
                    Some(self.both.filter(|_| is_changed).map_or(known, |both| clipped(known, both)))
                });
                *argument = argument.map(|own| below(own, limit));
            }
            self.function(body, arguments, depth)?;
            return Ok(state);
        }
        if !arguments.is_empty()
            && ["If", "Case"].iter().any(|op| node.op.ends_with(op))
            && ops::signature(&node.op).is_some()
        {
            arguments.remove(0);
        }
        let each = callees.into_iter().map(|name| self.function(name, arguments.clone(), depth));
        let either = |a: Bounds, b: Bounds| a.into_iter().zip(b).map(|(a, b)| Some(a?.hull(b?))).collect();
        let results = each.collect::<Result<Vec<_>>>()?.into_iter().reduce(either);
        Ok(results.filter(|_| is_plain_call(module, node)).unwrap_or_default())
    }

    /// Whether both types hold every element of a value.
    fn fits(&self, graph: &Graph, value: Value, range: &dyn Fn(Value) -> Option<Interval>) -> Result<bool> {
        let what = || format!("`{}`", graph.value_name(value));
        if let Some(error) = self.both.and_then(|_| misfit::refusal(graph, value, self.to, what)) {
            return Err(error);
        }
        let dtype = graph.ty(value).dtype;
        Ok(match (self.both, graph.constant(value)) {
            (Some(both), _) => range(value).is_some_and(|range| both.contains(range)),
            (None, Some(tensor)) => [self.from, self.to].iter().all(|&one| holds_tensor(one, tensor)),
            (None, None) => embeds(dtype, self.from) && embeds(dtype, self.to),
        })
    }

    /// Whether a node gives the same in both types, from operands that both hold.
    fn makes_what_fits(
        &self,
        graph: &Graph,
        plan: &GraphPlan,
        id: NodeId,
        range: &dyn Fn(Value) -> Option<Interval>,
    ) -> Result<bool> {
        let node = &graph[id];
        let is_input = node.op == Node::ARGUMENT || node.op.starts_with("Placeholder");
        if is_input || is_plumbing(node) || is_container(node) || is_plain_call(self.module, node) {
            return Ok(true);
        }
        match node.op.as_str() {
            "Const" => return self.fits(graph, id.result(0), range),
            "Cast" if plan.dtype(graph, id.result(0)) == node.results[0].dtype => return Ok(true),
            "Cast" if plan.dtype(graph, node.operands[0]) != graph.ty(node.operands[0]).dtype => {
                return Ok(true);
            }
            "Cast" => return Ok(self.fits(graph, node.operands[0], range).unwrap_or(false)),
            _ => {}
        }
        let Some(signature) = ops::signature(&node.op) else { return Ok(false) };
        let is_exact = |slot: Slot| match slot.class {
            Class::Moves | Class::Equates | Class::Orders => true,
            Class::Extreme(_) => !slot.may_reduce_nothing,
            // TensorFlow refuses a size that its type cannot hold.
            Class::Index if matches!(signature.name, "Shape" | "ShapeN" | "Size") => true,
            Class::Index if INDEX_ARITHMETIC.contains(&signature.name) => true,
            Class::Index | Class::Wraps | Class::Divides => {
                slot.gives_what_fits(self.from) && slot.gives_what_fits(self.to)
            }
            Class::Rounds | Class::Draws => false,
        };
        let mut defs = signature
            .attrs
            .iter()
            .filter(|def| signature.value(&node.attrs, def.name) == Some(&self.from.into()));
        Ok(defs.all(|def| Slot::new(graph, id, (signature, def), range).is_some_and(is_exact)))
    }
}

/// The part of `range` within `all`, or else `all`.
pub(super) fn clipped(range: Interval, all: Interval) -> Interval {
    let (min, max) = (range.min.max(all.min), range.max.min(all.max));
    if min <= max { Interval::new(min, max) } else { all }
}

fn below(range: Interval, limit: Option<Interval>) -> Interval {
    limit.map_or(range, |limit| clipped(Interval::new(range.min, limit.max - 1), range))
}

/// The value that `counter` is less than whenever `condition` holds.
fn limit_of(graph: &Graph, counter: Value, condition: Value) -> Option<Value> {
    let mut pending = vec![condition];
    for _ in 0..MAX_DEPTH {
        let value = source(graph, pending.pop()?);
        match (graph[value.node].op.as_str(), &graph[value.node].operands[..]) {
            _ if graph.is_fed(value) => {}
            ("LoopCond" | "LogicalAnd", operands) => pending.extend(operands),
            ("Less", &[less, more]) | ("Greater", &[more, less])
                if source(graph, less) == source(graph, counter) =>
            {
                return Some(source(graph, more));
            }
            _ => {}
        }
    }
    None
}

/// Whether a loop's body gives a part of its state back as it came.
fn is_invariant(body: &Graph, at: usize) -> bool {
    let ports = body.interface().inputs.get(at).zip(body.interface().outputs.get(at));
    ports.is_some_and(|(input, output)| source(body, output.value) == input.value)
}

/// What a chain of `Identity` starts from. A variable is not followed, since it changes.
fn source(graph: &Graph, mut value: Value) -> Value {
    while let Some(ops::Identity { input }) = ops::Identity::from_node(&graph[value.node])
        && !graph.is_fed(value)
        && !graph.ty(input).is_ref
    {
        value = input;
    }
    value
}
