//! Goes through a graph's nodes in order, and into the functions that they call.

use std::collections::BTreeMap;

use regraft_codegen::Target;
use regraft_ir::{Attr, Graph, Module, Node, NodeId};
use regraft_ops::{Interpreter, LowerError, effects, has_lowering, signature};
use regraft_prim::{Builder, Folding, Origin, Prim, Program, Type};
use regraft_tensor::{DType, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::arrays::{self, Array};
use super::item::Item;
use super::refusal::{Attempt, Refusal, refuse};
use super::variables::{self, Variables};
use super::{Whole, lists};
use crate::stage::HEAVIEST_SIZE;

/// How deeply calls, branches and loops may nest, since they do so on the thread's stack.
const MAX_DEPTH: usize = 32;

/// Functions that each call the next one twice would otherwise be inlined without end.
const MOST_NODES: usize = 1 << 20;

pub(super) struct Walk<'a> {
    pub(super) module: &'a Module,
    target: Target,
    variables: Variables<'a>,
    /// By [`Origin`].
    nodes: Vec<&'a Node>,
    depth: usize,
}

/// One program in the making: the outermost, a branch, or a part of a loop.
pub(super) struct Scope {
    pub(super) builder: Builder,
    /// What each array holds after the nodes so far.
    pub(super) arrays: BTreeMap<Origin, Array>,
}

impl Scope {
    pub(super) fn new(origin: Origin) -> Scope {
        let mut builder = Builder::new(Folding::Compact);
        builder.set_origin(origin);
        Scope { builder, arrays: BTreeMap::new() }
    }
}

/// `store` holds the variables. `is_general` says that the inputs' types are those of every call.
pub(super) fn lower(
    module: &Module,
    store: &mut Interpreter,
    inputs: &[Type],
    is_general: bool,
    target: Target,
) -> Attempt<Whole> {
    let variables = Variables { store, assigned: is_general.then(FxHashSet::default) };
    let mut walk = Walk { module, target, variables, nodes: Vec::new(), depth: 0 };
    // What was read before it turned out to be assigned is no constant after all.
    loop {
        let assigned = walk.variables.assigned.clone();
        let whole = call(&mut walk, inputs)?;
        if walk.variables.assigned == assigned {
            return Ok(whole);
        }
        walk.nodes.clear();
    }
}

fn call(walk: &mut Walk<'_>, inputs: &[Type]) -> Attempt<Whole> {
    let (graph, mut scope) = (&walk.module.main, Scope::new(Origin::default()));
    let mut arguments = Vec::new();
    for (port, ty) in graph.interface().inputs.iter().zip(inputs) {
        scope.builder.set_origin(walk.origin(&graph[port.value.node])?);
        arguments.push(Item::Tensor(scope.builder.parameter(ty.clone())));
    }
    let mut results = Vec::new();
    for (port, item) in graph.interface().outputs.iter().zip(walk.graph(&mut scope, graph, arguments)?) {
        results.push(item.tensor().map_err(|refusal| refusal.at(&graph[port.value.node]))?);
    }
    arrays::check_uses(&mut scope)?;
    let program = scope.builder.finish(&results).optimize_loops()?;
    walk.require_kernels(&program)?;
    Ok(Whole { program, nodes: walk.nodes.iter().map(|node| node.name.clone()).collect() })
}

