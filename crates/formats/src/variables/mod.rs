//! Joins a module's variables to a checkpoint, and keeps the two together when the module is written.

pub(crate) mod added;
mod keys;
mod objects;
pub(crate) mod saver;
mod tables;

use std::any::Any;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regraft_ir::{Attr, Diagnostic, Module, Node, Result, SavedValues};
pub(crate) use regraft_ops::is_variable;
use regraft_tensor::{DType, Shape, Tensor};

use self::keys::{Keys, Source};
use crate::checkpoint::{self, Checkpoint};
use crate::file::{self, Staged};
use crate::form::{Form, Kind};
use crate::{code, meta, saved_model};

/// The collections whose entries are encoded `VariableDef`s.
pub(crate) const VARIABLE_COLLECTIONS: [&str; 7] = [
    "variables",
    "trainable_variables",
    "local_variables",
    "model_variables",
    "metric_variables",
    "moving_average_variables",
    "global_step",
];

/// Whether a checkpoint may hold something for the node.
fn is_saveable(node: &Node) -> bool {
    is_variable(node) || tables::is_mutable(node)
}

fn has_variables(module: &Module) -> bool {
    module.main.nodes().any(|(_, node)| is_variable(node))
}

#[derive(Debug)]
struct Bound {
    path: PathBuf,
    /// What is wrong with a checkpoint that nobody asked for matters only once a value is needed.
    checkpoint: Result<Checkpoint>,
    keys: Keys,
}

/// Gives the module the checkpoint that the user names, or else the one beside the file `model`.
pub(crate) fn bind(module: &mut Module, model: &Path, named: Option<&Path>) -> Result<()> {
    let own = module.assets.model_folder.as_ref().map(|folder| folder.join(saved_model::VARIABLES));
    let (path, checkpoint) = match named {
        Some(path) => (path.to_owned(), Ok(Checkpoint::open(path)?)),
        None if let Some(path) = &own => match file::with_suffix(path, ".index").exists() {
            true => (path.clone(), Checkpoint::open(path)),
            false => return Ok(()),
        },
        None => match module
            .main
            .nodes()
            .any(|(_, node)| is_saveable(node))
            .then(|| checkpoint::beside(model))
            .flatten()
        {
            Some(path) => (path.clone(), Checkpoint::open(path)),
            None => return Ok(()),
        },
    };
    let path = checkpoint.as_ref().map_or(path, |checkpoint| checkpoint.prefix().to_owned());
    let meta = meta::carried(module).map_err(|error| error.in_file(model))?;
    let keys = Keys::trace(module, &meta, checkpoint.as_ref().ok());
    if let (None, None, Ok(checkpoint)) = (named, own, &checkpoint)
        && !file::name(&path).starts_with(&file::name(&checkpoint::prefix_of_model(model)))
        && !module.main.nodes().any(|(_, node)| is_saveable(node) && keys.is_saved(&node.name, checkpoint))
    {
        // It shares nothing with the model but the folder.
        return Ok(());
    }
    tracing::debug!("the variables' values are in {}", path.display());
    module.saved = Some(Arc::new(Bound { path, checkpoint, keys }));
    Ok(())
}

impl SavedValues for Bound {
    fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
        self.read(variable).map_err(|error| error.in_file(&self.path).at_node(variable.name.clone()))
    }

    fn entries(&self, table: &Node) -> Result<Option<[Tensor; 2]>> {
        tables::read(self, table).map_err(|error| error.in_file(&self.path).at_node(table.name.clone()))
    }

    fn origin(&self) -> String {
        self.path.display().to_string()
    }
}

impl Bound {
    fn read(&self, variable: &Node) -> Result<Option<Tensor>> {
        let checkpoint = self.checkpoint.as_ref().map_err(Diagnostic::clone)?;
        let Some(source) = self.keys.source(&variable.name, checkpoint)? else { return Ok(None) };
        let mut value = checkpoint.read_region(&source.key, source.region.as_ref())?;
        if source.reshaped {
            let dims = declared_shape(variable).to_known();
            value = dims.and_then(|dims| value.reshape(&dims).ok()).unwrap_or(value);
        }
        require_fit(variable, &source.key, value.dtype(), value.dims())?;
        Ok(Some(value))
    }

