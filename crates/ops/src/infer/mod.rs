//! Infers shapes, symbolic sizes and partly known integer tensors.
//!
//! A graph is swept once in order. Loops and variables are taken at their word at first: that a loop keeps its
//! state's shape, and that nothing gives a variable another one. What a sweep disproves is dropped for the next.

mod calls;
mod containers;
mod node;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;

use regraft_ir::{Function, Graph, Module, Name, Node, NodeId, Operand, Result, Type};
use regraft_prim::{Builder, Folding};
use regraft_tensor::{MAX_RANK, Shape, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use self::node::objection;
pub(crate) use self::node::result_types;
use self::node::{Types, blank, inherit, join};
use self::variables::Variables;

/// After this many sweeps, nothing more is taken at its word.
const HOPEFUL_SWEEPS: usize = 6;

/// Before this GraphDef version, a `Placeholder` wrote an unknown shape as a scalar's.
pub(crate) const SCALAR_PLACEHOLDERS_SINCE: i32 = 22;

/// Works out what holds of every value in every run, in the main graph and in each function.
///
/// Each size that only a run decides gets a symbol where it first appears. A node that TensorFlow would reject
/// keeps an unknown shape: it may never run. An op that regraft does not know keeps the shape that it was given.
pub fn infer_types(module: &mut Module) -> Result<()> {
    let _span = tracing::debug_span!("infer_types").entered();
    let resizers = variables::resizing_functions(module);
    let library: usize = module.functions.values().map(|function| function.body.len()).sum();
    let (producer, mut call_budget) = (module.producer(), 16 * library + 10_000);
    let mut infer = |graph: &mut Graph, functions: &BTreeMap<Name, Function>| {
        let builder = Builder::new(Folding::Small);
        let mut inference = Inference {
            functions,
            resizers: &resizers,
            producer,
            builder,
            next_symbol: 0,
            call_budget,
            depth: 0,
        };
        let outcome = inference.graph(graph, None);
        call_budget = inference.call_budget;
        outcome
    };
    infer(&mut module.main, &module.functions)?;
    for name in module.functions.keys().cloned().collect::<Vec<_>>() {
        let Some(mut function) = module.functions.remove(&name) else { continue };
        let outcome = infer(&mut function.body, &module.functions);
        module.functions.insert(name.clone(), function);
        outcome.map_err(|error| error.in_function(name))?;
    }
    Ok(())
}

struct Inference<'a> {
    functions: &'a BTreeMap<Name, Function>,
    /// The functions that may give a variable another shape.
    resizers: &'a FxHashSet<Name>,
    producer: i32,
    builder: Builder,
    next_symbol: u32,
    /// How many more nodes of functions may be visited for their callers, which keeps the work linear.
    call_budget: usize,
    depth: usize,
}

/// What is still believed of a loop's state: that it keeps these parts of the type that it enters with.
#[derive(Clone, PartialEq)]
struct Invariant {
    rank: bool,
    held: bool,
    varying_axes: Vec<usize>,
}

impl Invariant {
    const ALL: Invariant = Invariant { rank: true, held: true, varying_axes: Vec::new() };
    const NONE: Invariant = Invariant { rank: false, held: false, varying_axes: Vec::new() };

    /// The type of the state in every iteration.
    fn apply(&self, entering: &Type) -> Type {
        let dims = entering.shape.dims().filter(|_| self.rank).map(|dims| {
            dims.iter()
                .enumerate()
                .map(|(axis, dim)| dim.clone().filter(|_| !self.varying_axes.contains(&axis)))
        });
        Type {
            shape: dims.map_or(Shape::UNKNOWN, Shape::new),
            held: entering.held.clone().filter(|_| self.held),
            elements: None,
            ..entering.clone()
        }
    }

    /// Drops what an iteration that turns `assumed` into `next` disproves; returns whether anything was.
    fn weaken(&mut self, assumed: &Type, next: &Type) -> bool {
        let before = self.clone();
        self.held &= assumed.held.is_none() || assumed.held == next.held;
        match (assumed.shape.dims(), next.shape.dims()) {
            (None, _) => {}
            (Some(ours), Some(theirs)) if ours.len() == theirs.len() => {
                let differs = |axis: &usize| ours[*axis].is_some() && ours[*axis] != theirs[*axis];
                let fresh =
                    (0..ours.len()).filter(differs).filter(|axis| !before.varying_axes.contains(axis));
                self.varying_axes.extend(fresh);
            }
            _ => self.rank = false,
        }
        *self != before
    }
}

