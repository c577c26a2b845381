//! What `regraft data show` tells of a pipeline.

use regraft_datasets::{Files, seeds};
use regraft_ir::{Attr, Graph, Module, Name, Node, NodeId};
use regraft_ops::datasets::{element_types, makes_dataset, stem};
use regraft_tensor::{DType, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::Pipeline;
use super::outline::Outline;
use crate::run::stated_cardinality;
use crate::{Cardinality, Component, Structure};

/// Constants of more bytes than this make the saved form large.
const LARGE: usize = 1 << 20;

/// The operands that are worth no mention, or have their own.
const UNSHOWN: [&str; 5] =
    ["seed", "seed2", "buffer_output_elements", "prefetch_input_elements", "other_arguments"];

/// A pipeline, for people.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// Each after its inputs, and followed by those in its functions.
    pub steps: Vec<StepDescription>,
    /// The structure and the types of an element.
    pub element: String,
    /// How many elements an epoch has.
    pub count: Cardinality,
    /// The paths, patterns and starts of paths that it opens.
    pub files: Vec<String>,
    /// The nodes that give paths which only a run can tell.
    pub computed_files: Vec<String>,
    /// The folder that [`Pipeline::with_root`] would replace; empty for the working folder.
    pub root: String,
    /// The size of its constants.
    pub embedded_bytes: usize,
    /// What may surprise whoever runs it elsewhere.
    pub notices: Vec<String>,
}

/// One source or step.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepDescription {
    /// Its node's name.
    pub name: String,
    /// Its op, without `Dataset` and a version.
    pub kind: String,
    /// Within how many functions it is built.
    pub depth: usize,
    /// The positions, among all the steps, of those that it pulls from.
    pub inputs: Vec<usize>,
    /// Its constant operands, as `name=value`.
    pub settings: Vec<String>,
    /// Its own seeds, then those of the random ops in its functions. Two zeros mean none.
    pub seeds: Vec<[i64; 2]>,
    /// The types of its elements' components.
    pub element: String,
}

impl Pipeline {
    /// Its steps, the types of their elements, the files that it reads and its seeds.
    pub fn describe(&self) -> Description {
        let (module, files, mut steps) = (self.module(), Files::of(self.module()), Vec::new());
        let outline = Outline::of(module);
        Lister { module, outline: &outline, listed: FxHashSet::default(), steps: &mut steps }.list(
            None,
            &module.main,
            0,
        );
        let name = |(function, id): &(Option<Name>, NodeId)| {
            function.as_ref().map_or(&module.main, |name| &module.functions[name].body)[*id].name.to_string()
        };
        Description {
            steps,
            element: self.structure().to_string(),
            count: stated_cardinality(module),
            files: files.paths(module).iter().map(|path| String::from_utf8_lossy(path).into()).collect(),
            computed_files: files.computed.iter().map(name).collect(),
            root: self.absolute_folder().map_or(self.root().to_string_lossy().into(), |folder| {
                String::from_utf8_lossy(&folder).into()
            }),
            embedded_bytes: outline.nodes(module).map(|(_, _, node)| embedded(node)).sum(),
            notices: self.warnings(),
        }
    }

    /// What may surprise whoever runs it elsewhere: unseeded randomness, and data where steps were expected.
    pub fn warnings(&self) -> Vec<String> {
        let (module, outline, mut warnings) = (self.module(), Outline::of(self.module()), Vec::new());
        for (function, _, node) in outline.nodes(module) {
            if seeds(function.map_or(&module.main, |name| &module.functions[name].body), node)
                == Some(Some([0, 0]))
            {
                let what = if stem(&node.op).starts_with("Shuffle") {
                    "gives another order"
                } else {
                    "draws other numbers"
                };
                warnings.push(format!(
                    "`{}` has no seed, so each run {what}; the pass `pin-seeds` gives it one",
                    node.name.escape_debug()
                ));
            }
        }
        let sizes = || outline.nodes(module).map(|(_, _, node)| (embedded(node), &node.name));
        let total: usize = sizes().map(|(size, _)| size).sum();
        if let Some((_, largest)) = sizes().max().filter(|_| total > LARGE) {
            let (size, name) = (total as f64 / f64::from(1 << 20), largest.escape_debug());
            warnings.push(format!("the steps hold {size:.1} MiB of data, most of it in `{name}`; to keep them small, read that from files"));
        }
        warnings
    }
}