    /// Refuses a checkpoint from which the model's own saver could not restore. It goes by the index where it can.
    fn require_restorable(&self, module: &Module, checkpoint: &Checkpoint) -> Result<()> {
        for (_, variable) in module.main.nodes().filter(|(_, node)| is_variable(node)) {
            let fits = match self.keys.stated(&variable.name) {
                Some(Source { key, region: None, reshaped: false }) => {
                    checkpoint.describe(key).and_then(|it| require_fit(variable, key, it.dtype, &it.dims))
                }
                Some(_) => self.read(variable).map(drop),
                None => Ok(()),
            };
            fits.map_err(|error| error.in_file(&self.path).at_node(variable.name.clone()))?;
        }
        Ok(())
    }
}

fn declared_shape(variable: &Node) -> Shape {
    let shape = variable.attrs.get("shape").and_then(Attr::to::<Shape>).unwrap_or_default();
    // The first `Variable` op could not tell a scalar from an unknown shape.
    if variable.op == "Variable" && shape.rank() == Some(0) { Shape::UNKNOWN } else { shape }
}

fn require_fit(variable: &Node, key: &str, found: DType, dims: &[usize]) -> Result<()> {
    let dtype = variable.attrs.get("dtype").and_then(Attr::to::<DType>).unwrap_or(found);
    let (name, shape) = (&variable.name, declared_shape(variable));
    if found == dtype && shape.admits(dims) {
        return Ok(());
    }
    let saved = Shape::new(dims.iter().map(|&size| Some(size.into())));
    let message = format!("`{name}` is {dtype}{shape}, but its key `{key}` holds {found}{saved}");
    Err(Diagnostic::new(code::MISMATCHED_VALUE, message)
        .help("give the checkpoint that was saved from this graph, with --checkpoint"))
}

/// The files that must be written with a model at `path` for it to find its variables' values again.
pub(crate) fn companions(module: &Module, path: &Path, form: Form) -> Result<Vec<Staged>> {
    let restores = || module.graphs().any(|(_, graph)| graph.nodes().any(|(_, node)| node.op == "RestoreV2"));
    match (form.0, tables::require_none_saved(module)) {
        // The checkpoint is copied below, and the saver fills the table from it.
        (Kind::MetaGraph(_), _) if has_variables(module) && restores() => {}
        // The text form is for reading too.
        (Kind::Rg, Err(error)) => tracing::warn!("run from {}, {}", path.display(), error.message()),
        (_, outcome) => outcome?,
    }
    let Some(saved) = module.saved.as_deref().filter(|_| has_variables(module)) else {
        return Ok(Vec::new());
    };
    if let Some(node) = added::variables(module).next() {
        let message = format!("this form cannot hold the value of the new variable `{}`", node.name);
        return Err(Diagnostic::new(code::NO_VALUE, message).help("write a .meta or a SavedModel"));
    }
    let bound = (saved as &dyn Any).downcast_ref::<Bound>();
    let found = checkpoint::beside(path);
    if bound.zip(found.as_deref()).is_some_and(|(bound, found)| is_same(&bound.path, found)) {
        return Ok(Vec::new());
    }
    let (Kind::MetaGraph(_), Some(bound @ Bound { checkpoint: Ok(checkpoint), .. })) = (form.0, bound) else {
        let (path, origin) = (path.display(), saved.origin());
        tracing::warn!("{path} has variables but not their values; use it with --checkpoint {origin}");
        return Ok(Vec::new());
    };

    let prefix = checkpoint::prefix_of_model(path);
    if file::with_suffix(&prefix, ".index").exists() {
        let message = format!("another checkpoint is already at `{}`", prefix.display());
        return Err(Diagnostic::new(code::CHECKPOINT_IN_THE_WAY, message)
            .note(format!("the model's variables are in `{}`, which has to be copied there", saved.origin()))
            .help("remove that checkpoint, or choose another name"));
    }
    bound.require_restorable(module, checkpoint)?;
    tracing::warn!("the checkpoint {} is copied to {}, beside the model", saved.origin(), prefix.display());
    checkpoint.stage_copy(&prefix)
}

/// An index holds a checksum of every value, so equal indexes mean equal checkpoints.
fn is_same(a: &Path, b: &Path) -> bool {
    let [first, second] = [a, b].map(|prefix| fs::read(file::with_suffix(prefix, ".index")).ok());
    a == b || first.is_some() && first == second
}
