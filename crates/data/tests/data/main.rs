//! Tests on the pipelines in `testdata/data`, which TensorFlow has written.

mod damage;
mod positions;
mod recorded;
mod saved;
mod stored;

use std::path::{Path, PathBuf};

use regraft_data::{Epochs, Pipeline, RunOptions, Value};
use regraft_runtime::Backend;
use regraft_tensor::{DType, Tensor};

fn testdata() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/data").canonicalize().unwrap()
}

fn graph(name: &str) -> PathBuf {
    testdata().join("pipelines").join(name).join("pipeline.pb")
}

fn pipeline(name: &str) -> Pipeline {
    Pipeline::open(graph(name)).unwrap().with_root(testdata()).unwrap()
}

fn options(threads: usize) -> RunOptions {
    let mut options = RunOptions::default();
    (options.execution.backend, options.execution.threads) = (Backend::Interp, Some(threads));
    options
}

fn start(pipeline: &Pipeline, threads: usize) -> Epochs {
    pipeline.start(&options(threads)).unwrap()
}

/// An element as `record_data.py` spells it.
fn spelling(element: &[Value]) -> String {
    let tensor = |tensor: &Tensor| {
        let items: Vec<String> = match tensor.dtype() {
            DType::String => tensor
                .strings()
                .unwrap()
                .iter()
                .map(|text| text.iter().map(|byte| format!("{byte:02x}")).collect())
                .collect(),
            dtype if dtype.is_float() => {
                tensor.to_f64s().unwrap().iter().map(|number| format!("{number:.3}")).collect()
            }
            _ => tensor.to_f64s().unwrap().iter().map(f64::to_string).collect(),
        };
        format!("{:?}{}", tensor.dims(), items.join(","))
    };
    let parts = element.iter().flat_map(|value| match value {
        Value::Dense(tensor) => vec![tensor],
        Value::Ragged(ragged) => ragged.splits.iter().chain([&ragged.values]).collect(),
        Value::Sparse(sparse) => vec![&sparse.indices, &sparse.values, &sparse.shape],
    });
    Vec::from_iter(parts.map(tensor)).join(" | ")
}

fn lines(elements: impl Iterator<Item = regraft_ir::Result<Vec<Value>>>) -> Vec<String> {
    elements.map(|element| spelling(&element.unwrap())).collect()
}

fn epoch(epochs: &Epochs) -> Vec<String> {
    lines(epochs.elements().unwrap())
}

/// TensorFlow's elements, by epoch.
fn expected(name: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(graph(name).with_file_name("expected.txt")).unwrap();
    text.split("--\n").map(|epoch| epoch.lines().map(String::from).collect()).collect()
}

fn recorded_names() -> Vec<String> {
    let names = std::fs::read_dir(testdata().join("pipelines"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| graph(name).with_file_name("expected.txt").exists()).collect();
    assert!(names.len() >= 25);
    names
}

/// An error's text, with `DIR` for a folder.
fn shown(error: &regraft_ir::Diagnostic, folder: &Path) -> String {
    error.to_string().replace(folder.to_str().unwrap(), "DIR")
}