fn embedded(node: &Node) -> usize {
    match node.attrs.get("value").filter(|_| node.op == "Const") {
        Some(Attr::Tensor(tensor)) => tensor.stored_bytes(),
        Some(Attr::Opaque(bytes)) => bytes.len(),
        _ => 0,
    }
}

struct Lister<'a> {
    module: &'a Module,
    outline: &'a Outline,
    listed: FxHashSet<&'a Name>,
    steps: &'a mut Vec<StepDescription>,
}

impl<'a> Lister<'a> {
    /// Lists a graph's steps, and gives the seeds of its other nodes.
    fn list(&mut self, function: Option<&Name>, graph: &'a Graph, depth: usize) -> Vec<[i64; 2]> {
        const MAX_DEPTH: usize = 32;
        let (mut positions, mut loose) = (FxHashMap::default(), Vec::new());
        for id in graph
            .topological_order()
            .unwrap_or_default()
            .into_iter()
            .filter(|&id| self.outline.number(function, id).is_some())
        {
            let (node, position) = (&graph[id], self.steps.len());
            let mut found = Vec::from_iter(seeds(graph, node).flatten());
            if makes_dataset(node) {
                let components = element_types(node)
                    .into_iter()
                    .flatten()
                    .map(|ty| Component::Dense { dtype: ty.dtype, shape: ty.shape });
                self.steps.push(StepDescription {
                    name: node.name.to_string(),
                    kind: stem(&node.op).into(),
                    depth,
                    inputs: node
                        .operands
                        .iter()
                        .filter_map(|value| positions.get(&value.node).copied())
                        .collect(),
                    settings: settings(graph, node),
                    seeds: Vec::new(),
                    element: Structure::flat(components).to_string(),
                });
                positions.insert(id, position);
            }
            for name in self.module.callees(node) {
                if depth < MAX_DEPTH && self.listed.insert(name) {
                    found.extend(self.list(Some(name), &self.module.functions[name].body, depth + 1));
                }
            }
            if makes_dataset(node) { self.steps[position].seeds = found } else { loose.extend(found) }
        }
        loose
    }
}

fn settings(graph: &Graph, node: &Node) -> Vec<String> {
    let reads_files = !regraft_ops::datasets::operands_named(node, "filenames").is_empty();
    let setting = |(position, &value)| {
        let (arg, _) = regraft_ops::signature(&node.op)?.operand_at(&node.attrs, position)?;
        let is_shown = arg.length_attr().is_none()
            && !UNSHOWN.contains(&arg.name)
            && !(reads_files && arg.name == "buffer_size");
        Some(format!(
            "{}={}",
            arg.name,
            scalar(graph.constant(value).filter(|tensor| is_shown && tensor.rank() == 0)?)?
        ))
    };
    let mut all: Vec<_> = node.operands.iter().enumerate().filter_map(setting).collect();
    all.extend(
        (regraft_ops::attr(node, "reshuffle_each_iteration") == Some(&Attr::Bool(false)))
            .then(|| "once".into()),
    );
    all
}

/// `None` for what is false or empty.
fn scalar(tensor: &Tensor) -> Option<String> {
    match tensor.dtype() {
        DType::Bool => tensor.values::<bool>().ok()?[0].then(|| "true".into()),
        DType::String => Some(&tensor.strings().ok()?[0])
            .filter(|text| !text.is_empty())
            .map(|text| format!("\"{}\"", text.escape_ascii())),
        _ => Some(tensor.to_i64s().ok()?[0].to_string()),
    }
}
