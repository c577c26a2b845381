use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use regraft_tensor::{Bytes, Tensor};

use crate::{Assets, Attrs, Diagnostic, Graph, Name, Node, Result};

/// A model: its main graph, the functions that it calls, and where its variables' values are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// The graph that callers feed and fetch.
    pub main: Graph,
    /// The function library, by name.
    pub functions: BTreeMap<Name, Function>,
    /// `None` when the file states none, which TensorFlow reads as version 0.
    pub versions: Option<Versions>,
    /// The variables' values.
    pub saved: Option<Arc<dyn SavedValues>>,
    /// The files that come with it.
    pub assets: Assets,
    /// The file that it was read from, for messages.
    pub source: Option<PathBuf>,
    /// Encoded parts of the file that the IR does not model, under keys that the file formats choose.
    pub carried: BTreeMap<Name, Bytes>,
}

/// A function of the library. Its body's interface is its signature.
#[derive(Clone, Debug)]
pub struct Function {
    /// Made by [`Graph::into_body`]. Its inputs are [`Node::ARGUMENT`] nodes.
    pub body: Graph,
    /// The function's own attributes, such as `_noinline`.
    pub attrs: Attrs,
    /// Encoded parts of the file that the IR does not model, under keys that the file formats choose.
    pub carried: BTreeMap<Name, Bytes>,
}

/// The GraphDef versions that a file declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Versions {
    /// The version of the TensorFlow that wrote it. Some ops' meaning depends on it.
    pub producer: i32,
    /// The oldest version that may read it.
    pub min_consumer: i32,
    /// Versions that must not read it.
    pub bad_consumers: Vec<i32>,
}

/// The values of a module's variables, such as a checkpoint's, read on demand.
pub trait SavedValues: Any + Debug + Send + Sync {
    /// The value of the variable that this node of the main graph defines, or `None` if none is saved.
    fn value(&self, variable: &Node) -> Result<Option<Tensor>>;

    /// The keys and the values of the mutable table that this node of the main graph defines, if any are saved.
    fn entries(&self, _table: &Node) -> Result<Option<[Tensor; 2]>> {
        Ok(None)
    }

    /// Where the values come from, for messages.
    fn origin(&self) -> String;
}

impl Module {
    /// A module of one graph.
    pub fn new(main: Graph) -> Module {
        Module { main, ..Module::default() }
    }

    /// A copy of all but the main graph.
    pub fn with_main(&self, main: Graph) -> Module {
        let Module { main: _, functions, versions, saved, assets, source, carried } = self;
        let (functions, versions, saved) = (functions.clone(), versions.clone(), saved.clone());
        Module {
            main,
            functions,
            versions,
            saved,
            assets: assets.clone(),
            source: source.clone(),
            carried: carried.clone(),
        }
    }

    /// The same module, as written by this GraphDef version.
    pub fn with_producer(self, producer: i32) -> Module {
        Module { versions: Some(Versions { producer, ..Versions::default() }), ..self }
    }

    /// The GraphDef version of the TensorFlow that wrote it.
    pub fn producer(&self) -> i32 {
        self.versions.as_ref().map_or(0, |versions| versions.producer)
    }

    /// The main graph, then each function's body with its name.
    pub fn graphs(&self) -> impl Iterator<Item = (Option<&Name>, &Graph)> {
        let bodies = self.functions.iter().map(|(name, function)| (Some(name), &function.body));
        std::iter::once((None, &self.main)).chain(bodies)
    }

    /// Like [`Module::graphs`], for editing.
    pub fn graphs_mut(&mut self) -> impl Iterator<Item = (Option<&Name>, &mut Graph)> {
        let bodies = self.functions.iter_mut().map(|(name, function)| (Some(name), &mut function.body));
        std::iter::once((None, &mut self.main)).chain(bodies)
    }

    /// Names the file that it was read from in an error.
    pub fn locate(&self, error: Diagnostic) -> Diagnostic {
        self.source.iter().fold(error, Diagnostic::in_file)
    }

    /// The library's functions that a node calls or names in its attributes.
    pub fn callees<'a>(&self, node: &'a Node) -> Vec<&'a Name> {
        if self.functions.is_empty() {
            return Vec::new();
        }
        let mut names = vec![&node.op];
        for (_, attr) in node.attrs.iter() {
            attr.for_each_function(&mut |function| names.push(&function.name));
        }
        names.retain(|name| self.functions.contains_key(*name));
        names
    }
}
