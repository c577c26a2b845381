//! Carries out plans.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering};

use regraft_ir::{Diagnostic, Graph, Module, Node, Result};
use regraft_tensor::{DType, Tensor};
use smallvec::SmallVec;

use super::action::Action;
use super::code;
use super::frames::{OUTERMOST, Task};
use super::kernels::{State, alias, bad_operand, dereference};
use super::library::{Callee, Library};
use super::plan::{Plan, Step};

/// How deeply calls and loops may nest, since they do so on the thread's stack.
const MAX_DEPTH: usize = 128;

/// A limit on iterations also limits calls, since forty functions that each call the next twice never end either.
const CALLS_PER_ITERATION: u64 = 20;

#[derive(Clone)]
enum Slot {
    /// On a branch that was not taken, or no longer needed.
    Dead,
    /// What a control edge from a live node carries.
    Ran,
    Tensor(Tensor),
}

type Slots = SmallVec<[Slot; 1]>;

impl Slot {
    fn tensor(&self) -> Option<&Tensor> {
        if let Slot::Tensor(tensor) = self { Some(tensor) } else { None }
    }
}

/// One run of one graph.
struct Run<'a> {
    graph: &'a Graph,
    plan: &'a Plan,
    slots: Vec<Slot>,
}

impl Run<'_> {
    /// `None` for a dead node.
    fn store(&mut self, step: &Step, results: Option<Slots>) {
        let (ran, slots) =
            self.slots[step.slots.clone()].split_first_mut().expect("the first says whether it ran");
        *ran = if results.is_some() { Slot::Ran } else { Slot::Dead };
        let mut results = results.unwrap_or_default().into_iter();
        slots.iter_mut().for_each(|slot| *slot = results.next().unwrap_or(Slot::Dead));
    }
}

