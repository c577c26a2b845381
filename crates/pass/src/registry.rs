//! Passes and pipelines by name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regraft_ir::{Diagnostic, Result, did_you_mean};
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::pipeline::File;
use crate::rules::{PatternRule, RuleSet};
use crate::{Context, Describe, Manual, Pass, Pipeline, Rewrite, code};

/// The options that a pipeline gives to one pass.
pub type Options = toml::Table;

type Build = dyn Fn(Options) -> Result<Box<dyn Pass>> + Send + Sync;
type LoadPlugin = dyn Fn(&Path, &mut Registry) -> Result<()> + Send + Sync;

/// A pass, for `inventory::submit!`.
pub struct PassInfo {
    name: &'static str,
    manual: fn() -> Manual,
    build: fn(Options) -> Result<Box<dyn Pass>>,
}

inventory::collect!(PassInfo);

impl PassInfo {
    /// A pass that applies one local rewrite everywhere.
    pub const fn rewrite<R>(name: &'static str) -> PassInfo
    where
        R: Rewrite + Describe + DeserializeOwned + Send + Sync + 'static,
    {
        PassInfo {
            name,
            manual: Manual::of::<R>,
            build: |options| Ok(Box::new(Everywhere(configured::<R>(options)?))),
        }
    }

    /// A pass that sees the whole module.
    pub const fn module<P: Pass + Describe + DeserializeOwned + 'static>(name: &'static str) -> PassInfo {
        PassInfo { name, manual: Manual::of::<P>, build: |options| Ok(Box::new(configured::<P>(options)?)) }
    }
}

struct Everywhere<R>(R);

impl<R: Rewrite + Send + Sync> Pass for Everywhere<R> {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.rewrite(&[&self.0])
    }
}

fn configured<T: Describe + DeserializeOwned>(options: Options) -> Result<T> {
    // A unit struct cannot be read from a table, even an empty one.
    let unit: Result<T, serde::de::value::Error> = T::deserialize(().into_deserializer());
    unit.or_else(|_| T::deserialize(options))
        .map_err(|error| Diagnostic::new(code::BAD_OPTION, error.to_string().trim_end().replace('\n', " ")))
}

/// A named pipeline, for `inventory::submit!`.
pub struct PipelineInfo {
    name: &'static str,
    text: &'static str,
}

inventory::collect!(PipelineInfo);

impl PipelineInfo {
    /// Takes the text of a pipeline file.
    pub const fn new(name: &'static str, text: &'static str) -> PipelineInfo {
        PipelineInfo { name, text }
    }
}

/// The passes and pipelines that a pipeline may name. The default has none.
#[derive(Clone, Default)]
pub struct Registry {
    passes: BTreeMap<String, (Manual, Arc<Build>)>,
    pipelines: BTreeMap<String, String>,
    /// Those of the passes that are rules of a file.
    pub(crate) rules: BTreeMap<String, Arc<PatternRule>>,
    /// Those of the pipelines that a file names.
    pub(crate) named: BTreeMap<String, Pipeline>,
    /// The files that have been read.
    pub(crate) files: BTreeMap<PathBuf, File>,
    plugin_loader: Option<Arc<LoadPlugin>>,
    plugins: BTreeSet<PathBuf>,
}

impl Registry {
    /// All that the program's crates submit. The linker drops a crate unless something names it: `use name as _;`.
    pub fn linked() -> Result<Registry> {
        regraft_ops::custom_ops()?;
        let mut registry = Registry::default();
        for info in inventory::iter::<PassInfo> {
            registry.add_pass(info.name, (info.manual)(), info.build)?;
        }
        for info in inventory::iter::<PipelineInfo> {
            registry.add_pipeline(info.name, info.text)?;
        }
        Ok(registry)
    }

    /// Adds a pass. `build` gets only options that the manual lists.
    pub fn add_pass(
        &mut self,
        name: &str,
        manual: Manual,
        build: impl Fn(Options) -> Result<Box<dyn Pass>> + Send + Sync + 'static,
    ) -> Result<()> {
        self.require_free(name)?;
        self.passes.insert(name.into(), (manual, Arc::new(build)));
        Ok(())
    }

    /// Adds the text of a pipeline file, which is read when something names it.
    pub fn add_pipeline(&mut self, name: &str, text: &str) -> Result<()> {
        self.require_free(name)?;
        self.pipelines.insert(name.into(), text.into());
        Ok(())
    }

