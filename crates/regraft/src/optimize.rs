use regraft_ir::{Diagnostic, Module, Result};
use regraft_legalize::{Device, Target};
use regraft_pass::{Observer, Pipeline, Registry, Summary};

use crate::interface::require_outputs;
use crate::load::require_sound;
use crate::{LoadOptions, code};

/// The safe clean-up.
const DEFAULT_PIPELINE: &str = "default";

/// What to do to a model, in this order. The default is a safe clean-up that leaves variables alone.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recipe {
    /// A pipeline's name, such as `inference`, or the path of its file.
    pub pipeline: Option<String>,
    /// Passes with their options, as in `a,b(option=1)`. Without these or a pipeline, the clean-up runs.
    pub passes: Option<String>,
    /// The TensorFlow to legalize for, such as `tf-1.3`, or a target file. Without one, the result needs no newer
    /// TensorFlow than the input did.
    pub target: Option<String>,
    /// Where the target runs the result, whatever its spelling says.
    pub device: Option<Device>,
}

impl Recipe {
    /// With this [`pipeline`](Recipe::pipeline).
    pub fn with_pipeline(self, pipeline: impl Into<String>) -> Recipe {
        Recipe { pipeline: Some(pipeline.into()), ..self }
    }

    /// With these [`passes`](Recipe::passes).
    pub fn with_passes(self, passes: impl Into<String>) -> Recipe {
        Recipe { passes: Some(passes.into()), ..self }
    }

    /// With this [`target`](Recipe::target).
    pub fn with_target(self, target: impl Into<String>) -> Recipe {
        Recipe { target: Some(target.into()), ..self }
    }
}

/// A [`Recipe`] whose names and options have been checked, to apply to any number of models.
pub struct Optimizer {
    registry: Registry,
    pipeline: Pipeline,
    target: Option<Target>,
}

impl Optimizer {
    /// Looks the recipe's names up in `registry`, which is usually [`Registry::linked`].
    /// The recipe's passes may also name what its pipeline's file defines.
    pub fn new(recipe: &Recipe, mut registry: Registry) -> Result<Optimizer> {
        let named = recipe.pipeline.as_deref().or(recipe.passes.is_none().then_some(DEFAULT_PIPELINE));
        let mut pipeline = named.map(|name| registry.load_pipeline(name)).transpose()?.unwrap_or_default();
        if let Some(passes) = &recipe.passes {
            pipeline = pipeline.then(Pipeline::parse(passes, &registry)?);
        }
        pipeline = recipe.target.iter().fold(pipeline, Pipeline::with_target);
        let target = pipeline.target().map(|spelling| settle_target(spelling, recipe.device));
        let target = target.transpose().map_err(|error| pipeline.locate_target(error))?;
        if let Some(target) = target {
            pipeline = regraft_legalize::retarget(pipeline, target, &registry)?;
        } else if let Some(device) = recipe.device {
            return Err(Diagnostic::new(code::NO_TARGET, format!("`--device {device}` needs a target"))
                .help("add `--target`, as in `--target tf-1.15`"));
        }
        Ok(Optimizer { registry, pipeline, target })
    }

    /// That of the recipe, or else of its pipeline's file.
    pub(crate) fn target(&self) -> Option<Target> {
        self.target
    }

    /// How to load a model for this recipe: with the inputs and outputs that its pipeline's file states.
    pub fn load_options(&self) -> LoadOptions {
        let (inputs, outputs) = (self.pipeline.inputs().into(), self.pipeline.outputs().into());
        LoadOptions { inputs, outputs, ..LoadOptions::default() }
    }

    /// Transforms a module that [`load`](crate::load()) gave, and verifies the result.
    pub fn run(&self, module: Module, observers: &mut [&mut dyn Observer]) -> Result<Module> {
        require_outputs(&module)?;
        self.pipeline.check_scopes(&module)?;
        let module = self.pipeline_for(&module)?.run(module, observers)?;
        require_sound(&module, |_| true)?;
        Ok(module)
    }

    /// Without a target, the module itself says how new the result may be.
    pub(crate) fn pipeline_for(&self, module: &Module) -> Result<Pipeline> {
        match self.pipeline.target() {
            Some(_) => Ok(self.pipeline.clone()),
            None => regraft_legalize::hold_to_input(self.pipeline.clone(), module, &self.registry),
        }
    }
}

/// The target that the user asks for. They are told what is assumed of it.
pub(crate) fn settle_target(spelling: &str, device: Option<Device>) -> Result<Target> {
    let mut target: Target = spelling.parse()?;
    if let Some(device) = device.filter(|&device| device != target.device()) {
        target = target.on(device)?;
    }
    target.notices().iter().for_each(|notice| tracing::warn!("{notice}"));
    Ok(target)
}

/// A pipeline, followed by what an [`Optimizer`] would run after it on this module.
pub(crate) fn completed(pipeline: Pipeline, module: &Module, registry: &Registry) -> Result<Pipeline> {
    match pipeline.target().map(str::parse) {
        Some(target) => regraft_legalize::retarget(pipeline, target?, registry),
        None => regraft_legalize::hold_to_input(pipeline, module, registry),
    }
}

/// Transforms a module with the passes that are linked into the program, and tells what each one did.
pub fn optimize(module: Module, recipe: &Recipe) -> Result<(Module, Summary)> {
    let mut summary = Summary::default();
    let module = Optimizer::new(recipe, crate::with_plugins(Registry::linked()?, crate::PLUGIN_TIMEOUT))?
        .run(module, &mut [&mut summary])?;
    Ok((module, summary))
}
