use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};

use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::{Changes, Interpreter, infer_types};
use regraft_tensor::Tensor;

use crate::engine::Engine;
use crate::partition::{self, Partition};
use crate::region::Region;
use crate::whole::Compiled;
use crate::{Adapter, Profile, lock};

/// What does a model's arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Generated kernels, built by the system's C compiler.
    #[default]
    Cpu,
    /// The reference interpreter, which needs no compiler.
    Interp,
    /// Generated WGSL, on a GPU through Vulkan, Metal or DirectX 12. It needs the cargo feature `gpu`.
    Gpu,
}

/// How to run a model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// What does the arithmetic.
    pub backend: Backend,
    /// How many threads one call may use; by default, one for each processor.
    pub threads: Option<usize>,
    /// Whether the interpreter may do arithmetic that the backend has no kernel for. If not, that is an error.
    pub fallback: bool,
    /// Which GPU: its position among [all](Adapter::all), or a part of its name. By default, the first that can be used.
    pub adapter: Option<String>,
    /// Whether to time the tiles of a GPU's products that have not been timed on it yet. Later sessions use the result.
    pub tune: bool,
}

impl Options {
    /// The defaults for a backend.
    pub fn new(backend: Backend) -> Options {
        Options { backend, threads: None, fallback: true, adapter: None, tune: false }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options::new(Backend::default())
    }
}

/// A model that is ready to be called, from any number of threads. Its variables keep their values between calls.
pub struct Session {
    module: Arc<Module>,
    runner: Runner,
    adapter: Option<Adapter>,
}

enum Runner {
    /// The model only computes, so calls need not take turns.
    Region(Box<Region>),
    Interpreter(Box<Mutex<Interpreter>>),
    /// One program has the control flow too. Only the calls that it cannot serve take turns.
    Program(Box<Compiled>, Box<Stepper>),
}

/// The interpreter with the regions that it calls, for when there is no one program.
struct Stepper {
    engine: Arc<Engine>,
    interpreter: Mutex<Interpreter>,
    /// Whether its use has been allowed, which is the same for every call.
    is_allowed: AtomicBool,
}

impl Session {
    /// Checks that the model can run, and runs its initializers. Kernels are built at the first call.
    pub fn new(module: Module, options: Options) -> Result<Session> {
        Session::on(Engine::new(&options)?, module)
    }

    /// Like [`Session::new`], without the notices of what is interpreted: a pipeline's functions mostly parse.
    #[doc(hidden)]
    pub fn unannounced(module: Module, options: Options) -> Result<Session> {
        Session::on(Engine::new(&options)?.map(Engine::unannounced), module)
    }

    fn on(engine: Option<Engine>, mut module: Module) -> Result<Session> {
        let source = module.source.clone();
        let located = |error: Diagnostic| source.iter().fold(error, Diagnostic::in_file);
        let stepped = |interpreter: Interpreter| Runner::Interpreter(Box::new(interpreter.into()));
        let Some(engine) = engine.map(Arc::new) else {
            let module = Arc::new(module);
            return Ok(Session {
                runner: stepped(Interpreter::shared(module.clone())?),
                module,
                adapter: None,
            });
        };
        let adapter = engine.adapter.clone();
        infer_types(&mut module).map_err(located)?;
        let module = Arc::new(module);
        let runner = match partition::split(&module, &engine).map_err(located)? {
            Partition::Whole(region) => Runner::Region(region),
            Partition::Mixed(outer) => {
                // An op that nothing can run is the more useful thing to hear of, so this comes first.
                let mut interpreter = Interpreter::shared(outer)?;
                match Compiled::new(&engine, &module, &mut interpreter) {
                    Ok(compiled) => {
                        let stepper =
                            Stepper { engine, interpreter: interpreter.into(), is_allowed: false.into() };
                        Runner::Program(Box::new(compiled), Box::new(stepper))
                    }
                    Err(why) => {
                        allow_stepping(&engine, &interpreter, &why).map_err(located)?;
                        stepped(interpreter)
                    }
                }
            }
        };
        Ok(Session { module, runner, adapter })
    }

