//! Datasets in folders.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::task::Poll;
use std::time::Instant;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use regraft::Result;
use regraft::data::{Compression, Elements, Info, Layout, RunOptions, SaveOptions, Stored, Structure, Value};
use serde_json::json;

use crate::arrays::to_value;
use crate::data::Pipeline;
use crate::errors::{Raised, collect_notices, report};
use crate::work::{PATIENCE, briefly};

/// The steps that read each split, and the info as JSON.
#[pyfunction]
pub(crate) fn open_stored(py: Python<'_>, path: PathBuf) -> PyResult<(Vec<(String, Pipeline)>, String)> {
    briefly(py, || {
        let stored = Stored::open(path)?;
        let pipeline = |name: &String| {
            Ok((name.clone(), Pipeline::of(stored.pipeline(Some(name))?, &RunOptions::default())))
        };
        let (pipelines, info) = (
            stored.splits().iter().map(|split| pipeline(&split.name)).collect::<Result<_>>()?,
            stored.info(),
        );
        let json = json!({
            "name": info.name, "version": info.version, "description": info.description, "citation": info.citation,
            "supervised_keys": info.supervised_keys, "label_names": info.label_names, "fields": info.to_json(),
            "features": info.features_json(), "splits": stored.splits(), "folder": stored.folder().to_string_lossy(),
        });
        Ok((pipelines, json.to_string()))
    })
}

/// The elements of one split.
enum Source<'a> {
    /// With when Python last had a chance to handle a signal.
    Native(Box<Elements>, Instant, &'a Raised),
    Python(Py<PyIterator>, &'a Raised),
}

impl Iterator for Source<'_> {
    type Item = Result<Vec<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Source::Native(elements, checked, raised) => loop {
                if checked.elapsed() > PATIENCE {
                    *checked = Instant::now();
                    if let Err(signal) = Python::attach(|py| py.check_signals()) {
                        return Some(Err(raised.hold(signal)));
                    }
                }
                if let Poll::Ready(next) = elements.poll(PATIENCE) {
                    return next;
                }
            },
            Source::Python(iterator, raised) => Python::attach(|py| {
                let values =
                    |element: Bound<'_, PyAny>| element.try_iter()?.map(|value| to_value(&value?)).collect();
                Some(iterator.bind(py).clone().next()?.and_then(values).map_err(|error| raised.hold(error)))
            }),
        }
    }
}

/// The text of `dataset_info.json` and of `features.json`, and the labels' names.
type Described = (String, Option<String>, BTreeMap<String, Vec<String>>);

/// The layout, the shards, whether to compress, and the features' names.
type Arranged = (String, Option<usize>, bool, Vec<String>);

/// Each split is a name and a pipeline, or a name and a pair of an `element_spec` and an iterator of components.
#[pyfunction]
pub(crate) fn save_stored(
    py: Python<'_>,
    path: PathBuf,
    splits: Vec<(String, Bound<'_, PyAny>)>,
    info: Described,
    arranged: Arranged,
) -> PyResult<()> {
    collect_notices();
    let ((fields, features, labels), (layout, shards, compresses, names)) = (info, arranged);
    let (mut info, mut options, raised) = (
        report(py, Info::from_json(&fields, features.as_deref()))?,
        SaveOptions::default(),
        Raised::default(),
    );
    options.layout = match layout.as_str() {
        "tfds" => Layout::Tfds,
        "snapshot" => Layout::Snapshot,
        _ => {
            return Err(PyValueError::new_err(format!(
                "the layout must be 'tfds' or 'snapshot', not '{layout}'"
            )));
        }
    };
    options.compression = if compresses { Compression::Gzip } else { Compression::None };
    (info.label_names, options.shards, options.names) = (labels, shards, names);

    let source = |(name, source): (String, Bound<'_, PyAny>)| match source.cast::<Pipeline>() {
        Ok(pipeline) => {
            let epochs = pipeline.get().epochs(py)?;
            let elements = Source::Native(briefly(py, || epochs.elements())?.into(), Instant::now(), &raised);
            Ok((name, epochs.pipeline().structure().clone(), elements))
        }
        Err(_) => {
            let (spec, iterator): (Vec<u8>, Bound<'_, PyIterator>) = source.extract()?;
            Ok((name, report(py, Structure::from_proto(&spec))?, Source::Python(iterator.unbind(), &raised)))
        }
    };
    let splits = splits.into_iter().map(source).collect::<PyResult<Vec<_>>>()?;
    let outcome = py.detach(|| Stored::save(path, splits, &info, &options).map(drop));
    raised.report(py, outcome)
}
