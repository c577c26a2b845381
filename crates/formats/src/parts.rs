//! The pieces of TensorFlow's files, for the formats that hold graphs and tensors of their own.

use bytes::Bytes;
use regraft_ir::{Module, Result};

pub use crate::checkpoint::masked;
pub use crate::file::map;
use crate::graph;
pub use crate::graph::{export_shape, export_tensor, import_shape, import_tensor, packed_strings};

/// Reads a binary GraphDef.
pub fn import_graph(binary: &Bytes) -> Result<Module> {
    graph::import(binary)
}

/// A module as a binary GraphDef.
pub fn export_graph(module: &Module) -> Result<Vec<u8>> {
    Ok(graph::export_alone(module)?.to_vec())
}