    /// Computes the interface's outputs from its inputs, both in order.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.run_until(inputs, &AtomicBool::new(false))
    }

    /// Like [`Session::run`], but once `stop` is set, an interpreted loop fails at its next round.
    /// Generated code runs to its end.
    pub fn run_until(&self, inputs: &[Tensor], stop: &AtomicBool) -> Result<Vec<Tensor>> {
        match &self.runner {
            Runner::Region(region) => {
                Interpreter::check_inputs(&self.module, inputs)?;
                region.run(inputs).map_err(|error| self.module.locate(error))
            }
            Runner::Interpreter(interpreter) => lock(interpreter).run_until(inputs, stop),
            Runner::Program(compiled, stepper) => {
                Interpreter::check_inputs(&self.module, inputs)?;
                stepper.run_unless(compiled, inputs, stop).map_err(|error| self.module.locate(error))
            }
        }
    }

    /// What its calls have done to variables and tables. It waits for a call that may do more.
    pub fn changes(&self) -> Result<Changes> {
        self.interpreter().map_or_else(|| Ok(Changes::default()), |interpreter| lock(interpreter).changes())
    }

    /// Whether [`Session::changes`] would have to wait.
    pub fn is_busy(&self) -> bool {
        self.interpreter().is_some_and(|own| matches!(own.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// Takes over the [changes](Session::changes) of another session of this model.
    pub fn apply(&self, changes: &Changes) -> Result<()> {
        let applied = self.interpreter().map_or(Ok(()), |interpreter| lock(interpreter).apply(changes));
        if let Runner::Program(compiled, _) = &self.runner
            && !changes.variables.is_empty()
        {
            compiled.forget_programs();
        }
        applied
    }

    fn interpreter(&self) -> Option<&Mutex<Interpreter>> {
        match &self.runner {
            Runner::Region(_) => None,
            Runner::Interpreter(interpreter) => Some(interpreter),
            Runner::Program(_, stepper) => Some(&stepper.interpreter),
        }
    }

    /// Runs the model `calls` times, and times each generated kernel.
    pub fn profile(&self, inputs: &[Tensor], calls: usize) -> Result<Profile> {
        Profile::of(calls, || self.run(inputs).map(drop))
    }

    /// The GPU that it runs on.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.adapter.as_ref()
    }

    /// The model that it runs.
    pub fn module(&self) -> &Module {
        &self.module
    }
}

impl Stepper {
    fn run_unless(&self, compiled: &Compiled, inputs: &[Tensor], stop: &AtomicBool) -> Result<Vec<Tensor>> {
        let why = match compiled.run(inputs, &self.interpreter)? {
            Ok(outputs) => return Ok(outputs),
            Err(why) => why,
        };
        // A kernel knows only that something is wrong. The interpreter names the node and the value.
        let mut interpreter = lock(&self.interpreter);
        let outputs = interpreter.run_until(inputs, stop).and_then(|outputs| {
            if !self.is_allowed.load(Ordering::Relaxed) {
                allow_stepping(&self.engine, &interpreter, &why)?;
                self.is_allowed.store(true, Ordering::Relaxed);
            }
            Ok(outputs)
        });
        drop(interpreter);
        compiled.was_bypassed();
        outputs
    }
}

/// Tells the user of the arithmetic that is left to the interpreter, or refuses it.
fn allow_stepping(engine: &Engine, interpreter: &Interpreter, why: &Diagnostic) -> Result<()> {
    tracing::debug!(node = ?why.node(), "the call is not one program: {why}");
    engine.allow_interpreting(partition::interpreted(interpreter.module())).map_err(|error| {
        match why.node().filter(|&node| Some(node) != error.node()) {
            Some(node) => {
                error.note(format!("`{node}` keeps the model from being one program: {}", why.message()))
            }
            None => error,
        }
    })
}
