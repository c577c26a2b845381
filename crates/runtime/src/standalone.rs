//! Compiles a whole call ahead of time, into files that need no runtime.

use regraft_codegen::Target;
use regraft_codegen::cpu::Isa;
use regraft_codegen::gpu::Gpu;
use regraft_codegen::standalone::{Bundle, Model, Prefix, Refusal};
use regraft_ir::{Diagnostic, Module, Port, Result};
use regraft_tensor::Shape;

use crate::native::host;
use crate::whole::{Whole, lower_whole};

/// What a model is compiled to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// C for GCC and Clang, which runs on the CPU.
    #[default]
    C,
    /// Shaders and a dispatch plan, for any implementation of WebGPU.
    Wgsl,
    /// CUDA kernels, behind the same header as the C.
    Cuda,
}

/// The files for one call of a module.
///
/// `shapes` has each input's, which may say more than the model does. Axes with the same symbol share one run-time
/// size. Without an `isa`, C is scheduled for this machine.
pub fn bundle(
    module: &Module,
    shapes: &[Shape],
    name: &Prefix,
    emit: Emit,
    isa: Option<Isa>,
) -> Result<Bundle> {
    let _span = tracing::info_span!("compiling").entered();
    let interface = module.main.interface();
    if shapes.len() != interface.inputs.len() {
        let (inputs, shapes) = (interface.inputs.len(), shapes.len());
        return Err(Diagnostic::new(609, format!("there are {shapes} shapes for {inputs} inputs")));
    }
    let target = match emit {
        Emit::C => Target::Cpu(isa.map_or_else(host::cpu, |isa| Ok(host::typical(isa)))?),
        // Whoever runs the plan can ask its adapter for larger buffers.
        Emit::Wgsl => Target::Gpu(Gpu { most_bytes: u64::MAX, ..Gpu::WEBGPU }),
        Emit::Cuda => Target::Gpu(Gpu::CUDA),
    };
    let whole = lower_whole(module, shapes, target)?;
    let Whole { program, .. } = &whole;
    let plan = target.plan(program).map_err(|missing| {
        module.locate(Diagnostic::new(607, missing.to_string()).at_node(whole.name(missing.origin)))
    })?;
    let model = Model {
        name,
        program,
        input_names: &keys(&interface.inputs),
        output_names: &keys(&interface.outputs),
        node_name: &|origin| whole.name(origin).to_string(),
    };
    model.bundle(&plan, target).map_err(|refusal| module.locate(explained(refusal)))
}

fn keys(ports: &[Port]) -> Vec<&str> {
    ports.iter().map(|port| port.key.as_str()).collect()
}

fn explained(refusal: Refusal) -> Diagnostic {
    match refusal {
        Refusal::Rank { name, most } => Diagnostic::new(
            609,
            format!("`{name}` has more than the {most} axes that the header can describe"),
        )
        .help("reshape it within the model"),
        Refusal::UndecidedSize => {
            Diagnostic::new(609, "the model needs a size that no input's shape decides")
                .help("fix the inputs' sizes with `--shape`")
        }
        Refusal::OutOfMemory => Diagnostic::new(605, "there is not enough memory for the weights"),
    }
}
