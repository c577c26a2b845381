use std::sync::{Arc, Mutex, PoisonError};

use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::{Interpreter, infer_types};
use regraft_tensor::Tensor;

use crate::engine::Engine;
use crate::partition::{self, Partition};
use crate::region::Region;

/// What does a model's arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Generated kernels, built by the system's C compiler.
    #[default]
    Cpu,
    /// The reference interpreter, which needs no compiler.
    Interp,
}

/// How to run a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// What does the arithmetic.
    pub backend: Backend,
    /// How many threads one call may use; by default, one for each processor.
    pub threads: Option<usize>,
    /// Whether the interpreter may do arithmetic that the backend has no kernel for. If not, that is an error.
    pub fallback: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { backend: Backend::default(), threads: None, fallback: true }
    }
}

/// A model that is ready to be called, from any number of threads. Its variables keep their values between calls.
pub struct Session {
    module: Arc<Module>,
    runner: Runner,
}

enum Runner {
    /// The model only computes, so calls need not take turns.
    Region(Box<Region>),
    Interpreter(Box<Mutex<Interpreter>>),
}

impl Session {
    /// Checks that the model can run, and runs its initializers. Kernels are built at the first call.
    pub fn new(mut module: Module, options: Options) -> Result<Session> {
        let source = module.source.clone();
        let located = |error: Diagnostic| source.iter().fold(error, Diagnostic::in_file);
        let engine = match options.backend {
            Backend::Cpu => Engine::new(&options)?,
            Backend::Interp => None,
        };
        let interpreter = |module| {
            Interpreter::shared(module).map(|interpreter| Runner::Interpreter(Box::new(interpreter.into())))
        };
        let Some(engine) = engine.map(Arc::new) else {
            let module = Arc::new(module);
            return Ok(Session { runner: interpreter(module.clone())?, module });
        };
        infer_types(&mut module).map_err(located)?;
        let runner = match partition::split(&module, &engine).map_err(located)? {
            Partition::Whole(region) => Runner::Region(region),
            Partition::Mixed(outer) => {
                // An op that nothing can run is the more useful thing to hear of, so this comes first.
                let runner = interpreter(outer.clone())?;
                engine.allow_interpreting(partition::interpreted(&outer)).map_err(located)?;
                runner
            }
        };
        Ok(Session { module: Arc::new(module), runner })
    }

    /// Computes the interface's outputs from its inputs, both in order.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        match &self.runner {
            Runner::Region(region) => {
                Interpreter::check_inputs(&self.module, inputs)?;
                region.run(inputs).map_err(|error| self.module.locate(error))
            }
            Runner::Interpreter(interpreter) => {
                interpreter.lock().unwrap_or_else(PoisonError::into_inner).run(inputs)
            }
        }
    }

    /// The model that it runs.
    pub fn module(&self) -> &Module {
        &self.module
    }
}