impl Inference<'_> {
    /// Infers one graph, with its arguments' types if one caller's are wanted.
    fn graph(&mut self, graph: &mut Graph, arguments: Option<&[Type]>) -> Result<()> {
        let order = graph.topological_order()?;
        let mut variables = Variables::new(graph);
        let heads_loop =
            |node: &Node| node.is_merge() && node.operands.iter().any(|v| graph[v.node].is_back_edge());
        let mut loops: FxHashMap<_, _> =
            graph.nodes().filter(|(_, node)| heads_loop(node)).map(|(id, _)| (id, Invariant::ALL)).collect();
        let ports = graph.interface().inputs.iter().map(|port| port.value.node);
        let arguments: FxHashMap<_, _> = ports.zip(arguments.unwrap_or_default()).collect();
        let first_symbol = self.next_symbol;
        for sweep in 0..=HOPEFUL_SWEEPS {
            if sweep == HOPEFUL_SWEEPS {
                loops.values_mut().for_each(|invariant| *invariant = Invariant::NONE);
                variables.trust_none();
            }
            self.next_symbol = first_symbol;
            for &id in &order {
                let mut results = match (arguments.get(&id), loops.get(&id)) {
                    (Some(argument), _) => passing(&graph[id], argument),
                    (_, Some(invariant)) => loop_state(graph, id, invariant),
                    _ => self.node(graph, id, &variables),
                };
                results.iter_mut().for_each(|ty| self.name_sizes(ty));
                graph.results_mut(id).swap_with_slice(&mut results);
            }
            let mut disproved = variables.review(graph, self.resizers);
            for (&id, invariant) in &mut loops {
                let merge = &graph[id];
                for &value in merge.operands.iter().filter(|value| graph[value.node].is_back_edge()) {
                    disproved |=
                        merge.results.first().is_some_and(|ty| invariant.weaken(ty, graph.ty(value)));
                }
            }
            if !disproved {
                break;
            }
        }
        Ok(())
    }

    fn node(&mut self, graph: &Graph, id: NodeId, variables: &Variables) -> Types {
        let node = &graph[id];
        let operands: SmallVec<[Operand<'_>; 4]> =
            node.operands.iter().map(|&value| graph.operand(value)).collect();
        let declared =
            || crate::attr(node, "shape").and_then(|shape| shape.to::<Shape>()).unwrap_or_default();
        let mut results = match node.op.as_str() {
            "Placeholder" if self.producer < SCALAR_PLACEHOLDERS_SINCE && declared().rank() == Some(0) => {
                blank(node)
            }
            // A feed is held to the shape that a placeholder declares.
            "Placeholder" | "PlaceholderV2" => {
                return passing(node, &Type::new(Type::UNKNOWN.dtype, declared()));
            }
            "PlaceholderWithDefault" => {
                let default = operands.first().filter(|_| !graph.is_fed(id.result(0)));
                let shape = default.map_or_else(declared, |default| declared().join(&default.ty.shape));
                return passing(node, &Type::new(Type::UNKNOWN.dtype, shape));
            }
            "Variable" | "VariableV2" | "TemporaryVariable" | "VarHandleOp" => {
                passing(node, &variables.ty(node))
            }
            _ => (self.call(node, &operands))
                .or_else(|| result_types(node, &operands, &mut self.builder))
                .unwrap_or_else(|| stated(node)),
        };
        if node.op != Node::ARGUMENT && graph.is_pinned(id) {
            for (_, ty) in results.iter_mut().enumerate().filter(|(port, _)| graph.is_fed(id.result(*port))) {
                inherit(ty, &Type::UNKNOWN);
            }
        }
        results
    }

    /// Gives each unknown size a symbol. A reference has none: its variable may change between two reads.
    fn name_sizes(&mut self, ty: &mut Type) {
        if ty.shape.rank() > Some(MAX_RANK) {
            ty.shape = Shape::UNKNOWN;
        }
        if let Some(dims) = ty.shape.dims().filter(|dims| !ty.is_ref && dims.contains(&None)) {
            ty.shape = Shape::new(dims.iter().map(|dim| {
                dim.clone().or_else(|| {
                    self.next_symbol += 1;
                    Some(Symbol(self.next_symbol - 1).into())
                })
            }));
        }
    }
}

/// The types of a node whose first result is as `source` says.
fn passing(node: &Node, source: &Type) -> Types {
    let mut results = blank(node);
    results.iter_mut().take(1).for_each(|result| inherit(result, source));
    results
}

/// The types that a node came with. Symbols from an earlier inference mean nothing now.
fn stated(node: &Node) -> Types {
    node.results
        .iter()
        .map(|ty| Type { shape: ty.shape.without_symbols(), elements: None, ..ty.clone() })
        .collect()
}

fn loop_state(graph: &Graph, id: NodeId, invariant: &Invariant) -> Types {
    let merge = &graph[id];
    let entering = merge.operands.iter().filter(|value| !graph[value.node].is_back_edge());
    let entering = entering.map(|&value| graph.ty(value).clone()).reduce(|a, b| join(&a, &b));
    let entering = entering.filter(|_| !graph.is_fed(id.result(0))).unwrap_or(Type::UNKNOWN);
    let mut results = passing(merge, &invariant.apply(&entering));
    if let Some(position) = results.get_mut(1).filter(|_| !graph.is_fed(id.result(1))) {
        position.shape = Shape::scalar();
    }
    results
}
