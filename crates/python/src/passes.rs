//! Passes that are Python functions, and their golden tests.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use regraft::pass::{Context, Manual, OptionManual, Outcome, Pass, Registry, Rule, skip};
use regraft::{Result, pass};
use regraft_golden::Suite;

use crate::errors::{Raised, exception, lock, report};
use crate::patch::Patch;
use crate::work::{briefly, patiently};

/// By name. It is locked only with the GIL held.
static PASSES: Mutex<BTreeMap<String, Arc<Registered>>> = Mutex::new(BTreeMap::new());

struct Registered {
    name: String,
    manual: Manual,
    /// Empty for every op.
    ops: Vec<String>,
    /// From the options as JSON to a function of a [`Patch`], which gives a reason to skip or `None`.
    configure: Py<PyAny>,
}

/// A pass of the same name from Python is replaced, as when a notebook's cell runs again.
#[pyfunction]
pub(crate) fn register_pass(
    py: Python<'_>,
    name: String,
    text: String,
    options: Vec<[String; 2]>,
    ops: Vec<String>,
    configure: Py<PyAny>,
) -> PyResult<()> {
    let options =
        options.into_iter().map(|[name, kind]| OptionManual { name, kind, text: String::new() }).collect();
    for op in ops.iter().filter(|op| regraft_ops::signature(op).is_none()) {
        crate::errors::collect_notices();
        tracing::warn!("the pass `{name}` is for `{op}`, which is no op of TensorFlow's");
    }
    let registered =
        Arc::new(Registered { name: name.clone(), manual: Manual { text, options }, ops, configure });
    report(py, Registry::linked().and_then(|mut linked| add(&mut linked, &registered, &Arc::default())))?;
    let _replaced = lock(&PASSES).insert(name, registered);
    Ok(())
}

/// The built-in passes and Python's, whose exceptions go to `raised`.
pub(crate) fn registry(_: Python<'_>, raised: &Arc<Raised>) -> Result<Registry> {
    let mut registry = regraft::with_plugins(Registry::linked()?, regraft::PLUGIN_TIMEOUT);
    lock(&PASSES).values().try_for_each(|registered| add(&mut registry, registered, raised))?;
    Ok(registry)
}

fn add(registry: &mut Registry, registered: &Arc<Registered>, raised: &Arc<Raised>) -> Result<()> {
    let (own, raised) = (registered.clone(), raised.clone());
    registry.add_pass(&registered.name, registered.manual.clone(), move |options| {
        let options = serde_json::json!(options).to_string();
        let function = raised.call(|py| own.configure.call1(py, (options,)))?;
        Ok(Box::new(Configured { registered: own.clone(), function, raised: raised.clone() }))
    })
}

struct Configured {
    registered: Arc<Registered>,
    function: Py<PyAny>,
    raised: Arc<Raised>,
}

impl Pass for Configured {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.rewrite(&[self])
    }
}

impl Rule for Configured {
    fn name(&self) -> &str {
        &self.registered.name
    }

    fn needs_shapes(&self) -> bool {
        true
    }

    fn is_for(&self, op: &str) -> bool {
        self.registered.ops.is_empty() || self.registered.ops.iter().any(|own| own == op)
    }

    fn attempt(&self, patch: &mut pass::Patch<'_>) -> Outcome {
        let reason = self.raised.call(|py| {
            Patch::lend(py, patch, |lent| self.function.call1(py, (lent,))?.extract::<Option<String>>(py))
        });
        reason?.map_or(Ok(()), skip)
    }
}

/// Each pass's manual, by its name.
#[pyfunction]
pub(crate) fn manuals(py: Python<'_>) -> PyResult<BTreeMap<String, String>> {
    Ok(report(py, registry(py, &Arc::default()))?
        .passes()
        .map(|(name, manual)| (name.into(), manual.to_string()))
        .collect())
}

/// The fixtures in a folder, and the snapshots that have none.
#[pyfunction]
pub(crate) fn find_fixtures(py: Python<'_>, path: PathBuf) -> PyResult<(Vec<PathBuf>, Vec<PathBuf>)> {
    briefly(py, || Suite::find(&path).map(|suite| (suite.fixtures, suite.stale)))
}

/// What is wrong with a fixture's result, if anything is.
#[pyfunction]
pub(crate) fn check_fixture(py: Python<'_>, path: PathBuf, update: bool) -> PyResult<Option<String>> {
    let raised = Arc::new(Raised::default());
    let registry = registry(py, &raised).map_err(|error| exception(py, &error))?;
    let verdict = patiently(
        py,
        move || regraft_golden::check_snapshot(&path, &registry, update),
        || raised.cancel(py),
    )?;
    // An exception is a bug of the pass, and no result to keep in a snapshot.
    raised.take().map_or(Ok(()), Err)?;
    verdict.iter().flatten().for_each(|remark| tracing::warn!("{remark}"));
    report(py, Ok(verdict.err()))
}
