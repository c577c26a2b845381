//! A pipeline's steps, apart from any run of them.

pub(crate) mod builder;
mod describe;
mod detach;
pub(crate) mod envelope;
mod file;
pub(crate) mod outline;
mod shard;
mod streams;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use regraft_datasets::{Files, paths};
use regraft_formats::parts;
use regraft_ir::{Diagnostic, Graph, Module, Node, Result, Rewriter, Value};
use regraft_ops::TensorFlow;
use regraft_ops::datasets::{element_types, return_node};
use regraft_tensor::Bytes;

pub use self::describe::{Description, StepDescription};
use crate::run::stated_cardinality;
use crate::{Cardinality, Component, Epochs, RunOptions, Structure, code};

/// Where a module carries what a GraphDef has no place for.
const STRUCTURE: &str = "element_spec";
const ROOT: &str = "data_root";

/// The file beside a GraphDef that may hold its [`Structure`].
const STRUCTURE_FILE: &str = "element_spec.pb";

/// The steps of a tf.data pipeline, with the structure of its elements. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// Its graphs have no gaps among their ids.
    module: Arc<Module>,
    structure: Structure,
    root: PathBuf,
}

impl Pipeline {
    /// The extension of the file that [`Pipeline::save`] writes.
    pub const EXTENSION: &str = "rgd";

    /// Reads what [`Pipeline::save`] has written, or a pipeline's GraphDef in any form.
    ///
    /// A GraphDef's relative paths start from the working folder, and its structure is in `element_spec.pb` beside it.
    pub fn open(path: impl AsRef<Path>) -> Result<Pipeline> {
        let path = path.as_ref();
        if Pipeline::is_saved(path) {
            return file::read(path).map_err(|error| error.in_file(path));
        }
        Pipeline::from_module(regraft_formats::read(path, &Default::default())?)
    }

    /// Whether a file is one that [`Pipeline::save`] has written, going by its content.
    pub fn is_saved(path: impl AsRef<Path>) -> bool {
        file::is_saved(path.as_ref())
    }

    /// From the bytes that `Dataset._as_serialized_graph` gives. Without a structure, an element is a flat tuple.
    pub fn from_graph_def(graph_def: Bytes, structure: Option<Structure>) -> Result<Pipeline> {
        Pipeline::new(parts::import_graph(&graph_def)?, structure, PathBuf::new())
    }

    /// From a pipeline's graph, such as what passes have made of [`Pipeline::into_module`].
    pub fn from_module(mut module: Module) -> Result<Pipeline> {
        let root = module.carried.remove(ROOT).map(|root| String::from_utf8_lossy(&root).into_owned().into());
        let (carried, source) = (module.carried.remove(STRUCTURE), module.source.clone());
        let located = |error| source.iter().fold(error, Diagnostic::in_file);
        let structure = carried.map(|bytes| Structure::from_proto(&bytes)).transpose().map_err(located)?;
        let is_stated = structure.is_some();
        let mut pipeline = Pipeline::new(module, structure, root.unwrap_or_default()).map_err(located)?;
        if let Some(beside) = source
            .filter(|_| !is_stated)
            .map(|path| path.with_file_name(STRUCTURE_FILE))
            .filter(|path| path.is_file())
        {
            match parts::map(&beside)
                .and_then(|bytes| Structure::from_proto(&bytes))
                .and_then(|found| pipeline.fitted(found))
            {
                Ok(structure) => pipeline.structure = structure,
                Err(error) => tracing::warn!("{} is not used: {}", beside.display(), error.message()),
            }
        }
        Ok(pipeline)
    }

    pub(crate) fn new(mut module: Module, structure: Option<Structure>, root: PathBuf) -> Result<Pipeline> {
        if return_node(&module.main).is_none() {
            return Err(Diagnostic::new(code::NOT_A_PIPELINE, "expected a tf.data pipeline, found another graph")
                .note("no `_Retval` node gives a dataset")
                .help("in Python, save `regraft.data.from_tf(dataset)`, or the bytes of `dataset._as_serialized_graph()`"));
        }
        detach::detach(&mut module)?;
        let mut pipeline = Pipeline { module: Arc::new(module), structure: Structure::None, root };
        pipeline.structure = match structure {
            Some(structure) => pipeline.fitted(structure)?,
            None => Structure::flat(pipeline.stated_components()?),
        };
        Ok(pipeline)
    }

    /// Its graph, for passes. The structure and the root travel in it, but only [`Pipeline::save`] writes them.
    pub fn into_module(self) -> Module {
        let mut module = Arc::unwrap_or_clone(self.module);
        module.carried.insert(STRUCTURE.into(), self.structure.to_proto().into());
        if self.root != Path::new("") {
            module.carried.insert(ROOT.into(), self.root.to_string_lossy().into_owned().into());
        }
        module
    }

    /// Whether a module is from [`Pipeline::into_module`], and has relative paths that start elsewhere than a GraphDef's.
    pub fn has_root(module: &Module) -> bool {
        module.carried.contains_key(ROOT)
    }

    /// The same steps with relative paths that start from the working folder, as TensorFlow takes them.
    pub fn without_root(self) -> Result<Pipeline> {
        let is_here = |root: &Path| {
            root.canonicalize().ok().is_some_and(|root| Some(root) == Path::new(".").canonicalize().ok())
        };
        if self.root == Path::new("") || is_here(&self.root) {
            return Ok(Pipeline { root: PathBuf::new(), ..self });
        }
        if !Files::of(&self.module).computed.is_empty() {
            tracing::warn!(
                "some paths are known only in a run; if they are relative, run TensorFlow in {}",
                self.root.display()
            );
        }
        Ok(Pipeline { root: PathBuf::new(), ..self.moved(b"", self.root.as_os_str().as_encoded_bytes())? })
    }

