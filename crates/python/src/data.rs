//! Pipelines and their iterators.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use regraft::data::{self, Cardinality, Component, Epochs, RunOptions, Structure};
use regraft::pass::Summary;
use regraft::tensor::Bytes;
use regraft::{Optimizer, Result};
use serde_json::{Value as Json, json};

use crate::arrays::from_value;
use crate::errors::{Raised, lock, report};
use crate::fork::Inheritable;
use crate::model::{dims, to_recipe};
use crate::work::{PATIENCE, at_length, briefly, patiently};
use crate::{calls, passes};

/// The backend, the threads, and whether damage is skipped.
type Settings = (String, Option<usize>, bool);

#[pyclass(frozen, module = "regraft._native")]
pub(crate) struct Pipeline {
    pub(crate) steps: data::Pipeline,
    options: RunOptions,
    /// From the first iterator on. It is locked only with the GIL held.
    epochs: Mutex<Option<Epochs>>,
}

impl Pipeline {
    pub(crate) fn of(steps: data::Pipeline, options: &RunOptions) -> Pipeline {
        Pipeline { steps, options: options.clone(), epochs: Mutex::default() }
    }

    fn made(
        py: Python<'_>,
        options: &RunOptions,
        make: impl FnOnce() -> Result<data::Pipeline> + Send,
    ) -> PyResult<Pipeline> {
        briefly(py, make).map(|steps| Pipeline::of(steps, options))
    }

    pub(crate) fn epochs(&self, py: Python<'_>) -> PyResult<Epochs> {
        if let Some(epochs) = lock(&self.epochs).clone() {
            return Ok(epochs);
        }
        let (steps, options) = (self.steps.clone(), self.options.clone());
        let started = at_length(py, move || steps.start(&options))?;
        Ok(lock(&self.epochs).get_or_insert(started).clone())
    }
}

/// Each part is a list that starts with its kind.
fn nesting(structure: &Structure) -> Json {
    let all = |items: &[Structure]| Vec::from_iter(items.iter().map(nesting));
    let field = |key: &String, item: &Structure| json!([key, nesting(item)]);
    match structure {
        Structure::Component(Component::Dense { dtype, shape }) => {
            json!(["dense", dtype.python_name(), dims(shape)])
        }
        Structure::Component(Component::Ragged { dtype, shape, .. }) => {
            json!(["ragged", dtype.python_name(), dims(shape)])
        }
        Structure::Component(Component::Sparse { dtype, shape }) => {
            json!(["sparse", dtype.python_name(), dims(shape)])
        }
        Structure::Component(_) => json!(["dataset", "variant", []]),
        Structure::Tuple(items) => json!(["tuple", all(items)]),
        Structure::List(items) => json!(["list", all(items)]),
        Structure::Dict(fields) => {
            json!(["dict", Vec::from_iter(fields.iter().map(|(key, item)| field(key, item)))])
        }
        Structure::NamedTuple(name, fields) => {
            json!(["namedtuple", Vec::from_iter(fields.iter().map(|(key, item)| field(key, item))), name])
        }
        _ => json!(["none"]),
    }
}

#[pymethods]
impl Pipeline {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Pipeline> {
        Pipeline::made(py, &RunOptions::default(), || data::Pipeline::open(path))
    }

    #[staticmethod]
    fn from_graph_def(py: Python<'_>, graph_def: &[u8], element_spec: Option<&[u8]>) -> PyResult<Pipeline> {
        Pipeline::made(py, &RunOptions::default(), || {
            data::Pipeline::from_graph_def(
                Bytes::copy_from_slice(graph_def),
                element_spec.map(Structure::from_proto).transpose()?,
            )
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Pipeline> {
        Pipeline::made(py, &RunOptions::default(), || {
            data::Pipeline::from_bytes(Bytes::copy_from_slice(bytes))
        })
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &briefly(py, || self.steps.to_bytes())?))
    }

    fn to_graph_def<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &briefly(py, || self.steps.to_graph_def())?))
    }

    fn element_spec<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.steps.structure().to_proto())
    }

    fn nesting(&self) -> String {
        nesting(self.steps.structure()).to_string()
    }

    fn describe(&self, py: Python<'_>) -> String {
        py.detach(|| json!(self.steps.describe()).to_string())
    }

    /// The number of elements if it is known, and whether there is no end.
    fn count(&self) -> (Option<u64>, bool) {
        match self.steps.cardinality() {
            Cardinality::Exactly(count) => (Some(count), false),
            other => (None, other.is_endless()),
        }
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        briefly(py, || self.steps.save(path))
    }

    fn with_settings(&self, settings: Settings) -> PyResult<Pipeline> {
        let ((backend, threads, skip_damaged), mut options) = (settings, RunOptions::default());
        (options.execution, options.skip_damaged) = (calls::options(&backend, threads, true)?, skip_damaged);
        Ok(Pipeline::of(self.steps.clone(), &options))
    }

    fn with_root(&self, py: Python<'_>, root: PathBuf) -> PyResult<Pipeline> {
        Pipeline::made(py, &self.options, || self.steps.clone().with_root(root))
    }

    fn shard(&self, py: Python<'_>, count: u32, index: u32) -> PyResult<Pipeline> {
        Pipeline::made(py, &self.options, || self.steps.shard(count, index))
    }

    fn optimize(&self, py: Python<'_>, recipe: [Option<String>; 3]) -> PyResult<Pipeline> {
        let (raised, steps) = (Arc::new(Raised::default()), self.steps.clone());
        let registry = report(py, passes::registry(py, &raised))?;
        let work = move || {
            let mut summary = Summary::default();
            let module =
                Optimizer::new(&to_recipe(recipe), registry)?.run(steps.into_module(), &mut [&mut summary]);
            summary.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
            data::Pipeline::from_module(module?)
        };
        Ok(Pipeline::of(raised.report(py, patiently(py, work, || raised.cancel(py))?)?, &self.options))
    }

    /// The next epoch, or the rest of the one that a position is in.
    fn elements(&self, py: Python<'_>, position: Option<Vec<u8>>) -> PyResult<Elements> {
        let epochs = self.epochs(py)?;
        let elements = at_length(py, move || {
            position.map_or_else(|| epochs.elements(), |position| epochs.resume(&position))
        })?;
        Ok(Elements(Inheritable::new(elements)))
    }
}

#[pyclass(frozen, module = "regraft._native")]
pub(crate) struct Elements(Inheritable<data::Elements>);

#[pymethods]
impl Elements {
    /// The components of the next element, or `None` at the end.
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        let own = report(py, self.0.get())?;
        loop {
            match py.detach(|| lock(own).poll(PATIENCE)) {
                Poll::Pending => py.check_signals()?,
                Poll::Ready(next) => {
                    return report(py, next.transpose())?
                        .map(|all| all.into_iter().map(|value| from_value(py, value)).collect())
                        .transpose();
                }
            }
        }
    }

    fn position<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let own = report(py, self.0.get())?;
        Ok(PyBytes::new(py, &briefly(py, || lock(own).position())?))
    }

    /// How many damaged records have been passed over.
    fn skipped(&self, py: Python<'_>) -> PyResult<u64> {
        let own = report(py, self.0.get())?;
        Ok(py.detach(|| lock(own).skipped().records))
    }
}
