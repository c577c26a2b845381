//! Ordered passes with their options.

mod file;
mod run;
mod short;
mod source;
mod steps;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regraft_ir::{Diagnostic, Module, Result, did_you_mean};

pub(crate) use self::file::File;
use self::source::{Source, Stated};
pub use self::source::{read_text, target_beside};
use crate::scope::covers;
use crate::{Options, Pass, Registry, Scope, code};

/// How deeply files and named pipelines may nest.
const MAX_DEPTH: usize = 32;

/// Passes to run in order, some of them until nothing changes. Every name and option in it has been checked.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    stages: Vec<Stage>,
    target: Option<Stated>,
    inputs: Vec<String>,
    outputs: Vec<String>,
    /// The patterns that its steps are limited by.
    scopes: Vec<Stated>,
}

#[derive(Clone, Debug)]
enum Stage {
    Once(Step),
    Repeat { stages: Vec<Stage>, max_rounds: usize },
}

impl Stage {
    fn len(&self) -> usize {
        match self {
            Stage::Once(_) => 1,
            Stage::Repeat { stages, .. } => 1 + stages.iter().map(Stage::len).sum::<usize>(),
        }
    }

    fn narrow(&mut self, scope: &Scope) {
        match self {
            Stage::Once(step) => step.scope.narrow(scope),
            Stage::Repeat { stages, .. } => stages.iter_mut().for_each(|stage| stage.narrow(scope)),
        }
    }
}

/// One pass with its options set. It displays as its name, and where it was asked for.
#[derive(Clone)]
pub struct Step {
    name: String,
    /// A file and a line.
    origin: Option<String>,
    pass: Arc<dyn Pass>,
    scope: Scope,
}

impl Step {
    /// The name of the pass.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        self.origin.iter().try_for_each(|origin| write!(f, " ({origin})"))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Step> for Pipeline {
    fn from(step: Step) -> Pipeline {
        Pipeline { stages: vec![Stage::Once(step)], ..Pipeline::default() }
    }
}

impl Pipeline {
    /// Reads the short form, `a,b(option=1)`. A name may also be a registered pipeline's.
    pub fn parse(text: &str, registry: &Registry) -> Result<Pipeline> {
        let mut registry = registry.clone();
        let (mut pipeline, mut resolver) = (Pipeline::default(), Resolver::new(&mut registry));
        for call in short::parse(text).map_err(|(error, span)| error.showing(text, span, ""))? {
            let steps = resolver.resolve(call.name, call.options, None);
            pipeline = pipeline.then(steps.map_err(|error| error.showing(text, call.span, ""))?);
        }
        Ok(pipeline)
    }

    /// Reads the `text` of a pipeline file. The paths in it start from the folder of `path`.
    pub fn from_toml(text: &str, path: &Path, registry: &Registry) -> Result<Pipeline> {
        Resolver::new(&mut registry.clone()).file(text, path)?.runnable().map_err(|error| error.in_file(path))
    }

    /// The registered pipeline of this name, or else the file at this path.
    pub fn load(name_or_path: &str, registry: &Registry) -> Result<Pipeline> {
        registry.clone().load_pipeline(name_or_path)
    }

    /// This pipeline followed by `next`, whose target, inputs and outputs win where it has them.
    pub fn then(mut self, next: Pipeline) -> Pipeline {
        self.stages.extend(next.stages);
        for pattern in next.scopes {
            if self.scopes.iter().all(|known| known.value != pattern.value) {
                self.scopes.push(pattern);
            }
        }
        let last = |first: Vec<String>, next: Vec<String>| if next.is_empty() { first } else { next };
        Pipeline {
            target: next.target.or(self.target),
            inputs: last(self.inputs, next.inputs),
            outputs: last(self.outputs, next.outputs),
            ..self
        }
    }

    /// Limits every step to the nodes that are in `scope` as well as in its own.
    fn within(mut self, scope: &Scope) -> Pipeline {
        self.stages.iter_mut().for_each(|stage| stage.narrow(scope));
        self
    }

    /// Sets what passes get from [`Context::target`](crate::Context::target).
    pub fn with_target(self, target: impl Into<String>) -> Pipeline {
        Pipeline { target: Some(Stated { value: target.into(), place: None }), ..self }
    }

    /// The runtime that the result is for.
    pub fn target(&self) -> Option<&str> {
        self.target.as_ref().map(|target| target.value.as_str())
    }

    /// Points an error at the line that names the target, if a file does.
    pub fn locate_target(&self, error: Diagnostic) -> Diagnostic {
        self.target.iter().fold(error, |error, target| target.locate(error))
    }

    /// The tensors that its file says will be fed. They are for whoever loads the model.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The tensors that its file says will be fetched. They are for whoever loads the model.
    pub fn outputs(&self) -> &[String] {
        &self.outputs
    }

