//! What runs the graphs.

use std::sync::Arc;

use regraft_ir::{Interface, Module, Result};
use regraft_ops::Interpreter;
use regraft_tensor::Tensor;

use super::VerifyOptions;
use super::tensorflow::TensorFlowProcess;

/// Made-up inputs, or a wrong rewrite, may keep a loop from ever ending.
const MAX_ITERATIONS: u64 = 100_000;

pub(super) enum Judge {
    Interpreter,
    TensorFlow(Box<TensorFlowProcess>),
}

impl Judge {
    pub(super) fn new(options: &VerifyOptions) -> Result<Judge> {
        Ok(match &options.python {
            Some(python) => Judge::TensorFlow(TensorFlowProcess::start(python)?.into()),
            None => Judge::Interpreter,
        })
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Judge::Interpreter => "regraft's interpreter",
            Judge::TensorFlow(process) => process.name(),
        }
    }

    /// Starts a module afresh, and calls it through its interface with each list of inputs in turn.
    /// The outer error is the judge's own failure, and the inner one the model's.
    pub(super) fn run(&self, module: Module, calls: &[Vec<Tensor>]) -> Result<Result<Vec<Vec<Tensor>>>> {
        match self {
            Judge::Interpreter => Ok(interpret(module, calls)),
            Judge::TensorFlow(process) => process.run(module, calls),
        }
    }
}

fn interpret(mut module: Module, calls: &[Vec<Tensor>]) -> Result<Vec<Vec<Tensor>>> {
    let initializers = module.main.interface().initializers.clone();
    module.main.set_interface(Interface { initializers: Vec::new(), ..module.main.interface().clone() });
    let mut interpreter = Interpreter::shared(Arc::new(module))?;
    interpreter.limit_iterations(MAX_ITERATIONS);
    for initializer in initializers {
        match interpreter.evaluate(&[], &[], &[initializer]) {
            // An output that needs what this would have set up fails by itself.
            Err(error) if error.code() == Interpreter::CANNOT_RUN => {}
            outcome => drop(outcome?),
        }
    }
    calls.iter().map(|inputs| interpreter.run(inputs)).collect()
}