impl<'a> Walk<'a> {
    /// A graph's outputs.
    pub(super) fn graph(
        &mut self,
        scope: &mut Scope,
        graph: &'a Graph,
        arguments: Vec<Item>,
    ) -> Attempt<Vec<Item>> {
        if self.depth == MAX_DEPTH {
            return refuse(format!("calls, branches and loops nest more than {MAX_DEPTH} deep"));
        }
        let interface = graph.interface();
        for (port, argument) in interface.inputs.iter().zip(&arguments) {
            if let Item::Tensor(value) = argument
                && ![DType::Unknown, scope.builder.dtype(*value)].contains(&graph.ty(port.value).dtype)
            {
                return refuse(format!("the argument `{}` is given another element type", port.key));
            }
        }
        let mut items: FxHashMap<_, _> =
            interface.inputs.iter().map(|port| port.value).zip(arguments).collect();
        let (needed, mut is_dead) = (self.needed(graph), vec![false; graph.id_bound()]);
        self.depth += 1;
        for id in graph.topological_order()?.into_iter().filter(|id| needed[id.index()]) {
            let node = &graph[id];
            if graph.is_fed(id.result(0)) && node.operands.is_empty() && !has_lowering(&node.op) {
                continue;
            }
            let operands = node.operands.iter().map(|value| items.get(value).cloned()).collect();
            let results = match operands {
                Some(operands) => self.live_node(scope, node, operands, &is_dead),
                None => refuse("its loop cannot be made into a `While`: see docs/control-flow.md"),
            };
            let results = results.map_err(|refusal| refusal.at(node))?;
            is_dead[id.index()] = results.is_none();
            let results = results.unwrap_or_else(|| vec![Item::Dead; node.results.len()]);
            for (port, item) in results.into_iter().enumerate() {
                items.entry(id.result(port)).or_insert(item);
            }
        }
        self.depth -= 1;
        let outputs = interface.outputs.iter().map(|port| items.get(&port.value).cloned());
        match outputs.collect::<Option<Vec<_>>>() {
            Some(outputs) if !outputs.iter().any(|item| matches!(item, Item::Dead)) => Ok(outputs),
            _ => refuse("an output is on a branch that is never taken"),
        }
    }

    /// TensorFlow runs a function's stateful nodes whether or not its results need them.
    fn needed(&self, graph: &Graph) -> Vec<bool> {
        let has_effect = |(_, node): &(NodeId, &Node)| {
            graph.is_body()
                && signature(&node.op).is_some_and(|signature| signature.is_stateful)
                && effects(self.module, node).is_observable()
        };
        let for_effects = graph.needed_by(graph.nodes().filter(has_effect).map(|(id, _)| id));
        graph.needed_by_call().into_iter().zip(for_effects).map(|(a, b)| a || b).collect()
    }

    fn origin(&mut self, node: &'a Node) -> Attempt<Origin> {
        if self.nodes.len() == MOST_NODES {
            return refuse(format!("with its calls inlined, the model has over {MOST_NODES} nodes"));
        }
        self.nodes.push(node);
        Ok(Origin(self.nodes.len() as u32 - 1))
    }

    /// A node's results, or `None` if it is on a branch that is never taken.
    fn live_node(
        &mut self,
        scope: &mut Scope,
        node: &'a Node,
        operands: Vec<Item>,
        is_dead: &[bool],
    ) -> Attempt<Option<Vec<Item>>> {
        let is_live = |item: &Item| !matches!(item, Item::Dead);
        if node.is_merge() {
            let live = operands.into_iter().zip(0i32..).find(|(item, _)| is_live(item));
            let position = |at| Item::Tensor(scope.builder.constant(Tensor::scalar(at)));
            return Ok(live.map(|(item, at)| [item].into_iter().chain([at].map(position)).collect()));
        }
        let runs = operands.iter().all(is_live) && !node.controls.iter().any(|id| is_dead[id.index()]);
        if !runs && node.op != "ControlTrigger" {
            return Ok(None);
        }
        let results = self.node(scope, node, operands)?;
        if results.len() < node.results.len() {
            return refuse(format!(
                "it has {} result(s), but is given {}",
                node.results.len(),
                results.len()
            ));
        }
        Ok(Some(results))
    }

