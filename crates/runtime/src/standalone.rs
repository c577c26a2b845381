//! Compiles a whole call ahead of time, into files that need no runtime.

use regraft_codegen::cpu::{self, Isa};
use regraft_codegen::standalone::{Bundle, Model, Prefix, Refusal};
use regraft_ir::{Diagnostic, Module, Port, Result};
use regraft_tensor::Shape;

use crate::native::host;
use crate::whole::{Whole, lower_whole};

/// The C source, header, weights, Makefile and example for one call of a module.
///
/// `shapes` has each input's, which may say more than the model does. Axes with the same symbol share one run-time
/// size. Without an `isa`, the kernels are scheduled for this machine.
pub fn bundle(module: &Module, shapes: &[Shape], name: &Prefix, isa: Option<Isa>) -> Result<Bundle> {
    let _span = tracing::info_span!("compiling").entered();
    let interface = module.main.interface();
    if shapes.len() != interface.inputs.len() {
        let (inputs, shapes) = (interface.inputs.len(), shapes.len());
        return Err(Diagnostic::new(609, format!("there are {shapes} shapes for {inputs} inputs")));
    }
    let cpu = isa.map_or_else(host::cpu, |isa| Ok(host::typical(isa)))?;
    let whole = lower_whole(module, shapes)?;
    let Whole { program, .. } = &whole;
    let plan = cpu::plan(program, &cpu).map_err(|missing| {
        module.locate(Diagnostic::new(607, missing.to_string()).at_node(whole.name(missing.origin)))
    })?;
    let model = Model {
        name,
        program,
        input_names: &keys(&interface.inputs),
        output_names: &keys(&interface.outputs),
        node_name: &|origin| whole.name(origin).to_string(),
    };
    model.bundle(&plan, &cpu).map_err(|refusal| module.locate(explained(refusal)))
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