    /// Refuses a `scope` or an `except` that covers no node of the module, since it is likely to be misspelt.
    pub fn check_scopes(&self, module: &Module) -> Result<()> {
        let names =
            || module.graphs().flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node.name.as_str());
        let Some(empty) =
            self.scopes.iter().find(|pattern| !names().any(|name| covers(&pattern.value, name)))
        else {
            return Ok(());
        };
        let scopes =
            names().flat_map(|name| name.match_indices('/').map(|(at, _)| &name[..at]).chain([name]));
        let help = did_you_mean(&empty.value, scopes.collect::<BTreeSet<_>>()).unwrap_or_else(|| {
            "a scope is the start of some names, up to a `/`; `*` stands for any text within a part".into()
        });
        let error = Diagnostic::new(code::EMPTY_SCOPE, format!("the model has no node in `{}`", empty.value));
        Err(empty.locate(error.help(help)))
    }
}

impl File {
    fn runnable(self) -> Result<Pipeline> {
        self.has_steps.then_some(self.pipeline).ok_or_else(|| {
            Diagnostic::new(code::MALFORMED, "the pipeline has no `steps`")
                .help("list what it runs, above the first `[table]`: `steps = [\"a\", \"b\"]`")
        })
    }
}

impl Registry {
    /// The registered pipeline of this name, or else the file at this path. The plugins, rules and named
    /// pipelines of the file, and of those that it includes, are added to the registry.
    pub fn load_pipeline(&mut self, name_or_path: &str) -> Result<Pipeline> {
        if self.pipeline(name_or_path).is_some() {
            return Resolver::new(self).resolve(name_or_path, Options::new(), None);
        }
        self.read_file(name_or_path)?.runnable().map_err(|error| error.in_file(name_or_path))
    }

    /// Like [`Registry::load_pipeline`], for the definitions alone: the file need have no steps.
    pub fn include(&mut self, name_or_path: &str) -> Result<()> {
        match self.pipeline(name_or_path) {
            Some(_) => self.load_pipeline(name_or_path).map(drop),
            None => self.read_file(name_or_path).map(drop),
        }
    }

    fn read_file(&mut self, name: &str) -> Result<File> {
        let path = Path::new(name);
        let text = read_text(path).map_err(|cause| {
            let names: Vec<_> = self.pipelines().map(|(name, _)| name).collect();
            let help = (did_you_mean(name, names.iter().copied()).or_else(|| file::near_files(path)))
                .unwrap_or_else(|| format!("give a TOML file, or one of `{}`", names.join("`, `")));
            Diagnostic::new(
                code::UNREADABLE,
                format!("`{name}` is neither a pipeline's name nor a readable file"),
            )
            .note(cause.to_string())
            .help(help)
        })?;
        Resolver::new(self).file(&text, path)
    }
}

/// Turns names and files into steps.
struct Resolver<'a> {
    registry: &'a mut Registry,
    /// The files and named pipelines that are being read, outermost first, with what to call them.
    open: Vec<(PathBuf, String)>,
}

impl<'a> Resolver<'a> {
    fn new(registry: &'a mut Registry) -> Self {
        Resolver { registry, open: Vec::new() }
    }

    fn resolve(&mut self, name: &str, options: Options, origin: Option<String>) -> Result<Pipeline> {
        let Some(text) = self.registry.pipeline(name).map(String::from) else {
            let pass = self.registry.build(name, options)?.into();
            return Ok(Step { name: name.into(), origin, pass, scope: Scope::default() }.into());
        };
        if !options.is_empty() {
            return Err(Diagnostic::new(
                code::UNKNOWN_OPTION,
                format!("`{name}` is a pipeline, and takes no options"),
            )
            .help("copy its steps into a file of your own, and set the options there"));
        }
        match self.registry.named.get(name) {
            Some(pipeline) => Ok(pipeline.clone()),
            None => self
                .once(name.into(), name, &Source::new(&text, Path::new(&format!("{name}.toml"))))?
                .runnable(),
        }
    }

    fn file(&mut self, text: &str, path: &Path) -> Result<File> {
        let identity = path.canonicalize().unwrap_or_else(|_| Path::new(".").join(path));
        self.once(identity, &path.display().to_string(), &Source::new(text, path))
    }

    /// Reads a file, unless it has been read: two files may include a third.
    fn once(&mut self, identity: PathBuf, label: &str, source: &Arc<Source>) -> Result<File> {
        if let Some(file) = self.registry.files.get(&identity) {
            return Ok(file.clone());
        }
        self.enter(identity.clone(), label)?;
        let file = file::parse(source, self)?;
        self.leave();
        self.registry.files.insert(identity, file.clone());
        Ok(file)
    }

    fn enter(&mut self, identity: PathBuf, label: &str) -> Result<()> {
        if let Some(start) = self.open.iter().position(|(open, _)| *open == identity) {
            let chain: Vec<_> = self.open[start..].iter().map(|(_, label)| label.as_str()).collect();
            return Err(Diagnostic::new(code::CYCLE, format!("pipeline `{}` includes itself", chain[0]))
                .note(format!("{} -> {}", chain.join(" -> "), chain[0]))
                .help("use `repeat` to run steps again, and put what two files share in a third"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Diagnostic::new(
                code::TOO_LARGE,
                format!("pipelines nest more than {MAX_DEPTH} deep"),
            )
            .help("list some of their steps in place"));
        }
        self.open.push((identity, label.into()));
        Ok(())
    }

    fn leave(&mut self) {
        self.open.pop();
    }
}
