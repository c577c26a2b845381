use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use regraft::ir::{Attr, Graph, Interface, Node, Port, Target, Type};
use regraft::pass::{Summary, is_variable};
use regraft::tensor::{Shape, npz};
use regraft::{Changes, Diagnostic, LoadOptions, Module, Named, Optimizer, Recipe, Result, VerifyOptions};
use serde_json::{Value as Json, json};

use crate::arrays::{Memory, to_tensor};
use crate::calls::{self, Calls};
use crate::errors::{BAD_ARGUMENT, LOST_STATE, Raised, report};
use crate::passes::registry;
use crate::work::{at_length, briefly, patiently};

#[pyclass(frozen, module = "regraft._native")]
pub(crate) struct Model {
    module: Arc<Module>,
    calls: Calls,
}

/// Pairs of a key and the name of a tensor or a node.
type Names = Vec<(String, String)>;

impl Model {
    fn of(mut module: Module) -> Model {
        // A fault is for the call that meets it to report.
        _ = regraft_ops::infer_types(&mut module);
        let module = Arc::new(module);
        Model { calls: Calls::new(module.clone()), module }
    }

    /// The module with the values that calls have given its variables.
    fn current(&self, py: Python<'_>) -> PyResult<impl FnOnce() -> Result<Module> + Send + 'static> {
        let (module, state) = (self.module.clone(), self.calls.state(py)?);
        Ok(move || {
            let mut module = Arc::unwrap_or_clone(module);
            let lost = |name: &str| {
                Diagnostic::new(
                    LOST_STATE,
                    format!("calls have changed `{name}`, and only a pickle can hold that"),
                )
                .at_node(name)
                .help("pickle the model, or load it again to start from its saved state")
            };
            if let Some((name, _)) = state.tables.first() {
                return Err(lost(name));
            }
            let initialized = module.main.needed_by(module.main.interface().initializers.iter().copied());
            for (name, value) in state.variables {
                module.main.find(&name).filter(|id| !initialized[id.index()]).ok_or_else(|| lost(&name))?;
                module.save_value(name, value);
            }
            Ok(module)
        })
    }
}

pub(crate) fn dims(shape: &Shape) -> Option<Vec<Option<usize>>> {
    Some(shape.dims()?.iter().map(|dim| dim.as_ref()?.to_usize()).collect())
}

fn described(key: &str, name: String, ty: &Type) -> Json {
    json!({"key": key, "name": name, "dtype": ty.dtype.python_name(), "shape": dims(&ty.shape)})
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(
        py: Python<'_>,
        path: PathBuf,
        names: [Vec<String>; 3],
        checkpoint: Option<PathBuf>,
        signature: Option<String>,
        allow_read: Vec<PathBuf>,
    ) -> PyResult<Model> {
        let (mut options, [inputs, outputs, tags]) = (LoadOptions::default(), names);
        (options.inputs, options.outputs, options.tags, options.checkpoint, options.signature) =
            (inputs, outputs, tags, checkpoint, signature);
        options.allow_read = allow_read;
        at_length(py, move || {
            let module = regraft::load(&path, &options)?;
            regraft_formats::require_one_signature(&module).map_err(|error| error.in_file(&path))?;
            Ok(Model::of(module))
        })
    }

    /// Its interface, variables, ops and assets, as JSON.
    fn describe(&self) -> String {
        let (graph, interface) = (&self.module.main, self.module.main.interface());
        let ports = |ports: &[Port]| {
            Vec::from_iter(
                ports
                    .iter()
                    .map(|port| described(&port.key, graph.value_name(port.value), graph.ty(port.value))),
            )
        };
        let variable = |node: &Node| {
            let dtype = node.attrs.get("dtype").and_then(Attr::to).unwrap_or(Type::UNKNOWN.dtype);
            described(
                &node.name,
                node.name.to_string(),
                &Type::new(dtype, node.attrs.get("shape").and_then(Attr::to).unwrap_or_default()),
            )
        };
        let (nodes, mut ops) = (
            || self.module.graphs().flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node),
            BTreeMap::new(),
        );
        nodes().for_each(|node| *ops.entry(node.op.as_str()).or_insert(0) += 1);
        let json = json!({
            "inputs": ports(&interface.inputs),
            "outputs": ports(&interface.outputs),
            "targets": Vec::from_iter(interface.targets.iter().map(|target| [target.key.as_str(), graph[target.node].name.as_str()])),
            "variables": Vec::from_iter(graph.nodes().filter(|(_, node)| is_variable(node)).map(|(_, node)| variable(node))),
            "ops": ops,
            "is_random": self.calls.is_random,
            "has_state": self.calls.has_state,
            "assets": Vec::from_iter(nodes().filter_map(Node::asset)),
            "readable": Vec::from_iter(self.module.assets.readable.iter().map(|path| path.to_string_lossy())),
            "needs_folder": self.module.saved.is_some() || self.module.assets.model_folder.is_some(),
        });
        json.to_string()
    }

    /// The text form.
    fn text(&self, py: Python<'_>) -> String {
        py.detach(|| regraft::ir::text::print(&self.module, &regraft_ops::TensorFlow))
    }

