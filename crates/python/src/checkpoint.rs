use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use regraft::tensor::DType;
use regraft_formats::{Checkpoint, CheckpointWriter, OBJECT_GRAPH};

use crate::arrays::{Memory, to_array, to_tensor};
use crate::work::briefly;

/// Takes one array at a time from the pairs of a key and an array.
#[pyfunction]
pub(crate) fn save_checkpoint(py: Python<'_>, prefix: PathBuf, pairs: &Bound<'_, PyAny>) -> PyResult<()> {
    let (mut writer, mut objects) = (briefly(py, || CheckpointWriter::create(prefix))?, None);
    for pair in pairs.try_iter()? {
        let (key, array): (String, Bound<'_, PyAny>) = pair?.extract()?;
        match to_tensor(&array, None, Memory::Lent)? {
            tensor if key == OBJECT_GRAPH => objects = Some(tensor),
            tensor => briefly(py, || writer.add(&key, &tensor))?,
        }
        py.check_signals()?;
    }
    briefly(py, || writer.add_object_graph(objects.as_ref()).and_then(|()| writer.finish()))
}

#[pyfunction]
pub(crate) fn load_checkpoint(py: Python<'_>, prefix: PathBuf) -> PyResult<Bound<'_, PyDict>> {
    let checkpoint = briefly(py, || {
        Checkpoint::open(prefix).and_then(|checkpoint| checkpoint.require_text_keys().map(|()| checkpoint))
    })?;
    let arrays = PyDict::new(py);
    for key in checkpoint.keys() {
        let read = || match checkpoint.describe(key)?.dtype {
            DType::Variant => {
                tracing::warn!("`{key}` is left out: NumPy cannot hold a variant");
                Ok(None)
            }
            _ => checkpoint.read(key).map(Some),
        };
        if let Some(tensor) = briefly(py, read)? {
            arrays.set_item(key, to_array(py, tensor)?)?;
        }
        py.check_signals()?;
    }
    Ok(arrays)
}