    fn node(&mut self, scope: &mut Scope, node: &'a Node, operands: Vec<Item>) -> Attempt<Vec<Item>> {
        if node.attrs.iter().any(|(_, attr)| matches!(attr, Attr::Placeholder(_))) {
            return refuse("it depends on its function's attributes");
        }
        let origin = self.origin(node)?;
        scope.builder.set_origin(origin);
        match node.op.as_str() {
            "NoOp" | "ControlTrigger" | "Identity" | "RefIdentity" | "IdentityN" => Ok(operands),
            "PartitionedCall" | "StatefulPartitionedCall" => {
                self.graph(scope, self.function(node.attrs.get("f"))?, operands)
            }
            "If" | "StatelessIf" => self.either(scope, origin, node, operands),
            "Case" | "StatelessCase" => self.case(scope, origin, node, operands),
            "While" | "StatelessWhile" => self.repeat(scope, origin, node, operands),
            "Switch" | "RefSwitch" => switch(&scope.builder, operands),
            _ if node.is_control_flow() => {
                refuse("it cannot be made into an `If` or a `While`: see docs/control-flow.md")
            }
            op if let (None, Some(function)) = (signature(op), self.module.functions.get(op)) => {
                self.graph(scope, &function.body, operands)
            }
            _ => match self.plain_node(scope, origin, node, &operands) {
                // Such are the lists that are kept for gradients, and the message of an assertion.
                Err(refusal)
                    if !matches!(refusal.why, LowerError::Invalid(_))
                        && !effects(self.module, node).is_observable() =>
                {
                    Ok(vec![Item::Refused(refusal.at(node)); node.results.len()])
                }
                results => results,
            },
        }
    }

    fn plain_node(
        &mut self,
        scope: &mut Scope,
        origin: Origin,
        node: &Node,
        operands: &[Item],
    ) -> Attempt<Vec<Item>> {
        let b = &mut scope.builder;
        match node.op.as_str() {
            "Assert" => {
                let condition = operands[0].tensor()?;
                let condition = b.reshape(condition, &[])?;
                b.check(condition, condition, "an assertion failed")?;
                Ok(Vec::new())
            }
            _ if node.asset().is_some() => refuse("it names a file"),
            op if has_lowering(op) => {
                let operands = operands.iter().map(Item::tensor).collect::<Attempt<Vec<_>>>()?;
                Ok(regraft_ops::lower(node, &operands, b)?.into_iter().map(Item::Tensor).collect())
            }
            op if op.starts_with("TensorList") => Ok(vec![lists::lower(b, node, operands)?]),
            op if op.starts_with("TensorArray") => arrays::lower(scope, origin, node, operands),
            op if variables::OPS.contains(&op) => self.variables.lower(b, node, operands),
            _ if effects(self.module, node).writes => refuse(variables::KEEPS_NO_STATE),
            _ => refuse("there is no native kernel for this op"),
        }
    }

    fn require_kernels(&self, program: &Program) -> Attempt<()> {
        let blame = |origin: Origin, why: LowerError| {
            let node = self.nodes.get(origin.0 as usize);
            node.into_iter().fold(Refusal::from(why), |refusal, node| refusal.at(node))
        };
        for (value, instruction) in program.instructions() {
            instruction.prim.regions().into_iter().try_for_each(|region| self.require_kernels(region))?;
            if instruction.ty.dims.iter().any(|size| size.weight() > HEAVIEST_SIZE) {
                return Err(blame(instruction.origin, LowerError::NotStatic("a size".into())));
            }
            let operands: Vec<_> = instruction.operands.iter().map(|&operand| &program[operand].ty).collect();
            let mut supported = self.target.check(instruction, &operands);
            // A constant passes that check whatever its type, but one that is a result has to be copied.
            if program.results().contains(&value) {
                let copy = regraft_prim::Instruction { prim: Prim::Reshape, ..instruction.clone() };
                supported = supported.and(self.target.check(&copy, &[&instruction.ty]));
            }
            supported
                .map_err(|missing| blame(missing.origin, LowerError::Unsupported(missing.to_string())))?;
        }
        Ok(())
    }
}

/// A `Switch` that was not raised is no obstacle if it always goes one way.
fn switch(b: &Builder, mut operands: Vec<Item>) -> Attempt<Vec<Item>> {
    let predicate = b.constant_value(operands[1].tensor()?).filter(|tensor| tensor.rank() == 0);
    let Some(Ok(predicate)) = predicate.map(Tensor::values::<bool>) else {
        return refuse("it cannot be made into an `If` or a `While`: see docs/control-flow.md");
    };
    let mut results = vec![Item::Dead; 2];
    results[usize::from(predicate[0])] = operands.swap_remove(0);
    Ok(results)
}
