use std::path::PathBuf;

/// How to read a model.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The variables' values: a checkpoint's prefix, one of its files, or its folder.
    /// The default is the checkpoint that lies beside the model.
    pub checkpoint: Option<PathBuf>,
    /// The one signature to take. The default is `serving_default` or the only one, and else all of them.
    pub signature: Option<String>,
    /// The tags of the MetaGraph to take from a SavedModel. The default is the only one, or that for `serve`.
    pub tags: Vec<String>,
    /// How much of a SavedModel is to be kept alive.
    pub extent: Extent,
}

/// How much of a SavedModel the module's interface covers, and so how much passes keep and can be written back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Extent {
    /// One signature: enough to run the model, or to write it as a GraphDef.
    #[default]
    Signature,
    /// Every signature unless one is named, and the functions of Python's objects.
    MetaGraph,
    /// Also what passes cannot reach, for a copy: other MetaGraphs, and Keras' description of the layers.
    Everything,
}