    /// The bytes that TensorFlow's `DatasetFromGraph` takes.
    pub fn to_graph_def(&self) -> Result<Vec<u8>> {
        parts::export_graph(&self.clone().without_root()?.module)
    }

    /// Reads the files from another folder: relative paths start there, and it takes the place of the deepest
    /// folder that holds all the absolute ones.
    pub fn with_root(self, root: impl AsRef<Path>) -> Result<Pipeline> {
        let root = std::path::absolute(&root).unwrap_or_else(|_| root.as_ref().into());
        match self.absolute_folder() {
            Some(folder) => Ok(Pipeline {
                root: root.clone(),
                ..self.moved(&folder, root.as_os_str().as_encoded_bytes())?
            }),
            None => Ok(Pipeline { root, ..self }),
        }
    }

    /// Writes one small file, whole or not at all. It finds its data for as long as the two are moved together.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let bytes = file::encode(self, Some(path.as_ref()))?;
        regraft_formats::write_atomically(path, |out| out.write_all(&bytes))
    }

    /// The contents of such a file for when there is none, as in a pickle. Paths stay as they are.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        file::encode(self, None)
    }

    /// The inverse of [`Pipeline::to_bytes`].
    pub fn from_bytes(bytes: Bytes) -> Result<Pipeline> {
        file::decode(&bytes, Path::new(""))
    }

    /// Fills its tables, and checks that regraft can run its steps.
    pub fn start(&self, options: &RunOptions) -> Result<Epochs> {
        Epochs::new(self, options).map_err(|error| self.module.locate(error))
    }

    /// Every `count`-th element, from that at `index` on. The trailing maps and batches do only that share of their work.
    pub fn shard(&self, count: u32, index: u32) -> Result<Pipeline> {
        Ok(Pipeline { module: Arc::new(shard::shard(&self.module, count, index)?), ..self.clone() })
    }

    /// How many elements an epoch has, as far as the steps tell without being run.
    pub fn cardinality(&self) -> Cardinality {
        stated_cardinality(&self.module)
    }

    /// The same steps, where no two calls share a seeded op.
    pub(crate) fn with_separate_streams(&self) -> Result<Pipeline> {
        let module = streams::separated(&self.module)?.map_or_else(|| self.module.clone(), Arc::new);
        Ok(Pipeline { module, ..self.clone() })
    }

    /// How the components of each element nest.
    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// Its graph.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Where its relative paths start; empty for the working folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The last step's dataset.
    pub(crate) fn output(&self) -> Value {
        let main = &self.module.main;
        main[return_node(main).expect("a pipeline has been checked for it")].operands[0]
    }

    fn stated_components(&self) -> Result<Vec<Component>> {
        let (main, mut last) = (&self.module.main, self.output());
        while let ("Identity", [inner]) = (main[last.node].op.as_str(), &main[last.node].operands[..]) {
            last = *inner;
        }
        let unstated = || {
            Diagnostic::new(code::NOT_A_PIPELINE, "the last step does not state its types")
                .at_node(main[last.node].name.clone())
        };
        let types = element_types(&main[last.node]).ok_or_else(unstated)?;
        Ok(types.into_iter().map(|ty| Component::Dense { dtype: ty.dtype, shape: ty.shape }).collect())
    }

    /// The structure, if it is one of these elements.
    fn fitted(&self, structure: Structure) -> Result<Structure> {
        let (stated, own) = (self.stated_components()?, structure.components());
        let agree = |(stated, (_, own)): (&Component, &(_, &Component))| {
            let [(dtype, shape), (own_dtype, own_shape)] = [stated, own].map(Component::in_graph);
            dtype == own_dtype && shape.is_compatible(&own_shape)
        };
        if stated.len() == own.len() && stated.iter().zip(&own).all(agree) {
            return Ok(structure);
        }
        let message =
            format!("the structure {structure} does not fit elements of {}", Structure::flat(stated));
        Err(Diagnostic::new(code::BAD_STRUCTURE, message))
    }

    /// The deepest folder that holds all its absolute paths.
    fn absolute_folder(&self) -> Option<Vec<u8>> {
        let all = Files::of(&self.module).paths(&self.module);
        Some(paths::common_folder(all.iter().map(|path| &path[..]).filter(|path| paths::is_absolute(path))))
            .filter(|folder| !folder.is_empty())
    }

    fn moved(&self, from: &[u8], to: &[u8]) -> Result<Pipeline> {
        let (mut module, files) = (Module::clone(&self.module), Files::of(&self.module));
        for (function, graph) in module.graphs_mut() {
            let mut rewriter = Rewriter::new(graph, &TensorFlow);
            for &(_, id) in files.constants.iter().filter(|(own, _)| own.as_ref() == function) {
                if let Some(tensor) =
                    Files::changed(&rewriter.graph()[id], |path| paths::moved(path, from, to))
                {
                    rewriter.edit(id, |patch| _ = patch.node_mut(id).attrs.insert("value", tensor))?;
                }
            }
        }
        Ok(Pipeline { module: Arc::new(module), ..self.clone() })
    }
}

/// The graph with other nodes, of which the first have the ids of its own.
pub(crate) fn with_nodes(graph: &Graph, nodes: Vec<Node>) -> Result<Graph> {
    rebuilt(graph, nodes, graph.interface().clone())
}

fn rebuilt(graph: &Graph, nodes: Vec<Node>, interface: regraft_ir::Interface) -> Result<Graph> {
    let mut replaced = Graph::from_nodes(nodes)?;
    replaced.set_interface(interface);
    Ok(if graph.is_body() { replaced.into_body() } else { replaced })
}