    /// Sets what [`Registry::load_plugin`] calls to add the passes of the plugin at a path.
    pub fn set_plugin_loader(
        &mut self,
        load: impl Fn(&Path, &mut Registry) -> Result<()> + Send + Sync + 'static,
    ) {
        self.plugin_loader = Some(Arc::new(load));
    }

    /// Adds a plugin's passes, unless they have been added. A pipeline file's `plugins` come through here.
    pub fn load_plugin(&mut self, path: &Path) -> Result<()> {
        let load = self.plugin_loader.clone().ok_or_else(|| {
            Diagnostic::new(
                code::NO_PLUGIN_LOADER,
                format!("this program cannot load the plugin `{}`", path.display()),
            )
            .help("run the pipeline with `regraft opt`")
        })?;
        let identity = path.canonicalize().unwrap_or_else(|_| path.into());
        if !self.plugins.contains(&identity) {
            load(path, self)?;
            self.plugins.insert(identity);
        }
        Ok(())
    }

    /// Each pass's name and manual, sorted by name.
    pub fn passes(&self) -> impl Iterator<Item = (&str, &Manual)> {
        self.passes.iter().map(|(name, (manual, _))| (name.as_str(), manual))
    }

    /// Each pipeline's name and the text of its file, sorted by name.
    pub fn pipelines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pipelines.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// A pass's manual, or an error that suggests near names.
    pub fn manual(&self, name: &str) -> Result<&Manual> {
        Ok(&self.entry(name)?.0)
    }

    /// The text of a pipeline's file.
    pub fn pipeline(&self, name: &str) -> Option<&str> {
        self.pipelines.get(name).map(String::as_str)
    }

    pub(crate) fn define_rule(&mut self, name: &str, manual: Manual, rule: PatternRule) -> Result<()> {
        let rule = Arc::new(rule);
        self.rules.insert(name.into(), rule.clone());
        self.add_pass(name, manual, move |_| Ok(Box::new(RuleSet(vec![rule.clone()]))))
    }

    /// Adds a pipeline that a file names, whose steps are `written` there.
    pub(crate) fn define_pipeline(&mut self, name: &str, written: &str, pipeline: Pipeline) -> Result<()> {
        self.add_pipeline(name, &format!("{}\n", written.trim_end()))?;
        self.named.insert(name.into(), pipeline);
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.passes.contains_key(name) || self.pipelines.contains_key(name)
    }

    pub(crate) fn build(&self, name: &str, options: Options) -> Result<Box<dyn Pass>> {
        let (manual, build) = self.entry(name)?;
        let known = || manual.options.iter().map(|option| option.name.as_str());
        if let Some(unknown) = options.keys().find(|key| !known().any(|name| name == *key || name == "*")) {
            let help = did_you_mean(unknown, known()).unwrap_or_else(|| match known().next() {
                None => "it takes no options".into(),
                Some(_) => format!("its options are `{}`", known().collect::<Vec<_>>().join("`, `")),
            });
            return Err(Diagnostic::new(
                code::UNKNOWN_OPTION,
                format!("pass `{name}` has no option `{unknown}`"),
            )
            .help(help));
        }
        build(options).map_err(|error| error.help(format!("`regraft explain {name}` describes its options")))
    }

    fn entry(&self, name: &str) -> Result<&(Manual, Arc<Build>)> {
        self.passes.get(name).ok_or_else(|| {
            let names = self.passes.keys().chain(self.pipelines.keys()).map(String::as_str);
            let otherwise = match name.ends_with(".toml") {
                true => {
                    format!("a file is run by `--pipeline {name}`, or by the step `{{ include = {name:?} }}`")
                }
                false => "`regraft passes` lists them".into(),
            };
            Diagnostic::new(code::UNKNOWN_PASS, format!("there is no pass named `{name}`"))
                .help(did_you_mean(name, names).unwrap_or(otherwise))
        })
    }

    pub(crate) fn require_free(&self, name: &str) -> Result<()> {
        if self.has(name) {
            return Err(Diagnostic::new(
                code::NAME_TAKEN,
                format!("two passes or pipelines are named `{name}`"),
            )
            .help("rename the one that a plugin or a pipeline file adds"));
        }
        Ok(())
    }
}
