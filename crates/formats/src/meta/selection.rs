use bytes::Bytes;
use regraft_ir::{Module, Result};

use super::objects::Basis;
use crate::graph;

const CARRIED: &str = "selection";

/// What reading took from a model's file. The numbers are part of the `.rg` form, and must not change.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Selection {
    /// Whether it was a SavedModel, whose callers know tensors by their signatures' keys.
    #[prost(bool, tag = "1")]
    pub(crate) is_saved_model: bool,
    /// The signatures that the interface covers. If none, it covers the default one.
    #[prost(string, repeated, tag = "2")]
    pub(crate) signatures: Vec<String>,
    /// What Python's objects rest on, if they are kept alive.
    #[prost(message, optional, tag = "3")]
    pub(crate) objects: Option<Basis>,
    /// Whether the module was read to be copied.
    #[prost(bool, tag = "4")]
    pub(crate) is_copy: bool,
    /// For a copy, the SavedModel's other MetaGraphs.
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub(crate) other_graphs: Vec<Bytes>,
    /// The tags of each other MetaGraph, joined by commas, unless the user chose this one.
    #[prost(string, repeated, tag = "6")]
    pub(crate) other_tags: Vec<String>,
}

impl Selection {
    pub(crate) fn of(module: &Module) -> Result<Selection> {
        graph::uncarry(module.carried.get(CARRIED))
    }

    pub(crate) fn attach_to(&self, module: &mut Module) {
        module.carried.extend(graph::carry(self).map(|bytes| (CARRIED.into(), bytes)));
    }
}
