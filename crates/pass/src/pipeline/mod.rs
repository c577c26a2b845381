//! Ordered passes with their options.

mod file;
mod run;
mod short;

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use regraft_ir::{Diagnostic, Result, did_you_mean};

use crate::{Options, Pass, Registry};

/// Passes to run in order, some of them until nothing changes. Every name and option in it has been checked.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    stages: Vec<Stage>,
    target: Option<String>,
}

#[derive(Clone, Debug)]
enum Stage {
    Once(Step),
    Repeat { stages: Vec<Stage>, max_rounds: usize },
}

/// One pass with its options set. It displays as its name, and where it was asked for.
#[derive(Clone)]
pub struct Step {
    name: String,
    /// A file and a line.
    origin: Option<String>,
    pass: Arc<dyn Pass>,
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

impl Pipeline {
    /// Reads the short form, `a,b(option=1)`. A name may also be a registered pipeline's.
    pub fn parse(text: &str, registry: &Registry) -> Result<Pipeline> {
        let (mut pipeline, mut resolver) = (Pipeline::default(), Resolver::new(registry));
        for call in short::parse(text).map_err(|(error, span)| error.showing(text, span, ""))? {
            let steps = resolver.resolve(call.name, call.options, None);
            pipeline = pipeline.then(steps.map_err(|error| error.showing(text, call.span, ""))?);
        }
        Ok(pipeline)
    }

    /// Reads the `text` of a pipeline file; `path` is for messages.
    pub fn from_toml(text: &str, path: &Path, registry: &Registry) -> Result<Pipeline> {
        file::parse(text, path, &mut Resolver::new(registry))
    }

    /// The registered pipeline of this name, or else the file at this path.
    pub fn load(name_or_path: &str, registry: &Registry) -> Result<Pipeline> {
        if registry.pipeline(name_or_path).is_some() {
            return Resolver::new(registry).resolve(name_or_path, Options::new(), None);
        }
        let text = std::fs::read_to_string(name_or_path).map_err(|cause| {
            let names: Vec<_> = registry.pipelines().map(|(name, _)| name).collect();
            let help = did_you_mean(name_or_path, names.iter().copied())
                .unwrap_or_else(|| format!("give a TOML file, or one of `{}`", names.join("`, `")));
            Diagnostic::new(404, format!("`{name_or_path}` is neither a pipeline's name nor a readable file"))
                .note(cause.to_string())
                .help(help)
        })?;
        Pipeline::from_toml(&text, Path::new(name_or_path), registry)
    }

    /// This pipeline followed by `next`, whose target wins if it has one.
    pub fn then(mut self, next: Pipeline) -> Pipeline {
        self.stages.extend(next.stages);
        Pipeline { target: next.target.or(self.target), ..self }
    }

    /// Sets what passes get from [`Context::target`](crate::Context::target).
    pub fn with_target(self, target: impl Into<String>) -> Pipeline {
        Pipeline { target: Some(target.into()), ..self }
    }

    /// The runtime that the result is for.
    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }
}

/// Turns names into steps.
struct Resolver<'a> {
    /// With what the files that have been read add to it.
    registry: Cow<'a, Registry>,
    /// The named pipelines that are being read, outermost first.
    open: Vec<String>,
}

impl<'a> Resolver<'a> {
    fn new(registry: &'a Registry) -> Self {
        Resolver { registry: Cow::Borrowed(registry), open: Vec::new() }
    }

    fn resolve(&mut self, name: &str, options: Options, origin: Option<String>) -> Result<Pipeline> {
        let Some(text) = self.registry.pipeline(name).map(String::from) else {
            let step = Step { name: name.into(), origin, pass: self.registry.build(name, options)?.into() };
            return Ok(Pipeline { stages: vec![Stage::Once(step)], target: None });
        };
        if !options.is_empty() {
            return Err(Diagnostic::new(402, format!("`{name}` is a pipeline, and takes no options"))
                .help("copy its steps into a file of your own, and set the options there"));
        }
        if self.open.iter().any(|open| open == name) {
            return Err(Diagnostic::new(405, format!("pipeline `{name}` includes itself")));
        }
        self.open.push(name.into());
        let pipeline = file::parse(&text, Path::new(&format!("{name}.toml")), self);
        self.open.pop();
        pipeline
    }
}
