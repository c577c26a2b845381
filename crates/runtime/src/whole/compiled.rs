//! A session's whole call as native code, in a variant for each set of sizes that needs one.

use std::sync::{Arc, Mutex};

use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::{Interpreter, LowerError};
use regraft_prim::Origin;
use regraft_tensor::{Shape, Size, Tensor};

use super::refusal::Attempt;
use super::{Whole, declared_shapes, input_types, raised, variables, walk};
use crate::device::{Executable, Failure, Order};
use crate::engine::Engine;
use crate::lock;
use crate::stage::MOST_VARIANTS;

pub(crate) struct Compiled {
    engine: Arc<Engine>,
    module: Arc<Module>,
    /// By input, what the model says of it.
    declared: Vec<Shape>,
    /// Whether a call that the interpreter takes over may change a variable, which the code holds as a constant.
    may_write: bool,
    variants: Mutex<Variants>,
}

/// By input and axis.
type Sizes = Vec<Vec<usize>>;

#[derive(Default)]
struct Variants {
    /// The program for the declared shapes, until a call needs it.
    unbuilt: Option<Whole>,
    /// Each with the sizes of the last inputs that it was valid for. The newest is last.
    built: Vec<(Arc<dyn Executable>, Sizes)>,
    /// Why there will be no more.
    refusal: Option<Diagnostic>,
    /// The last sizes that some node is not valid for, and why.
    invalid: Option<(Sizes, Diagnostic)>,
}

impl Compiled {
    /// The error says why no call can be one program. `state` holds the variables.
    pub(crate) fn new(
        engine: &Arc<Engine>,
        module: &Arc<Module>,
        state: &mut Interpreter,
    ) -> Result<Compiled> {
        let (declared, may_write) = (declared_shapes(module), variables::may_write(module));
        let (engine, module, variants) = (engine.clone(), raised(module)?, Mutex::default());
        let compiled = Compiled { engine, module, declared, may_write, variants };
        match compiled.lower(state, &compiled.declared) {
            Ok(whole) => lock(&compiled.variants).unbuilt = Some(whole),
            Err(refusal) if matches!(refusal.why, LowerError::Unsupported(_)) => {
                return Err(refusal.into_diagnostic());
            }
            // The sizes of a call may be all that is missing.
            Err(_) => {}
        }
        Ok(compiled)
    }

    /// The outputs, or else why the interpreter has to take the call.
    pub(crate) fn run(
        &self,
        inputs: &[Tensor],
        state: &Mutex<Interpreter>,
    ) -> Result<Result<Vec<Tensor>, Diagnostic>> {
        let executable = match self.variant(inputs, state)? {
            Ok(executable) => executable,
            Err(why) => return Ok(Err(why)),
        };
        match executable.run(inputs) {
            Ok(outputs) => Ok(Ok(outputs)),
            Err(failure) if let Some(error) = failure.fatal(inputs) => Err(error),
            Err(Failure::Beyond(why)) => Ok(Err(Diagnostic::new(608, why))),
            Err(_) => Ok(Err(Diagnostic::new(608, "the compiled program is not valid for these inputs"))),
        }
    }

    /// Takes note that the interpreter has taken a call.
    pub(crate) fn was_bypassed(&self) {
        if self.may_write {
            self.forget_programs();
        }
    }

    /// For when a variable has changed.
    pub(crate) fn forget_programs(&self) {
        let mut variants = lock(&self.variants);
        (variants.unbuilt, variants.built) = (None, Vec::new());
    }

    fn variant(
        &self,
        inputs: &[Tensor],
        state: &Mutex<Interpreter>,
    ) -> Result<Result<Arc<dyn Executable>, Diagnostic>> {
        let (mut variants, sizes) = (lock(&self.variants), || inputs.iter().map(Tensor::dims));
        for (executable, last) in variants.built.iter_mut().rev() {
            if !sizes().eq(last.iter().map(Vec::as_slice)) {
                if executable.program().bind(inputs).is_err() {
                    continue;
                }
                *last = sizes().map(<[_]>::to_vec).collect();
            }
            return Ok(Ok(executable.clone()));
        }
        let invalid =
            variants.invalid.as_ref().filter(|(last, _)| sizes().eq(last.iter().map(Vec::as_slice)));
        if let Some(refusal) = variants.refusal.as_ref().or(invalid.map(|(_, why)| why)) {
            return Ok(Err(refusal.clone()));
        }
        let _span = tracing::info_span!("compiling").entered();
        let Whole { program, nodes } = match self.lower_for(inputs, &mut variants, &mut lock(state)) {
            Ok(whole) => whole,
            Err(refusal) => {
                let why = refusal.clone().into_diagnostic();
                match refusal.why {
                    LowerError::Invalid(_) => {
                        variants.invalid = Some((sizes().map(<[_]>::to_vec).collect(), why.clone()))
                    }
                    _ => variants.refusal = Some(why.clone()),
                }
                return Ok(Err(why));
            }
        };
        let plan = match self.engine.device.target().plan(&program) {
            Ok(plan) => plan,
            Err(missing) => {
                return Ok(Err(variants.refusal.insert(Diagnostic::new(607, missing.to_string())).clone()));
            }
        };
        for (kernel, origins) in plan.origins().enumerate() {
            tracing::debug!(kernel, nodes = ?origins.iter().filter_map(|origin| nodes.get(origin.0 as usize)).collect::<Vec<_>>(), "fused");
        }
        let node_name = &|origin: Origin| nodes.get(origin.0 as usize).cloned().unwrap_or_default();
        let executable: Arc<dyn Executable> =
            self.engine.device.build(Order { program, plan, node_name, arguments: inputs })?.into();
        if variants.built.len() == MOST_VARIANTS {
            variants.built.remove(0);
        }
        variants.built.push((executable.clone(), sizes().map(<[_]>::to_vec).collect()));
        Ok(Ok(executable))
    }

    /// The most general program that is valid for the inputs.
    fn lower_for(
        &self,
        inputs: &[Tensor],
        variants: &mut Variants,
        state: &mut Interpreter,
    ) -> Attempt<Whole> {
        let is_valid = |whole: &Whole| whole.program.bind(inputs).is_ok();
        if let Some(whole) = variants.unbuilt.take_if(|whole| is_valid(whole)) {
            return Ok(whole);
        }
        // Where the model gives no rank, the sizes that have changed between calls are open.
        let open = |(index, (declared, input)): (usize, (&Shape, &Tensor))| {
            let earlier = variants.built.iter().map(|(_, last)| &last[index]);
            let alike = earlier.filter(|dims| dims.len() == input.rank());
            let size = |(axis, &size)| {
                alike.clone().all(|dims: &Vec<_>| dims[axis] == size).then(|| Size::from(size))
            };
            match declared.rank() {
                Some(_) => declared.clone(),
                None => Shape::new(input.dims().iter().enumerate().map(size)),
            }
        };
        let general: Vec<_> = self.declared.iter().zip(inputs).enumerate().map(open).collect();
        let fixed: Vec<_> = inputs.iter().map(Tensor::shape).collect();
        let symbolic = (general != fixed).then(|| self.lower(state, &general));
        symbolic.and_then(Result::ok).filter(is_valid).map_or_else(|| self.lower(state, &fixed), Ok)
    }

    fn lower(&self, state: &mut Interpreter, shapes: &[Shape]) -> Attempt<Whole> {
        walk::lower(
            &self.module,
            state,
            &input_types(&self.module, shapes)?,
            shapes == self.declared,
            self.engine.device.target(),
        )
    }
}
