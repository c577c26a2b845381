//! Runs a module node by node.
//!
//! A request is first made into a [`Plan`]: the nodes that it needs, in order, each known to be runnable.
//! Plans are kept, so asking again costs only the computing.

mod action;
mod delegate;
mod execute;
mod feeds;
mod frames;
mod kernels;
mod library;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use regraft_ir::{Module, Node, NodeId, Result, Value};
use regraft_tensor::Tensor;
use rustc_hash::FxHashMap;

pub use self::delegate::Delegate;
use self::execute::Machine;
use self::kernels::State;
pub use self::kernels::{Changes, draw_from, interpreted_ops, seed_random_ops};
use self::library::Library;
use self::plan::{Order, Plan, Request};

mod code {
    pub(super) const CANNOT_RUN: u16 = 350;
    pub(super) const BAD_FEED: u16 = 351;
    pub(super) const NOT_FED: u16 = 352;
    pub(super) const BAD_CONTROL_FLOW: u16 = 353;
    pub(super) const DEAD_VALUE: u16 = 354;
    pub(super) const TOO_DEEP: u16 = 355;
    pub(super) const UNINITIALIZED: u16 = 356;
    pub(super) const BAD_OPERAND: u16 = 357;
    pub(super) const ENDLESS: u16 = 359;
}

static NEVER: AtomicBool = AtomicBool::new(false);

/// Runs a module one node at a time, in a repeatable order. Variables and tables keep their contents between calls.
///
/// It never touches a file, other than to read a saved variable, or what the module's assets allow.
pub struct Interpreter {
    module: Arc<Module>,
    order: Order,
    library: Library,
    plans: FxHashMap<Request, Arc<Plan>>,
    /// The plan of a call through the module's interface.
    call: Arc<Plan>,
    state: State,
    max_iterations: u64,
}

impl Interpreter {
    /// The code of the error for an op that the interpreter lacks.
    pub const CANNOT_RUN: u16 = code::CANNOT_RUN;

    /// Checks that every node which the interface needs can run, and then runs the initializers.
    pub fn new(module: &Module) -> Result<Interpreter> {
        Interpreter::shared(Arc::new(module.clone()))
    }

    /// Like [`Interpreter::new`], without a copy of the module.
    pub fn shared(module: Arc<Module>) -> Result<Interpreter> {
        let (mut library, interface) = (Library::default(), module.main.interface());
        let order = Order::of(&module.main).map_err(|error| module.locate(error))?;
        let call = Arc::new(library.plan_main(&module, &order, &Request::of(interface))?);
        let (initializers, state) = (interface.initializers.clone(), State::new(module.clone()));
        let mut interpreter = Interpreter {
            module,
            order,
            library,
            plans: FxHashMap::default(),
            call,
            state,
            max_iterations: u64::MAX,
        };
        interpreter.evaluate(&[], &[], &initializers)?;
        interpreter.state.settle();
        Ok(interpreter)
    }

    /// Whether a node can run, with every function that it may call; if not, the error says why.
    /// This judges by the ops alone: one of them may still refuse the operands that it is given.
    pub fn check(module: &Module, node: &Node) -> Result<()> {
        Library::default().transaction(module, |library| action::Action::of(module, node, library).map(drop))
    }

    /// Makes a call fail once its loops have gone round this often in all, for inputs that may never end them.
    pub fn limit_iterations(&mut self, limit: u64) {
        self.max_iterations = limit;
    }

    /// The module that it runs.
    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// The present value of the variable that a node defines.
    pub fn variable(&mut self, definition: &Node) -> Result<Tensor> {
        self.state.variable(definition).map_err(|error| error.at_node(definition.name.clone()))
    }

    /// Computes the interface's outputs from its inputs, both in order, and runs its targets.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.run_until(inputs, &NEVER)
    }

    /// Like [`Interpreter::run`], but a loop fails at its next round once `stop` is set.
    pub fn run_until(&mut self, inputs: &[Tensor], stop: &AtomicBool) -> Result<Vec<Tensor>> {
        Interpreter::check_inputs(&self.module, inputs)?;
        self.execute(&self.call.clone(), inputs.to_vec(), stop)
    }

    /// What its calls have done to variables and tables.
    pub fn changes(&self) -> Result<Changes> {
        self.state.changes().map_err(|error| self.module.locate(error))
    }

    /// Takes over the [changes](Interpreter::changes) of another interpreter of this model.
    pub fn apply(&mut self, changes: &Changes) -> Result<()> {
        self.state.apply(changes).map_err(|error| self.module.locate(error))
    }

    /// Checks a call's inputs against the number, element types and shapes that the module declares.
    pub fn check_inputs(module: &Module, inputs: &[Tensor]) -> Result<()> {
        feeds::check_all(module, inputs).map_err(|error| module.locate(error))
    }

    /// Computes any values of the main graph, and runs any of its nodes, with any of its values fed.
    pub fn evaluate(
        &mut self,
        feeds: &[(Value, Tensor)],
        fetches: &[Value],
        targets: &[NodeId],
    ) -> Result<Vec<Tensor>> {
        for (value, tensor) in feeds {
            feeds::check(&self.module, *value, tensor).map_err(|error| self.module.locate(error))?;
        }
        let (feeds, tensors) = feeds.iter().cloned().unzip();
        let request = Request { feeds, fetches: fetches.into(), targets: targets.into() };
        let plan = match self.plans.get(&request) {
            Some(plan) => plan.clone(),
            None => {
                let plan = Arc::new(self.library.plan_main(&self.module, &self.order, &request)?);
                self.plans.insert(request, plan.clone());
                plan
            }
        };
        self.execute(&plan, tensors, &NEVER)
    }

    fn execute(&mut self, plan: &Plan, feeds: Vec<Tensor>, stop: &AtomicBool) -> Result<Vec<Tensor>> {
        let mut machine =
            Machine::new(&self.module, &self.library, &mut self.state, self.max_iterations, stop);
        machine.run(&self.module.main, plan, feeds).map_err(|error| self.module.locate(error))
    }
}