pub(super) struct Machine<'a> {
    module: &'a Module,
    library: &'a Library,
    state: &'a mut State,
    depth: usize,
    iterations_left: u64,
    calls_left: u64,
    stop: &'a AtomicBool,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        module: &'a Module,
        library: &'a Library,
        state: &'a mut State,
        max_iterations: u64,
        stop: &'a AtomicBool,
    ) -> Machine<'a> {
        let calls_left = max_iterations
            .saturating_mul(CALLS_PER_ITERATION)
            .max(library.len() as u64 * CALLS_PER_ITERATION);
        Machine { module, library, state, depth: 0, iterations_left: max_iterations, calls_left, stop }
    }

    fn count_iteration(&mut self) -> Result<()> {
        spend(&mut self.iterations_left, self.stop, "a loop has not ended within the limit of iterations")
    }

    pub(super) fn run(&mut self, graph: &Graph, plan: &Plan, feeds: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let mut run = Run { graph, plan, slots: feeds.into_iter().map(Slot::Tensor).collect() };
        run.slots.resize(plan.slot_count, Slot::Dead);
        self.iterate(&mut run, OUTERMOST)?;
        let fetch = |&(value, slot): &(_, usize)| {
            let tensor = run.slots[slot].tensor().ok_or_else(|| {
                Diagnostic::new(
                    code::DEAD_VALUE,
                    format!("`{}` has no value in this run", graph.value_name(value)),
                )
                .note("it is on a branch of a `Switch` that was not taken")
                .help("fetch the `Merge` that joins the branches")
            });
            tensor.and_then(dereference).map_err(|error| error.at_node(graph[value.node].name.clone()))
        };
        plan.fetches.iter().map(fetch).collect()
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Diagnostic::new(
                code::TOO_DEEP,
                format!("calls and loops nest more than {MAX_DEPTH} deep"),
            )
            .help("look for a function that calls itself without end"));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    /// Runs each task of a frame once, and says whether a value goes on to another iteration.
    fn iterate(&mut self, run: &mut Run<'_>, frame: usize) -> Result<bool> {
        let (plan, mut carried) = (run.plan, Vec::new());
        for task in &plan.frames[frame].tasks {
            let step = match *task {
                Task::Node { member } => &plan.steps[member],
                Task::Loop { frame } => {
                    self.nested(|machine| machine.repeat(run, frame))?;
                    continue;
                }
            };
            let node = step.instance.as_deref().unwrap_or(&run.graph[step.id]);
            let results =
                self.fire(step, node, &run.slots).map_err(|error| error.at_node(node.name.clone()))?;
            match step.action {
                Action::NextIteration => carried.push((step, results)),
                Action::Exit if results.is_none() => {}
                _ => run.store(step, results),
            }
            step.frees.iter().for_each(|&slot| run.slots[slot] = Slot::Dead);
        }
        let again = carried.iter().any(|(_, results)| results.is_some());
        carried.into_iter().for_each(|(step, results)| run.store(step, results));
        Ok(again)
    }

    /// Runs a loop to its end. Its `Exit` slots start out dead, since their last reader frees them.
    fn repeat(&mut self, run: &mut Run<'_>, frame: usize) -> Result<()> {
        let plan = run.plan;
        let enters = || plan.frames[frame].enters.iter().map(|&member| &plan.steps[member]);
        let mut again = self.iterate(run, frame)?;
        enters().filter(|enter| !enter.is_invariant).for_each(|enter| run.store(enter, None));
        while again {
            self.count_iteration()?;
            again = self.iterate(run, frame)?;
        }
        enters().for_each(|enter| run.store(enter, None));
        Ok(())
    }

    /// A node's results, or `None` if it is dead.
    fn fire(&mut self, step: &Step, node: &Node, slots: &[Slot]) -> Result<Option<Slots>> {
        let Some(operands) = live_operands(step, node, slots)? else { return Ok(None) };
        let results = match &step.action {
            Action::Switch => return switch(node, &operands).map(|slots| Some(slots.into())),
            Action::Constant(tensor) => return Ok(Some([Slot::Tensor(tensor.clone())].into())),
            Action::Forward | Action::Merge | Action::Trigger | Action::Exit | Action::NextIteration => {
                operands
            }
            Action::Reshape(dims) if let Ok(reshaped) = operands[0].reshape(dims) => vec![reshaped],
            Action::Evaluate | Action::Reshape(_) => crate::evaluate(node, &operands)?,
            Action::Kernel(kernel) => (kernel.run)(self.state, node, &operands)?,
            Action::Delegate(delegate) => delegate.call(&operands)?,
            Action::Call(callee) => self.call((node, 0), *callee, operands)?,
            Action::If { then, otherwise } => {
                let branch = usize::from(!holds(&operands[..1])?);
                self.call((node, branch), [*then, *otherwise][branch], operands[1..].to_vec())?
            }
            Action::Case(branches) => {
                let branch = choice(&operands[0], branches.len())?;
                self.call((node, branch), branches[branch], operands[1..].to_vec())?
            }
            Action::While { condition, body } => {
                let mut state = operands;
                while holds(&self.call((node, 0), *condition, state.clone())?)? {
                    self.count_iteration()?;
                    state = counted(self.call((node, 1), *body, state)?, step.operands.len())?;
                }
                state
            }
        };
        // A call by a function's name lists only the results that its graph uses.
        let expected = if matches!(step.action, Action::Call(_)) {
            node.results.len().max(results.len())
        } else {
            node.results.len()
        };
        Ok(Some(counted(results, expected)?.into_iter().map(Slot::Tensor).collect()))
    }

    /// `site` is the node that calls, and which of its functions this is.
    fn call(&mut self, site: (&Node, usize), callee: Callee, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        spend(&mut self.calls_left, self.stop, "functions are called more often than the limit allows")?;
        let (name, plan) = self.library.get(callee);
        let body = &self.module.functions[name].body;
        check_arguments(name, body, &arguments)?;
        let outer = self.state.call_path;
        self.state.call_path =
            rustc_hash::FxBuildHasher.hash_one((outer, std::ptr::from_ref(site.0).addr(), site.1));
        let results = self.nested(|machine| machine.run(body, plan, arguments));
        self.state.call_path = outer;
        // An error that names no node is about the call, and gets the caller's node and function.
        results.map_err(|error| if error.node().is_some() { error.in_function(name.clone()) } else { error })
    }
}

fn spend(left: &mut u64, stop: &AtomicBool, problem: &str) -> Result<()> {
    if stop.load(Ordering::Relaxed) {
        return Err(Diagnostic::new(code::ENDLESS, "the call has been stopped"));
    }
    *left = left.checked_sub(1).ok_or_else(|| Diagnostic::new(code::ENDLESS, problem))?;
    Ok(())
}

