//! What builds and runs programs: the processor, or a GPU.

use regraft_codegen::{Plan, Target};
use regraft_ir::{Name, Result};
use regraft_prim::{Origin, Program};
use regraft_tensor::Tensor;

pub(crate) trait Device: Send + Sync {
    fn target(&self) -> Target;

    fn build(&self, order: Order<'_>) -> Result<Box<dyn Executable>>;
}

/// What to build.
pub(crate) struct Order<'a> {
    pub(crate) program: Program,
    /// The program's, for the device's target.
    pub(crate) plan: Plan,
    /// How profiles name what an instruction was made from.
    pub(crate) node_name: &'a dyn Fn(Origin) -> Name,
    /// Those of the first run.
    #[cfg_attr(not(feature = "gpu"), expect(dead_code))]
    pub(crate) arguments: &'a [Tensor],
}

/// One program, ready to run from any number of threads.
pub(crate) trait Executable: Send + Sync {
    fn program(&self) -> &Program;

    fn run(&self, arguments: &[Tensor]) -> Result<Vec<Tensor>, Failure>;
}

/// Why a run gave no results.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "gpu"), expect(dead_code))]
pub(crate) enum Failure {
    /// The sizes are not ones that the program is valid for, or a kernel met a value that it has to reject.
    Rejected,
    /// Nothing is wrong with the run, but it is too much for this device, for this reason.
    Beyond(String),
    OutOfMemory,
    /// The GPU has too little memory.
    DeviceFull,
    /// What the GPU's driver said.
    DeviceFailed(String),
}

impl Failure {
    /// The error, unless the interpreter can take the run over.
    pub(crate) fn fatal(&self, arguments: &[Tensor]) -> Option<regraft_ir::Diagnostic> {
        let error = regraft_ir::Diagnostic::new;
        let shapes: Vec<_> = arguments.iter().map(Tensor::dims).collect();
        let shapes = format!("they are computed from tensors of the shapes {shapes:?}");
        Some(match self {
            Failure::Rejected | Failure::Beyond(_) => return None,
            Failure::OutOfMemory => error(605, "there is not enough memory for the model's tensors")
                .note(shapes)
                .help("feed smaller inputs"),
            Failure::DeviceFull => error(605, "the GPU has too little memory for the model's tensors")
                .note(shapes)
                .help("feed smaller inputs, end other programs that use the GPU, or use `--backend cpu`"),
            Failure::DeviceFailed(why) => error(611, "the GPU has failed, or was lost")
                .note(why.clone())
                .help("load the model again, choose another `--adapter`, or use `--backend cpu`"),
        })
    }
}
