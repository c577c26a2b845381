//! Runs a module, on generated kernels and the interpreter.

use std::sync::{Arc, Mutex, PoisonError};

use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::Interpreter;
use regraft_tensor::Tensor;

/// What runs a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Generated native kernels.
    #[default]
    Cpu,
    /// The reference interpreter.
    Interp,
}

/// How to run a module.
#[derive(Clone, Debug)]
pub struct Options {
    /// What runs it.
    pub backend: Backend,
    /// How many threads compute. The default is one for each core.
    pub threads: Option<usize>,
    /// Whether the interpreter may do the arithmetic that the backend cannot.
    pub fallback: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { backend: Backend::default(), threads: None, fallback: true }
    }
}

/// A module that is ready to be called. Its variables keep their values between calls.
pub struct Session {
    interpreter: Mutex<Interpreter>,
}

impl Session {
    /// Runs the initializers of a module whose interface is set.
    pub fn new(module: Module, options: Options) -> Result<Session> {
        if options.backend == Backend::Cpu && !options.fallback {
            return Err(
                Diagnostic::new(600, "no op of the model has a native kernel").help("allow the fallback")
            );
        }
        Ok(Session { interpreter: Mutex::new(Interpreter::shared(Arc::new(module))?) })
    }

    /// Computes the outputs from the inputs, both in the interface's order.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.interpreter.lock().unwrap_or_else(PoisonError::into_inner).run(inputs)
    }
}