/// What a live node computes from; for a `Merge`, the live operand and its position.
fn live_operands(step: &Step, node: &Node, slots: &[Slot]) -> Result<Option<Vec<Tensor>>> {
    let read = |position: usize, tensor: &Tensor| match step.action {
        Action::Kernel(kernel) if kernel.takes_reference && position == 0 => Ok(tensor.clone()),
        Action::Switch if position > 0 => dereference(tensor),
        Action::Forward | Action::Switch | Action::Merge | Action::Exit | Action::NextIteration => {
            if node.op.starts_with("Ref") { Ok(tensor.clone()) } else { alias(tensor) }
        }
        _ => dereference(tensor),
    };
    let tensors = || step.operands.iter().map(|&slot| slots[slot].tensor());
    let is_dead = |&slot: &usize| matches!(slots[slot], Slot::Dead);
    match step.action {
        Action::Trigger => Ok(Some(Vec::new())),
        Action::Merge => {
            let live = tensors().zip(0i32..).find_map(|(tensor, position)| Some((tensor?, position)));
            live.map(|(tensor, position)| Ok(vec![read(0, tensor)?, Tensor::scalar(position)])).transpose()
        }
        _ if step.operands.iter().chain(&step.controls).any(is_dead) => Ok(None),
        _ => {
            let mut operands = Vec::with_capacity(step.operands.len());
            for (position, tensor) in tensors().flatten().enumerate() {
                operands.push(if tensor.dtype().is_handle() {
                    read(position, tensor)?
                } else {
                    tensor.clone()
                });
            }
            Ok(Some(operands))
        }
    }
}

fn check_arguments(function: &str, body: &Graph, arguments: &[Tensor]) -> Result<()> {
    for (port, argument) in body.interface().inputs.iter().zip(arguments) {
        let (expected, found) = (body.ty(port.value).dtype, argument.dtype());
        if ![DType::Unknown, found].contains(&expected) {
            return Err(bad_operand(format!(
                "the argument `{}` of `{function}` must be {expected}, but is {found}",
                port.key
            )));
        }
    }
    Ok(())
}

fn counted(results: Vec<Tensor>, expected: usize) -> Result<Vec<Tensor>> {
    match results.len() {
        found if found == expected => Ok(results),
        found => Err(bad_operand(format!("expected {expected} result(s), but {found} came back"))),
    }
}

fn switch(node: &Node, operands: &[Tensor]) -> Result<Vec<Slot>> {
    let (selector, mut results) = (&operands[1], vec![Slot::Dead; node.results.len()]);
    let taken = match selector.dtype() {
        _ if node.op == "_SwitchN" => choice(selector, results.len())?,
        DType::Bool if selector.rank() == 0 => usize::from(holds(&operands[1..])?),
        _ => {
            return Err(bad_operand(format!("a `Switch` needs a boolean scalar to go by, not {selector:?}")));
        }
    };
    if let Some(result) = results.get_mut(taken) {
        *result = Slot::Tensor(operands[0].clone());
    }
    Ok(results)
}

/// One of `count` branches: the last, if the index is out of range.
fn choice(index: &Tensor, count: usize) -> Result<usize> {
    if index.rank() != 0 || index.dtype() != DType::I32 {
        return Err(bad_operand(format!("a branch's index must be an i32 scalar, not {index:?}")));
    }
    let index = index.values::<i32>().map_err(bad_operand)?[0];
    Ok(usize::try_from(index).unwrap_or(usize::MAX).min(count.saturating_sub(1)))
}

/// As in Python: a scalar holds unless it is zero or the empty string, and any other tensor unless it is empty.
fn holds(condition: &[Tensor]) -> Result<bool> {
    match condition {
        [tensor] if tensor.rank() > 0 => Ok(!tensor.is_empty()),
        [scalar] if scalar.dtype() == DType::String => Ok(scalar.stored_bytes() > 0),
        [scalar] => Ok(scalar.to_f64s().map_err(bad_operand)?[0] != 0.0),
        _ => Err(bad_operand(format!("a condition must be one tensor, not {}", condition.len()))),
    }
}