    fn run<'py>(
        &self,
        feeds: &Bound<'py, PyDict>,
        backend: &str,
        threads: Option<usize>,
        fallback: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        self.calls.run(feeds, calls::options(backend, threads, fallback)?)
    }

    /// The result, and what the passes did. With `feeds`, even none, it is verified.
    fn optimize(
        &self,
        py: Python<'_>,
        recipe: [Option<String>; 3],
        feeds: Option<BTreeMap<String, Bound<'_, PyAny>>>,
    ) -> PyResult<(Model, String)> {
        let feed =
            |(key, value): (String, Bound<'_, PyAny>)| Ok((key, to_tensor(&value, None, Memory::Copied)?));
        let feeds =
            feeds.map(|feeds| feeds.into_iter().map(feed).collect::<PyResult<Named>>()).transpose()?;
        let (current, raised) = (self.current(py)?, Arc::new(Raised::default()));
        let registry = report(py, registry(py, &raised))?;
        let work = move || {
            let (optimizer, mut module, mut summary) =
                (Optimizer::new(&to_recipe(recipe), registry)?, current()?, Summary::default());
            regraft::select(&mut module, &optimizer.load_options())?;
            let outcome = match feeds {
                None => optimizer.run(module, &mut [&mut summary]).map(|module| (module, String::new())),
                Some(feeds) => {
                    let mut options = VerifyOptions::default();
                    options.feeds = feeds;
                    optimizer.run_verified(module, &options, &mut [&mut summary]).map(|(module, verdict)| {
                        verdict.omitted.iter().for_each(|omission| tracing::warn!("{omission}"));
                        (module, format!("\n{verdict}"))
                    })
                }
            };
            summary.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
            summary.passes.retain(|(_, stats)| stats.changes > 0);
            outcome.map(|(module, verdict)| (Model::of(module), format!("{summary}{verdict}")))
        };
        raised.report(py, patiently(py, work, || raised.cancel(py))?)
    }

    /// All that stops it on a target, as JSON.
    fn check(&self, py: Python<'_>, target: String) -> PyResult<String> {
        let current = self.current(py)?;
        at_length(py, move || {
            let target: regraft::Target = target.parse()?;
            let assessment = regraft::check(current()?, target, &regraft::pass::Registry::linked()?)?;
            target.notices().iter().chain(&assessment.notices).for_each(|notice| tracing::warn!("{notice}"));
            let remedy = |remedy: &regraft::Remedy| json!({"pipeline": remedy.pipeline, "passes": remedy.passes(), "target": target.to_string()});
            let blockers = assessment.findings.iter().map(|finding| {
                let nodes = Vec::from_iter(finding.nodes.iter().map(|(_, name)| name.as_str()));
                json!({"cause": finding.cause, "nodes": nodes, "fix": finding.fix.as_ref().ok().map(remedy), "why_not": finding.fix.as_ref().err()})
            });
            Ok(json!({"target": target.to_string(), "blockers": Vec::from_iter(blockers), "fix": assessment.remedy.as_ref().map(remedy)}).to_string())
        })
    }

    /// Writes it with the variables that calls have changed or, for a pickle that has those apart, without.
    fn save(&self, py: Python<'_>, path: PathBuf, with_state: bool) -> PyResult<()> {
        match with_state.then(|| self.current(py)).transpose()? {
            Some(current) => briefly(py, || regraft::save(&current()?, path)),
            None => briefly(py, || regraft::save(&self.module, path)),
        }
    }

    /// What calls have changed, as an npz file: `variable/NAME`, `keys/NAME` and `values/NAME`.
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let (Changes { variables, tables, .. }, mut bytes) = (self.calls.state(py)?, Vec::new());
        let entries = tables.into_iter().flat_map(|(name, [keys, values])| {
            [(format!("keys/{name}"), keys), (format!("values/{name}"), values)]
        });
        let arrays =
            variables.into_iter().map(|(name, value)| (format!("variable/{name}"), value)).chain(entries);
        briefly(py, || {
            npz::write_each(&mut bytes, arrays).map_err(|error| {
                Diagnostic::new(LOST_STATE, format!("cannot save the model's state: {error}"))
            })
        })?;
        Ok(PyBytes::new(py, &bytes))
    }

    /// The same graph with this interface and this [`state`](Model::state).
    fn restored(&self, py: Python<'_>, interface: [Names; 3], state: &[u8]) -> PyResult<Model> {
        briefly(py, || {
            let mut module = Module::clone(&self.module);
            let interface = named_interface(&module.main, interface)?;
            module.main.set_interface(interface);
            let arrays = npz::read(Cursor::new(state)).map_err(|error| {
                Diagnostic::new(BAD_ARGUMENT, format!("the pickled state is damaged: {error}"))
            })?;
            let (arrays, mut state): (BTreeMap<_, _>, _) = (arrays.into_iter().collect(), Changes::default());
            for (key, tensor) in &arrays {
                match key.split_once('/') {
                    Some(("variable", name)) => state.variables.push((name.into(), tensor.clone())),
                    Some(("keys", name)) => state.tables.extend(
                        arrays
                            .get(&format!("values/{name}"))
                            .map(|values| (name.into(), [tensor.clone(), values.clone()])),
                    ),
                    _ => {}
                }
            }
            let model = Model::of(module);
            model.calls.restore(state);
            Ok(model)
        })
    }
}

pub(crate) fn to_recipe([pipeline, passes, target]: [Option<String>; 3]) -> Recipe {
    let mut recipe = Recipe::default();
    (recipe.pipeline, recipe.passes, recipe.target) = (pipeline, passes, target);
    recipe
}

fn named_interface(graph: &Graph, [inputs, outputs, targets]: [Names; 3]) -> Result<Interface> {
    let ports = |names: Names| {
        names
            .into_iter()
            .map(|(key, name)| Ok(Port { key: key.into(), value: graph.resolve(&name)? }))
            .collect::<Result<_>>()
    };
    let targets = targets
        .into_iter()
        .map(|(key, name)| Ok(Target { key: key.into(), node: graph.resolve_node(&name)? }));
    Ok(Interface {
        inputs: ports(inputs)?,
        outputs: ports(outputs)?,
        targets: targets.collect::<Result<_>>()?,
        ..graph.interface().clone()
    })
}
