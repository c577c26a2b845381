use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regraft_ir::{Module, Name, Node, Result, SavedValues, text};
use regraft_ops::TensorFlow;
use regraft_pass::{Pipeline, Registry};
use regraft_tensor::{Tensor, npz};

use crate::Verdict;
use crate::directives::Directives;

/// What only the whole tool can do. The `regraft` crate submits it, so it is there wherever that is linked.
pub struct Tool {
    /// Reads a model, and settles its interface.
    pub load: fn(ModelFile) -> Result<Module>,
    /// Adds what `regraft opt` runs after a pipeline, for this input.
    pub complete: fn(Pipeline, &Module, &Registry) -> Result<Pipeline>,
}

inventory::collect!(Tool);

/// A model that a fixture points at.
pub struct ModelFile {
    /// Its file.
    pub path: PathBuf,
    /// The tensors that will be fed; if empty, the usual ones.
    pub inputs: Vec<String>,
    /// The tensors that will be fetched; if empty, the usual ones.
    pub outputs: Vec<String>,
    /// The variables' values, unless they lie beside the model.
    pub checkpoint: Option<PathBuf>,
}

/// A module, and what its comments ask for.
pub(crate) struct Fixture {
    pub(crate) module: Module,
    pub(crate) pipeline: Pipeline,
    /// Nodes that a pass must decline, each with words from the reason.
    pub(crate) skipped: Vec<(Name, String)>,
    /// Nodes that must come through as they are, each with the reason.
    pub(crate) kept: Vec<(Name, String)>,
    pub(crate) feeds: BTreeMap<Name, Tensor>,
    pub(crate) tolerance: Option<f64>,
    /// Why values are not compared.
    pub(crate) unchecked: Option<String>,
    /// Why a second run may change the result.
    pub(crate) unstable: Option<String>,
}

#[derive(Debug, Default)]
struct Checkpoint(BTreeMap<Name, Tensor>);

impl SavedValues for Checkpoint {
    fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
        Ok(self.0.get(&variable.name).cloned())
    }

    fn origin(&self) -> String {
        "fixture.ckpt".into()
    }
}

impl Fixture {
    /// The files that `source` names are looked for beside `path`.
    pub(crate) fn parse(source: &str, path: &Path, registry: &Registry) -> Verdict<Fixture> {
        let directives = Directives::parse(source)?;
        let (pipeline, is_whole) = pipeline(&directives, path, registry)?;
        let mut module = module(&directives, source, path, &pipeline)?;
        module.assets.model_folder.get_or_insert_with(|| path.with_file_name("."));
        let saved = Checkpoint(directives.all("saved").map(tensor).collect::<Verdict<_>>()?);
        if !saved.0.is_empty() {
            module.saved = Some(Arc::new(saved));
        }
        let pipeline = match is_whole {
            true => (tool("pipeline")?.complete)(pipeline, &module, registry)
                .map_err(|error| error.to_string())?,
            false => pipeline,
        };
        let mut feeds = BTreeMap::new();
        for feed in directives.all("feed") {
            feeds.extend(if feed.ends_with(".npz") {
                arrays(&path.with_file_name(feed))?
            } else {
                vec![tensor(feed)?]
            });
        }
        let tolerance = directives.one("tolerance").map(|share| {
            let parsed = share.parse().ok().filter(|share| (0.0..1.0).contains(share));
            parsed
                .ok_or(format!("a tolerance is a share of the largest value, from 0 up to 1, not `{share}`"))
        });
        Ok(Fixture {
            module,
            pipeline,
            skipped: directives.about_nodes("skipped")?,
            kept: directives.about_nodes("kept")?,
            feeds,
            tolerance: tolerance.transpose()?,
            unchecked: directives.one("unchecked").map(String::from),
            unstable: directives.one("unstable").map(String::from),
        })
    }
}

fn tool(key: &str) -> Verdict<&'static Tool> {
    let tool = inventory::iter::<Tool>.into_iter().next();
    tool.ok_or(format!("`// {key}:` needs the whole tool; add `use regraft as _;` to the test"))
}

/// Also returns whether it is to run as `regraft opt` would run it.
fn pipeline(directives: &Directives<'_>, path: &Path, registry: &Registry) -> Verdict<(Pipeline, bool)> {
    let pipeline = match (directives.one("run"), directives.one("pipeline")) {
        (Some(passes), None) => Pipeline::parse(passes, registry),
        (None, Some(name)) if !name.ends_with(".toml") => Pipeline::load(name, registry),
        (None, Some(file)) => Pipeline::load(&path.with_file_name(file).to_string_lossy(), registry),
        _ => return Err("a fixture needs one line `// run: PASSES` or `// pipeline: NAME|FILE.toml`".into()),
    };
    let pipeline = pipeline.map_err(|error| error.to_string())?;
    let target = directives.all("target").map(|target| regraft_pass::target_beside(path, target));
    Ok((target.fold(pipeline, Pipeline::with_target), directives.one("pipeline").is_some()))
}

fn module(directives: &Directives<'_>, source: &str, path: &Path, pipeline: &Pipeline) -> Verdict<Module> {
    let names = |key, stated: &[String]| {
        Some(directives.names(key)).filter(|names| !names.is_empty()).unwrap_or(stated.into())
    };
    let (inputs, outputs) = (names("inputs", pipeline.inputs()), names("outputs", pipeline.outputs()));
    let checkpoint = directives.one("checkpoint").map(|prefix| path.with_file_name(prefix));
    let has_graph = source.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with("//"));
    let path = match (directives.one("model"), has_graph) {
        (Some(model), false) => path.with_file_name(model),
        (None, true) if inputs.is_empty() && outputs.is_empty() && checkpoint.is_none() => {
            return text::parse(source, &TensorFlow).map_err(|error| error.to_string());
        }
        (None, true) => path.into(),
        _ => return Err("a fixture needs either a graph or a line `// model: FILE`".into()),
    };
    (tool("model")?.load)(ModelFile { path, inputs, outputs, checkpoint }).map_err(|error| error.to_string())
}

fn arrays(path: &Path) -> Verdict<Vec<(Name, Tensor)>> {
    let arrays = File::open(path).map_err(npz::Error::from).and_then(|file| npz::read(BufReader::new(file)));
    let arrays = arrays.map_err(|error| format!("cannot read the feed {}: {error}", path.display()))?;
    Ok(arrays.into_iter().map(|(key, tensor)| (key.into(), tensor)).collect())
}

/// Reads `name = literal : type`.
fn tensor(binding: &str) -> Verdict<(Name, Tensor)> {
    let parts = binding.split_once('=').and_then(|(name, rest)| Some((name, rest.rsplit_once(':')?)));
    let (name, (literal, ty)) =
        parts.ok_or_else(|| format!("expected `name = value : type`, found `{binding}`"))?;
    let source = format!("graph() {{\n%value = Const {{value = {literal}}} : {ty}\n}}");
    let module = text::parse(&source, &TensorFlow).map_err(|error| format!("in `{binding}`: {error}"))?;
    let tensor = module.main.nodes().find_map(|(_, node)| node.literal().cloned());
    Ok((name.trim().into(), tensor.ok_or_else(|| format!("`{binding}` gives no tensor"))?))
}
