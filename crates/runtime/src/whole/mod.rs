//! Lowers a whole call to one program, with its functions, branches, loops, lists and variables.
//!
//! Calls are inlined, a variable that is only read is a constant, and a list is one tensor with a row for each
//! element. The program gives what the interpreter would, or rejects the run.

mod arrays;
mod border;
mod compiled;
mod flow;
mod item;
mod lists;
mod refusal;
mod rows;
mod variables;
mod walk;

use std::sync::Arc;

use regraft_codegen::Target;
use regraft_flow as _;
use regraft_ir::{Diagnostic, Module, Name, Node, Result};
use regraft_ops::{Interpreter, infer_types};
use regraft_pass::{Pipeline, Registry};
use regraft_prim::{Origin, Program, Type};
use regraft_tensor::{Shape, Size, Symbol};

pub(crate) use self::compiled::Compiled;

pub(crate) struct Whole {
    /// It takes the interface's inputs and gives its outputs.
    pub(crate) program: Program,
    /// By [`Origin`].
    pub(crate) nodes: Vec<Name>,
}

impl Whole {
    /// The node that an instruction was made from.
    pub(crate) fn name(&self, origin: Origin) -> Name {
        self.nodes.get(origin.0 as usize).cloned().unwrap_or_default()
    }
}

/// The program for every call with inputs of these shapes. The sizes that they leave open are symbols.
pub(crate) fn lower_whole(module: &Module, shapes: &[Shape], target: Target) -> Result<Whole> {
    let lower = || {
        let mut state = Interpreter::new(module)?;
        let mut module = module.clone();
        infer_types(&mut module)?;
        let inputs = input_types(&module, shapes)?;
        let module = raised(&Arc::new(module))?;
        walk::lower(&module, &mut state, &inputs, true, target).map_err(|refusal| refusal.into_diagnostic())
    };
    lower().map_err(|error| module.locate(error))
}

/// The module with `If` and `While` in place of `Switch` and `Merge`, as far as they nest properly.
fn raised(module: &Arc<Module>) -> Result<Arc<Module>> {
    if !module.graphs().any(|(_, graph)| graph.nodes().any(|(_, node)| Node::is_merge(node))) {
        return Ok(module.clone());
    }
    let pipeline = Pipeline::parse("raise-control-flow", &Registry::linked()?)?;
    pipeline.run(Module::clone(module), &mut []).map(Arc::new)
}

fn declared_shapes(module: &Module) -> Vec<Shape> {
    module.main.interface().inputs.iter().map(|port| module.main.ty(port.value).shape.clone()).collect()
}

/// The inputs' types with a symbol for each open size. Sizes that inference found equal share one.
fn input_types(module: &Module, shapes: &[Shape]) -> Result<Vec<Type>> {
    let (graph, mut open, mut types) = (&module.main, Vec::new(), Vec::new());
    for (port, shape) in graph.interface().inputs.iter().zip(shapes) {
        let Some(dims) = shape.dims() else {
            return Err(Diagnostic::new(608, format!("the rank of the input `{}` is not known", port.key))
                .at_node(graph[port.value.node].name.clone())
                .help("give it a shape with the pass `pin-shapes`"));
        };
        let dims = dims.iter().map(|dim| match dim.as_ref().and_then(Size::known) {
            Some(size) => Size::new(size),
            None => {
                let same = open.iter().position(|&other| dim.is_some() && other == dim);
                let symbol = same.unwrap_or_else(|| {
                    open.push(dim);
                    open.len() - 1
                });
                Symbol(symbol as u32).into()
            }
        });
        types.push(Type::new(graph.ty(port.value).dtype, dims));
    }
    Ok(types)
}
